//! Losing the clones that have the key to encrypted mail: the recovery key, and starting again.

use std::os::unix::fs::PermissionsExt;

use crate::sandbox::Shell;
use crate::sharing::harness::{SEALED_BRANCH, fingerprint, key_id, member, newcomer, refs};

/// A remote with one sealed message for bob, and the clone `founder` that sent it.
fn founded() -> (Shell, Shell) {
    let remote = Shell::remote();
    let founder = remote.clone_as("founder");
    founder
        .run("msg config --user sync.auto false && msg init --encrypt")
        .ok()
        .stdout_has("Recovery key: ");
    founder.ok("msg send bob --new marmalade && msg sync");
    (remote, founder)
}

#[test]
fn a_new_clone_under_the_founders_home_lets_itself_in_and_a_removed_one_does_not() {
    let (remote, founder) = founded();
    let lost = fingerprint(&founder);
    let file = founder.ok("ls $XDG_DATA_HOME/agent-mail/recovery-keys/*");
    let mode = std::fs::metadata(file.trim()).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    let second = remote.clone_as("second").with_data_of("founder");
    second.ok("msg init");
    assert_eq!(second.pending("bob"), ["marmalade"]);

    // The lost machine may have the recovery key, so a new one takes its place.
    second
        .run(&format!("msg trust block {lost}"))
        .ok()
        .stderr_has("have ended too");
    founder.run("msg sync").fails("is not a member");
    let thief = remote.clone_as("thief");
    thief.ok(&format!(
        "mkdir -p $XDG_DATA_HOME/agent-mail/recovery-keys && \
         cp {} $XDG_DATA_HOME/agent-mail/recovery-keys",
        file.trim()
    ));
    thief.run("msg init").ok().stderr_has("is not a member");

    let third = remote.clone_as("third").with_data_of("founder");
    third.ok("msg init");
    assert_eq!(third.pending("bob"), ["marmalade"]);
}

#[test]
fn with_every_key_gone_a_new_clone_deletes_the_branch_and_starts_again() {
    let (remote, _) = founded();
    let heir = newcomer(&remote, "heir");

    heir.ok(&format!("git push -q origin :{SEALED_BRANCH}"));
    heir.run("msg sync").fails("starts again");
    assert!(refs(&remote, &format!("refs/heads/{SEALED_BRANCH}")).is_empty());

    heir.ok("msg init --encrypt && msg send bob --new anew && msg sync");
    assert_eq!(member(&remote, &heir, "teammate").pending("bob"), ["anew"]);
}

#[test]
fn a_member_that_survives_a_restart_pushes_nothing_until_its_person_names_the_new_key() {
    let (remote, survivor) = founded();
    let heir = remote.clone_as("heir");
    heir.ok(&format!(
        "git push -q origin :{SEALED_BRANCH} && msg init --encrypt"
    ));
    let new_key = key_id(&heir);
    let refs_before = remote.ok("git for-each-ref");

    survivor.ok("msg config sync.auto true");
    let alice = survivor.session("alice");
    survivor.fast_forward_until("a hook tells the person", || {
        alice.prompt().system_message.contains("started again")
    });
    survivor.ok("msg config sync.auto false");

    let refusal = survivor.run("msg sync").fails("msg init --encrypt=ID");
    assert!(!refusal.stderr.contains(&new_key));
    survivor
        .run("msg doctor")
        .exits(1)
        .stdout_has("msg init --encrypt=ID");
    survivor
        .run("msg init --encrypt && msg sync")
        .fails("started again");
    assert_eq!(remote.ok("git for-each-ref"), refs_before);

    survivor.ok(&format!("msg init --encrypt={new_key}"));
    heir.ok(&format!("msg trust approve {}", fingerprint(&survivor)));
    survivor.ok("msg sync");
    heir.ok("msg sync");
    assert_eq!(heir.pending("bob"), ["marmalade"]);
}
