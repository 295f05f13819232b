//! The first-run state of the clients that speak Chat Completions: Copilot CLI, OpenCode, Pi and Qwen Code.

use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::json;

use super::process::{Finished, run};
use super::{Lab, installed};

/// The next port for OpenCode 2's server. These are below the ports that the system assigns.
static NEXT_PORT: AtomicU16 = AtomicU16::new(20_000);

impl Lab {
    pub(super) fn set_up_chat_clients(&mut self) {
        let url = format!("{}/v1", self.api.url());
        for (name, value) in [
            ("COPILOT_PROVIDER_API_KEY", "not-a-key"),
            ("COPILOT_PROVIDER_BASE_URL", &url),
            ("COPILOT_MODEL", "scripted"),
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_AUTO_UPDATE", "false"),
            ("OPENAI_API_KEY", "not-a-key"),
            ("OPENAI_BASE_URL", &url),
            ("OPENAI_MODEL", "scripted"),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("npm_config_offline", "true"),
            ("PI_OFFLINE", "1"),
        ] {
            self.set_env(name, value);
        }
        // Copilot CLI would unpack itself for seconds in each new home.
        self.set_env(
            "COPILOT_CACHE_HOME",
            installed::clients_dir().join("copilot-cache"),
        );
        let provider = json!({ "npm": "@ai-sdk/openai-compatible", "options": { "baseURL": url, "apiKey": "x" }, "models": { "scripted": {} } });
        let models = json!({ "baseUrl": url, "api": "openai-completions", "apiKey": "x", "models": [{ "id": "scripted" }] });
        for (file, settings) in [
            (
                ".copilot/config.json",
                json!({ "trustedFolders": [self.root] }),
            ),
            (
                ".config/opencode/opencode.json",
                json!({ "model": "lab/scripted", "provider": { "lab": provider } }),
            ),
            // All labs share one loopback, and OpenCode 2's server has a fixed port.
            (
                ".config/opencode/service.json",
                json!({ "port": NEXT_PORT.fetch_add(1, Ordering::Relaxed) }),
            ),
            (
                ".pi/agent/models.json",
                json!({ "providers": { "lab": models } }),
            ),
            (
                ".pi/agent/settings.json",
                json!({ "defaultProvider": "lab", "defaultModel": "scripted", "defaultProjectTrust": "always" }),
            ),
            (
                ".qwen/settings.json",
                json!({
                    "security": { "auth": { "selectedType": "openai" } },
                    "privacy": { "usageStatisticsEnabled": false },
                    "general": { "enableAutoUpdate": false },
                    "memory": { "enableManagedAutoMemory": false },
                    "ui": { "enableFollowupSuggestions": false },
                }),
            ),
        ] {
            self.write(self.home.join(file), &settings.to_string());
        }
    }

    /// Runs `copilot -p PROMPT` in the project, with every tool call approved.
    #[track_caller]
    pub fn copilot(&self, prompt: &str) -> Finished {
        run(self
            .client("copilot")
            .args(["-p", prompt, "--allow-all-tools"]))
    }
}
