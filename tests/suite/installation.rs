//! An installation through upgrades, moves, containers and other users.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Place, bin_dir, each, until};

const SETTINGS: &str = ".claude/settings.local.json";

/// Copies the binaries into a folder.
fn install(place: &Place, folder: &str) {
    let from = bin_dir().display();
    place.ok(&format!(
        "mkdir -p {folder} && for it in msg hook-prompt msg-server; do cp '{from}'/$it {folder}/new && mv {folder}/new {folder}/$it; done"
    ));
}

/// The same place, where only this folder has our binaries.
fn using(place: &Place, folder: &str) -> Place {
    let others = place
        .ok("printf %s \"$PATH\"")
        .split_once(':')
        .unwrap()
        .1
        .to_owned();
    let others: Vec<&str> = others
        .split(':')
        .filter(|it| !place.path(it).join("hook-prompt").exists())
        .collect();
    place.with_env(
        "PATH",
        &format!("{}:{}", place.at(folder).dir.display(), others.join(":")),
    )
}

/// Runs the prompt hook as a client would, from what its settings say.
fn prompt(place: &Place, name: &str) -> String {
    let settings: Value = serde_json::from_str(&place.read(SETTINGS)).unwrap();
    let hook = &settings["hooks"]["UserPromptSubmit"][0]["hooks"][0];
    let command = hook["command"].as_str().unwrap();
    let script = if hook["args"].is_array() {
        format!("'{command}'")
    } else {
        command.to_owned()
    };
    place.named(name).feed(&script, "{}").ok().stdout
}

#[test]
fn hooks_and_a_running_wait_survive_a_package_managers_upgrade() {
    let remote = Place::remote();
    let (ours, theirs) = (remote.clone_as("ours"), remote.clone_as("theirs"));
    install(&ours, "../pkg/1");
    let link = |version| {
        ours.ok(&format!(
            "mkdir -p ../bin && cd ../bin && ln -sf ../pkg/{version}/* ."
        ))
    };
    link(1);
    let ours = using(&ours, "../bin");
    ours.ok("msg init --remote origin && msg join alice && msg join bob && msg sync");
    theirs.ok("msg init");
    let watching = ours.start("msg inbox --watch --as alice");
    ours.send("alice before");
    until("it watches", || watching.stdout().contains("before"));

    install(&ours, "../pkg/2");
    link(2);
    ours.ok("rm -r ../pkg/1");
    theirs.send("alice,bob 'after the upgrade'");

    until("it still hears the remote", || {
        watching.stdout().contains("after the upgrade")
    });
    assert!(prompt(&ours, "bob").contains("after the upgrade"));
    ours.run("msg init").ok().prints("Already set up");
    ours.assert_healthy();
}

#[test]
fn the_worker_hands_over_to_a_new_binary() {
    let project = Place::remote().clone_as("ours");
    install(&project, "../bin");
    let project = using(&project, "../bin");
    project.ok("msg init --remote origin");
    let _keeps_the_worker = project.session("bob");
    let is_running = || {
        fs::File::open(project.store("local/locks/background"))
            .is_ok_and(|it| it.try_lock().is_err())
    };
    until("the worker runs", is_running);

    let (calls, real) = (project.path("../calls"), bin_dir().join("msg"));
    project.write(
        "../new",
        format!(
            "#!/bin/sh\necho \"$1\" >>'{}'\nexec '{}' \"$@\"\n",
            calls.display(),
            real.display()
        ),
    );
    // It must have taken its first look before the change.
    project.ok("msg join alice && msg sync");
    // An installer may make it runnable only after it is in place.
    project.ok("mv ../new ../bin/msg");
    project.let_worker_go_round();
    project.ok("chmod +x ../bin/msg");

    until("the new one is started", || {
        fs::read_to_string(&calls).is_ok_and(|it| it.contains("--background"))
    });
    until("it runs", is_running);
}

