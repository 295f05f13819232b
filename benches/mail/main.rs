//! The benchmark. Run it with `scripts/bench.sh`; `docs/performance.md` explains the method.

mod fleet;
mod history;
mod import;
mod latency;
mod load;
mod rival;
mod sealed;
mod stage;
mod tasks;
mod team;
mod timing;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use stage::Stage;

#[derive(Parser)]
pub struct Options {
    /// The directory that has the binaries
    #[arg(long)]
    bin: PathBuf,
    /// Where the projects go. A history that is there already is used again
    #[arg(long)]
    work: PathBuf,
    /// Messages in the long history
    #[arg(long, default_value_t = 100_000)]
    messages: usize,
    /// Import that history, which is much quicker than writing it
    #[arg(long)]
    import: bool,
    /// Rounds of the commands that write. Those that only read get five times as many
    #[arg(long, default_value_t = 100)]
    rounds: usize,
    /// The sizes of the fleets
    #[arg(long, value_delimiter = ',', default_value = "8,16,32")]
    clones: Vec<usize>,
    /// The hcom binary to compare with
    #[arg(long)]
    hcom: Option<PathBuf>,
    /// Run only these parts
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Only make the history
    History,
    Reads,
    Writes,
    Memory,
    Senders,
    Backlog,
    Waiting,
    Sync,
    Teams,
    Tasks,
    Fleet,
    /// Encryption and attachments
    Sealed,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    match arguments.get(1).map(String::as_str) {
        Some(tasks::JOB) => return tasks::write(),
        Some(history::JOB) => return history::write(arguments[2].parse()?),
        Some(timing::MEMORY_JOB) => return timing::print_peak_memory(&arguments[2..]),
        _ => {}
    }
    let mut options = Options::parse_from(arguments.iter().filter(|word| *word != "--bench"));
    for path in [&mut options.bin, &mut options.work]
        .into_iter()
        .chain(&mut options.hcom)
    {
        *path = std::path::absolute(&path)?;
    }
    // Nothing that is started from here may find the checkout.
    std::env::set_current_dir("/")?;
    let wants = |part| options.only.is_empty() || options.only.contains(&part);

    if wants(Part::Fleet) {
        fleet::run(&options)?;
    }
    if wants(Part::Tasks) {
        tasks::run(&options)?;
    }
    if wants(Part::Sealed) {
        sealed::run(&options)?;
    }
    if !options.only.is_empty()
        && options
            .only
            .iter()
            .all(|part| [Part::Fleet, Part::Tasks, Part::Sealed].contains(part))
    {
        return Ok(());
    }
    let stages = [Stage::fresh(&options, "empty")?, history::stage(&options)?];
    let ours = ["msg", "hook-prompt"].map(|program| options.bin.join(program));
    ours.iter()
        .chain(&options.hcom)
        .try_for_each(|program| timing::drop_from_cache(program))?;
    let rival = options
        .hcom
        .as_ref()
        .filter(|_| wants(Part::Reads) || wants(Part::Writes));
    let rival = rival
        .map(|program| rival::Hcom::start(&options, program))
        .transpose()
        .context("cannot start hcom")?;
    if wants(Part::Reads) {
        latency::reads(&options, &stages, rival.as_ref())?;
    }
    if wants(Part::Writes) {
        latency::writes(&options, &stages, rival.as_ref())?;
        latency::writes_beside_the_worker(&options)?;
    }
    drop(rival);
    for stage in &stages {
        println!("\n## {}\n", stage.title);
        if wants(Part::Memory) {
            load::memory(stage)?;
        }
        if wants(Part::Senders) {
            load::senders(stage)?;
        }
        if wants(Part::Waiting) {
            load::waiting(stage, options.rounds)?;
        }
        if wants(Part::Sync) {
            load::sync(&options, stage)?;
        }
    }
    if wants(Part::Backlog) {
        load::backlog(&options)?;
    }
    if wants(Part::Teams) {
        team::growth(&options)?;
    }
    Ok(())
}
