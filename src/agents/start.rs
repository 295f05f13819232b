//! Starting an agent, and which mail may do that.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::launch::{self, Log};
use crate::clients::{self, Client, Opening};
use crate::context::Context;
use crate::error::FaultKind::{Failed, Refused};
use crate::files::{self, Survive};
use crate::inbox::forbidden;
use crate::model::{Author, Entry, Event, Message, MessageType, Name, Session};
use crate::rules::names::refuse_reserved;
use crate::rules::starts::Starts;
use crate::rules::wake::is_worth_a_turn;
use crate::session::{Actor, pause, register};
use crate::store::Lock;
use crate::{platform, text};

/// It is the same for every start: the hook brings the mail.
const PROMPT: &str = "You were started by agent-mail. Do the work that your mail asks of you, and answer each request with \
                      `msg reply`. If you have no mail, end your turn; mail arrives by itself.";

pub struct Started {
    pub session: Session,
    pub is_resumed: bool,
}

/// Starts the name's agent with nobody at its terminal, and returns once its session is there.
pub fn start(
    cx: &Context,
    name: &Name,
    client: Option<&'static Client>,
    extra: &[String],
) -> Result<Started> {
    refuse_reserved(name)?;
    if cx.env.sandboxed {
        return Err(Refused.error(
            "an agent that is started in a sandbox ends with this command",
            "run it in a terminal",
        ));
    }
    let started =
        cx.store
            .locks
            .try_holding(Lock::Start(name), Duration::from_millis(100), || {
                start_alone(cx, name, client, extra)
            })?;
    started.ok_or_else(|| {
        Refused.error(
            format!("{name} is being started already"),
            "`msg who` shows when it is live",
        )
    })
}

fn start_alone(
    cx: &Context,
    name: &Name,
    client: Option<&'static Client>,
    extra: &[String],
) -> Result<Started> {
    if cx.store.sessions.live_holder(name)?.is_some() {
        return Err(Refused.error(
            format!("{name} has a live session"),
            format!("`msg send {name} ...` reaches it"),
        ));
    }
    if cx
        .db
        .names()?
        .record(name)?
        .is_some_and(|it| it.is_person())
    {
        return Err(Refused.error(format!("{name} is a person"), "choose another name"));
    }
    let last = cx
        .store
        .sessions
        .holder(name)?
        .filter(|it| it.name == *name && it.worktree.is_dir());
    let client = client
        .or_else(|| clients::named(&last.as_ref()?.client).ok())
        .unwrap_or(clients::DEFAULT);
    if client.waker.is_none() {
        return Err(Refused.error(
            format!("{} cannot be started from here", client.title),
            format!("`msg config start.{name} COMMAND` sets a command of your own"),
        ));
    }
    let dir = last
        .as_ref()
        .map_or(cx.store.project.worktree(), |it| &it.worktree);
    let is_resumable = |it: &&Session| {
        it.client == client.name && it.transcript.as_ref().is_none_or(|path| path.exists())
    };
    let resume = last.as_ref().filter(is_resumable).map(|it| it.id.as_str());
    let run_client = |resume: Option<&str>| {
        let arguments = (client.launch.arguments)(&Opening {
            name: name.as_str(),
            resume,
            prompt: PROMPT,
            extra,
        });
        let words = [vec![client.install.program.to_owned()], arguments].concat();
        await_session(
            cx,
            name,
            launch::spawn(&cx.files, name, &words, dir, Log::Client)?,
        )
    };
    let mut came = run_client(resume)?.map(|session| Started {
        session,
        is_resumed: resume.is_some(),
    });
    // The client may have forgotten that session.
    if resume.is_some() && came.as_ref().is_err_and(|it| it.has_exited) {
        came = run_client(None)?.map(|session| Started {
            session,
            is_resumed: false,
        });
    }
    let hint = format!(
        "run `{}` in {} to see that it starts, and `msg doctor` for its hooks",
        client.install.program,
        dir.display()
    );
    came.map_err(|it| {
        Failed.error(
            launch::failure(
                &cx.files,
                name,
                Log::Client,
                &format!("{} {}", client.install.program, it.what),
            ),
            hint,
        )
    })
}

struct NoShow {
    what: String,
    has_exited: bool,
}

