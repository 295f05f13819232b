//! Four players and a dealer, each a process of its own, play 13 tricks through `ask` and `reply`.

use std::collections::BTreeSet;

use crate::sandbox::{Place, each};

const PLAYERS: [&str; 4] = ["north", "east", "south", "west"];

/// It is dealt its hand, and answers each request with the turn that was named and its next card.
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
    let project = Place::project();
    let dealer = project.named("dealer");
    let mut deck: Vec<u32> = (0..52).collect();
    fastrand::Rng::with_seed(13).shuffle(&mut deck);
    let mut players = Vec::new();
    for (name, hand) in PLAYERS.iter().zip(deck.chunks(13)) {
        players.push(project.named(name).start(PLAYER));
        dealer.send(&format!(
            "{name} --new {}",
            hand.iter()
                .map(u32::to_string)
                .collect::<Vec<_>>()
                .join(" ")
        ));
        dealer.run("msg wait").ok().prints("ready");
    }

    let (mut leader, mut played, mut expected) = (0, BTreeSet::new(), Vec::new());
    for trick in 0..13 {
        let mut best = (0, leader);
        for seat in (leader..leader + 4).map(|seat| seat % 4) {
            let (name, turn) = (PLAYERS[seat], format!("trick-{trick}-seat-{seat}"));
            let answer = dealer.json(&format!("ask {name} {turn}"));
            let card = deck[seat * 13 + trick];
            assert_eq!(
                (&answer["from"], &answer["body"]),
                (&name.into(), &format!("{turn} {card}").into())
            );
            assert!(played.insert(card));
            best = best.max((card, seat));
            expected.extend([
                format!("dealer -> {name}: {turn}"),
                format!("{name} -> dealer: {turn} {card}"),
            ]);
        }
        leader = best.1;
    }

    players
        .into_iter()
        .for_each(|player| drop(player.finish().ok()));
    assert!(played.len() == 52 && project.pending("dealer").is_empty());
    let mut log = each(&project.json("log --limit 0"), "summary");
    log.retain(|line| line.contains("trick-"));
    assert_eq!(log, expected);
}
