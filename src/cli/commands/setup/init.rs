//! `msg init`, and the summary that it ends with.
//!
//! The command may have changed the settings, so the summary is made from the context that the
//! operation returns, and not from the flags.

use anyhow::Result;
use clap::Args;

use super::report::print_report;
use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::progress;
use crate::clients::{self, Client};
use crate::context::Context;
use crate::git::without_passwords;
use crate::model::Id;
use crate::settings::Source;
use crate::setup::{self, InitOptions, Report, SharingOptions};
use crate::share::trust;

/// Make the mail store and install the hooks
///
/// Run it once in each clone. A second run adds only what a new worktree lacks. Where origin has the mail branch and this clone has no mail yet, it joins that.
#[derive(Args)]
#[command(after_help = examples())]
pub struct Init {
    /// Share mail through this git remote or URL, on a branch of its own
    #[arg(long, value_name = "NAME|URL")]
    remote: Option<String>,
    /// Commit mail on the code branch at every send, and push no mail branch
    #[arg(long)]
    track: bool,
    /// Seal all that goes to the remote, for good. With the id that `msg trust` shows on a member, join that key and no other
    #[arg(
        long,
        value_name = "ID",
        require_equals = true,
        conflicts_with = "track",
        value_parser = values::parsed::<Id>
    )]
    encrypt: Option<Option<Id>>,
    /// Share in the clear, even if anyone can read the remote. Otherwise mail is plain only where the remote is known to be private
    #[arg(long, conflicts_with = "encrypt")]
    plain: bool,
    /// Also write hooks, with no path of this machine, to the settings that are committed
    #[arg(long)]
    shared: bool,
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        help = client_help(),
        value_parser = values::client
    )]
    client: Vec<&'static Client>,
    #[arg(long, help = open_sandbox_help())]
    open_sandbox: bool,
}

// Only `clients/` may name a client, so the help that names one is put together at run time.
fn examples() -> String {
    let all_clients = clients::names().replace(' ', "");
    format!("Examples:\n  msg init\n  msg init --remote origin --client {all_clients}")
}

fn client_help() -> String {
    format!(
        "Install for these clients, of: {}. \
         The default is those that are set up already, or else {}",
        clients::names(),
        clients::DEFAULT.name
    )
}

fn open_sandbox_help() -> String {
    let client = clients::sandbox_profile::CLIENT.title;
    format!("Let `msg` write in the sandbox of {client}, by changing your own settings for it")
}

impl Init {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let plan = InitOptions {
            clients: self.client,
            shares_hooks: self.shared,
            opens_sandbox: self.open_sandbox,
            sharing: SharingOptions {
                remote: self.remote,
                track: self.track,
                encrypt: self.encrypt,
                plain: self.plain,
            },
        };
        let env = invocation.env.clone();
        let (cx, report) = setup::init(&invocation.dir, env, &plan, Some(progress::CALLBACK))?;

        let summary = summary(&cx, &plan, &report)?;
        print_report(&invocation.console, &report, &summary)?;
        Ok(Exit::Done)
    }
}

fn summary(cx: &Context, plan: &InitOptions, report: &Report) -> Result<String> {
    if trust::needs_approval(cx)? {
        let sharing = describe_sharing(cx)?;
        return Ok(format!(
            "Waiting for approval: until a member lets this machine in, it exchanges no mail with \
             the others.\n\
             Sharing: {sharing}\n\
             Next: once it is approved, run `msg sync`\n"
        ));
    }

    let mut out = String::new();
    if report.changes.is_empty() {
        out += "Already set up.\n";
    } else {
        out += "Ready: new sessions get mail by themselves.\n";
    }

    out += "History: `msg log`, or `git -C .agent-mail log`\n";
    out += &format!("Sharing: {}\n", describe_sharing(cx)?);
    if let Some(file) = trust::recovery_key_file(cx)? {
        out += &format!("Recovery key: {}; keep a copy elsewhere\n", file.display());
    }
    for suggestion in &report.suggestions {
        out += &format!("{suggestion}\n");
    }

    let client = plan.clients.first().unwrap_or(&clients::DEFAULT);
    out += &format!(
        "Next: start an agent with `AGENT_MAIL_NAME=bob {}`, \
         give it work with `msg assign bob --new \"...\"`, and see `msg board`\n",
        client.install.program
    );
    Ok(out)
}

fn describe_sharing(cx: &Context) -> Result<String> {
    let settings = cx.settings();
    let Some(remote) = settings.sync_remote.as_deref().map(without_passwords) else {
        let text =
            "nothing leaves this machine until `msg init --remote origin`, or `msg init --track`";
        return Ok(text.to_owned());
    };

    if settings.sync_track {
        Ok("each send is a commit on your branch; `git push` and `git pull` carry it".to_owned())
    } else if settings.pushes_mail_branch() {
        describe_mail_branch(cx, &remote)
    } else {
        Ok(format!("mail from {remote} is read, and none is pushed"))
    }
}

/// Says where the mail branch is, and how another clone joins it.
fn describe_mail_branch(cx: &Context, remote: &str) -> Result<String> {
    // A plain `msg init` looks only at origin, and only for the default branch.
    let command = if remote == "origin" {
        "msg init".to_owned()
    } else {
        format!("msg init --remote {}", shlex::try_quote(remote)?)
    };
    let first_step = match cx.settings().lookup("sync.branch").source {
        Source::Default => "",
        _ => "set the same sync.branch and ",
    };

    let encrypted = if trust::is_encrypted(cx) {
        "encrypted, "
    } else {
        ""
    };
    Ok(format!(
        "{encrypted}through {remote}; in another clone, {first_step}run `{command}`"
    ))
}
