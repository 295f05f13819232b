//! A git host on loopback: `git http-backend`, behind a check of the login.
//!
//! It answers one request at a time, on a thread that ends when the host is dropped.

use std::fs::File;
use std::io::Cursor;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;

use tiny_http::{Header, Request, Server};

use crate::sandbox::Shell;

type Response = tiny_http::Response<Cursor<Vec<u8>>>;

/// The `Authorization` of the login `writer:secret`, which may fetch and push.
pub const WRITER: &str = "Basic d3JpdGVyOnNlY3JldA==";

/// The `Authorization` of the login `reader:secret`, which gets a 403 for a push.
pub const READER: &str = "Basic cmVhZGVyOnNlY3JldA==";

/// The request headers that the backend needs, each with the CGI variable that carries it.
const CGI_HEADERS: [(&str, &str); 3] = [
    ("Content-Type", "CONTENT_TYPE"),
    ("Content-Encoding", "HTTP_CONTENT_ENCODING"),
    ("Git-Protocol", "GIT_PROTOCOL"),
];

pub struct Host {
    pub url: String,
    server: Arc<Server>,
    refusals: Arc<AtomicUsize>,
    is_public: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Host {
    /// Serves a remote, whose folder must be named `remote.git`.
    pub fn start(remote: &Shell) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let refusals = Arc::new(AtomicUsize::new(0));
        let is_public = Arc::new(AtomicBool::new(false));

        let thread = std::thread::spawn({
            let server = Arc::clone(&server);
            let refusals = Arc::clone(&refusals);
            let is_public = Arc::clone(&is_public);
            let remote = remote.clone();
            move || serve(&server, &remote, &refusals, &is_public)
        });

        Self {
            url: format!("http://{}/remote.git", server.server_addr()),
            server,
            refusals,
            is_public,
            thread: Some(thread),
        }
    }

    /// Whether anyone may fetch with no login. At first nobody may.
    pub fn set_public(&self, is_public: bool) {
        self.is_public.store(is_public, Ordering::SeqCst);
    }

    /// How many requests have been answered with a 403.
    pub fn refusals(&self) -> usize {
        self.refusals.load(Ordering::SeqCst)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.server.unblock();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn serve(server: &Server, remote: &Shell, refusals: &AtomicUsize, is_public: &AtomicBool) {
    for mut request in server.incoming_requests() {
        let response = match rejection(&request, is_public.load(Ordering::SeqCst)) {
            Some(response) => response,
            None => run_backend(remote, &mut request),
        };
        if response.status_code() == 403 {
            refusals.fetch_add(1, Ordering::SeqCst);
        }
        let _ = request.respond(response);
    }
}

/// The response to a request that its login does not allow.
fn rejection(request: &Request, is_public: bool) -> Option<Response> {
    let is_push = request.url().contains("receive-pack");
    match header_values(request, "Authorization")[..] {
        [READER] if is_push => Some(text_response(403, "Write access is not granted.")),
        [READER] | [WRITER] => None,
        [] if is_public && !is_push => None,
        [_, _, ..] => Some(text_response(400, "Duplicate header")),
        _ => {
            let challenge: Header = "WWW-Authenticate: Basic realm=x".parse().unwrap();
            Some(text_response(401, "").with_header(challenge))
        }
    }
}

fn text_response(status: u16, text: &str) -> Response {
    Response::from_string(text).with_status_code(status)
}

fn header_values<'a>(request: &'a Request, name: &'static str) -> Vec<&'a str> {
    request
        .headers()
        .iter()
        .filter(|header| header.field.equiv(name))
        .map(|header| header.value.as_str())
        .collect()
}

fn run_backend(remote: &Shell, request: &mut Request) -> Response {
    // The body goes through a file, so that the backend's input and output cannot block each other.
    let mut body = Vec::new();
    request.as_reader().read_to_end(&mut body).unwrap();
    remote.write("request", body);
    let body = File::open(remote.path("request")).unwrap();

    let output = backend_command(remote, request)
        .stdin(body)
        .output()
        .unwrap();
    parse_cgi_output(&output.stdout)
}

fn backend_command(remote: &Shell, request: &Request) -> Command {
    let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));

    let mut backend = remote.command("git");
    backend
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", remote.path(".."))
        .env("GIT_HTTP_EXPORT_ALL", "1")
        .env("PATH_INFO", path)
        .env("QUERY_STRING", query)
        .env("REQUEST_METHOD", request.method().as_str())
        .env("REMOTE_USER", "u");
    for (header, variable) in CGI_HEADERS {
        for value in header_values(request, header) {
            backend.env(variable, value);
        }
    }
    backend
}

/// The backend prints headers, an empty line, and then the body.
fn parse_cgi_output(output: &[u8]) -> Response {
    const SEPARATOR: &[u8] = b"\r\n\r\n";
    let end = output
        .windows(SEPARATOR.len())
        .position(|window| window == SEPARATOR)
        .unwrap();

    let mut response = Response::from_data(&output[end + SEPARATOR.len()..]);
    for line in String::from_utf8_lossy(&output[..end]).lines() {
        response.add_header(line.parse::<Header>().unwrap());
    }
    response
}
