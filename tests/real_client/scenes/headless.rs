//! Runs with nobody at a terminal.

use std::fs;

use serde_json::json;

use crate::harness::kinds::Kind;
use crate::harness::{
    Lab, Step, assert_contains, assert_lacks, assert_once, product_dir, wait_until,
};
use crate::team::{answers_with, are_done, board_when};

pub fn gets_mail_all_through_a_turn_in_a_worktree_and_is_uninstalled(kind: &Kind) {
    let lab = Lab::new();
    let side = lab.add_worktree("side");
    let settings = fs::read(lab.codex_config()).unwrap();
    kind.install(&lab);
    lab.sh("msg join alice && msg join bob && msg config wake.unattended true")
        .success();
    assert_eq!(
        lab.sh("git status --short && git -C ../side status --short")
            .success(),
        ""
    );
    lab.send("bob 'from before'");
    lab.api.script([
        lab.meanwhile(
            "msg --as alice send bob 'in the middle'",
            Step::bash("env -u AGENT_MAIL_NAME msg send alice hello"),
        ),
        lab.meanwhile("msg --as alice send bob 'at the finish'", Step::say("done")),
    ]);

    kind.run(&lab, &side).success();

    let turns = lab.api.turns();
    let texts = ["\nfrom before\n", "\nin the middle\n", "\nat the finish\n"];
    assert_eq!(turns.len(), 2 + usize::from(kind.continues_a_turn));
    for (turn, text) in turns.iter().zip(texts) {
        assert_contains(&turn.new_text(), text);
        assert_once(&lab.conversation(), text);
    }
    assert_once(&lab.conversation(), "is \"bob\"");
    lab.expect_state("bob", "gone");
    assert_eq!(lab.msg("inbox --as alice")[0]["from"], "bob");
    assert_eq!(
        lab.msg("inbox --as bob").as_array().unwrap().len(),
        usize::from(!kind.continues_a_turn)
    );
    assert_contains(
        &lab.sh_in(&side, "msg doctor").success(),
        "installed and runnable",
    );
    lab.assert_no_failures();

    lab.sh("msg uninstall").success();
    // OpenCode 1 writes a `.gitignore` itself.
    let left = "find . ../side -name .git -prune -o -name .agent-mail -prune -o -type f ! -name .gitignore -print";
    assert_eq!(lab.sh(left).success(), "./README.md\n../side/README.md\n");
    assert_eq!(
        String::from_utf8(fs::read(lab.codex_config()).unwrap()),
        String::from_utf8(settings)
    );
}

pub fn gets_mail_after_init_in_a_container_too(kind: &Kind) {
    let lab = kind.lab();
    lab.init_in_a_container();
    lab.send("bob 'on the host'");

    kind.run(&lab, &lab.project).success();

    assert_once(&lab.conversation(), "\non the host\n");
    lab.expect_state("bob", "gone");
    lab.assert_no_failures();
}

pub fn is_warned_denied_and_aborted_and_its_subagent_takes_no_mail(kind: &Kind) {
    let lab = kind.lab();
    lab.write("src/old", "");
    lab.sh("msg --as alice reserve 'src/**'").success();
    let write = |file: &str| (kind.write)(&lab.project.join(file));
    lab.api.script([
        write("src/warned"),
        lab.meanwhile("msg config reserve.mode deny", write("src/denied")),
    ]);
    if let Some(delegate) = kind.delegate {
        let steps = [
            lab.meanwhile(
                "msg --as alice send bob 'for the parent'",
                Step::bash("msg inbox >/dev/null; echo in the sub$0"),
            ),
            (kind.report)("the job is done"),
        ];
        lab.api.script([delegate("a small job")]);
        // Only Claude Code's requests say whose they are.
        if kind.name == "claude" {
            lab.api.script_subagent(steps)
        } else {
            lab.api.script(steps)
        }
    }
    lab.api.script([
        Step::bash("true"),
        lab.meanwhile(
            "msg --as alice signal bob abort 'wrong branch'",
            Step::bash("touch one"),
        ),
        Step::bash("touch two"),
    ]);

    kind.run(&lab, &lab.project);

    let turns = lab.api.turns();
    assert_contains(&turns[1].new_text(), "src/warned is reserved");
    assert_contains(&turns[2].new_text(), "src/denied is reserved");
    if kind.delegate.is_some() {
        assert_contains(&turns[4].text(), "in the sub");
        assert_lacks(&turns[4].text(), "for the parent");
        assert_once(&lab.conversation(), "\nfor the parent\n");
    }
    assert_eq!(
        lab.sh("git ls-files --others --exclude-standard").success(),
        "src/old\nsrc/warned\n"
    );
    assert_eq!(
        lab.msg("sent --as alice")
            .to_string()
            .matches("\"pending\"")
            .count(),
        0
    );
    lab.assert_no_failures();
}

pub fn works_on_when_the_binary_is_gone(kind: &Kind) {
    let lab = Lab::new();
    // Some clients also run the hooks in Claude Code's settings.
    let install = format!(
        "cp -r {} ../moved && ../moved/msg init --client claude,{} && rm -r ../moved",
        product_dir().display(),
        kind.name
    );
    kind.install(&lab);
    lab.sh(&install).success();
    lab.api.script([Step::bash("touch made")]);

    kind.run(&lab, &lab.project).success();

    assert!(lab.project.join("made").exists());
    assert_lacks(&lab.conversation(), "is \"bob\"");
    assert_contains(
        &lab.sh("msg doctor").stdout,
        "moved/hook-prompt, which cannot be run",
    );
}

pub fn is_started_by_mail_and_resumed(kind: &Kind) {
    let lab = kind.lab();
    // The start itself must allow the reply, so these two clients allow nothing of their own.
    lab.allow(&[]);
    lab.edit_json(
        lab.home.join(".config/opencode/opencode.json"),
        |settings| settings["permission"] = json!({ "bash": "ask" }),
    );
    // Only a terminal can record that Codex's hooks are trusted.
    let arguments = if kind.name == "codex" {
        kind.unasked_headless.join(" ")
    } else {
        String::new()
    };
    lab.sh(&format!(
        "msg start bob --client {} --on-mail -- {arguments}",
        kind.name
    ))
    .success();
    lab.api.play(|request| {
        if request.text().contains("second job") {
            Step::say("I forgot to reply")
        } else {
            answers_with(request, "by bob")
        }
    });

    lab.sh("msg assign bob 'first job' --as lead").success();
    assert_eq!(
        board_when(&lab, "the answer", are_done(1))[0]["why"],
        "by bob"
    );
    // Claude Code's session stays, and the others' end with their turn.
    let stays = kind.name == "claude";
    lab.expect_state("bob", if stays { "idle" } else { "gone" });
    lab.sh("msg assign bob 'second job' --as lead").success();

    // Gemini resumes with its tools' output but without what hooks added, so the first run shows by its reply.
    let closed = format!(
        "closed {} as done",
        &lab.msg("board")[0]["id"].as_str().unwrap()[..8]
    );
    assert_contains(&lab.api.wait_for_text("second job").text(), &closed);
    if !stays {
        board_when(&lab, "the task to be stuck", |rows| {
            rows[1]["state"] == json!("stuck")
        });
    }
    if !stays && kind.reports_last_words {
        wait_until("its last words", || {
            lab.msg("inbox --as lead")
                .to_string()
                .contains("I forgot to reply")
        });
    }
    lab.assert_no_failures();
}
