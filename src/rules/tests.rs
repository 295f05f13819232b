//! Examples and seeded properties of the rules. None needs a disk, a process or the real time.

use std::path::Path;
use std::time::Duration;

use fastrand::Rng;

use super::budget::{Allowance, Budget};
use super::effects::{self, Effect, Fact};
use super::file_reach::Reach;
use super::inbox_state::InboxState;
use super::offers::{Offer, Offered, Offers, is_whole_in};
use super::pause::{Guard, PauseState};
use super::reminders::{Reminders, Timer};
use super::status::{Mark, MarkKind, Marks};
use super::{answers, compose, names, presence, recipients, reservations, wake};
use crate::model::*;
use crate::text::Again;
use crate::{glob, settings};

const MINUTE: Duration = Duration::from_secs(60);

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn at(minutes: u32) -> Time {
    Time::from_millis(1 << 40).plus(MINUTE * minutes)
}

fn header(clock: i64) -> Header {
    let (actor, machine, label) = (
        name("alice"),
        MachineId::from_key(&[0; 32]),
        "here".to_owned(),
    );
    Header {
        format: 1,
        requires: Vec::new(),
        time: at(0),
        clock,
        actor,
        by: Author::Agent,
        machine,
        label,
        nonce: String::new(),
        site: None,
        origin: None,
    }
}

/// From alice to bob.
fn message(clock: i64, draft: Draft) -> Message {
    let (content, draft) = (
        Content::new(vec![name("bob")], String::new()),
        Draft {
            body: format!("text {clock}"),
            ..draft
        },
    );
    let content =
        compose::compose(content, draft, &settings::file::load(None, None), at(0)).unwrap();
    Message::new(Id::of(&clock.to_be_bytes()), &header(clock), content)
}

fn signal(clock: i64, signal: Signal) -> Message {
    message(
        clock,
        Draft {
            signal: Some(signal),
            ..Draft::default()
        },
    )
}

fn request() -> Message {
    message(
        1,
        Draft {
            kind: Some(MessageType::Request),
            ..Draft::default()
        },
    )
}

fn mark(who: &str, kind: MarkKind) -> Mark {
    Mark {
        name: name(who),
        kind,
        event: Id::of(b"event"),
        time: at(1),
        last_time: at(1),
        detail: None,
    }
}

fn bobs_copy(marks: Vec<Mark>) -> Recipient {
    Marks::on_copy(&name("bob"), [Some(&name("alice")), None], marks)
        .recipient(name("bob"), &request())
}

fn session() -> Session {
    let record = r#"{"id": "s", "client": "c", "name": "bob", "generated": false, "mode": "attended", "worktree": "/",
        "bell": "s", "ended": false, "cleared": false, "left": false, "home": 7}"#;
    serde_json::from_str(record).unwrap()
}

fn record(who: &str, naming: Naming, groups: &[&str]) -> NameRecord {
    let joined = Some(Joined {
        naming,
        groups: groups.iter().map(|it| name(it)).collect(),
        ..Joined::default()
    });
    NameRecord {
        name: name(who),
        joined,
        joined_remotely: false,
        seen: at(0),
        machine: header(0).machine,
        remote: false,
        progress: None,
    }
}

fn for_seeds(check: impl Fn(&mut Rng)) {
    (0..300).for_each(|seed| check(&mut Rng::with_seed(seed)));
}

#[test]
fn the_latest_of_pause_and_resume_holds_in_whatever_order_they_arrive() {
    for_seeds(|rng| {
        let mut signals: Vec<Message> = (1..rng.i64(2..8))
            .map(|clock| {
                signal(
                    clock,
                    if rng.bool() {
                        Signal::Pause
                    } else {
                        Signal::Resume
                    },
                )
            })
            .collect();
        let expected = signals.last().unwrap().signal == Some(Signal::Pause);
        rng.shuffle(&mut signals);
        let mut state = PauseState::default();
        // Each may be applied twice: once from the spool, and once from the inbox.
        for signal in signals.iter().chain(&signals) {
            state.apply(signal, at(1));
        }
        assert_eq!(state.current().is_some(), expected);
    });
}

