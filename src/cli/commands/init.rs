use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::{Exit, Start, values};
use crate::clients::{self, Client};
use crate::context::Context;
use crate::error::one_line;
use crate::git::without_passwords;
use crate::model::Id;
use crate::settings::Source;
use crate::setup::{self, Plan, Report, Share};
use crate::share::trust;

/// Make the mail store and install the hooks
///
/// Run it once in each clone. A second run adds only what a new worktree lacks. Where origin has the mail branch, it joins that.
#[derive(Args)]
#[command(after_help = format!("Examples:\n  msg init\n  msg init --remote origin --client {}", clients::names().replace(' ', "")))]
pub struct Init {
    /// Share mail through this git remote or URL, on a branch of its own
    #[arg(long, value_name = "NAME|URL")]
    remote: Option<String>,
    /// Commit mail on the code branch at every send, and push no mail branch
    #[arg(long)]
    track: bool,
    /// Seal all that goes to the remote, for good. With the id that `msg trust` shows on a member, join that key and no other
    #[arg(long, value_name = "ID", require_equals = true, conflicts_with = "track", value_parser = values::parsed::<Id>)]
    encrypt: Option<Option<Id>>,
    /// Also write hooks, with no path of this machine, to the settings that are committed
    #[arg(long)]
    shared: bool,
    #[arg(long, value_name = "NAME", value_delimiter = ',', help = format!("Install for these clients, of: {}. The default is those that are set up already, or else {}", clients::names(), clients::DEFAULT.name), value_parser = |name: &str| clients::named(name).map_err(|error| one_line(&error)))]
    client: Vec<&'static Client>,
    #[arg(long, help = format!("Let `msg` write in the sandbox of {}, by changing your own settings for it", clients::sandbox_profile::CLIENT.title))]
    open_sandbox: bool,
}

impl Init {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        let plan = Plan {
            clients: self.client,
            shared: self.shared,
            opens_sandbox: self.open_sandbox,
            share: Share {
                remote: self.remote,
                track: self.track,
                encrypt: self.encrypt,
            },
        };
        let (cx, report) = setup::init(
            &start.dir,
            start.env.clone(),
            &plan,
            start.console.on_progress(),
        )?;
        let sharing = match cx.settings().sync_remote.as_deref().map(without_passwords) {
            Some(_) if cx.settings().sync_track => {
                "each send is a commit on your branch; `git push` and `git pull` carry it".to_owned()
            }
            Some(remote) if cx.settings().pushes_mail_branch() => {
                // Plain `msg init` looks only at origin, and only for the usual branch.
                let flag = if remote == "origin" {
                    String::new()
                } else {
                    format!(" --remote {}", shlex::try_quote(&remote)?)
                };
                let first = match cx.settings().lookup("sync.branch").source {
                    Source::Default => "",
                    _ => "set the same sync.branch and ",
                };
                let sealed = if trust::is_encrypted(&cx) { "encrypted, " } else { "" };
                format!("{sealed}through {remote}; in another clone, {first}run `msg init{flag}`")
            }
            Some(remote) => format!("mail from {remote} is read, and none is pushed"),
            None => "nothing leaves this machine until `msg init --remote origin`, or `msg init --track`".to_owned(),
        };
        let ready = if report.changes.is_empty() {
            "Already set up."
        } else {
            "Ready: new sessions get mail by themselves."
        };
        let program = plan
            .clients
            .first()
            .unwrap_or(&clients::DEFAULT)
            .install
            .program;
        let next = format!(
            "Next: start an agent with `AGENT_MAIL_NAME=bob {program}`, give it work with `msg assign bob --new \"...\"`, and see `msg board`"
        );
        let offers: String = report
            .offers
            .iter()
            .map(|offer| format!("{offer}\n"))
            .collect();
        print(
            start,
            &report,
            &format!(
                "{ready}\nHistory: `msg log`, or `git -C .agent-mail log`\nSharing: {sharing}\n{offers}{next}\n"
            ),
        )?;

        Ok(Exit::Done)
    }
}

/// Remove the hooks and rules that `msg init` added, and keep the mail
#[derive(Args)]
#[command(after_help = "Example:\n  msg uninstall")]
pub struct Uninstall {}

impl Uninstall {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        let cx = Context::find(&start.dir, start.env.clone())?;
        let report = setup::uninstall(&cx)?;
        let nothing = if report.changes.is_empty() {
            "Nothing was installed. "
        } else {
            ""
        };
        let left: String = report.left.iter().map(|it| format!("  - {it}\n")).collect();
        print(
            start,
            &report,
            &format!("{nothing}The mail is kept. This leaves:\n{left}"),
        )
        .map(|()| Exit::Done)
    }
}

fn print(start: &Start, report: &Report, closing: &str) -> Result<()> {
    report
        .remarks
        .iter()
        .for_each(|remark| start.console.remark(remark));
    let mut value = json!({ "store": report.store.to_string_lossy(), "changes": report.changes, "remarks": report.remarks });
    if !report.left.is_empty() {
        value["left"] = json!(report.left);
    }
    start.console.result(&value, || {
        report
            .changes
            .iter()
            .map(|change| format!("{change}\n"))
            .collect::<String>()
            + closing
    })
}
