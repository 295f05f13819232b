//! The store beside the user's own git, and under load.

use std::collections::HashSet;
use std::thread;

use crate::sandbox::{DAY, Shell, pluck, wait_until};

#[test]
fn sixty_four_senders_lose_and_repeat_nothing_and_the_users_commits_never_fail() {
    let project = Shell::project();
    let bob = project.session("bob");
    let mut senders: Vec<_> = (0..64)
        .map(|n| {
            project.start(&format!(
                "for i in 1 2 3; do msg send bob --as s{n} {n}-$i || exit; done"
            ))
        })
        .collect();
    let mut shown = Vec::new();
    let mut commits = 0;
    while commits == 0 || senders.iter_mut().any(|sender| sender.is_running()) {
        commits += 1;
        project.ok(&format!(
            "echo {commits} > work && git add -A && git commit -qm work"
        ));
        shown.extend(bob.prompt().bodies().into_iter().map(str::to_owned));
    }
    for sender in senders {
        sender.finish().ok();
    }
    shown.extend(pluck(&bob.json("inbox"), "body"));

    assert_eq!(shown.len(), 192);
    assert_eq!(shown.iter().collect::<HashSet<_>>().len(), 192);
    assert_eq!(
        project
            .ok("git -C .agent-mail log --format=%s")
            .matches("-> bob")
            .count(),
        192
    );
    assert_eq!(project.ok("git ls-files"), "README\nwork\n");
    project.assert_healthy();
}

#[test]
fn mail_survives_whatever_git_does_to_the_code() {
    let project = Shell::project();
    let mut sent = Vec::new();
    for harm in [
        "git switch -qc other && git commit -q --allow-empty -m more",
        "git switch -q --orphan empty && git switch -q other",
        "git reset -q --hard main",
        "git stash -qa",
        "git clean -qffdx",
        "git gc -q --prune=now",
        "rm -rf .agent-mail",
    ] {
        sent.push(harm.to_owned());
        project.run_with_stdin("msg send bob", harm).ok();
        project.ok(harm);
        assert_eq!(project.pending("bob"), sent, "{harm}");
        assert_eq!(
            project
                .ok("git -C .agent-mail log --format=%s")
                .matches("-> bob")
                .count(),
            sent.len(),
            "{harm}"
        );
        assert_eq!(
            project
                .ok("grep -rl '\"sent\"' .agent-mail/events")
                .lines()
                .count(),
            sent.len(),
            "{harm}"
        );
    }
    project.ok("git fsck && msg init");
    project.assert_healthy();
}

#[test]
fn mail_survives_moving_the_project() {
    let project = Shell::project();
    project.ok("msg send bob before && mv ../project '../moved é'");
    let moved = project.at("../moved é");
    moved
        .run("git -C .agent-mail log")
        .ok()
        .stdout_has("bob: before");
    moved.send("bob after");
    assert_eq!(moved.pending("bob"), ["before", "after"]);
    moved.assert_healthy();
}

#[test]
fn worktrees_and_subdirectories_share_one_mailbox() {
    let project = Shell::project();
    project.ok("git worktree add -q ../side");
    project.at("../side/a/b").send("bob one");
    project.at(".agent-mail/events").send("bob two");
    project.at("..").send("-C side bob three");
    project.ok("git worktree remove --force ../side");
    project.at("src/.git");
    assert_eq!(project.at("src").pending("bob"), ["one", "two", "three"]);
}

#[test]
fn it_works_with_no_identity_no_commits_and_an_odd_path() {
    let project = Shell::empty().at("mes dépôts/l'app 1");
    std::fs::remove_file(project.home().join(".gitconfig")).unwrap();
    project.ok("git init -q && msg init && msg send bob --new hi");
    assert_eq!(
        project
            .named("bob")
            .start_client(&[])
            .hook("SessionStart")
            .bodies(),
        ["hi"]
    );
    project.assert_healthy();
}

