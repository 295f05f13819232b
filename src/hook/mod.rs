//! `hook-prompt`: every hook event of every client. It never fails a turn.
//!
//! The binary links neither libgit2 nor SQLite. When a call turns out to need them, it has `msg` handle that call.

pub mod git_push;

use std::cell::Cell;
use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, anyhow};

use crate::clients::{self, Client, Payload};
use crate::context::{Context, FileContext, MaybeDatabase, NeedsDatabase};
use crate::delivery::{Request, find_project, guard_after_failure, handle, start_listener};
use crate::env::{Env, variable};
use crate::error::one_line;
use crate::model::{HookAnswer, HookCall, HookEvent};
use crate::{platform, programs};

/// The first argument that makes `msg` take over a call. The hook's own arguments follow, and the call comes on stdin.
pub const HANDED_OVER: &str = "--hook";

/// `msg` adds this to its exit code, so that no failure of its own can pass for an answer.
const HANDLED: i32 = 64;

struct Options<'a> {
    arguments: &'a [OsString],
    client: &'static Client,
    via: String,
    only_alerts: bool,
    explains: bool,
}

/// Returns the exit code: the client's code for a wake, and otherwise 0, whatever went wrong.
pub fn main(arguments: &[OsString]) -> i32 {
    let has = |flags: [&str; 2]| {
        arguments
            .iter()
            .any(|word| flags.iter().any(|flag| word == flag))
    };
    if arguments
        .get(1)
        .is_some_and(|word| word == git_push::BEFORE || word == git_push::AFTER)
    {
        return git_push::pass_on(arguments);
    } else if has(["--help", "-h"]) {
        return print(&help()).is_err().into();
    } else if has(["--version", "-V"]) {
        return print(&format!("hook-prompt {}\n", programs::VERSION))
            .is_err()
            .into();
    }
    let (options, stdin) = (Options::parse(&arguments[1..]), std::io::stdin());
    if let Some(at) = arguments
        .iter()
        .position(|word| word == start_listener::FLAG)
    {
        // It needs what only `msg` links.
        let mut msg = Command::new(programs::find("msg").unwrap_or_default());
        let error = platform::turn_into(
            msg.args([start_listener::FLAG, options.client.name])
                .args(&arguments[at + 1..]),
        );
        return options.give_up(|| format!("cannot run msg: {error}"));
    }
    options.run(false, Ok, || {
        let payload = if stdin.is_terminal() {
            Payload::default()
        } else {
            Payload::read(stdin.lock())?
        };
        Ok((
            payload.cwd.get().map(PathBuf::from),
            clients::call(options.client, payload, variable),
        ))
    })
}

/// The same for `msg`, given a call that `hook-prompt` has read.
pub fn take_over(arguments: &[OsString]) -> i32 {
    // If the client gives up on the hook, nobody reads what we print.
    platform::die_with_parent();
    let read = || Ok(serde_json::from_reader(std::io::stdin().lock())?);
    HANDLED + Options::parse(&arguments[2..]).run(true, Context::of, read)
}

/// The folder that the session is in, and the call, unless it is for an event that we do not use.
type Input = (Option<PathBuf>, Option<HookCall>);

impl<'a> Options<'a> {
    fn parse(arguments: &'a [OsString]) -> Self {
        let mut options = Self {
            arguments,
            client: clients::DEFAULT,
            via: "init".to_owned(),
            only_alerts: false,
            explains: false,
        };
        let mut words = arguments.iter().map(|word| word.to_string_lossy());
        while let Some(word) = words.next() {
            match &*word {
                "--client" => {
                    options.client = words
                        .next()
                        .and_then(|name| clients::named(&name).ok())
                        .unwrap_or(clients::FOREIGN)
                }
                "--via" => options.via = words.next().unwrap_or_default().into_owned(),
                "--alerts" => options.only_alerts = true,
                "--explain" => options.explains = true,
                // Settings from a later version may pass more. An error here could drop the user's prompt.
                _ => {}
            }
        }
        options
    }

