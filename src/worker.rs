//! `msg` as a process that a hook or a command has started, and that nobody waits for.

use std::ffi::OsString;
use std::path::Path;

use crate::env::Env;
use crate::ops::{Context, upkeep};
use crate::platform;

/// The arguments are the role and the project's folder.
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
