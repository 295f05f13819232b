//! Choosing which machines are heard and, where mail is encrypted, which can read it.

use anyhow::{Context as _, Result};
use serde::Serialize;

use crate::context::Context;
use crate::error::FaultKind::{Invalid, NotFound, Refused};
use crate::format::{Key, Member};
use crate::model::{Id, Time};
use crate::store::database::settle;
use crate::sync::membership::{self, Change};
use crate::text;

const FINGERPRINT: usize = 20;

#[derive(Serialize)]
pub struct KnownMachine {
    pub fingerprint: String,
    /// `None` for one that was approved or blocked before it wrote anything.
    pub label: Option<String>,
    /// `own`, `approved`, `blocked`, `heard`, `held` for lack of approval, or `asking` to join encrypted mail.
    pub trust: &'static str,
    pub last_seen: Option<Time>,
    pub held_events: i64,
    /// Where mail is encrypted: whether it has the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Approve,
    Block,
    /// Neither.
    Forget,
}

pub fn is_encrypted(cx: &Context) -> bool {
    cx.store.keys.is_sealed()
}

/// The id of the key that mail is encrypted with.
pub fn key_id(cx: &Context) -> Result<Option<Id>> {
    Ok(is_encrypted(cx)
        .then(|| cx.store.keys.sealed())
        .transpose()?
        .and_then(|it| it.roster.id()))
}

/// Makes a new key a member, with no need for it to ask: for a CI job, or to be kept for recovery.
pub fn admit(cx: &Context, key: &Key) -> Result<()> {
    if !is_encrypted(cx) {
        return Err(Invalid.error(
            "this project's mail is not encrypted",
            "leave out --approve; `msg trust approve` hears a key",
        ));
    }
    change_members(cx, &Change::Add(Member::of(key))).map(drop)
}

fn change_members(cx: &Context, change: &Change) -> Result<bool> {
    if !cx.env.clients.is_empty() {
        return Err(Refused.error(
            "only a person changes who can read the mail",
            "run it in a terminal, outside any agent client",
        ));
    }
    membership::change_members(cx.sharing(), change)
}

pub fn hears_only_approved(cx: &Context) -> Result<bool> {
    Ok(cx.store.keys.trust()?.only_approved)
}

pub fn set_only_approved(cx: &Context, is_on: bool) -> Result<Vec<KnownMachine>> {
    settle::change_trust(&cx.db, |trust| trust.only_approved = is_on).and_then(|()| machines(cx))
}

pub fn machines(cx: &Context) -> Result<Vec<KnownMachine>> {
    let trust = cx.store.keys.trust()?;
    let members = is_encrypted(cx)
        .then(|| cx.store.keys.sealed()?.roster.members())
        .transpose()?;
    let members = members.map(|all| {
        all.iter()
            .map(|it| it.machine.fingerprint())
            .collect::<Vec<_>>()
    });
    let asking = members
        .iter()
        .map(|_| membership::join_requests(&cx.db))
        .next()
        .transpose()?
        .unwrap_or_default();
    let unseen = |fingerprint: String, is_own: bool| KnownMachine {
        member: members.as_ref().map(|all| all.contains(&fingerprint)),
        trust: match (
            trust.blocked.contains(&fingerprint),
            trust.approved.contains(&fingerprint),
        ) {
            _ if is_own => "own",
            (true, _) => "blocked",
            _ if asking.contains(&fingerprint) => "asking",
            (_, true) => "approved",
            _ if trust.only_approved => "held",
            _ => "heard",
        },
        fingerprint,
        label: None,
        last_seen: None,
        held_events: 0,
    };
    let mut found = Vec::new();
    for machine in cx.db.names()?.machines()? {
        let (label, last_seen) = (
            Some(cx.db.names()?.machine_label(&machine.id)?.label),
            Some(machine.seen),
        );
        found.push(KnownMachine {
            label,
            last_seen,
            held_events: machine.held_events,
            ..unseen(machine.id.fingerprint(), machine.own)
        });
    }
    let own = KnownMachine {
        label: Some(cx.files.label()),
        ..unseen(cx.store.keys.key()?.machine().fingerprint(), true)
    };
    let named = trust
        .approved
        .union(&trust.blocked)
        .chain(members.iter().flatten())
        .chain(&asking);
    for silent in [own]
        .into_iter()
        .chain(named.map(|it| unseen(it.clone(), false)))
    {
        if found
            .iter()
            .all(|known| known.fingerprint != silent.fingerprint)
        {
            found.push(silent);
        }
    }
    found.sort_by_key(|machine| machine.trust != "own");
    Ok(found)
}

