//! The processes that a hook or a command starts, and that nobody waits for.

use std::ffi::OsString;
use std::path::Path;

use crate::env::Env;
use crate::ops::{Context, upkeep, witness};
use crate::platform;

/// `msg` as the worker. The arguments are the role and the project's folder.
pub fn main(arguments: &[OsString]) -> i32 {
    platform::detach();
    let entered = arguments.get(2).and_then(|dir| std::env::set_current_dir(dir).ok());
    let Some(cx) = entered.and_then(|()| Context::find(Path::new("."), Env::of_our_binary()).ok()) else { return 1 };
    if arguments[1] == upkeep::CATCH_UP {
        upkeep::catch_up(&cx);
        return 0;
    }
    upkeep::serve(&cx).inspect_err(|error| cx.log("worker", error)).is_err().into()
}

/// `hook-prompt` as a client's witness.
pub fn witness(arguments: &[OsString]) -> i32 {
    platform::detach();
    // It may outlast the folder that it was started in, and must not keep a disk from being unmounted.
    let _ = std::env::set_current_dir("/");
    let [_, _, pid, dir] = arguments else { return 1 };
    let Some(pid) = pid.to_str().and_then(|pid| pid.parse().ok()) else { return 1 };
    witness::watch(pid, Path::new(dir), Env::of_our_binary()).is_err().into()
}
