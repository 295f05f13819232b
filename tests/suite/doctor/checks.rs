//! What the doctor finds in the set-up around the mail, and whether its remedies work.

use std::fs::{self, File};

use agent_mail::Time;
use data_encoding::{BASE32_DNSSEC, BASE64_NOPAD};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::harness::{
    assert_finding, assert_finds, assert_finds_nothing, assert_mail_is_whole, project_with_mail,
    project_without_worker, two_clones,
};
use crate::sandbox::{Shell, bin_dir, pluck};

const SETTINGS: &str = ".claude/settings.local.json";

/// Writes an event to the spool, signed with this machine's key. `members` adds to the members of a
/// harmless event, or replaces them.
fn spool_event(project: &Shell, members: Value) {
    let key_file = fs::read_to_string(project.store_path("local/key")).unwrap();
    let encoded_seed = key_file.trim_start_matches("agent-mail-key-");
    let seed = BASE64_NOPAD.decode(encoded_seed.as_bytes()).unwrap();
    let key = SigningKey::from_bytes(&seed.try_into().unwrap());
    let mut event = json!({
        "kind": "left",
        "format": 1,
        "requires": [],
        "time": Time::default(),
        "clock": 1,
        "actor": "carol",
        "by": "agent",
        "machine": BASE64_NOPAD.encode(key.verifying_key().as_bytes()),
        "label": "fast",
        "nonce": "0",
    });
    event
        .as_object_mut()
        .unwrap()
        .extend(members.as_object().unwrap().clone());
    let signed = format!("{},\n", event.to_string().trim_end_matches('}'));
    let bytes = format!(
        "{signed}  \"sig\": \"{}\"\n}}\n",
        BASE64_NOPAD.encode(&key.sign(signed.as_bytes()).to_bytes())
    );
    let id = BASE32_DNSSEC.encode(&Sha256::digest(&bytes)[..20]);
    fs::write(project.store_path(&format!("spool/new/{id}.json")), bytes).unwrap();
}

#[test]
fn a_sound_project_passes_every_check() {
    let project = project_with_mail();
    assert_finds_nothing(&project);
    let checks = "settings hooks clients path versions failures ownership disk locks spool \
                  history held damage clock remote links landing";
    assert_eq!(pluck(&project.json("doctor"), "check").join(" "), checks);
    let events = project
        .ok("git -C .agent-mail ls-tree -r HEAD")
        .lines()
        .count();
    project
        .run("msg doctor")
        .ok()
        .stdout_has(&format!("{events} events with a good id and signature"));
    assert_eq!(project.run("msg doctor --repair").ok().stderr, "");
    assert_mail_is_whole(&project);
}

#[test]
fn broken_settings_and_a_damaged_key_are_faults() {
    let project = project_without_worker();
    project.write(
        ".git/agent-mail/local/settings/config.toml",
        "retention = 'soon'\n",
    );
    assert_finds(
        &project,
        "fault",
        "settings",
        "not a duration",
        "msg config",
    );
    project.ok(
        "rm .git/agent-mail/local/settings/config.toml && echo torn > .git/agent-mail/local/key",
    );
    assert_finds(&project, "fault", "settings", "key", "msg init");
    project.ok("rm .git/agent-mail/local/key && msg init");
    assert_finds_nothing(&project);
}

#[test]
fn hooks_that_cannot_run_are_faults_which_init_mends() {
    let project = project_without_worker();
    let installed = project.read(SETTINGS);
    let moved = installed.replace(bin_dir().to_str().unwrap(), "/moved/away");
    let lacking = installed.replace("\"Stop\"", "\"Other\"");
    for (settings, detail) in [
        ("{}", "no client has"),
        (&moved, "cannot be run"),
        (&lacking, "lacks the hook for Stop"),
    ] {
        project.write(SETTINGS, settings);
        assert_finds(&project, "fault", "hooks", detail, "msg init");
        project.ok("msg init");
        assert_finds_nothing(&project);
    }
    project.write(
        SETTINGS,
        installed.replacen('{', "{\"disableAllHooks\": true,", 1),
    );
    assert_finds(
        &project,
        "fault",
        "hooks",
        "turns all hooks off",
        "remove disableAllHooks",
    );
    project.write(SETTINGS, &installed[..40]);
    assert_finds(&project, "fault", "hooks", "not valid JSON", "mend it");
}

