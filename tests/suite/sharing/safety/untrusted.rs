//! Events from a remote may be malformed, forged, huge, or from a later version. None of them may
//! harm other mail.

use std::io::Write;

use serde_json::json;

use crate::sandbox::pluck;
use crate::sharing::harness::{EventFile, Pair, event, pair, path_of, plant, plant_events};

#[test]
fn what_is_not_a_valid_event_is_reported_and_passed_over() {
    for branch in ["agent-mail", "main"] {
        let Pair {
            remote,
            here,
            there,
        } = pair();
        plant(&remote, branch, |folder| {
            let good = event(json!({}));
            good.write_to(folder);

            let forged = good.text.replace("fine", "forged");
            folder.write(&path_of("2026-03-04T05:06:07", &forged), forged);
            folder.write(&path_of("2026-03-04T05:06:07", "{"), "{");
            let misplaced = event(json!({ "body": "misplaced" }));
            folder.write(&path_of("2026-03-04T05:06:08", "x"), misplaced.text);
            event(json!({ "padding": "x".repeat(9 << 20) })).write_to(folder);
            folder.write("events/2026-04", "a file where a directory should be");
            folder.write("events/$(touch x)\n\x1b[2J/a.json", "a strange path");
            let link = event(json!({ "body": "linked" })).path;
            folder.ok(&format!(
                "ln -s '{}' {link} && ln -s '{0}' events/2026-05",
                folder.home().display()
            ));
        });
        let home = there.ok("find ~ | sort");
        there.ok("git pull -q");
        assert_eq!(there.pending("bob"), ["fine"], "{branch}");
        let report = there.ok("msg doctor");
        assert_eq!(
            report.matches("passed over").count(),
            8,
            "{branch}: {report}"
        );
        assert!(!report.contains('\x1b'));
        assert_eq!(there.ok("find ~ | sort"), home);

        there.ok("msg send alice 'still works' && msg sync");
        here.ok("msg sync");
        assert_eq!(here.pending("alice"), ["still works"]);
        assert_eq!(here.pending("bob"), ["fine"]);
        here.assert_healthy();
    }
}

#[test]
fn a_long_history_is_joined_whole_and_a_forgery_deep_in_it_is_still_caught() {
    for is_forged in [false, true] {
        let Pair { remote, .. } = pair();
        let mut stream = String::new();
        for n in 0..450 {
            let time = format!("2026-03-04T05:{:02}:{:02}.000Z", n / 60, n % 60);
            let text = event(json!({ "time": time, "clock": n })).text;
            let text = if is_forged && n == 300 {
                text.replace("fine", "forged")
            } else {
                text
            };
            let from = if n == 0 {
                "from refs/heads/agent-mail^0\n"
            } else {
                ""
            };
            stream += &format!(
                "commit refs/heads/agent-mail\ncommitter x <x@x> {n} +0000\ndata 0\n{from}"
            );
            stream += &format!(
                "M 644 inline {}\ndata {}\n{text}",
                path_of(&time, &text),
                text.len()
            );
        }
        remote
            .run_with_stdin("git fast-import --quiet", stream)
            .ok();
        let fresh = remote.clone_as("fresh");
        fresh.ok(
            "msg init && git remote remove origin && git gc -q --prune=now && \
             msg config sync.remote ''",
        );
        assert_eq!(
            fresh.pending("bob"),
            vec!["fine"; 450 - usize::from(is_forged)]
        );
        assert!(
            fresh
                .ok("git -C .agent-mail log --raw --format=%H")
                .matches(".json")
                .count()
                >= 450
        );
        fresh.assert_healthy();
    }
}

#[test]
fn what_a_later_version_wrote_is_kept_and_only_what_cannot_be_honoured_is_held() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let events = [
        json!({ "body": "new member", "colour": "red" }),
        json!({ "kind": "waved" }),
        json!({ "body": "needs more", "requires": ["encryption"] }),
        json!({ "body": "new format", "format": 2 }),
        json!({ "body": "posing", "by": "system" }),
        json!({ "body": "escaping", "to": ["../../x"] }),
    ]
    .map(event);
    plant_events(&remote, &events);
    there
        .on_terminal("msg sync", "")
        .ok()
        .stdout_has("needs an upgrade");
    assert_eq!(there.pending("bob"), ["new member"]);
    there
        .run("msg doctor")
        .ok()
        .stdout_has("requires the feature \"encryption\"")
        .stdout_has("format 2");

    remote.ok("git branch -qD agent-mail");
    there.ok("msg sync");
    here.ok("msg sync");
    for EventFile { path, text } in events {
        assert_eq!(
            here.ok(&format!("git -C .agent-mail show HEAD:{path}")),
            text
        );
    }
}

