//! The benchmark. Run it with `scripts/bench.sh`; `docs/performance.md` explains the method.

mod fleet;
mod history;
mod import;
mod landing;
mod latency;
mod load;
mod rival;
mod sealed;
mod stage;
mod tasks;
mod team;
mod timing;
mod warm;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};

use stage::Stage;

#[derive(Clone, Parser)]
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
    /// The directory that has the binaries of an earlier build, for the part `warm` to compare with
    #[arg(long)]
    earlier_bin: Option<PathBuf>,
    /// The hcom binary to compare with
    #[arg(long)]
    hcom: Option<PathBuf>,
    /// Run only these parts
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
}

impl Options {
    fn wants(&self, part: Part) -> bool {
        self.only.is_empty() || self.only.contains(&part)
    }

    fn needs_history(&self) -> bool {
        const WITHOUT_HISTORY: &[Part] = &[
            Part::Warm,
            Part::Fleet,
            Part::Tasks,
            Part::Landing,
            Part::Sealed,
        ];
        self.only.is_empty() || self.only.iter().any(|part| !WITHOUT_HISTORY.contains(part))
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// One call with a short history, and the programs in the page cache
    Warm,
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
    Landing,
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
    let options = read_options(&arguments)?;
    // Nothing that is started from here may find the checkout.
    std::env::set_current_dir("/")?;

    if options.wants(Part::Warm) {
        warm::run(&options)?;
    }
    if options.wants(Part::Fleet) {
        fleet::run(&options)?;
    }
    if options.wants(Part::Tasks) {
        tasks::run(&options)?;
    }
    if options.wants(Part::Landing) {
        landing::run(&options)?;
    }
    if options.wants(Part::Sealed) {
        sealed::run(&options)?;
    }
    if options.needs_history() {
        measure_with_history(&options)?;
    }
    Ok(())
}

fn read_options(arguments: &[String]) -> Result<Options> {
    let mut options =
        Options::parse_from(arguments.iter().filter(|argument| *argument != "--bench"));
    options.bin = std::path::absolute(&options.bin)?;
    options.work = std::path::absolute(&options.work)?;
    if let Some(bin) = &mut options.earlier_bin {
        *bin = std::path::absolute(&bin)?;
    }
    if let Some(hcom) = &mut options.hcom {
        *hcom = std::path::absolute(&hcom)?;
    }
    Ok(options)
}

/// Runs the parts that compare an empty project with one that has a long history.
fn measure_with_history(options: &Options) -> Result<()> {
    let stages = [Stage::fresh(options, "empty")?, history::stage(options)?];
    for program in ["msg", "hook-prompt"] {
        timing::drop_from_cache(&options.bin.join(program))?;
    }

    let mut rival = None;
    if let Some(program) = &options.hcom {
        timing::drop_from_cache(program)?;
        if options.wants(Part::Reads) || options.wants(Part::Writes) {
            rival = Some(rival::Hcom::start(options, program).context("cannot start hcom")?);
        }
    }
    if options.wants(Part::Reads) {
        latency::reads(options, &stages, rival.as_ref())?;
    }
    if options.wants(Part::Writes) {
        latency::writes(options, &stages, rival.as_ref())?;
        latency::writes_beside_the_worker(options)?;
    }
    drop(rival);

    for stage in &stages {
        println!("\n## {}\n", stage.title);
        if options.wants(Part::Memory) {
            load::memory(stage)?;
        }
        if options.wants(Part::Senders) {
            load::senders(stage)?;
        }
        if options.wants(Part::Waiting) {
            load::waiting(stage, options.rounds)?;
        }
        if options.wants(Part::Sync) {
            load::sync(options, stage)?;
        }
    }
    if options.wants(Part::Backlog) {
        load::backlog(options)?;
    }
    if options.wants(Part::Teams) {
        team::growth(options)?;
    }
    Ok(())
}
