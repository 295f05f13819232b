//! A pause or a resume to `all` reaches every agent, on every machine.

use serde_json::json;

use crate::sandbox::{DAY, Session, Shell};
use crate::sharing::harness::{Pair, automatic_pair, pair};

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

#[test]
fn pausing_all_holds_the_names_that_come_later_until_they_or_all_are_resumed() {
    let Pair { here, there, .. } = pair();
    there.ok("msg join unfetched");
    here.ok("msg signal all pause --as alice && msg sync");
    there.ok("msg sync");
    assert!(is_paused(&there, "unfetched"));

    let [held, resumed, prompted] = ["held", "resumed", "prompted"].map(|name| there.session(name));
    assert!(held.before_tool().denial().is_some());
    there.ok("msg signal resumed resume");
    prompted.prompt();
    assert!(resumed.before_tool().denial().is_none());
    assert!(prompted.before_tool().denial().is_none());

    // The pause outlasts the files that are made from the history.
    there.ok("cd .git/agent-mail/local && rm -r everyone.json inbox && cd - && msg who");
    assert!(is_paused(&there, "still-to-come"));

    // The sender has not heard of these names, so no message wakes them.
    here.ok("msg signal all resume --as alice && msg sync");
    there.ok("msg sync");
    assert!(held.bell_wakes());
    assert!(held.before_tool().denial().is_none());
    assert!(!is_paused(&there, "still-to-come"));
}

#[test]
fn a_project_with_no_agent_yet_can_be_paused_and_a_retraction_frees_the_newcomers() {
    let project = Shell::repository();
    project.ok("msg init");
    let pause = project.id_from("signal all pause");
    assert!(!project.ok("msg who").contains("paused"));
    let newcomer = project.session("newcomer");
    assert!(newcomer.before_tool().denial().is_some());

    project.ok(&format!("msg retract {pause}"));

    assert!(newcomer.before_tool().denial().is_none());
}

#[test]
fn a_pause_from_another_machine_puts_back_the_hooks_and_is_reported_only_once_it_holds() {
    const SETTINGS: &str = ".claude/settings.local.json";
    let Pair { here, there, .. } = automatic_pair();
    let bob = there.session("bob");

    there.write(SETTINGS, "{broken");
    here.ok("msg signal bob pause --as alice");
    there.fast_forward_until("the worker finds the hooks gone", || {
        there.store_path("local/without-hooks").exists()
    });
    assert!(is_paused(&there, "bob"));
    there.ok("msg sync");
    for machine in [&there, &here] {
        let listing = machine.ok("msg sync && msg who");
        assert!(listing.contains("live"), "{listing}");
        assert!(!listing.contains("paused"), "{listing}");
    }

    there.ok("git clean -qxfd");
    there.fast_forward_until("the worker puts them back", || {
        there.path(SETTINGS).exists()
    });
    assert!(bob.before_tool().denial().is_some());
    there.ok("msg sync");
    assert!(here.ok("msg sync && msg who").contains("paused"));
}

#[test]
fn a_signal_that_a_name_has_taken_on_one_machine_binds_it_on_the_other() {
    let Pair { here, there, .. } = pair();
    let take_here = |signal: &str| {
        here.ok(&format!("msg signal {signal} --as alice"));
        here.ok("msg inbox --as bob && msg sync");
        there.ok("msg sync");
        assert_eq!(there.pending("bob"), [""; 0]);
    };

    take_here("all pause");
    let bob = there.session("bob");
    assert!(bob.before_tool().denial().is_some());

    take_here("all resume");
    assert!(bob.bell_wakes());
    assert!(bob.before_tool().denial().is_none());

    take_here("all pause");
    assert!(bob.before_tool().denial().is_some());

    take_here("bob resume");
    assert!(bob.before_tool().denial().is_none());
    assert!(is_paused(&there, "newcomer"));
}

#[test]
fn only_a_resume_or_its_own_retraction_ends_a_pause_to_all_and_nothing_brings_it_back() {
    let project = Shell::project();
    let signal = |words: &str| project.id_from(&format!("signal all {words}"));
    let purge = |id: &str| {
        project
            .on_terminal(&format!("msg purge --yes {id}"), "")
            .ok()
    };
    let bob = project.session("bob");

    let first = signal("pause hunter2 --as alice");
    assert!(bob.before_tool().denial().is_some());
    let second = signal("pause --as alice");
    assert!(bob.before_tool().denial().is_some());
    project.ok(&format!("msg retract {second} --as alice"));
    assert!(bob.before_tool().denial().is_some());
    assert!(is_paused(&project, "newcomer"));

    purge(&first);
    assert!(is_paused(&project, "newcomer"));
    // The exit code would be 2 if the worker removed a file during the search.
    let search = project.run("grep -rl hunter2 .git/agent-mail/local");
    assert_eq!(search.stdout, "");

    signal("pause --as alice");
    let resume = signal("resume --as bob");
    assert!(!is_paused(&project, "bob"));
    project
        .run(&format!("msg retract {resume} --as bob"))
        .ok()
        .stderr_has("the agents stay resumed");
    assert!(!is_paused(&project, "newcomer"));

    purge(&resume);
    assert!(!is_paused(&project, "newcomer"));
    project.assert_healthy();
}
