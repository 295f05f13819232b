//! Counts of the tokens that a model has read and written, as its client records them.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// The four kinds do not overlap, and are kept apart because their prices differ widely. The serde
/// form is what `--json` and the HTTP API give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// The input that had nothing to do with the cache.
    pub input: u64,
    /// What the model wrote, its reasoning included.
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The sum of the four kinds.
    pub total: u64,
}

impl Tokens {
    /// The same counts, with `total` worked out from the four kinds.
    pub fn with_total(self) -> Self {
        let kinds = [self.input, self.output, self.cache_read, self.cache_write];
        let total = kinds.into_iter().fold(0, u64::saturating_add);
        Self { total, ..self }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        *self = self.with_total();
    }
}
