use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::agents::start;
use crate::agents::start::Started;
use crate::cli::{Exit, Shell, values};
use crate::clients::{self, Client};
use crate::error::one_line;
use crate::model::Name;
use crate::settings::START;
use crate::setup::configure;
use crate::text;

/// Start an agent, or resume its last session, with nobody at its terminal
///
/// It returns once the session is there. The agent gets no permission that your settings or ARGS do not give.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  msg start bob\n  msg start reviewer --on-mail -- --permission-mode acceptEdits"
)]
pub struct StartAgent {
    /// The agent's name
    #[arg(id = "agent", value_name = "NAME", value_parser = values::parsed::<Name>)]
    name: Name,
    #[arg(long, value_name = "NAME", help = format!("One of: {}. The default is the one that it ran in last", clients::names()),
          value_parser = |name: &str| clients::named(name).map_err(|error| one_line(&error)))]
    client: Option<&'static Client>,
    /// Start nothing now, and set start.NAME: a request or a person's mail then starts it whenever it is not live
    #[arg(long)]
    on_mail: bool,
    /// More arguments for the client
    #[arg(last = true, value_name = "ARGS")]
    extra: Vec<String>,
}

impl StartAgent {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let (
            cx,
            Self {
                name,
                client,
                extra,
                on_mail,
            },
        ) = (&shell.cx, self);
        if on_mail {
            let (key, command) = (
                format!("{START}{name}"),
                start::as_command(&name, client, &extra)?,
            );
            configure::set(Some(cx), &cx.env, false, &key, Some(&command))?;
            let text = || {
                format!(
                    "{key} = {}\nWork for {name} now starts it; `msg config {key} --unset` ends that.\n",
                    text::block(&command)
                )
            };
            return shell
                .console
                .result(&json!({ "key": key, "value": command }), text)
                .map(|()| Exit::Done);
        }
        let Started {
            session,
            is_resumed,
        } = start::start(cx, &name, client, &extra)?;
        let value = json!({ "name": name, "client": session.client, "session": session.id, "resumed": is_resumed });
        let verb = if is_resumed { "resumed" } else { "started" };
        shell
            .console
            .result(&value, || {
                format!(
                    "{verb} {name} in {}, as session {}\n",
                    session.client,
                    session.id.as_str()
                )
            })
            .map(|()| Exit::Done)
    }
}
