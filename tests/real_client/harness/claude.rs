//! Claude Code: its first-run state, its settings, and one-shot `-p` runs.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::Lab;
use super::process::{Finished, run};

/// Twenty characters, which is how much of a key the client records as approved.
const MADE_UP_KEY: &str = "sk-ant-not-a-key-000";

impl Lab {
    pub(super) fn set_up_claude(&mut self) {
        self.set_env("ANTHROPIC_API_KEY", MADE_UP_KEY);
        self.set_env("ANTHROPIC_BASE_URL", self.api.url());
        self.set_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        self.set_env("CLAUDE_CODE_TMPDIR", self.root.join("tmp"));
        self.edit_json(self.home.join(".claude.json"), |state| {
            state["hasCompletedOnboarding"] = json!(true);
            state["customApiKeyResponses"] = json!({"approved": [MADE_UP_KEY], "rejected": []});
        });
        self.allow(&["Bash", "Edit", "Write"]);
    }

    /// Replaces the key with a made-up login. Only a subscription has a usage limit.
    pub fn sign_in_with_subscription(&mut self) {
        self.remove_env("ANTHROPIC_API_KEY");
        self.set_env("CLAUDE_CODE_OAUTH_TOKEN", "not-a-token");
    }

    pub(super) fn trust_in_claude(&self, dir: &Path) {
        self.edit_json(self.home.join(".claude.json"), |state| {
            state["projects"][dir.to_str().unwrap()]["hasTrustDialogAccepted"] = json!(true);
        });
    }

    /// The user-level settings. The harness keeps to these, so that they apply
    /// in every checkout and the project's files are the product's alone.
    pub fn claude_settings(&self) -> PathBuf {
        self.home.join(".claude/settings.json")
    }

    /// Replaces the rules for what runs without asking: at first Bash, Edit and Write.
    pub fn allow(&self, rules: &[&str]) {
        self.edit_json(self.claude_settings(), |settings| {
            settings["permissions"] = json!({"defaultMode": "default", "allow": rules});
        });
    }

    /// Turns the Bash sandbox on, with no quiet fallback to running outside it.
    pub fn enable_sandbox(&self) {
        self.edit_json(self.claude_settings(), |settings| {
            settings["sandbox"] = json!({
                "enabled": true,
                "failIfUnavailable": true,
                "allowUnsandboxedCommands": false,
            });
        });
    }

    /// Runs `claude -p PROMPT` in the project.
    #[track_caller]
    pub fn headless(&self, prompt: &str) -> Finished {
        self.headless_in(&self.project, prompt, &[])
    }

    #[track_caller]
    pub fn headless_in(&self, dir: &Path, prompt: &str, args: &[&str]) -> Finished {
        run(self
            .client("claude")
            .args(["-p", prompt])
            .args(args)
            .current_dir(dir))
    }
}