#[test]
fn one_checkout_works_on_a_host_and_in_a_container() {
    let project = Place::repository();
    ["'../my host'", "../box"]
        .iter()
        .for_each(|side| install(&project, side));
    let (host, container) = (using(&project, "../my host"), using(&project, "../box"));
    host.ok("msg init --client claude,codex,pi && msg join bob && mv '../my host' ../unseen");
    container
        .run("msg who")
        .ok()
        .says("which is not here; run `msg init`");
    container.ok("msg init");
    let settings = project.read(SETTINGS);
    assert!(
        project
            .read(".pi/extensions/agent-mail.js")
            .contains("/my host\";")
    );
    container.send("bob 'in the box'");
    assert!(prompt(&container, "bob").contains("in the box"));

    project.ok("mv ../unseen '../my host' && mv ../box ../unseen");
    assert_eq!(host.run("msg who").ok().stderr, "");
    host.send("bob 'on the host'");
    // A client that was started from a desktop may have neither folder on its PATH.
    assert!(prompt(&using(&project, "../empty"), "bob").contains("on the host"));
    assert!(
        each(&host.json("doctor"), "level")
            .iter()
            .all(|level| level == "ok")
    );
    host.run("msg init").ok().prints("Already set up");
    assert_eq!(project.read(SETTINGS), settings);

    host.ok("msg uninstall");
    assert_eq!(project.ok("ls -A"), ".agent-mail\n.git\nREADME\n");
}

#[test]
fn the_git_hook_finds_a_binary_that_has_moved() {
    let remote = Place::remote();
    let ours = remote.clone_as("ours");
    install(&ours, "../before");
    using(&ours, "../before").ok(
        "msg config --user sync.auto false && msg init --remote origin && mv ../before ../after",
    );
    let ours = using(&ours, "../after");
    ours.ok("msg send bob --new carried && git commit -q --allow-empty -m more && git push -q");
    let theirs = remote.clone_as("theirs");
    theirs.ok("msg init");
    assert_eq!(theirs.pending("bob"), ["carried"]);
}

#[test]
fn a_project_that_has_moved_says_so_until_init_mends_its_settings() {
    let before = Place::repository();
    before.ok("msg init --client claude,codex --open-sandbox && mv ../project ../moved");
    let after = before.at("../moved");
    after
        .run("msg who")
        .ok()
        .says("/project/.git/agent-mail; run `msg init`");
    after
        .run("msg doctor")
        .ok()
        .prints("settings look for the mail in");

    after.ok("msg init");
    assert_eq!(after.run("msg whoami").ok().stderr, "");
    for text in [
        after.read(SETTINGS),
        after.read("../home/.codex/config.toml"),
    ] {
        assert!(
            text.contains("/moved/.git/agent-mail") && !text.contains("/project/"),
            "{text}"
        );
    }
}

#[test]
fn a_copy_of_a_project_leaves_the_originals_sandbox_rules_alone() {
    let project = Place::repository();
    project.ok("msg init --client codex --open-sandbox && cp -R . ../copy");
    let before = project.read("../home/.codex/config.toml");
    project.at("../copy").ok("msg init && msg uninstall");
    assert_eq!(project.read("../home/.codex/config.toml"), before);
}

#[test]
fn hooks_are_not_installed_from_a_throw_away_cache() {
    let project = Place::repository();
    for (top, tag) in [
        ("../cache/archive-v0/abc", "../cache"),
        ("../tools/agent-mail", "../tools/agent-mail"),
    ] {
        install(&project, &format!("{top}/bin"));
        project.ok(&format!("touch {top}/pyvenv.cfg {tag}/CACHEDIR.TAG"));
    }
    project
        .run("../cache/archive-v0/abc/bin/msg init")
        .fails("lies in a cache")
        .says("uv tool install");
    assert_eq!(
        project.ok("ls -A; ls .git | grep agent-mail || true"),
        ".git\nREADME\n"
    );
    project.ok("../tools/agent-mail/bin/msg init");
}

#[test]
fn each_program_gives_its_commit_and_doctor_reports_one_that_differs() {
    let project = Place::repository();
    let version = format!(
        "{} ({})",
        env!("CARGO_PKG_VERSION"),
        env!("AGENT_MAIL_COMMIT")
    );
    for program in ["msg", "hook-prompt", "msg-server"] {
        assert_eq!(
            project.ok(&format!("{program} --version")),
            format!("{program} {version}\n")
        );
    }
    install(&project, "../bin");
    project.write(
        "../bin/msg-server",
        "#!/bin/sh\necho 'msg-server 0.1.0 (0a1b2c3d4)'\n",
    );
    using(&project, "../bin")
        .run("msg init && msg doctor")
        .ok()
        .prints("msg-server is 0.1.0 (0a1b2c3d4), and this msg is");
}

