//! Choosing which machines are heard and, where mail is encrypted, which can read it.
//!
//! Whom to hear is this clone's own choice, and is stored here. Who can read is the whole team's
//! list of members, so changing that pushes to the remote, and only a person may do it. With
//! encrypted mail, approving or blocking a machine changes both.

use anyhow::{Context as _, Result};

use crate::context::Context;
use crate::error::ErrorKind::{Invalid, NotFound, Refused};
use crate::format::{Key, Member};
use crate::model::Id;
use crate::rules::trust::Trust;
use crate::store::database::commit;
use crate::sync::membership::{self, Change};
use crate::text;

pub use super::machines::{KnownMachine, known_machines};

const FINGERPRINT_LENGTH: usize = 20;

/// A shorter start of a fingerprint selects no machine.
const MIN_PREFIX_LENGTH: usize = 4;

const MAX_SHOWN_QUERY_LENGTH: usize = 80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrustChoice {
    Approve,
    Block,
    /// Neither approve nor block.
    Forget,
}

pub fn is_encrypted(cx: &Context) -> bool {
    cx.store.keys.is_sealed()
}

/// The id of the key that mail is encrypted with.
pub fn key_id(cx: &Context) -> Result<Option<Id>> {
    if !is_encrypted(cx) {
        return Ok(None);
    }
    Ok(cx.store.keys.sealing_state()?.roster.id())
}

pub fn hears_only_approved(cx: &Context) -> Result<bool> {
    Ok(cx.store.keys.trust()?.only_approved)
}

/// Returns the machines as they stand after the change.
pub fn set_only_approved(cx: &Context, is_on: bool) -> Result<Vec<KnownMachine>> {
    commit::change_trust(&cx.db, |trust| trust.only_approved = is_on)?;
    known_machines(cx)
}

/// Makes a new key a member without its having asked. Such a key is for a CI job, or is kept for
/// recovery.
pub fn add_member_key(cx: &Context, key: &Key) -> Result<()> {
    if !is_encrypted(cx) {
        return Err(Invalid.error(
            "this project's mail is not encrypted",
            "leave out --approve; `msg trust approve` hears a key",
        ));
    }
    change_members(cx, &Change::Add(Member::of(key)))?;
    Ok(())
}

/// Approves, blocks or forgets a machine, and returns it as it stands afterwards. `query` is a
/// label, the start of a fingerprint, or a whole fingerprint, which need not be known yet.
pub fn set_trust(cx: &Context, query: &str, choice: TrustChoice) -> Result<KnownMachine> {
    let known = known_machines(cx)?;
    let query = MachineQuery::new(query);
    let fingerprint = resolve_fingerprint(cx, &known, &query)?;

    let is_member = known
        .iter()
        .any(|machine| machine.fingerprint == fingerprint && machine.member == Some(true));
    if is_encrypted(cx) && choice == TrustChoice::Approve && !is_member {
        // Anyone can make a key whose fingerprint starts like another's.
        if !query.is_whole_fingerprint() {
            return Err(Invalid.error(
                "to let a machine read the mail, give its whole fingerprint",
                "take it from that machine's own `msg trust`",
            ));
        }
        change_members(cx, &Change::Admit(&fingerprint))?;
    }

    commit::change_trust(&cx.db, |trust| apply_choice(trust, &fingerprint, choice))?;

    if is_encrypted(cx) && choice == TrustChoice::Block {
        remove_member(cx, &fingerprint)?;
    }

    cx.refresh()?;
    for machine in known_machines(cx)? {
        if machine.fingerprint == fingerprint {
            return Ok(machine);
        }
    }
    Ok(KnownMachine::unseen(fingerprint, "forgotten"))
}

/// What the user has typed to name a machine.
struct MachineQuery<'a> {
    text: &'a str,
    /// The text in lower case, as fingerprints are written.
    lowercase: String,
}

impl<'a> MachineQuery<'a> {
    fn new(text: &'a str) -> Self {
        let text = text.trim();
        Self {
            text,
            lowercase: text.to_ascii_lowercase(),
        }
    }

    fn is_whole_fingerprint(&self) -> bool {
        let mut bytes = self.lowercase.bytes();
        self.lowercase.len() == FINGERPRINT_LENGTH
            && bytes.all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'v'))
    }

    fn matches(&self, machine: &KnownMachine) -> bool {
        if self.lowercase.len() >= MIN_PREFIX_LENGTH
            && machine.fingerprint.starts_with(&self.lowercase)
        {
            return true;
        }

        // A machine chooses its own label, so a label must never pass for a whole fingerprint.
        if self.is_whole_fingerprint() {
            return false;
        }
        match machine.label.as_deref() {
            // The part after `~` tells apart machines that chose the same label.
            Some(label) => label == self.text || label.split('~').next() == Some(self.text),
            None => false,
        }
    }
}

/// Returns the fingerprint of the one other machine that the query names.
fn resolve_fingerprint(
    cx: &Context,
    known: &[KnownMachine],
    query: &MachineQuery,
) -> Result<String> {
    let shown = text::line(query.text, MAX_SHOWN_QUERY_LENGTH);
    let matching: Vec<&KnownMachine> = known
        .iter()
        .filter(|machine| query.matches(machine))
        .collect();

    match matching[..] {
        [machine] if is_key_in_use(cx, machine)? => Err(Invalid.error(
            "that is this machine, which is always heard",
            "`msg trust` lists the others",
        )),
        [machine] => Ok(machine.fingerprint.clone()),
        [] if query.is_whole_fingerprint() => Ok(query.lowercase.clone()),
        [] => Err(NotFound.error(
            format!("no machine is called \"{shown}\""),
            "`msg trust` lists them",
        )),
        _ => Err(Invalid.error(
            format!("\"{shown}\" fits several machines"),
            "give a fingerprint from `msg trust`",
        )),
    }
}

/// Whether this clone still signs with the machine's key. While a key comes from the environment,
/// the key on disk is in use too.
fn is_key_in_use(cx: &Context, machine: &KnownMachine) -> Result<bool> {
    let signing_key = cx.store.keys.key()?.machine().fingerprint();
    Ok(machine.is_own() && (machine.fingerprint == signing_key || cx.env.key.is_some()))
}

fn apply_choice(trust: &mut Trust, fingerprint: &str, choice: TrustChoice) {
    // A key that this clone once had may live on in the folder that the clone was copied from. The
    // choice can apply only once that key is not counted as our own.
    trust.own.retain(|own| own.fingerprint() != fingerprint);

    trust.approved.remove(fingerprint);
    trust.blocked.remove(fingerprint);
    let list = match choice {
        TrustChoice::Approve => &mut trust.approved,
        TrustChoice::Block => &mut trust.blocked,
        TrustChoice::Forget => return,
    };
    list.insert(fingerprint.to_owned());
}

fn remove_member(cx: &Context, fingerprint: &str) -> Result<()> {
    let was_member = change_members(cx, &Change::Remove(fingerprint))
        .context("it is not heard here, but it still has the key; block it again")?;
    if was_member {
        let note = "the others now use a new key. It can still read all the mail that was sent \
                    until now. Give CI jobs the new id, in `--encrypt=ID`";
        cx.add_note(note.to_owned());
    }
    Ok(())
}

/// Returns `false` if the members were as asked already.
fn change_members(cx: &Context, change: &Change) -> Result<bool> {
    if !cx.env.clients.is_empty() {
        return Err(Refused.error(
            "only a person changes who can read the mail",
            "run it in a terminal, outside any agent client",
        ));
    }
    membership::change_members(cx.sharing(), change)
}
