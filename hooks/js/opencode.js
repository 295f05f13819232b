import { Link, WAKE, contextOf } from "./bridge.js";

/** How OpenCode 1 begins the error of a call that a rule denies. Nothing else marks that error. */
const DENIED = "The user has specified a rule";

/** A top-level session. Its subagents' calls are made in its name. */
class Conversation {
  /**
   * @param {string} id
   * @param {string} cwd
   * @param {((text: string) => unknown) | undefined} show
   */
  constructor(id, cwd, show) {
    this.id = id;
    this.link = new Link("opencode", { session_id: id, cwd, client_pid: process.pid, hides_notes: !show });
    this.show = show;
    /** Why the model has yet to be told who it is. @type {string | undefined} */
    this.source = "startup";
    /** What was answered before a tool call, and can be shown only after it. @type {import("./bridge.js").Answer[]} */
    this.held = [];
    this.isInTurn = false;
    /** Whether the client has begun the turn. It does not if another plugin refuses the prompt. */
    this.isBusy = false;
    this.lastWords = "";
    /** The tool calls of this turn, by their ids. A denial names only the id. @type {Map<string, object>} */
    this.toolCalls = new Map();
  }

  /**
   * @param {string} event
   * @param {object} [fields]
   */
  async call(event, fields) {
    const answer = await this.link.call(event, fields);
    if (answer.notes?.length) this.show?.(answer.notes.join("\n"));
    return answer;
  }

