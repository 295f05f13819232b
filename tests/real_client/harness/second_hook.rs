//! A hook of the user's own beside ours, in the form that each client takes.
//!
//! It runs at each prompt, and at the finish of a turn if the client has command hooks. It reads from
//! a file what it is to do, so one session can meet all its behaviours.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::Lab;
use super::hooks::Hook;
use super::kinds::Kind;

/// The text that the hook adds to a prompt.
pub const CONTEXT: &str = "House rules";

/// The text with which the hook keeps a turn going.
pub const REASON: &str = "Run the tests";

/// Returns the behaviour, and records that the hook has run.
const READ_BEHAVIOUR: &str = r#"
import { readFileSync, writeFileSync } from "node:fs";
function behaviour() {
  const chosen = readFileSync("FOLDER/behaviour", "utf8");
  writeFileSync("FOLDER/has-run", "");
  return chosen;
}
"#;

const PI_EXTENSION: &str = r#"
export default function (pi) {
  pi.on("input", () => (behaviour() === "Block" ? { action: "handled" } : undefined));
  pi.on("before_agent_start", () => {
    if (behaviour() === "Fail") throw new Error("broken");
    if (behaviour() === "AddContext") return { message: { customType: "rules", content: "CONTEXT" } };
  });
}
"#;

/// A plugin can refuse a prompt only by throwing.
const OPENCODE_PLUGIN: &str = r#"
function context() {
  if (["Block", "Fail"].includes(behaviour())) throw new Error("refused");
  return behaviour() === "AddContext" ? " CONTEXT" : "";
}
export default {
  id: "second",
  server: async () => ({ "chat.message": async (_, { parts }) => void (parts[0].text += context()) }),
  setup: async (ctx) => void ctx.session?.hook("prompt", ({ prompt }) => void (prompt.text += context())),
};
"#;

#[derive(Clone, Copy, Debug)]
pub enum Behaviour {
    Nothing,
    AddContext,
    Block,
    Fail,
    /// Keep the next turn that finishes going, once.
    Continue,
}

pub struct SecondHook {
    folder: PathBuf,
    /// Whether the hook also runs at the finish of a turn.
    pub can_continue: bool,
}

impl SecondHook {
    pub fn install(kind: &Kind, lab: &Lab) -> Self {
        let hook = Self {
            folder: lab.root.clone(),
            can_continue: !matches!(kind.name, "opencode" | "pi"),
        };
        hook.set(Behaviour::Nothing);

        let events = ["UserPromptSubmit", "Stop"];
        match kind.name {
            "claude" => hook.add_to_settings(lab, ".claude/settings.local.json", events),
            "codex" => hook.add_to_settings(lab, ".codex/hooks.json", events),
            "qwen" => hook.add_to_settings(lab, ".qwen/settings.json", events),
            "gemini" => {
                hook.add_to_settings(lab, ".gemini/settings.json", ["BeforeAgent", "AfterAgent"]);
            }
            "copilot" => hook.add_to_copilot(lab),
            "pi" => hook.write_script(lab, ".pi/extensions/second.js", PI_EXTENSION),
            _ => hook.write_script(lab, ".opencode/plugins/second.js", OPENCODE_PLUGIN),
        }
        hook
    }

    pub fn set(&self, behaviour: Behaviour) {
        fs::write(self.folder.join("behaviour"), format!("{behaviour:?}")).unwrap();
        let _ = fs::remove_file(self.folder.join("has-run"));
    }

    /// Whether the hook has read its behaviour at a prompt since that was set.
    pub fn has_run(&self) -> bool {
        self.folder.join("has-run").exists()
    }

    fn add_to_settings(&self, lab: &Lab, settings: &str, [prompt, finish]: [&str; 2]) {
        let context = json!({
            "hookSpecificOutput": { "hookEventName": prompt, "additionalContext": CONTEXT },
        });
        self.at_prompt(lab, &context.to_string())
            .install(lab, settings, prompt);
        self.at_finish(lab).install(lab, settings, finish);
    }

    /// The file's name sorts before ours, so Copilot CLI prefers its answers.
    fn add_to_copilot(&self, lab: &Lab) {
        let context = json!({ "additionalContext": CONTEXT });
        let hooks = json!({
            "UserPromptSubmit": [self.at_prompt(lab, &context.to_string()).handler],
            "Stop": [self.at_finish(lab).handler],
        });
        let settings = json!({ "version": 1, "hooks": hooks });
        lab.write(".github/hooks/a.json", &settings.to_string());
    }

    fn at_prompt(&self, lab: &Lab, context: &str) -> Hook {
        let script = format!(
            r#"cd {}
            chosen=$(cat behaviour)
            touch has-run
            case $chosen in
                AddContext) echo '{context}' ;;
                Block) echo '{{"decision": "block", "reason": "refused"}}' ;;
                Fail) exit 1 ;;
            esac"#,
            self.folder.display()
        );
        Hook::running(lab, &script)
    }

    fn at_finish(&self, lab: &Lab) -> Hook {
        let script = format!(
            r#"cd {}
            if grep -q Continue behaviour; then
                printf Nothing >behaviour
                echo '{{"decision": "block", "reason": "{REASON}"}}'
            fi"#,
            self.folder.display()
        );
        Hook::running(lab, &script)
    }

    fn write_script(&self, lab: &Lab, path: &str, script: &str) {
        let text = format!("{READ_BEHAVIOUR}{script}")
            .replace("FOLDER", self.folder.to_str().unwrap())
            .replace("CONTEXT", CONTEXT);
        lab.write(path, &text);
    }
}
