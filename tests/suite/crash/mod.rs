//! Kills, failed calls and power cuts at each I/O step of the real binaries. See `docs/durability.md`.
//!
//! Plain `cargo test` tries a sample of them, and `scripts/crash.sh` all. `CRASH_SEED=7` gives other random power cuts.
//!
//! A seccomp filter stops each process before a step, so the product has no code for faults. A step is a call that
//! creates, writes, syncs, renames or removes a file; an open or `pread` by one of our binaries; or starting `git`.
//! The remote's steps are left alone. In a power cut, what was not synced is dropped, or emptied, or cut in half, or
//! each name and file gets a fate of its own. The store then sees a new boot.
//!
//! Crashes that leave the same files, apart from random names, are checked once: by the hook and `msg doctor`, in
//! either order. Then a send, a sync and `msg gc` must work, and the remote must have each message once.
#![cfg(target_os = "linux")]

mod check;
mod disk;
mod image;
mod scene;
mod step;
mod sweep;
mod tracer;

use std::path::Path;

use disk::Loss;
use scene::Scene;
use step::Act;
use sweep::Sweep;

/// Sweeps a scene, once it is sure that these steps are among those that it sees.
#[track_caller]
fn sweep(scene: Scene, landmarks: &[(Act, &str)]) {
    let sweep = Sweep::record(scene, |_| true);
    for (act, path) in landmarks {
        let is_seen = sweep
            .steps()
            .iter()
            .any(|step| step.act == *act && step.path.to_string_lossy().contains(path));
        assert!(is_seen, "no step does {act:?} on {path}");
    }
    sweep.run();
}

#[test]
fn send_survives_a_crash_at_any_step() {
    sweep(
        Scene::send(),
        &[
            (Act::Sync, "spool/new"),
            (Act::Write, "repo/objects"),
            (Act::Write, "index.sqlite3-wal"),
        ],
    );
}

#[test]
fn a_send_with_an_attachment_survives_a_crash_at_any_step() {
    sweep(
        Scene::attach(),
        &[
            (Act::Write, "local/uploads"),
            (Act::Rename, "local/attachments"),
        ],
    );
}

#[test]
fn delivery_survives_a_crash_at_any_step() {
    sweep(
        Scene::delivery(),
        &[
            (Act::Write, "stdout"),
            (Act::Remove, "inbox/bob"),
            (Act::Write, "repo/objects"),
        ],
    );
}

#[test]
fn commit_survives_a_crash_at_any_step() {
    sweep(
        Scene::commit(),
        &[
            (Act::Rename, ".git/index"),
            (Act::Rename, ".git/refs/heads/main"),
        ],
    );
}

#[test]
fn sync_survives_a_crash_at_any_step() {
    sweep(
        Scene::sync(),
        &[
            (Act::Rename, "refs/incoming/remote"),
            (Act::Create, "inbox/bob"),
        ],
    );
}

#[test]
fn a_change_of_key_survives_a_crash_at_any_step() {
    sweep(
        Scene::change_of_key(),
        &[
            (Act::Rename, "settings/sealed.json"),
            (Act::Rename, "refs/incoming/sealed/branch"),
        ],
    );
}

#[test]
fn pull_survives_a_crash_at_any_step() {
    sweep(
        Scene::pull(),
        &[
            (Act::Rename, "refs/incoming/pulled"),
            (Act::Rename, "pulled.json"),
        ],
    );
}

#[test]
fn repack_survives_a_crash_at_any_step() {
    sweep(
        Scene::repack(),
        &[
            (Act::Remove, "objects/pack/pack-"),
            (Act::Remove, "spool/kept"),
        ],
    );
}

#[test]
fn healing_survives_a_crash_at_any_step() {
    sweep(
        Scene::healing(),
        &[
            (Act::Rename, "damaged/objects"),
            (Act::Rename, "inbox/.boot"),
        ],
    );
}

#[test]
fn commits_that_were_pushed_and_then_lost_do_not_show_twice() {
    assert_eq!(
        Sweep::record(Scene::sync(), |_| true).cut_at_the_end(Loss::Dropped),
        None
    );
}

/// The sweep cannot show this, since in a copy of the project every ref looks newly pulled.
#[test]
fn a_pull_is_taken_in_again_when_only_the_note_of_it_survives() {
    let project = Scene::pull().project;
    project.ok("cp -R .git/agent-mail ../before && msg whoami && cp .git/agent-mail/local/pulled.json ../before/local");
    project.ok("rm -rf .git/agent-mail && mv ../before .git/agent-mail");
    scene::reboot(&project);
    project
        .run("echo '{}' | AGENT_MAIL_NAME=bob hook-prompt")
        .ok()
        .prints(&scene::body("remote"));
}

#[test]
fn the_checks_notice_a_missing_fsync() {
    let cut = |scene, is_heeded: fn(&Path) -> bool, loss| {
        Sweep::record(scene, is_heeded)
            .cut_at_the_end(loss)
            .expect("the power cut did no harm")
    };
    for failure in [
        cut(Scene::send(), Path::is_dir, Loss::Emptied),
        cut(Scene::send(), Path::is_file, Loss::Dropped),
    ] {
        assert!(
            failure.contains("the fresh message was not delivered"),
            "{failure}"
        );
    }
}
