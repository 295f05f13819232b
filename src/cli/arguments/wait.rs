//! The flags that say when a wait gives up, for `ask` and `wait`.

use std::time::Duration;

use clap::Args;

use super::values;
use crate::mail::wait_loop::WaitLimits;

#[derive(Args)]
pub struct WaitFlags {
    /// Give up after this long, and exit 3
    #[arg(long, value_name = "TIME", default_value = "100s", value_parser = values::duration)]
    timeout: Duration,
    /// Stop at the first answer
    #[arg(long)]
    any: bool,
}

impl WaitFlags {
    pub fn limits(&self) -> WaitLimits<'static> {
        WaitLimits {
            first_answer_is_enough: self.any,
            ..WaitLimits::with_timeout(self.timeout)
        }
    }
}
