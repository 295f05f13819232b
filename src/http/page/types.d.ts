// The API's JSON, as far as the page uses it.

interface Recipient {
  name: string;
  status: "pending" | "expired" | "failed" | "retracted" | "delivered" | "read" | "acked";
  at: string | null;
  /** Whether a task is kept from this recipient for now. */
  withheld?: boolean;
  reason?: string;
  answer?: string;
  open: boolean;
  failed?: true;
}

interface Message {
  id: string;
  from: string;
  to: string[];
  type: string;
  priority: string;
  subject: string | null;
  body: string;
  html?: string;
  data_text?: string | null;
  one?: true;
  after?: string[];
  failed?: true;
  task: string | null;
  sent_at: string;
  by: "person" | "agent" | "system";
  machine: string;
  remote: boolean;
  ack_required: boolean;
  signal: string | null;
  thread: string;
  forwarded_from: string | null;
  retracted: boolean;
  recipients: Recipient[];
  attachments: Attachment[];
}

/** A message that the reader has sent. `outcome` is what `msg send` prints of its recipients. */
interface Sent extends Message {
  outcome: string;
  remarks: string[];
  duplicate: boolean;
}

/** What a change to a task, or a handover, came to. */
interface Outcome {
  outcome?: string | null;
  remarks: string[];
}

/** What a handover would move. */
interface Handover {
  requests: string[];
  offers: string[];
  assigned: string[];
  mail: string[];
  reservations: string[];
  titles: Record<string, string>;
}

interface Attachment {
  name: string;
  file_name: string;
  size: number;
  path: string | null;
}

interface Upload {
  id: string;
  name: string;
  size: number;
}

interface Thread {
  id: string;
  count: number;
  first: Message | null;
  last: Message;
}

type TaskAction = "retry" | "reassign" | "cancel";

interface Task {
  id: string;
  task: string | null;
  from: string;
  to: string[];
  owner: string;
  holder: string | null;
  holders: string[];
  assignees: string;
  actions: TaskAction[];
  version: string;
  state: "waiting" | "ready" | "working" | "checking" | "stuck" | "done" | "failed" | "cancelled";
  summary: string;
  why: string | null;
  one: boolean;
  after: string[];
  waits_for: string[];
  tries: number;
  sent_at: string;
  since: string;
  due: string | null;
  overdue: boolean;
  needs_you: boolean;
  check: Check | null;
  check_text: string | null;
  landed: string | null;
  touched_tests: string[];
  tokens: Tokens | null;
}

interface Check {
  outcome: string;
  command: string | null;
  status: number | null;
}

interface Diffstat {
  files: number;
  insertions: number;
  deletions: number;
}

interface Tokens {
  input: number;
  output: number;
  cache_read: number;
  cache_write: number;
  total: number;
}

interface Team {
  state: "starting" | "running" | "ended";
  goal: Pick<Task, "id" | "summary" | "state"> | null;
  client: string;
  until: string;
  ended_at: string | null;
  members: { name: string }[];
}

/** What the landing branch has that the main checkout lacks. */
interface Landing {
  branch: string;
  diffstat: Diffstat;
  merge_command: string;
}

interface Denial {
  name: string;
  call: string;
  count: number;
  at: string;
}

interface Totals {
  team: Team | null;
  ending_text: string | null;
  check: string | null;
  landing: Landing | null;
  tokens: Tokens | null;
  denials: Denial[];
}

interface Agent {
  name: string;
  state: string;
  tone: "good" | "notable" | "bad" | "absent";
  qualifiers: string[];
  silent: boolean;
  /** Why mail does not start it, if it has been stopped. */
  stopped: string | null;
  limited_until: string | null;
  /** Whether mail starts a turn. It is null unless the agent is live here. */
  wakeable: boolean | null;
  live: boolean | null;
  remote: boolean;
  as_of: string | null;
  last_seen: string | null;
  machine: string;
  worktree: string | null;
  client: string | null;
  pending: number;
  owes: number;
  paused: boolean;
  role: string | null;
  groups: string[];
  status: { text?: string; phase?: string; progress?: number } | null;
  reservations: string[];
}

interface Me {
  name: string;
  by: "person" | "agent";
  addresses: string[];
  project: string;
  startable: string[];
}

interface Page<T> {
  items: T[];
  next: string | null;
  newer?: string | null;
  middle?: string | null;
  nearest?: string | null;
}

interface SearchTerms {
  /** The words and phrases, as the API's `q`. */
  q: string;
  phrases: string[];
  filters: Record<string, string>;
}

// The page's own.

/** Where the reader is. */
interface Place {
  view: string;
  /** The name that the view is narrowed to. */
  agent: string;
  q: string;
  /** The bookmark in the view. */
  at: string;
  /** During a search, the bookmark in the view that it covers. */
  back: string;
  /** The message that is open, and that the box replies to. */
  open: string;
  /** The bookmark in its thread. */
  in: string;
  /** What else the box is open for: `new`, `task`, or `@NAME`. */
  write: string;
}

interface Draft {
  values: Record<string, string>;
  attempt?: Attempt;
}

/** A send of a draft that has had no answer, or whose message differs from the draft. */
interface Attempt {
  key: string;
  /** The draft as it was sent. */
  values: Draft["values"];
  /** The words that tell of its arrival, once that is known. */
  arrived?: string;
}

type TagTone = "" | "warn" | "bad" | "good" | "name";

/** Something that waits on the person. `open` is its message, if it has one. */
interface Need {
  key: string;
  title: string;
  body: string;
  open: string;
}

/** A part of a text. `end` is the offset just after it. */
interface Span {
  start: number;
  end: number;
}

type QueryValues = Record<string, string | number | undefined>;

/** One child of a list. It is built again only when `stamp` changes. */
interface Part {
  key: string;
  stamp?: unknown;
  build(): HTMLElement;
  /** Runs at each drawing, on the child as it is. */
  update?(child: HTMLElement): void;
}

interface Window {
  trustedTypes?: {
    createPolicy(name: string, rules: { createHTML(html: string): string }): { createHTML(html: string): string };
  };
}
