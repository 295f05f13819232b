//! Gemini CLI: its settings, and one-shot `gemini -p` runs.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::Lab;
use super::process::{Finished, run};

impl Lab {
    pub(super) fn set_up_gemini(&mut self) {
        self.set_env("GEMINI_API_KEY", "not-a-key");
        self.set_env("GOOGLE_GEMINI_BASE_URL", self.api.url());
        self.edit_json(self.gemini_settings(), |settings| {
            settings["security"]["auth"]["selectedType"] = json!("gemini-api-key");
            settings["privacy"]["usageStatisticsEnabled"] = json!(false);
            // Left to choose, the client first asks a model which model to use.
            settings["model"]["name"] = json!("gemini-2.5-pro");
        });
    }

    pub(super) fn trust_in_gemini(&self, dir: &Path) {
        self.edit_json(self.home.join(".gemini/trustedFolders.json"), |folders| {
            folders[dir.to_str().unwrap()] = json!("TRUST_FOLDER");
        });
    }

    pub fn gemini_settings(&self) -> PathBuf {
        self.home.join(".gemini/settings.json")
    }

    /// Runs `gemini -p PROMPT` in the project, with every tool call approved.
    #[track_caller]
    pub fn gemini(&self, prompt: &str) -> Finished {
        self.gemini_in(&self.project, prompt, &["--approval-mode", "yolo"])
    }

    #[track_caller]
    pub fn gemini_in(&self, dir: &Path, prompt: &str, args: &[&str]) -> Finished {
        run(self
            .client("gemini")
            .args(["-p", prompt])
            .args(args)
            .current_dir(dir))
    }
}
