use anyhow::Result;
use clap::Args;

use crate::cli::console::{DIM, NOTABLE, PLAIN};
use crate::cli::{Exit, Shell};
use crate::mail::Waiting;
use crate::model::{Event, EventKind, Time};
use crate::store::database::settle;
use crate::text;

/// List what has happened, oldest first
///
/// `git -C .agent-mail log` shows the same events as commits.
#[derive(Args)]
#[command(after_help = "Example:\n  msg log --follow")]
pub struct Log {
    /// Go on printing events as they come
    #[arg(long, short)]
    follow: bool,
    /// The latest N; 0 means all
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    limit: usize,
}

impl Log {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let store = &shell.cx.store;
        let waiting = self.follow.then(|| Waiting::new(&shell.cx));
        settle::refresh(store)?;
        let end = waiting.as_ref().map(|_| store.stream()?.end()).transpose()?;
        let mut events = store.index()?.latest_events(if self.limit == 0 { usize::MAX } else { self.limit })?;
        events.retain(|(seq, _)| end.as_ref().is_none_or(|end| end.has_passed(*seq)));
        self.print(shell, &events)?;
        let Some((mut waiting, mut cursor)) = waiting.zip(end) else {
            super::history::remark_on_length(shell, events.len(), self.limit, "nothing has happened yet");
            return Ok(Exit::Done);
        };
        loop {
            let (from, events) = store.stream()?.resume(&cursor, 1000)?;
            if from != cursor {
                cursor = store.stream()?.end()?;
                shell.console.remark("trust has changed or the index was rebuilt; `msg log` shows what that let in");
                continue;
            }
            match events.last() {
                Some((seq, event)) => cursor = cursor.moved_to(*seq, &event.id),
                None => drop(waiting.sleep(None)?),
            }
            self.print(shell, &events)?;
        }
    }

    fn print(&self, shell: &Shell, events: &[(i64, Event)]) -> Result<()> {
        let (console, now) = (shell.console, Time::now());
        if console.json {
            let all = events.iter().map(|(_, event)| shell.cx.log_entry(event)).collect::<Result<Vec<_>>>()?;
            return if self.follow {
                all.iter().try_for_each(|it| console.print_json(it))
            } else {
                console.print_json(&all)
            };
        }
        let row = |(_, event): &(i64, Event)| {
            // An age would go stale on the screen.
            let when = match self.follow {
                true => event.head.time.utc().with_timezone(&chrono::Local).format("%H:%M:%S").to_string(),
                false => text::ago(event.head.time, now),
            };
            let is_mail = matches!(event.kind, EventKind::Sent(_));
            let id = (if is_mail { NOTABLE } else { DIM }, event.id.short().to_owned());
            [id, (DIM, when), (if is_mail { PLAIN } else { DIM }, text::describe(event))]
        };
        console.print(&console.table(None, events.iter().map(row).collect()))
    }
}
