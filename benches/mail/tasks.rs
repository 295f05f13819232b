//! What a great many open tasks cost the board, and those who have none.

use agent_mail::{Draft, Mailbox};
use anyhow::{Result, ensure};

use crate::Options;
use crate::latency::TEXT;
use crate::stage::{Stage, output};
use crate::timing::{Case, compare, drop_from_cache};

/// The argument that makes this program write the tasks in the current directory.
pub const JOB: &str = "--write-tasks";

const TASKS: usize = 10_000;

/// In turn: for one name, for one of three, after the one before, and due. Half of the names have been shown theirs.
pub fn write() -> Result<()> {
    let lead = Mailbox::open(".", "lead")?;
    for n in 0..TASKS {
        let (mut draft, names) = (
            Draft::new(TEXT),
            [0, 1, 2].map(|next| format!("worker-{}", (n / 4 + next) % 50)),
        );
        (draft.task, draft.allow_new, draft.one) = (Some(format!("T{n}")), true, n % 4 == 1);
        draft
            .after
            .extend((n % 4 == 2).then(|| format!("T{}", n - 1)));
        draft.due = (n % 4 == 3).then_some(std::time::Duration::from_secs(86_400));
        lead.assign(
            &names.each_ref().map(String::as_str)[..if draft.one { 3 } else { 1 }],
            draft,
        )?;
    }
    (0..25).try_for_each(|n| {
        Mailbox::open(".", &format!("worker-{n}"))?
            .receive()
            .map(drop)
    })
}

pub fn run(options: &Options) -> Result<()> {
    let stages = [
        Stage::fresh(options, "no tasks")?,
        Stage::fresh(options, "10,000 open tasks")?,
    ];
    stages
        .iter()
        .try_for_each(|stage| stage.shell("msg config escalate.after 1d").map(drop))?;
    output(stages[1].program(std::env::current_exe()?).arg(JOB))?;
    let board: Vec<serde_json::Value> =
        serde_json::from_str(&output(&mut stages[1].msg("board --json"))?)?;
    ensure!(board.len() == TASKS, "the board has {} tasks", board.len());
    ["msg", "hook-prompt"]
        .iter()
        .try_for_each(|program| drop_from_cache(&options.bin.join(program)))?;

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
        let mut case = |row, prints, prepare| {
            cases.push(Case {
                row,
                column: stage.title.clone(),
                prepare,
                prints,
            })
        };
        case(
            "prompt hook, no mail",
            "",
            Box::new(|| session.hook("UserPromptSubmit")),
        );
        case(
            "hook after a tool, no mail",
            "",
            Box::new(|| session.hook("PostToolBatch")),
        );
        case("`msg board`", board, Box::new(|| Ok(session.msg("board"))));
        case(
            "`msg board --json`",
            "[",
            Box::new(|| Ok(session.msg("board --json"))),
        );
        case(
            "`msg who`",
            "bystander",
            Box::new(|| Ok(session.msg("who"))),
        );
    }
    compare("Tasks", &cases, options.rounds)
}
