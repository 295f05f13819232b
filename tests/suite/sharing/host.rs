//! A git host on loopback: `git http-backend`, behind a check of the token.

use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use tiny_http::{Header, Request, Response, Server};

use crate::sandbox::Place;

/// The header of the login `writer:secret`, which may push.
pub const WRITER: &str = "Basic d3JpdGVyOnNlY3JldA==";
/// That of `reader:secret`, which gets a 403 for a push.
pub const READER: &str = "Basic cmVhZGVyOnNlY3JldA==";

pub struct Host {
    pub url: String,
    server: Arc<Server>,
    refused: Arc<Mutex<usize>>,
    thread: Option<JoinHandle<()>>,
}

impl Host {
    pub fn of(remote: &Place) -> Self {
        let (server, refused) = (
            Arc::new(Server::http("127.0.0.1:0").unwrap()),
            Arc::new(Mutex::new(0)),
        );
        let (requests, count, remote) = (server.clone(), refused.clone(), remote.clone());
        let thread = std::thread::spawn(move || {
            for mut request in requests.incoming_requests() {
                let response = answer(&remote, &mut request);
                *count.lock().unwrap() += usize::from(response.status_code() == 403);
                let _ = request.respond(response);
            }
        });
        Self {
            url: format!("http://{}/remote.git", server.server_addr()),
            server,
            refused,
            thread: Some(thread),
        }
    }

    /// How many 403s it has given.
    pub fn refusals(&self) -> usize {
        *self.refused.lock().unwrap()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.server.unblock();
        self.thread.take().map(JoinHandle::join);
    }
}

fn answer(remote: &Place, request: &mut Request) -> Response<std::io::Cursor<Vec<u8>>> {
    let values = |name| {
        request
            .headers()
            .iter()
            .filter(move |it| it.field.equiv(name))
            .map(|it| it.value.as_str())
    };
    let plain = |code: u16, text: &str| Response::from_string(text).with_status_code(code);
    match values("Authorization").collect::<Vec<_>>()[..] {
        [WRITER] => {}
        [READER] if request.url().contains("receive-pack") => {
            return plain(403, "Write access is not granted.");
        }
        [READER] => {}
        [_, _, ..] => return plain(400, "Duplicate header"),
        _ => {
            return plain(401, "")
                .with_header("WWW-Authenticate: Basic realm=x".parse::<Header>().unwrap());
        }
    }
    let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
    let mut backend = remote.command("git");
    backend
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", remote.path(".."))
        .env("GIT_HTTP_EXPORT_ALL", "1");
    backend
        .env("PATH_INFO", path)
        .env("QUERY_STRING", query)
        .env("REQUEST_METHOD", request.method().as_str());
    backend
        .env("REMOTE_USER", "u")
        .envs(values("Content-Type").map(|it| ("CONTENT_TYPE", it)));
    backend.envs(values("Content-Encoding").map(|it| ("HTTP_CONTENT_ENCODING", it)));
    backend.envs(values("Git-Protocol").map(|it| ("GIT_PROTOCOL", it)));
    let mut body = Vec::new();
    request.as_reader().read_to_end(&mut body).unwrap();
    remote.write("request", body);
    let said = backend
        .stdin(std::fs::File::open(remote.path("request")).unwrap())
        .output()
        .unwrap()
        .stdout;
    let end = said.windows(4).position(|it| it == b"\r\n\r\n").unwrap();
    let headers = String::from_utf8_lossy(&said[..end]).into_owned();
    headers
        .lines()
        .fold(Response::from_data(&said[end + 4..]), |all, it| {
            all.with_header(it.parse::<Header>().unwrap())
        })
}
