//! A history too long to write through the library. Its events are signed here and committed by
//! `git fast-import`, and `msg init` takes them in as it would another machine's.

use std::io::{BufWriter, Write};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Duration, SecondsFormat, Utc};
use data_encoding::{BASE32_DNSSEC, BASE64_NOPAD};
use ed25519_dalek::{Signer, SigningKey};
use fastrand::Rng;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Options;
use crate::history::{NAMES, body};
use crate::stage::{Stage, output};
use crate::timing::with_peak_memory;

/// Messages for each receipt.
const BATCH: usize = 10;
const GAP: Duration = Duration::seconds(10);

struct Stream<W> {
    out: W,
    key: SigningKey,
    time: DateTime<Utc>,
}

/// Returns a line on what joining cost.
pub fn fill(options: &Options, stage: &Stage) -> Result<String> {
    let source = Stage::emptied(options, "source.git")?;
    source.shell("git init -q --bare")?;
    let mut git = source
        .program("git")
        .args(["fast-import", "--quiet"])
        .stdin(Stdio::piped())
        .spawn()?;
    let events = NAMES + options.messages + options.messages / BATCH;
    let mut stream = Stream {
        out: BufWriter::new(git.stdin.take().context("git has no stdin")?),
        key: SigningKey::from_bytes(&[1; 32]),
        time: Utc::now() - GAP * (events as i32 + 1),
    };
    let mut rng = Rng::with_seed(0);
    for n in 0..NAMES {
        stream.add(&name(n), json!({ "kind": "joined", "naming": "chosen" }))?;
    }
    for _ in 0..options.messages / BATCH {
        let to = name(rng.usize(..NAMES));
        let mut ids = Vec::new();
        for _ in 0..BATCH {
            let sent = json!({ "kind": "sent", "to": [to], "type": "notification", "priority": "normal", "body": body(&mut rng) });
            ids.push(stream.add(&name(rng.usize(..NAMES)), sent)?);
        }
        stream.add(&to, json!({ "kind": "read", "ids": ids }))?;
    }
    stream.out.flush()?;
    drop(stream);
    ensure!(git.wait()?.success(), "git fast-import failed");

    let start = Instant::now();
    let memory = output(&mut with_peak_memory(
        &stage.msg("init --remote ../source.git"),
    )?)?;
    let took = start.elapsed().as_secs();
    // A sync that fails is only a note in the output of `msg init`.
    ensure!(
        stage.shell("msg who")?.contains("agent-0"),
        "nothing was imported: {}",
        stage.shell("msg sent 2>&1")?
    );
    stage.shell("msg config sync.remote '' && rm -rf ../source.git")?;
    Ok(format!(
        "imported by `msg init` in {took} s and {memory} MB"
    ))
}

fn name(number: usize) -> String {
    format!("agent-{number}")
}

impl<W: Write> Stream<W> {
    /// Commits one event, as `docs/format.md` lays it out. Returns its id.
    fn add(&mut self, actor: &str, what: Value) -> Result<String> {
        self.time += GAP;
        let head = json!({
            "format": 1, "requires": [], "time": self.time.to_rfc3339_opts(SecondsFormat::Millis, true),
            "clock": self.time.timestamp_micros(), "actor": actor, "by": "agent",
            "machine": BASE64_NOPAD.encode(self.key.verifying_key().as_bytes()), "label": "source", "nonce": "0",
        });
        let mut text = String::from("{\n");
        for (name, value) in [&what, &head]
            .into_iter()
            .filter_map(Value::as_object)
            .flatten()
        {
            text += &format!("  \"{name}\": {value},\n");
        }
        text += &format!(
            "  \"sig\": \"{}\"\n}}\n",
            BASE64_NOPAD.encode(&self.key.sign(text.as_bytes()).to_bytes())
        );
        let id = BASE32_DNSSEC.encode(&Sha256::digest(&text)[..20]);
        let seconds = self.time.timestamp();
        let folder = self.time.format("events/%Y-%m/%d/%H/%M/%S");
        writeln!(
            self.out,
            "commit refs/heads/agent-mail\ncommitter {actor} <{actor}@source> {seconds} +0000"
        )?;
        write!(
            self.out,
            "data {}\n{id}\nM 644 inline {folder}/{id}.json\ndata {}\n{text}",
            id.len(),
            text.len()
        )?;
        Ok(id)
    }
}
