//! What a great many open tasks cost the board, and those who have none.

use std::time::Duration;

use agent_mail::{Draft, Mailbox};
use anyhow::{Result, ensure};

use crate::Options;
use crate::latency::TEXT;
use crate::stage::{Stage, output};
use crate::timing::{Case, compare, drop_from_cache};

/// The argument that makes this program write the tasks in the current directory.
pub const JOB: &str = "--write-tasks";

const TASKS: usize = 10_000;
const NAMES: usize = 50;
const CHAIN: usize = 1_000;

/// Assigns four kinds of task in turn: for one name, for one of three, after the task before, and
/// with a due time. Half of the names are then shown theirs.
pub fn write() -> Result<()> {
    let lead = Mailbox::open(".", "lead")?;
    for n in 0..TASKS {
        let mut draft = Draft::new(TEXT);
        draft.task = Some(format!("T{n}"));
        draft.allow_new = true;
        match n % 4 {
            1 => draft.one = true,
            2 => draft.after.push(format!("T{}", n - 1)),
            3 => draft.due = Some(Duration::from_secs(86_400)),
            _ => {}
        }

        let names = [0, 1, 2].map(|next| format!("worker-{}", (n / 4 + next) % NAMES));
        let names = names.each_ref().map(String::as_str);
        let recipients = if draft.one { &names[..] } else { &names[..1] };
        lead.assign(recipients, draft)?;
    }
    for n in 0..NAMES / 2 {
        Mailbox::open(".", &format!("worker-{n}"))?.receive()?;
    }
    write_chain(&lead)
}

/// Assigns the tasks `C1` to `C1000`, each after the one before.
fn write_chain(lead: &Mailbox) -> Result<()> {
    for n in 1..=CHAIN {
        let mut draft = Draft::new(TEXT);
        draft.task = Some(format!("C{n}"));
        if n > 1 {
            draft.after.push(format!("C{}", n - 1));
        }
        lead.assign(&["worker-0"], draft)?;
    }
    Ok(())
}

pub fn run(options: &Options) -> Result<()> {
    let stages = [
        Stage::fresh(options, "no tasks")?,
        Stage::fresh(options, "10,000 open tasks")?,
    ];
    for stage in &stages {
        stage.shell("msg config escalate.after 1d")?;
    }
    output(stages[1].program(std::env::current_exe()?).arg(JOB))?;
    let board: Vec<serde_json::Value> =
        serde_json::from_str(&output(&mut stages[1].msg("board --json"))?)?;
    ensure!(
        board.len() == TASKS + CHAIN,
        "the board has {} tasks",
        board.len()
    );
    for program in ["msg", "hook-prompt"] {
        drop_from_cache(&options.bin.join(program))?;
    }

    let sessions = stages
        .iter()
        .map(|stage| stage.session("bystander"))
        .collect::<Result<Vec<_>>>()?;
    let mut cases = Vec::new();
    for ((stage, session), board) in stages
        .iter()
        .zip(&sessions)
        .zip(["no task is open", "In progress"])
    {
        for (row, event) in [
            ("prompt hook, no mail", "UserPromptSubmit"),
            ("hook after a tool, no mail", "PostToolBatch"),
        ] {
            cases.push(Case::new(row, &stage.title, "", || session.hook(event)));
        }
        for (row, arguments, prints) in [
            ("`msg board`", "board", board),
            ("`msg board --json`", "board --json", "["),
            ("`msg who`", "who", "bystander"),
        ] {
            cases.push(Case::new(row, &stage.title, prints, || {
                Ok(session.msg(arguments))
            }));
        }
    }
    compare("Tasks", &cases, options.rounds)?;

    let stage = &stages[1];
    let session = &sessions[1];
    let chain_cases = [
        (
            "`msg assign --after` the first of a chain",
            "assign worker-0 --after C1 job",
        ),
        (
            "`msg assign --after` the last of 1,000",
            "assign worker-0 --after C1000 job",
        ),
    ]
    .map(|(row, arguments)| {
        Case::new(
            row,
            &stage.title,
            "sent",
            move || Ok(session.msg(arguments)),
        )
    });
    compare("A chain of tasks", &chain_cases, options.rounds)
}