#[test]
fn an_abort_comes_before_a_pause_and_does_not_end_it() {
    let mut state = PauseState::default();
    state.apply(&signal(1, Signal::Pause), at(1));
    state.apply(&signal(2, Signal::Abort), at(1));
    assert!(matches!(state.guard(), Guard::Aborted(_)));
    state.end_abort();
    assert!(matches!(state.guard(), Guard::Paused(_)));
    assert!(state.apply(&signal(3, Signal::Resume), at(1)) && !state.is_halted());
}

#[test]
fn a_state_file_of_the_first_release_keeps_its_pause_and_its_budget() {
    let pause = serde_json::to_value(signal(5, Signal::Pause)).unwrap();
    let stored = serde_json::json!({ "offers": [], "owed": [], "paused": { "signal": pause }, "signal_clock": 5, "rung": null,
        "wakes_full_at": at(60), "last_wake": at(0) });
    let state: InboxState = serde_json::from_value(stored).unwrap();
    assert_eq!(
        (state.pause.current().unwrap().clock, state.budget.balance()),
        (5, at(60))
    );
}

#[test]
fn no_run_of_wakes_outspends_the_budget() {
    for_seeds(|rng| {
        let allowance = Allowance {
            size: rng.u32(..6),
            refill: MINUTE * 2,
            last_prompt: Time::default(),
        };
        let (mut budget, mut minutes, mut spent) = (Budget::default(), 0, 0);
        for _ in 0..50 {
            minutes += rng.u32(..2);
            spent += u32::from(budget.spend(allowance, at(minutes)));
            assert!(spent <= allowance.size + minutes / 2);
        }
        assert_eq!(
            budget.has_wake(
                Allowance {
                    last_prompt: at(minutes + 1),
                    ..allowance
                },
                at(minutes + 1)
            ),
            allowance.size > 0
        );
    });
}

#[test]
fn a_status_never_depends_on_the_order_of_marks_and_never_returns_to_pending() {
    use MarkKind::*;
    for_seeds(|rng| {
        let kinds = [
            Acked, Read, Answered, Delivered, Forwarded, Failed, Expired, Superseded,
        ];
        let mut marks: Vec<Mark> = kinds
            .into_iter()
            .filter(|_| rng.u8(..3) == 0)
            .map(|kind| mark("bob", kind))
            .collect();
        let copy = bobs_copy(marks.clone());
        rng.shuffle(&mut marks);
        assert_eq!(bobs_copy(marks.clone()), copy);
        marks.pop();
        assert!(bobs_copy(marks).status <= copy.status);
    });
}

#[test]
fn only_an_author_retracts_and_only_an_answer_closes_a_request() {
    let of = |who, kind| bobs_copy(vec![mark(who, kind)]);
    assert_eq!(
        [
            of("alice", MarkKind::Retracted).status,
            of("bob", MarkKind::Retracted).status
        ],
        [Status::Retracted, Status::Pending]
    );
    assert_eq!(
        [
            of("bob", MarkKind::Acked).open,
            of("bob", MarkKind::Answered).open,
            of("carol", MarkKind::Answered).open
        ],
        [true, false, true]
    );
}

#[test]
fn what_is_written_about_a_name_is_no_sign_of_life() {
    let is_seen = |kind| {
        effects::of(&Event {
            id: Id::of(b""),
            head: header(1),
            kind,
        })
        .iter()
        .any(|it| matches!(it, Effect::Fact(Fact::Seen)))
    };
    assert!(is_seen(EventKind::Read { ids: Vec::new() }) && is_seen(EventKind::Unknown));
    assert!(!is_seen(EventKind::Expired {
        ids: vec![request().id],
        tell: None
    }));
}

