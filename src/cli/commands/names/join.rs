//! `msg join`, which also shows the reservations and open requests that come with the name.

use anyhow::Result;
use clap::Args;

use crate::agents::join::{self, JoinRequest};
use crate::agents::who;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::clients;
use crate::context::Context;
use crate::env::now;
use crate::model::{Message, Name};
use crate::session::Actor;
use crate::text::{self, RepeatReason};

/// Take a name, with a role and groups
///
/// In a session, the session takes the name, with its mail, open requests and reservations. In a plain shell, the name becomes an address.
#[derive(Args)]
#[command(after_help = "Example:\n  msg join reviewer --role worker --group backend")]
pub struct Join {
    /// Up to 32 letters, digits, - and _
    #[arg(id = "joiner", value_name = "NAME", value_parser = values::parsed::<Name>)]
    name: Name,
    /// The role that the policy knows it by
    #[arg(long, value_parser = values::parsed::<Name>)]
    role: Option<Name>,
    /// A group that it gets the mail of. Those given replace those that it had
    #[arg(long, value_delimiter = ',', value_parser = values::parsed::<Name>)]
    group: Vec<Name>,
    /// Take the name even from a live session, or from another person
    #[arg(long)]
    take: bool,
}

impl Join {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let joining = JoinRequest {
            name: self.name,
            role: self.role,
            groups: self.group,
            take: self.take,
        };
        let welcome = join::join(cx, joining)?;
        console.notes(&welcome.notes);

        let name = &welcome.actor.name;
        let agent = who::agent(cx, name)?;

        let mut out = greeting(&welcome.actor);
        if !agent.reservations.is_empty() {
            let patterns = agent.reservations.iter().map(|glob| text::line(glob, 100));
            out += &format!("{name} has reserved {}\n", text::join(patterns, 20));
        }
        if !welcome.owed.is_empty() {
            out += &format_open_requests(name, &welcome.owed);
        }

        console.print_result(&agent, || out)?;
        Ok(Exit::Done)
    }
}

fn greeting(actor: &Actor) -> String {
    let name = &actor.name;
    if actor.session.is_some() {
        return format!("this session is now {name}\n");
    }

    format!(
        "{name} has joined. To act as {name}, use `--as {name}`, \
         or start a session with `AGENT_MAIL_NAME={name} {}`\n",
        clients::DEFAULT.name
    )
}

fn format_open_requests(name: &Name, requests: &[Message]) -> String {
    let count = text::count(requests.len(), "message");
    let mut out = format!("{name} still owes an answer to {count}:\n");
    for request in requests {
        out += &text::envelope(&request.brief(), Some(RepeatReason::Open), now());
    }
    out
}
