//! Strangers cannot read shared mail unless the user says so.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::readable::{ever_had, still_has};
use crate::sandbox::{DAY, Shell, wait_until};
use crate::sharing::harness::{Host, SEALED_BRANCH, WRITER, refs};

/// A clone that is logged in to the host, and syncs only on request.
fn clone_of(host: &Host, remote: &Shell, name: &str) -> Shell {
    let clone = remote.clone_as(name);
    clone.ok(&format!(
        "git remote set-url origin {} && git config http.extraHeader 'Authorization: {WRITER}' && \
         msg config --user sync.auto false",
        host.url
    ));
    clone
}

fn is_sealed(remote: &Shell) -> bool {
    !refs(remote, &format!("refs/heads/{SEALED_BRANCH}")).is_empty()
}

#[test]
fn sharing_at_a_public_remote_begins_sealed_and_no_other_route_is_open() {
    let remote = Shell::remote();
    let host = Host::start(&remote);
    host.set_public(true);
    let clone = clone_of(&host, &remote, "clone");
    clone.ok("msg init && msg send bob --new marmalade");

    clone
        .run("msg commit")
        .fails("is public")
        .stderr_has("msg init --track --plain");
    clone.run("msg init --track").fails("is public");
    clone
        .run("msg config sync.remote origin && msg sync")
        .fails("is public");

    clone
        .run("msg init --remote origin")
        .ok()
        .stderr_has("is public")
        .stderr_has("msg trust approve")
        .stdout_has("encrypted, through origin");
    clone.run("msg init --plain").fails("encrypted for good");
    assert!(is_sealed(&remote));
    assert!(!ever_had(&remote, "marmalade"));
}

/// If the look used any of these logins, the host would let it read, and so seem to be public.
#[test]
fn a_private_remote_needs_no_approvals_wherever_the_user_keeps_a_login() {
    let remote = Shell::remote();
    let host = Host::start(&remote);
    let clone = remote.clone_as("clone");
    let with_login = host.url.replace("://", "://writer:secret@");
    let helper = "!f() { echo username=writer; echo password=secret; }; f";
    clone.write("../home/.netrc", "default login writer password secret\n");
    clone.write_script(
        "../ask",
        "#!/bin/sh\ncase $1 in User*) echo writer ;; *) echo secret ;; esac\n",
    );
    clone.ok(&format!(
        "git remote set-url origin {with_login} && \
         git config --global credential.helper '{helper}' && \
         git config --global url.{with_login}.insteadOf {}",
        host.url
    ));
    let clone = clone
        .with_env("GIT_ASKPASS", clone.path("../ask").to_str().unwrap())
        .with_env(
            "GIT_CONFIG_PARAMETERS",
            &format!("'credential.helper={helper}'"),
        );

    clone.ok("msg init --remote origin && msg send bob --new marmalade --sync");

    assert!(!is_sealed(&remote));
    assert!(ever_had(&remote, "marmalade"));
}

#[test]
fn a_team_whose_remote_turns_public_stops_on_every_route_until_its_person_chooses() {
    let remote = Shell::remote();
    let host = Host::start(&remote);
    let clone = clone_of(&host, &remote, "clone");
    clone.ok("msg init --remote origin && msg join alice && msg join bob && msg sync");
    let doomed = clone.send("bob doomed --sync");

    host.set_public(true);
    clone.pass_time(DAY);
    clone
        .run("msg send bob marmalade --sync")
        .exits(1)
        .stderr_has("is public")
        .stderr_has("msg init --encrypt");
    clone
        .run("git commit -q --allow-empty -m work && git push -q")
        .ok()
        .stderr_has("is public");
    clone.run("msg commit").fails("is public");
    clone.ok("msg assign alice,bob --one job --as lead");
    clone.run("msg inbox --as alice");
    assert!(still_has(&remote, "doomed"));
    clone
        .on_terminal(&format!("msg purge --yes {doomed}"), "")
        .ok();
    assert!(!still_has(&remote, "doomed"));
    assert!(!ever_had(&clone.at(".agent-mail"), "doomed"));
    clone.run("msg sync").fails("is public");
    clone.run("msg doctor").exits(1).stdout_has("is public");

    let job = clone_of(&host, &remote, "job");
    let ci_send = "msg send bob quince --as ci --remote origin";
    job.run(ci_send).fails("is public").stderr_has("--plain");

    let web = remote.at("../web");
    let link = format!(
        "msg link api {}",
        host.url.replace("://", "://writer:secret@")
    );
    web.run(&format!(
        "git init -q && msg init && {link} && msg send bob@api damson --sync"
    ))
    .exits(1)
    .stderr_has("`msg link` with the same URL and `--plain`");

    let words = ["marmalade", "quince", "damson"];
    assert_eq!(words.map(|word| ever_had(&remote, word)), [false; 3]);

    clone.ok("msg init --plain");
    job.ok(&format!("{ci_send} --plain"));
    web.ok(&format!("{link} --plain && msg sync"));
    assert_eq!(words.map(|word| ever_had(&remote, word)), [true; 3]);
    assert!(!still_has(&remote, "doomed"));
}

