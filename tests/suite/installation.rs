//! An installation through upgrades, moves, containers and other users.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Shell, bin_dir, pluck, wait_until};

const SETTINGS: &str = ".claude/settings.local.json";

/// Copies the binaries into a folder.
fn install(shell: &Shell, folder: &str) {
    let from = bin_dir().display();
    shell.ok(&format!(
        "mkdir -p {folder} && for it in msg hook-prompt msg-server; \
         do cp '{from}'/$it {folder}/new && mv {folder}/new {folder}/$it; done"
    ));
}

/// The same shell, where this folder is the only one on `PATH` that may have our binaries.
fn with_binaries_from(shell: &Shell, folder: &str) -> Shell {
    let path = shell.ok("printf %s \"$PATH\"");
    let (_our_folder, others) = path.split_once(':').unwrap();
    let others: Vec<&str> = others
        .split(':')
        .filter(|entry| !shell.path(entry).join("hook-prompt").exists())
        .collect();
    shell.with_env(
        "PATH",
        &format!("{}:{}", shell.at(folder).dir.display(), others.join(":")),
    )
}

/// Runs the prompt hook as a client would, from what its settings say.
fn run_installed_hook(shell: &Shell, name: &str) -> String {
    let settings: Value = serde_json::from_str(&shell.read(SETTINGS)).unwrap();
    let hook = &settings["hooks"]["UserPromptSubmit"][0]["hooks"][0];
    let command = hook["command"].as_str().unwrap();
    let script = if hook["args"].is_array() {
        format!("'{command}'")
    } else {
        command.to_owned()
    };
    shell.named(name).run_with_stdin(&script, "{}").ok().stdout
}

#[test]
fn hooks_and_a_running_wait_survive_a_package_managers_upgrade() {
    let remote = Shell::remote();
    let ours = remote.clone_as("ours");
    let theirs = remote.clone_as("theirs");
    install(&ours, "../pkg/1");
    let link = |version| {
        ours.ok(&format!(
            "mkdir -p ../bin && cd ../bin && ln -sf ../pkg/{version}/* ."
        ))
    };
    link(1);
    let ours = with_binaries_from(&ours, "../bin");
    ours.ok("msg init --remote origin && msg join alice && msg join bob && msg sync");
    theirs.ok("msg init");
    let watching = ours.start("msg inbox --watch --as alice");
    ours.send("alice before");
    wait_until("it watches", || watching.stdout().contains("before"));

    install(&ours, "../pkg/2");
    link(2);
    ours.ok("rm -r ../pkg/1");
    theirs.send("alice,bob 'after the upgrade'");

    wait_until("it still hears the remote", || {
        watching.stdout().contains("after the upgrade")
    });
    assert!(run_installed_hook(&ours, "bob").contains("after the upgrade"));
    ours.run("msg init").ok().stdout_has("Already set up");
    ours.assert_healthy();
}

#[test]
fn the_worker_restarts_from_a_new_binary() {
    let project = Shell::remote().clone_as("ours");
    install(&project, "../bin");
    let project = with_binaries_from(&project, "../bin");
    project.ok("msg init --remote origin");
    let _keeps_the_worker = project.session("bob");
    wait_until("the worker runs", || project.has_worker());

    let calls = project.path("../calls");
    let real = bin_dir().join("msg");
    project.write(
        "../new",
        format!(
            "#!/bin/sh\necho \"$1\" >>'{}'\nexec '{}' \"$@\"\n",
            calls.display(),
            real.display()
        ),
    );
    // The worker must have recorded which binary it runs before that binary is replaced.
    project.ok("msg join alice && msg sync");
    // An installer may make the file executable only after moving it into place.
    project.ok("mv ../new ../bin/msg");
    project.wait_for_worker_rounds();
    project.ok("chmod +x ../bin/msg");

    wait_until("the new one is started", || {
        fs::read_to_string(&calls).is_ok_and(|log| log.contains("--background"))
    });
    wait_until("it runs", || project.has_worker());
}

