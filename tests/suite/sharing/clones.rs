//! Clones and remotes of every kind.

use super::pair;
use crate::sandbox::Place;

#[test]
fn narrow_and_reftable_clones_get_mail_by_plain_pull() {
    let (remote, here, _there) = pair();
    remote.ok("git config uploadpack.allowFilter true");
    let mut kinds =
        vec!["--depth 1", "--single-branch", "--filter=blob:none", "--filter=tree:0", "--depth 1 --no-single-branch"];
    kinds.extend(
        remote.run("git init -q --ref-format=reftable ../probe").stderr.is_empty().then_some("--ref-format=reftable"),
    );
    for (n, kind) in kinds.iter().enumerate() {
        remote.ok(&format!("git clone -q {kind} \"file://$PWD\" ../narrow{n}"));
        let narrow = remote.at(&format!("../narrow{n}"));
        narrow.ok("msg init");
        let reader = narrow.session(&format!("reader{n}"));
        here.ok(&format!("msg send reader{n} --new one && msg send reader{n} --new two && git push -q"));
        narrow.ok("git pull -q");
        assert_eq!(reader.prompt().bodies(), ["one", "two"], "{kind}");
        reader.ok(&format!("msg send alice 'back {n}' && git push -q"));
        here.ok("git pull -q");
        assert_eq!(here.pending("alice").len(), n + 1, "{kind}");
        narrow.assert_healthy();
    }
}

#[test]
fn a_sha256_remote_points_to_track_and_that_works() {
    let seed = Place::empty().at("seed");
    seed.ok("git init -q --object-format=sha256 && git commit -q --allow-empty -m start && git clone -q --bare . ../remote.git");
    let remote = seed.at("../remote.git");
    let (here, there) = (remote.clone_as("here"), remote.clone_as("there"));
    here.run("msg init --remote origin").ok().says("--track");
    here.ok("msg init --track && msg send bob --new hi && git push -q");
    there.ok("msg init --track && git pull -q");
    assert_eq!(there.pending("bob"), ["hi"]);
}

#[test]
fn a_copied_project_folder_does_no_harm() {
    let (_remote, here, there) = pair();
    let alice = here.session("alice");
    here.ok("msg send alice before && cp -a ../here ../copy");
    let copy = here.at("../copy");
    copy.ok("msg send bob 'from the copy' && msg sync");
    here.ok("msg send bob 'from the original' && msg sync");
    assert_eq!(copy.named("alice").client(&[]).hook("SessionStart").bodies(), ["before"]);
    assert_eq!(alice.prompt().bodies(), ["before"]);
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["from the copy", "from the original"]);
    assert!(!copy.ok("git -C .agent-mail log").contains("from the original"));
}

#[test]
fn a_name_that_is_live_on_two_machines_gets_its_mail_on_each_until_a_receipt_arrives() {
    let (_remote, here, there) = pair();
    let (near, far) = (here.session("bob"), there.session("bob"));
    here.ok("msg send bob both && msg sync");
    there.ok("msg sync");
    assert!(near.prompt().bodies() == ["both"] && far.prompt().bodies() == ["both"]);
    here.send("bob once");
    assert_eq!(near.prompt().bodies(), ["once"]);
    here.ok("msg sync");
    there.ok("msg sync");
    assert!(far.prompt().json.is_null());
}
