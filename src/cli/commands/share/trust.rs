//! `msg trust` and its subcommands. All but `new-key` end with a table of the machines concerned.

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::cli::output::style::{BAD, BOLD, DIM, GOOD, PLAIN};
use crate::cli::output::table::{Cell, table_with_heading};
use crate::context::Context;
use crate::env::now;
use crate::format::{Key, Purpose};
use crate::share::trust::{self, KnownMachine, TrustChoice};
use crate::text;

/// List the machines, and choose which are heard
///
/// By default that is any that can push to the remote. An unheard machine's events are kept, and take effect once it is heard.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    msg trust\n  \
    msg trust only approved\n  \
    msg trust approve laptop")]
pub struct Trust {
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(Subcommand)]
enum Change {
    /// Hear this machine, given by its label or fingerprint. Where mail is encrypted, it also gets the key
    Approve {
        machine: String,
        /// Let its mail start agents here. Where mail is not encrypted, every approval does
        #[arg(long)]
        start_agents: bool,
    },
    /// Hear nothing more from this machine. Where mail is encrypted, it loses the key, as do the keys that it made
    Block {
        machine: String,
        /// Also undo all that it has written, which reopens the tasks that it finished
        #[arg(long)]
        past: bool,
    },
    /// Take back an approval or a block. Where mail is encrypted, it loses the key, as do the keys that it made
    Forget { machine: String },
    /// Hear only machines that are `approved`, or all that are `unblocked`
    Only { which: Which },
    /// Print a new key for AGENT_MAIL_KEY, as a CI job needs
    NewKey {
        /// Let it read the encrypted mail, for as long as this machine may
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
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let machines = match self.change {
            None => trust::known_machines(cx)?,
            Some(Change::Approve {
                machine,
                start_agents,
            }) => {
                let choice = TrustChoice::Approve {
                    starts_agents: start_agents,
                };
                vec![trust::set_trust(cx, &machine, choice)?]
            }
            Some(Change::Block { machine, past }) => {
                let choice = TrustChoice::Block { holds_past: past };
                vec![trust::set_trust(cx, &machine, choice)?]
            }
            Some(Change::Forget { machine }) => {
                vec![trust::set_trust(cx, &machine, TrustChoice::Forget)?]
            }
            Some(Change::Only { which }) => trust::set_only_approved(cx, which == Which::Approved)?,
            Some(Change::NewKey { approve }) => {
                let key = Key::generate()?;
                if approve {
                    trust::add_member_key(cx, &key)?;
                }
                print_key(console, &key)?;
                return Ok(Exit::Done);
            }
        };

        let heading = ["MACHINE", "FINGERPRINT", "TRUST", "SEEN", "HELD"];
        console.print_result(&json!(machines), || {
            table_with_heading(console, heading, machines.iter().map(row))
        })?;
        print_closing_notes(cx, console)?;
        Ok(Exit::Done)
    }
}

fn print_key(console: &Console, key: &Key) -> Result<()> {
    let fingerprint = key.machine().fingerprint();
    console.note(&format!("keep it secret. Its fingerprint is {fingerprint}"));

    let value = json!({ "key": key.encode(), "fingerprint": fingerprint });
    console.print_result(&value, || format!("{}\n", key.encode()))
}

/// Says whether the mail is encrypted, and which machines are heard.
fn print_closing_notes(cx: &Context, console: &Console) -> Result<()> {
    if let Some(id) = trust::key_id(cx)? {
        console.note(&format!(
            "the mail is encrypted, and its key has the id {id}"
        ));
    }
    if console.wants_json {
        return Ok(());
    }

    if let Some(file) = trust::recovery_key_file(cx)? {
        console.note(&format!(
            "the recovery key is {}; keep a copy elsewhere",
            file.display()
        ));
    }

    if trust::hears_only_approved(cx)? {
        console.note("only approved machines are heard");
    } else {
        console.note("every machine that is not blocked is heard");
    }
    Ok(())
}

fn row(machine: &KnownMachine) -> [Cell; 5] {
    let label = match (&machine.label, machine.purpose) {
        (_, Some(Purpose::Recovery)) => "(recovery key)",
        (Some(label), _) => label,
        (None, Some(Purpose::Spare)) => "(spare key)",
        (None, None) => "(not seen yet)",
    };
    let last_seen = match machine.last_seen {
        Some(time) => text::ago(time, now()),
        None => String::new(),
    };
    let held_back = if machine.held_events > 0 {
        text::count(machine.held_events as usize, "event")
    } else {
        String::new()
    };

    [
        Cell::new(BOLD, label),
        Cell::new(PLAIN, &machine.fingerprint),
        trust_cell(machine),
        Cell::new(DIM, last_seen),
        Cell::new(PLAIN, held_back),
    ]
}

fn trust_cell(machine: &KnownMachine) -> Cell {
    let style = match machine.trust {
        "blocked" | "held" => BAD,
        _ => GOOD,
    };

    let mut text = machine.trust.to_owned();
    if machine.starts_agents && machine.trust == "approved" {
        text += ", starts agents";
    }
    if machine.member == Some(true) {
        text += ", has the key";
    }
    if let Some(added_by) = &machine.added_by {
        text += &format!(" from {added_by}");
    }
    Cell::new(style, text)
}
