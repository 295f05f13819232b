//! Where the programs under test are. Nothing here falls back to the user's own copies.

use std::env;
use std::path::PathBuf;

/// The directory that holds `msg` and `hook-prompt`.
pub fn product_dir() -> PathBuf {
    directory_named_by("AGENT_MAIL_TEST_BIN")
}

/// The npm prefix that the clients are in.
pub fn clients_dir() -> PathBuf {
    directory_named_by("AGENT_MAIL_TEST_CLIENTS")
}

/// Each client's command name and executable, and the `node` that some of them need.
pub fn clients() -> Vec<(&'static str, PathBuf)> {
    let modules = clients_dir().join("node_modules");
    let arch = if cfg!(target_arch = "aarch64") {
        "arm64"
    } else {
        "x64"
    };
    // `.bin/claude` is a stub until an install script has run, which npm may not allow.
    let claude = format!("@anthropic-ai/claude-code-linux-{arch}/claude");
    let mut programs = vec![
        ("claude", modules.join(claude)),
        ("codex", modules.join(".bin/codex")),
        (
            "copilot",
            modules.join(format!("@github/copilot-linux-{arch}/copilot")),
        ),
        ("gemini", modules.join(".bin/gemini")),
        (
            "opencode",
            modules.join(format!("opencode-linux-{arch}/bin/opencode")),
        ),
        (
            "opencode2",
            modules.join(format!("@opencode/cli-linux-{arch}/bin/opencode")),
        ),
        ("pi", modules.join(".bin/pi")),
        ("qwen", modules.join(".bin/qwen")),
        ("old-claude", modules.join("old-claude-code/cli.js")),
    ];
    if let Some(node) = on_path("node") {
        programs.push(("node", node));
    }
    programs
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|dir| dir.join(name))
        .find(|path| path.is_file())
}

fn directory_named_by(variable: &str) -> PathBuf {
    let Some(value) = env::var_os(variable) else {
        panic!("{variable} is not set\nhint: run scripts/real-client.sh");
    };
    std::fs::canonicalize(&value).unwrap_or_else(|error| panic!("{variable}={value:?}: {error}"))
}
