//! Copying what is due between two stores. A copy has the same bytes each time, so every step can be done twice.

use anyhow::Result;

use super::crossing::Crossing;
use crate::context::worker::request_worker;
use crate::context::{Context, person};
use crate::format::{FORMAT, SignedEvent};
use crate::model::{Content, Event, EventKind, Header, Id, Name, Origin};
use crate::store::database::settle;
use crate::store::index::{Cursor, Resumed};
use crate::store::links::{Link, Links, Progress};
use crate::store::{Alert, Backlog, Job};

/// Events that are read at a time.
const BATCH: usize = 500;

pub fn carry(near: &Context, far: &Context, name: &Name, link: &Link) -> Result<()> {
    for side in [near, far] {
        if side.store.spool.backlog()? != Backlog::Empty {
            side.refresh()?;
        }
    }
    let (before, stamp) = (
        near.store.links.progress(name)?,
        Links::stamp(&near.store.project) + &Links::stamp(&far.store.project),
    );
    if before.stamp == stamp {
        return Ok(());
    }
    // An index that is behind would hide what the stamp stands for.
    settle::refresh(&near.db).and_then(|()| settle::refresh(&far.db))?;
    let (machine, mut cursors) = (&near.store.keys.key()?.machine(), before.cursors.clone());
    let outward = Crossing {
        from: near,
        to: far,
        names: [name, &link.known_as],
        is_outward: true,
        machine,
    };
    let inward = Crossing {
        from: far,
        to: near,
        names: [&link.known_as, name],
        is_outward: false,
        machine,
    };
    for (crossing, cursor) in [outward, inward].into_iter().zip(&mut cursors) {
        let (to, before) = (crossing.to, crossing.to.db.index()?.last_seq()?);
        let carrier = Carrier {
            crossing,
            near,
            far_owns_it: !link.is_remote,
        };
        carrier.messages()?;
        *cursor = carrier
            .news(cursor.parse().unwrap_or(Cursor::nowhere()))?
            .to_string();
        if to.db.index()?.last_seq()? != before {
            // Its worker pushes the copies, and follows up on them.
            to.store.jobs.ask_for(Job::Monitor)?;
            request_worker(to);
        }
    }
    near.store.links.save_progress(
        name,
        &Progress {
            cursors,
            stamp,
            ..before
        },
    )
}

struct Carrier<'a> {
    crossing: Crossing<'a>,
    /// The project that has the link, whose key signs every copy.
    near: &'a Context,
    /// Whether the other store is a checkout's, whose own machine the user has named by linking it.
    far_owns_it: bool,
}

impl Carrier<'_> {
    /// A message crosses while it is pending, and so not before the tasks that it waits for are done.
    fn messages(&self) -> Result<()> {
        let Crossing {
            from, to, names, ..
        } = &self.crossing;
        for id in from.db.messages()?.pending_at(names[0])? {
            let Some(event) = from.db.index()?.event(&id)? else {
                continue;
            };
            let EventKind::Sent(content) = &event.kind else {
                continue;
            };
            let Some(mut content) = self
                .is_due(&event)?
                .then(|| self.crossing.message(content))
                .transpose()?
                .flatten()
            else {
                continue;
            };
            content.owner = content
                .to
                .iter()
                .any(Name::is_human)
                .then(|| person(&to.files))
                .transpose()?;
            if self.parts(&event, &content)? {
                self.put(&event, &event.id, EventKind::Sent(Box::new(content)))?;
            }
        }
        Ok(())
    }

    /// Whether all of the attachments are over there now.
    fn parts(&self, message: &Event, content: &Content) -> Result<bool> {
        let Crossing { from, to, .. } = &self.crossing;
        for hash in content.attachments.iter().flat_map(|it| &it.parts) {
            if !to.db.parts()?.has_part(hash)? {
                let Some(bytes) = from.db.parts()?.read(hash)? else {
                    return Ok(false);
                };
                self.put(message, hash, EventKind::part(&bytes))?;
            }
        }
        Ok(true)
    }

    fn news(&self, mut cursor: Cursor) -> Result<Cursor> {
        loop {
            let Resumed {
                from: start,
                events,
            } = self.crossing.from.db.stream()?.resume(&cursor, BATCH)?;
            let Some((seq, last)) = events.last() else {
                return Ok(start);
            };
            for (_, event) in events.iter().filter(|(_, it)| !it.kind.about().is_empty()) {
                if let Some(kind) = self.crossing.news(&event.kind)?
                    && self.is_due(event)?
                {
                    self.put(event, &event.id, kind)?;
                }
            }
            cursor = start.moved_to(*seq, &last.id);
        }
    }

    /// Nothing crosses twice, or from a machine that this clone does not hear.
    fn is_due(&self, event: &Event) -> Result<bool> {
        let (
            Crossing {
                from, to, machine, ..
            },
            writer,
        ) = (&self.crossing, &event.head.machine);
        let is_named =
            || anyhow::Ok(self.far_owns_it && from.store.keys.trust()?.own.contains(writer));
        if event.head.actor.is_linked() || to.db.messages()?.copy_of(&event.id, machine)?.is_some()
        {
            return Ok(false);
        }
        let Some(why) = self.near.store.keys.trust()?.objection(writer) else {
            return Ok(true);
        };
        let (name, fingerprint) = (self.crossing.name(&event.head.actor), writer.fingerprint());
        if let Some(name) = name.filter(|_| !is_named().unwrap_or(false)) {
            let text = format!(
                "mail from {name} is not carried, since {why}; `msg trust approve {fingerprint}` hears it"
            );
            return self
                .near
                .store
                .alerts
                .raise(
                    &format!("unheard-{fingerprint}"),
                    &Alert {
                        text,
                        message: None,
                    },
                )
                .map(|()| false);
        }
        Ok(true)
    }

    fn put(&self, of: &Event, origin: &Id, kind: EventKind) -> Result<()> {
        let (
            Crossing {
                to,
                machine,
                is_outward,
                ..
            },
            Some(actor),
        ) = (&self.crossing, self.crossing.name(&of.head.actor))
        else {
            return Ok(());
        };
        let head = Header {
            format: FORMAT,
            requires: kind.requires(),
            actor,
            machine: (*machine).clone(),
            label: self.near.files.label(),
            site: None,
            origin: Some(Origin {
                id: origin.clone(),
                is_their_link: *is_outward,
            }),
            ..of.head.clone()
        };
        let signed = SignedEvent::new(head, kind, self.near.store.keys.key()?)?;
        if to.db.index()?.is_purged(&signed.id)? {
            return Ok(());
        }
        // That store pushes only what it counts as its own.
        if *is_outward {
            to.db.pushed()?.set_carried([&signed.id])?;
        }
        settle::record_if(&to.db, || Ok(signed)).map(drop)
    }
}
