//! Agents that mail starts. The real clients are started in `real_client/team.rs`.

use super::harness::{as_lead, wait_until_told};
use crate::sandbox::{MINUTE, Shell, wait_until};

/// Sets a start command that adds a line to the file `starts`, and then runs the script.
fn on_mail(shell: &Shell, name: &str, script: &str) {
    // The script is replaced in one step, since a start may be reading it.
    shell.write(
        "../new.sh",
        format!("echo \"$AGENT_MAIL_NAME ${{CLAUDECODE:-}}$*\" >>../starts\n{script}\n"),
    );
    shell.ok(&format!("mv ../new.sh ../{name}.sh"));
    shell.ok(&format!("msg config start.{name} 'sh ../{name}.sh $HOME'"));
}

/// One line for each time that a start command has run.
fn starts(shell: &Shell) -> Vec<String> {
    std::fs::read_to_string(shell.path("../starts"))
        .unwrap_or_default()
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
fn a_request_or_a_persons_mail_starts_an_absent_agent_once_and_other_mail_does_not() {
    let lead = as_lead();
    on_mail(
        &lead,
        "rev",
        "until test -e ../go; do sleep 0.05; done; msg inbox",
    );
    let session = lead.session("lead");
    session.ok("msg send rev news");
    let first = session.assign("alice --due 1m --task T1 first");
    session.assign("rev --after T1 'not yet'");
    session.assign("rev --after T1 'nor this'");
    lead.pass_time(MINUTE);
    wait_until_told(&lead, "lead", "overdue");
    assert!(starts(&lead).is_empty());

    lead.ok(&format!("msg reply {first} done --as alice"));
    wait_until("it is started", || !starts(&lead).is_empty());
    session.ok("msg assign rev '$(touch pwned)' && touch ../go");
    wait_until("it has its mail", || lead.pending("rev").is_empty());
    assert_eq!(starts(&lead), ["rev $HOME"]);

    lead.with_env("AGENT_MAIL_NAME", "")
        .on_terminal("msg send rev hello", "")
        .ok();
    wait_until("it is started again", || starts(&lead).len() == 2);
    let _live = lead.session("rev");
    lead.ok("msg inbox && msg assign rev --due 1m 'it is live'");
    lead.pass_time(MINUTE);
    wait_until_told(&lead, "lead", "it is live");
    assert_eq!(starts(&lead).len(), 2);
}

#[test]
fn a_start_that_fails_is_reported_with_its_stderr_and_tried_again_slowly() {
    let lead = as_lead();
    // Time also passes while a start is under way, which must not end it before it has said why.
    lead.ok("msg config agents.wait 1h");
    on_mail(&lead, "rev", "echo 'not logged in' >&2; exit 7");
    let id = lead.assign("rev review");
    wait_until_told(&lead, "lead", "not logged in");
    wait_until_told(&lead, "human", "not logged in");
    assert_eq!(lead.state_and_holder(&id), "stuck rev");
    wait_until("it has been tried four times", || {
        if lead.ok("msg who").contains("next try in") {
            lead.pass_time(15 * MINUTE);
        }
        starts(&lead).len() >= 4
    });
    wait_until("the person hears that it goes on", || {
        lead.ok("cat .git/agent-mail/local/alerts/* || true")
            .contains("not logged in. That has lasted")
    });

    on_mail(&lead, "rev", "msg inbox");
    wait_until("it works once it is set again", || {
        lead.state_and_holder(&id) == "working rev"
    });

    // The request is old by now, but the script's time to answer has only just begun.
    lead.wait_for_worker_rounds();
    assert_eq!(lead.state_and_holder(&id), "working rev");
    lead.pass_time(15 * MINUTE);
    wait_until("that time is up", || {
        lead.state_and_holder(&id) == "stuck rev"
    });
}

#[test]
fn a_command_that_succeeds_and_takes_no_mail_has_not_started_anyone() {
    let lead = as_lead();
    on_mail(&lead, "rev", "true");
    lead.assign("rev review");
    wait_until("it is started", || !starts(&lead).is_empty());
    lead.pass_time(2 * MINUTE);
    wait_until_told(&lead, "lead", "its mail was not taken");
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_that_hangs_is_ended_before_the_next_start() {
    let lead = as_lead();
    on_mail(
        &lead,
        "rev",
        "flock -n ../alive sh -c 'echo >>../hangs; sleep 600' || touch ../doubled",
    );
    lead.write("../hangs", "");
    lead.assign("rev review");
    wait_until("it hangs", || lead.read("../hangs").len() == 1);
    lead.pass_time(2 * MINUTE);
    wait_until_told(&lead, "lead", "its mail was not taken");
    lead.pass_time(MINUTE);
    wait_until("it hangs again", || lead.read("../hangs").len() == 2);
    lead.ok("msg stop rev");
    assert!(!lead.path("../doubled").exists());
    lead.ok("flock ../alive true");
}

#[test]
fn the_caps_on_live_agents_and_on_starts_hold_a_start_back() {
    let lead = as_lead();
    lead.ok("msg config agents.most 1 && msg config agents.starts 1");
    on_mail(&lead, "rev", "msg inbox");
    let other = lead.session("other");
    let id = lead.assign("rev review");
    wait_until_told(&lead, "lead", "agents.most");
    assert!(starts(&lead).is_empty());
    drop(other);
    wait_until("it is started", || {
        lead.state_and_holder(&id) == "working rev"
    });
    lead.assign("rev again");
    wait_until_told(&lead, "lead", "agents.starts");
    assert_eq!(starts(&lead).len(), 1);
}

#[test]
fn an_offer_starts_one_agent() {
    let lead = as_lead();
    for name in ["r1", "r2"] {
        on_mail(&lead, name, "msg inbox");
    }
    let id = lead.assign("r1,r2 --one review");
    wait_until("one has it", || {
        lead.state_and_holder(&id).starts_with("working")
    });
    assert_eq!(starts(&lead).len(), 1);
}

#[test]
fn on_mail_sets_a_command_that_agents_may_not_run_unasked_and_uninstall_removes_it() {
    let lead = as_lead();
    lead.ok("msg start rev --client codex --on-mail -- --sandbox 'read only'");
    assert_eq!(lead.ok("msg config start.rev"), "msg start rev\n");
    let definition = lead.read(".git/agent-mail/local/settings/starts/rev");
    assert!(definition.contains("\"codex\""));
    assert!(definition.contains("\"read only\""));
    let allowed = lead.read(".claude/settings.local.json");
    assert!(allowed.contains("msg assign"));
    assert!(!allowed.contains("msg start"));
    assert!(!allowed.contains("msg config"));
    lead.run("msg start human --on-mail").fails("human");
    let _bob = lead.session("bob");
    lead.run("msg start bob").fails("has a live session");
    lead.run("msg uninstall")
        .ok()
        .stdout_has("removed start.rev");
}

#[test]
fn a_client_that_ends_at_once_is_reported_with_its_stderr() {
    let lead = as_lead();
    lead.write(
        "../bin/claude",
        "#!/bin/sh\necho 'please log in' >&2\nexit 1\n",
    );
    lead.ok("chmod +x ../bin/claude");
    lead.with_programs(&lead.path("../bin"))
        .run("msg start rev")
        .fails("please log in");
}
