//! Runs every fuzz target as an ordinary test.
//!
//! The inputs are the same at each run: the target's seed files, mutations of those, and random
//! bytes. A failure prints its input as a byte string.

use std::fs;
use std::path::Path;

use fastrand::Rng;

use super::dice::PIECES;

const MAX_RANDOM_LENGTH: usize = 200;

/// One mutation replaces fewer bytes than this.
const MAX_REPLACED_LENGTH: usize = 12;

fn run(target: &str, check: fn(&[u8]), rounds: u64) {
    let seeds = read_seeds(target);
    let generated = (0..rounds).map(|round| generate_input(round, &seeds));
    for input in seeds.iter().cloned().chain(generated) {
        let outcome = std::panic::catch_unwind(|| check(&input));
        assert!(
            outcome.is_ok(),
            "{target} fails on b\"{}\"",
            input.escape_ascii()
        );
    }
}

fn read_seeds(target: &str) -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("src/fuzzing/seeds")
        .join(target);
    let mut paths = crate::files::walk(&folder);
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

/// A mutated seed in half of the rounds, and otherwise random bytes.
fn generate_input(round: u64, seeds: &[Vec<u8>]) -> Vec<u8> {
    let mut rng = Rng::with_seed(round);
    if let Some(seed) = rng.choice(seeds)
        && rng.bool()
    {
        let mut bytes = seed.clone();
        for _ in 0..rng.usize(1..4) {
            mutate(&mut bytes, &mut rng);
        }
        return bytes;
    }
    let length = rng.usize(..MAX_RANDOM_LENGTH);
    (0..length).map(|_| rng.u8(..)).collect()
}

/// Replaces a short range, which may be empty, with at most one random byte, a repeat of the bytes
/// before the range, or a meaningful piece of text.
fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let start = rng.usize(..=bytes.len());
    let length = if rng.bool() {
        0
    } else {
        rng.usize(..MAX_REPLACED_LENGTH)
    };
    let end = bytes.len().min(start + length);
    let replacement = match rng.u8(..4) {
        0 => vec![rng.u8(..); rng.usize(..2)],
        1 => bytes[rng.usize(..=start)..start].to_vec(),
        _ => rng.choice(PIECES).unwrap().as_bytes().to_vec(),
    };
    bytes.splice(start..end, replacement);
}

#[test]
fn no_text_leaves_its_envelope() {
    run("envelope", super::envelope::check, 3000);
}

#[test]
fn any_event_is_refused_held_or_safe_to_show() {
    run("event", super::event::check, 2000);
}

#[test]
fn any_hook_input_is_read_to_its_end() {
    run("hook_input", super::hook_input::check, 2000);
}

#[test]
fn any_settings_come_back_as_they_were() {
    run("settings", super::settings::check, 1500);
}

#[test]
fn only_a_reply_to_our_context_proves_delivery() {
    run("transcript", super::transcript::check, 3000);
}

#[test]
fn any_remote_trees_merge_to_their_valid_events_in_either_order() {
    run("tree", super::tree::check, 80);
}
