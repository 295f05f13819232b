//! How cost grows with the number of sessions and of reservations.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::Options;
use crate::latency::TEXT;
use crate::stage::{Session, Stage, output};
use crate::timing::{Case, compare, with_peak_memory};

struct Size {
    sessions: usize,
    reservations: usize,
}

const SIZES: [Size; 2] = [
    Size {
        sessions: 20,
        reservations: 100,
    },
    Size {
        sessions: 200,
        reservations: 1000,
    },
];

/// The worker looks at every session after a write, which must not fall into the next measurement.
const REST: Duration = Duration::from_millis(300);

/// Past the time in which a client that has just started may miss its bell.
const SETTLING: Duration = Duration::from_secs(25);
const IDLE: Duration = Duration::from_secs(60);

/// For each command: its row, its arguments, and what it must print.
const COMMANDS: [(&str, &str, &str); 4] = [
    ("`msg who`", "who", "worker-1"),
    ("`msg sent`", "sent -n 1", "worker-"),
    ("`msg reserve`", "reserve own/file.rs", "own/file.rs"),
    ("`msg send all`", "send all --type status busy", "sent"),
];

struct Team {
    stage: Stage,
    lead: Session,
    _workers: Vec<Session>,
}

/// Every worker is idle, and has been shown one request that it has not answered.
fn team(options: &Options, size: &Size) -> Result<Team> {
    let Size {
        sessions,
        reservations,
    } = *size;
    let mut stage = Stage::fresh(options, &format!("team-{sessions}"))?;
    stage.title = format!("{sessions} sessions, {reservations} reservations");
    stage.shell("msg config send.rate 1000000 && msg config escalate.after 1h")?;
    let lead = stage.session("lead")?;
    let workers = (0..sessions)
        .map(|n| stage.session(&format!("worker-{n}")))
        .collect::<Result<Vec<_>>>()?;
    output(&mut lead.msg(&format!("send all --type request {TEXT}")))?;
    for (n, worker) in workers.iter().enumerate() {
        let patterns: Vec<String> = (0..reservations / sessions)
            .map(|part| format!("src/part-{n}/{part}/**"))
            .collect();
        output(&mut worker.msg(&format!("reserve {}", patterns.join(" "))))?;
        // The first finish reminds it of the request, and the second ends its turn.
        for event in ["UserPromptSubmit", "Stop", "Stop"] {
            output(&mut worker.hook(event)?)?;
        }
    }
    Ok(Team {
        stage,
        lead,
        _workers: workers,
    })
}

pub fn growth(options: &Options) -> Result<()> {
    let teams = SIZES
        .iter()
        .map(|size| team(options, size))
        .collect::<Result<Vec<_>>>()?;
    std::thread::sleep(SETTLING);
    let before = teams
        .iter()
        .map(|team| cpu_seconds(&team.stage))
        .collect::<Result<Vec<_>>>();
    std::thread::sleep(IDLE);
    println!("\n## Teams\n");
    for (index, Team { stage, lead, .. }) in teams.iter().enumerate() {
        let idle = match (&before, cpu_seconds(stage)) {
            (Ok(before), Ok(now)) => {
                let share = (now - before[index]) / IDLE.as_secs_f64();
                format!("{:.2}% of a core", share * 100.0)
            }
            _ => "not measured".to_owned(),
        };
        let mut peaks = Vec::new();
        for (row, arguments, _) in COMMANDS {
            let megabytes = output(&mut with_peak_memory(&lead.msg(arguments))?)?;
            peaks.push(format!("{row} {megabytes} MB"));
        }
        println!(
            "- {}: idle {idle}; peak memory {}",
            stage.title,
            peaks.join(", ")
        );
    }

    let mut cases = Vec::new();
    for Team { stage, lead, .. } in &teams {
        cases.push(Case::new(
            "hook before an edit",
            &stage.title,
            "",
            move || {
                let hook = lead.hook("PreToolUse")?;
                std::thread::sleep(REST);
                Ok(hook)
            },
        ));
        for (row, arguments, prints) in COMMANDS {
            cases.push(Case::new(row, &stage.title, prints, move || {
                std::thread::sleep(REST);
                Ok(lead.msg(arguments))
            }));
        }
    }
    compare("Growth", &cases, options.rounds)
}

/// The processor time of the project's worker and witnesses so far. It needs Linux.
fn cpu_seconds(stage: &Stage) -> Result<f64> {
    let mut nanoseconds = 0;
    for process in std::fs::read_dir("/proc")?
        .flatten()
        .map(|entry| entry.path())
    {
        let command = std::fs::read_to_string(process.join("cmdline")).unwrap_or_default();
        if command
            .split('\0')
            .any(|argument| stage.dir.to_str() == Some(argument))
        {
            for thread in std::fs::read_dir(process.join("task"))?.flatten() {
                let figures = std::fs::read_to_string(thread.path().join("schedstat"))?;
                let running_time = figures.split(' ').next().context("no figure")?;
                nanoseconds += running_time.parse::<u64>()?;
            }
        }
    }
    anyhow::ensure!(nanoseconds > 0, "no worker runs");
    Ok(nanoseconds as f64 / 1e9)
}
