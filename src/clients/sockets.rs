//! Waking the clients that take a call from outside: Codex and Qwen Code.
//!
//! Codex is asked for a turn, through its shared server's socket or its `queue` command. Qwen Code
//! is sent a message on its session's inbox socket, and answers with a receipt.
//!
//! Only a listener uses this file. A listener inherits the environment of its session's own hook,
//! so no socket path or token is ever stored.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tungstenite::WebSocket;

use super::client::{Lookup, Waker};
use super::{codex, qwen};
use crate::child;
use crate::model::SessionId;
use crate::platform::{self, Socket, SocketListener};

/// How long a client has for each step of a wake.
const TIMEOUT: Duration = Duration::from_secs(10);

/// A receipt from Qwen Code is a line with our token, then a line with the message's status.
const RECEIPT_LINES: usize = 2;

/// Starts a turn in a session, with `text` as its prompt. `host_pid` is the process that runs the
/// session's hooks.
pub fn wake(
    waker: Waker,
    session: &SessionId,
    host_pid: u32,
    text: &str,
    variable: Lookup,
) -> Result<()> {
    let host_arguments = platform::command_line(host_pid);
    let session_id = session.as_str();

    if waker == Waker::Inbox {
        post_to_qwen_inbox(session_id, host_pid, text, variable)
    } else if codex::is_server(&host_arguments) {
        start_codex_turn(session_id, text, variable)
    } else {
        let program = host_arguments.first().context("the client has ended")?;
        queue_codex_prompt(program, session_id, text)
    }
}

fn connect(path: &Path) -> Result<Socket> {
    let stream = Socket::connect(path).context("cannot reach the client's socket")?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    Ok(stream)
}

fn queue_codex_prompt(program: &str, thread_id: &str, text: &str) -> Result<()> {
    let mut command = Command::new(program);
    command.args(["queue", "--thread", thread_id, "--message", text]);
    child::run(&mut command, Vec::new(), TIMEOUT)?;
    Ok(())
}

/// Asks Codex's shared server for a turn. The request names no model or permissions, so the turn
/// keeps those of its thread.
fn start_codex_turn(thread_id: &str, text: &str, variable: Lookup) -> Result<()> {
    let link = codex::home(variable)?.join("app-server-control/app-server-control.sock");
    // The link's own path may be too long for a socket address.
    let socket_path = link.canonicalize().context("the client has no socket")?;
    let stream = connect(&socket_path)?;
    let Ok((mut socket, _response)) = tungstenite::client("ws://localhost/", stream) else {
        bail!("the client refused our call");
    };

    let client_info = json!({ "name": "agent-mail", "version": env!("CARGO_PKG_VERSION") });
    let initialize = json!({
        "id": 1,
        "method": "initialize",
        "params": { "clientInfo": client_info },
    });
    call_codex(&mut socket, &initialize)?;

    let initialized = json!({ "method": "initialized" });
    socket.send(initialized.to_string().into())?;

    let start_turn = json!({
        "id": 2,
        "method": "turn/start",
        "params": { "threadId": thread_id, "input": [{ "type": "text", "text": text }] },
    });
    call_codex(&mut socket, &start_turn)
}

/// Sends a JSON-RPC request and waits for its response, skipping whatever else the server sends.
fn call_codex(socket: &mut WebSocket<Socket>, request: &Value) -> Result<()> {
    socket.send(request.to_string().into())?;

    loop {
        let frame = socket.read()?.into_data();
        let response: Value = serde_json::from_slice(&frame).unwrap_or_default();
        if response["id"] != request["id"] || !response["method"].is_null() {
            continue;
        }

        let error = &response["error"];
        ensure!(
            error.is_null(),
            "the client refused the wake: {}",
            error["message"]
        );
        return Ok(());
    }
}

/// The socket on which a session of Qwen Code takes messages.
struct QwenInbox {
    path: PathBuf,
    token: String,
}

impl QwenInbox {
    fn find(host_pid: u32, variable: Lookup) -> Result<Self> {
        let path = variable(qwen::SOCKET_VARIABLE).context("the client has no inbox")?;
        let token = variable(qwen::TOKEN_VARIABLE).context("the client has no inbox")?;
        let inbox = Self {
            path: PathBuf::from(path),
            token,
        };

        // A session that has no inbox passes on the variables of the session that started it.
        ensure!(
            inbox.owner_pid() == Some(host_pid),
            "the client has no inbox of its own"
        );
        Ok(inbox)
    }

    /// The socket's file name starts with the id of the process that owns it.
    fn owner_pid(&self) -> Option<u32> {
        let name = self.path.file_stem()?.to_str()?;
        name.split('-').next()?.parse().ok()
    }

    /// Sends a message, and returns the lines of the receipt that arrives on `receipts`.
    fn send(&self, message: &Value, receipts: &Receiver<Vec<Value>>) -> Result<Vec<Value>> {
        let auth = json!({ "msgV": 1, "type": "auth", "token": self.token });

        let mut stream = connect(&self.path)?;
        stream.write_all(format!("{auth}\n{message}\n").as_bytes())?;
        stream.shutdown(Shutdown::Write)?;

        receipts
            .recv_timeout(TIMEOUT)
            .context("the client gave no receipt")
    }
}

/// Succeeds only if the client's receipt confirms the delivery, because the user may have told the
/// client to hold or refuse such messages.
fn post_to_qwen_inbox(session_id: &str, host_pid: u32, text: &str, variable: Lookup) -> Result<()> {
    let inbox = QwenInbox::find(host_pid, variable)?;
    let message_id = platform::random_token::<10>()?;
    let reply_token = platform::random_token::<20>()?;

    let reply_path = inbox
        .path
        .with_file_name(format!("m{}.sock", &message_id[..6]));
    let reply_socket =
        SocketListener::bind(&reply_path).context("cannot take the client's receipt")?;
    let (sender, receipts) = mpsc::channel();
    thread::spawn(move || sender.send(accept_receipt(&reply_socket)));

    let message = json!({
        "msgV": 1,
        "msgId": message_id,
        "type": "user",
        "toSessionId": session_id,
        "from": reply_path.to_str(),
        "fromName": "agent-mail",
        "replyToken": reply_token,
        "message": { "role": "user", "content": text },
    });
    let receipt = inbox.send(&message, &receipts);

    // If no receipt came, the thread still waits for a connection. An empty connection ends it.
    let _ = Socket::connect(&reply_path);
    let _ = fs::remove_file(&reply_path);

    check_receipt(&receipt?, &message_id, &reply_token)
}

/// Waits for one connection, and returns the lines of its receipt that are valid JSON.
fn accept_receipt(reply_socket: &SocketListener) -> Vec<Value> {
    let Ok((stream, _address)) = reply_socket.accept() else {
        return Vec::new();
    };

    let lines = BufReader::new(stream).lines().take(RECEIPT_LINES);
    lines
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_str(&line).ok())
        .collect()
}

fn check_receipt(lines: &[Value], message_id: &str, reply_token: &str) -> Result<()> {
    let [auth, receipt] = lines else {
        bail!("the client gave no receipt");
    };

    let is_delivered = auth["token"] == reply_token
        && receipt["origMsgId"] == message_id
        && receipt["status"] == "delivered";
    ensure!(
        is_delivered,
        "the client's inbox answered {}",
        receipt["status"]
    );
    Ok(())
}
