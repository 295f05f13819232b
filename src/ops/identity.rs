//! The names that things are done under: the actor, the person, and generated names.

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::{Context, Light};
use crate::files::{self, Survive};
use crate::git::Git;
use crate::model::{Author, EventKind, Id, Joined, Message, Name, Naming, Session, SessionId};
use crate::platform;
use crate::rules::names;
use crate::store::database::settle;

/// Whoever does an operation.
#[derive(Clone, Debug)]
pub struct Actor {
    pub name: Name,
    pub by: Author,
    pub naming: Naming,
    /// The session that runs us, whichever name we act as.
    pub session: Option<Session>,
    /// Whether this is a shell command, and not a call through a server or the library.
    pub(super) is_command: bool,
    /// A person who reads under an agent's name, and so must not use up its mail.
    pub only_looks: bool,
    /// The MCP connection that it acts through.
    pub(super) connection: Option<SessionId>,
    /// The session that a generated name was made for.
    pub(super) seed: Option<Id>,
}

impl Actor {
    pub(super) fn named(name: Name, by: Author) -> Result<Self> {
        names::refuse_reserved(&name)?;
        Ok(Self {
            name,
            by,
            naming: Naming::Chosen,
            session: None,
            is_command: false,
            only_looks: false,
            connection: None,
            seed: None,
        })
    }

    pub(super) fn generated(name: Name, session: &SessionId) -> Self {
        let seed = Some(seed_of(session));
        Self {
            name,
            by: Author::Agent,
            naming: Naming::Generated,
            session: None,
            is_command: false,
            only_looks: false,
            connection: None,
            seed,
        }
    }

    /// The inboxes that are this actor's to read.
    pub fn inboxes(&self) -> Vec<Name> {
        names::inboxes(&self.name, self.naming == Naming::Person)
    }

    /// The address under which the actor got a message, if it did.
    pub(super) fn copy_of(&self, message: &Message) -> Option<Name> {
        self.inboxes()
            .into_iter()
            .find(|name| message.to.contains(name) && message.belongs_here(name))
    }

    /// The session that runs us, if we act under its name.
    pub(super) fn own_session(&self) -> Option<&Session> {
        self.session
            .as_ref()
            .filter(|session| session.name == self.name)
    }
}

pub fn seed_of(session: &SessionId) -> Id {
    Id::of(session.as_str().as_bytes())
}

/// The innermost session that this process runs under.
pub fn session_around(cx: &Light) -> Result<Option<Session>> {
    let (sessions, mut found) = (&cx.store.sessions, Vec::new());
    for outer in &cx.env.clients {
        let live = || {
            anyhow::Ok(
                sessions
                    .live()?
                    .into_iter()
                    .filter(|it| it.client == outer.client.name),
            )
        };
        match &outer.session {
            Some(id) => match sessions.get(id)? {
                Some(session) => found.push(session),
                // A subagent's shell may have an id of its own, which need not be the one that its hooks have.
                None => {
                    let parents: Vec<Session> = live()?
                        .filter(|it| sessions.has_subagent_in_shell(&it.id))
                        .collect();
                    let by_id = parents
                        .iter()
                        .find(|it| sessions.is_subagent_in_shell(&it.id, id))
                        .cloned();
                    found.extend(
                        by_id.or_else(|| above_us(&parents).filter(|_| outer.pid.is_none())),
                    );
                }
            },
            None if outer.client.variables.session.is_some() => {}
            // This client does not tell its shell.
            None => found.extend(above_us(&live()?.collect::<Vec<_>>())),
        }
    }
    Ok(found
        .into_iter()
        .max_by_key(|session| session.process.as_ref().map(|process| process.started)))
}

/// The one whose process is the nearest above ours.
fn above_us(sessions: &[Session]) -> Option<Session> {
    let with_pid = |pid| {
        sessions
            .iter()
            .find(|it| it.process.as_ref().is_some_and(|it| it.pid == pid))
    };
    platform::ancestors().find_map(|(pid, _)| with_pid(pid).cloned())
}

/// The person at this clone.
pub fn person(cx: &Light) -> Result<Name> {
    if let Some(name) = &cx.settings().person_name {
        return Ok(name.clone());
    }
    // Starting git takes longer than a send, so its answer is kept until its settings change.
    let (cache, project) = (cx.store.local("person"), &cx.store.project);
    let homes = cx
        .env
        .home
        .iter()
        .flat_map(|home| [home.join(".gitconfig"), home.join(".config/git/config")]);
    let sources = homes.chain(project.git.as_ref().map(|git| git.common.join("config")));
    let stamp: String = sources
        .map(|path| files::stamp(&path))
        .collect::<Vec<_>>()
        .join(" ");
    let name = match files::read_json::<(String, Option<Name>)>(&cache)? {
        Some((known, name)) if known == stamp => name,
        _ => {
            let name = Git::at(&project.top)
                .args(["config", "user.name"])
                .run()
                .ok();
            let name = name.and_then(|name| Name::slug(&name));
            let _ = files::write_json(&cache, &(stamp, &name), Survive::Kill);
            name
        }
    };
    name.or_else(|| Name::slug(cx.env.login.as_ref()?))
        .map_or_else(|| "person".parse(), Ok)
}

/// The same for one session every time, and never one that another has had.
pub fn generated_name(cx: &Context, session: &SessionId) -> Result<Name> {
    let (machine, seed) = (cx.store.keys.key()?.machine(), seed_of(session));
    let mut hash: [u8; 32] = Sha256::digest(format!("{} {seed}", machine.as_str())).into();
    loop {
        let name = Name::pronounceable(&hash);
        let record = cx.db.names()?.record(&name)?;
        let is_ours = record.is_none_or(|record| {
            record
                .joined
                .is_some_and(|it| it.seed.as_ref() == Some(&seed))
        });
        if is_ours
            && cx
                .store
                .sessions
                .holder(&name)?
                .is_none_or(|holder| holder.id == *session)
        {
            return Ok(name);
        }
        hash = Sha256::digest(hash).into();
    }
}

/// Makes the actor's name an address, if it is not one yet.
pub fn register(cx: &Context, actor: &Actor) -> Result<()> {
    // A scratch store does not know the name's role and groups, and joining anew would clear them.
    if cx.store.project.is_scratch
        || cx
            .db
            .names()?
            .record(&actor.name)?
            .is_some_and(|it| it.joined.is_some())
    {
        return Ok(());
    }
    let owner = (actor.naming == Naming::Person).then(|| actor.name.clone());
    let joined = Joined {
        naming: actor.naming,
        seed: actor.seed.clone(),
        owner,
        guest_of: super::actor::guest_of(cx),
        ..Joined::default()
    };
    let signed = cx.sign_next(&actor.name, actor.by, EventKind::Joined(joined))?;
    cx.store.spool.add(&signed, Survive::PowerCut)?;
    cx.unless_stuck(
        settle::settle(&cx.db, &signed.id),
        "the newest mail may be missing",
    )
}

/// Records an event of the actor's durably, and commits it.
pub fn record(cx: &Context, actor: &Actor, kind: EventKind) -> Result<()> {
    kind.check()?;
    register(cx, actor)?;
    settle::record_if(&cx.db, || cx.sign_next(&actor.name, actor.by, kind)).map(drop)
}

/// The addresses whose mail a name reads.
pub fn addresses_of(cx: &Context, name: &Name) -> Result<Vec<Name>> {
    Ok(names::inboxes(
        name,
        !name.is_human() && (cx.db.names()?.is_person_here(name)? || *name == person(cx)?),
    ))
}
