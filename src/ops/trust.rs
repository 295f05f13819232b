//! Choosing which machines are heard.

use anyhow::Result;
use serde::Serialize;

use super::Context;
use super::run::run;
use crate::error::FaultKind::{Invalid, NotFound};
use crate::model::Time;
use crate::store::database::settle;
use crate::text;

const FINGERPRINT: usize = 20;

#[derive(Serialize)]
pub struct KnownMachine {
    pub fingerprint: String,
    /// `None` for one that was approved or blocked before it wrote anything.
    pub label: Option<String>,
    /// `own`, `approved`, `blocked`, `heard`, or `held` for lack of approval.
    pub trust: &'static str,
    pub last_seen: Option<Time>,
    pub held_events: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Approve,
    Block,
    /// Neither.
    Forget,
}

pub fn hears_only_approved(cx: &Context) -> Result<bool> {
    Ok(cx.store.keys.trust()?.only_approved)
}

pub fn set_only_approved(cx: &Context, is_on: bool) -> Result<Vec<KnownMachine>> {
    settle::change_trust(&cx.db, |trust| trust.only_approved = is_on).and_then(|()| machines(cx))
}

pub fn machines(cx: &Context) -> Result<Vec<KnownMachine>> {
    run(cx, || {
        let trust = cx.store.keys.trust()?;
        let unseen = |fingerprint: String, is_own: bool| KnownMachine {
            trust: match (trust.blocked.contains(&fingerprint), trust.approved.contains(&fingerprint)) {
                _ if is_own => "own",
                (true, _) => "blocked",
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
            let (label, last_seen) = (Some(cx.db.names()?.machine_label(&machine.id)?.0), Some(machine.seen));
            found.push(KnownMachine {
                label,
                last_seen,
                held_events: machine.held_events,
                ..unseen(machine.id.fingerprint(), machine.own)
            });
        }
        let own =
            KnownMachine { label: Some(cx.label()), ..unseen(cx.store.keys.key()?.machine().fingerprint(), true) };
        for silent in [own].into_iter().chain(trust.approved.union(&trust.blocked).map(|it| unseen(it.clone(), false)))
        {
            if found.iter().all(|known| known.fingerprint != silent.fingerprint) {
                found.push(silent);
            }
        }
        found.sort_by_key(|machine| machine.trust != "own");
        Ok(found)
    })
}

/// Takes a label, or the start of a fingerprint, or a whole one that has not been seen yet.
pub fn set_trust(cx: &Context, which: &str, choice: Choice) -> Result<KnownMachine> {
    let (known, which) = (machines(cx)?, which.trim());
    let (shown, lower) = (text::line(which, 80), which.to_ascii_lowercase());
    let is_whole = lower.len() == FINGERPRINT && lower.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'v'));
    // A machine chooses its own label, so one that looks like a fingerprint must not pass for it.
    let fits = |it: &&KnownMachine| {
        let has_label =
            it.label.as_deref().is_some_and(|label| label == which || label.split('~').next() == Some(which));
        (lower.len() >= 4 && it.fingerprint.starts_with(&lower)) || (has_label && !is_whole)
    };
    // With a key from the environment, the one on disk is in use too.
    let signs_with = cx.store.keys.key()?.machine().fingerprint();
    let is_in_use = |it: &KnownMachine| it.trust == "own" && (it.fingerprint == signs_with || cx.env.key.is_some());
    let fingerprint = match known.iter().filter(fits).collect::<Vec<_>>()[..] {
        [one] if is_in_use(one) => {
            return Err(Invalid.error("that is this machine, which is always heard", "`msg trust` lists the others"));
        }
        [one] => one.fingerprint.clone(),
        [] if is_whole => lower,
        [] => return Err(NotFound.error(format!("no machine is called \"{shown}\""), "`msg trust` lists them")),
        _ => {
            return Err(
                Invalid.error(format!("\"{shown}\" fits several machines"), "give a fingerprint from `msg trust`")
            );
        }
    };
    settle::change_trust(&cx.db, |trust| {
        // A key that this clone once had may live on in the folder that it was copied from.
        trust.own.retain(|machine| machine.fingerprint() != fingerprint);
        for (list, wanted) in [(&mut trust.approved, Choice::Approve), (&mut trust.blocked, Choice::Block)] {
            list.remove(&fingerprint);
            list.extend((choice == wanted).then(|| fingerprint.clone()));
        }
    })?;
    let found = machines(cx)?.into_iter().find(|it| it.fingerprint == fingerprint);
    Ok(found.unwrap_or(KnownMachine { fingerprint, label: None, trust: "forgotten", last_seen: None, held_events: 0 }))
}
