//! The phrases about a task that the board, the notices and the commands share.

use crate::model::{Ending, Hold, Return, Task};
use crate::text;

/// More characters than any title has.
const MAX_TITLE_CHARS: usize = 80;

/// The task's label and id, escaped.
pub fn title(task: &Task) -> String {
    text::line(&task.title(), MAX_TITLE_CHARS)
}

/// Says what has become of a hold, such as `w1's session ended`.
pub fn ending(hold: &Hold) -> String {
    let name = &hold.name;
    let Some(end) = &hold.end else {
        return format!("{name} has it");
    };
    let event = end.event.short();

    match end.how {
        Ending::Done => format!("{name} answered it in {event}"),
        Ending::Failed => format!("{name} answered in {event} that it failed"),
        Ending::Forwarded => format!("it was passed on from {name}"),
        Ending::Returned(Return::Released) => format!("{name} released it"),
        Ending::Returned(Return::Gone) => format!("{name}'s session ended"),
        Ending::Returned(Return::Unstarted) => format!("{name} could not be started"),
        Ending::Returned(Return::Interrupted) => format!("{name} could not go on"),
        Ending::Replaced => format!("{name} had not answered"),
        Ending::Cancelled => format!("it was retracted while {name} had it"),
        Ending::Lost => format!("it never reached {name}"),
    }
}
