//! What `msg doctor` finds, the remedies that it gives, and what `--repair` mends.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use agent_mail::Time;
use data_encoding::{BASE32_DNSSEC, BASE64_NOPAD};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::sandbox::{Place, Ran, bin_dir, each};

const SETTINGS: &str = ".claude/settings.local.json";

/// Asserts a finding, and the exit code that goes with its level.
#[track_caller]
fn assert_finding(ran: Ran, level: &str, check: &str, detail: &str, remedy: &str) {
    let findings = ran.exits(i32::from(level == "fault")).json();
    let has =
        |it: &Value, key: &str, text: &str| it[key].as_str().is_some_and(|it| it.contains(text));
    let fits = |it: &Value| {
        it["level"] == level
            && it["check"] == check
            && has(it, "detail", detail)
            && has(it, "remedy", remedy)
    };
    assert!(
        findings.as_array().unwrap().iter().any(fits),
        "{findings:#}"
    );
}

#[track_caller]
fn finds(project: &Place, level: &str, check: &str, detail: &str, remedy: &str) {
    assert_finding(
        project.run("msg doctor --json"),
        level,
        check,
        detail,
        remedy,
    );
}

#[track_caller]
fn finds_nothing(project: &Place) {
    let findings = project.json("doctor");
    assert!(
        each(&findings, "level").iter().all(|level| level == "ok"),
        "{findings:#}"
    );
}

/// No background process runs there, so damage stays until the test has looked at it.
fn quiet(place: Place) -> Place {
    place.with_env("SANDBOX_RUNTIME", "1")
}

fn project() -> Place {
    let project = quiet(Place::repository());
    project.ok("msg init && msg join alice && msg join bob");
    project
}

/// Bob has read one message. Of the two that wait, only the first is repacked.
fn project_with_mail() -> Place {
    let project = project();
    project.ok("msg send bob seen && msg inbox --as bob && msg send bob packed && msg gc && msg send bob recent");
    project
}

#[track_caller]
fn assert_mail_is_whole(project: &Place) {
    project.assert_healthy();
    assert_eq!(project.pending("bob"), ["packed", "recent"]);
    let stored = project
        .ok("git -C .agent-mail fsck >&2 && git -C .agent-mail grep -h '\"body\"' HEAD | sort");
    assert_eq!(
        stored,
        ["packed", "recent", "seen"]
            .map(|body| format!("  \"body\": \"{body}\",\n"))
            .concat()
    );
    project.ok("msg send bob next && msg gc && msg doctor");
}

fn two_clones() -> (Place, Place) {
    let remote = quiet(Place::remote());
    let (ours, theirs) = (remote.clone_as("ours"), remote.clone_as("theirs"));
    ours.ok("msg init --remote origin && msg config sync.auto false && msg join bob && msg sync");
    theirs.ok("msg init && msg config sync.auto false");
    (ours, theirs)
}

