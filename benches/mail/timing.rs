//! Timing whole processes, in shuffled rounds, as ratios to `/bin/true`.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::stage::output;

/// The argument that makes this program run another and print its peak memory.
pub const MEMORY_JOB: &str = "--peak-memory";

/// One cell of a table.
pub struct Case<'a> {
    pub row: &'static str,
    pub column: String,
    /// Does what is not timed, and gives the command that is.
    pub prepare: Box<dyn Fn() -> Result<Command> + 'a>,
    /// What the command must print. If this is empty, it must print nothing.
    pub prints: &'static str,
}

/// Milliseconds.
#[derive(Clone, Default)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn add(&mut self, took: Duration) {
        self.0.push(took.as_secs_f64() * 1000.0);
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() * percent).div_ceil(100) - 1]
    }

    pub fn summary(&self) -> String {
        format!(
            "median {:.1} ms, worst {:.1} ms of {}",
            self.percentile(50),
            self.percentile(100),
            self.0.len()
        )
    }
}

pub fn time(command: &mut Command, prints: &str) -> Result<Duration> {
    let start = Instant::now();
    let printed = output(command)?;
    let took = start.elapsed();
    ensure!(
        printed.contains(prints) && printed.is_empty() == prints.is_empty(),
        "{command:?} printed {printed:?}"
    );
    Ok(took)
}

/// Prints a table of `median (p99)`.
pub fn compare(title: &str, cases: &[Case], rounds: usize) -> Result<()> {
    let program = if cfg!(target_os = "macos") {
        "/usr/bin/true"
    } else {
        "/bin/true"
    };
    let unit = || time(Command::new(program).env_clear().stdin(Stdio::null()), "");
    let (mut samples, mut units) = (vec![Samples::default(); cases.len()], Samples::default());
    let (mut order, mut rng) = (
        (0..cases.len()).collect::<Vec<_>>(),
        fastrand::Rng::with_seed(1),
    );
    for _ in 0..rounds {
        rng.shuffle(&mut order);
        for at in &order {
            let mut command = (cases[*at].prepare)()?;
            // The first wakes the processor and pays for what the last case left behind.
            unit()?;
            units.add(unit()?);
            samples[*at].add(time(&mut command, cases[*at].prints)?);
        }
    }

    let (unit, mut rows, mut columns) = (units.percentile(50), Vec::new(), Vec::new());
    let mut cells = BTreeMap::new();
    for (case, samples) in cases.iter().zip(&samples) {
        rows.extend((!rows.contains(&case.row)).then_some(case.row));
        columns.extend((!columns.contains(&&*case.column)).then_some(&*case.column));
        let cell = format!(
            "{:.2}x ({:.1}x)",
            samples.percentile(50) / unit,
            samples.percentile(99) / unit
        );
        cells.insert((case.row, &*case.column), cell);
    }
    let worst = units.percentile(99) / unit;
    println!(
        "\n## {title}\n\nMedian (p99) of {rounds} rounds. 1x is {unit:.2} ms; the p99 of {program} is {worst:.1}x.\n"
    );
    println!(
        "| | {} |\n|---|{}",
        columns.join(" | "),
        "---|".repeat(columns.len())
    );
    for row in rows {
        let line: Vec<&str> = columns
            .iter()
            .map(|column| cells.get(&(row, *column)).map_or("", |it| it))
            .collect();
        println!("| {row} | {} |", line.join(" | "));
    }
    Ok(())
}

/// As after a restart. A file that was just copied is cached in larger pieces, which makes a program start sooner.
pub fn drop_from_cache(program: &Path) -> Result<()> {
    let file = File::open(program)?;
    file.sync_all()?;
    // SAFETY: plain integers.
    #[cfg(target_os = "linux")]
    ensure!(
        unsafe {
            libc::posix_fadvise(
                std::os::fd::AsRawFd::as_raw_fd(&file),
                0,
                0,
                libc::POSIX_FADV_DONTNEED,
            )
        } == 0
    );
    Ok(())
}

/// The same command, run from a small process: a child's peak starts at that of the one that spawned it.
pub fn with_peak_memory(command: &Command) -> Result<Command> {
    let mut outer = Command::new(std::env::current_exe()?);
    outer
        .arg(MEMORY_JOB)
        .arg(command.get_program())
        .args(command.get_args())
        .stdin(Stdio::null());
    outer.env_clear().envs(
        command
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    command.get_current_dir().map(|dir| outer.current_dir(dir));
    Ok(outer)
}

/// In MB, for the largest of the process and those that it waited for.
pub fn print_peak_memory(words: &[String]) -> Result<()> {
    ensure!(
        Command::new(&words[0])
            .args(&words[1..])
            .stdout(Stdio::null())
            .status()?
            .success(),
        "{words:?} failed"
    );
    // SAFETY: zero is a valid `rusage`, and the call writes one through the pointer.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let bytes = usage.ru_maxrss as f64
        * if cfg!(target_os = "macos") {
            1.0
        } else {
            1024.0
        };
    print!("{:.1}", bytes / 1e6);
    Ok(())
}
