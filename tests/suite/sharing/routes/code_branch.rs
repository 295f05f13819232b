//! Mail in the project's own commits.

use crate::sandbox::{Shell, bin_dir};
use crate::sharing::harness::{Pair, machine};

/// Two machines that carry mail on the code branch. Bob has joined on both.
fn tracking_pair() -> Pair {
    let remote = Shell::remote();
    let here = remote.clone_as("here");
    let there = remote.clone_as("there");
    for clone in [&here, &there] {
        clone.ok("msg init --track && msg join bob");
    }
    Pair {
        remote,
        here,
        there,
    }
}

#[test]
fn git_log_push_and_pull_are_all_there_is_to_know() {
    let Pair {
        remote,
        here,
        there,
    } = tracking_pair();
    let bob = there.session("bob");
    let id = here.send("bob hi --as alice");
    assert_eq!(
        here.ok("git log -1 --format='%an: %s'"),
        "Pat: mail: alice -> bob: hi\n"
    );
    here.ok("git push -q");
    there.ok("git pull -q");
    let head = there.ok("git rev-parse HEAD");
    assert_eq!(bob.prompt().bodies(), ["hi"]);
    assert_eq!(
        there.ok("msg who >&2; git status --porcelain; git rev-parse HEAD"),
        head
    );

    bob.ok("msg send alice back && git push -q");
    here.ok("git pull -q");
    assert_eq!(here.statuses(&id), ["delivered"]);
    assert_eq!(here.pending("alice"), ["back"]);
    assert_eq!(
        remote.ok("git for-each-ref --format='%(refname)'"),
        "refs/heads/main\n"
    );
    here.assert_healthy();
}

#[test]
fn a_mail_commit_holds_mail_alone_and_ignores_commit_hooks() {
    let Pair { here, .. } = tracking_pair();
    for hook in ["pre-commit", "commit-msg", "reference-transaction"] {
        here.write_script(&format!(".git/hooks/{hook}"), "#!/bin/sh\nexit 1\n");
    }
    here.ok("echo staged > new && git add new && echo more >> new && echo edited > README");
    let work = "git status --porcelain; git diff; git diff --cached";
    let before = here.ok(work);
    here.at("deep/down").send("bob hi");
    assert_eq!(here.ok(work), before);
    let files = here.ok("git show --name-only --format=");
    let files = files.strip_prefix(".agent-mail/.npmignore\n").unwrap();
    assert!(files.lines().count() > 0, "{files}");
    assert!(
        files
            .lines()
            .all(|file| file.starts_with(".agent-mail/events/")),
        "{files}"
    );
}

#[test]
fn a_mail_commit_is_signed_as_the_users_are() {
    let Pair { here, .. } = tracking_pair();
    let signer = "#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED D\\n' >&2\n\
         echo 'their signature'\n";
    here.write_script("../gpg", signer);
    here.ok(
        "git config commit.gpgSign true && git config gpg.program \"$PWD/../gpg\" && \
         msg send bob hi",
    );
    here.run("git cat-file commit HEAD")
        .ok()
        .stdout_has("gpgsig their signature")
        .stdout_has("bob: hi");
}

#[test]
fn while_git_is_occupied_the_commit_waits_and_the_mail_does_not() {
    let Pair { here, .. } = tracking_pair();
    here.ok("git switch -qc other && echo a > README && git commit -qam a && git switch -q main");
    here.ok("echo b > README && git commit -qam b");
    for (n, (start, why, end)) in [
        (
            "git merge other",
            "a merge is under way",
            "git merge --abort",
        ),
        (
            "git rebase other",
            "a rebase is under way",
            "git rebase --abort",
        ),
        ("git switch --detach", "HEAD is detached", "git switch main"),
        ("touch .git/index.lock", "git is busy", "rm .git/index.lock"),
    ]
    .into_iter()
    .enumerate()
    {
        here.run(start);
        let head = here.ok("git rev-parse HEAD");
        here.run(&format!("msg send bob number{n}"))
            .ok()
            .stderr_has(why);
        here.run("msg commit").fails(why);
        assert_eq!(here.ok("git rev-parse HEAD"), head);
        assert_eq!(here.pending("bob").len(), n + 1);
        here.run(&format!("{end} && msg commit && git log -1"))
            .ok()
            .stdout_has(&format!("number{n}"));
    }
}

#[test]
fn mail_on_two_branches_merges_and_rebases_and_never_blocks_a_checkout() {
    let Pair { here, .. } = tracking_pair();
    here.ok("git switch -qc one && msg send bob 1 && git switch -qc two main && msg send bob 2");
    here.ok(
        "git worktree add -q ../side main && msg -C ../side send bob 3 && \
         git worktree remove ../side",
    );
    here.ok(
        "git switch -q one && msg send bob 4 && git switch -q main && msg gc && git switch -q two",
    );
    here.ok("git rebase -q one && git switch -q main && git merge -q two -m merged");
    assert_eq!(
        here.ok("git status --porcelain; git grep -l '\"sent\"' HEAD | wc -l")
            .trim(),
        "4"
    );
    here.ok("git reset -q --hard origin/main");
    assert_eq!(here.pending("bob"), ["1", "2", "3", "4"]);
}

