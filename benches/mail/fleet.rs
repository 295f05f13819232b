//! Many clones, each with a live session that sends every 10 s, and one remote that is slow to connect to.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Mutex, MutexGuard};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::Options;
use crate::stage::{Session, Stage, has_files, output};
use crate::timing::Samples;

const EVERY: Duration = Duration::from_secs(10);
const MESSAGES_EACH: u32 = 12;
/// Receipts may wait a minute, and the push that then takes them is counted too.
const AFTERMATH: Duration = Duration::from_secs(75);
const PATIENCE: Duration = Duration::from_secs(600);

/// It stands in for ssh, and runs here what ssh would run on the host.
const SSH: &str = r#"#!/bin/sh
for last; do :; done
[ ! -e "${0%/*}/connections" ] || { echo "$last" >>"${0%/*}/connections"; sleep 0.3; }
exec sh -c "$last"
"#;
/// Git runs this after a push that has changed a ref.
const POST_RECEIVE: &str = "#!/bin/sh\nrefs=$(cat)\necho $refs >>landed\n";

struct Journey {
    sent_at: Instant,
    /// How long after the send each hook that showed the message did so.
    shown_after: Vec<Duration>,
}

/// What all agents of one fleet share.
struct Trial {
    clones: usize,
    start: Instant,
    /// Every message so far, by its text.
    journeys: Mutex<BTreeMap<String, Journey>>,
}

impl Trial {
    fn journeys(&self) -> MutexGuard<'_, BTreeMap<String, Journey>> {
        self.journeys.lock().expect("an agent does not panic")
    }

    fn is_all_shown(&self) -> bool {
        let journeys = self.journeys();
        journeys.len() == self.clones * MESSAGES_EACH as usize
            && journeys
                .values()
                .all(|journey| !journey.shown_after.is_empty())
    }

    /// Records the messages that are in a hook's output.
    fn record_shown(&self, hook_output: &str) {
        let answer = serde_json::from_str::<serde_json::Value>(hook_output).unwrap_or_default();
        let context = answer["hookSpecificOutput"]["additionalContext"]
            .as_str()
            .unwrap_or_default();
        for (text, journey) in self.journeys().iter_mut() {
            if context.contains(text) {
                journey.shown_after.push(journey.sent_at.elapsed());
            }
        }
    }
}

pub fn run(options: &Options) -> Result<()> {
    println!("\n## A fleet\n");
    println!(
        "| Clones | Median delivery | Worst | Pushes for each message | Failed pushes | Pushes that missed the branch \
         | Merges | Lost or doubled |\n|---|---|---|---|---|---|---|---|"
    );
    for count in &options.clones {
        measure(options, *count)?;
    }
    Ok(())
}

fn measure(options: &Options, count: usize) -> Result<()> {
    let (remote, clones) = set_up(options, count)?;
    let sessions = clones
        .iter()
        .enumerate()
        .map(|(number, clone)| clone.session(&format!("m{number}")))
        .collect::<Result<Vec<_>>>()?;
    // Until the news of these sessions has gone round.
    sleep(AFTERMATH);
    let before = remote.shell("git rev-parse agent-mail && : >landed && : >connections")?;

    let trial = &Trial {
        clones: count,
        start: Instant::now(),
        journeys: Mutex::default(),
    };
    std::thread::scope(|scope| {
        let mut agents = Vec::new();
        for (number, (clone, session)) in clones.iter().zip(&sessions).enumerate() {
            agents.push(scope.spawn(move || act(clone, session, number, trial)));
        }
        agents
            .into_iter()
            .try_for_each(|agent| agent.join().expect("an agent does not panic"))
    })?;
    sleep(AFTERMATH);

    let pushes = count_lines(&remote, "connections", "receive-pack")?;
    let landed = count_lines(&remote, "landed", "refs/")?;
    let missed = pushes - count_lines(&remote, "landed", " refs/heads/agent-mail")?;
    let range = format!("{}..agent-mail", before.trim());
    let merges = remote.shell(&format!("git rev-list --count --merges {range}"))?;
    let log = remote.shell(&format!("git log --format=%s {range}"))?;

    let journeys = trial.journeys();
    let mut delivery = Samples::default();
    let mut lost_or_doubled = 0;
    for (text, journey) in journeys.iter() {
        if let Some(took) = journey.shown_after.first() {
            delivery.add(*took);
        }
        if journey.shown_after.len() != 1 || !log.contains(text) {
            lost_or_doubled += 1;
        }
    }
    println!(
        "| {count} | {:.1} s | {:.1} s | {:.2} | {:.1}% | {:.0}% | {} | {lost_or_doubled} of {} |",
        delivery.percentile(50) / 1000.0,
        delivery.percentile(100) / 1000.0,
        pushes / journeys.len() as f64,
        (pushes - landed) / pushes * 100.0,
        missed / pushes * 100.0,
        merges.trim(),
        journeys.len()
    );
    drop(sessions);
    clones.iter().try_for_each(Stage::wait_for_worker)
}

/// How many lines of one of the remote's logs hold the text.
fn count_lines(remote: &Stage, file: &str, text: &str) -> Result<f64> {
    let log = fs::read_to_string(remote.dir.join(file))?;
    Ok(log.lines().filter(|line| line.contains(text)).count() as f64)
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
        if n == 0 {
            clone.shell("git commit -q --allow-empty -m start && git push -q origin HEAD")?;
        }
        clone.shell(&format!(
            "msg init --remote origin --plain && msg join m{n} && msg sync"
        ))?;
        clones.push(clone);
    }
    for clone in &clones {
        clone.shell("msg sync")?;
    }
    Ok((remote, clones))
}

/// Sends to a random other clone, and runs a hook whenever mail waits, until every message has been shown.
fn act(clone: &Stage, session: &Session, number: usize, trial: &Trial) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(number as u64);
    let first_send = EVERY.mul_f64(rng.f64());
    let inbox = clone
        .dir
        .join(format!(".git/agent-mail/local/inbox/m{number}"));

    let mut sent = 0;
    while !trial.is_all_shown() && trial.start.elapsed() < PATIENCE {
        if sent < MESSAGES_EACH && trial.start.elapsed() >= first_send + EVERY * sent {
            let text = format!("from-{number}-number-{sent}.");
            let journey = Journey {
                sent_at: Instant::now(),
                shown_after: Vec::new(),
            };
            trial.journeys().insert(text.clone(), journey);
            let recipient = (number + rng.usize(1..trial.clones)) % trial.clones;
            output(&mut session.msg(&format!("send m{recipient} {text}")))?;
            sent += 1;
        }
        if has_files(&inbox) {
            // The hook at the finish shows what has come during the turn.
            for event in ["UserPromptSubmit", "Stop"] {
                trial.record_shown(&output(&mut session.hook(event)?)?);
            }
        }
        sleep(Duration::from_millis(50));
    }
    ensure!(sent == MESSAGES_EACH, "m{number} could not send in time");
    Ok(())
}
