//! Many clones, each with a live session that sends every 10 s, and one remote that is slow to connect to.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::Options;
use crate::stage::{Session, Stage, output};
use crate::timing::Samples;

const EVERY: Duration = Duration::from_secs(10);
const MESSAGES_EACH: u32 = 12;
/// Receipts may wait 30 s, and the push that then takes them is counted too.
const AFTERMATH: Duration = Duration::from_secs(45);
const PATIENCE: Duration = Duration::from_secs(600);

/// It stands in for ssh, and runs here what ssh would run on the host.
const SSH: &str = r#"#!/bin/sh
for last; do :; done
[ ! -e "${0%/*}/connections" ] || { echo "$last" >>"${0%/*}/connections"; sleep 0.3; }
exec sh -c "$last"
"#;
/// Git runs this after a push that has changed a ref.
const POST_RECEIVE: &str = "#!/bin/sh\nrefs=$(cat)\necho $refs >>landed\n";

/// For each message, when it was sent, and how long after that a hook showed it.
type Times = Mutex<BTreeMap<String, (Instant, Vec<Duration>)>>;

pub fn run(options: &Options) -> Result<()> {
    println!("\n## A fleet\n");
    println!(
        "| Clones | Median delivery | Worst | Pushes for each message | Failed pushes | Pushes that missed the branch \
         | Merges | Lost or doubled |\n|---|---|---|---|---|---|---|---|"
    );
    options
        .clones
        .iter()
        .try_for_each(|count| measure(options, *count))
}

fn measure(options: &Options, count: usize) -> Result<()> {
    let (remote, clones) = set_up(options, count)?;
    let sessions = clones
        .iter()
        .enumerate()
        .map(|(n, it)| it.session(&format!("m{n}")))
        .collect::<Result<Vec<_>>>()?;
    // Until the news of these sessions has gone round.
    sleep(AFTERMATH);
    let before = remote.shell("git rev-parse agent-mail && : >landed && : >connections")?;

    let (times, start) = (Times::default(), Instant::now());
    std::thread::scope(|scope| {
        let (times, pairs) = (&times, clones.iter().zip(&sessions).enumerate());
        let agents: Vec<_> = pairs
            .map(|(n, (at, it))| scope.spawn(move || act(at, it, (n, count), times, start)))
            .collect();
        agents
            .into_iter()
            .try_for_each(|agent| agent.join().expect("an agent does not panic"))
    })?;
    sleep(AFTERMATH);

    let lines = |file, with| {
        Ok::<_, anyhow::Error>(
            fs::read_to_string(remote.dir.join(file))?
                .lines()
                .filter(|line| line.contains(with))
                .count() as f64,
        )
    };
    let (pushes, landed) = (
        lines("connections", "receive-pack")?,
        lines("landed", "refs/")?,
    );
    let missed = pushes - lines("landed", " refs/heads/agent-mail")?;
    let range = format!("{}..agent-mail", before.trim());
    let merges = remote.shell(&format!("git rev-list --count --merges {range}"))?;
    let log = remote.shell(&format!("git log --format=%s {range}"))?;

    let (times, mut delivery, mut faults) = (times.into_inner()?, Samples::default(), 0);
    for (text, (_, shown)) in &times {
        shown.first().inspect(|took| delivery.add(**took));
        faults += usize::from(shown.len() != 1 || !log.contains(text));
    }
    println!(
        "| {count} | {:.1} s | {:.1} s | {:.2} | {:.1}% | {:.0}% | {} | {faults} of {} |",
        delivery.percentile(50) / 1000.0,
        delivery.percentile(100) / 1000.0,
        pushes / times.len() as f64,
        (pushes - landed) / pushes * 100.0,
        missed / pushes * 100.0,
        merges.trim(),
        times.len(),
    );
    drop(sessions);
    clones.iter().try_for_each(Stage::settle)
}

fn set_up(options: &Options, count: usize) -> Result<(Stage, Vec<Stage>)> {
    let remote = Stage::emptied(options, "fleet/remote.git")?;
    remote.shell("git init -q --bare")?;
    fs::write(remote.dir.join("ssh"), SSH)?;
    fs::write(remote.dir.join("hooks/post-receive"), POST_RECEIVE)?;
    remote.shell("chmod +x ssh hooks/post-receive")?;
    let mut clones = Vec::new();
    for n in 0..count {
        let clone = Stage::emptied(options, &format!("fleet/m{n}"))?;
        clone.shell(
            "remote=${PWD%/*}/remote.git
             git clone -q -c core.sshCommand=\"$remote/ssh\" -c ssh.variant=ssh \"host.invalid:$remote\" .",
        )?;
        clone.shell(if n == 0 {
            "git commit -q --allow-empty -m start && git push -q origin HEAD"
        } else {
            "true"
        })?;
        clone.shell(&format!(
            "msg init --remote origin && msg join m{n} && msg sync"
        ))?;
        clones.push(clone);
    }
    clones
        .iter()
        .try_for_each(|clone| clone.shell("msg sync").map(drop))?;
    Ok((remote, clones))
}

/// Sends to a random other clone, and runs a hook whenever mail waits, until every message has been shown.
fn act(
    clone: &Stage,
    session: &Session,
    (n, count): (usize, usize),
    times: &Times,
    start: Instant,
) -> Result<()> {
    let (mut rng, mut sent) = (fastrand::Rng::with_seed(n as u64), 0);
    let (first, inbox) = (
        EVERY.mul_f64(rng.f64()),
        clone.dir.join(format!(".git/agent-mail/local/inbox/m{n}")),
    );
    let times = || times.lock().expect("an agent does not panic");
    let is_over = || {
        let times = times();
        times.len() == count * MESSAGES_EACH as usize
            && times.values().all(|(_, shown)| !shown.is_empty())
    };
    while !is_over() && start.elapsed() < PATIENCE {
        if sent < MESSAGES_EACH && start.elapsed() >= first + EVERY * sent {
            let text = format!("from-{n}-number-{sent}.");
            times().insert(text.clone(), (Instant::now(), Vec::new()));
            output(&mut session.msg(&format!(
                "send m{} {text}",
                (n + rng.usize(1..count)) % count
            )))?;
            sent += 1;
        }
        if fs::read_dir(&inbox).is_ok_and(|mut entries| entries.next().is_some()) {
            // The hook at the finish shows what has come during the turn.
            for event in ["UserPromptSubmit", "Stop"] {
                let shown = output(&mut session.hook(event)?)?;
                let answer = serde_json::from_str::<serde_json::Value>(&shown).unwrap_or_default();
                let context = answer["hookSpecificOutput"]["additionalContext"]
                    .as_str()
                    .unwrap_or_default();
                for (_, (sent_at, shown)) in times()
                    .iter_mut()
                    .filter(|(text, _)| context.contains(*text))
                {
                    shown.push(sent_at.elapsed());
                }
            }
        }
        sleep(Duration::from_millis(50));
    }
    ensure!(sent == MESSAGES_EACH, "m{n} could not send in time");
    Ok(())
}
