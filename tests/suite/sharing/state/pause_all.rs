//! A pause or a resume to `all` reaches every agent, on every machine.

use serde_json::json;

use crate::sandbox::{DAY, Session, Shell};
use crate::sharing::harness::{Pair, pair};

/// A session that has started with a generated name, and that name.
fn unnamed_session(machine: &Shell) -> (Session, String) {
    let session = machine.start_client(&[]);
    session.hook("SessionStart");
    let name = session.json("whoami")["name"].as_str().unwrap().to_owned();
    (session, name)
}

fn is_paused(machine: &Shell, name: &str) -> bool {
    machine.json(&format!("statusline --as {name} </dev/null"))["paused"] == true
}

#[test]
fn pausing_all_holds_whoever_could_work_and_resuming_all_frees_every_one() {
    let Pair { here, there, .. } = pair();
    here.ok("msg config start.starter 'touch ../started'");
    let (mut ended, ended_name) = unnamed_session(&here);
    ended.kill();
    let (blocked, blocked_name) = unnamed_session(&there);
    blocked.hook_with(
        "Notification",
        json!({ "notification_type": "permission_prompt" }),
    );
    there.ok("msg sync");

    here.ok("msg sync && msg signal all pause && msg sync");
    there.ok("msg sync");
    let agents = [
        (&here, "alice"),
        (&here, "starter"),
        (&here, &ended_name),
        (&there, "bob"),
        (&there, &blocked_name),
    ];
    for (machine, name) in agents {
        assert!(is_paused(machine, name), "{name}");
    }
    assert!(!is_paused(&here, "pat"));

    // By then the ended session's name is out of use, and alice has left.
    here.ok("msg leave --as alice && msg sync");
    here.pass_time(2 * DAY);
    there.ok("msg sync && msg signal all resume && msg sync");
    here.ok("msg sync");
    for (machine, name) in agents {
        assert!(!is_paused(machine, name), "{name}");
    }
}
