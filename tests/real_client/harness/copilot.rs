//! Copilot CLI, which runs the hooks in Claude Code's settings: one-shot `copilot -p` runs.

use super::Lab;
use super::process::{Finished, run};

impl Lab {
    pub(super) fn set_up_copilot(&mut self) {
        self.set_env("COPILOT_PROVIDER_API_KEY", "not-a-key");
        self.set_env("COPILOT_PROVIDER_BASE_URL", format!("{}/v1", self.api.url()));
        self.set_env("COPILOT_MODEL", "scripted");
        self.set_env("COPILOT_OFFLINE", "true");
        self.set_env("COPILOT_AUTO_UPDATE", "false");
    }

    /// Runs `copilot -p PROMPT` in the project, with every tool call approved.
    #[track_caller]
    pub fn copilot(&self, prompt: &str) -> Finished {
        run(self.client("copilot").args(["-p", prompt, "--trust-folder", "--allow-all-tools"]))
    }
}
