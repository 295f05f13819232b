import { Link, WAKE, contextOf } from "./bridge.js";

/** @param {import("./clients.js").Pi} pi */
export default function agentMail(pi) {
  /** @type {Link | undefined} */
  let link;
  /** Why the model has yet to be told who it is. @type {string | undefined} */
  let source;
  /** What was answered before a tool call, and can be shown only after it. @type {import("./bridge.js").Answer[]} */
  let held = [];
  let isWakeDue = false;
  /** Whether the latest input came from the terminal, and not from a program or another extension. */
  let isTyped = false;
  let lastWords = "";

  /** @param {string} content */
  const message = (content) => ({ customType: "agent-mail", content, display: false });
  const wake = () => pi.sendMessage({ ...message(WAKE), display: true }, { triggerTurn: true, deliverAs: "steer" });

  /**
   * @param {import("./clients.js").PiContext} ctx
   * @param {string} event
   * @param {object} [fields]
   */
  async function call(ctx, event, fields) {
    const answer = (await link?.call(event, fields)) ?? {};
    if (answer.notes?.length) ctx.ui.notify(answer.notes.join("\n"), "info");
    return answer;
  }

  /** @param {import("./clients.js").PiContext} ctx */
  async function startIfDue(ctx) {
    const due = source;
    source = undefined;
    return due ? call(ctx, "SessionStart", { source: due }) : {};
  }

  /**
   * @param {{ entries: object[] }} event
   * @param {string} context
   */
  const entriesWith = (event, context) => [...event.entries, { type: "custom_message", ...message(context) }];

  /** @param {import("./clients.js").PiContext} ctx */
  const listen = (ctx) => link?.listen(() => (ctx.isIdle() ? wake() : (isWakeDue = true)));

  pi.on("session_start", async (event, ctx) => {
    const facts = { session_id: ctx.sessionManager.getSessionId(), cwd: ctx.cwd, client_pid: process.pid };
    link = new Link("pi", facts, ctx.hasUI);
    source = "startup";
    await call(ctx, "Open", { source: ["new", "fork"].includes(event.reason) ? "clear" : source });
    listen(ctx);
  });

  pi.on("session_compact", () => void (source = "compact"));

  pi.on("input", (event) => void (isTyped = event.source === "interactive"));

  pi.on("before_agent_start", async (event, ctx) => {
    const typed = isTyped && !event.message;
    const fields = event.message?.content === WAKE ? { prompt: WAKE } : { prompt: event.prompt, typed };
    const context = contextOf(await startIfDue(ctx), await call(ctx, "UserPromptSubmit", fields));
    listen(ctx);
    return context ? { message: message(context) } : undefined;
  });

  pi.on("tool_call", async (event, ctx) => {
    const answer = await call(ctx, "PreToolUse", { tool_name: event.toolName, tool_input: event.input });
    held.push(answer);
    return answer.deny ? { block: true, reason: answer.deny, terminate: answer.end_turn } : undefined;
  });

  pi.on("turn_end", async (event, ctx) => {
    const earlier = held;
    held = [];
    lastWords = event.message.content.map((it) => it.text ?? "").join("");
    if (!event.toolResults.length || event.outcome !== "completed" || ctx.signal?.aborted) return;
    if (earlier.some((it) => it.end_turn)) return;
    const fields = { tool_response: event.toolResults.map((it) => it.content.map((part) => part.text)) };
    const context = contextOf(...earlier, await startIfDue(ctx), await call(ctx, "PostToolUse", fields));
    return context ? { entries: entriesWith(event, context) } : undefined;
  });

  pi.on("agent_before_settle", async (event, ctx) => {
    if (event.outcome === "error") await call(ctx, "StopFailure");
    if (event.outcome !== "completed") return;
    const { context } = await call(ctx, "Stop", { last_assistant_message: lastWords });
    return context ? { entries: entriesWith(event, context), continue: true } : undefined;
  });

  pi.on("agent_settled", async (event, ctx) => {
    const wakes = isWakeDue && !event.aborted;
    isWakeDue = false;
    if (event.aborted) await call(ctx, "Interrupt");
    if (wakes) wake();
  });

  pi.on("session_shutdown", async (event) => {
    link?.hangUp();
    await link?.call("SessionEnd", { reason: ["new", "fork"].includes(event.reason) ? "clear" : event.reason });
  });
}