/// Leaves in the spool an event that this machine has signed, with any members at all.
fn spool_event(project: &Place, members: Value) {
    let seed = BASE64_NOPAD
        .decode(&fs::read(project.store("local/key")).unwrap())
        .unwrap();
    let key = SigningKey::from_bytes(&seed.try_into().unwrap());
    let mut event = json!({
        "kind": "left", "format": 1, "requires": [], "time": Time::default(), "clock": 1, "actor": "carol",
        "by": "agent", "machine": BASE64_NOPAD.encode(key.verifying_key().as_bytes()), "label": "fast", "nonce": "0",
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
    fs::write(project.store(&format!("spool/new/{id}.json")), bytes).unwrap();
}

fn only_file(project: &Place, pattern: &str) -> PathBuf {
    project.path(project.ok(&format!("ls .git/agent-mail/{pattern}")).trim())
}

fn rewrite(path: &PathBuf, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::set_permissions(path, fs::Permissions::from_mode(0o644)).unwrap();
    fs::write(path, bytes).unwrap();
}

/// Commits what `edit` does to `$file`, the event with the body "packed", and pushes it to a repository.
fn tamper(project: &Place, repository: &str, edit: &str) -> String {
    let commit = project.ok(&format!(
        "git clone -q -b agent-mail {repository} ../tampered && cd ../tampered && \
         file=$(git grep -l '\"packed\"') && {edit} && git add -A && git commit -qm tidy && git push -q && \
         git rev-parse --short HEAD"
    ));
    commit.trim().to_owned()
}

#[test]
fn a_sound_project_passes_every_check() {
    let project = project_with_mail();
    finds_nothing(&project);
    let checks = "settings hooks clients path versions failures ownership disk locks spool history held damage clock remote links";
    assert_eq!(each(&project.json("doctor"), "check").join(" "), checks);
    let events = project
        .ok("git -C .agent-mail ls-tree -r HEAD")
        .lines()
        .count();
    project
        .run("msg doctor")
        .ok()
        .prints(&format!("{events} events with a good id and signature"));
    assert_eq!(project.run("msg doctor --repair").ok().stderr, "");
    assert_mail_is_whole(&project);
}

#[test]
fn broken_settings_and_a_damaged_key_are_faults() {
    let project = project();
    project.write(
        ".git/agent-mail/local/settings/config.toml",
        "retention = 'soon'\n",
    );
    finds(
        &project,
        "fault",
        "settings",
        "not a duration",
        "msg config",
    );
    project.ok(
        "rm .git/agent-mail/local/settings/config.toml && echo torn > .git/agent-mail/local/key",
    );
    finds(&project, "fault", "settings", "key", "msg init");
    project.ok("rm .git/agent-mail/local/key && msg init");
    finds_nothing(&project);
}

#[test]
fn hooks_that_cannot_run_are_faults_which_init_mends() {
    let project = project();
    let installed = project.read(SETTINGS);
    let moved = installed.replace(bin_dir().to_str().unwrap(), "/moved/away");
    let lacking = installed.replace("\"Stop\"", "\"Other\"");
    for (settings, detail) in [
        ("{}", "no client has"),
        (&moved, "cannot be run"),
        (&lacking, "lacks the hook for Stop"),
    ] {
        project.write(SETTINGS, settings);
        finds(&project, "fault", "hooks", detail, "msg init");
        project.ok("msg init");
        finds_nothing(&project);
    }
    project.write(
        SETTINGS,
        installed.replacen('{', "{\"disableAllHooks\": true,", 1),
    );
    finds(
        &project,
        "fault",
        "hooks",
        "turns all hooks off",
        "remove disableAllHooks",
    );
    project.write(SETTINGS, &installed[..40]);
    finds(&project, "fault", "hooks", "not valid JSON", "mend it");
}

#[test]
fn msg_must_be_on_path() {
    let (project, folder) = (project(), bin_dir().to_str().unwrap());
    project.ok("mkdir ../tools && ln -s \"$(command -v git)\" ../tools/git");
    let doctor = || project.run(&format!("PATH=$PWD/../tools '{folder}/msg' doctor --json"));
    assert_finding(doctor(), "fault", "path", "not on PATH", folder);
    project.write("../tools/msg", "");
    assert_finding(doctor(), "warning", "path", "another msg", folder);
}

#[test]
fn a_hook_failure_is_reported_for_a_day() {
    let project = project();
    project.write(
        ".git/agent-mail/local/hook.log",
        "2020-01-01T00:00:00.000Z hook: long ago\n",
    );
    finds_nothing(&project);
    project.feed("hook-prompt", "not JSON").ok();
    finds(
        &project,
        "warning",
        "failures",
        "1 failure in the last day",
        "hook.log",
    );
}

#[test]
fn the_store_must_be_ours_and_its_key_private() {
    let project = project();
    project.ok("chmod 644 .git/agent-mail/local/key");
    finds(
        &project,
        "warning",
        "ownership",
        "can read this machine's key",
        "chmod 600",
    );
    // Only root can give a file away.
    if std::os::unix::fs::chown(project.store("local/key"), Some(12345), None).is_ok() {
        finds(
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
    let project = project();
    let lock = File::open(project.store("local/locks/store")).unwrap();
    lock.lock().unwrap();
    spool_event(&project, json!({}));
    let ran = project
        .run("msg doctor --json")
        .prints("events wait to be committed");
    assert_finding(ran, "fault", "locks", "holds the store lock", "wait for it");
    lock.unlock().unwrap();
    finds_nothing(&project);
    assert_eq!(project.ok("ls .git/agent-mail/spool/new"), "");
}

#[test]
fn an_old_lock_of_gits_is_named_and_left_alone() {
    let project = project();
    project.ok("touch .git/index.lock");
    finds_nothing(&project);
    project.ok("touch -t 202001010000 .git/index.lock && msg doctor --repair");
    finds(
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
    finds_nothing(&ours);
    ours.send("bob hello --as bob");
    finds(
        &ours,
        "warning",
        "remote",
        "1 event not yet pushed",
        "msg sync",
    );
    ours.ok("mv ../remote.git ../away.git");
    finds(
        &ours,
        "fault",
        "remote",
        "cannot reach origin",
        "nothing is lost",
    );
    ours.run("msg sync").exits(1);
    ours.ok("mv ../away.git ../remote.git");
    finds(&ours, "fault", "remote", "the last sync failed", "msg sync");
    ours.ok("msg sync && { rm .git/hooks/reference-transaction || git config --remove-section hook.agent-mail; }");
    finds(&ours, "warning", "remote", "our git hook", "msg init");
    ours.ok("msg init");
    finds_nothing(&ours);
}

#[test]
fn held_events_are_counted_with_their_reason() {
    let (ours, theirs) = two_clones();
    theirs.ok("msg send bob hello --as carol --sync");
    let fingerprint = &Sha256::digest(
        theirs
            .ok("git -C .agent-mail grep -h -A9 hello HEAD | grep machine | cut -d'\"' -f4")
            .trim(),
    );
    ours.ok(&format!(
        "msg sync && msg trust block {}",
        &BASE32_DNSSEC.encode(&fingerprint[..20])[..20]
    ));
    finds(
        &ours,
        "warning",
        "held",
        "its machine is blocked",
        "msg trust",
    );
    spool_event(&ours, json!({ "requires": ["telepathy"] }));
    finds(
        &ours,
        "warning",
        "held",
        "1 event held back: it requires the feature \"telepathy\"",
        "upgrade",
    );
}

#[test]
fn an_event_from_the_future_shows_a_wrong_clock() {
    let project = project();
    spool_event(&project, json!({ "time": "2999-01-01T00:00:00.000Z" }));
    finds(&project, "warning", "clock", "from now", "set its clock");
}

#[test]
fn a_damaged_spool_file_is_set_aside_and_stops_nothing() {
    let project = project_with_mail();
    let forged = project
        .ok("cat $(grep -l recent .git/agent-mail/spool/kept/*)")
        .replace("recent", "forged");
    let damaged = [
        ("empty", "", "not an event"),
        ("torn", &forged[..90], "not an event"),
        ("forged", &forged, "signature"),
    ];
    damaged.iter().for_each(|(name, text, _)| {
        project.write(&format!(".git/agent-mail/spool/new/{name}.json"), text)
    });
    fs::create_dir(project.store("spool/new/folder.json")).unwrap();
    project.send("alice hello");
    assert_eq!(project.pending("alice"), ["hello"]);
    assert_eq!(project.pending("bob"), ["packed", "recent"]);
    for (name, text, why) in damaged {
        let note = fs::read_to_string(only_file(
            &project,
            &format!("local/damaged/*-{name}.json.why"),
        ))
        .unwrap();
        assert!(note.contains(why), "{note}");
        finds(&project, "warning", "damage", &note, "local/damaged");
        assert_eq!(
            fs::read_to_string(only_file(&project, &format!("local/damaged/*-{name}.json")))
                .unwrap(),
            text
        );
    }
    project.ok("rm -r .git/agent-mail/local/damaged");
    finds_nothing(&project);
}

#[test]
fn repair_restores_the_newest_commit_whatever_became_of_its_files() {
    for file in ["pack", "idx"] {
        for damage in [
            "rm -f $path && : > $path",
            "rm -f $path",
            "chmod u+w $path && dd if=/dev/null of=$path bs=1 seek=1100",
        ] {
            let project = project_with_mail();
            let path = only_file(&project, &format!("repo/objects/pack/raw-*.{file}"));
            project.ok(&format!("path='{}' && {damage}", path.display()));
            finds(&project, "fault", "history", "", "msg doctor --repair");
            project
                .run("msg doctor --repair")
                .ok()
                .says("rebuilt the mail branch");
            assert_mail_is_whole(&project);
        }
    }
}

#[test]
fn a_repack_that_meets_a_damaged_commit_has_the_next_command_heal_it() {
    let project = project_with_mail();
    let pack = only_file(&project, "repo/objects/pack/raw-*.pack");
    project.ok("msg send alice later");
    rewrite(&pack, |bytes| bytes.truncate(100));
    project.run("msg gc").exits(1);
    project.ok("msg who && msg gc && git -C .agent-mail fsck");
    project
        .run("git -C .agent-mail log")
        .prints("bob: recent")
        .prints("alice: later");
}

#[test]
fn repair_rebuilds_a_damaged_pack_from_the_index() {
    let flip: fn(&mut Vec<u8>) = |bytes| {
        bytes
            .iter_mut()
            .skip(40)
            .step_by(500)
            .for_each(|byte| *byte ^= 0xff)
    };
    for (file, damage) in [
        ("pack", flip),
        ("pack", |bytes| bytes.truncate(100)),
        ("idx", Vec::clear),
    ] {
        let project = project_with_mail();
        rewrite(
            &only_file(&project, &format!("repo/objects/pack/pack-*.{file}")),
            damage,
        );
        project.ok("rm -r .agent-mail");
        finds(&project, "fault", "history", "", "msg doctor --repair");
        project.run("msg doctor --repair").ok().says("set aside");
        assert_mail_is_whole(&project);
    }
}

#[test]
fn repair_rebuilds_whatever_one_part_is_deleted_or_overwritten() {
    for damage in [
        "rm local/index.sqlite3*",
        "rm local/index.sqlite3-wal",
        "for file in local/index.sqlite3*; do yes | head -c 9000 > $file; done",
        "rm -r local/inbox",
        "rm -r local/inbox/bob",
        "for file in local/inbox/bob/*; do echo torn > $file; done",
        "rm -r spool/kept",
        "rm -rf repo",
        ": > repo/refs/heads/agent-mail",
        "rm repo/HEAD && echo '[' > repo/config",
    ] {
        let project = project_with_mail();
        project.ok(&format!(
            "cd .git/agent-mail && {damage} && cd ../.. && msg doctor --repair"
        ));
        assert_mail_is_whole(&project);
    }
}

#[test]
fn mail_that_is_missing_from_its_inbox_is_a_fault() {
    let project = project_with_mail();
    project.ok("rm -r .git/agent-mail/local/inbox/bob");
    finds(
        &project,
        "fault",
        "history",
        "missing from bob's inbox",
        "msg doctor --repair",
    );
}

#[test]
fn a_flipped_bit_in_the_index_never_enters_history() {
    for garbled in ["'\"packed\"', '\"pecked\"'", "'{', '['"] {
        let project = project_with_mail();
        let index = rusqlite::Connection::open(project.store("local/index.sqlite3")).unwrap();
        index
            .execute(
                &format!("UPDATE events SET bytes = CAST(replace(bytes, {garbled}) AS BLOB)"),
                [],
            )
            .unwrap();
        drop(index);
        project.ok("msg doctor --repair");
        assert_mail_is_whole(&project);
    }
}

#[test]
fn a_commit_on_the_remote_that_changed_or_removed_an_event_is_reported() {
    for (edit, verb) in [("echo >> $file", "changed"), ("rm $file", "removed")] {
        let (ours, _) = two_clones();
        let id = ours.send("bob packed --sync");
        let commit = tamper(&ours, "../remote.git", edit);
        ours.ok("msg sync");
        finds(
            &ours,
            "fault",
            "history",
            &format!("commit {commit} {verb} event {}", &id[..8]),
            "original is kept",
        );
        assert_eq!(ours.pending("bob"), ["packed"]);
    }
}

#[test]
fn repair_restores_an_event_that_a_local_commit_changed_and_still_reports_it() {
    for (edit, verb) in [
        ("echo >> $file && echo junk > notes", "changed"),
        ("rm $file", "removed"),
    ] {
        let project = project_with_mail();
        let commit = tamper(&project, ".git/agent-mail/repo", edit);
        finds(
            &project,
            "fault",
            "history",
            &format!("commit {commit} {verb}"),
            "original is kept",
        );
        let findings = project.run("msg doctor --repair --json").exits(1).json();
        let faults: Vec<_> = findings
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["level"] == "fault")
            .collect();
        assert!(
            matches!(faults[..], [it] if it["detail"].to_string().contains(&commit)),
            "{faults:?}"
        );
        assert_eq!(project.pending("bob"), ["packed", "recent"]);
    }
}

#[test]
fn repair_restores_what_a_reset_took_off_the_branch() {
    let project = project_with_mail();
    project.ok("msg gc && git -C .agent-mail update-ref HEAD HEAD~2");
    finds(
        &project,
        "fault",
        "history",
        "is not on the mail branch",
        "msg doctor --repair",
    );
    project.ok("msg doctor --repair");
    assert_mail_is_whole(&project);
}

#[test]
fn gc_clears_what_killed_processes_left_and_no_fresh_draft() {
    let project = project_with_mail();
    let pack = only_file(&project, "repo/objects/pack/pack-*.pack");
    let old = [
        pack.with_extension("keep"),
        pack.with_file_name("pack-0.pack"),
        project.store("spool/new/.old.tmp"),
    ];
    let (in_checkout, fresh) = (
        project.path(".agent-mail/events/.old.tmp"),
        project.store("spool/new/.fresh.tmp"),
    );
    for path in old.iter().chain([&in_checkout]) {
        File::create(path)
            .unwrap()
            .set_modified(std::time::UNIX_EPOCH)
            .unwrap();
    }
    File::create(&fresh).unwrap();
    project.ok("msg gc");
    assert_eq!(
        old.iter()
            .chain([&in_checkout, &fresh])
            .filter(|path| path.exists())
            .collect::<Vec<_>>(),
        [&fresh]
    );
    assert_mail_is_whole(&project);
}
