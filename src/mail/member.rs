//! Joining, leaving and reporting progress.

use anyhow::Result;

use super::identity::refuse_reserved;
use super::{Actor, Arrival};
use crate::context::Context;
use crate::error::FaultKind::{Invalid, NotFound, Refused};
use crate::model::Session;
use crate::model::{Author, EventKind, Joined, Name, Naming, Progress, Stall};
use crate::platform::Process;
use crate::store::Lock;
use crate::store::database::settle;

pub struct Joining {
    pub name: Name,
    /// `None` and an empty list keep what the name had.
    pub role: Option<Name>,
    pub groups: Vec<Name>,
    pub take: bool,
}

impl Context {
    /// Registers a name, and gives it to the session around us if there is one.
    /// Returns who we now are, and what to know of it: why that is not the name asked for, and what stays behind.
    pub fn join(&self, joining: Joining) -> Result<(Actor, Vec<String>)> {
        settle::refresh(&self.store)?;
        self.check_names(&joining)?;
        let session = self.session_for_joining()?;
        let by = if self.env.is_person() { Author::Person } else { Author::Agent };
        let former = session.as_ref().filter(|session| !session.left).map(|session| session.name.clone());
        let (actor, news) = self.store.locks.holding(Lock::Sessions, || {
            let (name, news) = match &session {
                Some(session) if !joining.take => self.free_variant(&joining.name, Some(&session.id))?,
                _ => (joining.name, None),
            };
            let before = self.store.names()?.record(&name)?.and_then(|name_record| name_record.joined);
            let mut joined = before.clone().unwrap_or_default();
            if session.is_some() || joining.take {
                joined = Joined { naming: Naming::Chosen, owner: Some(self.person()?), seed: None, ..joined };
            }
            joined.role = joining.role.or(joined.role);
            if !joining.groups.is_empty() {
                joined.groups = joining.groups;
                joined.groups.sort();
                joined.groups.dedup();
            }
            if before.as_ref() != Some(&joined) {
                settle::record_if(&self.store, || self.sign_next(&name, by, EventKind::Joined(joined)))?;
            }
            let is_other = |holder: &Session| session.as_ref().is_none_or(|session| session.id != holder.id);
            if let Some(holder) =
                self.store.sessions.live_holder(&name)?.filter(|holder| joining.take && is_other(holder))
            {
                self.displace(holder)?;
            }
            let session =
                session.map(|it| Session { name: name.clone(), generated: false, left: false, news: None, ..it });
            session.iter().try_for_each(|session| self.store.sessions.save(session))?;
            Ok((Actor { session, ..Actor::named(name, by)? }, news))
        })?;
        let behind =
            former.filter(|name| *name != actor.name).map(|name| self.leave_behind(name, &actor)).transpose()?;
        Ok((actor, news.into_iter().chain(behind.flatten()).collect()))
    }

    /// Mail belongs to the name and stays with it, so the session and those who wait on it are told.
    fn leave_behind(&self, former: Name, actor: &Actor) -> Result<Option<String>> {
        self.move_claims(&Actor::named(former.clone(), actor.by)?, actor)?;
        let open = self.store.messages()?.open_for(&former)?;
        open.iter().try_for_each(|message| self.report_stall(&former, message, Stall::Gone))?;
        let (unread, open) = (self.pending(&former)?, open.len());
        Ok((unread + open > 0).then(|| {
            format!("{former} keeps its mail ({unread} unread, {open} to answer); `msg inbox --as {former}` shows it")
        }))
    }

    fn session_for_joining(&self) -> Result<Option<Session>> {
        if let Some(session) = self.session_around()? {
            return Ok(Some(session));
        }
        let unbound = self.env.clients.iter().find_map(|around| Some((around, around.session.clone()?)));
        let Some((around, id)) = unbound else { return Ok(None) };
        // In a sandbox the pid means another process, or none. The session's next hook records it.
        let process = around.pid.filter(|_| !self.env.sandboxed).and_then(Process::find);
        let arrival = Arrival {
            id,
            client: around.client,
            process,
            title: None,
            transcript: None,
            via: None,
            after_clear: false,
        };
        Ok(Some(self.bind(arrival)?.0))
    }

    /// Names and groups are both addresses, so one word cannot be both.
    fn check_names(&self, joining: &Joining) -> Result<()> {
        std::iter::once(&joining.name).chain(&joining.groups).try_for_each(refuse_reserved)?;
        let name_records = self.store.names()?.records()?;
        let clash =
            |word: &Name| Invalid.error(format!("\"{word}\" cannot be both a name and a group"), "choose another word");
        if name_records
            .iter()
            .filter_map(|name_record| name_record.joined.as_ref())
            .any(|it| it.groups.contains(&joining.name))
        {
            return Err(clash(&joining.name));
        }
        let is_name = |group: &&Name| {
            **group == joining.name || name_records.iter().any(|it| it.name == **group && it.joined.is_some())
        };
        joining.groups.iter().find(is_name).map_or(Ok(()), |group| Err(clash(group)))
    }

    /// Takes the name out of `all` and its groups, and ends its reservations. Its mail is kept.
    pub fn leave(&self, actor: &Actor) -> Result<()> {
        settle::refresh(&self.store)?;
        let holder = self.store.sessions.live_holder(&actor.name)?;
        let name_record = self.store.names()?.record(&actor.name)?;
        match name_record {
            Some(name_record) if name_record.joined.is_some() => drop(self.record(actor, EventKind::Left)?),
            None if holder.is_none() => {
                return Err(NotFound.error(format!("{} has not joined", actor.name), "`msg who` lists everyone"));
            }
            _ => {}
        }
        holder.map_or(Ok(()), |holder| self.change_session(&holder.id, |session| session.left = true))
    }

    /// Says what the actor is doing. An empty report clears the last one.
    pub fn report(&self, actor: &Actor, mut progress: Progress) -> Result<()> {
        settle::refresh(&self.store)?;
        if progress.text.is_none() && progress != Progress::default() {
            // With no new text, it is the same work that has come further.
            let last = self
                .store
                .names()?
                .record(&actor.name)?
                .and_then(|name_record| name_record.progress)
                .unwrap_or_default();
            progress = Progress {
                text: last.text,
                phase: progress.phase.or(last.phase),
                progress: progress.progress.or(last.progress),
            };
        }
        if let Some(kind) =
            [&progress.text, &progress.phase].into_iter().flatten().find_map(|text| super::secrets::find(text))
        {
            return Err(Refused.error(
                format!("the status looks like it holds {kind}"),
                "leave that out: mail stays in git for good",
            ));
        }
        self.spend_send(actor)?;
        self.record(actor, EventKind::Progress(progress)).map(drop)
    }
}
