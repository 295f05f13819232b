//! `msg start`, which starts an agent at once, or sets it to be started by mail.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::agents::definition::{self, Choices};
use crate::agents::start::{self, Started};
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::clients::{self, Client};
use crate::context::Context;
use crate::model::Name;
use crate::settings::START;

use crate::text;

/// Start an agent, or resume its last session, with nobody at its terminal
///
/// It returns once the session is there. The agent may use the everyday mail commands, and what your settings or ARGS allow. Anything that would need your approval is denied.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    msg start bob\n  \
    msg start reviewer --on-mail -- --permission-mode acceptEdits")]
pub struct Start {
    /// The agent's name
    #[arg(id = "agent", value_name = "NAME", value_parser = values::parsed::<Name>)]
    name: Name,
    #[arg(long, value_name = "NAME", help = client_help(), value_parser = values::client)]
    client: Option<&'static Client>,
    /// Start nothing now, and set start.NAME: a request or a person's mail then starts it whenever it is not live
    #[arg(long)]
    on_mail: bool,
    /// Run it in this worktree, and not where it ran last
    #[arg(long)]
    here: bool,
    /// More arguments for the client. The default is those that it was last started with
    #[arg(last = true, value_name = "ARGS")]
    extra: Vec<String>,
}

fn client_help() -> String {
    let names = clients::names();
    format!("One of: {names}. The default is the one that it ran in last")
}

impl Start {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        if self.on_mail {
            self.set_start_command(cx, &invocation.console)?;
        } else {
            self.start_now(cx, &invocation.console)?;
        }
        Ok(Exit::Done)
    }

    fn choices(&self, cx: &Context) -> Choices {
        let mut choices = Choices {
            client: self.client,
            arguments: self.extra.clone(),
            ..Choices::default()
        };
        if self.here {
            choices.folder = Some(definition::current_folder(cx));
        }
        choices
    }

    fn set_start_command(&self, cx: &Context, console: &Console) -> Result<()> {
        let name = &self.name;
        let key = format!("{START}{name}");
        let command = start::on_mail(cx, name, self.choices(cx))?;
        let folder = definition::load(&cx.files, name)?.map(|definition| definition.folder);

        let lines = format!(
            "{key} = {}\nWork for {name} now starts it in {}; `msg stop {name}` ends that.\n",
            text::block(&command),
            text::block(&folder.clone().unwrap_or_default().to_string_lossy())
        );
        let value = json!({ "key": key, "value": command, "worktree": folder });
        console.print_result(&value, || lines)
    }

    fn start_now(&self, cx: &Context, console: &Console) -> Result<()> {
        let name = &self.name;
        let Started {
            session,
            is_resumed,
            definition,
        } = start::start(cx, name, self.choices(cx))?;

        let value = json!({
            "name": name,
            "client": session.client,
            "session": session.id,
            "resumed": is_resumed,
            "worktree": definition.folder,
            "arguments": definition.arguments,
        });

        let verb = if is_resumed { "resumed" } else { "started" };
        let id = session.id.as_str();
        let mut lines = format!("{verb} {name} in {}, as session {id}\n", session.client);
        lines += &format!("worktree: {}\n", definition.folder.display());
        if !definition.arguments.is_empty() {
            lines += &format!("arguments: {}\n", definition.arguments.join(" "));
        }
        console.print_result(&value, || text::block(&lines))
    }
}
