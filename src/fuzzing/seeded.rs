//! Every target on the same inputs at each run: its seeds, mutations of those, and random bytes.

use std::fs;
use std::path::Path;

use super::dice::PIECES;

fn run(target: &str, check: fn(&[u8]), rounds: u64) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("src/fuzzing/seeds")
        .join(target);
    let mut paths = crate::files::walk(&folder);
    paths.sort();
    let seeds: Vec<Vec<u8>> = paths.iter().map(|path| fs::read(path).unwrap()).collect();
    for input in seeds
        .iter()
        .cloned()
        .chain((0..rounds).map(|round| input(round, &seeds)))
    {
        let passed = std::panic::catch_unwind(|| check(&input));
        assert!(
            passed.is_ok(),
            "{target} fails on b\"{}\"",
            input.escape_ascii()
        );
    }
}

fn input(round: u64, seeds: &[Vec<u8>]) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(round);
    let Some(mut bytes) = random.choice(seeds).filter(|_| random.bool()).cloned() else {
        return (0..random.usize(..200)).map(|_| random.u8(..)).collect();
    };
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = if random.bool() {
            start
        } else {
            bytes.len().min(start + random.usize(..12))
        };
        let new = match random.u8(..4) {
            0 => vec![random.u8(..); random.usize(..2)],
            1 => bytes[random.usize(..=start)..start].to_vec(),
            _ => random.choice(PIECES).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(start..end, new);
    }
    bytes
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
