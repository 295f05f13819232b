//! What one hook call or one command costs.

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
const SEND: &str = "`msg send`";
pub const TEXT: &str = "Please look at the retry loop when you have a moment";

struct Cast<'a> {
    stage: &'a Stage,
    sender: Session,
    reader: Session,
    thread: String,
}

/// Enough mail that each listing fills its first page. One message stays pending for the sender.
fn cast(stage: &Stage) -> Result<Cast<'_>> {
    stage.shell("msg config send.rate 1000000 && msg inbox --as sender")?;
    let (sender, reader) = (stage.session("sender")?, stage.session("reader")?);
    for _ in 0..50 {
        output(&mut sender.msg(&format!("send reader {TEXT} {SEARCHED}")))?;
    }
    let mail: serde_json::Value =
        serde_json::from_str(&output(&mut stage.msg("inbox --json --as reader"))?)?;
    let thread = mail[0]["id"].as_str().unwrap_or_default().to_owned();
    output(&mut reader.msg(&format!("reply {thread} {TEXT}")))?;
    stage.settle()?;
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
            cases.push(Case {
                row,
                column: stage.title.clone(),
                prepare: Box::new(|| reader.hook(event)),
                prints: "",
            });
        }
        for (row, arguments, prints) in [
            ("`msg inbox --peek`", "inbox --peek".to_owned(), TEXT),
            ("`msg who`", "who".to_owned(), "reader"),
            ("`msg thread`", format!("thread {thread}"), TEXT),
            ("`msg sent`", "sent".to_owned(), "reader"),
            ("`msg log`", "log".to_owned(), "reader"),
            ("`msg search`", format!("search {SEARCHED}"), SEARCHED),
        ] {
            let prepare = Box::new(move || Ok(sender.msg(&arguments)));
            cases.push(Case {
                row,
                column: stage.title.clone(),
                prepare,
                prints,
            });
        }
    }
    if let Some(hcom) = rival {
        for (row, hook) in [(PROMPT, "UserPromptSubmit"), (AFTER_TOOL, "PostToolUse")] {
            cases.push(Case {
                row,
                column: "hcom".into(),
                prepare: Box::new(|| hcom.hook(hook)),
                prints: "",
            });
        }
    }
    compare("Reading", &cases, options.rounds * 5)
}

pub fn writes(options: &Options, stages: &[Stage], rival: Option<&Hcom>) -> Result<()> {
    let casts = stages.iter().map(cast).collect::<Result<Vec<_>>>()?;
    let settle = || stages.iter().try_for_each(Stage::settle);
    let mut cases = Vec::new();
    for Cast {
        stage,
        sender,
        reader,
        ..
    } in &casts
    {
        let send = || sender.msg(&format!("send reader {TEXT}"));
        // Each finds no background process running, and an inbox with nothing else in it.
        let clear = move || settle().and_then(|()| output(&mut stage.msg("inbox --as reader")));
        let deliver = move || {
            clear()
                .and_then(|_| output(&mut send()))
                .and_then(|_| settle())
                .and_then(|()| reader.hook("UserPromptSubmit"))
        };
        cases.push(Case {
            row: DELIVERY,
            column: stage.title.clone(),
            prepare: Box::new(deliver),
            prints: TEXT,
        });
        let prepare = Box::new(move || clear().map(|_| send()));
        cases.push(Case {
            row: SEND,
            column: stage.title.clone(),
            prepare,
            prints: "sent",
        });
    }
    if let Some(hcom) = rival {
        let clear = move || settle().and_then(|()| output(&mut hcom.hook("UserPromptSubmit")?));
        let deliver = move || {
            clear()
                .and_then(|_| output(&mut hcom.send(TEXT)))
                .and_then(|_| hcom.hook("UserPromptSubmit"))
        };
        cases.push(Case {
            row: DELIVERY,
            column: "hcom".into(),
            prepare: Box::new(deliver),
            prints: TEXT,
        });
        let prepare = Box::new(move || clear().map(|_| hcom.send(TEXT)));
        cases.push(Case {
            row: SEND,
            column: "hcom".into(),
            prepare,
            prints: "ent",
        });
    }
    compare("Writing", &cases, options.rounds).and_then(|()| settle())
}

/// An open request keeps the worker running, as a shared project does.
pub fn writes_beside_the_worker(options: &Options) -> Result<()> {
    let stage = Stage::fresh(options, "busy")?;
    let Cast { sender, reader, .. } = cast(&stage)?;
    let assign = || sender.msg(&format!("assign reader {TEXT}"));
    output(&mut assign())?;
    // The pause lets the worker finish with what came before.
    let rest = || std::thread::sleep(Duration::from_millis(50));
    let clear = || output(&mut reader.msg("inbox")).map(|_| rest());
    let deliver = || {
        output(&mut assign())
            .map(|_| rest())
            .and_then(|()| reader.hook("UserPromptSubmit"))
    };
    let column = || stage.title.clone();
    let cases = [
        Case {
            row: DELIVERY,
            column: column(),
            prepare: Box::new(deliver),
            prints: TEXT,
        },
        Case {
            row: "`msg assign`",
            column: column(),
            prepare: Box::new(|| clear().map(|()| assign())),
            prints: "sent",
        },
    ];
    compare("Writing while the worker runs", &cases, options.rounds)
}
