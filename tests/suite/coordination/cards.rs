//! Four players and a dealer, each a process of its own, play 13 tricks through `ask` and `reply`.

use std::collections::BTreeSet;

use crate::sandbox::{Shell, pluck};

const PLAYERS: [&str; 4] = ["north", "east", "south", "west"];

/// A player's script. The first message holds its hand. It answers each request with the turn that
/// the request names, and its next card.
const PLAYER: &str = r#"
set -eu
set -- $(msg wait | sed -n 2p)
msg send dealer ready >/dev/null
for card; do
    request=$(msg wait)
    [ "$(echo "$request" | grep -c '^<agent-mail')" = 1 ]
    id=$(echo "$request" | sed -n '1s/^<agent-mail id="\([^"]*\)".*/\1/p')
    msg reply "$id" "$(echo "$request" | sed -n 2p) $card" >/dev/null
done
"#;

#[test]
fn no_move_is_late_lost_or_out_of_turn() {
    let project = Shell::project();
    let dealer = project.named("dealer");
    let mut deck: Vec<u32> = (0..52).collect();
    fastrand::Rng::with_seed(13).shuffle(&mut deck);
    let mut players = Vec::new();
    for (name, hand) in PLAYERS.iter().zip(deck.chunks(13)) {
        players.push(project.named(name).start(PLAYER));
        let cards: Vec<String> = hand.iter().map(u32::to_string).collect();
        dealer.send(&format!("{name} --new {}", cards.join(" ")));
        dealer.run("msg wait").ok().stdout_has("ready");
    }

    let mut leader = 0;
    let mut played = BTreeSet::new();
    let mut expected = Vec::new();
    for trick in 0..13 {
        let mut winner = leader;
        let mut highest_card = 0;
        for seat in (leader..leader + 4).map(|seat| seat % 4) {
            let name = PLAYERS[seat];
            let turn = format!("trick-{trick}-seat-{seat}");
            let answer = dealer.json(&format!("ask {name} {turn}"));
            let card = deck[seat * 13 + trick];
            assert_eq!(answer["from"], name);
            assert_eq!(answer["body"], format!("{turn} {card}"));
            assert!(played.insert(card));
            if card > highest_card {
                highest_card = card;
                winner = seat;
            }
            expected.extend([
                format!("dealer -> {name}: {turn}"),
                format!("{name} -> dealer: {turn} {card}"),
            ]);
        }
        leader = winner;
    }

    for player in players {
        player.finish().ok();
    }
    assert_eq!(played.len(), 52);
    assert!(project.pending("dealer").is_empty());
    let mut log = pluck(&project.json("log --limit 0"), "summary");
    log.retain(|line| line.contains("trick-"));
    assert_eq!(log, expected);
}
