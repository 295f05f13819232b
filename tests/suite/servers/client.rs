//! A running `msg serve`, and just enough HTTP to talk to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;
use tungstenite::WebSocket;

use crate::sandbox::{PATIENCE, Place, Running, eventually};

pub struct Server {
    /// Such as `127.0.0.1:7420`.
    pub host: String,
    pub token: String,
    pub running: Option<Running>,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// In lower case.
    pub headers: String,
    pub body: String,
}

impl Response {
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        assert!(
            self.headers.contains("content-type: application/json"),
            "{self:?}"
        );
        serde_json::from_str(&self.body).unwrap()
    }

    /// Asserts that it is an error of the documented shape, whose message holds the text.
    #[track_caller]
    pub fn fails(&self, status: u16, code: &str, text: &str) {
        let error = &self.json(status)["error"];
        assert_eq!(error["code"], code, "{self:?}");
        assert!(
            error["message"].as_str().unwrap().contains(text) && error["hint"].is_string(),
            "{self:?}"
        );
    }
}

impl Server {
    pub fn start(place: &Place, arguments: &str) -> Self {
        let running = place.start(&format!("exec msg serve --json {arguments}"));
        let server = Self::announced_in(|| running.stdout());
        Self {
            running: Some(running),
            ..server
        }
    }

    pub fn announced_in(output: impl Fn() -> String) -> Self {
        let facts: Value = eventually("the server prints its address", || {
            serde_json::from_str(&output()).ok()
        });
        let host = facts["api"]
            .as_str()
            .unwrap()
            .trim_start_matches("http://")
            .trim_end_matches("/api")
            .to_owned();
        Self {
            host,
            token: facts["token"].as_str().unwrap().to_owned(),
            running: None,
        }
    }

    fn connect(&self) -> TcpStream {
        let connection = TcpStream::connect(&self.host).unwrap();
        connection.set_read_timeout(Some(PATIENCE)).unwrap();
        connection
    }

    /// HTTP/1.0, so that no answer comes in chunks.
    fn begin(
        &self,
        line: &str,
        headers: &[String],
        body: &[u8],
    ) -> (Response, BufReader<TcpStream>) {
        let headers: String = headers
            .iter()
            .map(|header| format!("{header}\r\n"))
            .collect();
        let mut connection = self.connect();
        write!(
            connection,
            "{line} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n",
            body.len()
        )
        .unwrap();
        // The server may refuse it before it has read it all.
        let _ = connection.write_all(body);
        let (mut reader, mut head) = (BufReader::new(connection), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(
                reader.read_line(&mut head).unwrap(),
                0,
                "it ended early: {head}"
            );
        }
        (
            Response {
                status: head[9..12].parse().unwrap(),
                headers: head.to_lowercase(),
                body: String::new(),
            },
            reader,
        )
    }

    /// A request with these headers and no others.
    pub fn raw(&self, line: &str, headers: &[String], body: &[u8]) -> Response {
        let (mut response, mut reader) = self.begin(line, headers, body);
        reader.read_to_string(&mut response.body).unwrap();
        response
    }

    pub fn credentials(&self) -> Vec<String> {
        vec![
            format!("Host: {}", self.host),
            format!("Authorization: Bearer {}", self.token),
        ]
    }

    pub fn request(&self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Response {
        self.raw(
            &format!("{method} /api{path}"),
            &self.credentials(),
            body.as_ref(),
        )
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.request("GET", path, "").json(200)
    }

    /// The message that is sent under a name.
    #[track_caller]
    pub fn send(&self, name: &str, message: Value) -> Value {
        self.request("POST", &format!("/messages?as={name}"), message.to_string())
            .json(201)
    }

    #[track_caller]
    pub fn sse(&self, query: &str, headers: &[String]) -> Stream {
        let headers = [&self.credentials(), headers].concat();
        let (response, reader) = self.begin(&format!("GET /api/events?{query}"), &headers, b"");
        assert!(
            response.headers.contains("text/event-stream"),
            "{response:?}"
        );
        Stream::Sse(reader)
    }

    pub fn socket(&self, query: &str) -> Stream {
        let url = format!("ws://{}/api/events?token={}&{query}", self.host, self.token);
        Stream::Socket(Box::new(
            tungstenite::client(url, self.connect()).unwrap().0,
        ))
    }
}

pub enum Stream {
    Sse(BufReader<TcpStream>),
    Socket(Box<WebSocket<TcpStream>>),
}

impl Stream {
    #[track_caller]
    pub fn next(&mut self) -> Value {
        let start = std::time::Instant::now();
        loop {
            // Heartbeats keep the socket's own time limit from ever running out.
            assert!(start.elapsed() < PATIENCE, "no event came");
            match self {
                Self::Socket(socket) => {
                    if let tungstenite::Message::Text(text) = socket.read().unwrap() {
                        return serde_json::from_str(&text).unwrap();
                    }
                }
                Self::Sse(reader) => {
                    let lines: Vec<String> = reader
                        .lines()
                        .map(Result::unwrap)
                        .take_while(|it| !it.is_empty())
                        .collect();
                    let field = |name| lines.iter().find_map(|line| line.strip_prefix(name));
                    if let Some(data) = field("data: ") {
                        let event: Value = serde_json::from_str(data).unwrap();
                        assert_eq!(
                            (field("event: "), field("id: ")),
                            (event["kind"].as_str(), event["cursor"].as_str())
                        );
                        return event;
                    }
                }
            }
        }
    }

    /// The cursor of the `ready` event that every stream begins with.
    #[track_caller]
    pub fn ready(&mut self) -> String {
        let event = self.next();
        assert_eq!(event["kind"], "ready");
        event["cursor"].as_str().unwrap().to_owned()
    }

    /// All events up to the message with this body, and that one.
    #[track_caller]
    pub fn through(&mut self, body: &str) -> Value {
        let mut events = vec![self.next()];
        while events.last().unwrap()["message"]["body"] != body {
            events.push(self.next());
        }
        events.into()
    }
}
