//! The shortest path through the product.

use crate::sandbox::{Answer, Place, Ran, Session, until};

#[test]
fn mail_reaches_the_next_prompt_and_git_log() {
    let project = Place::project();
    let (alice, bob): (Session, Session) = (project.session("alice"), project.session("bob"));
    let id = alice.send("bob 'Please review src/auth.rs'");
    let answer: Answer = bob.prompt();
    assert_eq!(answer.bodies(), ["Please review src/auth.rs"]);
    assert!(bob.prompt().json.is_null());
    until("the receipt is committed", || project.ok("git -C .agent-mail log").contains("to bob"));
    assert_eq!(project.statuses(&id), ["delivered"]);
    let ran: Ran = project.on_terminal("msg whoami --json", "");
    assert_eq!(ran.json()["by"], "person");
    project.assert_healthy();
}
