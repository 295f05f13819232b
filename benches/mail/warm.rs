//! The headline figures: one call with a short history, while the programs are in the page cache.
//!
//! That is the state in which an agent meets them, since a hook runs at every tool call. An earlier
//! build and hcom can run in the same rounds, so that their ratios can be compared with ours.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::rival::Hcom;
use crate::stage::Stage;
use crate::{Options, latency, load};

const PROGRAMS: [&str; 3] = ["hook-prompt", "msg", "msg-server"];

pub fn run(options: &Options) -> Result<()> {
    let mut stages = vec![warm_stage(options, "warm", &options.bin)?];
    if let Some(bin) = &options.earlier_bin {
        stages.push(warm_stage(options, "earlier", bin)?);
    }

    let mut rival = None;
    if let Some(program) = &options.hcom {
        rival = Some(Hcom::start(options, program).context("cannot start hcom")?);
    }
    latency::reads(options, &stages, rival.as_ref())?;
    latency::writes(options, &stages, rival.as_ref())?;
    drop(rival);

    for stage in &stages {
        println!("\n## {}\n", stage.title);
        load::senders(stage)?;
    }
    Ok(())
}

/// A new project that uses fresh copies of the programs in `bin`. Copying them puts every build
/// into the page cache in the same way.
fn warm_stage(options: &Options, name: &str, bin: &Path) -> Result<Stage> {
    let copies = Stage::emptied(options, &format!("{name}-bin"))?.dir;
    for program in PROGRAMS {
        fs::copy(bin.join(program), copies.join(program))?;
    }

    let mut options = options.clone();
    options.bin = copies;
    Stage::fresh(&options, name)
}