    fn run<C: MaybeDatabase>(
        &self,
        is_handed_over: bool,
        open: fn(FileContext) -> Result<C>,
        read: impl FnOnce() -> Result<Input>,
    ) -> i32 {
        panic::set_hook(Box::new(|_| {}));
        let (input, env) = (without_panic(read), Env::of_our_binary());
        if env.off {
            return self.give_up(|| "AGENT_MAIL is off, so nothing is done".into());
        }
        let cwd = input
            .as_ref()
            .ok()
            .and_then(|(cwd, _)| std::path::absolute(cwd.as_ref()?).ok());
        // A client may name its folder through a link, such as macOS's /tmp.
        let cwd = cwd.map(|cwd| cwd.canonicalize().unwrap_or(cwd));
        let cwd = cwd
            .or_else(|| std::env::current_dir().ok())
            .unwrap_or_default();
        let session = input
            .as_ref()
            .ok()
            .and_then(|(_, call)| call.as_ref()?.session.as_ref());
        let Some(light) = find_project(&cwd, env, session) else {
            return self.give_up(|| {
                format!(
                    "there is no mail store for {}; `msg init` makes one",
                    cwd.display()
                )
            });
        };
        if let Err(error) = light.check_owner() {
            return self.refuse(input.ok().and_then(|(_, call)| call), &error);
        }
        let log = light.logger("hook");
        let handled = without_panic(|| {
            let Some(call) = input?.1 else {
                return Ok(self.give_up(|| "that is not an event that agent-mail uses".into()));
            };
            let client = if call.is_foreign {
                clients::FOREIGN
            } else {
                self.client
            };
            let event = call.event;
            let has_answered = Cell::new(false);
            let answer = &|answer: &HookAnswer| {
                has_answered.set(true);
                print(&format!(
                    "{}\n",
                    (client.render)(answer, client.event_name(event), event)
                ))
            };
            let (via, only_alerts, explain) =
                (&self.via, self.only_alerts, &|why: &dyn Fn() -> String| {
                    self.explain(why)
                });
            let request = Request {
                client,
                call,
                cwd: &cwd,
                via,
                only_alerts,
                is_handed_over,
                answer,
                explain,
            };
            let cx = open(light)?;
            let handled = match without_panic(|| handle(&cx, &request)) {
                Err(error) if error.is::<NeedsDatabase>() => self.hand_over(&request),
                handled => handled.map(|woken| {
                    woken.zip(client.wake_code).map_or(0, |(name, code)| {
                        // The client wants some text with a wake. None of it is a sender's.
                        let _ = write!(std::io::stderr(), "It is for {name}.");
                        code
                    })
                }),
            };
            if handled.is_err() && !has_answered.get() {
                guard_after_failure(&cx, &request)?;
            }
            handled
        });
        handled
            .inspect_err(log)
            .unwrap_or_else(|error| self.give_up(|| format!("failed: {}", one_line(&error))))
    }

    /// For a store that we must not write to, not even to its log. The person is told as a session starts.
    fn refuse(&self, call: Option<HookCall>, error: &anyhow::Error) -> i32 {
        if let Some(HookCall {
            event: event @ HookEvent::Start,
            is_foreign: false,
            ..
        }) = call
        {
            let answer = HookAnswer {
                notes: vec![one_line(error)],
                ..HookAnswer::default()
            };
            let _ = print(&format!(
                "{}\n",
                (self.client.render)(&answer, self.client.event_name(event), event)
            ));
        }
        self.give_up(|| one_line(error))
    }

    fn hand_over(&self, request: &Request) -> Result<i32> {
        let mut command = Command::new(programs::find("msg")?);
        let mut child = command
            .arg(HANDED_OVER)
            .args(self.arguments)
            .stdin(Stdio::piped())
            .spawn()
            .context("cannot run msg")?;
        let input = serde_json::to_vec(&(request.cwd, &request.call))?;
        child
            .stdin
            .take()
            .map(|mut stdin| stdin.write_all(&input))
            .transpose()?;
        // Any other code could drop the user's prompt.
        let is_wake = |code: &i32| {
            request.call.event == HookEvent::Bell && Some(*code) == self.client.wake_code
        };
        let status = child.wait()?;
        let code = status
            .code()
            .filter(|code| *code >= HANDLED && *code < HANDLED + 8)
            .with_context(|| format!("msg ended with {status}"))?;
        Ok(Some(code - HANDLED).filter(is_wake).unwrap_or(0))
    }

    fn explain(&self, why: &dyn Fn() -> String) {
        if self.explains {
            let _ = writeln!(std::io::stderr(), "hook-prompt: {}", why());
        }
    }

    /// Returns the exit code.
    fn give_up(&self, why: impl Fn() -> String) -> i32 {
        self.explain(&why);
        0
    }
}

fn help() -> String {
    format!(
        "hook-prompt delivers agent-mail. `msg init` installs it as a hook; it reads the event on stdin.\n\n\
         usage: hook-prompt [--client {}] [--explain]\n\n  \
         --explain  say on stderr what was decided, and why\n\n\
         To try it:  echo '{{}}' | AGENT_MAIL_NAME=bob hook-prompt\n",
        clients::names().replace(", ", "|")
    )
}

fn print(text: &str) -> Result<()> {
    Ok(platform::stdout()?.write_all(text.as_bytes())?)
}

fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(anyhow!("panicked: {}", text.unwrap_or_default()))
    })
}