#[test]
fn mail_is_not_committed_on_a_branch_that_leads_to_a_public_remote_of_any_name() {
    let remote = Shell::remote();
    let host = Host::start(&remote);
    host.set_public(true);
    let clone = clone_of(&host, &remote, "clone");
    clone.ok("git remote rename origin github");
    clone.run("msg init --track").fails("is public");

    clone.ok("git init -q --bare ../private.git && git remote add origin ../private.git");
    clone.run("msg init --track").fails("is public");

    // A branch with no upstream may be pushed anywhere.
    clone.ok("git switch -qc topic");
    clone.run("msg init --track").fails("remote.pushDefault");
    clone.ok("git config remote.pushDefault origin && msg init --track && msg send bob --new one");
    assert!(still_has(&clone, "bob: one"));

    clone.ok("git config branch.topic.pushRemote github");
    clone
        .run("msg send bob --new marmalade")
        .ok()
        .stderr_has("is public");
    assert!(!ever_had(&clone, "marmalade"));

    clone.ok("git remote remove origin && msg uninstall && msg init --track --plain && msg commit");
    assert!(still_has(&clone, "marmalade"));
    assert!(clone.ok("msg config sync.remote").contains("github"));
}

#[test]
fn the_worker_tells_the_person_of_a_public_remote_and_goes_on_once_it_is_private() {
    let remote = Shell::remote();
    let host = Host::start(&remote);
    let clone = clone_of(&host, &remote, "clone");
    clone.ok("msg init --remote origin && msg join bob && msg sync");
    host.set_public(true);
    clone.pass_time(DAY);

    clone.ok("msg config sync.auto true");
    let alice = clone.session("alice");
    alice.send("carol --new marmalade");
    clone.fast_forward_until("a hook tells the person", || {
        alice.prompt().system_message.contains("is public")
    });
    assert!(!ever_had(&remote, "marmalade"));

    host.set_public(false);
    clone.ok("msg sync");
    assert!(ever_had(&remote, "marmalade"));
}

/// Runs a script while a proxy refuses every tunnel. Returns the script's stderr, and the requests.
fn run_behind_proxy(shell: &Shell, script: &str) -> (String, String) {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    let address = format!("http://pat:secret@{}", proxy.local_addr().unwrap());
    let mut running = shell.with_env("https_proxy", &address).start(script);

    let mut requests = String::new();
    wait_until("the script ends", || {
        if let Ok((mut stream, _)) = proxy.accept() {
            stream.set_nonblocking(false).unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            requests.extend(lines.take_while(|line| !line.is_empty()));
            stream.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").unwrap();
        }
        !running.is_running()
    });
    (running.finish().ok().stderr, requests)
}

#[test]
fn an_ssh_host_that_gives_no_answer_over_https_gets_sealed_mail_unless_a_team_is_there() {
    let remote = Shell::remote();
    remote.ok("git clone -q --bare . ../new.git");
    let team = remote.clone_as("team");
    team.ok("msg init --remote origin && msg join bob && msg sync");

    let clone = remote.clone_as("clone");
    clone.write_script(
        "../ssh",
        "#!/bin/sh\nfor last; do :; done\nexec sh -c \"$last\"\n",
    );
    clone.ok(
        "git config core.sshCommand $PWD/../ssh && git config ssh.variant simple && \
         git remote set-url origin git@host.invalid:$PWD/../remote.git && \
         git remote add new git@host.invalid:$PWD/../new.git && msg config --user sync.auto false",
    );

    let (_, requests) = run_behind_proxy(&clone, "msg init && msg send bob marmalade --sync");
    assert_eq!(requests.matches("CONNECT host.invalid:443").count(), 1);
    assert!(!requests.contains("Authorization"), "{requests}");
    assert!(ever_had(&remote, "marmalade"));

    let (notes, _) = run_behind_proxy(&clone, "msg init --remote new");
    assert!(notes.contains("may be public"), "{notes}");
    let new = remote.at("../new.git");
    assert!(is_sealed(&new));
    assert!(!ever_had(&new, "marmalade"));
}
