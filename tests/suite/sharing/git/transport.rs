//! The user's own git, with the project's settings, over real transports.

use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use crate::sandbox::{Output, Running, Shell, wait_until};
use crate::sharing::harness::{
    Host, Pair, PushCounter, READER, WRITER, automatic_pair, machine, pair,
};

#[test]
fn mail_goes_through_git_daemon_by_way_of_insteadof() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let daemon = format!(
        "git daemon --listen=127.0.0.1 --port={port} --export-all --enable=receive-pack \
         --base-path=.."
    );
    let _daemon = remote.start(&daemon);
    wait_until("it listens", || {
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    for machine in [&here, &there] {
        machine.ok(&format!(
            "git remote set-url origin team:remote.git && \
             git config url.git://127.0.0.1:{port}/.insteadOf team:"
        ));
        machine.ok("msg init --remote origin --plain");
    }
    here.ok("msg send bob hi --sync");
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["hi"]);
}

#[test]
fn the_projects_ssh_command_is_used() {
    let Pair { here, there, .. } = pair();
    // This script stands in for ssh. It runs locally what ssh would run on the host.
    here.write_script(
        "../ssh",
        "#!/bin/sh\nfor last; do :; done\nexec sh -c \"$last\"\n",
    );
    here.ok("git config core.sshCommand \"$PWD/../ssh\" && git config ssh.variant simple");
    here.ok("git remote set-url origin \"host.invalid:$PWD/../remote.git\"");
    here.ok("msg init --remote origin --plain && msg send bob hi --sync");
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["hi"]);
}

#[test]
fn a_silent_remote_is_given_up_on() {
    let Pair { here, .. } = pair();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    here.ok(&format!(
        "git remote set-url origin git://{}/x && msg config sync.timeout 1s && \
         msg config sync.remote origin",
        silent.local_addr().unwrap()
    ));
    here.run("msg send bob hi --sync")
        .exits(1)
        .stderr_has("no answer");
    assert_eq!(here.pending("bob"), ["hi"]);
}

/// Answers each request with a 401 until the command ends. Returns the command's output, and the
/// headers of all its requests.
fn refuse_logins(server: &tiny_http::Server, mut command: Running) -> (Output, String) {
    let mut headers = String::new();
    while command.is_running() {
        let Some(request) = server.recv_timeout(Duration::from_millis(20)).unwrap() else {
            continue;
        };
        for header in request.headers() {
            headers += &format!("{header}\n");
        }

        let challenge: tiny_http::Header = "WWW-Authenticate: Basic realm=x".parse().unwrap();
        let refusal = tiny_http::Response::empty(401).with_header(challenge);
        request.respond(refusal).unwrap();
    }
    (command.finish(), headers)
}

#[test]
fn a_refused_login_never_prompts_and_gets_the_projects_headers_and_credentials() {
    let Pair { here, .. } = pair();
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    here.ok(&format!(
        "git remote set-url origin http://{}/x && git config http.extraHeader 'X-Team: blue'",
        server.server_addr()
    ));
    here.ok("msg config sync.remote origin");
    let (output, headers) = refuse_logins(&server, here.start("msg send bob hi --sync"));
    output.exits(1).stderr_has("terminal prompts disabled");
    assert!(headers.contains("X-Team: blue"), "{headers}");

    here.ok("git config credential.helper '!f() { echo username=u; echo password=p; }; f'");
    let (output, headers) = refuse_logins(&server, here.start("msg sync"));
    output.fails("Authentication failed");
    assert!(headers.contains("Basic dTpw"), "{headers}");
}

/// A clone of the host, whose own settings have no login.
fn clone_of(host: &Host, remote: &Shell, name: &str) -> Shell {
    remote.ok(&format!(
        "git -c 'http.extraHeader=Authorization: {WRITER}' clone -q --depth 1 {} ../{name}",
        host.url
    ));
    remote.at(&format!("../{name}"))
}

#[test]
fn a_token_is_found_wherever_the_users_git_finds_it_and_is_sent_once() {
    let Pair { remote, there, .. } = pair();
    let host = Host::start(&remote);
    remote.write(
        "../token",
        format!("[http]\n\textraHeader = Authorization: {WRITER}\n"),
    );
    let ways = [
        // As actions/checkout 6 keeps it.
        "git config includeIf.gitdir:$PWD/.git.path $PWD/../token",
        "git config --global includeIf.gitdir:$PWD/.git.path $PWD/../token",
        "git config includeIf.onbranch:main.path $PWD/../token",
        "git config include.path ../../token",
        "git config extensions.worktreeConfig true && \
         git config --worktree include.path $PWD/../token",
        "git config --global include.path $PWD/../token",
    ];
    for (n, way) in ways.iter().enumerate() {
        let clone = clone_of(&host, &remote, &format!("c{n}"));
        clone.ok(&format!(
            "{way} && git push -q && msg init && msg send bob 'by way {n}' --sync"
        ));
        assert_eq!(
            clone
                .run(&format!("grep -rl '{WRITER}' .git/agent-mail"))
                .stdout,
            ""
        );
    }
    there.ok("msg sync");
    assert_eq!(there.pending("bob").len(), ways.len());
}

