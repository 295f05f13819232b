//! The entry points of the processes that a hook, a command or a client starts to run beside it.
//!
//! Each is one of our binaries, with a flag for its role as the first argument. The worker and a
//! listener write their errors to the store's log, since no person waits for them. Each function is
//! given all the arguments, the program's name first, and returns the exit code.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use anyhow::Result;

use crate::context::Context;
use crate::context::worker::{CATCH_UP_FLAG, LAND_FLAG};
use crate::delivery::listener::Listener;
use crate::delivery::start_listener;
use crate::env::Env;
use crate::model::SessionId;
use crate::platform::Process;
use crate::session::witness;
use crate::worker::landing::land_queue;
use crate::worker::serve::serve;
use crate::worker::upkeep;
use crate::{clients, platform, setup};

const SUCCESS: i32 = 0;
const FAILURE: i32 = 1;

/// `msg ROLE DIR`: the worker of the project in `DIR`, its lander, or one catch-up for a hook.
pub fn worker_main(arguments: &[OsString]) -> i32 {
    platform::detach();

    let [_, role, dir, ..] = arguments else {
        return FAILURE;
    };
    if std::env::set_current_dir(dir).is_err() {
        return FAILURE;
    }
    let Ok(cx) = Context::open_unchecked(Path::new("."), Env::of_our_binary()) else {
        return FAILURE;
    };

    if role == CATCH_UP_FLAG {
        upkeep::catch_up(&cx);
    } else if role == LAND_FLAG {
        if let Err(error) = land_queue(&cx) {
            cx.log_failure("landing", &error);
            return FAILURE;
        }
        upkeep::finish_in_background(&cx);
    } else if let Err(error) = serve(&cx, setup::restore_hooks) {
        cx.log_failure("worker", &error);
        return FAILURE;
    }
    SUCCESS
}

/// `hook-prompt ROLE PID DIR`: the witness of the client with that process id.
pub fn witness_main(arguments: &[OsString]) -> i32 {
    platform::detach();
    leave_working_directory();

    let [_, _, pid, dir] = arguments else {
        return FAILURE;
    };
    let Some(pid) = pid.to_str().and_then(|pid| pid.parse().ok()) else {
        return FAILURE;
    };

    match witness::watch(pid, Path::new(dir), Env::of_our_binary()) {
        Ok(()) => SUCCESS,
        Err(_) => FAILURE,
    }
}

/// `msg ROLE CLIENT [DIR [SESSION [PID]]]`: a session's listener. `PID` is the process that runs
/// the session's hooks.
pub fn listener_main(arguments: &[OsString]) -> i32 {
    if arguments[1] == start_listener::LISTEN_DETACHED_FLAG {
        platform::detach();
    }

    let client = text_at(arguments, 2).and_then(|name| clients::named(name).ok());
    let dir = arguments.get(3).map_or(Path::new("."), Path::new);
    let session = text_at(arguments, 4).and_then(SessionId::new);
    let host = text_at(arguments, 5).and_then(|pid| pid.parse().ok());

    let env = Env::of_our_binary();
    if env.off {
        return FAILURE;
    }
    let Some(client) = client else {
        return FAILURE;
    };
    let Ok(cx) = Context::open_unchecked(dir, env) else {
        return FAILURE;
    };
    leave_working_directory();

    let listener = Listener {
        client,
        session,
        host_pid: host,
        print_wake: &print_line,
        exit_with: &exit_when_process_ends,
    };
    if let Err(error) = listener.listen(&cx) {
        cx.log_failure("listener", &error);
        return FAILURE;
    }
    SUCCESS
}

fn text_at(arguments: &[OsString], position: usize) -> Option<&str> {
    arguments.get(position)?.to_str()
}

/// The process may outlast the folder that it was started in, and must not keep a disk from being
/// unmounted.
fn leave_working_directory() {
    let _ = std::env::set_current_dir("/");
}

fn print_line(text: &str) -> Result<()> {
    let line = format!("{text}\n");
    platform::stdout()?.write_all(line.as_bytes())?;
    Ok(())
}

fn exit_when_process_ends(process: Process) {
    std::thread::spawn(move || {
        process.wait_for_end();
        std::process::exit(SUCCESS)
    });
}
