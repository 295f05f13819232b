// Part of agent-mail: `msg init` writes this mod, and `msg uninstall` removes it. It wakes a session sooner than its bell.

const PROGRAM = "hook-prompt";

/** @param {import("./clients.js").ClaudeOn} on */
export function register(on) {
  on("session.start", ($, event, next) => {
    const listen = async () => {
      for await (const { stream, text } of $.process.spawn({ argv: [PROGRAM, "--listen", event.cwd] })) {
        if (stream === "stdout") await $.prompt.submit({ text: text.split("\n")[0] ?? "" });
      }
    };
    // If it fails, the bell still wakes the session.
    if (event.isInteractive) listen().catch(() => {});
    return next(event);
  });
}
