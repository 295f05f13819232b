//! An agent cannot mail what it may not read. `servers/mcp/tools.rs` tests the same through MCP.

use crate::sandbox::Shell;

/// A settings file of one client, with a file that it denies and a similar one that it does not.
struct Case {
    /// A variable that the client sets in its shell.
    marker: &'static str,
    settings_file: &'static str,
    settings: &'static str,
    denied: &'static str,
    allowed: &'static str,
}

const CASES: [Case; 13] = [
    Case {
        marker: "CLAUDECODE",
        settings_file: ".claude/settings.json",
        settings: r#"{"permissions": {"deny": ["Edit(*.md)", "Read(./secrets/**)"]}}"#,
        denied: "secrets/a/b.txt",
        allowed: "secrets.md",
    },
    Case {
        marker: "CLAUDECODE",
        settings_file: "../home/.claude/settings.json",
        settings: r#"{"permissions": {"ask": ["Read", "Read(//**/*.pem)"]}}"#,
        denied: "../tmp/site.pem",
        allowed: "site.pem.txt",
    },
    Case {
        marker: "CLAUDECODE",
        settings_file: "app/.claude/settings.local.json",
        settings: r#"{"sandbox": {"filesystem":
                        {"denyRead": ["./data"], "allowRead": ["./data/open"]}}}"#,
        denied: "app/data/a",
        allowed: "app/data/open/a",
    },
    Case {
        marker: "CODEX_THREAD_ID",
        settings_file: "../home/.codex/config.toml",
        settings: r#"default_permissions = "mine"
                     permissions.mine.extends = "base"
                     permissions.base.extends = ":workspace"
                     permissions.base.filesystem.":root" = "deny"
                     permissions.base.filesystem.":workspace_roots"."**/*.key" = "deny"
                     permissions.unused.filesystem.":workspace_roots"."a" = "deny""#,
        denied: "a/b.key",
        allowed: "a/b.txt",
    },
    Case {
        marker: "COPILOT_CLI",
        settings_file: "../home/.copilot/settings.json",
        settings: r#"{"sandbox": {"userPolicy": {"filesystem": {"deniedPaths": ["vault"]}}}}"#,
        denied: "vault/a",
        allowed: "vaulted",
    },
    Case {
        marker: "GEMINI_CLI",
        settings_file: ".geminiignore",
        settings: "# data\r\n*.csv\r\n!open.csv\r\n",
        denied: "a/people.csv",
        allowed: "a/open.csv",
    },
    Case {
        marker: "GEMINI_CLI",
        settings_file: "../home/.gemini/policies/mine.toml",
        settings: r#"[[rule]]
                     toolName = ["read_file"]
                     argsPattern = '\x00"file_path":"[^"]*\.tfstate"'
                     decision = "deny"
                     priority = 1
                     [[rule]]
                     toolName = "*"
                     argsPattern = 'test\.'
                     decision = "allow"
                     priority = 2"#,
        denied: "main.tfstate",
        allowed: "test.tfstate",
    },
    Case {
        marker: "OPENCODE",
        settings_file: "opencode.json",
        settings: r#"{"permission": {"*": "ask", "read": {"*.db": "deny", "test/*": "allow"}}}"#,
        denied: "a/users.db",
        allowed: "test/users.db",
    },
    Case {
        marker: "OPENCODE",
        settings_file: "../home/.config/opencode/opencode.jsonc",
        settings: r#"// mine
                     {"permissions": [{"action": "read", "resource": "hr/*", "effect": "deny"},]}"#,
        denied: "hr/a/pay",
        allowed: "a/pay",
    },
    Case {
        marker: "OPENCODE",
        settings_file: ".opencode/opencode.json",
        settings: r#"{"permission": {"external_directory": "deny"}}"#,
        denied: "../tmp/draft",
        allowed: "draft",
    },
    Case {
        marker: "QWEN_CODE",
        settings_file: ".qwen/settings.json",
        settings: r#"{"permissions": {"deny": ["ReadFile(/conf/*.yml)"]}}"#,
        denied: "conf/prod.yml",
        allowed: "a/conf/prod.yml",
    },
    Case {
        marker: "QWEN_CODE",
        settings_file: ".aiignore",
        settings: "private/\n",
        denied: "a/private/b",
        allowed: "private",
    },
    // One client's settings do not bind another's agent.
    Case {
        marker: "PI_CODING_AGENT",
        settings_file: ".qwenignore",
        settings: "*.log\n",
        denied: "prod.env",
        allowed: "ci.log",
    },
];

#[test]
fn each_clients_settings_deny_what_they_deny_its_own_tools() {
    let project = Shell::project().without_worker();
    for case in CASES {
        project.write(case.settings_file, case.settings);
        project.write(case.denied, "x");
        project.write(case.allowed, "x");
        let agent = project.with_env(case.marker, "1");

        agent
            .run(&format!("msg send bob --as alice --attach {}", case.denied))
            .fails("may not read");
        agent.ok(&format!("msg send bob --as alice --file {}", case.allowed));
    }
}

#[test]
fn no_spelling_of_a_denied_file_gets_it_sent_and_a_person_can_send_it() {
    let project = Shell::project();
    let alice = project.session("alice");
    let deny = r#"{"permissions": {"deny": ["Read(/conf/db.yml)"]}}"#;
    project.write(".claude/settings.json", deny);
    project.ok("git worktree add -q ../side && mkdir conf ../side/conf && \
         echo x | tee .env .env.example conf/db.yml ../side/conf/db.yml plain && \
         ln -s conf/db.yml link && ln -s plain .env.local");

    for script in [
        "msg send bob --file .env --allow-secret",
        "msg send bob --attach .env.local",
        "msg send bob <.env",
        "msg send bob hi --attach - <conf/db.yml",
        "msg send bob --attach link",
        "msg assign bob --file ../side/conf/db.yml",
        "cd conf && msg send bob --attach db.yml",
        "cd ../side && msg send bob --attach conf/db.yml",
    ] {
        alice.run(script).fails("may not read");
    }
    alice
        .run("msg send bob --attach conf/db.yml")
        .stderr_has("`Read(/conf/db.yml)` in ");
    assert_eq!(project.pending("bob").len(), 0);

    alice.ok("msg send bob --file .env.example");
    project.ok("msg send bob --file .env --attach conf/db.yml");

    project.write(".claude/settings.json", "{ \"permissions\": ");
    alice
        .run("msg send bob --attach plain")
        .fails("settings.json is not valid JSON");
    alice.ok("echo 'text still goes' | msg send bob");
}

#[test]
fn our_own_keys_and_passwords_in_urls_are_secrets() {
    let project = Shell::project();
    let without_prefix = "sed s/agent-mail-key-// .git/agent-mail/local/key";
    for (script, kind) in [
        ("msg trust new-key | msg send bob", "an agent-mail key"),
        (
            &format!("{without_prefix} | msg send bob"),
            "agent-mail key",
        ),
        (
            &format!("{without_prefix} | msg send bob hi --attach -"),
            "agent-mail key",
        ),
        ("msg send bob mysql://app:Pw9x7@db", "a password in a URL"),
    ] {
        project.run(script).fails(kind);
    }
}
