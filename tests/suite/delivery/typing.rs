//! Only a prompt that a person has typed ends a pause.

use serde_json::json;

use super::harness::{alice_and_bob, hook_of_client, state_of, with_bob_in_client};
use crate::sandbox::{MINUTE, Shell};

#[test]
fn a_prompt_that_claude_code_writes_or_passes_on_leaves_the_pause() {
    let (alice, bob) = alice_and_bob();
    alice.ok("msg signal bob pause");
    let after_limit = "Your claude.ai usage limit has reset. Continue the task you were working on \
                       when the limit was reached; do not repeat work that is already complete.";

    for members in [
        json!({ "prompt": after_limit }),
        json!({ "prompt": "<teammate-message from=\"carol\">go on</teammate-message>" }),
        json!({ "prompt": "go on", "source": "loop_wakeup" }),
    ] {
        bob.hook_with("UserPromptSubmit", members.clone());
        assert!(bob.before_tool().denial().is_some(), "{members}");
    }

    bob.prompt();
    assert!(bob.before_tool().is_silent());
}

#[test]
fn a_client_that_reads_a_pipe_is_headless() {
    for (client, prompt, finish) in [
        ("copilot", "UserPromptSubmit", "Stop"),
        ("gemini", "BeforeAgent", "AfterAgent"),
        ("qwen", "UserPromptSubmit", "Stop"),
    ] {
        let project = Shell::project();
        let piped = project.start_client(&[]);
        let pid: u32 = piped.ok("echo $CLAUDE_PID").trim().parse().unwrap();
        let members = json!({ "client_pid": pid, "prompt": "go", "submitted_prompt": "go" });
        project.ok("msg signal bob pause");

        hook_of_client(&project, client, prompt, members.clone());
        assert_eq!(state_of(&project, "bob"), "paused", "{client}");

        project.ok("msg signal bob resume && msg send bob late");
        let at_finish = hook_of_client(&project, client, finish, members);
        assert!(at_finish.is_silent(), "{client}");
    }
}

#[test]
fn a_prompt_that_another_hook_may_have_made_at_the_finish_leaves_the_pause() {
    let project = with_bob_in_client("gemini");
    let hook = |event| hook_of_client(&project, "gemini", event, json!({ "prompt": "go" }));
    project.ok("msg signal bob pause");

    hook("AfterAgent");
    // The prompt follows at once on any machine.
    project.set_clock_back(MINUTE);
    hook("BeforeAgent");
    assert_eq!(state_of(&project, "bob"), "paused");

    hook("BeforeAgent");
    assert_eq!(state_of(&project, "bob"), "working");
}

#[cfg(target_os = "linux")]
#[test]
fn a_prompt_in_a_terminal_that_nobody_has_touched_leaves_the_pause() {
    use std::fs::{File, FileTimes};
    use std::time::SystemTime;

    use crate::sandbox::TerminalClient;

    let project = Shell::project();
    let terminal = TerminalClient::start();
    let members = json!({ "client_pid": terminal.pid(), "prompt": "go" });
    project.ok("msg signal bob pause");

    // The kernel keeps the time of the last keystroke as the terminal's access time.
    let device = File::open(format!("/proc/{}/fd/0", terminal.pid())).unwrap();
    let long_ago = FileTimes::new().set_accessed(SystemTime::now() - MINUTE);
    device.set_times(long_ago).unwrap();
    hook_of_client(&project, "codex", "UserPromptSubmit", members.clone());
    assert_eq!(state_of(&project, "bob"), "paused");

    terminal.press_enter();
    hook_of_client(&project, "codex", "UserPromptSubmit", members);
    assert_eq!(state_of(&project, "bob"), "working");
}