#[test]
fn one_checkout_works_on_a_host_and_in_a_container() {
    let project = Shell::repository();
    install(&project, "'../my host'");
    install(&project, "../box");
    let host = with_binaries_from(&project, "../my host");
    let container = with_binaries_from(&project, "../box");
    host.ok("msg init --client claude,codex,pi && msg join bob && mv '../my host' ../unseen");
    container
        .run("msg who")
        .ok()
        .stderr_has("which is not here; run `msg init`");
    container.ok("msg init");
    let settings = project.read(SETTINGS);
    assert!(
        project
            .read(".pi/extensions/agent-mail.js")
            .contains("/my host\";")
    );
    container.send("bob 'in the box'");
    assert!(run_installed_hook(&container, "bob").contains("in the box"));

    project.ok("mv ../unseen '../my host' && mv ../box ../unseen");
    assert_eq!(host.run("msg who").ok().stderr, "");
    host.send("bob 'on the host'");
    // A client that was started from a desktop may have neither folder on its PATH.
    assert!(
        run_installed_hook(&with_binaries_from(&project, "../empty"), "bob")
            .contains("on the host")
    );
    assert!(
        pluck(&host.json("doctor"), "level")
            .iter()
            .all(|level| level == "ok")
    );
    host.run("msg init").ok().stdout_has("Already set up");
    assert_eq!(project.read(SETTINGS), settings);

    host.ok("msg uninstall");
    assert_eq!(project.ok("ls -A"), ".agent-mail\n.git\nREADME\n");
}

#[test]
fn the_git_hook_finds_a_binary_that_has_moved() {
    let remote = Shell::remote();
    let ours = remote.clone_as("ours");
    install(&ours, "../before");
    with_binaries_from(&ours, "../before").ok(
        "msg config --user sync.auto false && msg init --remote origin && mv ../before ../after",
    );
    let ours = with_binaries_from(&ours, "../after");
    ours.ok("msg send bob --new carried && git commit -q --allow-empty -m more && git push -q");
    let theirs = remote.clone_as("theirs");
    theirs.ok("msg init");
    assert_eq!(theirs.pending("bob"), ["carried"]);
}

#[test]
fn a_project_that_has_moved_says_so_until_init_mends_its_settings() {
    let before = Shell::repository();
    before.ok("msg init --client claude,codex --open-sandbox && mv ../project ../moved");
    let after = before.at("../moved");
    after
        .run("msg who")
        .ok()
        .stderr_has("/project/.git/agent-mail; run `msg init`");
    after
        .run("msg doctor")
        .ok()
        .stdout_has("settings look for the mail in");

    after.ok("msg init");
    assert_eq!(after.run("msg whoami").ok().stderr, "");
    for text in [
        after.read(SETTINGS),
        after.read("../home/.codex/config.toml"),
    ] {
        assert!(text.contains("/moved/.git/agent-mail"), "{text}");
        assert!(!text.contains("/project/"), "{text}");
    }
}

#[test]
fn a_copy_of_a_project_leaves_the_originals_sandbox_rules_alone() {
    let project = Shell::repository();
    project.ok("msg init --client codex --open-sandbox && cp -R . ../copy");
    let before = project.read("../home/.codex/config.toml");
    project.at("../copy").ok("msg init && msg uninstall");
    assert_eq!(project.read("../home/.codex/config.toml"), before);
}

#[test]
fn hooks_are_not_installed_from_a_throw_away_cache() {
    let project = Shell::repository();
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
        .stderr_has("uv tool install");
    assert_eq!(
        project.ok("ls -A; ls .git | grep agent-mail || true"),
        ".git\nREADME\n"
    );
    project.ok("../tools/agent-mail/bin/msg init");
}

#[test]
fn each_program_gives_its_commit_and_doctor_reports_one_that_differs() {
    let project = Shell::repository();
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
    with_binaries_from(&project, "../bin")
        .run("msg init && msg doctor")
        .ok()
        .stdout_has("msg-server is 0.1.0 (0a1b2c3d4), and this msg is");
}

#[test]
fn a_hook_that_is_given_its_folder_through_a_link_still_guards_reserved_files() {
    // As on macOS, where /tmp is a link to /private/tmp.
    let project = Shell::project();
    project.ok(
        "ln -s project ../link && msg reserve README --as alice && msg config reserve.mode deny",
    );
    let bob = project.session("bob");
    let link = project.dir.with_file_name("link");
    for folder in [&link, &project.dir] {
        let call = json!({
            "cwd": link,
            "tool_name": "Edit",
            "tool_input": { "file_path": folder.join("README") },
        });
        assert!(
            bob.hook_with("PreToolUse", call)
                .denial()
                .is_some_and(|why| why.contains("reserved"))
        );
    }
}