#[test]
fn a_hook_that_is_given_its_folder_through_a_link_still_guards_reserved_files() {
    // As on macOS, where /tmp is a link to /private/tmp.
    let project = Place::project();
    project.ok(
        "ln -s project ../link && msg reserve README --as alice && msg config reserve.mode deny",
    );
    let (bob, link) = (project.session("bob"), project.dir.with_file_name("link"));
    for folder in [&link, &project.dir] {
        let call = json!({ "cwd": link, "tool_name": "Edit", "tool_input": { "file_path": folder.join("README") } });
        assert!(
            bob.hook_with("PreToolUse", call)
                .denial()
                .is_some_and(|why| why.contains("reserved"))
        );
    }
}

#[test]
fn uninstall_says_what_it_leaves_here_and_on_the_remote() {
    let project = Place::remote().clone_as("ours");
    project.ok("msg config --user sync.auto false && msg init --remote origin && msg join bob");
    let ran = project
        .run("msg uninstall")
        .ok()
        .prints(project.store("").to_str().unwrap().trim_end_matches('/'));
    ran.prints("1 event that no other machine has")
        .prints("on origin, all the shared mail, in refs/heads/agent-mail");
}

/// Runs a script as a user for whom permissions count. That is the owner of the sandbox, unless it is root.
fn as_plain_user(place: &Place, script: &str) -> String {
    if place.ok("id -u") != "0\n" {
        return script.to_owned();
    }
    install(place, "../bin");
    place.ok("chown -R 1500:1500 ..");
    place.write(
        "../script",
        format!("PATH=$PWD/../bin:/usr/bin:/bin\n{script}"),
    );
    "perl -e '$( = $) = \"1500 1500\"; $< = $> = 1500; exec \"sh\", \"../script\"'".to_owned()
}

#[test]
fn a_read_only_store_can_be_read() {
    let project = Place::project();
    project.send("bob 'to look at' --as alice");
    // As after a start of the machine, when a store that could be written to would be checked first.
    let script = "rm .git/agent-mail/local/inbox/.boot; chmod -R a-w .git; trap 'chmod -R u+w .git' EXIT
                  msg inbox --peek --as bob && msg log | grep -c alice && ! msg send bob more --as alice";
    project
        .run(&as_plain_user(&project, script))
        .ok()
        .prints("to look at")
        .says("Permission denied");
}

#[test]
fn root_is_refused_before_it_writes_to_another_users_store() {
    let project = Place::repository();
    if project.ok("id -u") != "0\n" {
        return eprintln!("left out: only root can act as two users");
    }
    project.ok(&as_plain_user(
        &project,
        "msg init && msg join alice && msg join bob",
    ));
    for command in [
        "send bob hi --as alice",
        "init",
        "inbox --as bob",
        "doctor --repair",
        "config wake.budget 3",
    ] {
        project
            .run(&format!("msg {command}"))
            .fails("belongs to user 1500")
            .says("docker run --user 1500");
    }
    let start = json!({ "hook_event_name": "SessionStart", "session_id": "one" }).to_string();
    project
        .named("bob")
        .feed("hook-prompt", start)
        .ok()
        .prints("systemMessage")
        .prints("belongs to user 1500");
    project.named("bob").feed("hook-prompt", "not JSON").ok();
    assert_eq!(project.ok("find . -user root"), "");
}

#[test]
fn an_archive_installs_with_no_compiler_and_its_demo_finishes_two_tasks() {
    let place = Place::empty();
    install(&place, "archive/bin");
    place.write("archive/install.sh", include_str!("../../install.sh"));
    place.write("tools/cargo", "#!/bin/sh\nexit 1\n");
    let ran = using(&place, "tools")
        .run("chmod +x tools/cargo && sh archive/install.sh --demo")
        .ok();
    let last_board = ran.stdout.rsplit_once("msg board").unwrap().1.to_owned();
    assert!(
        last_board.contains("Done (2)") && last_board.contains("tokens never expire"),
        "{last_board}"
    );
    assert!(!ran.stdout.contains("hookEventName"));
    assert_eq!(
        place.ok("ls -A tmp home/.local/bin"),
        "home/.local/bin:\nhook-prompt\nmsg\nmsg-server\n\ntmp:\n"
    );

    place.write("archive/bin/msg", [0x7f, b'E', b'L', b'F', 0]);
    place.run("sh archive/install.sh").fails("do not run here");
}
