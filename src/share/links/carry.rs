//! Copying what is due between the two stores of one link.
//!
//! Messages are found by being pending for the other project. Updates, which are receipts, stalls
//! and retractions, are found by reading each history on from a cursor. A copy has the same bytes
//! each time that it is made, so every step can be done twice.

use anyhow::Result;

use super::crossing::Crossing;
use crate::context::worker::request_worker;
use crate::context::{Context, person};
use crate::error::one_line;
use crate::format::{FORMAT, SignedEvent};
use crate::model::{Bodies, Content, Event, EventKind, Header, Id, MachineId, Name, Origin};
use crate::store::database::commit;
use crate::store::database::parts;
use crate::store::index::Cursor;
use crate::store::links::{Link, Links, Progress};
use crate::store::{Alert, Backlog, Job};
use crate::sync::gate;

const EVENTS_PER_READ: usize = 500;

/// Stands in for the stamp of a link that the gate has closed, so that people are alerted once.
const CLOSED: &str = "closed";

/// Carries what is due in both directions. It costs little if neither project has changed.
pub fn carry(near: &Context, far: &Context, name: &Name, link: &Link) -> Result<()> {
    for project in [near, far] {
        if project.store.spool.backlog()? != Backlog::Empty {
            project.refresh()?;
        }
    }

    let progress = near.store.links.progress(name)?;
    if let Err(refusal) = gate::check_link(near.sharing(), far.sharing(), name) {
        if progress.stamp != CLOSED {
            alert_to_closed_link(near, far, name)?;
            alert_to_closed_link(far, near, &link.known_as)?;
            let progress = Progress {
                stamp: CLOSED.to_owned(),
                ..progress
            };
            near.store.links.save_progress(name, &progress)?;
        }
        return Err(refusal);
    }
    let stamp = Links::stamp(&near.store.project) + &Links::stamp(&far.store.project);
    if progress.stamp == stamp {
        return Ok(());
    }

    // An index that is behind its history would hide the changes that the new stamp stands for.
    commit::refresh(&near.db)?;
    commit::refresh(&far.db)?;

    let machine = near.store.keys.key()?.machine();
    let outward = Crossing {
        source: near,
        target: far,
        source_name: &link.known_as,
        target_name: name,
        is_outward: true,
        machine: &machine,
    };
    let inward = Crossing {
        source: far,
        target: near,
        source_name: name,
        target_name: &link.known_as,
        is_outward: false,
        machine: &machine,
    };

    let [near_cursor, far_cursor] = &progress.cursors;
    let cursors = [
        Carrier::new(outward, near, link).carry_from(near_cursor)?,
        Carrier::new(inward, near, link).carry_from(far_cursor)?,
    ];
    let progress = Progress {
        cursors,
        stamp,
        ..progress
    };
    near.store.links.save_progress(name, &progress)
}

/// Tells the person of `project` why nothing crosses to `other`, which it calls `name`.
fn alert_to_closed_link(project: &Context, other: &Context, name: &Name) -> Result<()> {
    let Err(refusal) = gate::check_link(project.sharing(), other.sharing(), name) else {
        return Ok(());
    };
    let alert = Alert {
        text: one_line(&refusal),
        message: None,
    };
    project.store.alerts.raise(&format!("link-{name}"), &alert)
}

/// Carries events in one direction.
struct Carrier<'a> {
    crossing: Crossing<'a>,
    /// The project that has the link. Its key signs every copy, and its trust decides what crosses.
    near: &'a Context,
    is_link_to_checkout: bool,
}

impl<'a> Carrier<'a> {
    fn new(crossing: Crossing<'a>, near: &'a Context, link: &Link) -> Self {
        Self {
            crossing,
            near,
            is_link_to_checkout: !link.is_remote,
        }
    }

    /// Carries the pending messages, and the updates after `cursor`. Returns the new cursor.
    fn carry_from(&self, cursor: &str) -> Result<String> {
        let target = self.crossing.target;
        let last_seq_before = target.db.index()?.last_seq()?;

        self.carry_messages()?;
        let cursor = self.carry_updates(cursor.parse().unwrap_or(Cursor::nowhere()))?;

        // The target's worker pushes the copies, and follows up on them.
        if target.db.index()?.last_seq()? != last_seq_before {
            target.store.jobs.request(Job::Monitor)?;
            request_worker(target);
        }
        Ok(cursor.to_string())
    }

    /// A message crosses while it is pending, and so not before its prerequisites are done.
    fn carry_messages(&self) -> Result<()> {
        let source = self.crossing.source;
        let pending_ids = source
            .db
            .messages()?
            .pending_for_link(self.crossing.target_name)?;
        for id in pending_ids {
            let Some(event) = source.db.index()?.event(&id)? else {
                continue;
            };
            if let EventKind::Sent(content) = &event.kind
                && self.may_cross(&event)?
            {
                self.carry_message(&event, content)?;
            }
        }
        Ok(())
    }

