//! One push of a sync: this machine's own ref, and a try at the mail branch, in one connection.
//!
//! The branch can be lost to a quicker machine, but our own ref cannot, so the mail reaches the
//! remote either way. Some hosts allow only branches. Those get the branch alone, and our own ref
//! is tried again later. A change of the team's directory goes along with our own ref.

use anyhow::{Error, Result};

use super::destination::{check_destination, pushes_not_seen_error};
use super::pace::Pace;
use super::remote::Remote;
use super::transport::{self, PushMode, RefStatus, RefUpdate, Replaces};
use super::{channel, directory, machines, retry};
use crate::model::{MachineRef, Presence, Time};
use crate::store::Database;
use crate::store::database::machine_refs::commit_own_ref;
use crate::store::database::replay::prepare_outgoing;

/// Git leaves out of a push the commits that it sees in the remote's refs. With our own ref this
/// many events behind, and the branch moved on, git might send all those events again.
const FAR_BEHIND: i64 = 1000;

pub(super) enum RoundOutcome {
    /// The branch has all our mail.
    OnBranch,
    /// Another machine was quicker to the branch, but our own ref has all our mail.
    InOwnRef,
    /// The next fetch shows what came of the push. If the branch has not moved, `error` stands.
    Unsure { is_in_own_ref: bool, error: Error },
    /// The host refused the push, perhaps for the mail in it.
    Refused(Error),
}

/// Pushes once. `remote_head` is the branch as it has just been fetched and merged.
pub(super) fn push_once(
    remote: &Remote,
    remote_head: Option<&str>,
    presence: &Presence,
) -> Result<RoundOutcome> {
    let db = remote.sharing.db;
    let pace = Pace::load(db)?;
    let outgoing = prepare_outgoing(db, remote_head)?;
    let now = (db.clock)();

    let has_stale_refs = !machines::stale_commits(db)?.is_empty();
    let had_own_ref = machines::has_own_ref(db)?;
    let round = Round {
        remote,
        remote_head,
        presence,
        is_branch_current: remote_head == Some(&outgoing.head),
        head: outgoing.head,
        seq: outgoing.seq,
        now,
        pushes_own_ref: pace.may_push_own_ref(now) || has_stale_refs,
        had_own_ref,
    };

    let has_presence_news = pace.announced != presence.states
        || pace.is_report_due(&presence.states, now)
        || (!presence.states.is_empty() && !had_own_ref);
    let own_ref_needs_push = round.pushes_own_ref && (has_presence_news || has_stale_refs);
    if round.is_branch_current && !own_ref_needs_push {
        Pace::update(db, |pace| {
            pace.backlog_due_at = None;
            Ok(())
        })?;
        if round.pushes_own_ref {
            directory::publish(remote)?;
        }
        return Ok(RoundOutcome::OnBranch);
    }

    check_destination(remote, remote_head, &round.branch_update(), &pace)?;
    let result = round.push()?;
    round.record(db, &result)?;

    // The first sealed push creates the key, so the directory could not go along with it.
    if remote.is_sealed && remote_head.is_none() && result.accepted_own_ref.is_some() {
        directory::publish(remote)?;
    }
    round.outcome(result)
}

/// What one push is built from.
struct Round<'a> {
    remote: &'a Remote<'a>,
    remote_head: Option<&'a str>,
    presence: &'a Presence,
    /// The commit that adds our mail to `remote_head`.
    head: String,
    /// The sequence number of the last event in `head`.
    seq: i64,
    now: Time,
    /// Whether the branch is at `head` already, so that only our own ref is pushed.
    is_branch_current: bool,
    pushes_own_ref: bool,
    /// Whether the remote had a ref of ours before this push.
    had_own_ref: bool,
}

struct PushResult {
    branch: RefStatus,
    /// Our own ref's new value, if the remote accepted it.
    accepted_own_ref: Option<MachineRef>,
    reached_remote: bool,
}

