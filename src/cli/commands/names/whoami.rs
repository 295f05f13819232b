//! `msg whoami`. The text is the bare name, for scripts. The JSON has all that `msg who` knows.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::agents::who;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::context::Context;
use crate::json::Json;

/// Show the name that you act under
#[derive(Args)]
#[command(after_help = "Example:\n  msg whoami")]
pub struct Whoami {}

impl Whoami {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let actor = invocation.actor(cx)?;

        let mut value = who::agent(cx, &actor.name)?.json();
        value["by"] = json!(actor.by);
        value["session"] = json!(actor.session.as_ref().map(|session| &session.id));

        console.print_result(&value, || format!("{}\n", actor.name))?;
        Ok(Exit::Done)
    }
}
