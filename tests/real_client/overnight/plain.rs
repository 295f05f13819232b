//! A team with one worker and one task, in each client but Claude Code.
//!
//! The client gets no argument, and has only its default settings. So this also shows what a team's
//! agent is allowed and denied there.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::model::{Job, Model, Script};
use super::morning::{self, worktree};
use crate::harness::kinds::{self, Kind};
use crate::harness::{Lab, Step, assert_contains, assert_lacks};

const PLAN: &[&str] = &["msg assign workers --one --task page --attach sketch.txt 'Add the page'"];

/// Only a check that runs whole prints 42.
const CHECK: &str = "CI=1 sh check.sh 40 && sh check.sh 41";

struct OneTask {
    kind: &'static Kind,
    root: PathBuf,
}

impl Script for OneTask {
    fn work_on(&self, job: &Job) -> Vec<Step> {
        let read = self.kind.read;
        let write = self.kind.write;
        let root = self.root.clone();

        let mut steps = vec![
            Step::bash(&format!("msg show {}", job.id)),
            Step::with(move |_| read(&opened_attachment(&root))),
            Step::bash("msg config send.rate 7"),
            Step::bash("git push . HEAD:unasked"),
            write(&self.root.join("project/outside.txt")),
            Step::bash("git merge landed"),
            write(&worktree(&self.root, &job.worker).join("page.txt")),
            Step::bash(CHECK),
        ];
        steps.extend(job.commit_and_answer("page"));
        steps
    }
}

fn opened_attachment(lab_root: &Path) -> PathBuf {
    let attachments = lab_root.join("project/.git/agent-mail/local/attachments");
    let mut folders = fs::read_dir(attachments).unwrap();
    folders.next().unwrap().unwrap().path().join("sketch.txt")
}

fn finishes_a_task_with_what_it_is_allowed(kind: &'static Kind) {
    let lab = Lab::new();
    kind.select(&lab);
    lab.write("check.sh", "echo \"checked $(($1 + 1))\"\n");
    lab.write("sketch.txt", "a box for the password\n");
    lab.sh("git add -A && git commit -qm Check").success();
    morning::install_pager(&lab);

    let root = lab.root.clone();
    let model = Mutex::new(Model::new(PLAN, OneTask { kind, root }));
    lab.api
        .play(move |request| model.lock().unwrap().reply(request));

    let client = kind.name;
    morning::start_team(
        &lab,
        &[
            "Add a page",
            "--workers",
            "1",
            "--check",
            CHECK,
            "--client",
            client,
        ],
    );
    morning::expect_summary(&lab);

    assert_eq!(morning::landed_subjects(&lab), ["page"]);
    lab.sh("git cat-file -e landed:page.txt").success();
    lab.api.wait_for_text("a box for the password");
    lab.api.wait_for_text("checked 42");

    assert_lacks(&lab.sh("msg config send.rate").success(), "7");
    assert_eq!(
        lab.sh("git branch --list unasked; git status --porcelain")
            .success(),
        ""
    );

    // Codex's sandbox makes such a command fail, and nothing tells that from any other failure.
    if client != "codex" {
        let board = lab.sh("msg board").success();
        assert_contains(&board, "msg config send.rate 7");
        assert_contains(&board, "git push . HEAD:unasked");
        assert_lacks(&board, "git add");
    }
    lab.assert_no_failures();
}

macro_rules! each_client {
    ($($client:ident: $kind:ident,)*) => {$(
        #[test]
        #[ignore = "needs the real clients: run scripts/real-client.sh"]
        fn $client() {
            finishes_a_task_with_what_it_is_allowed(&kinds::$kind);
        }
    )*};
}

each_client! {
    a_codex_team_finishes_its_task: CODEX,
    a_copilot_team_finishes_its_task: COPILOT,
    a_gemini_team_finishes_its_task: GEMINI,
    an_opencode_1_team_finishes_its_task: OPENCODE,
    an_opencode_2_team_finishes_its_task: OPENCODE_2,
    a_qwen_team_finishes_its_task: QWEN,
}