  async #startIfDue() {
    const source = this.source;
    this.source = undefined;
    return source ? this.call("SessionStart", { source }) : {};
  }

  /**
   * @param {{ prompt: string, typed: boolean, permission_mode?: string | undefined }} fields
   * @param {() => unknown} wake
   */
  async prompt(fields, wake) {
    const facts = { ...fields, joins_turn: this.isBusy };
    this.isInTurn = true;
    const context = contextOf(await this.#startIfDue(), await this.call("UserPromptSubmit", facts));
    this.link.listen(wake);
    return context;
  }

  /**
   * @param {string} caller the session that calls the tool
   * @param {string} tool
   * @param {unknown} input
   * @param {string} callID
   */
  async beforeTool(caller, tool, input, callID) {
    this.toolCalls.set(callID, { tool_name: tool, tool_input: input });
    const agent_id = caller === this.id ? undefined : caller;
    const answer = await this.call("PreToolUse", { agent_id, tool_name: tool, tool_input: input });
    if (answer.deny) throw new Error(answer.deny);
    if (!agent_id) this.held.push(answer);
  }

  /**
   * @param {string} caller
   * @param {unknown} output
   */
  async afterTool(caller, output) {
    // A tool that Esc has stopped ends after its turn.
    if (!this.isInTurn) return "";
    if (caller !== this.id) return contextOf(await this.call("PostToolUse", { agent_id: caller }));
    const earlier = [...this.held.splice(0), await this.#startIfDue()];
    return contextOf(...earlier, await this.call("PostToolUse", { tool_response: output }));
  }

  /** @param {string | undefined} callID */
  reportDenial(callID = "") {
    if (this.toolCalls.has(callID)) this.call("ToolDenied", this.toolCalls.get(callID));
    this.toolCalls.delete(callID);
  }

  beginTurn() {
    this.isInTurn = true;
    this.isBusy = true;
  }

  /** @param {string} event */
  endTurn(event) {
    if (this.isInTurn) this.call(event, { last_assistant_message: this.lastWords });
    this.isInTurn = false;
    this.isBusy = false;
    this.toolCalls.clear();
  }

  end() {
    this.link.hangUp();
    return this.link.call("SessionEnd");
  }
}

/** The conversations in one folder. */
class Conversations {
  /** @type {Map<string, Conversation>} */
  known = new Map();

  /**
   * @param {(id: string) => Promise<string | undefined>} parentOf
   * @param {(id: string) => Conversation} create
   */
  constructor(parentOf, create) {
    this.parentOf = parentOf;
    this.create = create;
  }

  /**
   * @param {string} id a top-level session's, or a subagent's
   * @returns {Promise<Conversation>}
   */
  async of(id) {
    const parent = this.known.has(id) ? undefined : await this.parentOf(id).catch(() => undefined);
    const found = parent ? await this.of(parent) : (this.known.get(id) ?? this.create(id));
    this.known.set(id, found);
    return found;
  }

  /**
   * What both versions report alike. Returns the conversation, unless the event is a subagent's.
   * @param {string} type
   * @param {string} id
   */
  note(type, id) {
    const it = this.known.get(id);
    if (type === "permission.asked") it?.call("Notification", { notification_type: "permission_prompt" });
    if (it?.id !== id) return undefined;
    if (["session.compacted", "session.compaction.ended"].includes(type)) it.source = "compact";
    if (type === "session.deleted") it.end();
    return it;
  }

  endAll = async () => void (await Promise.all([...new Set(this.known.values())].map((it) => it.end())));
}

/**
 * OpenCode 1.
 * @param {import("./clients.js").OpenCode1} host
 * @returns {Promise<import("./clients.js").OpenCode1Hooks>}
 */
async function server({ client, directory }) {
  /** @param {string} message */
  const show = (message) => client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
  const all = new Conversations(
    async (id) => (await client.session.get({ path: { id } })).data?.parentID,
    (id) => new Conversation(id, directory, show),
  );
  /** A wake that leaves these out would turn a plan into a build. @type {Map<string, object>} */
  const choices = new Map();
  return {
    "chat.message": async ({ sessionID: id, agent, model, variant }, { message, parts }) => {
      const it = await all.of(id);
      if (it.id !== id) return;
      choices.set(id, { agent: message.agent ?? agent, model: message.model ?? model, variant });
      const body = () => ({ ...choices.get(id), parts: [{ type: "text", text: WAKE }] });
      const prompt = parts.map((part) => part.text ?? "").join("");
      const fields = { prompt, typed: parts.some((p) => !p.synthetic), permission_mode: message.agent ?? agent };
      const text = await it.prompt(fields, () => client.session.promptAsync({ path: { id }, body: body() }));
      const part = { id: `${parts.at(-1)?.id ?? "prt_"}m`, sessionID: id, messageID: message.id, type: "text" };
      if (text) parts.push({ ...part, text, synthetic: true });
    },
    "tool.execute.before": async ({ sessionID, tool, callID }, { args }) =>
      (await all.of(sessionID)).beforeTool(sessionID, tool, args, callID),
    "tool.execute.after": async ({ sessionID }, result) => {
      // The result of an MCP tool has another shape.
      if (typeof result?.output !== "string") return;
      const context = await (await all.of(sessionID)).afterTool(sessionID, result.output);
      if (context) result.output += `\n\n${context}`;
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = (await all.of(sessionID)).id;
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      const it = all.note("text", sessionID);
      if (it) it.lastWords = text;
    },
    event: async ({ event: { type, properties } }) => {
      const it = all.note(type, properties.sessionID);
      const { part } = properties;
      if (part?.state?.error?.startsWith(DENIED)) all.known.get(properties.sessionID)?.reportDenial(part.callID);
      const name = properties.error?.name;
      // It compacts, and goes on.
      if (name === "ContextOverflowError") return;
      if (type === "session.error") it?.endTurn(name === "MessageAbortedError" ? "Interrupt" : "StopFailure");
      if (type === "session.idle") it?.endTurn("Stop");
      if (properties.status?.type === "busy") it?.beginTurn();
    },
    dispose: all.endAll,
  };
}

/** @type {Record<string, string>} */
const ENDS = {
  "session.execution.succeeded": "Stop",
  "session.execution.failed": "StopFailure",
  "session.execution.interrupted": "Interrupt",
};

/**
 * OpenCode 2. The first calls this too, and gives it no sessions.
 * @param {import("./clients.js").OpenCode2} ctx
 */
async function setup(ctx) {
  if (!ctx.session) return undefined;
  const all = new Conversations(
    async (sessionID) => (await ctx.session.get({ sessionID })).parentID,
    (id) => new Conversation(id, ctx.location.directory, undefined),
  );
  /** The sessions that run a script of the model's, which alone sees what the tools inside it return. */
  const inScript = new Set();
  ctx.session.hook("prompt", async ({ sessionID, prompt }) => {
    const it = await all.of(sessionID);
    if (it.id !== sessionID) return;
    inScript.delete(sessionID);
    const wake = () => ctx.session.prompt({ sessionID, text: WAKE, delivery: "steer" });
    const context = await it.prompt({ prompt: prompt.text, typed: true }, wake);
    if (context) prompt.text += `\n\n${context}`;
  });
  ctx.tool.hook("execute.before", async ({ sessionID, tool, input, id }) => {
    await (await all.of(sessionID)).beforeTool(sessionID, tool, input, id);
    if (tool === "execute") inScript.add(sessionID);
  });
  ctx.tool.hook("execute.after", async (call) => {
    if (call.tool === "execute") inScript.delete(call.sessionID);
    const content = call.result?.content;
    if (!Array.isArray(content) || inScript.has(call.sessionID)) return;
    const text = await (await all.of(call.sessionID)).afterTool(call.sessionID, content);
    if (text) call.result = { ...call.result, content: [...content, { type: "text", text }] };
  });

  (async () => {
    for await (const { type, data } of ctx.event.subscribe({})) {
      const it = all.note(type, data?.sessionID ?? "");
      if (it && type === "session.text.ended") it.lastWords = data?.text ?? "";
      if (data?.error?.type === "permission.rejected") all.known.get(data.sessionID ?? "")?.reportDenial(data.id);
      if (type === "session.execution.started") it?.beginTurn();
      if (ENDS[type]) it?.endTurn(ENDS[type]);
    }
  })().catch(() => {});
  return all.endAll;
}

export default { id: "agent-mail", server, setup };
