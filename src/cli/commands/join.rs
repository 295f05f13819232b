use anyhow::Result;
use clap::Args;

use crate::agents::join::{self, Joining, Welcome};
use crate::agents::who;
use crate::cli::{Exit, Shell, values};
use crate::clients;
use crate::env::now;
use crate::model::Name;
use crate::text::{self, Again};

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
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let cx = &shell.cx;
        let Welcome {
            actor,
            remarks,
            owed,
        } = join::join(
            cx,
            Joining {
                name: self.name,
                role: self.role,
                groups: self.group,
                take: self.take,
            },
        )?;
        remarks
            .iter()
            .for_each(|remark| shell.console.remark(remark));
        let (agent, name) = (who::agent(cx, &actor.name)?, &actor.name);
        let mut out = match actor.session {
            Some(_) => format!("this session is now {name}\n"),
            None => format!(
                "{name} has joined. To act as {name}, use `--as {name}`, or start a session with `AGENT_MAIL_NAME={name} {}`\n",
                clients::DEFAULT.name
            ),
        };
        if !agent.reservations.is_empty() {
            out += &format!(
                "{name} has reserved {}\n",
                text::join(agent.reservations.iter().map(|it| text::line(it, 100)), 20)
            );
        }

        if !owed.is_empty() {
            out += &format!(
                "{name} still owes an answer to {}:\n",
                text::count(owed.len(), "message")
            );
            out.extend(
                owed.iter()
                    .map(|message| text::envelope(&message.brief(), Some(Again::Open), now())),
            );
        }
        shell.console.result(&agent, || out).map(|()| Exit::Done)
    }
}

/// Give up your name
///
/// It leaves `all` and its groups, and its reservations end. Mail to it is kept for whoever joins under it next.
#[derive(Args)]
#[command(after_help = "Example:\n  msg leave --as reviewer")]
pub struct Leave {}

impl Leave {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let actor = shell.actor()?;
        join::leave(&shell.cx, &actor)?;
        shell
            .console
            .result(&who::agent(&shell.cx, &actor.name)?, || {
                format!("{} has left\n", actor.name)
            })
            .map(|()| Exit::Done)
    }
}
