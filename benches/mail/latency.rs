//! What one hook call or one command costs.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::Options;
use crate::history::SEARCHED;
use crate::rival::Hcom;
use crate::stage::{Session, Stage, output};
use crate::timing::{Case, compare};

const PROMPT: &str = "prompt hook, no mail";
const AFTER_TOOL: &str = "hook after a tool, no mail";
const DELIVERY: &str = "hook delivering one message";
const TURN_END: &str = "hook at the end of that turn";
const SEND: &str = "`msg send`";
pub const TEXT: &str = "Please look at the retry loop when you have a moment";

/// Lets a worker finish with what came before.
const REST: Duration = Duration::from_millis(50);

/// The two sessions of a stage, and the id of a thread between them.
struct Cast<'a> {
    stage: &'a Stage,
    sender: Session,
    reader: Session,
    thread: String,
}

impl Cast<'_> {
    fn send(&self) -> Command {
        self.sender.msg(&format!("send reader {TEXT}"))
    }

    fn assign(&self) -> Command {
        self.sender.msg(&format!("assign reader {TEXT}"))
    }

    fn empty_inbox(&self) -> Result<()> {
        output(&mut self.stage.msg("inbox --as reader"))?;
        self.reader.answer()?;
        Ok(())
    }
}

/// Sends enough mail that each listing fills its first page. One message stays pending for the sender.
fn cast(stage: &Stage) -> Result<Cast<'_>> {
    stage.shell("msg config send.rate 1000000 && msg inbox --as sender")?;
    let sender = stage.session("sender")?;
    let reader = stage.session("reader")?;
    for _ in 0..50 {
        output(&mut sender.msg(&format!("send reader {TEXT} {SEARCHED}")))?;
    }
    let mail: serde_json::Value =
        serde_json::from_str(&output(&mut stage.msg("inbox --json --as reader"))?)?;
    let thread = mail[0]["id"].as_str().unwrap_or_default().to_owned();
    output(&mut reader.msg(&format!("reply {thread} {TEXT}")))?;
    stage.wait_for_worker()?;
    Ok(Cast {
        stage,
        sender,
        reader,
        thread,
    })
}

pub fn reads(options: &Options, stages: &[Stage], rival: Option<&Hcom>) -> Result<()> {
    let casts = stages.iter().map(cast).collect::<Result<Vec<_>>>()?;
    let mut cases = Vec::new();
    for Cast {
        stage,
        sender,
        reader,
        thread,
    } in &casts
    {
        for (row, event) in [
            (PROMPT, "UserPromptSubmit"),
            ("hook before a tool", "PreToolUse"),
            (AFTER_TOOL, "PostToolBatch"),
        ] {
            cases.push(Case::new(row, &stage.title, "", || reader.hook(event)));
        }
        for (row, arguments, prints) in [
            ("`msg inbox --peek`", "inbox --peek".to_owned(), TEXT),
            ("`msg who`", "who".to_owned(), "reader"),
            ("`msg thread`", format!("thread {thread}"), TEXT),
            ("`msg sent`", "sent".to_owned(), "reader"),
            ("`msg log`", "log".to_owned(), "reader"),
            ("`msg search`", format!("search {SEARCHED}"), SEARCHED),
        ] {
            cases.push(Case::new(row, &stage.title, prints, move || {
                Ok(sender.msg(&arguments))
            }));
        }
    }
    if let Some(hcom) = rival {
        for (row, hook) in [(PROMPT, "UserPromptSubmit"), (AFTER_TOOL, "PostToolUse")] {
            cases.push(Case::new(row, "hcom", "", || hcom.hook(hook)));
        }
    }
    compare("Reading", &cases, options.rounds * 5)
}

pub fn writes(options: &Options, stages: &[Stage], rival: Option<&Hcom>) -> Result<()> {
    let casts = stages.iter().map(cast).collect::<Result<Vec<_>>>()?;
    let casts = &casts;
    let mut cases = Vec::new();
    for cast in casts {
        let column = &cast.stage.title;
        cases.push(Case::new(DELIVERY, column, TEXT, move || {
            settle(casts)?;
            output(&mut cast.send())?;
            cast.stage.wait_for_worker()?;
            cast.reader.hook("UserPromptSubmit")
        }));
        cases.push(Case::new(TURN_END, column, "", move || {
            settle(casts)?;
            output(&mut cast.send())?;
            cast.stage.wait_for_worker()?;
            output(&mut cast.reader.hook("UserPromptSubmit")?)?;
            cast.reader.answer()?;
            std::thread::sleep(REST);
            cast.reader.hook("Stop")
        }));
        cases.push(Case::new(SEND, column, "sent", move || {
            settle(casts)?;
            Ok(cast.send())
        }));
    }
    if let Some(hcom) = rival {
        cases.push(Case::new(DELIVERY, "hcom", TEXT, move || {
            settle(casts)?;
            output(&mut hcom.hook("UserPromptSubmit")?)?;
            output(&mut hcom.send(TEXT))?;
            hcom.hook("UserPromptSubmit")
        }));
        cases.push(Case::new(SEND, "hcom", "ent", move || {
            settle(casts)?;
            output(&mut hcom.hook("UserPromptSubmit")?)?;
            Ok(hcom.send(TEXT))
        }));
    }
    compare("Writing", &cases, options.rounds)?;
    settle(casts)
}

/// Leaves each stage with an empty inbox, nothing in the spool, and no worker running.
fn settle(casts: &[Cast]) -> Result<()> {
    for cast in casts {
        cast.empty_inbox()?;
    }
    for cast in casts {
        cast.stage.wait_for_worker()?;
    }
    Ok(())
}

/// An open request keeps the worker running, as a shared project does.
pub fn writes_beside_the_worker(options: &Options) -> Result<()> {
    let stage = Stage::fresh(options, "busy")?;
    let cast = cast(&stage)?;
    output(&mut cast.assign())?;
    let cases = [
        Case::new(DELIVERY, &stage.title, TEXT, || {
            cast.reader.answer()?;
            output(&mut cast.assign())?;
            std::thread::sleep(REST);
            cast.reader.hook("UserPromptSubmit")
        }),
        Case::new("`msg assign`", &stage.title, "sent", || {
            output(&mut cast.reader.msg("inbox"))?;
            std::thread::sleep(REST);
            Ok(cast.assign())
        }),
    ];
    compare("Writing while the worker runs", &cases, options.rounds)
}
