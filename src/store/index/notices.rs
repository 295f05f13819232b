//! Building a notice as a message, from its row in `deliveries` and the event that caused it, and
//! withdrawing a notice that has stopped being true.

use std::collections::BTreeSet;

use anyhow::Result;

use super::changes::WithdrawnNotice;
use super::refusals::Refusals;
use super::{Changes, Index, Names, assignments, steps};
use crate::model::{Entry, Event, EventKind, Id, Message, Name, Stall};
use crate::rules::notices;

struct NoticeRow {
    name: Name,
    body: String,
    /// `None` if the notice has the id of its cause.
    cause: Option<Id>,
    /// `None` if the notice is about the first message that its cause is about.
    about: Option<Id>,
}

/// The notice with this id. If several names have a notice with the id, `reader` chooses among them.
pub(super) fn load(index: &Index, id: &Id, reader: Option<&Name>) -> Result<Option<Message>> {
    let sql = "
        SELECT name, notice, cause, about FROM deliveries
        WHERE id = ?1 AND name = coalesce(?2, name) AND notice IS NOT NULL";
    let rows = index.rows(sql, (id, reader), |row| {
        Ok(NoticeRow {
            name: row.get(0)?,
            body: row.get(1)?,
            cause: row.get(2)?,
            about: row.get(3)?,
        })
    })?;
    let Some(first) = rows.first() else {
        return Ok(None);
    };
    let Some(cause) = index.event(first.cause.as_ref().unwrap_or(id))? else {
        return Ok(None);
    };

    // The message that the notice is about says which person the notice is for.
    let mut about = None;
    let mut person = None;
    if let Some(id) = first.about.as_ref().or(cause.kind.message_ids().first())
        && let Some(event) = index.event(id)?
        && let EventKind::Sent(content) = event.kind
    {
        person = content.owner.clone();
        about = Some(Message::new(event.id, &event.head, *content));
    }

    let recipients = rows.iter().map(|row| row.name.clone()).collect();
    let mut body = first.body.clone();

    // The host may have quoted the message, so its words go when the message is purged.
    if about.is_some()
        && let Some(reason) = hosts_reason(index, &cause)?
    {
        body += &reason;
    }
    let mut notice = notices::as_message(id.clone(), &cause, recipients, body, about.as_ref());
    if let EventKind::Checked(check) = &cause.kind
        && let Some(output) = &check.output
    {
        notice.body += &notices::check_output(output);
        notice.attachments = check.attachments.clone();
        index.attachments().fill_in_paths(&mut notice);
    }

    let names = Names(index);
    let is_remote = names.machine_label(&cause.head.machine)?.is_remote;
    notice.is_for_another_person = is_remote && !names.is_our_person(person.as_ref())?;

    // A finished task causes only one kind of notice, which brings a holder the new result.
    if is_done_answer(&cause) {
        notice.results.extend(assignments::as_result(index, cause)?);
    }
    Ok(Some(notice))
}

/// Deletes a notice, and has it taken out of its inbox.
pub(super) fn withdraw(index: &Index, id: &Id, name: &Name, changes: &mut Changes) -> Result<()> {
    if let Some(notice) = load(index, id, Some(name))? {
        changes.withdrawn.push(WithdrawnNotice {
            name: name.clone(),
            entry: Entry::of(&notice),
        });
    }
    let sql = "DELETE FROM deliveries WHERE id = ? AND name = ?";
    index.execute(sql, (id, name))?;
    Ok(())
}

/// Withdraws the pending notices that the git host has refused a message, if that message has been
/// retracted or purged. They ask for what is done already, and the host's reason may quote a secret.
pub fn withdraw_settled_refusals(index: &Index, changes: &mut Changes) -> Result<()> {
    let sql = "
        SELECT notice.id, notice.name
        FROM marks stall CROSS JOIN deliveries notice ON notice.id = stall.event
        WHERE stall.kind = 'stalled refused' AND notice.pending
          AND (stall.id IN (SELECT id FROM purged) OR EXISTS (
              SELECT 1 FROM marks WHERE id = stall.id AND name = stall.name AND kind = 'retracted'))";
    let settled: Vec<(Id, Name)> = index.rows(sql, [], |row| row.try_into())?;

    for (id, name) in settled {
        withdraw(index, &id, &name, changes)?;
    }
    Ok(())
}

/// Leaves each reader one notice of a message that has been retracted more than once. A notice has
/// the id of its retraction, and the retractions may arrive in any order.
pub fn withdraw_repeated_retractions(index: &Index, changes: &mut Changes) -> Result<()> {
    for message in index.column::<Id>("SELECT id FROM retracted_again", [])? {
        let mut retractions = steps::retractions_of(index, &message)?;
        retractions.sort_by(|a, b| (a.clock, &a.event).cmp(&(b.clock, &b.event)));

        let mut told = BTreeSet::new();
        for retraction in &retractions {
            let sql = "SELECT name FROM marks WHERE id = ?";
            told.extend(index.column::<Name>(sql, [&retraction.event])?);
        }

        for retraction in &retractions {
            let sql = "SELECT name FROM deliveries WHERE id = ? AND pending";
            for name in index.column::<Name>(sql, [&retraction.event])? {
                if told.contains(&name) {
                    withdraw(index, &retraction.event, &name, changes)?;
                }
                told.insert(name);
            }
        }
    }
    Ok(())
}

/// What the git host said, if the cause is a refusal. Only the machine that was refused knows it.
fn hosts_reason(index: &Index, cause: &Event) -> Result<Option<String>> {
    let EventKind::Stalled {
        why: Stall::Refused,
        message,
        ..
    } = &cause.kind
    else {
        return Ok(None);
    };
    let reason = Refusals(index).reason(message)?;
    Ok(reason.map(|reason| notices::hosts_reason(&reason)))
}

fn is_done_answer(event: &Event) -> bool {
    match &event.kind {
        EventKind::Sent(content) => {
            let was_sent_back = content
                .submission
                .as_ref()
                .is_some_and(|work| !work.uncommitted.is_empty());
            !content.answers.is_empty() && !content.failed && !was_sent_back
        }
        _ => false,
    }
}
