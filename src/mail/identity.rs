//! Who is acting.

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::context::Context;
use crate::error::FaultKind::Invalid;
use crate::files::{self, Survive};
use crate::format::SignedEvent;
use crate::git::Git;
use crate::model::{Author, EventKind, Id, Joined, Name, Naming};
use crate::model::{Session, SessionId};
use crate::platform;
use crate::store::database::settle;

#[derive(Clone, Debug)]
pub struct Actor {
    pub name: Name,
    pub by: Author,
    pub naming: Naming,
    /// The session that runs us, whichever name we act as.
    pub session: Option<Session>,
    /// The session that a generated name was made for.
    pub(super) seed: Option<Id>,
}

impl Actor {
    /// A program or a person that gives its own name.
    pub fn named(name: Name, by: Author) -> Result<Self> {
        refuse_reserved(&name)?;
        Ok(Self { name, by, naming: Naming::Chosen, session: None, seed: None })
    }

    /// The inboxes that are this actor's to read.
    pub fn inboxes(&self) -> Vec<Name> {
        inboxes_of(&self.name, self.naming == Naming::Person)
    }
}

/// The person at this clone also reads `human`.
pub(super) fn inboxes_of(name: &Name, is_person: bool) -> Vec<Name> {
    std::iter::once(name.clone()).chain(is_person.then(Name::human)).collect()
}

pub(super) fn refuse_reserved(name: &Name) -> Result<()> {
    match name.is_reserved() {
        true => Err(Invalid.error(format!("the name \"{name}\" is reserved"), "choose another")),
        false => Ok(()),
    }
}

pub(super) fn seed_of(session: &SessionId) -> Id {
    Id::of(session.as_str().as_bytes())
}

impl Context {
    /// The first of: the name given, a changed `AGENT_MAIL_NAME`, the session's name, and the person.
    pub fn actor(&self, given: Option<Name>) -> Result<Actor> {
        let by = if self.env.is_person() { Author::Person } else { Author::Agent };
        let session = self.session_around()?;
        let from_env = match given {
            Some(_) => None,
            None if session.as_ref().is_some_and(|it| it.started_with_bad_name) => self.env.usable_name(),
            None => {
                self.env.name()?.filter(|name| session.as_ref().is_none_or(|it| it.started_with.as_ref() != Some(name)))
            }
        };
        let unbound = self.env.clients.iter().find_map(|around| around.session.as_ref());
        let own = |name: &Name| session.as_ref().is_some_and(|session| session.name == *name);
        let (name, naming, seed) = match (given.or(from_env).filter(|name| !own(name)), &session, unbound) {
            (Some(name), ..) if name.is_human() && self.env.clients.is_empty() => {
                (self.person()?, Naming::Person, None)
            }
            (Some(name), ..) => (Actor::named(name, by)?.name, Naming::Chosen, None),
            (None, Some(it), _) if it.generated => (it.name.clone(), Naming::Generated, Some(seed_of(&it.id))),
            (None, Some(it), _) => (it.name.clone(), Naming::Chosen, None),
            // Its first hook will give it this same name.
            (None, None, Some(id)) => (self.generated_name(id)?, Naming::Generated, Some(seed_of(id))),
            (None, None, None) if !self.env.clients.is_empty() => {
                let hint = "run `msg init --client NAME` and start a new session, or act with --as NAME";
                return Err(Invalid.error("this agent session has no name yet", hint));
            }
            (None, None, None) => (self.person()?, Naming::Person, None),
        };
        Ok(Actor { name, by, naming, session, seed })
    }

    /// The innermost session that this process runs under.
    pub fn session_around(&self) -> Result<Option<Session>> {
        let mut found = Vec::new();
        for around in &self.env.clients {
            match &around.session {
                Some(id) => found.extend(self.store.sessions.get(id)?),
                None if around.client.session_variable.is_some() => {}
                // This client does not tell its shell, so we look for its process above us.
                None => {
                    let mut sessions = self.store.sessions.live()?;
                    sessions.retain(|session| session.client == around.client.name);
                    let with_pid = |pid| sessions.iter().find(|it| it.process.as_ref().is_some_and(|it| it.pid == pid));
                    found.extend(platform::ancestors().find_map(|(pid, _)| with_pid(pid).cloned()));
                }
            }
        }
        Ok(found.into_iter().max_by_key(|session| session.process.as_ref().map(|process| process.started)))
    }

    /// The same for one session every time, and never one that another has had.
    pub(super) fn generated_name(&self, session: &SessionId) -> Result<Name> {
        let (machine, seed) = (self.store.keys.key()?.machine(), seed_of(session));
        let mut hash: [u8; 32] = Sha256::digest(format!("{} {seed}", machine.as_str())).into();
        loop {
            let name = Name::pronounceable(&hash);
            let name_record = self.store.names()?.record(&name)?;
            let is_ours = name_record
                .is_none_or(|name_record| name_record.joined.is_some_and(|it| it.seed.as_ref() == Some(&seed)));
            if is_ours && self.store.sessions.holder(&name)?.is_none_or(|holder| holder.id == *session) {
                return Ok(name);
            }
            hash = Sha256::digest(hash).into();
        }
    }

    /// The person at this clone.
    pub fn person(&self) -> Result<Name> {
        if let Some(name) = self.config().text("person.name") {
            return name.parse();
        }
        // Starting git takes longer than a send, so its answer is kept until its settings change.
        let (cache, project) = (self.store.local("person"), &self.store.project);
        let homes = self.env.home.iter().flat_map(|home| [home.join(".gitconfig"), home.join(".config/git/config")]);
        let sources = homes.chain(project.git.as_ref().map(|git| git.common.join("config")));
        let stamp: String = sources.map(|path| files::stamp(&path)).collect::<Vec<_>>().join(" ");
        let name = match files::read_json::<(String, Option<Name>)>(&cache)? {
            Some((known, name)) if known == stamp => name,
            _ => {
                let name = Git::at(&project.top).args(["config", "user.name"]).run().ok();
                let name = name.and_then(|name| Name::slug(&name));
                let _ = files::write_json(&cache, &(stamp, &name), Survive::Kill);
                name
            }
        };
        name.or_else(|| Name::slug(self.env.login.as_ref()?)).map_or_else(|| "person".parse(), Ok)
    }

    /// The event that makes the actor's name known, unless it is known already.
    pub(super) fn introduction(&self, actor: &Actor) -> Result<Option<SignedEvent>> {
        if self.store.names()?.record(&actor.name)?.is_some_and(|name_record| name_record.joined.is_some()) {
            return Ok(None);
        }
        let owner = (actor.naming == Naming::Person).then(|| actor.name.clone());
        let joined = Joined { naming: actor.naming, seed: actor.seed.clone(), owner, ..Joined::default() };
        self.sign_next(&actor.name, actor.by, EventKind::Joined(joined)).map(Some)
    }

    /// Makes the actor's name an address, if it is not one yet.
    pub fn register(&self, actor: &Actor) -> Result<()> {
        let Some(signed) = self.introduction(actor)? else { return Ok(()) };
        self.store.spool.add(&signed, Survive::PowerCut)?;
        settle::settle(&self.store, &signed.id)
    }

    /// Records an event durably, and commits it.
    pub(super) fn record(&self, actor: &Actor, what: EventKind) -> Result<SignedEvent> {
        what.check()?;
        self.register(actor)?;
        settle::record_if(&self.store, || self.sign_next(&actor.name, actor.by, what))
    }
}