#[test]
fn msg_must_be_on_path() {
    let project = project_without_worker();
    let folder = bin_dir().to_str().unwrap();
    project.ok("mkdir ../tools && ln -s \"$(command -v git)\" ../tools/git");
    let doctor = || project.run(&format!("PATH=$PWD/../tools '{folder}/msg' doctor --json"));
    assert_finding(doctor(), "fault", "path", "not on PATH", folder);
    project.write("../tools/msg", "");
    assert_finding(doctor(), "warning", "path", "another msg", folder);
}

#[test]
fn a_hook_failure_is_reported_for_a_day() {
    let project = project_without_worker();
    project.write(
        ".git/agent-mail/local/hook.log",
        "2020-01-01T00:00:00.000Z hook: long ago\n",
    );
    assert_finds_nothing(&project);
    project.run_with_stdin("hook-prompt", "not JSON").ok();
    assert_finds(
        &project,
        "warning",
        "failures",
        "1 failure in the last day",
        "hook.log",
    );
}

#[test]
fn the_store_must_be_ours_and_its_key_private() {
    let project = project_without_worker();
    project.ok("chmod 644 .git/agent-mail/local/key");
    assert_finds(
        &project,
        "warning",
        "ownership",
        "can read this machine's key",
        "chmod 600",
    );
    // Only root can give a file away.
    if std::os::unix::fs::chown(project.store_path("local/key"), Some(12345), None).is_ok() {
        assert_finds(
            &project,
            "fault",
            "ownership",
            "belongs to user 12345",
            "chown -R",
        );
    }
}

#[test]
fn a_stuck_lock_is_a_fault_until_its_holder_lets_go() {
    let project = project_without_worker();
    let lock = File::open(project.store_path("local/locks/store")).unwrap();
    lock.lock().unwrap();
    spool_event(&project, json!({}));
    let output = project
        .run("msg doctor --json")
        .stdout_has("events wait to be committed");
    assert_finding(
        output,
        "fault",
        "locks",
        "holds the store lock",
        "wait for it",
    );
    lock.unlock().unwrap();
    assert_finds_nothing(&project);
    assert_eq!(project.ok("ls .git/agent-mail/spool/new"), "");
}

#[test]
fn an_old_lock_of_gits_is_named_and_left_alone() {
    let project = project_without_worker();
    project.ok("touch .git/index.lock");
    assert_finds_nothing(&project);
    project.ok("touch -t 202001010000 .git/index.lock && msg doctor --repair");
    assert_finds(
        &project,
        "warning",
        "locks",
        ".git/index.lock",
        "if no git is running",
    );
}

#[test]
fn unpushed_mail_is_a_warning_and_a_lost_remote_a_fault() {
    let (ours, _) = two_clones();
    assert_finds_nothing(&ours);
    ours.send("bob hello --as bob");
    assert_finds(
        &ours,
        "warning",
        "remote",
        "1 event not yet pushed",
        "msg sync",
    );
    ours.ok("mv ../remote.git ../away.git");
    assert_finds(
        &ours,
        "fault",
        "remote",
        "cannot reach origin",
        "nothing is lost",
    );
    ours.run("msg sync").exits(1);
    ours.ok("mv ../away.git ../remote.git");
    assert_finds(&ours, "fault", "remote", "the last sync failed", "msg sync");
    ours.ok("msg sync && { rm .git/hooks/reference-transaction || \
         git config --remove-section hook.agent-mail; }");
    assert_finds(&ours, "warning", "remote", "our git hook", "msg init");
    ours.ok("msg init");
    assert_finds_nothing(&ours);
}

#[test]
fn held_events_are_counted_with_their_reason() {
    let (ours, theirs) = two_clones();
    theirs.ok("msg send bob hello --as carol --sync");
    let public_key =
        theirs.ok("git -C .agent-mail grep -h -A9 hello HEAD | grep machine | cut -d'\"' -f4");
    let digest = Sha256::digest(public_key.trim());
    let fingerprint = &BASE32_DNSSEC.encode(&digest[..20])[..20];
    ours.ok(&format!("msg sync && msg trust block {fingerprint} --past"));
    assert_finds(
        &ours,
        "warning",
        "held",
        "its machine is blocked",
        "msg trust",
    );
    spool_event(&ours, json!({ "requires": ["telepathy"] }));
    assert_finds(
        &ours,
        "warning",
        "held",
        "1 event held back: it requires the feature \"telepathy\"",
        "upgrade",
    );
}

#[test]
fn an_event_from_the_future_shows_a_wrong_clock() {
    let project = project_without_worker();
    spool_event(&project, json!({ "time": "2999-01-01T00:00:00.000Z" }));
    assert_finds(&project, "warning", "clock", "from now", "set its clock");
}
