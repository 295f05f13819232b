//! Bare clones, whose work is all in linked worktrees.

use crate::sandbox::{Shell, wait_until};
use crate::sharing::harness::machine;

#[test]
fn a_pull_in_a_bare_clones_worktree_brings_mail_and_code_as_before() {
    let remote = Shell::remote();
    let here = machine(&remote, "here");
    here.ok("msg join alice && msg sync");
    remote.ok("git clone -q --bare . ../hub && git -C ../hub worktree add -q ../tree main");
    let tree = remote.at("../tree");
    tree.ok("msg init --remote origin && msg init && msg join bob");

    here.ok("git commit -q --allow-empty -m work && git push -q");
    here.ok("msg send bob --new 'by pull' --sync");
    tree.ok("git pull -q");

    assert_eq!(tree.pending("bob"), ["by pull"]);
    assert_eq!(tree.ok("git log -1 --format=%s"), "work\n");
    tree.ok("msg uninstall && ! git config remote.origin.fetch");
}

#[test]
fn sync_outlives_the_worktree_that_started_it() {
    let remote = Shell::remote().with_own_clock();
    let here = machine(&remote, "here");
    here.ok("msg join alice && msg sync");
    remote.ok("git clone -q --bare . ../hub && for tree in one two; do \
               git -C ../hub worktree add -q ../$tree && msg -C ../$tree init --remote origin; done");
    let one = remote.at("../one");
    let two = remote.at("../two");
    let has_worker = || {
        let lock = std::fs::File::open(remote.path("../hub/agent-mail/local/locks/background"));
        lock.is_ok_and(|lock| lock.try_lock().is_err())
    };
    wait_until("the worker of the set-up ends", || !has_worker());

    one.without_worker().ok("msg config sync.auto true");
    let carol = one.session("carol");
    wait_until("the first worktree starts the worker", has_worker);
    let bob = two.session("bob");
    carol.hook("SessionEnd");
    two.ok("git worktree remove --force ../one");
    here.ok("msg send bob --new 'after the tidy-up' --sync");

    two.fast_forward_until("the worker fetches the mail", || {
        remote.path("../hub/agent-mail/local/inbox/bob").exists()
    });
    assert_eq!(bob.prompt().bodies(), ["after the tidy-up"]);
    wait_until("the other worktree shows it", || {
        two.run("grep -rq tidy-up .agent-mail/events").code == 0
    });
}
