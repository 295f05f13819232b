//! Memory, many senders, a deep backlog, waiting and sync.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::Options;
use crate::latency::TEXT;
use crate::stage::{Stage, output};
use crate::timing::{Samples, time, with_peak_memory};

pub fn memory(stage: &Stage) -> Result<()> {
    let (sender, reader) = (stage.session("sender")?, stage.session("reader")?);
    let hook = || {
        output(
            with_peak_memory(&reader.hook("UserPromptSubmit")?)?
                .stdin(reader.payload("UserPromptSubmit")?),
        )
    };
    let (empty, send) = (
        hook()?,
        output(&mut with_peak_memory(
            &sender.msg(&format!("send reader {TEXT}")),
        )?)?,
    );
    println!(
        "- peak memory: hook {empty} MB, hook delivering {} MB, send {send} MB",
        hook()?
    );
    stage.settle()
}

pub fn senders(stage: &Stage) -> Result<()> {
    const SENDERS: usize = 64;
    const EACH: usize = 20;
    (0..SENDERS).try_for_each(|n| output(&mut stage.msg(&format!("join sender-{n}"))).map(drop))?;
    stage.shell("msg join sink && msg inbox --as sink")?;
    stage.settle()?;
    let start = Instant::now();
    std::thread::scope(|scope| {
        let send = |n| {
            (0..EACH).try_for_each(|_| {
                output(&mut stage.msg(&format!("send sink --as sender-{n} {TEXT}"))).map(drop)
            })
        };
        let threads: Vec<_> = (0..SENDERS).map(|n| scope.spawn(move || send(n))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("a sender panicked"))
    })?;
    let rate = (SENDERS * EACH) as f64 / start.elapsed().as_secs_f64();
    let arrived = stage.shell("msg inbox --as sink")?.matches(TEXT).count();
    println!(
        "- {SENDERS} senders: {rate:.0} messages/s; {arrived} of {} arrived",
        SENDERS * EACH
    );
    stage.settle()
}

pub fn waiting(stage: &Stage, rounds: usize) -> Result<()> {
    stage.shell("msg join waiter && msg inbox --as waiter")?;
    let (mut printed, mut exited) = (Samples::default(), Samples::default());
    for _ in 0..rounds {
        let mut waiter = stage
            .msg("wait --as waiter")
            .stdout(Stdio::piped())
            .spawn()?;
        std::thread::sleep(Duration::from_millis(100));
        let start = Instant::now();
        let mut sender = stage
            .msg(&format!("send waiter {TEXT}"))
            .stdout(Stdio::null())
            .spawn()?;
        waiter
            .stdout
            .iter_mut()
            .try_for_each(|pipe| std::io::Read::read_exact(pipe, &mut [0]))?;
        printed.add(start.elapsed());
        ensure!(waiter.wait()?.success(), "the wait failed");
        exited.add(start.elapsed());
        ensure!(sender.wait()?.success(), "the send failed");
    }
    println!(
        "- from starting `msg send` until `msg wait` prints: {}",
        printed.summary()
    );
    println!("- and until it exits: {}", exited.summary());
    stage.settle()
}

pub fn sync(options: &Options, stage: &Stage) -> Result<()> {
    let (remote, clone) = (
        Stage::emptied(options, "remote.git")?,
        Stage::emptied(options, "clone")?,
    );
    remote.shell("git init -q --bare")?;
    stage.shell(
        "git remote remove origin; git remote add origin ../remote.git && git push -q origin HEAD",
    )?;
    stage.shell("msg config sync.auto false && msg init --remote origin")?;

    let start = Instant::now();
    clone.shell("git clone -q --no-local ../remote.git .")?;
    let cloned = start.elapsed().as_secs_f64();
    let memory = output(&mut with_peak_memory(&clone.msg("init"))?)?;
    let joined = start.elapsed().as_secs_f64() - cloned;
    println!("- joining: `git clone` {cloned:.1} s, then `msg init` {joined:.1} s and {memory} MB");

    let (job, mut dropped) = (Stage::emptied(options, "job")?, Samples::default());
    job.shell("git clone -q --depth 1 \"file://$PWD/../remote.git\" .")?;
    for _ in 0..10 {
        dropped.add(time(
            &mut job.msg(&format!("send reviewer --as ci --remote origin {TEXT}")),
            "sent",
        )?);
    }
    println!(
        "- `msg send --remote` in a shallow checkout: {}",
        dropped.summary()
    );
    let arrived = stage
        .shell("msg sync && msg inbox --as reviewer && msg sync")?
        .matches(TEXT)
        .count();
    ensure!(arrived == 10, "{arrived} of the job's messages arrived");

    clone.shell("msg config sync.auto false && msg sync && msg gc")?;
    clone.settle()?;
    let [mut out, mut checked, mut back] = [(); 3].map(|()| Samples::default());
    let check = "rev-list --objects --quiet agent-mail --not agent-mail~";
    for _ in 0..20 {
        stage.shell(&format!("msg send far --new {TEXT}"))?;
        out.add(time(&mut stage.msg("sync"), "pushed")?);
        checked.add(time(remote.program("git").args(check.split(' ')), "")?);
        back.add(time(&mut clone.msg("sync"), "(1 message)")?);
    }
    println!("- `msg sync` pushing one message: {}", out.summary());
    println!(
        "- the check that the remote's git makes of that push, alone: {}",
        checked.summary()
    );
    println!("- `msg sync` fetching one message: {}", back.summary());

    [stage, &clone].iter().try_for_each(|it| {
        it.shell("msg config sync.auto true && msg inbox --as far")
            .map(drop)
    })?;
    let (near, far, mut across) = (
        stage.session("near")?,
        clone.session("far")?,
        Samples::default(),
    );
    for _ in 0..20 {
        // At any point of the far side's poll.
        std::thread::sleep(Duration::from_millis(fastrand::u64(..2000)));
        let start = Instant::now();
        output(&mut near.msg(&format!("send far --new {TEXT}")))?;
        while !output(&mut far.hook("PostToolBatch")?)?.contains(TEXT) {
            ensure!(
                start.elapsed().as_secs() < 120,
                "the message did not arrive by itself"
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        across.add(start.elapsed());
    }
    println!(
        "- from a send to the far session's hook, by automatic sync: {}",
        across.summary()
    );
    drop((near, far));
    clone.settle()?;
    stage.shell("msg config sync.remote '' && git remote remove origin")?;
    stage.settle()
}

pub fn backlog(options: &Options) -> Result<()> {
    const PENDING: usize = 10_000;
    let stage = Stage::fresh(options, "backlog")?;
    let reader = stage.session("reader")?;
    (0..PENDING)
        .try_for_each(|_| output(&mut stage.msg(&format!("send reader {TEXT}"))).map(drop))?;
    println!("\n## {PENDING} pending\n");
    for (event, prints) in [("PreToolUse", ""), ("UserPromptSubmit", TEXT)] {
        let mut samples = Samples::default();
        for _ in 0..10 {
            stage.settle()?;
            samples.add(time(&mut reader.hook(event)?, prints)?);
        }
        println!("- {event}: {}", samples.summary());
    }
    stage.settle()
}