#[test]
fn two_holders_never_have_one_file_and_every_order_of_arrival_gives_the_same_winners() {
    for_seeds(|rng| {
        let mut all: Vec<Reservation> = (0..rng.i64(..12))
            .map(|since| {
                let pattern = rng
                    .choice(["a/**", "a/x", "a/*.rs", "b/x", "**/x", "b/**", "c"])
                    .unwrap()
                    .to_owned();
                let holder = name(rng.choice(["alice", "bob", "carol"]).unwrap());
                Reservation {
                    id: Id::of(&since.to_be_bytes()),
                    holder,
                    pattern,
                    until: at(rng.u32(1..10)),
                    since,
                    lost: false,
                }
            })
            .collect();
        let now = at(rng.u32(..10));
        let winners = |all: &[Reservation]| {
            let recorded = all.iter().map(|it| reservations::Recorded {
                reservation: it.clone(),
                clock: it.since,
                all_released_at: None,
            });
            let mut judged = reservations::unreleased(recorded.collect(), at(0));
            reservations::judge(&mut judged);
            reservations::in_force(judged, now)
        };
        let held = winners(&all);
        assert!(held.iter().all(|a| {
            a.until > now
                && held
                    .iter()
                    .all(|b| a.holder == b.holder || !glob::overlap(&a.pattern, &b.pattern))
        }));
        let beaten = |it: &Reservation| {
            held.iter()
                .any(|won| won.since <= it.since && glob::overlap(&won.pattern, &it.pattern))
        };
        assert!(all.iter().filter(|it| it.until > now).all(beaten));
        rng.shuffle(&mut all);
        assert_eq!(format!("{:?}", winners(&all)), format!("{held:?}"));
    });
}

#[test]
fn an_unanswered_request_is_reminded_twice_and_then_reported_once() {
    let (mut owed, open, mut steps) = (
        Reminders::default(),
        [(request().id, Status::Delivered)],
        Vec::new(),
    );
    owed.start(&request(), at(0));
    for minute in 1..40 {
        let timer = Timer {
            after: Some(MINUTE * 5),
            now: at(minute),
            idle_since: None,
        };
        steps.extend(owed.review(&open, timer).iter().map(|_| (minute, None)));
        owed.give(timer, false, |_, again| {
            steps.push((minute, Some(again)));
            true
        });
    }
    assert_eq!(
        steps,
        [
            (5, Some(Again::Retry)),
            (10, Some(Again::Urgent)),
            (15, None)
        ]
    );
}

#[test]
fn an_offer_is_made_again_only_at_a_prompt_and_only_without_proof() {
    let again = |event, lacks_proof: bool| {
        let mut offers = Offers::default();
        let (messages, transcript) = (vec![Offered { id: request().id }], "/t".into());
        offers.add(Offer {
            messages,
            session: session().id,
            transcript,
            offset: 0,
            at: at(0),
            unprompted: false,
            mid_turn: false,
        });
        offers.review(
            &HookCall {
                event,
                ..HookCall::default()
            },
            &session(),
            at(1),
            |_, _| lacks_proof,
        );
        (offers.missed().len(), offers.is_empty())
    };
    assert_eq!(
        [
            again(HookEvent::Prompt, true),
            again(HookEvent::Prompt, false),
            again(HookEvent::Stop, true)
        ],
        [(1, false), (0, true), (0, false)]
    );
}

#[test]
fn neither_low_mail_nor_a_pause_is_worth_a_turn() {
    let low = message(
        1,
        Draft {
            priority: Some(Priority::Low),
            ..Draft::default()
        },
    );
    let wakes = [
        low,
        signal(1, Signal::Pause),
        signal(1, Signal::Resume),
        request(),
    ]
    .map(|it| wake::is_worth_a_turn(&Entry::of(&it)));
    assert_eq!(wakes, [false, false, true, true]);
}

#[test]
fn a_session_that_cannot_be_looked_at_is_live_until_it_has_long_been_silent() {
    let is_live = |home, is_running, minutes| {
        let (sighting, last_hook) = (
            presence::Sighting {
                is_running,
                is_witnessed: None,
            },
            Some((Activity::Idle, at(0))),
        );
        presence::holds_name(
            presence::liveness(&session(), home, &[sighting], last_hook, Time::default()),
            last_hook,
            at(minutes),
        )
    };
    assert_eq!(
        [
            is_live(7, None, 60),
            is_live(7, None, 1000),
            is_live(7, Some(true), 1000)
        ],
        [true, false, true]
    );
    assert_eq!(
        [is_live(7, Some(false), 0), is_live(8, Some(true), 0)],
        [false, false]
    );
}

