//! `hook-prompt`: every hook event of every client. It never fails a turn.
//!
//! For a session with nothing waiting, it reads a few plain files and exits. It opens neither git nor the index.

mod batch;
mod briefing;
mod call;
mod deliver;
pub mod input;
mod output;
mod pre_push;
mod proof;
mod tool;
mod wake;

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::client::{CLAUDE, Client};
use crate::context::Context;
use crate::env::Env;
use crate::platform;
use crate::store::Project;
use crate::store::database::settle;
use input::Input;

/// The argument that makes this binary commit and import what a hook found undone.
const CATCH_UP: &str = "--catch-up";

const HELP: &str = "\
hook-prompt delivers agent-mail. `msg init` installs it as a hook; it reads the event on stdin.

usage: hook-prompt [--client claude|codex|gemini] [--explain]

  --explain  say on stderr what was decided, and why

To try it:  echo '{}' | AGENT_MAIL_NAME=bob hook-prompt
";

struct Options {
    client: &'static Client,
    /// Which installed copy of the hook this is.
    via: String,
    /// It only shows alerts. The doorbell's own handler cannot, since it runs apart from the screen.
    alerts: bool,
    explain: bool,
}

impl Options {
    fn explain(&self, why: impl FnOnce() -> String) {
        if self.explain {
            let _ = writeln!(std::io::stderr(), "hook-prompt: {}", why());
        }
    }
}

/// Returns the exit code: 2 to wake an idle session, and otherwise 0, whatever went wrong.
pub fn main(arguments: &[OsString]) -> i32 {
    let mut options = Options { client: &CLAUDE, via: "init".to_owned(), alerts: false, explain: false };
    let mut words = arguments.iter().skip(1).map(|word| word.to_string_lossy());
    while let Some(word) = words.next() {
        match &*word {
            "--client" => options.client = words.next().and_then(|name| Client::named(&name).ok()).unwrap_or(&CLAUDE),
            "--via" => options.via = words.next().unwrap_or_default().into_owned(),
            "--alerts" => options.alerts = true,
            "--explain" => options.explain = true,
            "--pre-push" => {
                return pre_push::main(&words.next().unwrap_or_default(), &words.next().unwrap_or_default());
            }
            CATCH_UP => return catch_up(arguments),
            "--help" | "-h" => return print(HELP).map_or(1, |()| 0),
            "--version" | "-V" => {
                return print(concat!("hook-prompt ", env!("CARGO_PKG_VERSION"), "\n")).map_or(1, |()| 0);
            }
            // Settings from a later version may pass more. An error here could drop the user's prompt.
            _ => {}
        }
    }
    panic::set_hook(Box::new(|_| {}));
    panic::catch_unwind(AssertUnwindSafe(|| run(&options))).unwrap_or(0)
}

fn run(options: &Options) -> i32 {
    let stdin = std::io::stdin();
    let input = if stdin.is_terminal() { Ok(Input::default()) } else { Input::read(stdin.lock()) };
    let env = Env::of_our_binary();
    if env.off {
        options.explain(|| "AGENT_MAIL is off, so nothing is done".to_owned());
        return 0;
    }
    let cwd = input.as_ref().ok().and_then(|input| input.cwd.get()).map(PathBuf::from);
    let cwd =
        cwd.and_then(|cwd| std::path::absolute(cwd).ok()).or_else(|| std::env::current_dir().ok()).unwrap_or_default();
    let Some(project) = find_project(&cwd, &env) else {
        options.explain(|| format!("there is no mail store for {}; `msg init` makes one", cwd.display()));
        return 0;
    };
    let store = crate::store::Store::open(project.clone(), crate::model::Time::now);
    let handled =
        panic::catch_unwind(AssertUnwindSafe(|| call::handle(&Context::of(project, env)?, options, &input?, &cwd)));
    handled.unwrap_or_else(|panic| Err(anyhow::anyhow!("panicked: {}", panic_text(&*panic)))).unwrap_or_else(|error| {
        options.explain(|| format!("failed: {}", crate::error::one_line(&error)));
        store.failures.log("hook", &format!("{error:#}"));
        0
    })
}

/// A session belongs to the project that it was started in, wherever it has gone since.
fn find_project(cwd: &Path, env: &Env) -> Option<Project> {
    let find = |dir: &Path| Project::find(dir, env.data_dir.as_deref());
    let Some(started) = env.client_dir.as_deref().filter(|dir| *dir != cwd).and_then(find) else { return find(cwd) };
    find(cwd).filter(|here| here.store == started.store).or(Some(started))
}

fn catch_up(arguments: &[OsString]) -> i32 {
    let Some(cx) = Context::for_job(arguments.get(2)) else { return 1 };
    if let Err(error) = settle::refresh(&cx.store) {
        cx.store.failures.log("catch-up", &format!("{error:#}"));
    }
    cx.import_if_pulled();
    0
}

fn print(text: &str) -> Result<()> {
    Ok(platform::stdout()?.write_all(text.as_bytes())?)
}

fn panic_text(panic: &(dyn std::any::Any + Send)) -> &str {
    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied()).unwrap_or_default()
}
