// The API's JSON, as far as the page uses it.

interface Recipient {
  name: string;
  status: "pending" | "expired" | "failed" | "retracted" | "delivered" | "read" | "acked";
  reason?: string;
  answer?: string;
  open: boolean;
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
  data: unknown;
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
  remarks?: string[];
}

interface Thread {
  id: string;
  count: number;
  first: Message | null;
  last: Message;
}

interface Agent {
  name: string;
  state: string;
  live: boolean | null;
  remote: boolean;
  as_of: string | null;
  last_seen: string | null;
  machine: string;
  worktree: string | null;
  client: string | null;
  pending: number;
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
}

interface Page<T> {
  items: T[];
  next: string | null;
}

type QueryValues = Record<string, string | number | undefined>;

/** One child of a list. It is built again only when `stamp` changes. */
interface Part {
  key: string;
  stamp?: unknown;
  build(): HTMLElement;
}

interface Window {
  trustedTypes?: {
    createPolicy(name: string, rules: { createHTML(html: string): string }): { createHTML(html: string): string };
  };
}
