use anyhow::Result;
use clap::Args;

use crate::cli::values::{self, Narrowing};
use crate::cli::{Exit, Shell};
use crate::mail::{Actor, Taking, Waiting};
use crate::model::Filter;
use crate::model::{Message, Name, Naming, Status, Time};
use crate::text;

/// Show your pending mail, and mark it read
///
/// A session with hooks does not need this: its mail arrives by itself.
#[derive(Args)]
#[command(after_help = "Examples:\n  msg inbox\n  msg inbox --all --from alice --since 2h")]
pub struct Inbox {
    /// Mark nothing
    #[arg(long, conflicts_with_all = ["clear", "mark_read"])]
    peek: bool,
    /// Also show earlier mail
    #[arg(long)]
    all: bool,
    /// Also ack what is shown
    #[arg(long)]
    clear: bool,
    /// Print nothing when there is no mail
    #[arg(long, short)]
    quiet: bool,
    /// Go on printing mail as it comes
    #[arg(long, conflicts_with_all = ["all", "limit"])]
    watch: bool,
    /// What happens by default
    #[arg(long, hide = true)]
    mark_read: bool,
    /// Only mail from this name
    #[arg(long, value_name = "NAME", value_parser = values::parsed::<Name>)]
    from: Option<Name>,
    #[command(flatten)]
    narrowing: Narrowing,
    /// At most this many
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
}

impl Inbox {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let (cx, console, actor) = (&shell.cx, shell.console, shell.actor()?);
        let filter = Filter { from: self.from, ..self.narrowing.filter(self.limit.unwrap_or(0)) };
        let taking = if self.peek { Taking::Peek } else { taking(shell, &actor, self.clear) };
        if self.watch {
            return watch(shell, &actor, &filter, taking);
        }
        let mut earlier = Vec::new();
        let pending = cx.receive(&actor, &filter, taking, |pending| {
            if self.all {
                earlier = earlier_mail(shell, &actor, &filter, pending.len())?;
            }
            let shown = [&earlier, pending].concat();
            if shown.is_empty() && self.quiet { Ok(()) } else { console.result(&shown, || console.messages(&shown)) }
        })?;
        if taking == Taking::Ack {
            cx.ack(&actor, &earlier)?;
        }
        if pending + earlier.len() == 0 && !self.quiet && !console.json {
            console.print(&when_empty(shell, &actor)?)?;
        }
        Ok(Exit::Done)
    }
}

/// A subagent's shell is the same as its parent's, so while one runs, reading marks nothing.
pub fn taking(shell: &Shell, actor: &Actor, clear: bool) -> Taking {
    if shell.cx.may_be_subagent(actor) {
        shell.console.remark("a subagent is running a command, so nothing is marked read: the mail is its parent's");
        return Taking::Peek;
    }
    if clear { Taking::Ack } else { Taking::Read }
}

fn watch(shell: &Shell, actor: &Actor, filter: &Filter, taking: Taking) -> Result<Exit> {
    let (mut waiting, mut seen) = (Waiting::new(&shell.cx), std::collections::HashSet::new());
    loop {
        shell.cx.receive(actor, filter, taking, |messages| {
            for message in messages.iter().filter(|message| taking != Taking::Peek || seen.insert(message.id.clone())) {
                shell.console.result(message, || shell.console.messages(std::slice::from_ref(message)))?;
            }
            Ok(())
        })?;
        shell.cx.finish();
        waiting.sleep(None)?;
    }
}

/// Mail that the actor has been shown. What expired or was refused first never is.
fn earlier_mail(shell: &Shell, actor: &Actor, filter: &Filter, pending: usize) -> Result<Vec<Message>> {
    let mut found = Vec::new();
    for name in actor.inboxes() {
        let was_shown = |message: &Message| message.recipient(&name).is_some_and(|it| it.status >= Status::Delivered);
        let filter = Filter { to: Some(name.clone()), ..filter.clone() };
        found.extend(shell.cx.store.listings()?.list_where(&filter, was_shown)?);
    }
    found.sort_by_key(|message| (message.clock, message.id.clone()));
    found.dedup_by(|a, b| a.id == b.id);
    let room = filter.limit.map_or(usize::MAX, |limit| limit.saturating_sub(pending));
    Ok(found.split_off(found.len().saturating_sub(room)))
}

fn when_empty(shell: &Shell, actor: &Actor) -> Result<String> {
    let (now, mut out) = (Time::now(), format!("no new mail for {}\n", actor.name));
    if actor.session.is_none()
        && actor.naming == Naming::Chosen
        && shell.cx.store.names()?.record(&actor.name)?.is_none()
    {
        shell.console.remark(&format!("{} has not joined; `msg who` lists everyone", actor.name));
    }
    let line = |it: &Message| {
        format!("  {}  {}, {}: {}\n", it.id.short(), it.from, text::ago(it.sent_at, now), text::line(&it.gist(), 72))
    };
    let mut open = Vec::new();
    for name in actor.inboxes() {
        open.extend(shell.cx.still_owed(&name)?);
    }
    if !open.is_empty() {
        out += "waiting for your answer (`msg reply ID`):\n";
        out.extend(open.iter().map(line));
    }
    let filter = Filter { limit: Some(3), ..Filter::default() };
    let mut recent = earlier_mail(shell, actor, &filter, 0)?;
    recent.retain(|message| open.iter().all(|it| it.id != message.id));
    if !recent.is_empty() {
        out += "shown earlier (`msg show ID`, or `msg inbox --all`):\n";
        out.extend(recent.iter().map(line));
    }
    Ok(out)
}
