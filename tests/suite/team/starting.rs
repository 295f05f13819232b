//! `msg team` in each state that it can meet.

use super::harness::{as_member, branches, fresh_repository, keep_clear_of_seven, members, totals};
use crate::agents::harness::{CLIENT, is_running, runs, script, wait_for_runs, written};
use crate::sandbox::{Shell, assert_contains, pluck, wait_until};

#[test]
fn one_command_starts_a_team_and_later_ones_reuse_and_resize_it() {
    let project = fresh_repository();
    keep_clear_of_seven(&project);
    project.write("notes.txt", "mine");
    project
        .run("msg team 'Add a login page' --check 'test -f README' --until 07:00 -- --model m")
        .ok()
        .stdout_has("project.team/w2")
        .stdout_has("What they may do")
        .stdout_has("07:00:00")
        .stdout_has("msg stop all")
        .stderr_has("1 change not committed");

    assert_eq!(members(&project), ["lead", "w1", "w2"]);
    for name in ["lead", "w1", "w2"] {
        let worktree = as_member(&project, name).dir;
        wait_for_runs(&project, name, 1);
        assert_eq!(runs(&project, name), [worktree.to_str().unwrap()]);
        assert_contains(&written(&project, name, "arguments"), "--model m");
    }
    assert_eq!(project.ok("git status --porcelain"), "?? notes.txt\n");
    assert_eq!(project.ok("msg config task.check"), "test -f README\n");

    let goal = project.json("board goal")[0].clone();
    assert_eq!(goal["owner"], "pat");
    assert_eq!(goal["holder"], "lead");
    let message = project.json(&format!("show {}", goal["id"].as_str().unwrap()));
    assert_eq!(message["by"], "person");
    assert_contains(
        message["body"].as_str().unwrap(),
        "msg assign workers --one",
    );

    // The same goal is not given twice, and the rest stays as it was, from a worktree too.
    let until = totals(&project)["team"]["until"].clone();
    let in_worktree = project.at("../project.team/w1");
    in_worktree
        .run("msg team 'Add a login page' --workers 1")
        .ok()
        .stdout_has("running already");
    assert_eq!(pluck(&project.json("board"), "task"), ["goal"]);
    assert_eq!(members(&project), ["lead", "w1"]);
    assert_eq!(totals(&project)["team"]["until"], until);
    assert_eq!(runs(&project, "w1").len(), 1);
    assert!(!is_running(&project, "w2"));
    assert_eq!(
        pluck(&project.json("send workers hello")["recipients"], "name"),
        ["w1"]
    );

    // A worktree that was deleted comes back with its commits.
    project.ok("cd ../project.team/w2 && git commit -q --allow-empty -m kept && rm -rf \"$PWD\"");
    project
        .run("msg team 'Add a logout page' --workers 2")
        .ok()
        .stderr_has("is still open");
    assert_eq!(pluck(&project.json("board"), "task"), ["goal", "goal-2"]);
    assert_eq!(
        as_member(&project, "w2").ok("git log -1 --format=%s"),
        "kept\n"
    );
    assert_contains(&written(&project, "w2", "arguments"), "--model m");
    project.ok("msg stop all");
}

#[test]
fn a_check_that_fails_starts_nothing_and_a_commit_mends_it() {
    let project = fresh_repository();
    let command = "msg team goal --workers 1 --branch night --check 'echo no tests; test -f tests'";
    project.run(command).fails("no tests");

    assert!(!project.path("../project.team").exists());
    assert!(runs(&project, "lead").is_empty());
    assert_eq!(project.ok("msg config task.check"), "\n");
    assert_eq!(project.ok("msg config task.branch"), "landed\n");
    assert_eq!(project.json("board"), serde_json::json!([]));

    project.ok("touch tests && git add tests && git commit -qm tests");
    project.ok(command);
    assert!(as_member(&project, "w1").path("tests").exists());
    project.ok("msg stop all");
}

#[test]
fn what_cannot_become_a_team_is_refused_before_anything_is_changed() {
    let empty = Shell::empty().at("project");
    empty.run("msg team goal").fails("git init");
    empty
        .run("git init -q && msg team goal")
        .fails("no commit yet");

    let project = fresh_repository();
    project.run("msg team").fails("needs a goal");
    project.run("msg team ' '").fails("the goal is empty");
    project.run("msg team goal --client cursor").fails("Cursor");
    project
        .run("msg team goal --until 2001-01-01")
        .stderr_has("has passed");
    project
        .with_env("CLAUDECODE", "1")
        .run("msg team goal")
        .fails("only a person");

    project.ok("mkdir ../few && ln -s \"$(command -v git)\" \"$(command -v msg)\" ../few");
    project
        .run("PATH=$PWD/../few msg team goal")
        .fails("claude is not on PATH");
    assert!(!project.path(".git/agent-mail").exists());

    project.run("msg team goal --as bob").fails("only a person");
    project
        .run("msg team goal --workers 8")
        .fails("agents.most");
    project.run("msg team --join").fails("share mail first");
    assert_eq!(branches(&project), ["main"]);
}

