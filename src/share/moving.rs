//! A team's move to another remote: telling those at the old place, and hearing of it there.

use anyhow::Result;

use crate::context::{Context, person};
use crate::error::FaultKind::Refused;
use crate::error::one_line;
use crate::model::{Author, Content, EventKind, Move, Name, Naming};
use crate::session::presence;
use crate::store::Alert;
use crate::store::database::settle;
use crate::sync::branch::{self, Push};
use crate::sync::moving::{Departure, Word, departure, leave_word};
use crate::sync::{Sharing, place};
use crate::{limits, text};

/// The index's note of the move that the person was alerted to.
const ALERTED: &str = "remote moved";

/// An error to show, if the team's mail has moved away from the place that this clone uses.
pub fn left_behind(cx: &Context) -> Result<Option<anyhow::Error>> {
    let Some(Departure {
        event,
        destination: to,
    }) = departure(&cx.db)?.filter(|_| cx.settings().is_shared())
    else {
        return Ok(None);
    };
    let machine = cx.db.names()?.machine_label(&event.head.machine)?.label;
    let actor = &event.head.actor;
    let why = format!(
        "{actor}, on {machine}, has moved the team's mail, so those who followed get nothing from here"
    );
    let stay = "a person's `msg init --remote` with the present remote keeps the team here";
    Ok(Some(Refused.error(
        why,
        format!(
            "if that is right, follow with {}; {stay}",
            way_to_follow(&to)
        ),
    )))
}

fn way_to_follow(to: &Move) -> String {
    let word = |text: &str| {
        shlex::try_quote(&text::line(text, limits::LINE))
            .unwrap_or_default()
            .into_owned()
    };
    let init = format!(
        "`msg init --remote {}`",
        word(to.to.as_deref().unwrap_or_default())
    );
    to.branch.as_ref().map_or(init.clone(), |branch| {
        format!("`msg config sync.branch {}` and {init}", word(branch))
    })
}

/// Tells everyone who uses this place that it is the team's.
pub fn stay(cx: &Context) -> Result<()> {
    let actor = person(&cx.files)?;
    settle::record_if(&cx.db, || {
        cx.sign_next(&actor, author(cx), EventKind::Moved(Move::default()))
    })
    .map(drop)
}

/// For after a sync that has worked.
pub fn see_to_moves(cx: &Context, sharing: Sharing, is_asked: bool) -> Result<()> {
    if let Some(left) = cx
        .settings()
        .pushes_mail_branch()
        .then(|| place::left_untold(&cx.store, is_asked))
        .transpose()?
        .flatten()
    {
        let here = presence::here(&cx.files)?;
        if let Err(error) = leave_word(sharing, &left, &here, |to| sign_word(cx, to)) {
            let text = format!(
                "no word of the move could be left at {}: {error:#}; `msg sync` tries again, or tell your team",
                left.shown()
            );
            cx.store.alerts.raise(
                "moved-untold",
                &Alert {
                    text: text.clone(),
                    message: None,
                },
            )?;
            cx.remark(text);
        } else {
            place::note_told(&cx.store).and_then(|()| cx.store.alerts.withdraw("moved-untold"))?;
        }
        // The user has gone somewhere else than the team was told to.
        if departure(&cx.db)?.is_some() {
            stay(cx).and_then(|()| branch::exchange(sharing, Push::IfBehind(&here)))?;
        }
    }
    let latest = departure(&cx.db)?.map(|departure| departure.event.id.to_string());
    if cx.db.index()?.meta::<Option<String>>(ALERTED)?.flatten() != latest {
        match left_behind(cx)? {
            Some(error) => cx.store.alerts.raise(
                "moved",
                &Alert {
                    text: one_line(&error),
                    message: None,
                },
            )?,
            None => cx.store.alerts.withdraw("moved")?,
        }
        cx.db.index()?.set_meta(ALERTED, latest)?;
    }
    Ok(())
}

/// Format 1's release knows no moves, so there is a message too.
fn sign_word(cx: &Context, to: Move) -> Result<Word> {
    let (actor, mut clock) = (person(&cx.files)?, cx.db.index()?.clock()?);
    let mut sign = |kind| {
        cx.files
            .sign(&actor, author(cx), cx.now(), clock, kind)
            .inspect(|signed| clock = signed.clock())
    };
    let is_told = |naming: Option<Naming>| naming.is_some_and(|it| it != Naming::Generated);
    let records = cx.db.names()?.records()?.into_iter();
    let others =
        records.filter(|it| it.remote && is_told(it.joined.as_ref().map(|joined| joined.naming)));
    let names: Vec<Name> = others
        .map(|record| record.name)
        .take(limits::RECIPIENTS)
        .collect();
    let body = format!(
        "This project's mail has moved. If your clone has not followed, tell your person: that takes {}.",
        way_to_follow(&to)
    );
    let message = (!names.is_empty()).then(|| EventKind::Sent(Box::new(Content::new(names, body))));
    let for_old_place = message
        .into_iter()
        .chain([EventKind::Moved(to)])
        .map(&mut sign)
        .collect::<Result<_>>()?;
    Ok(Word {
        for_old_place,
        arrival: sign(EventKind::Moved(Move::default()))?,
    })
}

fn author(cx: &Context) -> Author {
    if cx.env.is_person() {
        Author::Person
    } else {
        Author::Agent
    }
}
