//! A running `msg serve`, and just enough HTTP to talk to it.
//!
//! Requests are written by hand, so that a test can send headers and bodies that an HTTP library
//! would refuse or mend. They use HTTP/1.0, so no response comes in chunks, and each request has a
//! connection of its own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use serde_json::Value;
use tungstenite::WebSocket;

use crate::sandbox::{Running, Shell, TIMEOUT, wait_for};

pub struct Server {
    /// The address and the port, such as `127.0.0.1:7420`.
    pub host: String,
    pub token: String,
    /// The process, if [`Self::start`] started it. Dropping it ends the server.
    pub running: Option<Running>,
}

impl Server {
    pub fn start(shell: &Shell, arguments: &str) -> Self {
        let running = shell.start(&format!("exec msg serve --json {arguments}"));
        let mut server = Self::announced_in(|| running.stdout());
        server.running = Some(running);
        server
    }

    /// Waits until `read_output` returns the JSON that a server prints when it has started.
    pub fn announced_in(read_output: impl Fn() -> String) -> Self {
        let announcement: Value = wait_for("the server prints its address", || {
            serde_json::from_str(&read_output()).ok()
        });
        let api_url = announcement["api"].as_str().unwrap();
        let host = api_url
            .trim_start_matches("http://")
            .trim_end_matches("/api");

        Self {
            host: host.to_owned(),
            token: announcement["token"].as_str().unwrap().to_owned(),
            running: None,
        }
    }

    /// The `Host` header and the `Authorization` header that the server accepts.
    pub fn credentials(&self) -> Vec<String> {
        vec![
            format!("Host: {}", self.host),
            format!("Authorization: Bearer {}", self.token),
        ]
    }

    /// A request with only these headers, and the body's length. `line` is the method and the path.
    pub fn raw_request(&self, line: &str, headers: &[String], body: &[u8]) -> Response {
        let mut reader = self.write_request(line, headers, body);
        let mut response = Response::read_head(&mut reader);
        reader.read_to_string(&mut response.body).unwrap();
        response
    }

    /// A request with the right credentials, for a path below `/api`.
    pub fn request(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Response {
        let line = format!("{method} /api{path}");
        self.raw_request(&line, &self.credentials(), body.as_ref())
    }

    /// The JSON of a GET that must succeed.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.request("GET", path, "").json(200)
    }

    /// Sends a message under a name, and returns it as the server has stored it.
    #[track_caller]
    pub fn send(&self, name: &str, message: Value) -> Value {
        let path = format!("/messages?as={name}");
        self.request("POST", &path, message.to_string()).json(201)
    }

    /// Opens the stream as server-sent events.
    #[track_caller]
    pub fn sse(&self, query: &str, extra_headers: &[String]) -> Stream {
        let headers = [&self.credentials(), extra_headers].concat();
        let mut reader = self.write_request(&format!("GET /api/events?{query}"), &headers, b"");

        let response = Response::read_head(&mut reader);
        assert!(
            response.headers.contains("text/event-stream"),
            "{response:?}"
        );
        Stream::Sse(reader)
    }

    /// Opens the stream as a WebSocket.
    pub fn socket(&self, query: &str) -> Stream {
        let url = format!("ws://{}/api/events?token={}&{query}", self.host, self.token);
        let (socket, _response) = tungstenite::client(url, self.connect()).unwrap();
        Stream::Socket(Box::new(socket))
    }

    fn connect(&self) -> TcpStream {
        let connection = TcpStream::connect(&self.host).unwrap();
        connection.set_read_timeout(Some(TIMEOUT)).unwrap();
        connection
    }

    /// Returns the connection, from which the response can be read.
    fn write_request(&self, line: &str, headers: &[String], body: &[u8]) -> BufReader<TcpStream> {
        let mut head = format!("{line} HTTP/1.0\r\n");
        for header in headers {
            head += &format!("{header}\r\n");
        }
        head += &format!("Content-Length: {}\r\n\r\n", body.len());

        let mut connection = self.connect();
        connection.write_all(head.as_bytes()).unwrap();
        // The server may refuse the request before it has read the whole body.
        let _ = connection.write_all(body);
        BufReader::new(connection)
    }
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// The status line and all headers, in lower case.
    pub headers: String,
    pub body: String,
}

impl Response {
    /// Reads up to the body, and leaves the body empty.
    fn read_head(reader: &mut impl BufRead) -> Self {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            let length = reader.read_line(&mut head).unwrap();
            assert_ne!(length, 0, "the response ended early: {head}");
        }

        let status = head.split(' ').nth(1).unwrap();
        Self {
            status: status.parse().unwrap(),
            headers: head.to_lowercase(),
            body: String::new(),
        }
    }

    /// Asserts that the response has this status and is JSON, and parses it.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        assert!(
            self.headers.contains("content-type: application/json"),
            "{self:?}"
        );
        serde_json::from_str(&self.body).unwrap()
    }

    /// Asserts that the response is an error of the documented shape, whose message holds the text.
    #[track_caller]
    pub fn fails(&self, status: u16, code: &str, text: &str) {
        let error = &self.json(status)["error"];
        assert_eq!(error["code"], code, "{self:?}");
        assert!(
            error["message"].as_str().unwrap().contains(text),
            "{self:?}"
        );
        assert!(error["hint"].is_string(), "{self:?}");
    }
}

/// The live stream of events, by one of its two transports.
pub enum Stream {
    Sse(BufReader<TcpStream>),
    Socket(Box<WebSocket<TcpStream>>),
}

impl Stream {
    #[track_caller]
    pub fn next(&mut self) -> Value {
        let start = Instant::now();
        loop {
            // Heartbeats keep the connection's own timeout from ever running out.
            assert!(start.elapsed() < TIMEOUT, "no event came");

            let event = match self {
                Self::Sse(reader) => read_sse_event(reader),
                Self::Socket(socket) => read_socket_event(socket),
            };
            if let Some(event) = event {
                return event;
            }
        }
    }

    /// Reads the `ready` event that every stream begins with, and returns its cursor.
    #[track_caller]
    pub fn ready(&mut self) -> String {
        let event = self.next();
        assert_eq!(event["kind"], "ready");
        event["cursor"].as_str().unwrap().to_owned()
    }

    /// Reads events up to and including the message with this body. Returns them as an array.
    #[track_caller]
    pub fn read_through(&mut self, body: &str) -> Value {
        let mut events = Vec::new();
        loop {
            let event = self.next();
            let is_last = event["message"]["body"] == body;
            events.push(event);
            if is_last {
                return events.into();
            }
        }
    }
}

/// Reads one frame. Returns `None` for a heartbeat.
fn read_socket_event(socket: &mut WebSocket<TcpStream>) -> Option<Value> {
    match socket.read().unwrap() {
        tungstenite::Message::Text(text) => Some(serde_json::from_str(&text).unwrap()),
        _ => None,
    }
}

/// Reads one block of lines, and asserts that its fields agree with its JSON. Returns `None` for a
/// heartbeat.
#[track_caller]
fn read_sse_event(reader: &mut impl BufRead) -> Option<Value> {
    let lines: Vec<String> = reader
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect();

    let event: Value = serde_json::from_str(sse_field(&lines, "data: ")?).unwrap();
    assert_eq!(sse_field(&lines, "event: "), event["kind"].as_str());
    assert_eq!(sse_field(&lines, "id: "), event["cursor"].as_str());
    Some(event)
}

fn sse_field<'a>(lines: &'a [String], prefix: &str) -> Option<&'a str> {
    lines.iter().find_map(|line| line.strip_prefix(prefix))
}
