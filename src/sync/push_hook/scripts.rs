//! The shell code of our git hook, in its two forms.
//!
//! Both forms call `hook-prompt`, and succeed whatever it does, because a hook that fails would
//! stop the user's push.

use anyhow::Result;

use crate::programs;

/// The first argument of `hook-prompt` before a push. The remote's name and URL follow.
pub const PRE_PUSH_FLAG: &str = "--pre-push";
/// The first argument of `hook-prompt` after a push. The tracking ref follows.
pub const PUSHED_FLAG: &str = "--pushed";

const IS_PROGRAM_FOUND: &str = "command -v \"$agent_mail\" >/dev/null";

/// Shell code that sets `$agent_mail` to our program. In a container that shares this checkout, or
/// after a move, the full path is wrong, and only PATH can find the program.
pub(super) fn find_program() -> Result<String> {
    let program = programs::find_stable_path("hook-prompt")?;
    let program = program.to_string_lossy();
    let quoted = shlex::try_quote(&program)?;
    Ok(format!(
        "agent_mail={quoted}; [ -x \"$agent_mail\" ] || agent_mail=hook-prompt"
    ))
}

/// The command of the `pre-push` hook in git's configuration. Git appends the arguments.
pub(super) fn pre_push_command(find_program: &str) -> String {
    format!(
        "f() {{ {find_program}; {IS_PROGRAM_FOUND} && \"$agent_mail\" {PRE_PUSH_FLAG} \"$@\"; true; }}; f"
    )
}

/// Our lines of the file `reference-transaction`. They pass their input on, since other tools add
/// lines to that file too.
pub(super) fn reference_transaction_lines(find_program: &str) -> String {
    format!(
        r#"{find_program}
if [ "$1" = committed ] && {IS_PROGRAM_FOUND}; then
    agent_mail_refs=$(cat)
    case ${{agent_mail_refs##* }} in refs/remotes/*) "$agent_mail" {PUSHED_FLAG} "${{agent_mail_refs##* }}" </dev/null || true ;; esac
    exec <<END
$agent_mail_refs
END
fi
"#
    )
}
