//! A sync does the work of what is new. The work is counted, not timed.

use serde_json::json;

use crate::sandbox::Shell;
use crate::sharing::harness::{Pair, event, pair, plant};

/// Plants one message for each time. They are for carol, a name that neither machine has.
fn plant_at(remote: &Shell, times: impl IntoIterator<Item = String>) {
    plant(remote, "agent-mail", |folder| {
        for time in times {
            event(json!({ "time": time, "to": ["carol"], "body": time })).write_to(folder);
        }
    });
}

/// Forty past times, which fall in different folders of the history, and one future time.
fn scattered_times() -> impl Iterator<Item = String> {
    let past = (0..40).map(|n| {
        format!(
            "2025-{:02}-{:02}T{:02}:{n:02}:00.000Z",
            n % 3 + 1,
            n % 7 + 1,
            n % 24
        )
    });
    past.chain(["2999-01-01T00:00:00.000Z".to_owned()])
}

#[test]
fn a_fetch_does_not_read_the_folders_of_old_mail() {
    let Pair {
        remote,
        here,
        there,
    } = pair();
    plant_at(&remote, scattered_times());
    there.ok("msg sync && msg gc");
    here.ok("msg send bob news && msg sync");
    there.ok("GIT_TRACE_PACK_ACCESS=~/reads msg sync");
    assert_eq!(there.pending("bob"), ["news"]);
    let reads = there.ok("grep -c agent-mail/repo/objects ~/reads");
    assert!(
        (1..40).contains(&reads.trim().parse::<u32>().unwrap()),
        "{reads}"
    );
    there.assert_healthy();
}

#[test]
fn late_mail_for_an_old_folder_arrives_and_plain_git_shows_all() {
    let Pair { remote, there, .. } = pair();
    plant_at(&remote, scattered_times());
    there.ok("msg sync && msg sync");
    plant_at(&remote, ["2025-01-01T00:00:00.500Z".to_owned()]);
    there.run("msg sync").ok().stdout_has("(1 message)");
    assert_eq!(there.pending("carol").len(), 42);
    assert_eq!(
        there
            .ok("git -C .agent-mail grep -l carol HEAD")
            .lines()
            .count(),
        42
    );
    there.ok("git -C .agent-mail log --all --oneline && git -C .agent-mail fsck && msg gc");
    there.assert_healthy();
}
