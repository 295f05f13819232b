// The parts of each client's interface that we use. The real-client tests check them against the clients.

type Handler<In, Out> = (input: In, output: Out) => Promise<void>;
type Text = { text?: string };
type Variables = Record<string, string | undefined>;

export type ClaudeOn = (
  name: "session.start",
  hook: <Event extends { cwd: string; isInteractive: boolean }>(
    api: {
      process: { spawn(command: { argv: string[] }): AsyncIterable<{ stream: string; text: string }> };
      prompt: { submit(prompt: { text: string }): Promise<unknown> };
    },
    event: Event,
    next: (event: Event) => unknown,
  ) => unknown,
) => void;

export interface PiContext {
  cwd: string;
  hasUI: boolean;
  signal?: AbortSignal;
  sessionManager: { getSessionId(): string };
  ui: { notify(text: string, level: "info"): void };
  isIdle(): boolean;
}

type Boundary = { entries: object[]; outcome: "completed" | "aborted" | "error" };

interface PiEvents {
  session_start: { reason: string };
  session_shutdown: { reason: string };
  session_compact: object;
  input: { source: "interactive" | "rpc" | "extension" };
  before_agent_start: { prompt?: string; message?: { content: unknown } };
  tool_call: { toolName: string; input: unknown };
  turn_end: Boundary & { message: { content: Text[] }; toolResults: { content: Text[] }[] };
  agent_before_settle: Boundary;
  agent_settled: { aborted: boolean };
}

export interface Pi {
  on<Name extends keyof PiEvents>(name: Name, handler: (event: PiEvents[Name], ctx: PiContext) => unknown): void;
  sendMessage(message: object, how: { triggerTurn: boolean; deliverAs: "steer" }): void;
}

export interface OpenCode1 {
  directory: string;
  client: {
    session: {
      get(request: { path: { id: string } }): Promise<{ data?: { parentID?: string } }>;
      promptAsync(request: { path: { id: string }; body: object }): Promise<unknown>;
    };
    tui: { showToast(request: { body: { message: string; variant: "info" } }): Promise<unknown> };
  };
}

type InSession = { sessionID: string };
type Choices = { agent?: string; model?: object; variant?: string };
type ToolPart = { callID?: string; state?: { error?: string } };
type Part = Text & { id: string; synthetic?: boolean };

export interface OpenCode1Hooks {
  "chat.message": Handler<InSession & Choices, { message: Choices & { id: string }; parts: Part[] }>;
  "tool.execute.before": Handler<InSession & { tool: string; callID: string }, { args: unknown }>;
  "tool.execute.after": Handler<InSession, { output?: unknown } | undefined>;
  "shell.env": Handler<Partial<InSession>, { env: Variables }>;
  "experimental.text.complete": Handler<InSession, { text: string }>;
  event(input: {
    event: {
      type: string;
      properties: InSession & { error?: { name: string }; status?: { type: string }; part?: ToolPart };
    };
  }): Promise<void>;
  dispose(): Promise<void>;
}

type ToolCall = InSession & { id: string; tool: string; input: unknown; result?: { content?: unknown } };

type Failure = { id?: string; error?: { type?: string } };

export interface OpenCode2 {
  location: { directory: string };
  session: {
    get(request: InSession): Promise<{ parentID?: string }>;
    prompt(request: InSession & { text: string; delivery: "steer" }): Promise<unknown>;
    hook(name: "prompt", handler: (draft: InSession & { prompt: { text: string } }) => unknown): void;
  };
  tool: { hook(name: "execute.before" | "execute.after", handler: (call: ToolCall) => unknown): void };
  event: { subscribe(filter: object): AsyncIterable<{ type: string; data?: Partial<InSession> & Text & Failure }> };
}
