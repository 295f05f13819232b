//! The public API, through the example that is built on it.

use crate::sandbox::{Place, bin_dir, each, until};

use super::next_id;

#[test]
fn the_example_orchestrator_reports_progress_and_obeys_pause_and_resume() {
    let example = bin_dir().join("examples/orchestrator");
    assert!(example.exists(), "`cargo test` builds it, and so does `cargo build --examples`");
    let project = Place::project();
    let bob = project.named("bob");
    let lead = project.start(&format!("'{}' bob first second", example.display()));
    let first = next_id(&bob);
    project.ok(&format!("msg signal lead pause && msg reply {first} 'one done' --as bob"));
    until("it pauses", || project.ok("msg who").contains("[50%] paused"));
    assert!(project.pending("bob").is_empty());

    project.ok("msg signal lead resume");
    bob.ok(&format!("msg reply {} 'two done'", next_id(&bob)));
    lead.finish().ok().prints("bob: one done").prints("bob: two done");
    assert_eq!(each(&bob.json("inbox --all"), "body"), ["first", "second"]);
    project.run("msg who").ok().prints("[100%] done");
}