    fn carry_message(&self, event: &Event, content: &Content) -> Result<()> {
        let Some(mut copy) = self.crossing.translate_message(content)? else {
            return Ok(());
        };

        // In the copy, `human` means the person of the target project.
        copy.owner = if copy.to.iter().any(Name::is_human) {
            Some(person(&self.crossing.target.files)?)
        } else {
            None
        };

        if self.carry_attachments(event, &copy)? {
            self.write_copy(event, &event.id, EventKind::Sent(Box::new(copy)))?;
        }
        Ok(())
    }

    /// Returns whether the target has every part of the attachments. It has not if some part has
    /// yet to reach the source, and the message then waits.
    fn carry_attachments(&self, message: &Event, content: &Content) -> Result<bool> {
        let Crossing { source, target, .. } = &self.crossing;
        let attachments = content.attachments.iter();
        for hash in attachments.flat_map(|attachment| &attachment.parts) {
            if target.db.parts()?.has_part(hash)? {
                continue;
            }
            let Some(bytes) = parts::read_part(&source.db, hash)? else {
                return Ok(false);
            };
            self.write_copy(message, hash, EventKind::part(&bytes))?;
        }
        Ok(true)
    }

    /// Carries the updates after `cursor`, and returns the cursor at the end of the history.
    fn carry_updates(&self, mut cursor: Cursor) -> Result<Cursor> {
        let source = self.crossing.source;
        loop {
            let page = source
                .db
                .stream()?
                .resume(&cursor, EVENTS_PER_READ, Bodies::Whole)?;
            let Some((last_seq, last_event)) = page.events.last() else {
                return Ok(page.from);
            };

            for (_, event) in &page.events {
                if let Some(kind) = self.crossing.translate_update(&event.kind)?
                    && self.may_cross(event)?
                {
                    self.write_copy(event, &event.id, kind)?;
                }
            }
            cursor = page.from.moved_to(*last_seq, &last_event.id);
        }
    }

    /// Nothing crosses twice, or from a machine that this clone does not hear. The person is
    /// alerted to such a machine.
    fn may_cross(&self, event: &Event) -> Result<bool> {
        let head = &event.head;
        let is_copy = head.actor.is_linked();
        if is_copy || self.crossing.find_copy_in_target(&event.id)?.is_some() {
            return Ok(false);
        }

        let Some(why) = self.near.store.keys.trust()?.objection(&head.machine) else {
            return Ok(true);
        };
        if self.is_checkouts_own_machine(&head.machine) {
            return Ok(true);
        }

        let sender = head.actor.at(self.crossing.source_name);
        self.alert_to_unheard_machine(&sender, &head.machine, why)?;
        Ok(false)
    }

    /// By linking a checkout, the user has chosen to hear that checkout's own machine.
    fn is_checkouts_own_machine(&self, machine: &MachineId) -> bool {
        if !self.is_link_to_checkout {
            return false;
        }
        let source_trust = self.crossing.source.store.keys.trust();
        source_trust.is_ok_and(|trust| trust.own.contains(machine))
    }

    fn alert_to_unheard_machine(
        &self,
        sender: &Name,
        machine: &MachineId,
        why: &str,
    ) -> Result<()> {
        let fingerprint = machine.fingerprint();
        let text = format!(
            "mail from {sender} is not carried, since {why}; `msg trust approve {fingerprint}` \
             hears it"
        );
        let alert = Alert {
            text,
            message: None,
        };
        let key = format!("unheard-{fingerprint}");
        self.near.store.alerts.raise(&key, &alert)
    }

    /// Signs `kind` under a header like that of `original`, and commits it in the target. `origin`
    /// is the original's id, or the hash of a part of its attachments.
    fn write_copy(&self, original: &Event, origin: &Id, kind: EventKind) -> Result<()> {
        let crossing = &self.crossing;
        let target = crossing.target;
        let Some(actor) = crossing.translate_name(&original.head.actor) else {
            return Ok(());
        };

        let head = Header {
            format: FORMAT,
            requires: kind.requires(),
            actor,
            machine: crossing.machine.clone(),
            label: self.near.files.machine_label(),
            site: None,
            origin: Some(Origin {
                id: origin.clone(),
                is_their_link: crossing.is_outward,
            }),
            project: target.store.project_mark()?,
            ..original.head.clone()
        };
        let copy = SignedEvent::new(head, kind, self.near.store.keys.key()?)?;
        if target.db.index()?.is_purged(&copy.id)? {
            return Ok(());
        }

        gate::record_crossing(&crossing.source.store, &target.store)?;

        // The copy has our signature, and the far store pushes another machine's event only if it
        // has this mark.
        if crossing.is_outward {
            target.db.pushed()?.set_on_code_branch([&copy.id])?;
        }
        commit::record_if(&target.db, || Ok(copy))?;
        Ok(())
    }
}
