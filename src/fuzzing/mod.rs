//! The body of each fuzz target: it takes any bytes, and panics if a promise does not hold for them.
//!
//! `.fuzz/` runs them under libFuzzer, and `cargo test` on seeded inputs. No other build has this module.

mod dice;
pub mod envelope;
pub mod event;
pub mod hook_input;
#[cfg(test)]
mod seeded;
pub mod settings;
pub mod transcript;
pub mod tree;