#[test]
fn uninstall_says_what_it_leaves_here_and_on_the_remote() {
    let project = Shell::remote().clone_as("ours");
    project.ok("msg config --user sync.auto false && msg init --remote origin && msg join bob");
    let output = project.run("msg uninstall").ok().stdout_has(
        project
            .store_path("")
            .to_str()
            .unwrap()
            .trim_end_matches('/'),
    );
    output
        .stdout_has("1 event that no other machine has")
        .stdout_has("on origin, all the shared mail, in refs/heads/agent-mail");
}

/// Returns a command that runs the script as a user whom file permissions restrict. If the tests
/// run as root, the sandbox is first given to the user 1500.
fn as_plain_user(shell: &Shell, script: &str) -> String {
    if shell.ok("id -u") != "0\n" {
        return script.to_owned();
    }
    install(shell, "../bin");
    shell.ok("chown -R 1500:1500 ..");
    shell.write(
        "../script",
        format!("PATH=$PWD/../bin:/usr/bin:/bin\n{script}"),
    );
    "perl -e '$( = $) = \"1500 1500\"; $< = $> = 1500; exec \"sh\", \"../script\"'".to_owned()
}

#[test]
fn a_read_only_store_can_be_read() {
    let project = Shell::project();
    project.ok("echo attached-bytes >log");
    project
        .without_worker()
        .send("bob 'to look at' --as alice --attach log");
    // Without `.boot`, the store looks as it does after a reboot, when a writable store would be
    // healed before it is read.
    let script = "rm .git/agent-mail/local/inbox/.boot; chmod -R a-w .git
                  trap 'chmod -R u+w .git' EXIT
                  open() { sed -n 's/.* open=\"\\(.*\\)\"..$/\\1/p'; }
                  $($(msg inbox --peek --as bob | open) | open)
                  msg inbox --peek --as bob && msg log | grep -c alice && \
                  ! msg send bob more --as alice";
    project
        .run(&as_plain_user(&project, script))
        .ok()
        .stdout_has("attached-bytes")
        .stdout_has("to look at")
        .stderr_has("Permission denied");
}

#[test]
fn root_is_refused_before_it_writes_to_another_users_store() {
    let project = Shell::repository();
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
            .stderr_has("docker run --user 1500");
    }
    let start = json!({ "hook_event_name": "SessionStart", "session_id": "one" }).to_string();
    project
        .named("bob")
        .run_with_stdin("hook-prompt", start)
        .ok()
        .stdout_has("systemMessage")
        .stdout_has("belongs to user 1500");
    project
        .named("bob")
        .run_with_stdin("hook-prompt", "not JSON")
        .ok();
    assert_eq!(project.ok("find . -user root"), "");
}

#[test]
fn an_archive_installs_with_no_compiler_and_its_demo_finishes_two_tasks() {
    let shell = Shell::empty();
    install(&shell, "archive/bin");
    shell.write("archive/install.sh", include_str!("../../install.sh"));
    shell.write("tools/cargo", "#!/bin/sh\nexit 1\n");
    let output = with_binaries_from(&shell, "tools")
        .run("chmod +x tools/cargo && sh archive/install.sh --demo")
        .ok();
    let last_board = output.stdout.rsplit_once("msg board").unwrap().1.to_owned();
    assert!(last_board.contains("Done (2)"), "{last_board}");
    assert!(last_board.contains("landed on landed"), "{last_board}");
    assert!(output.stdout.contains("| FAILED: a token must expire"));
    assert!(!output.stdout.contains("hookEventName"));
    assert_eq!(
        shell.ok("ls -A tmp home/.local/bin"),
        "home/.local/bin:\nhook-prompt\nmsg\nmsg-server\n\ntmp:\n"
    );

    shell.write("archive/bin/msg", [0x7f, b'E', b'L', b'F', 0]);
    shell.run("sh archive/install.sh").fails("do not run here");

    shell.write(
        "tools/xattr",
        "#!/bin/sh\ntest \"$1 $2\" = '-p com.apple.quarantine'\n",
    );
    with_binaries_from(&shell, "tools")
        .run("chmod +x tools/xattr && sh archive/install.sh")
        .fails("macOS has quarantined")
        .stderr_has("xattr -dr com.apple.quarantine");
}
