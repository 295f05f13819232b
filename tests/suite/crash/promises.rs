//! One sweep for each scene, and the cases that a sweep cannot reach.

use std::path::Path;

use super::disk::Loss;
use super::recording::Recording;
use super::scene::{self, Scene};
use super::step::Operation;
use super::sweep::Sweep;

/// Crashes the scene at each step. First it asserts that the tracer has seen the `expected_steps`,
/// each an operation and a part of its path, so that a blind tracer cannot pass.
#[track_caller]
fn sweep(scene: Scene, expected_steps: &[(Operation, &str)]) {
    let recording = Recording::of(scene);
    for (operation, path) in expected_steps {
        let is_seen = recording
            .steps
            .iter()
            .any(|step| step.operation == *operation && step.path.to_string_lossy().contains(path));
        assert!(is_seen, "no step does {operation:?} on {path}");
    }
    Sweep::new(recording).run();
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn send_survives_a_crash_at_any_step() {
    sweep(
        Scene::send(),
        &[
            (Operation::Sync, "spool/new"),
            (Operation::Write, "repo/objects"),
            (Operation::Write, "index.sqlite3-wal"),
        ],
    );
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn a_send_with_an_attachment_survives_a_crash_at_any_step() {
    sweep(
        Scene::attach(),
        &[
            (Operation::Write, "local/uploads"),
            (Operation::Write, "repo/objects"),
        ],
    );
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn delivery_survives_a_crash_at_any_step() {
    sweep(
        Scene::delivery(),
        &[
            (Operation::Write, "stdout"),
            (Operation::Remove, "inbox/bob"),
            (Operation::Write, "repo/objects"),
        ],
    );
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn commit_survives_a_crash_at_any_step() {
    sweep(
        Scene::commit(),
        &[
            (Operation::Rename, ".git/index"),
            (Operation::Rename, ".git/refs/heads/main"),
        ],
    );
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn sync_survives_a_crash_at_any_step() {
    sweep(
        Scene::sync(),
        &[
            (Operation::Rename, "refs/incoming/remote"),
            (Operation::Create, "inbox/bob"),
        ],
    );
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn a_change_of_key_survives_a_crash_at_any_step() {
    sweep(
        Scene::change_of_key(),
        &[
            (Operation::Rename, "settings/sealed.json"),
            (Operation::Rename, "refs/incoming/sealed/branch"),
        ],
    );
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn pull_survives_a_crash_at_any_step() {
    sweep(
        Scene::pull(),
        &[
            (Operation::Rename, "refs/incoming/pulled"),
            (Operation::Rename, "pulled.json"),
        ],
    );
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn repack_survives_a_crash_at_any_step() {
    sweep(
        Scene::repack(),
        &[
            (Operation::Remove, "objects/pack/pack-"),
            (Operation::Remove, "spool/kept"),
        ],
    );
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn healing_survives_a_crash_at_any_step() {
    sweep(
        Scene::healing(),
        &[
            (Operation::Rename, "damaged/objects"),
            (Operation::Rename, "inbox/.boot"),
        ],
    );
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn landing_survives_a_crash_at_any_step() {
    sweep(
        Scene::landing(),
        &[
            (Operation::Rename, "landing/proofs"),
            (Operation::Rename, ".git/refs/heads/night"),
        ],
    );
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn landing_on_a_remote_survives_a_crash_at_any_step() {
    sweep(
        Scene::shared_landing(),
        &[
            (Operation::Rename, "landing/proofs"),
            (Operation::Rename, "refs/remotes/origin/night"),
        ],
    );
}

#[test]
fn commits_that_were_pushed_and_then_lost_do_not_show_twice() {
    let sweep = Sweep::new(Recording::of(Scene::sync()));
    assert_eq!(sweep.cut_power_at_the_end(Loss::Dropped), None);
}

/// A sweep cannot show this, because in a copy of the project every ref looks newly pulled.
#[test]
fn a_pull_is_imported_again_when_only_the_record_of_its_import_survives() {
    let project = Scene::pull().project;
    project.ok("cp -R .git/agent-mail ../before && msg whoami && \
         cp .git/agent-mail/local/pulled.json ../before/local");
    project.ok("rm -rf .git/agent-mail && mv ../before .git/agent-mail");
    scene::reboot(&project);

    project
        .run("echo '{}' | AGENT_MAIL_NAME=bob hook-prompt")
        .ok()
        .stdout_has(&scene::body("remote"));
}

#[test]
fn the_checks_notice_a_missing_fsync() {
    let only_folders_synced = Recording::with_lossy_disk(Scene::send(), Path::is_dir);
    assert_send_is_lost(only_folders_synced, Loss::Emptied);

    let only_files_synced = Recording::with_lossy_disk(Scene::send(), Path::is_file);
    assert_send_is_lost(only_files_synced, Loss::Dropped);
}

#[track_caller]
fn assert_send_is_lost(recording: Recording, loss: Loss) {
    let failure = Sweep::new(recording)
        .cut_power_at_the_end(loss)
        .expect("the power cut did no harm");
    assert!(
        failure.contains("the fresh message was not delivered"),
        "{failure}"
    );
}
