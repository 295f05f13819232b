//! Memory, many senders, a deep backlog, waiting and sync.

use std::io::Read;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::Options;
use crate::latency::TEXT;
use crate::stage::{Session, Stage, output};
use crate::timing::{Samples, time, with_peak_memory};

pub fn memory(stage: &Stage) -> Result<()> {
    let sender = stage.session("sender")?;
    let reader = stage.session("reader")?;
    let empty = hook_memory(&reader)?;
    let send = output(&mut with_peak_memory(
        &sender.msg(&format!("send reader {TEXT}")),
    )?)?;
    let delivering = hook_memory(&reader)?;
    println!("- peak memory: hook {empty} MB, hook delivering {delivering} MB, send {send} MB");
    stage.wait_for_worker()
}

fn hook_memory(session: &Session) -> Result<String> {
    let mut hook = with_peak_memory(&session.hook("UserPromptSubmit")?)?;
    output(hook.stdin(session.payload("UserPromptSubmit")?))
}

fn send_many(stage: &Stage, arguments: &str, count: usize) -> Result<()> {
    for _ in 0..count {
        output(&mut stage.msg(&format!("send {arguments} {TEXT}")))?;
    }
    Ok(())
}

pub fn senders(stage: &Stage) -> Result<()> {
    const SENDERS: usize = 64;
    const EACH: usize = 20;
    for n in 0..SENDERS {
        output(&mut stage.msg(&format!("join sender-{n}")))?;
    }
    stage.shell("msg join sink && msg inbox --as sink")?;
    stage.wait_for_worker()?;
    let start = Instant::now();
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..SENDERS)
            .map(|n| scope.spawn(move || send_many(stage, &format!("sink --as sender-{n}"), EACH)))
            .collect();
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
    stage.wait_for_worker()
}

pub fn waiting(stage: &Stage, rounds: usize) -> Result<()> {
    stage.shell("msg join waiter && msg inbox --as waiter")?;
    let mut printed = Samples::default();
    let mut exited = Samples::default();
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
        if let Some(pipe) = &mut waiter.stdout {
            pipe.read_exact(&mut [0])?;
        }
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
    stage.wait_for_worker()
}

pub fn sync(options: &Options, stage: &Stage) -> Result<()> {
    let remote = Stage::emptied(options, "remote.git")?;
    let clone = Stage::emptied(options, "clone")?;
    remote.shell("git init -q --bare")?;
    stage.shell(
        "git remote remove origin; git remote add origin ../remote.git && git push -q origin HEAD",
    )?;
    stage.shell("msg config sync.auto false && msg init --remote origin")?;

    joining(&clone)?;
    sending_from_a_job(options, stage)?;
    manual_sync(stage, &clone, &remote)?;
    automatic_sync(stage, &clone)?;

    clone.wait_for_worker()?;
    stage.shell("msg config sync.remote '' && git remote remove origin")?;
    stage.wait_for_worker()
}

fn joining(clone: &Stage) -> Result<()> {
    let start = Instant::now();
    clone.shell("git clone -q --no-local ../remote.git .")?;
    let cloned = start.elapsed().as_secs_f64();
    let memory = output(&mut with_peak_memory(&clone.msg("init"))?)?;
    let joined = start.elapsed().as_secs_f64() - cloned;
    println!("- joining: `git clone` {cloned:.1} s, then `msg init` {joined:.1} s and {memory} MB");

    Ok(())
}

fn sending_from_a_job(options: &Options, stage: &Stage) -> Result<()> {
    let job = Stage::emptied(options, "job")?;
    let mut dropped = Samples::default();
    job.shell("git clone -q --depth 1 \"file://$PWD/../remote.git\" .")?;
    for _ in 0..10 {
        dropped.add(time(
            &mut job.msg(&format!(
                "send reviewer --new --as ci --remote origin {TEXT}"
            )),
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

    Ok(())
}

fn manual_sync(stage: &Stage, clone: &Stage, remote: &Stage) -> Result<()> {
    clone.shell("msg config sync.auto false && msg sync && msg gc")?;
    clone.wait_for_worker()?;
    let mut out = Samples::default();
    let mut checked = Samples::default();
    let mut back = Samples::default();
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

    Ok(())
}

fn automatic_sync(stage: &Stage, clone: &Stage) -> Result<()> {
    for machine in [stage, clone] {
        machine.shell("msg config sync.auto true && msg inbox --as far")?;
    }
    let near = stage.session("near")?;
    let far = clone.session("far")?;
    let mut across = Samples::default();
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
    Ok(())
}

pub fn backlog(options: &Options) -> Result<()> {
    const PENDING: usize = 10_000;
    let stage = Stage::fresh(options, "backlog")?;
    let reader = stage.session("reader")?;
    send_many(&stage, "reader", PENDING)?;
    println!("\n## {PENDING} pending\n");
    for (event, prints) in [("PreToolUse", ""), ("UserPromptSubmit", TEXT)] {
        let mut samples = Samples::default();
        for _ in 0..10 {
            reader.answer()?;
            stage.wait_for_worker()?;
            samples.add(time(&mut reader.hook(event)?, prints)?);
        }
        println!("- {event}: {}", samples.summary());
    }
    stage.wait_for_worker()
}
