//! Our git hook, beside the user's. `neighbours.rs` tests it with real hook managers, and with
//! other versions of git.

use crate::sandbox::Shell;
use crate::sharing::harness::{Pair, machine, pair};

#[test]
fn mail_leaves_only_on_a_real_push_to_the_named_remote() {
    let Pair { remote, here, .. } = pair();
    let before = remote.ok("git rev-parse agent-mail");
    here.ok("msg send bob hi && git init -q --bare ../fork.git && git remote add fork ../fork.git");
    here.ok("git push -q --dry-run && git push -qn && git push -q fork main");
    assert_eq!(remote.ok("git rev-parse agent-mail"), before);
    assert_eq!(here.ok("git ls-remote fork 'refs/heads/agent*'"), "");
    here.ok("git worktree add -q ../side && git -C ../side push -q origin side");
    assert_ne!(remote.ok("git rev-parse agent-mail"), before);
}

#[test]
fn tracked_hooks_are_not_edited_and_the_printed_line_works() {
    let remote = Shell::remote();
    let clone = remote.clone_as("here");
    clone.write_script(".githooks/pre-push", "#!/bin/sh\n");
    clone.ok(
        "git add . && git commit -qm hooks && git config core.hooksPath .githooks && \
         msg config --user sync.auto false",
    );
    let said = clone.run("msg init --remote origin").ok().stderr;
    assert_eq!(clone.ok("git status --porcelain"), "");
    // A git that can run hooks from its settings needs no line, and then none is printed.
    let line = said
        .lines()
        .find(|line| line.contains("--pre-push"))
        .unwrap_or_default();
    clone.write(".githooks/pre-push", format!("#!/bin/sh\n{line}\n"));
    clone.ok("msg send bob --new hi && git push -q");
    remote.run("git log agent-mail").ok().stdout_has("bob: hi");
}

#[test]
fn a_remote_that_refuses_mail_never_fails_the_users_push() {
    let Pair { remote, here, .. } = pair();
    remote.write_script(
        "hooks/update",
        "#!/bin/sh\ntest $1 = refs/heads/main || { echo 'signed commits only'; exit 1; }\n",
    );
    here.run("msg send bob hi && git commit -q --allow-empty -m work && git push -q")
        .ok()
        .stderr_has("was not pushed");
    here.run("msg sync")
        .fails("signed commits only")
        .stderr_has("--track");
    remote.run("git log main").ok().stdout_has("work");
}

#[test]
fn the_users_hooks_keep_their_names_their_input_and_their_veto_whichever_came_first() {
    let theirs = "#!/bin/sh\ncat >>../seen-by-${0##*/}\n\
                  case ${0##*/} in pre-push) test ! -e ../veto ;; esac\n";
    for theirs_come_first in [true, false] {
        let remote = Shell::remote();
        let clone = remote.clone_as("here");
        let init = "msg config --user sync.auto false && msg init --remote origin && msg init";
        clone.ok(if theirs_come_first { "true" } else { init });
        clone.run("test -e .git/hooks/pre-push").exits(1);
        clone.write_script(".git/hooks/pre-push", theirs);
        clone.ok(init);
        clone.ok("msg send bob --new hi && git commit -q --allow-empty -m work && git push -q");
        let seen = clone.read("../seen-by-pre-push");
        assert!(seen.starts_with("refs/heads/main"), "{seen}");
        assert_eq!(seen.lines().count(), 1, "{seen}");
        remote.run("git log agent-mail").ok().stdout_has("bob: hi");
        clone
            .run("touch ../veto && git commit -q --allow-empty -m more && git push -q")
            .exits(1);
        clone.ok("msg uninstall");
        assert_eq!(clone.read(".git/hooks/pre-push"), theirs);
        assert_eq!(
            clone
                .run("grep -rlE 'agent.mail[^-/]|hook-prompt' .git/hooks .git/config")
                .stdout,
            ""
        );
    }
}

#[test]
fn a_reference_transaction_hook_of_the_users_is_not_edited_and_one_that_joins_ours_gets_its_input()
{
    let remote = Shell::remote();
    let theirs = "#!/bin/sh\ncat >>../seen\n";
    let first = remote.clone_as("first");
    first.write_script(".git/hooks/reference-transaction", theirs);
    first.ok("msg init --remote origin");
    assert_eq!(first.read(".git/hooks/reference-transaction"), theirs);

    let second = machine(&remote, "second");
    second.ok(
        "cd .git/hooks && echo '[ $1 != committed ] || cat >>../seen' >>reference-transaction && \
         chmod +x ref*",
    );
    second.ok("rm -f ../seen && git commit -q --allow-empty -m work && git push -q");
    assert!(
        second
            .read("../seen")
            .contains(" refs/remotes/origin/main\n")
    );
    second.ok("msg uninstall && rm ../seen && git branch side");
    assert!(second.read("../seen").contains(" refs/heads/side\n"));
}

#[test]
fn a_fetch_pushes_nothing() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    there.ok("git commit -q --allow-empty -m work && git push -q");
    here.ok("msg send bob hi && git fetch -q && git pull -q && \
         git update-ref refs/remotes/origin/x HEAD");
    assert!(!remote.ok("git log agent-mail").contains("bob: hi"));
}

#[test]
fn one_worktrees_own_folder_of_hooks_does_not_take_ours_from_the_others() {
    let Pair { remote, here, .. } = pair();
    here.ok("git config extensions.worktreeConfig true && git worktree add -q ../side");
    here.at("../side")
        .ok("msg who && git config --worktree core.hooksPath .githooks && msg who");
    here.ok("msg send bob hi && git commit -q --allow-empty -m work && git push -q");
    remote.run("git log agent-mail").ok().stdout_has("bob: hi");
}
