//! Running one hook call, from its input to its exit code.
//!
//! No error or panic gets out of here. It goes to the store's log, if there is a store, and to
//! stderr with `--explain`. The client sees only a hook that had nothing to say.

use std::cell::Cell;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};

use super::delegate::delegate_to_msg;
use super::input::Input;
use super::options::Options;
use crate::clients::{self, Client};
use crate::context::{FileContext, MaybeDatabase, NeedsDatabase};
use crate::delivery::{Request, find_project, guard_after_failure, handle};
use crate::env::Env;
use crate::error::one_line;
use crate::model::{HookAnswer, HookCall, HookEvent};
use crate::platform;

pub struct Runner<'a, C> {
    pub options: &'a Options<'a>,
    /// Whether `hook-prompt` has begun this call, and found that it needs the database.
    pub is_delegated: bool,
    /// Makes the context that the call runs in. In `msg` that context has the database.
    pub open_context: fn(FileContext) -> Result<C>,
}

impl<C: MaybeDatabase> Runner<'_, C> {
    /// Returns the exit code for the client.
    pub fn run(&self, read_input: impl FnOnce() -> Result<Input>) -> i32 {
        // A panic must print nothing.
        panic::set_hook(Box::new(|_| {}));
        let options = self.options;

        // An error in the input is kept until there is a store to log it in.
        let input = catch_panic(read_input);
        let env = Env::of_our_binary();
        if env.off {
            options.explain("AGENT_MAIL is off, so nothing is done");
            return 0;
        }

        let valid_input = input.as_ref().ok();
        let cwd = session_folder(valid_input);
        let call = valid_input.and_then(|input| input.call.as_ref());
        let session = call.and_then(|call| call.session.as_ref());
        let Some(files) = find_project(&cwd, env, session) else {
            options.explain(format_args!(
                "there is no mail store for {}; `msg init` makes one",
                cwd.display()
            ));
            return 0;
        };
        if let Err(error) = files.check_owner() {
            self.report_unusable_store(call, &error);
            return 0;
        }

        let log = files.failure_logger("hook");
        match catch_panic(|| self.run_in_project(files, &cwd, input?)) {
            Ok(exit_code) => exit_code,
            Err(error) => {
                log(&error);
                options.explain(format_args!("failed: {}", one_line(&error)));
                0
            }
        }
    }

    fn run_in_project(&self, files: FileContext, cwd: &Path, input: Input) -> Result<i32> {
        let options = self.options;
        let Some(call) = input.call else {
            options.explain("that is not an event that agent-mail uses");
            return Ok(0);
        };
        let client = if call.is_foreign {
            clients::FOREIGN
        } else {
            options.client
        };

        let has_answered = Cell::new(false);
        let request = Request {
            client,
            call: &call,
            cwd,
            via: &options.via,
            only_alerts: options.only_alerts,
            skips_catch_up: self.is_delegated,
            send_answer: &|answer| {
                has_answered.set(true);
                print_answer(client, &call, answer)
            },
            explain: &|why| options.explain(why),
        };

        let cx = (self.open_context)(files)?;
        let exit_code = self.handle_or_delegate(&cx, &request);
        if exit_code.is_err() && !has_answered.get() {
            guard_after_failure(&cx, &request)?;
        }
        exit_code
    }

    /// Handles the call here, or has `msg` run it again if it needs the database. Returns the exit
    /// code: 0, or the client's wake code if the bell is to wake this session.
    fn handle_or_delegate(&self, cx: &C, request: &Request) -> Result<i32> {
        let own_name_if_waking = match catch_panic(|| handle(cx, request)) {
            Err(error) if error.is::<NeedsDatabase>() => {
                return delegate_to_msg(self.options, request);
            }
            result => result?,
        };

        if let Some(name) = own_name_if_waking
            && let Some(wake_code) = request.client.wake_code
        {
            // The client wants some text with a wake. None of that text may be a sender's.
            let _ = write!(std::io::stderr(), "It is for {name}.");
            return Ok(wake_code);
        }
        Ok(0)
    }

    /// For a store that we must not write to, not even to its log. The person is told when a
    /// session starts.
    fn report_unusable_store(&self, call: Option<&HookCall>, error: &Error) {
        let why = one_line(error);
        if let Some(call) = call
            && call.event == HookEvent::Start
            && !call.is_foreign
        {
            let answer = HookAnswer {
                notes: vec![why.clone()],
                ..HookAnswer::default()
            };
            let _ = print_answer(self.options.client, call, &answer);
        }
        self.options.explain(why);
    }
}

/// The folder that the client says the session is in, or else our own.
fn session_folder(input: Option<&Input>) -> PathBuf {
    if let Some(input) = input
        && let Some(cwd) = &input.cwd
        && let Ok(absolute) = std::path::absolute(cwd)
    {
        // A client may name its folder through a symbolic link, such as macOS's `/tmp`.
        return absolute.canonicalize().unwrap_or(absolute);
    }
    std::env::current_dir().unwrap_or_default()
}

fn print_answer(client: &Client, call: &HookCall, answer: &HookAnswer) -> Result<()> {
    let json = (client.render)(answer, client.event_name(call.event), call);
    print(&format!("{json}\n"))
}

pub fn print(text: &str) -> Result<()> {
    platform::stdout()?.write_all(text.as_bytes())?;
    Ok(())
}

/// Runs `work`, and turns a panic into an error.
fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let payload = match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => return result,
        Err(payload) => payload,
    };
    let message = match payload.downcast_ref::<String>() {
        Some(message) => message.as_str(),
        None => payload.downcast_ref::<&str>().copied().unwrap_or_default(),
    };
    Err(anyhow!("panicked: {message}"))
}
