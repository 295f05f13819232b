//! The user's own git, with the project's settings, over real transports.

use std::net::{TcpListener, TcpStream};

use super::{git_hook, pair};
use crate::sandbox::until;

#[test]
fn mail_goes_through_git_daemon_by_way_of_insteadof() {
    let (remote, here, there) = pair();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let daemon =
        format!("git daemon --listen=127.0.0.1 --port={port} --export-all --enable=receive-pack --base-path=..");
    let _daemon = remote.start(&daemon);
    until("it listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    for machine in [&here, &there] {
        machine.ok(&format!(
            "git remote set-url origin team:remote.git && git config url.git://127.0.0.1:{port}/.insteadOf team:"
        ));
    }
    here.ok("msg send bob hi --sync");
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["hi"]);
}

#[test]
fn the_projects_ssh_command_is_used() {
    let (_remote, here, there) = pair();
    // It stands in for ssh, and runs here what ssh would run on the host.
    git_hook(&here, "../ssh", "#!/bin/sh\nfor last; do :; done\nexec sh -c \"$last\"\n");
    here.ok("git config core.sshCommand \"$PWD/../ssh\" && git config ssh.variant simple");
    here.ok("git remote set-url origin \"host.invalid:$PWD/../remote.git\" && msg send bob hi --sync");
    there.ok("msg sync");
    assert_eq!(there.pending("bob"), ["hi"]);
}

#[test]
fn a_silent_remote_is_given_up_on() {
    let (_remote, here, _there) = pair();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    here.ok(&format!(
        "git remote set-url origin git://{}/x && msg config sync.timeout 1s",
        silent.local_addr().unwrap()
    ));
    here.run("msg send bob hi --sync").exits(1).says("no answer");
    assert_eq!(here.pending("bob"), ["hi"]);
}

#[test]
fn a_refused_login_never_prompts_and_gets_the_projects_headers_and_credentials() {
    let (_remote, here, _there) = pair();
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    here.ok(&format!(
        "git remote set-url origin http://{}/x && git config http.extraHeader 'X-Team: blue'",
        server.server_addr()
    ));
    let refuse_all = |script: &str| {
        let (mut running, mut headers) = (here.start(script), String::new());
        while running.is_running() {
            if let Some(request) = server.recv_timeout(std::time::Duration::from_millis(20)).unwrap() {
                headers.extend(request.headers().iter().map(|header| format!("{header}\n")));
                let challenge: tiny_http::Header = "WWW-Authenticate: Basic realm=x".parse().unwrap();
                request.respond(tiny_http::Response::empty(401).with_header(challenge)).unwrap();
            }
        }
        (running.finish(), headers)
    };
    let (ran, headers) = refuse_all("msg send bob hi --sync");
    ran.exits(1).says("terminal prompts disabled");
    assert!(headers.contains("X-Team: blue"), "{headers}");

    here.ok("git config credential.helper '!f() { echo username=u; echo password=p; }; f'");
    let (ran, headers) = refuse_all("msg sync");
    ran.fails("Authentication failed");
    assert!(headers.contains("Basic dTpw"), "{headers}");
}
