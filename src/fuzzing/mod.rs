//! The body of each fuzz target: it takes any bytes, and panics if a promise does not hold for them.
//!
//! `.fuzz/` runs them under libFuzzer, and `cargo test` on seeded inputs. No other build has this module.
//!
//! ```sh
//! cargo install cargo-fuzz
//! mkdir -p .fuzz/corpus/event
//! cargo fuzz run --fuzz-dir .fuzz -s none event .fuzz/corpus/event src/fuzzing/seeds/event -- -max_total_time=300
//! ```
//!
//! `-s none` turns the sanitizer off, which lets it run on stable Rust.

mod dice;
pub mod envelope;
pub mod event;
pub mod hook_input;
#[cfg(test)]
mod seeded;
pub mod settings;
pub mod transcript;
pub mod tree;
