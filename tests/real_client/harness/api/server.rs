//! The HTTP side: routing, and framing replies as server-sent events.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};
use tiny_http::{Header, Response};

use super::request::Message;
use super::step::{ApiError, Block};
use super::{Request, Step, anthropic, chat, google, openai};

/// What differs from one vendor's API to the next.
pub struct Protocol {
    /// How the path of a request for a reply ends.
    pub endpoint: &'static str,
    /// The key of the conversation in the request's body.
    pub conversation: &'static str,
    pub session_header: Option<&'static str>,
    pub subagent_header: Option<&'static str>,
    pub reply: fn(&Request, Vec<Block>) -> Body,
}

pub enum Body {
    Json(Value),
    Events(Vec<Value>),
}

const PROTOCOLS: [Protocol; 4] = [
    anthropic::PROTOCOL,
    chat::PROTOCOL,
    openai::PROTOCOL,
    google::PROTOCOL,
];

pub struct Server(Arc<tiny_http::Server>);

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Step + Clone + Send + 'static) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let listener = Arc::clone(&server);
        thread::spawn(move || {
            for mut http in listener.incoming_requests() {
                let answer = answer.clone();
                // A thread each, so that one slow reply does not hold up other sessions.
                thread::spawn(move || {
                    let outcome = handle(&mut http, answer);
                    respond(http, outcome);
                });
            }
        });
        Self(server)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.0.server_addr())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.unblock();
    }
}

/// Clients merge messages, and drop tool calls, whose id they have seen before.
pub fn fresh_id(prefix: &str) -> String {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    format!("{prefix}_{:024}", NEXT.fetch_add(1, Ordering::Relaxed))
}

fn handle(
    http: &mut tiny_http::Request,
    answer: impl Fn(&Request) -> Step,
) -> Result<Body, ApiError> {
    let path = http.url().split('?').next().unwrap_or_default();
    let protocol = PROTOCOLS
        .iter()
        .find(|protocol| path.ends_with(protocol.endpoint))
        .ok_or(404_u16)?;
    let mut bytes = Vec::new();
    http.as_reader().read_to_end(&mut bytes).or(Err(400_u16))?;
    let body: Value = serde_json::from_slice(&bytes).or(Err(400_u16))?;

    let items = body[protocol.conversation].as_array().ok_or(400_u16)?;
    let request = Request {
        received: Instant::now(),
        session: protocol
            .session_header
            .and_then(|name| find_header(http, name)),
        subagent: protocol
            .subagent_header
            .and_then(|name| find_header(http, name)),
        is_turn: body["tools"].get(0).is_some(),
        messages: items.iter().map(Message::read).collect(),
        body: Arc::new(body),
    };
    let blocks = answer(&request).play(&request)?;
    Ok((protocol.reply)(&request, blocks))
}

fn find_header(http: &tiny_http::Request, name: &'static str) -> Option<String> {
    let header = http
        .headers()
        .iter()
        .find(|header| header.field.equiv(name))?;
    Some(header.value.to_string())
}

fn respond(http: tiny_http::Request, outcome: Result<Body, ApiError>) {
    let mut more_headers = Vec::new();
    let (status, media_type, text) = match outcome {
        Ok(Body::Events(events)) => (200, "text/event-stream", events.iter().map(frame).collect()),
        Ok(Body::Json(value)) => (200, "application/json", value.to_string()),
        Err(ApiError { status, headers }) => {
            more_headers = headers;
            let error = json!({"type": "invalid_request_error", "code": status, "message": "scripted failure"});
            (
                status,
                "application/json",
                json!({"type": "error", "error": error}).to_string(),
            )
        }
    };
    let content_type = Header::from_bytes("content-type", media_type).unwrap();
    let mut response = Response::from_string(text)
        .with_status_code(status)
        .with_header(content_type);
    for (name, value) in more_headers {
        response.add_header(Header::from_bytes(name, value).unwrap());
    }

    // After Esc, nobody is listening.
    let _ = http.respond(response);
}

fn frame(event: &Value) -> String {
    match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    }
}
