//! Giving a session its name, and taking it back.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::identity::{refuse_reserved, seed_of};
use crate::client::Client;
use crate::context::Context;
use crate::files::Survive;
use crate::model::{Activity, Mode, Session, SessionId};
use crate::model::{Author, EventKind, Joined, Name, Naming, Time};
use crate::platform::{self, Process};
use crate::store::Lock;

/// The longest that a client takes from ending a cleared session to starting the next.
pub(super) const CLEARING: Duration = Duration::from_secs(10);

/// What is known of a session that asks for a name.
pub struct Arrival {
    pub id: SessionId,
    pub client: &'static Client,
    pub process: Option<Process>,
    pub title: Option<String>,
    /// Only a hook is told where it is.
    pub transcript: Option<PathBuf>,
    pub via: Option<String>,
    /// It follows a `/clear`.
    pub after_clear: bool,
}

impl Context {
    /// Binds the session if need be. Returns it, and whether it has only now come to its name.
    pub fn bind(&self, arrival: Arrival) -> Result<(Session, bool)> {
        self.store.locks.holding(Lock::Sessions, || {
            let (asked, mut news) =
                match self.env.name().and_then(|name| name.iter().try_for_each(refuse_reserved).map(|()| name)) {
                    Ok(name) => (name, None),
                    Err(error) => (None, Some(format!("AGENT_MAIL_NAME was not used: {}.", error.root_cause()))),
                };
            let started_with_bad_name = news.is_some();
            let known = self.store.sessions.get(&arrival.id)?;
            let is_renamed = |session: &Session| asked.is_some() && session.started_with != asked;
            if let Some(session) =
                known.as_ref().filter(|it| !it.ended && !is_renamed(it) && it.process == arrival.process)
                && session.home == self.store.sessions.home()
                && (session.via == arrival.via || session.via.is_some())
            {
                return Ok((session.clone(), false));
            }
            let before = self.predecessor(&arrival)?;
            if let Some(before) = &before {
                self.store.sessions.save(&Session { ended: true, cleared: false, ..before.clone() })?;
            }
            let kept = known.as_ref().or(before.as_ref()).filter(|it| !is_renamed(it));
            // A session that sent mail before its first hook keeps the name that the replies go to.
            let generated = self.generated_name(&arrival.id)?;
            let has_written = self.store.names()?.record(&generated)?.is_some();
            let title = arrival.title.as_deref().and_then(Name::slug).filter(|_| !has_written);
            let (wanted, is_generated) = match kept {
                Some(kept) => (kept.name.clone(), kept.generated),
                None => asked.clone().or(title).map_or((generated, true), |name| (name, false)),
            };
            let left = kept.is_some_and(|kept| kept.left);
            let (name, objection) = if left { (wanted, None) } else { self.free_variant(&wanted, Some(&arrival.id))? };
            news = objection.or(news);
            let session = Session {
                mode: self.mode_of(&arrival),
                bell: before.map_or(arrival.id.clone(), |before| before.bell),
                id: arrival.id,
                client: arrival.client.name.to_owned(),
                name,
                generated: is_generated,
                started_with: asked,
                started_with_bad_name,
                process: arrival.process,
                worktree: self.store.project.top.clone(),
                transcript: arrival.transcript,
                via: arrival.via,
                ended: false,
                cleared: false,
                left,
                news,
                home: self.store.sessions.home(),
            };
            if !session.generated && !left {
                self.claim_name(&session)?;
            }
            if !arrival.after_clear {
                self.store.bells.reset(&session)?;
            }
            self.store.sessions.set_activity(&session.id, Activity::Idle)?;
            self.store.sessions.save(&session)?;
            let is_newcomer =
                known.is_none_or(|known| known.ended || known.name != session.name || known.process != session.process);
            Ok((session, is_newcomer))
        })
    }

    /// Changes a session's record, if it still has one.
    pub fn change_session(&self, id: &SessionId, change: impl FnOnce(&mut Session)) -> Result<()> {
        self.store.locks.holding(Lock::Sessions, || {
            let Some(mut session) = self.store.sessions.get(id)? else { return Ok(()) };
            change(&mut session);
            self.store.sessions.save(&session)
        })
    }

