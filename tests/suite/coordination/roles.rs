//! The policy on who may send what to whom.

use crate::sandbox::{Shell, pluck};

#[test]
fn only_an_orchestrator_signals_and_workers_write_only_to_it() {
    let project = Shell::project();
    project.ok(
        "msg join lead --role orchestrator && msg join alice --role worker && \
         msg join bob --role worker",
    );
    project.ok(
        "msg config policy.worker 'any except signal to orchestrator' && \
         msg config policy.orchestrator 'any to any'",
    );
    project.ok(
        "msg signal bob pause --as lead && msg send lead hi --as bob && msg send human hi --as bob",
    );
    project
        .run("msg send lead,alice psst --as bob")
        .fails("does not let bob (worker) send a notification to alice");
    project
        .run("msg signal lead abort --as bob")
        .fails("policy");
    assert_eq!(project.pending("lead"), ["hi"]);
    project
        .run("msg config policy.worker 'letters to lead'")
        .fails("not a message type");
}

#[test]
fn no_policy_keeps_an_agent_from_answering_a_person() {
    let project = Shell::project();
    let id = project.send("bob --type request 'how far?'");
    project.ok(&format!(
        "msg config policy.default nothing && msg reply {id} 'half way' --as bob"
    ));
    assert_eq!(pluck(&project.json("inbox"), "body"), ["half way"]);
}