#[test]
fn a_wrong_clock_neither_puts_a_reply_first_nor_loses_mail() {
    let Pair { remote, there, .. } = pair();
    let future = event(json!({
        "body": "future",
        "time": "2099-01-01T00:00:00.000Z",
        "clock": 4_070_908_800_000_000i64,
    }));
    let past = event(json!({
        "body": "past",
        "time": "1971-01-01T00:00:00.000Z",
        "clock": 31_536_000_000_000i64,
    }));
    plant_events(&remote, &[future, past]);
    there.ok("msg sync && msg gc");
    assert_eq!(there.pending("bob"), ["past", "future"]);
    let id = pluck(&there.json("inbox --as bob"), "id").remove(1);
    there.ok(&format!("msg reply {id} answer --as bob"));
    assert_eq!(
        pluck(&there.json(&format!("thread {id}")), "body"),
        ["future", "answer"]
    );
    there
        .run("msg doctor")
        .ok()
        .stdout_has("elsewhere wrote an event that is dated");
}

#[test]
#[ignore = "slow; scripts/slow-tests.sh runs it"]
fn a_blob_of_a_gibibyte_is_refused_in_bounded_memory() {
    let Pair { remote, there, .. } = pair();
    let EventFile { path: good, text } = event(json!({}));
    let mut import = remote.command("git");
    import.args([
        "-c",
        "core.compression=1",
        "fast-import",
        "--quiet",
        "--big-file-threshold=1m",
    ]);
    let mut import = import.stdin(std::process::Stdio::piped()).spawn().unwrap();
    let mut stream = import.stdin.take().unwrap();
    let start = "commit refs/heads/agent-mail\ncommitter x <x@x> 0 +0000\ndata 0\n\
         from refs/heads/agent-mail^0\n";
    write!(
        stream,
        "{start}M 644 inline {good}\ndata {}\n{text}",
        text.len()
    )
    .unwrap();
    write!(
        stream,
        "M 644 inline {}\ndata {}\n",
        path_of("2026-03-04T05:06:07", "huge"),
        1 << 30
    )
    .unwrap();
    for _ in 0..1024 {
        stream.write_all(&[0; 1 << 20]).unwrap();
    }
    drop(stream);
    assert!(import.wait().unwrap().success());

    there
        .run("ulimit -d 400000; msg sync")
        .ok()
        .stderr_has("passed over 1 invalid file");
    assert_eq!(there.pending("bob"), ["fine"]);
}

#[test]
fn an_absurd_clock_does_not_stop_ours() {
    let Pair { remote, there, .. } = pair();
    let near = chrono::Utc::now().timestamp_micros() + (1 << 58) - 1;
    let events = [near, (1 << 61) - 1, 1 << 62]
        .map(|clock| event(json!({ "clock": clock, "to": ["nobody"] })));
    plant_events(&remote, &events);
    there.ok("msg sync");
    let mut clocks = Vec::new();
    for _ in 0..3 {
        clocks.push(there.json("send bob hi")["clock"].as_i64().unwrap());
    }
    assert!(near < clocks[0], "{clocks:?}");
    assert!(clocks[0] < clocks[1], "{clocks:?}");
    assert!(clocks[1] < clocks[2], "{clocks:?}");
}

#[test]
fn a_commit_that_cannot_be_read_gets_an_error_whose_remedy_works() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let commit =
        "printf 'tree %s\\nparent %s\\n\\nx\\n' $(git rev-parse 'agent-mail^{tree}' agent-mail)";
    remote.ok(&format!(
        "git update-ref refs/heads/agent-mail $({commit} | \
         git hash-object -w -t commit --literally --stdin)"
    ));
    here.run("msg send bob hi && msg sync")
        .fails("cannot be read")
        .stderr_has("git push origin :refs/heads/agent-mail");
    here.ok("git push -q origin :refs/heads/agent-mail && msg sync");
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["hi"]);
}

#[test]
fn another_machine_cannot_exempt_an_agent_here_from_the_policy() {
    let Pair { remote, there, .. } = pair();
    let _bob = there.session("bob");
    let bob_is_a_person =
        event(json!({ "kind": "joined", "actor": "bob", "naming": "person", "clock": 1i64 << 55 }));
    plant_events(&remote, &[bob_is_a_person]);
    there.ok("msg sync && msg config policy.default nothing");
    there
        .run("msg send bob hi --as alice")
        .fails("the policy does not let");
}
