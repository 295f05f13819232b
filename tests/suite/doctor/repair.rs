//! Damage to the spool, the history and the index: how the doctor reports it, and what `--repair`
//! and `msg gc` mend.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::harness::{
    assert_finds, assert_finds_nothing, assert_mail_is_whole, project_with_mail, two_clones,
};
use crate::sandbox::Shell;

/// The one file in the store that a glob matches.
fn only_file(project: &Shell, pattern: &str) -> PathBuf {
    project.path(project.ok(&format!("ls .git/agent-mail/{pattern}")).trim())
}

fn rewrite(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::set_permissions(path, fs::Permissions::from_mode(0o644)).unwrap();
    fs::write(path, bytes).unwrap();
}

/// Runs the script `edit` on `$file`, which is the event with the body "packed". Commits the
/// change, pushes it to `repository`, and returns the commit's short hash.
fn tamper(project: &Shell, repository: &str, edit: &str) -> String {
    let commit = project.ok(&format!(
        "git clone -q -b agent-mail {repository} ../tampered && cd ../tampered && \
         file=$(git grep -l '\"packed\"') && {edit} && \
         git add -A && git commit -qm tidy && git push -q && git rev-parse --short HEAD"
    ));
    commit.trim().to_owned()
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
    for (name, text, _) in damaged {
        project.write(&format!(".git/agent-mail/spool/new/{name}.json"), text);
    }
    fs::create_dir(project.store_path("spool/new/folder.json")).unwrap();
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
        assert_finds(&project, "warning", "damage", &note, "local/damaged");
        assert_eq!(
            fs::read_to_string(only_file(&project, &format!("local/damaged/*-{name}.json")))
                .unwrap(),
            text
        );
    }
    project.ok("rm -r .git/agent-mail/local/damaged");
    assert_finds_nothing(&project);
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
            assert_finds(&project, "fault", "history", "", "msg doctor --repair");
            project
                .run("msg doctor --repair")
                .ok()
                .stderr_has("rebuilt the mail branch");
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
        .stdout_has("bob: recent")
        .stdout_has("alice: later");
}

/// Inverts a few bytes after the header.
fn flip_bytes(bytes: &mut [u8]) {
    for byte in bytes.iter_mut().skip(40).step_by(500) {
        *byte ^= 0xff;
    }
}

#[test]
fn repair_rebuilds_a_damaged_pack_from_the_index() {
    type Damage = fn(&mut Vec<u8>);
    let cases: [(&str, Damage); 3] = [
        ("pack", |bytes| flip_bytes(bytes)),
        ("pack", |bytes| bytes.truncate(100)),
        ("idx", Vec::clear),
    ];
    for (file, damage) in cases {
        let project = project_with_mail();
        rewrite(
            &only_file(&project, &format!("repo/objects/pack/pack-*.{file}")),
            damage,
        );
        project.ok("rm -r .agent-mail");
        assert_finds(&project, "fault", "history", "", "msg doctor --repair");
        project
            .run("msg doctor --repair")
            .ok()
            .stderr_has("set aside");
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
    assert_finds(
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
        let index = rusqlite::Connection::open(project.store_path("local/index.sqlite3")).unwrap();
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
        assert_finds(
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
        assert_finds(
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
            .filter(|finding| finding["level"] == "fault")
            .collect();
        assert_eq!(faults.len(), 1, "{faults:?}");
        assert!(
            faults[0]["detail"].to_string().contains(&commit),
            "{faults:?}"
        );
        assert_eq!(project.pending("bob"), ["packed", "recent"]);
    }
}

#[test]
fn repair_restores_what_a_reset_took_off_the_branch() {
    let project = project_with_mail();
    project.ok("msg gc && git -C .agent-mail update-ref HEAD HEAD~2");
    assert_finds(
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
fn gc_clears_what_killed_processes_left_and_no_fresh_temporary_file() {
    let project = project_with_mail();
    let pack = only_file(&project, "repo/objects/pack/pack-*.pack");
    let old = [
        pack.with_extension("keep"),
        pack.with_file_name("pack-0.pack"),
        project.store_path("spool/new/.old.tmp"),
    ];
    let in_checkout = project.path(".agent-mail/events/.old.tmp");
    let fresh = project.store_path("spool/new/.fresh.tmp");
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