#[test]
fn it_works_mid_rebase_and_inside_a_git_hook() {
    let project = Shell::project();
    project
        .ok("git switch -qc other && echo a > README && git commit -qam a && git switch -q main");
    project.write(
        ".git/hooks/pre-commit",
        "#!/bin/sh\nmsg send bob 'from a hook'\n",
    );
    project.ok(
        "chmod +x .git/hooks/pre-commit && echo b > README && git commit -qam b && \
         rm .git/hooks/pre-commit",
    );
    project.run("git rebase other").exits(1);
    project.ok("msg send bob 'mid-rebase' && git rebase --abort");
    assert_eq!(project.pending("bob"), ["from a hook", "mid-rebase"]);
}

#[test]
fn with_no_mail_nothing_is_committed() {
    let project = Shell::project();
    let bob = project.session("bob");
    let history = || project.ok("msg who >/dev/null; git -C .agent-mail rev-parse HEAD");
    let before = history();
    for event in [
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolBatch",
        "Stop",
        "SessionEnd",
    ] {
        assert!(bob.hook(event).json.is_null(), "{event}");
    }
    assert_eq!(history(), before);
}

#[test]
fn gc_clears_old_files_but_no_history_and_nothing_pending() {
    let project = Shell::project();
    let old = project.send("bob 'old news'");
    project.ok("msg inbox --as bob");
    let waiting = project.send("bob waiting");
    project.pass_time(8 * DAY);
    wait_until("the files are cleared", || {
        project
            .ok("msg gc >/dev/null; find .agent-mail -name '*.json'")
            .lines()
            .count()
            == 1
    });
    project
        .run("find .agent-mail -name '*.json'")
        .stdout_has(&waiting);
    assert_eq!(pluck(&project.json("search news"), "id"), [old.as_str()]);
    assert_eq!(
        pluck(&project.json(&format!("thread {old}")), "body"),
        ["old news"]
    );
    project.run("msg log").ok().stdout_has("old news");
    project
        .run("git -C .agent-mail log")
        .ok()
        .stdout_has("old news");
    project
        .run("git -C .agent-mail count-objects")
        .ok()
        .stdout_has("0 objects");
    assert!(
        !project
            .ok("ls .git/agent-mail/repo/objects/pack")
            .contains("raw-")
    );
    project.assert_healthy();
}

#[test]
fn packs_are_joined_as_they_come() {
    let project = Shell::project();
    project.ok("for n in 1 2 3 4 5 6 7 8 9 10 11 12; do msg send bob $n && msg gc || exit; done");
    assert!(
        project
            .ok("ls .git/agent-mail/repo/objects/pack/*.pack")
            .lines()
            .count()
            <= 3
    );
    assert_eq!(
        project
            .ok("git -C .agent-mail log -p")
            .matches("+  \"body\"")
            .count(),
        12
    );
    project.assert_healthy();
}

#[test]
fn history_is_repacked_without_being_asked() {
    let project = Shell::project();
    thread::scope(|scope| {
        for name in ["alice", "carol"] {
            let mailbox = project.named(name);
            scope.spawn(move || {
                mailbox
                    .ok("i=0; while [ $i -lt 255 ]; do msg send bob $i || exit; i=$((i+1)); done")
            });
        }
    });
    wait_until("the spool is cleared", || {
        std::fs::read_dir(project.store_path("spool/kept"))
            .unwrap()
            .count()
            < 200
    });
    let packs = project.ok("ls .git/agent-mail/repo/objects/pack/*.pack");
    assert!(packs.contains("/pack-"), "{packs}");
    assert!(packs.lines().count() < 120, "{packs}");
    assert_eq!(project.pending("bob").len(), 510);
}

#[test]
fn a_repack_works_whatever_index_version_the_user_has_set() {
    let project = Shell::project();
    project.ok("git config --global pack.indexVersion 1 && msg send bob hi && msg gc");
    assert!(
        !project
            .ok("ls .git/agent-mail/repo/objects/pack")
            .contains("raw-")
    );
}
