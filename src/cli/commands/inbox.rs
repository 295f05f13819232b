use anyhow::Result;
use clap::Args;

use crate::cli::values::{self, Narrowing};
use crate::cli::{Exit, Shell};
use crate::env::now;
use crate::inbox::marking;
use crate::mail::receive::{self, Backlog, Marking, Wanted};
use crate::model::{Filter, Message, Name};
use crate::session::Actor;
use crate::text;
use crate::worker::upkeep;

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
    /// Go on printing mail as it comes. With --peek, `msg mark-read` marks each once you have dealt with it
    #[arg(long, conflicts_with_all = ["all", "limit"])]
    watch: bool,
    /// Mark it read even when you look at an agent's mail from a terminal
    #[arg(long)]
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
        let (cx, console, actor) = (
            &shell.cx,
            shell.console,
            shell.reader(self.mark_read || self.clear)?,
        );
        let filter = Filter {
            from: self.from,
            ..self.narrowing.filter(self.limit.unwrap_or(0))
        };
        let marking = if self.peek {
            Marking::None
        } else if self.clear {
            Marking::Ack
        } else {
            Marking::Read
        };
        marking::why_unmarked(cx, &actor)
            .filter(|_| !self.peek)
            .inspect(|why| console.remark(why));
        let wanted = Wanted {
            filter,
            marking,
            with_earlier: self.all,
            fitting: None,
        };
        if self.watch {
            let show = |message: &Message| {
                console.result(message, || console.messages(std::slice::from_ref(message)))
            };
            return receive::watch(cx, &actor, &wanted, show, || upkeep::finish(cx))
                .map(|()| Exit::Done);
        }
        let show = |mail: &[Message]| {
            if mail.is_empty() && self.quiet {
                Ok(())
            } else {
                console.result(mail, || console.messages(mail))
            }
        };
        if receive::receive(cx, &actor, &wanted, show)? == 0 && !self.quiet && !console.json {
            console.print(&when_empty(shell, &actor, &wanted.filter)?)?;
        }
        Ok(Exit::Done)
    }
}

fn when_empty(shell: &Shell, actor: &Actor, filter: &Filter) -> Result<String> {
    let (now, mut out) = (now(), format!("no new mail for {}\n", actor.name));
    let Backlog {
        owed: open,
        recent,
        is_unknown,
        has_offer,
    } = receive::backlog(&shell.cx, actor, filter)?;
    if is_unknown {
        shell.console.remark(&format!(
            "{} has not joined; `msg who` lists everyone",
            actor.name
        ));
    }
    if has_offer {
        out += &format!(
            "a task is on offer; `msg inbox --as {} --mark-read` takes it\n",
            actor.name
        );
    }
    let line = |it: &Message| {
        format!(
            "  {}  {}, {}: {}\n",
            it.id.short(),
            it.from,
            text::ago(it.sent_at, now),
            text::line(&it.gist(), 72)
        )
    };

    if !open.is_empty() {
        out += "waiting for your answer (`msg reply ID`):\n";
        out.extend(open.iter().map(line));
    }

    if !recent.is_empty() {
        out += "shown earlier (`msg show ID`, or `msg inbox --all`):\n";
        out.extend(recent.iter().map(line));
    }
    Ok(out)
}
