//! The processes that a hook or a command starts, and that nobody waits for.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use crate::context::Context;
use crate::context::worker::CATCH_UP;
use crate::delivery::listener::Listener;
use crate::delivery::start_listener;
use crate::env::Env;
use crate::model::SessionId;
use crate::session::witness;
use crate::worker::serve::serve;
use crate::worker::upkeep;
use crate::{clients, platform};

/// `msg` as the worker. The arguments are the role and the project's folder.
pub fn main(arguments: &[OsString]) -> i32 {
    platform::detach();
    let entered = arguments
        .get(2)
        .and_then(|dir| std::env::set_current_dir(dir).ok());
    let Some(cx) = entered.and_then(|()| Context::find(Path::new("."), Env::of_our_binary()).ok())
    else {
        return 1;
    };
    if arguments[1] == CATCH_UP {
        upkeep::catch_up(&cx);
        return 0;
    }
    serve(&cx)
        .inspect_err(|error| cx.log("worker", error))
        .is_err()
        .into()
}

/// `hook-prompt` as a client's witness.
pub fn witness(arguments: &[OsString]) -> i32 {
    platform::detach();
    // It may outlast the folder that it was started in, and must not keep a disk from being unmounted.
    let _ = std::env::set_current_dir("/");
    let [_, _, pid, dir] = arguments else {
        return 1;
    };
    let Some(pid) = pid.to_str().and_then(|pid| pid.parse().ok()) else {
        return 1;
    };
    witness::watch(pid, Path::new(dir), Env::of_our_binary())
        .is_err()
        .into()
}

/// `msg` as a listener. The arguments are the role and the client, and then, as far as they are given, the folder, the
/// session and the process that runs its hooks.
pub fn listen(arguments: &[OsString]) -> i32 {
    let word = |at: usize| arguments.get(at).and_then(|word| word.to_str());
    if arguments[1] == start_listener::DETACHED {
        platform::detach();
    }
    let (dir, env) = (
        arguments.get(3).map_or(Path::new("."), Path::new),
        Env::of_our_binary(),
    );
    let client = word(2)
        .and_then(|name| clients::named(name).ok())
        .filter(|_| !env.off);
    let Some((client, cx)) =
        client.and_then(|client| Some((client, Context::find(dir, env).ok()?)))
    else {
        return 1;
    };
    let _ = std::env::set_current_dir("/");
    let listener = Listener {
        client,
        session: word(4).and_then(SessionId::new),
        host: word(5).and_then(|pid| pid.parse().ok()),
        print: &|text| Ok(platform::stdout()?.write_all(format!("{text}\n").as_bytes())?),
        end_with: &|process| {
            std::thread::spawn(move || {
                process.wait_for_end();
                std::process::exit(0)
            });
        },
    };
    listener
        .listen(&cx)
        .inspect_err(|error| cx.log("listener", error))
        .is_err()
        .into()
}
