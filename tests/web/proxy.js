// A proxy in front of the server, which can be slow, lose answers, go silent, and forward the port over HTTPS.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { connect } from "node:net";

function certificate() {
  const words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -days 1 -subj /CN=localhost";
  const pem = execFileSync("openssl", words.split(" "), { stdio: "pipe" });
  return { key: pem, cert: pem };
}

export class Proxy {
  #sockets = new Set();
  #held = [];
  /** Picks the requests whose answers are held back. */
  #holds = () => false;
  #isCut = false;

  /** As in Codespaces, `Host` becomes localhost, and so does an `Origin` that is the proxy's own. */
  static async before(server, scheme) {
    const proxy = new Proxy();
    const { port, hash } = new URL(server.url);
    const listener = scheme === "https" ? https.createServer(certificate()) : http.createServer();
    // Closing an idle connection would race with the browser's next request on it.
    listener.keepAliveTimeout = 0;
    await once(listener.listen(0, "127.0.0.1"), "listening");
    const origin = `${scheme}://127.0.0.1:${listener.address().port}`;
    const rewrite = ({ headers }) => ({
      ...headers,
      host: `localhost:${port}`,
      ...(headers.origin === origin && { origin: `${scheme}://localhost:${port}` }),
    });
    listener.on("connection", (socket) => proxy.#sockets.add(socket));
    listener.on("request", (request, response) => proxy.#forward(port, request, rewrite(request), response));
    listener.on("upgrade", (request, socket) => proxy.#tunnel(port, request, rewrite(request), socket));
    return Object.assign(proxy, { url: `${origin}/${hash}`, listener });
  }

  #forward(port, request, headers, response) {
    if (this.#isCut) return;
    const { method, url: path } = request;
    const fail = () => (response.headersSent ? response.destroy() : response.writeHead(502).end("Bad Gateway"));
    const onward = http.request({ host: "127.0.0.1", port, method, path, headers, agent: false }, (answer) => {
      const pass = () => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      answer.on("error", () => {});
      if (this.#holds(request)) this.#held.push({ pass, fail });
      else pass();
    });
    request.pipe(onward.on("error", fail));
  }

  #tunnel(port, request, headers, socket) {
    const onward = connect(port, "127.0.0.1");
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    onward.write(`GET ${request.url} HTTP/1.1\r\n${lines.join("")}\r\n`);
    for (const [from, to] of [
      [socket, onward],
      [onward, socket],
    ]) {
      from.on("data", (bytes) => this.#isCut || to.write(bytes));
      from.on("error", () => {}).on("close", () => to.destroy());
    }
  }

  hold(picks) {
    this.#holds = picks;
  }

  get held() {
    return this.#held.length;
  }

  /** Lets the held answers `pass`, or makes them `fail`. */
  release(how = "pass") {
    this.#holds = () => false;
    this.#held.splice(0).forEach((answer) => answer[how]());
  }

  /** While the line is cut, all bytes vanish and no connection closes. */
  cut(isCut) {
    this.#isCut = isCut;
  }

  close() {
    this.#sockets.forEach((socket) => socket.destroy());
    this.listener.close();
  }
}
