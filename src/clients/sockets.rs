//! Waking the clients that take a call from outside: Codex and Qwen Code.
//!
//! Only a listener uses this. It has the environment of its session's own hook, and nothing of that is stored.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{Lookup, Waker, codex, qwen};
use crate::child;
use crate::model::SessionId;
use crate::platform::{self, Socket, SocketListener};

const PATIENCE: Duration = Duration::from_secs(10);

/// `host` is the process that runs the session's hooks.
pub fn wake(
    waker: Waker,
    session: &SessionId,
    host: u32,
    text: &str,
    variable: Lookup,
) -> Result<()> {
    let (arguments, id) = (platform::command_line(host), session.as_str());
    match waker {
        Waker::Inbox => post(id, host, text, variable),
        _ if codex::is_server(&arguments) => start_turn(id, text, variable),
        _ => {
            let mut queue = Command::new(arguments.first().context("the client has ended")?);
            child::run(
                queue.args(["queue", "--thread", id, "--message", text]),
                Vec::new(),
                PATIENCE,
            )
            .map(drop)
        }
    }
}

fn connect(path: &Path) -> Result<Socket> {
    let stream = Socket::connect(path).context("cannot reach the client's socket")?;
    stream
        .set_read_timeout(Some(PATIENCE))
        .and(stream.set_write_timeout(Some(PATIENCE)))?;
    Ok(stream)
}

/// A turn that names no model or permissions keeps those of its thread.
fn start_turn(thread: &str, text: &str, variable: Lookup) -> Result<()> {
    let link = codex::home(variable)?.join("app-server-control/app-server-control.sock");
    // The link's own path may be too long for a socket's.
    let stream = connect(&link.canonicalize().context("the client has no socket")?)?;
    let (mut socket, _) = tungstenite::client("ws://localhost/", stream)
        .ok()
        .context("the client refused our call")?;
    let us = json!({ "name": "agent-mail", "version": env!("CARGO_PKG_VERSION") });
    for call in [
        json!({ "id": 1, "method": "initialize", "params": { "clientInfo": us } }),
        json!({ "method": "initialized" }),
        json!({ "id": 2, "method": "turn/start", "params": { "threadId": thread, "input": [{ "type": "text", "text": text }] } }),
    ] {
        socket.send(call.to_string().into())?;
        while !call["id"].is_null() {
            let answer: Value =
                serde_json::from_slice(&socket.read()?.into_data()).unwrap_or_default();
            if answer["id"] == call["id"] && answer["method"].is_null() {
                ensure!(
                    answer["error"].is_null(),
                    "the client refused the wake: {}",
                    answer["error"]["message"]
                );
                break;
            }
        }
    }
    Ok(())
}

/// Succeeds only on the client's receipt: its user may have told it to hold or refuse such messages.
fn post(session: &str, host: u32, text: &str, variable: Lookup) -> Result<()> {
    let (inbox, token) = variable(qwen::SOCKET)
        .map(PathBuf::from)
        .zip(variable(qwen::TOKEN))
        .context("the client has no inbox")?;
    // A session that has no inbox passes on the variables of the one that started it.
    let owner = inbox
        .file_stem()
        .and_then(|stem| stem.to_str()?.split('-').next()?.parse().ok());
    ensure!(owner == Some(host), "the client has no inbox of its own");
    let (id, reply_token) = (
        platform::random_token::<10>()?,
        platform::random_token::<20>()?,
    );
    let ours = inbox.with_file_name(format!("m{}.sock", &id[..6]));
    let receipts = SocketListener::bind(&ours).context("cannot take the client's receipt")?;
    let (tell, told) = mpsc::channel();
    std::thread::spawn(move || {
        let lines = receipts
            .accept()
            .map(|(stream, _)| BufReader::new(stream).lines().take(2).map_while(Result::ok));
        tell.send(
            lines
                .into_iter()
                .flatten()
                .filter_map(|it| serde_json::from_str(&it).ok())
                .collect::<Vec<Value>>(),
        )
    });
    let frame = json!({
        "msgV": 1, "msgId": id, "type": "user", "toSessionId": session, "from": ours.to_str(), "fromName": "agent-mail",
        "replyToken": reply_token, "message": { "role": "user", "content": text },
    });
    let receipt = connect(&inbox).and_then(|mut stream| {
        stream.write_all(
            format!(
                "{}\n{frame}\n",
                json!({ "msgV": 1, "type": "auth", "token": token })
            )
            .as_bytes(),
        )?;
        stream.shutdown(Shutdown::Write)?;
        told.recv_timeout(PATIENCE)
            .context("the client gave no receipt")
    });
    // This ends the thread, if no receipt has.
    let _ = (
        Socket::connect(&ours).map(drop),
        std::fs::remove_file(&ours),
    );
    match &receipt?[..] {
        [auth, it]
            if auth["token"] == *reply_token
                && it["origMsgId"] == *id
                && it["status"] == "delivered" =>
        {
            Ok(())
        }
        [_, it] => bail!("the client's inbox answered {}", it["status"]),
        _ => bail!("the client gave no receipt"),
    }
}
