//! A long history, written through the library: every message signed, committed, and read by its recipient.

use std::fs;
use std::time::Instant;

use agent_mail::{Draft, Mailbox, Message};
use anyhow::{Result, ensure};
use fastrand::Rng;

use crate::stage::Stage;
use crate::{Options, import};

/// The argument that makes this program write history in its directory.
pub const JOB: &str = "--write-history";
pub const NAMES: usize = 100;
/// One writer waits for the disk while another computes.
const WRITERS: usize = 2;
/// This word is in about one message in a hundred.
pub const SEARCHED: &str = "timeout";

pub fn stage(options: &Options) -> Result<Stage> {
    let name = format!("{}-messages", options.messages);
    let done = options.work.join(format!("{name}.done"));
    if !done.exists() {
        let stage = Stage::fresh(options, &name)?;
        let made = if options.import {
            import::fill(options, &stage)?
        } else {
            fill(options, &stage)?
        };
        stage.shell("msg gc")?;
        let counts = stage.shell("git -C .agent-mail count-objects -v")?;
        let packed = counts
            .lines()
            .find_map(|line| line.strip_prefix("size-pack: ")?.parse::<f64>().ok());
        let each = packed.unwrap_or(f64::NAN) * 1.024 / options.messages as f64;
        fs::write(
            &done,
            format!("{name}: {made}; {each:.2} KB of git a message, receipts included\n"),
        )?;
    }
    print!("{}", fs::read_to_string(done)?);
    Stage::at(options, &name)
}

fn fill(options: &Options, stage: &Stage) -> Result<String> {
    let mut writer = stage.program(std::env::current_exe()?);
    writer.args([JOB, &options.messages.to_string()]);
    let start = Instant::now();
    ensure!(writer.status()?.success(), "cannot write the history");
    Ok(format!("written in {} s", start.elapsed().as_secs()))
}

pub fn write(messages: usize) -> Result<()> {
    std::thread::scope(|scope| {
        let writers: Vec<_> = (0..WRITERS)
            .map(|writer| scope.spawn(move || converse(writer, messages)))
            .collect();
        writers
            .into_iter()
            .try_for_each(|writer| writer.join().expect("a writer panicked"))
    })
}

/// A message that is yet to be answered. The two numbers are indexes of mailboxes.
struct Question {
    message: Message,
    from: usize,
    to: usize,
}

/// Each writer has its own share of the names. Half of the messages are replies.
fn converse(writer: usize, messages: usize) -> Result<()> {
    let mut rng = Rng::with_seed(writer as u64);
    let names: Vec<String> = (writer..NAMES)
        .step_by(WRITERS)
        .map(|n| format!("agent-{n}"))
        .collect();
    let boxes = names
        .iter()
        .map(|name| Mailbox::open(".", name))
        .collect::<Result<Vec<_>>>()?;
    let mut open: Option<Question> = None;
    for done in (writer..messages).step_by(WRITERS) {
        let draft = Draft::new(body(&mut rng));
        let reader = match open.take() {
            Some(question) => {
                boxes[question.to].reply(&question.message, draft)?;
                question.from
            }
            None => {
                let from = rng.usize(..boxes.len());
                let to = rng.usize(..boxes.len());
                let message = boxes[from].send(&[&names[to]], draft)?;
                open = Some(Question { message, from, to });
                to
            }
        };
        ensure!(boxes[reader].receive()?.len() == 1, "a message went astray");
        if done % 10_000 == 0 {
            eprintln!("writing history: {done} of {messages} messages");
        }
    }
    Ok(())
}

/// About 200 bytes, from 5,000 made-up words of which a few are common.
pub fn body(rng: &mut Rng) -> String {
    let mut words: Vec<String> = (0..rng.usize(10..50))
        .map(|_| {
            let mut letters = Rng::with_seed(5000f64.powf(rng.f64()) as u64);
            (0..letters.usize(2..10))
                .map(|_| letters.lowercase())
                .collect()
        })
        .collect();
    if rng.u8(..100) == 0 {
        words.push(SEARCHED.to_owned());
    }
    words.join(" ")
}
