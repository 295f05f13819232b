//! The fuzz targets. Each takes any bytes, and panics if a promise does not hold for them.
//!
//! The targets are `envelope`, `event`, `hook_input`, `settings`, `transcript` and `tree`. They
//! share `dice`, which turns bytes into choices, `signing`, which makes events, and `safe_text`,
//! which checks what a reader would be shown. `scratch_store` is the store that `tree` merges into.
//!
//! `.fuzz/` runs the targets under libFuzzer, and `seeded` runs them on fixed inputs in
//! `cargo test`. No ordinary build has this module.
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
mod safe_text;
mod scratch_store;
#[cfg(test)]
mod seeded;
pub mod settings;
mod signing;
pub mod transcript;
pub mod tree;
