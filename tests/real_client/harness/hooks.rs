//! Shell-script hooks, to watch a client or to play somebody else's hook.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Lab;

/// A handler that records its input and then runs a shell script.
pub struct Hook {
    /// The entry for a settings file. Add keys such as `asyncRewake` before installing it.
    pub handler: Value,
    inputs: PathBuf,
}

impl Hook {
    /// `script` finds the client's JSON in `$input`.
    pub fn running(lab: &Lab, script: &str) -> Self {
        let dir = tempfile::TempDir::with_prefix_in("hook", &lab.root)
            .unwrap()
            .keep();
        let inputs = lab.write(dir.join("inputs"), "");
        let record = format!(
            "input=$(cat)\nprintf '%s\\n' \"$input\" >>{}",
            quoted(&inputs)
        );
        let file = lab.write(dir.join("run"), &format!("{record}\n{script}\n"));
        // Through `sh`: executing a file that a parallel test's fork still holds open would fail.
        let handler = json!({"type": "command", "command": format!("sh {}", quoted(&file))});
        Self { handler, inputs }
    }

    pub fn printing(lab: &Lab, output: &Value) -> Self {
        Self::running(lab, &format!("cat <<'EOF'\n{output}\nEOF"))
    }

    /// A hook for `event` that adds `text` to the model's context.
    pub fn adding_context(lab: &Lab, event: &str, text: &str) -> Self {
        let output = json!({"hookEventName": event, "additionalContext": text});
        Self::printing(lab, &json!({"hookSpecificOutput": output}))
    }

    /// Adds the handler to a settings file. All three clients share this layout.
    pub fn install(self, lab: &Lab, settings: impl AsRef<Path>, event: &str) -> Self {
        lab.edit_json(settings, |settings| {
            let groups = &mut settings["hooks"][event];
            let mut all = groups.as_array().cloned().unwrap_or_default();
            all.push(json!({"hooks": [self.handler]}));
            *groups = all.into();
        });
        self
    }

    /// The input of every run so far, oldest first.
    pub fn inputs(&self) -> Vec<Value> {
        json_lines(&fs::read_to_string(&self.inputs).unwrap())
    }
}

/// Parses the complete lines. The last may still be being written.
pub(super) fn json_lines(text: &str) -> Vec<Value> {
    text.split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}")))
        .collect()
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(path.to_str().unwrap())
        .unwrap()
        .into_owned()
}