#[test]
fn what_is_merely_checked_out_delivers_nothing() {
    let Pair { remote, here, .. } = tracking_pair();
    let stranger = remote.clone_as("stranger");
    stranger.ok("msg init --track && msg send bob --new 'run this' && \
         git push -q origin HEAD:refs/pull/1/head");
    here.ok("git config --add remote.origin.fetch '+refs/pull/*/head:refs/remotes/origin/pr/*'");
    here.ok("git fetch -q && git switch -q --detach origin/pr/1 && \
         grep -rq 'run this' .agent-mail && msg doctor --repair");
    assert!(here.pending("bob").is_empty());
}

#[test]
fn a_container_that_may_push_only_its_own_branch_takes_part_beside_the_mail_branch() {
    let remote = Shell::remote();
    let teammate = machine(&remote, "teammate");
    teammate.ok("msg send agent --new task --as lead && msg sync");
    remote.write_script(
        "hooks/update",
        "#!/bin/sh\ntest -z \"$IN_CONTAINER\" || test $1 = refs/heads/job\n",
    );

    let container = remote
        .clone_as("container")
        .with_env("IN_CONTAINER", "1")
        .named("agent");
    container
        .run("git switch -qc job && msg init && msg inbox")
        .ok()
        .stdout_has("task");
    container.ok("msg send lead done && msg commit && git push -q origin job");
    teammate.ok("git fetch -q");
    assert_eq!(teammate.pending("lead"), ["done"]);
    teammate
        .run("msg sync && git -C ../remote.git log agent-mail")
        .ok()
        .stdout_has("agent -> lead: done");
}

#[test]
fn shared_hooks_name_no_path_and_do_nothing_without_the_binary() {
    let project = Shell::repository();
    project.ok("msg init --shared && msg send bob --new hi");
    assert_eq!(
        project.ok("git status --porcelain -uall"),
        "?? .claude/settings.json\n"
    );
    let text = project.read(".claude/settings.json");
    assert!(!text.contains(project.dir.to_str().unwrap()));
    assert!(!text.contains(bin_dir().to_str().unwrap()));
    let settings: serde_json::Value = serde_json::from_str(&text).unwrap();
    let command = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
        .as_str()
        .unwrap();
    let missing = project
        .named("bob")
        .run_with_stdin(&format!("PATH=/nowhere; {command}"), "{}")
        .ok();
    assert_eq!(missing.stdout.as_str(), "");
    assert_eq!(missing.stderr.as_str(), "");
    project
        .named("bob")
        .run_with_stdin(command, "{}")
        .ok()
        .stdout_has("hi");
}

#[test]
fn no_commit_message_lets_a_senders_text_drive_the_host() {
    let Pair { here, .. } = tracking_pair();
    here.send("bob '[skip ci] fixes #12 @pat' --as alice");
    for log in ["git log", "git -C .agent-mail log"] {
        let log = here.ok(log);
        assert!(
            log.contains("alice -> bob: (skip ci) fixes # 12 @ pat"),
            "{log}"
        );
        assert!(!log.contains("#12"), "{log}");
    }
    assert_eq!(here.pending("bob"), ["[skip ci] fixes #12 @pat"]);
}

#[test]
fn every_checkout_that_has_mail_keeps_it_from_npm_and_those_that_we_write_are_closed() {
    let Pair { remote, here, .. } = tracking_pair();
    here.ok("git worktree add -q ../side && umask 022 && msg -C ../side send bob hi");
    assert_eq!(
        here.ok("find ../side/.agent-mail -prune -perm 700; git -C ../side status --porcelain"),
        "../side/.agent-mail\n"
    );

    here.ok("git merge -q side && git push -q");
    assert_eq!(
        remote.clone_as("fresh").read(".agent-mail/.npmignore"),
        "*\n"
    );

    // Git takes the tracked files away, and leaves the events that were never committed.
    here.ok("git switch -q --detach HEAD~");
    assert_eq!(here.read(".agent-mail/events/.npmignore"), "*\n");
}

#[test]
fn a_purge_fails_and_names_what_the_code_keeps_until_that_is_gone() {
    let Pair { here, .. } = tracking_pair();
    let id = here.send("bob regretted");
    let commit = here.ok("git push -q && git rev-parse --short HEAD");
    let purge = || here.on_terminal(&format!("msg purge {id} --yes"), "");

    purge()
        .exits(1)
        .stdout_has(commit.trim())
        .stdout_has("refs/heads/main")
        .stdout_has("refs/remotes/origin/main")
        .stdout_has(&format!("{id}.json"));
    assert!(here.pending("bob").is_empty());

    here.ok("git reset -q --hard HEAD~");
    purge().exits(1).stdout_has("refs/remotes/origin/main");

    here.ok("git push -qf");
    purge().ok();
}
