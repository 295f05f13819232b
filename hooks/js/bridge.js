// Part of agent-mail: `msg init` writes this file, and `msg uninstall` removes it. It only translates for hook-prompt.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const PROGRAM = "hook-prompt";
/** Where else to look for it. */
const FOLDERS = "";

/** @typedef {{ context?: string, deny?: string, end_turn?: boolean, notes?: string[] }} Answer */

/** What a listener prints for a wake, and the prompt hook knows it by. */
export const WAKE = "agent-mail: new mail";

/** One conversation, as hook-prompt knows it. A failure is never the client's: it reads as an empty answer. */
export class Link {
  /**
   * @param {string} client
   * @param {{ session_id: string, cwd: string, client_pid: number, hides_notes?: boolean }} facts go with each call
   * @param {boolean} [isAttended]
   */
  constructor(client, facts, isAttended = true) {
    this.client = client;
    this.facts = facts;
    this.isAttended = isAttended;
    /** @type {Promise<unknown>} */
    this.lastCall = Promise.resolve();
    /** @type {import("node:child_process").ChildProcess | undefined} */
    this.listener = undefined;
  }

  /** @param {string[]} more */
  #start(...more) {
    const { PATH, HOME } = process.env;
    const folders = [PATH, FOLDERS, `${HOME}/.local/bin`, `${HOME}/.cargo/bin`].filter(Boolean);
    const env = { ...process.env, PATH: folders.join(":") };
    Object.assign(env, { AGENT_MAIL_ATTENDED: this.isAttended ? "1" : "0" });
    return spawn(PROGRAM, ["--client", this.client, ...more], { env, stdio: ["pipe", "pipe", "ignore"] });
  }

  /**
   * Calls run in order, but for the one before a tool, in which a pause may wait.
   * @param {string} event
   * @param {object} [fields]
   * @returns {Promise<Answer>}
   */
  call(event, fields) {
    const answer = this.lastCall
      .then(async () => {
        const child = this.#start().on("error", () => {});
        child.stdin.on("error", () => {}).end(JSON.stringify({ ...this.facts, hook_event_name: event, ...fields }));
        let printed = "";
        for await (const text of child.stdout.setEncoding("utf8")) printed += text;
        return JSON.parse(printed) ?? {};
      })
      .catch(() => ({}));
    if (event !== "PreToolUse") this.lastCall = answer;
    return answer;
  }

  /**
   * Has `wake` called whenever the session is to start a turn. It does nothing if that is so already.
   * @param {() => unknown} wake
   */
  listen(wake) {
    if (this.listener || !this.isAttended) return;
    try {
      const child = this.#start("--listen", this.facts.cwd, this.facts.session_id);
      const forget = () => this.listener === child && (this.listener = undefined);
      this.listener = child.on("error", forget).on("exit", forget);
      createInterface(child.stdout).on("line", () => Promise.resolve().then(wake).catch(forget));
    } catch {
      // Mail then waits for the next turn.
    }
  }

  hangUp() {
    this.listener?.kill();
    this.listener = undefined;
  }
}

/** @param {Answer[]} answers */
export const contextOf = (...answers) => answers.flatMap((it) => it.context ?? []).join("\n");
