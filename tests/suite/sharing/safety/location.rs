//! Mail goes only where the user sent it.

use crate::sandbox::Shell;
use crate::sharing::harness::{Pair, machine, pair, refs};

/// Another repository with the project's code.
fn fork(remote: &Shell, name: &str) -> Shell {
    remote.ok(&format!(
        "git clone -q --bare --single-branch -b main . ../{name}"
    ));
    remote.at(&format!("../{name}"))
}

#[test]
fn init_says_who_can_read_the_mail() {
    let remote = Shell::remote();
    let who = format!("whoever can read {}", remote.dir.display());
    remote
        .clone_as("here")
        .run("msg init --remote origin")
        .ok()
        .stderr_has(&who);
}

#[test]
fn a_remote_whose_location_changes_gets_nothing_until_the_user_has_chosen() {
    for change in [
        "git remote rename origin upstream && git remote add origin ../fork.git",
        "git remote set-url origin ../fork.git",
        "git remote set-url --push origin ../fork.git",
        "git config url.../fork.git.insteadOf \"$(git remote get-url origin)\"",
        "git config url.../fork.git.pushInsteadOf \"$(git remote get-url origin)\"",
    ] {
        let Pair { remote, here, .. } = pair();
        let fork = fork(&remote, "fork.git");
        here.ok(&format!("{change} && msg config sync.auto true"));
        here.run("msg send bob hi --sync")
            .exits(1)
            .stderr_has("nothing is exchanged");
        here.run("msg sync")
            .fails("fork.git")
            .stderr_has("msg init --remote");
        here.ok("msg init && git commit -q --allow-empty -m work && git push -q origin main");
        here.run("msg doctor")
            .exits(1)
            .stdout_has("nothing is exchanged");
        assert_eq!(refs(&fork, ""), ["refs/heads/main"], "{change}");
    }
}

#[test]
fn a_renamed_remote_can_be_kept() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let fork = fork(&remote, "fork.git");
    here.ok("git remote rename origin upstream && git remote add origin ../fork.git");
    here.run("msg sync")
        .fails("`msg init --remote upstream` keeps it");
    here.ok("msg init --remote upstream && msg send bob hi --sync");
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["hi"]);
    assert_eq!(refs(&fork, "").len(), 1);
}

#[test]
fn a_branch_of_code_named_agent_mail_is_not_joined() {
    let remote = Shell::remote();
    remote.ok("git branch agent-mail main && git clone -q --depth 1 \"file://$PWD\" ../narrow");
    let before = remote.ok("git for-each-ref");
    for clone in [remote.clone_as("whole"), remote.at("../narrow")] {
        clone.run("msg init").ok().stderr_has("not shared");
        clone.ok("msg send bob --new hi && git push -q");
        clone.run("msg sync").fails("not shared");
        clone
            .run("msg init --remote origin && msg sync")
            .fails("something other than mail");
    }
    assert_eq!(remote.ok("git for-each-ref"), before);
}

#[test]
fn mail_is_never_the_first_branch_of_a_remote() {
    let project = Shell::repository();
    let remote = project.at("../remote.git");
    project.ok("git init -q --bare ../remote.git && git remote add origin ../remote.git");
    project
        .run("msg init --remote origin")
        .ok()
        .stderr_has("has no branch yet");
    project
        .run("msg send bob --new hi --sync")
        .exits(1)
        .stderr_has("has no branch yet");
    assert!(refs(&remote, "").is_empty());
    project.ok("git push -q origin main && msg sync");
    remote.run("git log agent-mail").ok().stdout_has("bob: hi");
}

#[test]
fn a_push_url_that_teammates_do_not_fetch_from_is_an_error() {
    let Pair { remote, .. } = pair();
    let fork = fork(&remote, "fork.git");
    let clone = remote.clone_as("clone");
    clone.ok("git remote set-url --push origin ../fork.git && msg init");
    clone
        .run("msg send bob hi --sync")
        .exits(1)
        .stderr_has("where teammates fetch it");
    assert_eq!(refs(&fork, ""), ["refs/heads/main"]);
}

