//! Codex: its configuration, and one-shot `codex exec` runs.

use std::fs;
use std::path::{Path, PathBuf};

use super::Lab;
use super::process::{Finished, run};

impl Lab {
    pub(super) fn set_up_codex(&mut self) {
        self.set_env("LAB_CODEX_KEY", "not-a-key");
        // A model that Codex has never heard of gets the plain shell tool.
        let config = format!(
            r#"model = "scripted"
model_provider = "lab"

[model_providers.lab]
name = "lab"
base_url = "{}/v1"
env_key = "LAB_CODEX_KEY"
wire_api = "responses"
"#,
            self.api.url()
        );
        self.write(self.codex_config(), &config);
    }

    pub(super) fn trust_in_codex(&self, dir: &Path) {
        let mut config = fs::read_to_string(self.codex_config()).unwrap();
        let table = format!("[projects.{dir:?}]");
        if !config.contains(&table) {
            config += &format!("\n{table}\ntrust_level = \"trusted\"\n");
            self.write(self.codex_config(), &config);
        }
    }

    pub fn codex_config(&self) -> PathBuf {
        self.home.join(".codex/config.toml")
    }

    /// Runs `codex exec PROMPT` in the project, in its `workspace-write` sandbox.
    #[track_caller]
    pub fn codex(&self, prompt: &str) -> Finished {
        self.codex_in(&self.project, prompt, &["--sandbox", "workspace-write"])
    }

    /// Hooks run as if the user had reviewed them, which only the terminal UI can record.
    #[track_caller]
    pub fn codex_in(&self, dir: &Path, prompt: &str, args: &[&str]) -> Finished {
        let mut codex = self.client("codex");
        codex.args(["exec", "--dangerously-bypass-hook-trust"]);
        run(codex.args(args).arg(prompt).current_dir(dir))
    }
}