#[test]
fn the_users_own_names_branches_and_folders_are_left_alone() {
    let project = fresh_repository();
    project.ok("msg init && git branch team && git branch w1 && mkdir ../project.team");
    project.write("../project.team/w2", "mine");
    let _own_lead = project.session("lead");
    let _own_w1 = project.session("w1");

    project
        .run("msg team goal --workers 1")
        .ok()
        .stdout_has("UNTESTED");
    assert_eq!(members(&project), ["lead2", "w2"]);
    assert!(project.path("../project.team-2/w2/README").exists());

    project.ok("msg stop all --clean");
    assert_eq!(branches(&project), ["landed", "main", "team", "w1"]);
    assert_eq!(project.read("../project.team/w2"), "mine");
    assert!(!project.path("../project.team-2").exists());
}

#[test]
fn a_client_that_does_not_start_leaves_no_agent_and_no_goal() {
    let project = fresh_repository();
    project.ok("mv ../bin/claude ../bin/working && \
         printf '%s\\n' '#!/bin/sh' \
             'test \"$AGENT_MAIL_NAME\" = w2 && echo please log in >&2 && exit 1' \
             'exec sh \"${0%/*}/working\" \"$@\"' >../bin/claude && chmod +x ../bin/claude");
    project.run("msg team goal").fails("please log in");

    assert!(!written(&project, "w1", "pid").is_empty());
    assert!(!is_running(&project, "w1"));
    assert_eq!(totals(&project)["team"]["state"], "ended");
    assert_eq!(project.json("board"), serde_json::json!([]));
}

#[test]
fn a_client_that_starts_with_no_login_is_found_out_before_the_person_leaves() {
    let project = fresh_repository();
    // The real client runs its hooks as usual, and writes this record when its turn fails.
    let record = r#"{"type":"assistant","isApiErrorMessage":true,"error":"authentication_failed"}"#;
    project.write("../home/transcript.jsonl", format!("{record}\n"));
    let client = CLIENT.replace(
        r#""prompt":"go""#,
        r#""prompt":"go","transcript_path":"'"$HOME"'/transcript.jsonl""#,
    );
    // The command looks at w1 once w2 has started, and gives a turn only a moment to begin.
    let wait_for_w1 = r#"
if test "$AGENT_MAIL_NAME" = w2; then
    while test -d "$HOME" -a ! -s "$HOME/w1.runs"; do sleep 0.05; done
fi"#;
    project.write_script("../bin/claude", &format!("{wait_for_w1}{client}"));
    // The turn fails while the command watches it.
    let fail_after_w2 = r#"
while test -d "$HOME" -a ! -s "$HOME/w2.runs"; do sleep 0.05; done
hook StopFailure
stay
"#;
    script(&project, "w1", fail_after_w2);

    project
        .run("msg team goal --workers 2")
        .fails("is not logged in");
    assert!(!is_running(&project, "w1"));
    assert!(!is_running(&project, "w2"));
    assert!(runs(&project, "lead").is_empty());
}

#[test]
fn a_command_that_is_killed_half_way_is_finished_by_the_next() {
    let project = fresh_repository();
    project.ok("echo 'README filter=trap' >.gitattributes && git add . && git commit -qm filter");
    project.write_script(
        "../trap.sh",
        "#!/bin/sh\n\
         case $PWD in */w1) test -e \"$HOME/pid\" && \
             ps -o ppid= -p $PPID >\"$HOME/worktree-add.pid\" && \
             kill -9 $(cat \"$HOME/pid\") $PPID;; esac\n\
         exec cat\n",
    );
    project.ok("git config filter.trap.smudge \"$PWD/../trap.sh\"");

    let killed = project.run("sh -c 'echo $$ >\"$HOME/pid\"; exec msg team goal --workers 1'");
    assert_ne!(killed.code, 0);
    // `git worktree add` outlives the command, and removes the folder as it ends.
    wait_until("git has ended", || !is_running(&project, "worktree-add"));
    assert!(!project.path("../project.team/w1/README").exists());

    project.ok("rm \"$HOME/pid\" && msg team goal --workers 1");
    assert_eq!(as_member(&project, "w1").ok("git status --porcelain"), "");
    assert_eq!(
        branches(&project),
        ["landed", "main", "team/lead", "team/w1"]
    );
    project.ok("msg stop all");
}
