use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;

use crate::cli::console::{BAD, BOLD, DIM, GOOD, PLAIN};
use crate::cli::table::table;
use crate::cli::{Exit, Shell};
use crate::env::now;
use crate::format::Key;
use crate::share::trust::{self, Choice, KnownMachine};
use crate::text;

/// List the machines, and choose which are heard
///
/// By default that is any that can push to the remote. An unheard machine's events are kept, and take effect once it is heard.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  msg trust\n  msg trust only approved\n  msg trust approve laptop"
)]
pub struct Trust {
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(Subcommand)]
enum Change {
    /// Hear this machine, given by its label or fingerprint. Where mail is encrypted, it also gets the key
    Approve { machine: String },
    /// Never hear this machine. Where mail is encrypted, the others start a new key
    Block { machine: String },
    /// Take back an approval or a block, or disown a key that this clone once had
    Forget { machine: String },
    /// Hear only machines that are `approved`, or all that are `unblocked`
    Only { which: Which },
    /// Print a new key for AGENT_MAIL_KEY, as a CI job needs
    NewKey {
        /// Let it read the encrypted mail. Kept somewhere safe, it is a recovery key
        #[arg(long)]
        approve: bool,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Which {
    Approved,
    Unblocked,
}

impl Trust {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let (cx, console) = (&shell.cx, shell.console);
        let machines = match self.change {
            Some(Change::Approve { machine }) => {
                vec![trust::set_trust(cx, &machine, Choice::Approve)?]
            }
            Some(Change::Block { machine }) => vec![trust::set_trust(cx, &machine, Choice::Block)?],
            Some(Change::Forget { machine }) => {
                vec![trust::set_trust(cx, &machine, Choice::Forget)?]
            }
            Some(Change::Only { which }) => trust::set_only_approved(cx, which == Which::Approved)?,
            Some(Change::NewKey { approve }) => {
                let key = Key::generate()?;
                approve.then(|| trust::admit(cx, &key)).transpose()?;
                let fingerprint = key.machine().fingerprint();
                console.remark(&format!("keep it secret. Its fingerprint is {fingerprint}"));
                let value = json!({ "key": key.encode(), "fingerprint": fingerprint });
                return console
                    .result(&value, || format!("{}\n", key.encode()))
                    .map(|()| Exit::Done);
            }
            None => trust::machines(cx)?,
        };
        let row = |it: &KnownMachine| {
            [
                (
                    BOLD,
                    it.label
                        .clone()
                        .unwrap_or_else(|| "(not seen yet)".to_owned()),
                ),
                (PLAIN, it.fingerprint.clone()),
                (
                    if matches!(it.trust, "blocked" | "held") {
                        BAD
                    } else {
                        GOOD
                    },
                    format!(
                        "{}{}",
                        it.trust,
                        if it.member == Some(true) {
                            ", has the key"
                        } else {
                            ""
                        }
                    ),
                ),
                (
                    DIM,
                    it.last_seen
                        .map(|seen| text::ago(seen, now()))
                        .unwrap_or_default(),
                ),
                (
                    PLAIN,
                    if it.held_events > 0 {
                        text::count(it.held_events as usize, "event")
                    } else {
                        String::new()
                    },
                ),
            ]
        };
        console.result(&json!(machines), || {
            table(
                console,
                Some(["MACHINE", "FINGERPRINT", "TRUST", "SEEN", "HELD"]),
                machines.iter().map(row).collect(),
            )
        })?;
        if let Some(id) = trust::key_id(cx)? {
            console.remark(&format!(
                "the mail is encrypted, and its key has the id {id}"
            ));
        }
        if !console.json {
            console.remark(if trust::hears_only_approved(cx)? {
                "only approved machines are heard"
            } else {
                "every machine that is not blocked is heard"
            });
        }
        Ok(Exit::Done)
    }
}
