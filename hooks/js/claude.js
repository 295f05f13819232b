// Part of agent-mail: `msg init` writes this mod, and `msg uninstall` removes it. It wakes a session sooner than its bell.

const PROGRAM = "hook-prompt";
const WAKE = "agent-mail: new mail";

/** @param {import("./clients.js").ClaudeOn} on */
export function register(on) {
  on("session.start", ($, event, next) => {
    const listen = async () => {
      for await (const { stream, text } of $.process.spawn({ argv: [PROGRAM, "--listen", event.cwd] })) {
        if (stream === "stdout" && text.startsWith(WAKE)) await $.prompt.submit({ text: WAKE });
      }
    };
    // If it fails, the bell still wakes the session.
    if (event.isInteractive) listen().catch(() => {});
    return next(event);
  });
}
