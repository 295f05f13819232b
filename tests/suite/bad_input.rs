//! Errors name the cause and the next step, and nothing is half sent.

use crate::sandbox::Shell;

#[test]
fn a_bad_send_sends_nothing() {
    let project = Shell::project();
    let history = || project.ok("git -C .agent-mail rev-parse HEAD");
    let before = history();
    project
        .run("msg send bob,alcie hi")
        .fails("no agent is named \"alcie\"")
        .stderr_has("did you mean \"alice\"");
    project
        .run("msg send bob,../x hi")
        .fails("not a valid name");
    project
        .run("msg send bob, alice hi")
        .fails("end in a comma");
    project
        .run("msg ask bob hi --as bob")
        .fails("cannot answer while it waits");
    project
        .run("msg send bob --data null")
        .fails("the body is empty");
    let costly_glob = format!("'{}{}'", "{a,b}".repeat(5), "*".repeat(220));
    project
        .run(&format!("msg reserve {costly_glob}x {costly_glob}y"))
        .fails("too long in all");
    project.run("msg send bob ''").fails("the body is empty");
    project
        .run_with_stdin("msg send bob", " \n")
        .fails("the body is empty");
    project
        .run_with_stdin("msg send bob", "x".repeat((1 << 20) + 1))
        .fails("over the limit of 1 MiB");
    project
        .run("yes | msg send bob")
        .fails("over the limit of 1 MiB");
    project
        .run_with_stdin("msg send bob", *b"\xff\x00\x80")
        .fails("stdin is not UTF-8 text");
    project
        .run("msg send bob --file missing.txt")
        .fails("missing.txt");
    project.run("msg send bob --file .").fails("cannot read");
    project
        .run("msg send bob hi --data '{oops'")
        .fails("not JSON");
    project
        .run(&format!(
            "msg send bob hi --data '{}{}'",
            "[".repeat(33),
            "]".repeat(33)
        ))
        .fails("nests deeper");
    project
        .run(&format!("msg send bob hi -s {}", "s".repeat(257)))
        .fails("one line");
    project
        .run("msg send bob hi --ttl soon")
        .exits(2)
        .stderr_has("10m");
    project
        .run("msg send bob hi --type letter")
        .exits(2)
        .stderr_has("notification");
    project
        .run("msg send bob hi --as ../x")
        .exits(2)
        .stderr_has("not a valid name");
    project
        .run("AGENT_MAIL_NAME=../x msg send bob hi")
        .fails("AGENT_MAIL_NAME");
    let many: Vec<String> = (0..1001).map(|n| format!("n{n}")).collect();
    project
        .run(&format!("msg send --new {} hi", many.join(",")))
        .fails("1000 recipients");
    assert_eq!(history(), before);
}

#[test]
fn an_id_must_name_one_message() {
    let project = Shell::project();
    project.run("msg show zzzz").fails("no message has the id");
    project
        .run("msg reply '' hi")
        .fails("no message has the id");
    // An id has 32 possible first characters, so two of these ids must start alike.
    let ids: Vec<String> = (0..33).map(|_| project.send("bob hi")).collect();
    let shared = ids
        .iter()
        .map(|id| &id[..1])
        .find(|first| ids.iter().filter(|id| id.starts_with(first)).count() > 1);
    project
        .run(&format!("msg show {}", shared.unwrap()))
        .fails("fits several");
}

#[test]
fn a_disk_that_takes_no_more_fails_the_send_and_nothing_else() {
    let project = Shell::project();
    project.ok("msg send bob first");
    project
        .run_with_stdin("ulimit -f 200; msg send bob", "x".repeat(900_000))
        .fails("cannot write")
        .stderr_has("free some disk space");
    project.ok("msg send bob second");
    assert_eq!(project.pending("bob"), ["first", "second"]);
    project.assert_healthy();
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn a_body_reads_the_same_with_crlf_a_byte_order_mark_or_utf16() {
    let project = Shell::project();
    let clean = "café 日本 🎉\nline two\n";
    let crlf = clean.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    for saved in [
        crlf.clone().into_bytes(),
        marked.clone().into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
    ] {
        project.write("body.txt", &saved);
        assert_eq!(project.json("send bob --file body.txt")["body"], clean);
        assert_eq!(project.json("send bob < body.txt")["body"], clean);
    }
}

#[test]
fn the_largest_body_arrives_whole() {
    let project = Shell::project();
    let bob = project.session("bob");
    let body = "é\u{1}x".repeat((1 << 20) / 4);
    let id = project
        .run_with_stdin("msg send bob --json", body.clone())
        .ok()
        .json()["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let context = bob.prompt().context;
    assert!(context.encode_utf16().count() <= 10_000);
    assert!(context.contains(&format!("msg show {}", &id[..8])));
    assert!(project.json(&format!("show {id}"))["body"] == body);
}

#[test]
fn text_that_looks_like_flags_is_still_text() {
    let project = Shell::project();
    assert_eq!(
        project.json("send bob '- fix the tests'")["body"],
        "- fix the tests"
    );
    assert_eq!(project.json("send bob -- --force")["body"], "--force");
    assert_eq!(project.json("send --to bob --message -1")["body"], "-1");
}

#[test]
fn a_terminal_is_told_what_send_waits_for() {
    let project = Shell::project();
    project
        .on_terminal("msg send bob", "typed\n\x04")
        .ok()
        .stdout_has("waiting for the text");
    assert_eq!(project.pending("bob"), ["typed\n"]);
}

#[test]
fn stdin_that_is_not_read_gets_a_note() {
    Shell::project()
        .run("msg send bob hi < README")
        .ok()
        .stderr_has("stdin was not read");
}

#[test]
fn text_in_another_encoding_is_refused_with_a_hint() {
    let project = Shell::project();
    let windows_1252: &[u8] = b"caf\xe9 \x93ok\x94 \x9f \xc3\xa9";
    let utf16_without_a_mark: &[u8] = b"o\0k\0\n\0";
    for saved in [windows_1252, utf16_without_a_mark] {
        project.write("body.txt", saved);
        for command in ["msg send bob --file body.txt", "msg send bob < body.txt"] {
            project
                .run(command)
                .fails("is not UTF-8 text")
                .stderr_has("convert it to UTF-8, or send it with --attach");
        }
    }
    assert!(project.pending("bob").is_empty());
}

#[test]
fn a_word_that_could_be_a_flag_with_its_value_is_not_guessed_at() {
    let project = Shell::project();
    for words in [
        "-m'hello world'",
        "-s'Fix the build' text",
        "-f'my notes.txt'",
    ] {
        project
            .run(&format!("msg send bob {words}"))
            .exits(2)
            .stderr_has("could be text or the flag");
    }
    project.ok(
        "msg send bob -- '-make it so' && msg send bob -m '-so be it' && \
         msg send bob '- fix the tests'",
    );
    assert_eq!(
        project.pending("bob"),
        ["-make it so", "-so be it", "- fix the tests"]
    );
}
