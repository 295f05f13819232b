//! Earlier mail is not published unasked, and a purge reaches the places that it has left.

use super::readable::{ever_had, still_has};
use crate::sandbox::{Output, Shell};
use crate::sharing::harness::{Pair, machine, pair, refs};

#[test]
fn plain_init_joins_a_team_only_while_the_store_has_no_mail() {
    for team_flags in ["--remote origin", "--encrypt"] {
        let remote = Shell::remote();
        let with_mail = remote.clone_as("with-mail");
        let with_name = remote.clone_as("with-name");
        with_mail.ok("msg init && msg send bob --new marmalade");
        with_name.ok("msg init && msg join bob");
        let team = remote.clone_as("team");
        team.ok(&format!("msg init {team_flags}"));
        let before = remote.ok("git for-each-ref");

        with_mail
            .run("git pull -q && msg init && git push -q")
            .ok()
            .stdout_has("nothing leaves this machine")
            .stderr_has("`msg init --remote origin` joins");
        assert_eq!(remote.ok("git for-each-ref"), before);

        with_name.run("msg init").ok().stdout_has("through origin");
    }
}

fn purge(clone: &Shell, id: &str) -> Output {
    clone.on_terminal(&format!("msg purge --yes {id}"), "")
}

#[test]
fn a_purge_reaches_the_old_plain_branch_or_names_what_is_left() {
    let remote = Shell::remote();
    let here = machine(&remote, "here");
    let id = here.send("bob --new marmalade");
    here.ok("msg send bob --new quince --sync && msg init --encrypt && git fetch -q");
    here.ok("msg send bob --new damson --sync");
    remote.ok("git update-ref refs/agent-mail-machines/heads/agent-mail/late agent-mail");

    remote.write_script(
        "hooks/update",
        "#!/bin/sh\n[ $1 != refs/heads/agent-mail ]\n",
    );
    purge(&here, &id)
        .exits(1)
        .stdout_has("still in refs/heads/agent-mail (");

    remote.ok("rm hooks/update");
    purge(&here, &id).ok().stdout_has("activity feed");

    assert!(!still_has(&remote, "marmalade"));
    assert!(!still_has(&here, "marmalade"));
    assert!(!ever_had(&here.at(".agent-mail"), "marmalade"));
    assert!(still_has(&remote, "quince"));
    assert!(!ever_had(&remote, "damson"));
    here.assert_healthy();
}

#[test]
fn a_purge_reaches_the_remote_that_was_left_and_the_clones_that_stayed_there() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let id = here.send("bob marmalade --sync");
    there.ok("msg sync");
    remote.ok("git clone -q --bare --single-branch -b main . ../new.git");
    here.ok("msg init --remote ../new.git && msg send bob damson --sync");

    here.ok("mv ../remote.git ../away.git");
    purge(&here, &id).exits(1).stdout_has("but not at");
    here.ok("mv ../away.git ../remote.git");
    purge(&here, &id).ok();

    there.run("msg sync").fails("has moved");
    assert!(there.pending("bob").is_empty());
    assert!(!still_has(&remote, "marmalade"));
    assert!(!ever_had(&remote, "damson"));
}

#[test]
fn a_purge_in_a_clone_that_pushes_nothing_says_that_the_remote_keeps_the_message() {
    let remote = Shell::remote();
    let here = machine(&remote, "here");
    let id = here.send("bob --new marmalade --sync");
    let before = refs(&remote, "");

    here.ok("msg config sync.push false");
    purge(&here, &id)
        .exits(1)
        .stdout_has("still in refs/heads/agent-mail");
    assert_eq!(refs(&remote, ""), before);

    here.ok("msg config sync.push true");
    purge(&here, &id).ok();
    assert!(!still_has(&remote, "marmalade"));
}