#[test]
fn all_is_the_chosen_names_and_the_live_ones_without_the_sender() {
    let records = [
        record("alice", Naming::Chosen, &["api"]),
        record("bob", Naming::Chosen, &["api"]),
        record("pat", Naming::Person, &[]),
    ];
    let group = |address| {
        recipients::group(&name(address), &name("alice"), &records, &[name("kavo")])
            .unwrap()
            .map(Vec::from_iter)
    };
    assert_eq!(
        [group("all"), group("api"), group("web")],
        [
            Some(vec![name("bob"), name("kavo")]),
            Some(vec![name("bob")]),
            None
        ]
    );
    assert!(
        names::check_joining(&name("api"), &[], &records).is_err()
            && names::check_joining(&name("x"), &[name("bob")], &records).is_err()
    );
    assert_eq!(
        names::objection(&name("pat"), false, &records, &name("pat")).unwrap(),
        "is a person's address"
    );
    assert!(names::objection(&name("api"), false, &records, &name("pat")).is_some());
}

#[test]
fn a_wait_ends_when_the_request_is_answered_or_no_answer_can_come() {
    let end = |kind| {
        answers::tally(
            &Message {
                recipients: vec![bobs_copy(vec![mark("bob", kind)])],
                ..request()
            },
            &[],
            false,
        )
        .end
    };
    assert_eq!(
        [MarkKind::Answered, MarkKind::Expired, MarkKind::Acked].map(end),
        [
            Some(answers::End::Answered),
            Some(answers::End::Closed),
            None
        ]
    );
}

#[test]
fn an_agent_reads_neither_a_git_directory_nor_a_home_inside_the_temporary_directory() {
    let reach = Reach {
        home: Some("/tmp/home".into()),
        temporary: vec!["/tmp".into()],
        store: "/data/store".into(),
    };
    let allows = |(path, is_in_project)| reach.allows(Path::new(path), is_in_project);
    assert_eq!(
        [("/tmp/draft", false), ("/p/a.rs", true)].map(allows),
        [true; 2]
    );
    assert_eq!(
        [
            ("/tmp/home/notes", false),
            ("/p/.git/config", true),
            ("/data/store/key", true),
            ("/etc/passwd", false)
        ]
        .map(allows),
        [false; 4]
    );
}

#[test]
fn an_acked_request_is_reminded_only_of_time_spent_idle() {
    let (mut owed, open) = (Reminders::default(), [(request().id, Status::Acked)]);
    owed.start(&request(), at(0));
    let timer = |minute, idle: Option<u32>| Timer {
        after: Some(MINUTE * 5),
        now: at(minute),
        idle_since: idle.map(at),
    };
    owed.review(&open, timer(1, None));
    let due = [timer(60, None), timer(60, Some(58)), timer(60, Some(55))]
        .map(|timer| owed.has_step_due(timer));
    assert_eq!(due, [false, false, true]);
}

#[test]
fn a_pause_runs_out_only_if_its_sender_gave_it_a_time() {
    let is_paused = |ttl, minute| {
        let mut state = PauseState::default();
        state.apply(
            &message(
                1,
                Draft {
                    signal: Some(Signal::Pause),
                    ttl,
                    ..Draft::default()
                },
            ),
            at(0),
        );
        state.pass_time(at(minute));
        (state.current().is_some(), state.has_lapsed())
    };
    assert_eq!(
        [
            is_paused(None, 100_000),
            is_paused(Some(MINUTE * 5), 4),
            is_paused(Some(MINUTE * 5), 5)
        ],
        [(true, false), (true, false), (false, true)]
    );
}

#[test]
fn a_message_counts_as_seen_only_with_its_id_and_every_line() {
    let message = Message {
        body: "one\ntwo \"quoted\"\nthree".into(),
        ..request()
    };
    let whole = crate::text::envelope(&message, None, at(0));
    let json = serde_json::json!({ "body": message.body, "id": message.id }).to_string();
    assert!(is_whole_in(&whole, &message) && is_whole_in(&json, &message));
    for dropped in 0..4 {
        let cut: Vec<&str> = whole
            .lines()
            .enumerate()
            .filter(|(at, _)| *at != dropped)
            .map(|(_, line)| line)
            .collect();
        assert!(!is_whole_in(&cut.join("\n"), &message), "{cut:?}");
    }
}
