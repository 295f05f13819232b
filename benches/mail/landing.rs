//! What a landing costs besides its check, in a repository of 10,000 files.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::Options;
use crate::stage::Stage;
use crate::timing::Samples;

const FOLDERS: usize = 100;
const FILES_IN_A_FOLDER: usize = 100;

/// The worker never merges the landing branch, so each landing but the first needs a merge commit.
pub fn run(options: &Options) -> Result<()> {
    let stage = Stage::fresh(options, "landing")?;
    for folder in 0..FOLDERS {
        let folder = stage.dir.join(format!("folder-{folder}"));
        fs::create_dir(&folder)?;
        for number in 0..FILES_IN_A_FOLDER {
            let file = folder.join(format!("file-{number}"));
            fs::write(&file, format!("{}\n", file.display()))?;
        }
    }
    stage.shell(
        "git config gc.auto 0 && git add -A && git commit -qm files && git gc -q && \
         git checkout -qb work && msg join lead && msg join worker && msg config task.check true",
    )?;

    let first = land(&stage, 0)?;
    let mut samples = Samples::default();
    for round in 1..=options.rounds {
        samples.add(land(&stage, round)?);
    }

    println!("\n## Landing\n");
    println!(
        "- From `msg reply` to done, with a merge: {}",
        samples.summary()
    );
    println!(
        "- The first landing, which makes the worktree: {} ms",
        first.as_millis()
    );
    Ok(())
}

/// Commits one new file beside all that has landed, and times its way from the reply to done.
fn land(stage: &Stage, round: usize) -> Result<Duration> {
    stage.shell(&format!(
        "msg assign worker --as lead --task T{round} build && echo {round} > new-{round} && \
         git add -A && git commit -qm work"
    ))?;

    let start = Instant::now();
    let answer = stage.shell(&format!(
        "msg reply T{round} built --as worker && msg wait T{round} --as lead"
    ))?;
    let took = start.elapsed();

    ensure!(answer.contains("landed=\"on landed"), "it printed {answer}");
    stage.shell("git reset -q --hard HEAD~")?;
    Ok(took)
}
