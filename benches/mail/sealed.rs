//! What encryption costs a sync and the remote, and what attachments cost a sender.

use anyhow::Result;

use crate::latency::TEXT;
use crate::stage::{Stage, output};
use crate::timing::{Samples, time, with_peak_memory};
use crate::{Options, history};

const MESSAGES: usize = 2000;

/// Two clones and their remote, which hold a history.
struct Team {
    remote: Stage,
    near: Stage,
    far: Stage,
}

#[derive(Default)]
struct SyncTimes {
    pushing: Samples,
    fetching: Samples,
    idle: Samples,
}

impl Team {
    fn new(options: &Options, name: &str, choice: &str) -> Result<Self> {
        let remote = Stage::emptied(options, &format!("{name}-remote"))?;
        let far = Stage::emptied(options, &format!("{name}-far"))?;
        let near = Stage::fresh(options, &format!("{name}-near"))?;
        remote.shell("git init -q --bare && git config receive.autogc false")?;
        output(
            near.program(std::env::current_exe()?)
                .args([history::JOB, &MESSAGES.to_string()]),
        )?;
        near.shell(&format!(
            "git remote add origin ../{name}-remote && git push -q origin HEAD && msg config sync.auto false"
        ))?;
        near.shell(&format!("msg init --remote origin {choice} && msg gc"))?;
        far.shell(&format!(
            "git clone -q --no-local ../{name}-remote . && msg init && msg config sync.auto false"
        ))?;
        let machines: serde_json::Value = serde_json::from_str(&far.shell("msg trust --json")?)?;
        near.shell(&format!("msg trust approve {}", machines[0]["fingerprint"]))?;
        far.shell("msg sync && msg gc")?;
        near.wait_for_worker()?;
        far.wait_for_worker()?;
        Ok(Self { remote, near, far })
    }

    /// Kilobytes, once the remote has packed all as a host would.
    fn size(&self) -> Result<f64> {
        let bytes = self
            .remote
            .shell("git gc -q --prune=now && cat objects/pack/*.pack | wc -c")?;
        Ok(bytes.trim().parse::<f64>()? / 1e3)
    }

    /// Carries one message from the near clone to the far one.
    fn time_round(&self, round: usize, times: &mut SyncTimes) -> Result<()> {
        self.near
            .shell(&format!("msg send far --new {round} {TEXT}"))?;
        self.near.wait_for_worker()?;
        times
            .pushing
            .add(time(&mut self.near.msg("sync"), "pushed")?);
        times
            .fetching
            .add(time(&mut self.far.msg("sync"), "(1 message)")?);
        self.far.wait_for_worker()?;
        times
            .idle
            .add(time(&mut self.far.msg("sync"), "up to date")?);
        Ok(())
    }
}

pub fn run(options: &Options) -> Result<()> {
    let teams = [
        Team::new(options, "plain", "")?,
        Team::new(options, "sealed", "--encrypt")?,
    ];
    let before = [teams[0].size()?, teams[1].size()?];
    let mut times = [SyncTimes::default(), SyncTimes::default()];
    for round in 0..options.rounds {
        for (team, times) in teams.iter().zip(&mut times) {
            team.time_round(round, times)?;
        }
    }

    let pushing = times.each_ref().map(|times| times.pushing.percentile(50));
    let fetching = times.each_ref().map(|times| times.fetching.percentile(50));
    let idle = times.each_ref().map(|times| times.idle.percentile(50));
    let growth = [teams[0].size()? - before[0], teams[1].size()? - before[1]];
    let each = growth.map(|kilobytes| kilobytes / options.rounds as f64);
    println!(
        "\n## Encryption\n\nMedians of {} rounds.\n\n| | Plain | Encrypted | Ratio |\n|---|---|---|---|",
        options.rounds
    );
    for (row, unit, [plain, sealed]) in [
        ("A sync that pushes one message", "ms", pushing),
        ("A sync that fetches it", "ms", fetching),
        ("A sync with no news", "ms", idle),
        (
            "The remote, with 2,000 messages from one push",
            "kB",
            before,
        ),
        ("Its growth for a message that is pushed alone", "kB", each),
    ] {
        println!(
            "| {row} | {plain:.1} {unit} | {sealed:.1} {unit} | {:.2} |",
            sealed / plain
        );
    }
    attachments(options)
}

fn attachments(options: &Options) -> Result<()> {
    println!("\n## Attachments\n\n| Files of random bytes | Time | Peak memory |\n|---|---|---|");
    for (files, size) in [(1, 1), (1, 20), (5, 20)] {
        let stage = Stage::fresh(options, "attachments")?;
        stage.shell(&format!(
            "for n in $(seq {files}); do head -c {} /dev/urandom >$n; done",
            size << 20
        ))?;
        let attach: String = (1..=files).map(|n| format!(" --attach {n}")).collect();
        let start = std::time::Instant::now();
        let memory = output(&mut with_peak_memory(
            &stage.msg(&format!("send far --new look{attach}")),
        )?)?;
        println!(
            "| {files} of {size} MiB | {:.2} s | {memory} MB |",
            start.elapsed().as_secs_f64()
        );
        stage.wait_for_worker()?;
    }
    Ok(())
}
