//! Choosing which machines are heard and, where mail is encrypted, which can read it.
//!
//! Whom to hear is this clone's own choice, and is stored here. Who can read is the whole team's
//! list of members, so changing that pushes to the remote, and only a person may do it. With
//! encrypted mail, approving, blocking or forgetting a machine changes both.

use std::path::PathBuf;

use anyhow::{Context as _, Result};

use super::machine_query::{MachineQuery, resolve_fingerprint};
use crate::context::Context;
use crate::error::ErrorKind::{Invalid, Refused};
use crate::error::one_line;
use crate::format::{Key, Member, Purpose};
use crate::model::{Author, Id, MachineId, Return};
use crate::rules::trust::Trust;
use crate::rules::trust::removal::Removal;
use crate::store::database::trust::change_trust;
use crate::sync::branch::{self, Push};
use crate::sync::membership::{self, Change};
use crate::sync::pulled;
use crate::sync::sealed::recovery;
use crate::tasks::requeue::end_try;
use crate::text;

pub use super::machines::{KnownMachine, known_machines};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrustChoice {
    Approve {
        /// Whether the user has said that the machine's mail may start agents here.
        starts_agents: bool,
    },
    Block {
        /// Whether the events that have taken effect are to be held back too.
        holds_past: bool,
    },
    /// Neither approve nor block.
    Forget,
}

pub fn is_encrypted(cx: &Context) -> bool {
    cx.store.keys.is_sealed()
}

/// Whether the project's mail is encrypted with a key that this machine has not been given.
pub fn needs_approval(cx: &Context) -> Result<bool> {
    if key_id(cx)?.is_none() {
        return Ok(false);
    }
    let fingerprint = cx.store.keys.key()?.machine().fingerprint();
    Ok(!is_member(cx, &fingerprint)?)
}

/// The id of the key that mail is encrypted with.
pub fn key_id(cx: &Context) -> Result<Option<Id>> {
    if !is_encrypted(cx) {
        return Ok(None);
    }
    Ok(cx.store.keys.sealing_state()?.roster.id())
}

/// The file of the recovery key, if this user has it.
pub fn recovery_key_file(cx: &Context) -> Result<Option<PathBuf>> {
    if !is_encrypted(cx) {
        return Ok(None);
    }
    let roster = cx.store.keys.sealing_state()?.roster;
    let found = recovery::find(cx.sharing_unattended(), &roster)?;
    Ok(found.map(|recovery_key| recovery_key.file))
}

pub fn hears_only_approved(cx: &Context) -> Result<bool> {
    Ok(cx.store.keys.trust()?.only_approved)
}

/// Returns the machines as they stand after the change.
pub fn set_only_approved(cx: &Context, is_on: bool) -> Result<Vec<KnownMachine>> {
    change_trust(&cx.db, None, |trust| trust.only_approved = is_on)?;
    known_machines(cx)
}

/// Makes a new key a member without its having asked. Such a key is for a CI job.
pub fn add_member_key(cx: &Context, key: &Key) -> Result<()> {
    if !is_encrypted(cx) {
        return Err(Invalid.error(
            "this project's mail is not encrypted",
            "leave out --approve; `msg trust approve` hears a key",
        ));
    }
    change_members(cx, &Change::Add(Member::made_for(Purpose::Spare, key)))?;
    Ok(())
}

/// Approves, blocks or forgets a machine, and returns it as it stands afterwards. `query` is a
/// label, the start of a fingerprint, or a whole fingerprint, which need not be known yet.
pub fn set_trust(cx: &Context, query: &str, choice: TrustChoice) -> Result<KnownMachine> {
    let known = known_machines(cx)?;
    let query = MachineQuery::new(query);
    let fingerprint = resolve_fingerprint(cx, &known, &query)?;

    match choice {
        TrustChoice::Approve { starts_agents } => approve(cx, &query, &fingerprint, starts_agents)?,
        TrustChoice::Block { holds_past } => block(cx, &fingerprint, holds_past)?,
        TrustChoice::Forget => forget(cx, &fingerprint)?,
    }

    cx.refresh()?;
    for machine in known_machines(cx)? {
        if machine.fingerprint == fingerprint {
            return Ok(machine);
        }
    }
    Ok(KnownMachine::unseen(fingerprint, "forgotten"))
}

fn approve(
    cx: &Context,
    query: &MachineQuery,
    fingerprint: &str,
    starts_agents: bool,
) -> Result<()> {
    if is_encrypted(cx) && !is_member(cx, fingerprint)? {
        // Anyone can make a key whose fingerprint starts like another's.
        if !query.is_whole_fingerprint() {
            return Err(Invalid.error(
                "to let a machine read the mail, give its whole fingerprint",
                "take it from that machine's own `msg trust`",
            ));
        }
        change_members(cx, &Change::Admit(fingerprint))?;
    }

    // With encrypted mail every reader needs an approval, so an approval alone says no more.
    let starts_agents = starts_agents || !is_encrypted(cx);
    change_trust(&cx.db, None, |trust| {
        clear_choice(trust, fingerprint);
        let list = if starts_agents {
            &mut trust.approved
        } else {
            &mut trust.admitted
        };
        list.insert(fingerprint.to_owned());
    })?;

    // The machine's mail on a code branch may have been left out as another project's.
    pulled::watch_for_pulls(cx.sharing())
}