#[test]
fn a_move_tells_the_clones_that_stay_behind_and_those_that_join_the_old_location() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let new = fork(&remote, "new.git");
    there.ok("msg send alice 'last at the old place' --sync");
    here.send("bob 'not for the old place'");
    here.run("msg init --remote ../new.git")
        .ok()
        .stderr_has("the mail so far stays in refs/heads/agent-mail");
    assert_eq!(here.pending("alice"), ["last at the old place"]);
    assert!(!remote.ok("git log --all").contains("not for the old place"));

    let follow = format!("msg init --remote {}", new.dir.display());
    there
        .run("msg sync")
        .fails("has moved the team's mail")
        .stderr_has(&follow);
    there
        .run("msg send alice straggling --sync")
        .exits(1)
        .stderr_has(&follow);
    there.run("msg doctor").exits(1).stdout_has("has moved");
    remote
        .clone_as("newcomer")
        .run("msg init")
        .ok()
        .stderr_has(&follow);

    there.ok(&format!("{follow} && msg sync"));
    here.ok("msg sync");
    assert_eq!(
        here.pending("alice"),
        ["last at the old place", "straggling"]
    );
    assert!(
        there
            .pending("bob")
            .contains(&"not for the old place".to_owned())
    );
    remote.at("../newcomer").ok(&follow);
    assert_eq!(
        refs(&remote, ""),
        ["refs/heads/agent-mail", "refs/heads/main"]
    );
    there.assert_healthy();
    machine(&new, "fresh").ok("msg sync");
}

#[test]
fn a_person_can_keep_the_team_at_the_old_location_and_an_agent_cannot() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let third = machine(&remote, "third");
    fork(&remote, "new.git");
    here.ok("msg init --remote ../new.git");
    there.run("msg sync").fails("has moved");
    there
        .run("msg init --remote origin && msg sync")
        .fails("has moved");
    there
        .on_terminal("msg init --remote origin", "")
        .ok()
        .stdout_has("the mail stays here");
    third.ok("msg sync");
}

#[test]
fn the_first_mail_goes_to_a_push_url_only_if_that_is_the_same_repository() {
    let remote = Shell::remote();
    let fork = fork(&remote, "fork.git");
    let clone = remote.clone_as("clone");
    clone.ok("git remote set-url --push origin ../fork.git");
    clone
        .run("msg init && msg send bob --new private && msg init --remote origin")
        .ok()
        .stderr_has("fork.git can read");
    clone.run("msg sync").fails("where teammates fetch it");
    assert!(!fork.ok("git log -p --all").contains("private"));

    clone.write_script(
        "../ssh",
        "#!/bin/sh\nfor last; do :; done\nexec sh -c \"$last\"\n",
    );
    clone.ok("git config core.sshCommand $PWD/../ssh && \
         git remote set-url --push origin alias.invalid:$PWD/../remote.git");
    clone.ok("msg init --remote origin --plain && msg sync");
    remote
        .run("git log agent-mail")
        .ok()
        .stdout_has("bob: private");
}

#[test]
fn a_url_that_git_comes_to_rewrite_gets_nothing() {
    let remote = Shell::remote();
    let fork = fork(&remote, "fork.git");
    let clone = remote.clone_as("clone");
    let url = remote.dir.display();
    clone.ok(&format!(
        "msg init --remote {url} && git config url.../fork.git.pushInsteadOf {url}"
    ));
    clone
        .run("msg send bob --new hi --sync")
        .exits(1)
        .stderr_has("nothing is exchanged");
    assert_eq!(refs(&fork, ""), ["refs/heads/main"]);
}

#[test]
fn the_redirect_of_a_move_is_written_once_the_old_location_is_back() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    fork(&remote, "new.git");
    here.run("mv ../remote.git ../away.git && msg init --remote ../new.git")
        .ok()
        .stderr_has("no word of the move");
    here.ok("mv ../away.git ../remote.git && msg sync");
    there.run("msg sync").fails("has moved");
}