    /// The session that ran in this process before `/clear`.
    fn predecessor(&self, arrival: &Arrival) -> Result<Option<Session>> {
        if !arrival.after_clear {
            return Ok(None);
        }
        let seen = |session: &Session| self.store.sessions.activity(&session.id).map(|(_, seen)| seen);
        let fits = |session: &Session| {
            let is_recent = || seen(session).is_some_and(|seen| Time::now().since(seen) < CLEARING);
            let is_same = arrival.process.is_some() || (session.cleared && is_recent());
            session.id != arrival.id && session.process == arrival.process && is_same
        };
        Ok(self.store.sessions.all()?.into_iter().filter(fits).max_by_key(|it| (it.cleared, !it.ended, seen(it))))
    }

    /// The name, or else the first free variant of it, with the reason.
    pub(super) fn free_variant(&self, wanted: &Name, session: Option<&SessionId>) -> Result<(Name, Option<String>)> {
        let Some(objection) = self.objection_to(wanted, session)? else { return Ok((wanted.clone(), None)) };
        let mut number = 2;
        while self.objection_to(&wanted.variant(number), session)?.is_some() {
            number += 1;
        }
        let name = wanted.variant(number);
        let news = format!(
            "\"{wanted}\" {objection}, so this session is \"{name}\". `msg join {wanted} --take` takes it over."
        );
        Ok((name, Some(news)))
    }

    /// Why the name is not free, if it is not.
    pub(super) fn objection_to(&self, name: &Name, session: Option<&SessionId>) -> Result<Option<String>> {
        if self.store.sessions.live_holder(name)?.is_some_and(|holder| Some(&holder.id) != session) {
            return Ok(Some("is held by another live session".to_owned()));
        }
        let name_record = self.store.names()?.record(name)?;
        if name_record
            .as_ref()
            .and_then(|name_record| name_record.joined.as_ref())
            .is_some_and(|it| it.naming == Naming::Person)
        {
            return Ok(Some("is a person's address".to_owned()));
        }
        match name_record
            .filter(|name_record| name_record.joined_remotely)
            .and_then(|name_record| name_record.joined?.owner)
        {
            Some(owner) if owner != self.person()? => Ok(Some(format!("is used by {owner} on another machine"))),
            _ => Ok(None),
        }
    }

    /// Spools a `joined` event, unless it would say nothing new.
    fn claim_name(&self, session: &Session) -> Result<()> {
        let before = self.store.names()?.record(&session.name)?.and_then(|name_record| name_record.joined);
        let joined =
            Joined { naming: Naming::Chosen, owner: Some(self.person()?), ..before.clone().unwrap_or_default() };
        if before.as_ref() == Some(&joined) {
            return Ok(());
        }
        self.store
            .spool
            .add(&self.sign_next(&session.name, Author::Agent, EventKind::Joined(joined))?, Survive::PowerCut)
    }

    /// Gives a session that has lost its name one of its own.
    pub(super) fn displace(&self, session: Session) -> Result<()> {
        let name = self.generated_name(&SessionId::new(seed_of(&session.id).as_str()).unwrap_or(session.id.clone()))?;
        let news = format!("Another session took the name \"{}\". This one is now \"{name}\".", session.name);
        self.store.sessions.save(&Session { name, generated: true, news: Some(news), ..session })
    }

    fn mode_of(&self, arrival: &Arrival) -> Mode {
        let arguments = arrival.process.as_ref().map(|process| platform::command_line(process.pid)).unwrap_or_default();
        let has = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or(word)));
        // Only one client says whether it is attended. For the others, their arguments are all we have.
        let may_be_attended = arrival.client.pid_variable.is_none();
        match (has(arrival.client.one_shot_flags), has(arrival.client.streaming_flags)) {
            (true, false) if may_be_attended || self.env.unattended => Mode::OneShot,
            _ if self.env.unattended && !may_be_attended => Mode::Streaming,
            _ => Mode::Attended,
        }
    }
}