fn block(cx: &Context, fingerprint: &str, holds_past: bool) -> Result<()> {
    // The remote comes first, so that all that the machine has pushed counts as its past. The block
    // holds even if the remote cannot be reached.
    let mut removal = Ok(Removal::default());
    if is_encrypted(cx) {
        removal = change_members(cx, &Change::Remove(fingerprint));
    } else if !holds_past {
        fetch_last_mail(cx);
    }

    let disowned = if holds_past { Some(fingerprint) } else { None };
    change_trust(&cx.db, disowned, |trust| {
        clear_choice(trust, fingerprint);
        trust.blocked.insert(fingerprint.to_owned());
    })?;

    let removal =
        removal.context("it is not heard here, but it still has the key; block it again")?;
    finish_removal(cx, fingerprint, &removal)
}

fn forget(cx: &Context, fingerprint: &str) -> Result<()> {
    let only_lifts_block =
        cx.store.keys.trust()?.blocked.contains(fingerprint) && !is_member(cx, fingerprint)?;
    let mut removal = Removal::default();
    if is_encrypted(cx) && !only_lifts_block {
        removal = change_members(cx, &Change::Remove(fingerprint))?;
    }

    change_trust(&cx.db, None, |trust| clear_choice(trust, fingerprint))?;
    finish_removal(cx, fingerprint, &removal)
}

fn is_member(cx: &Context, fingerprint: &str) -> Result<bool> {
    if !is_encrypted(cx) {
        return Ok(false);
    }
    let members = cx.store.keys.sealing_state()?.roster.members()?;
    Ok(members
        .iter()
        .any(|member| member.machine.fingerprint() == fingerprint))
}

fn fetch_last_mail(cx: &Context) {
    if cx.settings().pushes_mail_branch()
        && let Err(error) = branch::exchange(cx.sharing(), Push::Never)
    {
        cx.add_note(format!(
            "what it has pushed since the last sync is held back too: {}",
            one_line(&error)
        ));
    }
}

/// Says what the removal has done, and puts back on offer the tasks whose answers could not arrive.
fn finish_removal(cx: &Context, fingerprint: &str, removal: &Removal) -> Result<()> {
    describe_removal(cx, removal);

    let trust = cx.store.keys.trust()?;
    let held_tasks = cx.db.tasks()?.held()?;
    for task in held_tasks {
        let Some(hold) = task.claimed_hold() else {
            continue;
        };
        let Some(claim) = &hold.claim else {
            continue;
        };
        let is_unheard =
            claim.machine.fingerprint() == fingerprint && trust.objection(&claim.machine).is_some();
        if is_unheard || removal.ended.contains(&claim.machine) {
            let note = Some("its machine was removed");
            end_try(cx, &task, &hold.name, Author::Agent, Return::Gone, note)?;
        }
    }
    Ok(())
}

fn describe_removal(cx: &Context, removal: &Removal) {
    let Some((_, its_keys)) = removal.ended.split_first() else {
        return;
    };
    let note = "the others now use a new key. It can still read all the mail that was sent until \
                now. Give CI jobs the new id, in `--encrypt=ID`";
    cx.add_note(note.to_owned());

    if !its_keys.is_empty() {
        cx.add_note(format!(
            "these keys, which it made or used, have ended too: {}. `msg trust new-key --approve` \
             makes another for a CI job",
            list_fingerprints(its_keys)
        ));
    }

    let mut others = removal.staying.clone();
    if let Ok(key) = cx.store.keys.key() {
        others.retain(|machine| *machine != key.machine());
    }
    if !others.is_empty() {
        cx.add_note(format!(
            "it or its keys let in these machines, which still have the key: {}. Block any that \
             should go with it",
            list_fingerprints(&others)
        ));
    }
}

fn list_fingerprints(machines: &[MachineId]) -> String {
    text::join(machines.iter().map(MachineId::fingerprint), machines.len())
}

fn clear_choice(trust: &mut Trust, fingerprint: &str) {
    // A key that this clone once had may live on elsewhere. A choice can apply only once that key
    // is not counted as our own.
    trust.own.retain(|own| own.fingerprint() != fingerprint);

    trust.approved.remove(fingerprint);
    trust.admitted.remove(fingerprint);
    trust.blocked.remove(fingerprint);
}

fn change_members(cx: &Context, change: &Change) -> Result<Removal> {
    if !cx.env.clients.is_empty() {
        return Err(Refused.error(
            "only a person changes who can read the mail",
            "run it in a terminal, outside any agent client",
        ));
    }
    membership::change_members(cx.sharing(), change)
}