impl Round<'_> {
    fn branch_update(&self) -> RefUpdate {
        RefUpdate::fast_forward(&self.remote.branch, &self.head)
    }

    fn push(&self) -> Result<PushResult> {
        if self.pushes_own_ref {
            self.push_with_own_ref()
        } else {
            self.push_branch_alone()
        }
    }

    fn push_branch_alone(&self) -> Result<PushResult> {
        let report = channel::push(self.remote, &[self.branch_update()], PushMode::Normal)?;
        Ok(PushResult {
            branch: report.status_of(&self.remote.branch),
            accepted_own_ref: None,
            reached_remote: report.reached_remote(),
        })
    }

    fn push_with_own_ref(&self) -> Result<PushResult> {
        let remote = self.remote;
        let db = remote.sharing.db;
        let own_ref = machines::own_ref(remote)?;
        let own_value = commit_own_ref(db, &self.head, self.presence.clone())?;

        let mut updates = Vec::new();
        if !self.is_branch_current {
            updates.push(self.branch_update());
        }
        let own_update = RefUpdate::new(&own_ref, &own_value.commit, Replaces::Anything);
        updates.push(own_update);
        updates.extend(machines::deletions_of_spent_refs(remote, self.remote_head)?);
        let directory_update = directory::prepare_update(remote)?;
        updates.extend(directory_update.clone());

        let mode = if self.remote_head.is_some() && db.pushed()?.count_since_own_ref()? > FAR_BEHIND
        {
            PushMode::Negotiate
        } else {
            PushMode::Normal
        };
        let report = channel::push(remote, &updates, mode)?;
        if let Some(update) = &directory_update {
            directory::record(db, update, &report)?;
        }

        // If the remote has taken our ref before, and the push was for that ref alone, a refusal
        // does not mean that the host allows only branches.
        let is_own_ref_required = self.is_branch_current && self.had_own_ref;
        let accepted_own_ref = match report.status_of(&own_ref) {
            RefStatus::Accepted => Some(own_value),
            RefStatus::Refused(reason) if !report.reached_remote() || is_own_ref_required => {
                return Err(transport::push_error(remote, &reason));
            }
            RefStatus::Refused(_) | RefStatus::Stale => None,
        };
        let branch = if self.is_branch_current {
            RefStatus::Accepted
        } else {
            report.status_of(&remote.branch)
        };

        // A host that allows only the branch may refuse the whole push because of our own ref.
        if accepted_own_ref.is_none() && matches!(branch, RefStatus::Refused(_)) {
            return self.push_branch_alone();
        }
        Ok(PushResult {
            branch,
            accepted_own_ref,
            reached_remote: report.reached_remote(),
        })
    }

    /// Records what our own ref holds, and what the pace of later pushes depends on.
    fn record(&self, db: &Database, result: &PushResult) -> Result<()> {
        if let Some(own_value) = &result.accepted_own_ref {
            let own_name = machines::own_name(db)?;
            db.pushed()?.set_on_own_ref(self.seq)?;
            db.pushed()?.set_machine_ref(&own_name, Some(own_value))?;
        }

        Pace::update(db, |pace| {
            pace.pushed_at = Some(self.now);

            if matches!(result.branch, RefStatus::Accepted) {
                pace.backlog_due_at = None;
            } else if pace.backlog_due_at.is_some() {
                pace.schedule_backlog(self.now)?;
            }

            if result.accepted_own_ref.is_some() {
                pace.announced = self.presence.states.clone();
                pace.branch_only_until = None;
            } else if self.pushes_own_ref && self.suggests_branch_only_host(&result.branch) {
                pace.record_refused_own_ref(self.had_own_ref, self.now);
            }
            Ok(())
        })
    }

    /// After our own ref was refused: whether the branch's status suggests that the host objects to
    /// that ref in particular.
    fn suggests_branch_only_host(&self, branch: &RefStatus) -> bool {
        match branch {
            RefStatus::Accepted => true,
            RefStatus::Refused(reason) if transport::rules_out_lost_race(reason) => false,
            RefStatus::Refused(_) | RefStatus::Stale => !self.had_own_ref,
        }
    }

    fn outcome(&self, result: PushResult) -> Result<RoundOutcome> {
        let remote = self.remote;
        let is_in_own_ref = result.accepted_own_ref.is_some();
        let error = match result.branch {
            RefStatus::Refused(reason) if transport::rules_out_lost_race(&reason) => {
                let error = transport::push_error(remote, &reason);
                if result.reached_remote && transport::may_object_to_content(&reason) {
                    return Ok(RoundOutcome::Refused(error));
                }
                return Err(error);
            }
            RefStatus::Refused(reason) => transport::push_error(remote, &reason),
            _ if remote.pushes_elsewhere() && !self.is_branch_current => {
                pushes_not_seen_error(remote)
            }
            RefStatus::Accepted => {
                remote.sharing.db.pushed()?.set_pushed(self.seq, &[])?;
                return Ok(RoundOutcome::OnBranch);
            }
            RefStatus::Stale if is_in_own_ref => return Ok(RoundOutcome::InOwnRef),
            RefStatus::Stale => retry::false_race_error(remote),
        };
        Ok(RoundOutcome::Unsure {
            is_in_own_ref,
            error,
        })
    }
}
