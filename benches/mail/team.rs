//! How cost grows with the number of sessions and of reservations.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::Options;
use crate::latency::TEXT;
use crate::stage::{Session, Stage, output};
use crate::timing::{Case, compare, with_peak_memory};

/// Sessions and reservations.
const SIZES: [(usize, usize); 2] = [(20, 100), (200, 1000)];

/// Past the time in which a client that has just started may miss its bell.
const SETTLING: Duration = Duration::from_secs(25);
const IDLE: Duration = Duration::from_secs(60);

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
fn team(options: &Options, (sessions, reservations): (usize, usize)) -> Result<Team> {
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
        ["UserPromptSubmit", "Stop", "Stop"]
            .iter()
            .try_for_each(|event| output(&mut worker.hook(event)?).map(drop))?;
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
        .map(|size| team(options, *size))
        .collect::<Result<Vec<_>>>()?;
    std::thread::sleep(SETTLING);
    let before = teams
        .iter()
        .map(|team| cpu_seconds(&team.stage))
        .collect::<Result<Vec<_>>>();
    std::thread::sleep(IDLE);
    println!("\n## Teams\n");
    for (at, Team { stage, lead, .. }) in teams.iter().enumerate() {
        let share = before
            .as_ref()
            .ok()
            .zip(cpu_seconds(stage).ok())
            .map(|(before, now)| (now - before[at]) / IDLE.as_secs_f64());
        let idle = share.map_or("not measured".to_owned(), |share| {
            format!("{:.2}% of a core", share * 100.0)
        });
        let peak = |(row, arguments, _): (_, &str, _)| {
            Ok(format!(
                "{row} {} MB",
                output(&mut with_peak_memory(&lead.msg(arguments))?)?
            ))
        };
        println!(
            "- {}: idle {idle}; peak memory {}",
            stage.title,
            COMMANDS
                .map(peak)
                .into_iter()
                .collect::<Result<Vec<_>>>()?
                .join(", ")
        );
    }

    let mut cases = Vec::new();
    for Team { stage, lead, .. } in &teams {
        // The worker looks at every session after a write, which must not fall into the next measurement.
        let rest = || std::thread::sleep(Duration::from_millis(300));
        let prepare = Box::new(move || lead.hook("PreToolUse").inspect(|_| rest()));
        cases.push(Case {
            row: "hook before an edit",
            column: stage.title.clone(),
            prepare,
            prints: "",
        });
        for (row, arguments, prints) in COMMANDS {
            let prepare = Box::new(move || Ok(lead.msg(arguments)).inspect(|_| rest()));
            cases.push(Case {
                row,
                column: stage.title.clone(),
                prepare,
                prints,
            });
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
        let words = std::fs::read_to_string(process.join("cmdline")).unwrap_or_default();
        if words
            .split('\0')
            .any(|word| stage.dir.to_str() == Some(word))
        {
            for thread in std::fs::read_dir(process.join("task"))?.flatten() {
                let figures = std::fs::read_to_string(thread.path().join("schedstat"))?;
                nanoseconds += figures
                    .split(' ')
                    .next()
                    .context("no figure")?
                    .parse::<u64>()?;
            }
        }
    }
    anyhow::ensure!(nanoseconds > 0, "no worker runs");
    Ok(nanoseconds as f64 / 1e9)
}