#[test]
fn a_linked_worktrees_own_settings_are_used() {
    let Pair { remote, .. } = pair();
    let host = Host::start(&remote);
    clone_of(&host, &remote, "main")
        .ok("git config extensions.worktreeConfig true && git worktree add -q ../side");
    let side = remote.at("../side");
    side.ok(&format!(
        "git config --worktree http.extraHeader 'Authorization: {WRITER}'"
    ));
    side.ok("msg init && msg send bob hi --sync");
    remote.run("git log agent-mail").ok().stdout_has("bob: hi");
}

#[test]
fn a_command_runs_the_users_askpass_program_and_the_worker_does_not() {
    let Pair { remote, .. } = pair();
    let host = Host::start(&remote);
    let clone = clone_of(&host, &remote, "clone");
    clone.write_script(
        "../ask",
        "#!/bin/sh\necho >>$0.log\ncase $1 in User*) echo writer ;; *) echo secret ;; esac\n",
    );
    let ask = clone.path("../ask").display().to_string();
    let clone = clone
        .with_env("GIT_ASKPASS", &ask)
        .with_env("SSH_ASKPASS", &ask)
        .with_env("DISPLAY", ":9");
    clone.ok(&format!(
        "git config core.askPass {ask} && msg init --remote origin && msg send bob hi --sync"
    ));
    clone.ok("rm ../ask.log && msg config sync.auto true");
    let alice = clone.session("alice");
    alice.send("bob more");
    wait_until("a hook says that it failed", || {
        alice.prompt().system_message.contains("cannot be synced")
    });
    assert!(!clone.path("../ask.log").exists());
}

#[test]
fn a_403_is_reported_after_one_try_and_does_not_keep_mail_from_coming() {
    let Pair { remote, here, .. } = pair();
    let host = Host::start(&remote);
    let clone = clone_of(&host, &remote, "clone");
    clone.ok(&format!(
        "git config http.extraHeader 'Authorization: {READER}' && msg init"
    ));
    let before = host.refusals();
    clone
        .run("msg send bob hi --sync")
        .exits(1)
        .stderr_has("Write access is not granted");
    assert_eq!(host.refusals(), before + 1);

    // After this many failures, the next automatic push is minutes away.
    clone.ok("for n in 1 2 3 4 5 6 7 8; do ! msg sync; done && msg config sync.auto true");
    let _carol = clone.session("carol");
    here.ok("msg send carol --new news --sync");
    here.fast_forward_until("it comes", || clone.pending("carol") == ["news"]);
    clone.run("msg doctor").exits(1).stdout_has("403");
}

#[test]
fn a_ref_that_is_in_the_way_is_named_after_one_try() {
    let remote = Shell::remote();
    remote.ok("git branch agent-mail/setup main");
    let clone = machine(&remote, "here");
    let pushes = PushCounter::start(&clone);
    clone
        .run("msg send bob --new hi && msg sync")
        .fails("refs/heads/agent-mail/setup");
    assert_eq!(pushes.count(), 1);
}

#[test]
fn a_project_that_git_will_not_read_gives_gits_reason_and_one_that_is_allowed_syncs() {
    let Pair { remote, here, .. } = pair();
    // Git's own tests make it take every repository for another user's in this way.
    let here = here.with_env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    here.run("msg send bob hi && msg sync")
        .fails("safe.directory");
    here.ok("git config --global safe.directory $PWD && \
         git config --global --add safe.directory $(git config -f .git/config remote.origin.url)");
    here.ok(&format!(
        "git config --global --add safe.directory {} && git push -q && msg sync",
        remote.dir.display()
    ));
    remote.run("git log agent-mail").ok().stdout_has("bob: hi");
}

#[test]
fn a_remote_that_is_known_to_hang_is_not_tried_by_commands_that_can_do_without() {
    let Pair { here, .. } = automatic_pair();
    here.ok("git config remote.origin.uploadpack 'echo $AGENT_MAIL_NAME >>../tries; sleep 20; :'");
    here.run("msg config sync.timeout 1s && msg sync")
        .fails("no answer");

    // The worker does try the remote, and has the environment of the command that starts it. The
    // session keeps this worker running, so that the caller starts none.
    let _alice = here.session("alice");
    here.send("bob first");
    wait_until("the worker runs", || here.has_worker());
    wait_until("a try is recorded", || here.path("../tries").exists());

    let caller = here.named("caller");
    caller
        .run("msg send bob hi")
        .ok()
        .stderr_has("not yet pushed");
    caller.run("msg send bobb hi").fails("no agent is named");
    caller.ok("msg signal bob pause && msg inbox && msg who");
    assert!(!here.read("../tries").contains("caller"));
}

#[test]
fn the_worker_pushes_mail_that_a_command_left_because_the_remote_had_hung() {
    let Pair { remote, here, .. } = automatic_pair();
    here.ok(
        "git config remote.origin.uploadpack 'sleep 20; :' && msg config sync.timeout 1s && \
         ! msg sync",
    );
    here.ok(
        "git config --unset remote.origin.uploadpack && msg config sync.timeout 30s && \
         msg send bob hi",
    );
    here.fast_forward_until("it is pushed", || {
        remote.ok("git log agent-mail").contains("bob: hi")
    });
}
