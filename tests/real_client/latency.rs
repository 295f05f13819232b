//! How long a wake takes. The times are printed, and no time fails the test.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::harness::{Lab, assert_once};

/// Lets the last turn and its receipts settle, so that each wake finds the session truly idle.
const REST: Duration = Duration::from_secs(1);

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn each_of_a_series_of_messages_makes_one_wake() {
    let rounds: usize = env::var("AGENT_MAIL_TEST_WAKES").unwrap().parse().expect("a number of wakes");
    let lab = Lab::with_mail();
    lab.sh(&format!("msg config wake.budget {rounds}")).success();
    let _bob = lab.idle_bob();
    let load = || fs::read_to_string("/proc/loadavg").unwrap().split(' ').next().unwrap().to_owned();
    let (load_before, mut times) = (load(), Vec::new());

    for round in 0..rounds {
        thread::sleep(REST);
        let (text, start) = (format!("round {round}."), Instant::now());
        lab.send(&format!("bob '{text}'"));
        let turn = lab.api.wait_for_text(&text);
        times.push(turn.received.duration_since(start).as_millis());
        assert_once(&turn.text(), &text);
        lab.expect_state("bob", "idle");
    }

    assert_eq!(lab.api.turns().len(), rounds + 1);
    times.sort_unstable();
    let at = |percent: usize| times[(rounds - 1) * percent / 100];
    println!("from the start of `msg send` to the API request, {rounds} wakes:");
    println!("min {} ms, median {} ms, 90% {} ms, max {} ms", at(0), at(50), at(90), at(100));
    println!("load average: {load_before} before, {} after", load());
}
