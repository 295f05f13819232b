//! A minimal MCP client, which starts `msg mcp` and exchanges lines of JSON-RPC with it. Responses
//! are read in the order in which they come, and are not matched to their requests.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::sandbox::{Shell, wait_for};

/// Dropping a client kills its server.
pub struct McpClient {
    server: Child,
    responses: BufReader<UnixStream>,
    last_id: u64,
}

pub fn initialize_params() -> Value {
    json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": { "name": "test", "version": "1" },
    })
}

impl McpClient {
    /// Starts a server, and completes the handshake.
    pub fn start(shell: &Shell, arguments: &[&str]) -> Self {
        // The server's stdout is a socket, which `stop_reading` can shut down. Closing a pipe would
        // not be enough: a process that another test is starting may hold a copy of our end.
        let (our_end, servers_end) = UnixStream::pair().unwrap();
        let server = shell
            .command("msg")
            .arg("mcp")
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(OwnedFd::from(servers_end))
            .spawn()
            .unwrap();

        let mut client = Self {
            server,
            responses: BufReader::new(our_end),
            last_id: 0,
        };
        client.request("initialize", initialize_params());
        client.write(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    pub fn write(&mut self, message: Value) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    /// Sends a request, and returns the whole response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin_request(method, params);
        let response = self.read_response();
        assert_eq!(response["id"], id);
        response
    }

    /// Calls a tool, and returns the text of its result.
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.begin_call(tool, arguments);
        self.read_result()
    }

    /// Calls a tool without waiting for its result. Returns the request's id.
    pub fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin_request(
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        )
    }

    /// Reads a tool's result, asserts that its error flag agrees with its text, and returns the
    /// text.
    pub fn read_result(&mut self) -> String {
        let result = self.read_response()["result"].take();
        let text = result["content"][0]["text"].as_str().unwrap().to_owned();
        assert_eq!(result["isError"], text.starts_with("error: "), "{result}");
        text
    }

    /// Makes each later write of the server's fail.
    pub fn stop_reading(&self) {
        self.responses.get_ref().shutdown(Shutdown::Both).unwrap();
    }

    /// Closes the server's stdin, and asserts that the server exits with success.
    pub fn hang_up(&mut self) {
        drop(self.server.stdin.take());
        let status = wait_for("the server exits", || self.server.try_wait().unwrap());
        assert!(status.success());
    }

    fn begin_request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        self.write(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        id
    }

    fn read_response(&mut self) -> Value {
        let mut line = String::new();
        self.responses.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
