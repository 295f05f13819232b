//! What `msg init` says in a clone that has yet to be let into encrypted mail.

use crate::sharing::harness::{fingerprint, sealed_pair};

#[test]
fn init_says_once_how_to_be_approved_and_is_not_ready_before_that() {
    let pair = sealed_pair();
    let clone = pair.remote.clone_as("new");

    for _ in 0..2 {
        let init = clone
            .run("msg init")
            .ok()
            .stdout_has("Waiting for approval");
        assert!(!init.stdout.contains("Ready"), "{}", init.stdout);
        let notes = init.stderr.matches("it has asked to join").count();
        assert_eq!(notes, 1, "{}", init.stderr);
    }

    let approve = format!("msg trust approve {}", fingerprint(&clone));
    pair.here.ok(&approve);
    clone
        .run("msg sync && msg init")
        .ok()
        .stdout_has("Already set up");
}
