// A throw-away home and project, with commands that inherit nothing but PATH.

import { execFileSync, spawn } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as pause } from "node:timers/promises";

export const bin = resolve(process.env.AGENT_MAIL_TEST_BIN ?? "target/debug");

/** Generous, since it only bounds a test that is failing. */
export const PATIENCE = 60_000;

/** Waits for a condition, and returns what it yields. */
export async function until(what, check) {
  for (const start = Date.now(); Date.now() - start < PATIENCE; await pause(25)) {
    const found = await check();
    if (found) return found;
  }
  throw new Error(`it never happened: ${what}`);
}

/** Whether nothing listens at an address. A request that fails proves less, since a dying server may still have its port. */
function isRefused(address) {
  const { port, hostname } = new URL(address);
  return new Promise((done) => {
    const socket = connect(Number(port), hostname);
    socket.on("error", (error) => done(error.code === "ECONNREFUSED"));
    socket.on("connect", () => {
      socket.destroy();
      done(false);
    });
  });
}

export class Project {
  #root = mkdtempSync(join(tmpdir(), "agent-mail-web-"));
  #children = [];
  #sessions = new Map();
  dir = join(this.#root, "storefront");
  env = {
    PATH: `${bin}:${join(this.#root, "bin")}:${join(import.meta.dirname, "../stand-ins")}:${process.env.PATH}`,
    HOME: this.#root,
    GIT_CONFIG_NOSYSTEM: "1",
    SHELL: "/bin/sh",
  };

  constructor(...names) {
    mkdirSync(this.dir);
    writeFileSync(join(this.#root, ".gitconfig"), "[user]\nname = Pat\nemail = pat@example.com\n");
    this.#run("git", ["init", "-q"]);
    this.msg("init");
    names.forEach((name) => this.msg("join", name));
  }

  #run(program, words, env = this.env, input = "") {
    return execFileSync(program, words, {
      cwd: this.dir,
      env,
      input,
      encoding: "utf8",
      stdio: "pipe",
      maxBuffer: Infinity,
    });
  }

  #start(program, words) {
    const child = spawn(program, words, { cwd: this.dir, env: this.env, stdio: ["pipe", "ignore", "ignore"] });
    this.#children.push(child);
    return child;
  }

  msg(...words) {
    return JSON.parse(this.#run("msg", ["--json", ...words]) || "null");
  }

  as(name, ...words) {
    return this.msg("--as", name, ...words);
  }

  /** Purges a message as a person would: on a terminal. */
  purge(id) {
    this.#run("script", ["-qec", `msg purge ${id} --yes`, "/dev/null"]);
  }

  /** A file in the project, or nothing. */
  read(name) {
    const file = resolve(this.dir, name);
    return existsSync(file) ? readFileSync(file, "utf8") : "";
  }

  /** Lets the test move the clock of every process that starts from here on. Only a debug build allows that. */
  useMovableClock() {
    this.env.AGENT_MAIL_TEST_CLOCK = join(this.#root, "clock");
    writeFileSync(this.env.AGENT_MAIL_TEST_CLOCK, "");
  }

  advanceClock(minutes) {
    appendFileSync(this.env.AGENT_MAIL_TEST_CLOCK, `${Date.now()} ${minutes * 60_000}\n`);
  }

  /** The same project on another machine, with a remote between the two. */
  sharedWith(label) {
    const [other, remote] = [new Project(), join(this.#root, "remote.git")];
    this.#run("git", ["init", "-q", "--bare", remote]);
    other.msg("config", "machine.label", label);
    for (const project of [this, other]) project.msg("init", "--remote", remote);
    return other;
  }

  /** Runs a hook of the live session that holds the name, which starts if there is none. */
  hook(name, event, more = {}) {
    if (!this.#sessions.has(name)) {
      const pid = String(this.#start("sh", ["-c", "read -r line", "claude"]).pid);
      const client = { CLAUDECODE: "1", CLAUDE_PID: pid, CLAUDE_CODE_SESSION_ID: name };
      this.#sessions.set(name, { ...this.env, ...client, AGENT_MAIL_NAME: name });
    }
    const payload = { hook_event_name: event, session_id: name, cwd: this.dir, ...more };
    return this.#run("hook-prompt", [], this.#sessions.get(name), JSON.stringify(payload));
  }

  /** Starts `msg serve` as a person would: on a terminal. */
  async serve(flags = "") {
    const file = join(this.#root, `served-${this.#children.length}`);
    const terminal = this.#start("script", ["-qec", `exec msg serve --json ${flags} >"${file}"`, "/dev/null"]);
    const read = () => this.read(file);
    await until("the server prints its address", () => read().endsWith("\n"));
    const facts = JSON.parse(read());
    const headers = { authorization: `Bearer ${facts.token}` };
    const send = async (name, message) => {
      const response = await fetch(`${facts.api}/messages?as=${name}`, {
        method: "POST",
        headers,
        body: JSON.stringify(message),
      });
      if (!response.ok) throw new Error(await response.text());
      return response.json();
    };
    const stop = () => {
      terminal.kill("SIGKILL");
      return until("the server stops", () => isRefused(facts.api));
    };
    return { ...facts, send, stop };
  }

  close() {
    this.#children.forEach((child) => child.kill("SIGKILL"));
    // A background process may write once more before it sees that its store has gone.
    const remove = () =>
      rm(this.#root, { recursive: true, force: true }).then(
        () => true,
        () => false,
      );
    return until("the sandbox is removed", remove);
  }
}