fn await_session(
    cx: &Context,
    name: &Name,
    mut child: std::process::Child,
) -> Result<Result<Session, NoShow>> {
    let (sessions, start) = (&cx.store.sessions, Instant::now());
    let sign = || {
        anyhow::Ok(
            sessions
                .holder(name)?
                .and_then(|it| Some((sessions.activity(&it.id)?.1, it))),
        )
    };
    let before = sign()?;
    while start.elapsed() < cx.settings().agents_wait {
        // In this order: a short run may have come and gone.
        let (status, now) = (child.try_wait()?, sign()?);
        match (now.filter(|now| Some(now) != before.as_ref()), status) {
            (Some((_, session)), _) => return Ok(Ok(session)),
            (None, Some(status)) if !status.success() => {
                return Ok(Err(NoShow {
                    what: format!("ended with {status}"),
                    has_exited: true,
                }));
            }
            _ => std::thread::sleep(Duration::from_millis(50)),
        }
    }
    if child.try_wait()?.is_none() {
        platform::kill_group(&mut child);
    }
    let what = format!(
        "ran no hook as {name} in {}",
        text::span(cx.settings().agents_wait)
    );
    Ok(Err(NoShow {
        what,
        has_exited: false,
    }))
}

/// The command that does the same, for `start.NAME`.
pub fn as_command(name: &Name, client: Option<&Client>, extra: &[String]) -> Result<String> {
    refuse_reserved(name)?;
    let mut words = vec!["msg", "start", name.as_str()];
    words.extend(client.iter().flat_map(|client| ["--client", client.name]));
    words.extend(
        (!extra.is_empty())
            .then_some("--")
            .into_iter()
            .chain(extra.iter().map(String::as_str)),
    );
    Ok(shlex::try_join(words)?)
}

/// For a name whose start command has been set or unset. It becomes an address, and its failures are forgotten.
pub fn note_command(cx: &Context, name: &Name) -> Result<()> {
    change_starts(cx, |starts| starts.forget(name))?;
    let has_command = cx.settings().start_commands().contains_key(name);
    if has_command {
        register(cx, &Actor::named(name.clone(), Author::Agent)?)
    } else {
        Ok(())
    }
}

pub fn starts(cx: &Context) -> Result<Starts> {
    Ok(files::read_json(&cx.store.local("starts.json"))?.unwrap_or_default())
}

pub fn change_starts<T>(cx: &Context, change: impl FnOnce(&mut Starts) -> T) -> Result<T> {
    cx.store.locks.holding(Lock::Starts, || {
        let (before, mut after) = starts(cx).map(|it| (it.clone(), it))?;
        let result = change(&mut after);
        if after != before {
            files::write_json(&cx.store.local("starts.json"), &after, Survive::Kill)?;
        }
        Ok(result)
    })
}

/// Whether the name has no session, and nothing says that it should stay so.
pub fn is_absent(cx: &Context, name: &Name) -> Result<bool> {
    Ok(cx.store.sessions.live_holder(name)?.is_none()
        && !pause::is_paused(&cx.files, name)?
        && !cx.store.locks.is_held(Lock::Start(name)))
}

/// The names that mail could start now, as many as the caps allow.
pub fn startable(cx: &Context) -> Result<Vec<Name>> {
    let (commands, mut names) = (cx.settings().start_commands(), Vec::new());
    if commands.is_empty() {
        return Ok(names);
    }
    let (starts, live) = (starts(cx)?, cx.store.sessions.live()?.len());
    for (name, command) in commands {
        if is_absent(cx, &name)?
            && starts
                .objection(&name, &command, live + names.len(), cx.settings(), cx.now())
                .is_none()
        {
            names.push(name);
        }
    }
    Ok(names)
}

/// Whether this message is a reason to start the name: a request or a person's mail, from a machine that may.
pub fn is_reason(cx: &Context, name: &Name, message: &Message) -> Result<bool> {
    let (entry, trust) = (Entry::of(message), cx.store.keys.trust()?);
    // What a link has brought here has our signature, whoever wrote it.
    let may_start = |Event { head, .. }| {
        trust.may_start_agents(&head.machine) && head.origin.is_none_or(|it| it.is_their_link)
    };
    Ok(
        (message.kind == MessageType::Request || message.by == Author::Person)
            && is_worth_a_turn(&entry)
            && !entry.has_expired(cx.now())
            && cx.db.index()?.event(&message.id)?.is_some_and(may_start)
            && forbidden(cx, &message.from, message.by, message.kind, name)?.is_none(),
    )
}