/// Takes a label, or the start of a fingerprint, or a whole one that has not been seen yet.
pub fn set_trust(cx: &Context, which: &str, choice: Choice) -> Result<KnownMachine> {
    let (known, which) = (machines(cx)?, which.trim());
    let (shown, lower) = (text::line(which, 80), which.to_ascii_lowercase());
    let is_whole = lower.len() == FINGERPRINT
        && lower
            .bytes()
            .all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'v'));
    // A machine chooses its own label, so one that looks like a fingerprint must not pass for it.
    let fits = |it: &&KnownMachine| {
        let has_label = it
            .label
            .as_deref()
            .is_some_and(|label| label == which || label.split('~').next() == Some(which));
        (lower.len() >= 4 && it.fingerprint.starts_with(&lower)) || (has_label && !is_whole)
    };
    // With a key from the environment, the one on disk is in use too.
    let signs_with = cx.store.keys.key()?.machine().fingerprint();
    let is_in_use = |it: &KnownMachine| {
        it.trust == "own" && (it.fingerprint == signs_with || cx.env.key.is_some())
    };
    let fingerprint = match known.iter().filter(fits).collect::<Vec<_>>()[..] {
        [one] if is_in_use(one) => {
            return Err(Invalid.error(
                "that is this machine, which is always heard",
                "`msg trust` lists the others",
            ));
        }
        [one] => one.fingerprint.clone(),
        [] if is_whole => lower,
        [] => {
            return Err(NotFound.error(
                format!("no machine is called \"{shown}\""),
                "`msg trust` lists them",
            ));
        }
        _ => {
            return Err(Invalid.error(
                format!("\"{shown}\" fits several machines"),
                "give a fingerprint from `msg trust`",
            ));
        }
    };
    let is_member = known
        .iter()
        .any(|it| it.fingerprint == fingerprint && it.member == Some(true));
    if is_encrypted(cx) && choice == Choice::Approve && !is_member {
        // Anyone can make a key whose fingerprint starts like another's.
        if !is_whole {
            return Err(Invalid.error(
                "to let a machine read the mail, give its whole fingerprint",
                "take it from that machine's own `msg trust`",
            ));
        }
        change_members(cx, &Change::Admit(&fingerprint))?;
    }
    settle::change_trust(&cx.db, |trust| {
        // A key that this clone once had may live on in the folder that it was copied from.
        trust
            .own
            .retain(|machine| machine.fingerprint() != fingerprint);
        for (list, wanted) in [
            (&mut trust.approved, Choice::Approve),
            (&mut trust.blocked, Choice::Block),
        ] {
            list.remove(&fingerprint);
            list.extend((choice == wanted).then(|| fingerprint.clone()));
        }
    })?;
    if is_encrypted(cx) && choice == Choice::Block {
        let removed = change_members(cx, &Change::Remove(&fingerprint));
        if removed.context("it is not heard here, but it still has the key; block it again")? {
            cx.remark(
                "the others now use a new key. It can still read all the mail that was sent until now. Give CI jobs the new id, in `--encrypt=ID`".to_owned(),
            );
        }
    }
    cx.refresh()?;
    let found = machines(cx)?
        .into_iter()
        .find(|it| it.fingerprint == fingerprint);
    Ok(found.unwrap_or(KnownMachine {
        fingerprint,
        label: None,
        trust: "forgotten",
        last_seen: None,
        held_events: 0,
        member: None,
    }))
}
