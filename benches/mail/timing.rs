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

/// The program whose run is the unit of every ratio.
const TRUE: &str = if cfg!(target_os = "macos") {
    "/usr/bin/true"
} else {
    "/bin/true"
};

/// The unit of `ru_maxrss`, in bytes.
const RSS_UNIT: f64 = if cfg!(target_os = "macos") {
    1.0
} else {
    1024.0
};

/// One cell of a table.
pub struct Case<'a> {
    pub row: &'static str,
    pub column: String,
    /// Does what is not timed, and gives the command that is.
    pub prepare: Box<dyn Fn() -> Result<Command> + 'a>,
    /// What the command must print. If this is empty, it must print nothing.
    pub prints: &'static str,
}

impl<'a> Case<'a> {
    pub fn new(
        row: &'static str,
        column: &str,
        prints: &'static str,
        prepare: impl Fn() -> Result<Command> + 'a,
    ) -> Self {
        Self {
            row,
            column: column.to_owned(),
            prepare: Box::new(prepare),
            prints,
        }
    }
}

/// Times, in milliseconds.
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

fn time_unit() -> Result<Duration> {
    time(Command::new(TRUE).env_clear().stdin(Stdio::null()), "")
}

/// Times every case once in each round, and prints a table of `median (p99)`.
pub fn compare(title: &str, cases: &[Case], rounds: usize) -> Result<()> {
    let mut samples = vec![Samples::default(); cases.len()];
    let mut units = Samples::default();
    let mut order: Vec<usize> = (0..cases.len()).collect();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..rounds {
        rng.shuffle(&mut order);
        for &index in &order {
            let case = &cases[index];
            let mut command = (case.prepare)()?;
            // The first run wakes the processor and pays for what the last case left behind.
            time_unit()?;
            units.add(time_unit()?);
            samples[index].add(time(&mut command, case.prints)?);
        }
    }

    let unit = units.percentile(50);
    let mut rows = Vec::new();
    let mut columns = Vec::new();
    let mut cells = BTreeMap::new();
    for (case, samples) in cases.iter().zip(&samples) {
        let column = case.column.as_str();
        if !rows.contains(&case.row) {
            rows.push(case.row);
        }
        if !columns.contains(&column) {
            columns.push(column);
        }
        let median = samples.percentile(50) / unit;
        let p99 = samples.percentile(99) / unit;
        cells.insert((case.row, column), format!("{median:.2}x ({p99:.1}x)"));
    }

    let worst = units.percentile(99) / unit;
    println!(
        "\n## {title}\n\nMedian (p99) of {rounds} rounds. 1x is {unit:.2} ms; the p99 of {TRUE} is {worst:.1}x.\n"
    );
    println!(
        "| | {} |\n|---|{}",
        columns.join(" | "),
        "---|".repeat(columns.len())
    );
    for row in rows {
        let line: Vec<&str> = columns
            .iter()
            .map(|column| cells.get(&(row, *column)).map_or("", String::as_str))
            .collect();
        println!("| {row} | {} |", line.join(" | "));
    }
    Ok(())
}

/// Drops a program from the page cache, as a restart would. A file that was just copied is cached
/// in larger pieces, which makes the program start sooner.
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
    if let Some(dir) = command.get_current_dir() {
        outer.current_dir(dir);
    }
    Ok(outer)
}

/// Runs a command, and prints the peak memory in MB of the largest of its processes.
pub fn print_peak_memory(command: &[String]) -> Result<()> {
    let status = Command::new(&command[0])
        .args(&command[1..])
        .stdout(Stdio::null())
        .status()?;
    ensure!(status.success(), "{command:?} failed");
    // SAFETY: zero is a valid `rusage`, and the call writes one through the pointer.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let bytes = usage.ru_maxrss as f64 * RSS_UNIT;
    print!("{:.1}", bytes / 1e6);
    Ok(())
}
