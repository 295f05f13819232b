use anyhow::Result;
use clap::Args;

use crate::cli::console::{DIM, NOTABLE, PLAIN};
use crate::cli::table::table;
use crate::cli::values::{self, Narrowing};
use crate::cli::{Exit, Shell};
use crate::env::now;
use crate::mail::log;
use crate::model::{Event, EventKind, Filter, Name};
use crate::text;

/// List what has happened, oldest first
///
/// `git -C .agent-mail log` shows the same events as commits.
#[derive(Args)]
#[command(after_help = "Examples:\n  msg log --follow\n  msg log --task T4 --since 12h")]
pub struct Log {
    /// Go on printing events as they come
    #[arg(long, short)]
    follow: bool,
    /// Only mail from this name, and what became of it
    #[arg(long, value_name = "NAME", value_parser = values::parsed::<Name>)]
    from: Option<Name>,
    /// Only mail to this name, and what became of it
    #[arg(long, value_name = "NAME", value_parser = values::parsed::<Name>)]
    to: Option<Name>,
    #[command(flatten)]
    narrowing: Narrowing,
    /// The latest N; 0 means all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    limit: usize,
}

impl Log {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let filter = Filter {
            from: self.from.clone(),
            to: self.to.clone(),
            ..self.narrowing.clone().filter(self.limit)
        };
        if self.follow {
            let show = |events: Option<&[Event]>| {
                if events.is_none() {
                    shell
                        .console
                        .remark("trust has changed or the index was rebuilt; `msg log` shows what that let in");
                }
                self.print(shell, events.unwrap_or_default())
            };
            return log::follow(&shell.cx, &filter, show).map(|()| Exit::Done);
        }
        let events = log::latest(&shell.cx, &filter)?;
        self.print(shell, &events)?;
        super::history::remark_on_length(
            shell,
            events.len(),
            self.limit,
            if filter.is_about_mail() || filter.since.or(filter.until).is_some() {
                "nothing fits"
            } else {
                "nothing has happened yet"
            },
        );
        Ok(Exit::Done)
    }

    fn print(&self, shell: &Shell, events: &[Event]) -> Result<()> {
        let (console, now) = (shell.console, now());
        if console.json {
            let all = events
                .iter()
                .map(|event| log::entry(&shell.cx, event))
                .collect::<Result<Vec<_>>>()?;
            return if self.follow {
                all.iter().try_for_each(|it| console.print_json(it))
            } else {
                console.print_json(&all[..])
            };
        }
        let row = |event: &Event| {
            // An age would go stale on the screen.
            let when = match self.follow {
                true => event
                    .head
                    .time
                    .utc()
                    .with_timezone(&chrono::Local)
                    .format("%H:%M:%S")
                    .to_string(),
                false => text::ago(event.head.time, now),
            };
            let is_mail = matches!(event.kind, EventKind::Sent(_));
            let id = (
                if is_mail { NOTABLE } else { DIM },
                event.id.short().to_owned(),
            );
            [
                id,
                (DIM, when),
                (if is_mail { PLAIN } else { DIM }, text::describe(event)),
            ]
        };
        console.print(&table(console, None, events.iter().map(row).collect()))
    }
}
