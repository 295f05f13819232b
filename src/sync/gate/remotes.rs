//! The gate for the routes that lead to a remote, and the wording of its refusals.
//!
//! A check first asks whether this store may let anything out in the clear, and then whether this
//! remote may have it. It uses the network only when a look is due, which is about once a day.

use std::time::Duration;

use anyhow::{Error, Result};

use super::code_remotes::code_remotes;
use super::{ledger, look};
use crate::error::ErrorKind;
use crate::git::Git;
use crate::rules::exposure::{Exposure, Objection};
use crate::store::{FOLDER, Store};
use crate::sync::remote::Remote;
use crate::sync::sharing::{PasswordPrompt, Sharing};
use crate::sync::{location, transport};

/// A commit on the code branch must work with no network, and so waits little for the remote.
const CODE_BRANCH_TIMEOUT: Duration = Duration::from_secs(3);

/// How plain mail would leave. Every route gets the same answer, with a hint of its own.
#[derive(Clone, Copy)]
pub enum Route {
    MailBranch,
    CodeBranch,
    DropOff,
}

/// When the check of the code branch asks the remote whether the team has begun to encrypt.
#[derive(Clone, Copy, PartialEq)]
pub enum Survey {
    Now,
    /// With the daily look. In between, the user's own fetches tell.
    Daily,
}

/// Fails unless plain mail may go to the remote, whose branches have just been fetched or listed.
pub fn check(remote: &Remote, route: Route) -> Result<()> {
    check_store(remote.sharing.db, route)?;
    match current_exposure(remote)?.objection() {
        Some(objection) => Err(refusal(remote, objection, route)),
        None => Ok(()),
    }
}

/// Fails if nothing may leave this store in the clear, whatever the remote.
pub fn check_store(store: &Store, route: Route) -> Result<()> {
    let action = match route {
        Route::MailBranch | Route::DropOff => "a plain push",
        Route::CodeBranch => "a commit on the code branch",
    };
    if store.keys.is_sealed() || location::is_sealed(store)? {
        return Err(ErrorKind::Refused.error(
            format!("this project's mail is encrypted for good, and {action} would publish it"),
            "`msg sync` sends it sealed",
        ));
    }
    if ledger::holds_linked_sealed_mail(store) {
        return Err(ErrorKind::Refused.error(
            format!("a link has brought encrypted mail here, and {action} would publish it"),
            "`msg init --encrypt` shares this project's mail sealed",
        ));
    }
    Ok(())
}

/// Whether plain mail is kept from the remote because strangers may be able to read it there.
pub fn may_be_public(remote: &Remote) -> Result<bool> {
    if remote.is_sealed {
        return Ok(false);
    }
    Ok(matches!(
        current_exposure(remote)?.objection(),
        Some(Objection::Public | Objection::NotKnownPrivate)
    ))
}

/// Fails unless mail may go to every remote that the code branch leads to. `name_or_url` is the
/// remote that mail is or would be shared through. If the project has no remote at all, the commit
/// has nowhere to go, and is allowed.
pub fn check_code_branch(sharing: Sharing, name_or_url: &str, survey: Survey) -> Result<()> {
    check_store(sharing.db, Route::CodeBranch)?;

    let sharing = Sharing {
        asks: PasswordPrompt::Nobody,
        ..sharing
    };
    for remote in code_remotes(sharing, name_or_url)? {
        check_code_remote(remote, survey)?;
    }
    Ok(())
}

fn check_code_remote(mut remote: Remote, survey: Survey) -> Result<()> {
    remote.timeout = remote.timeout.min(CODE_BRANCH_TIMEOUT);

    let now = (remote.sharing.db.clock)();
    let is_look_due = ledger::exposure_of(&remote)?.is_look_due(now);
    if (survey == Survey::Now || is_look_due)
        && let Ok(branches) = transport::list_branches(&remote)
    {
        ledger::record_branches(&remote, branches)?;
    } else if has_fetched_sealed_branch(&remote) {
        ledger::update(&remote, |exposure| exposure.team_encrypts = true)?;
    }
    check(&remote, Route::CodeBranch)
}

/// For when sharing is about to begin: says why the mail must be sealed, if it must.
///
/// Sealing would stop every clone of a team that shares plain mail there. So it is never begun
/// unasked at a remote that has plain mail, or that cannot be reached to find out.
pub fn reason_to_seal(remote: &Remote) -> Result<Option<String>> {
    let Ok(branches) = transport::list_branches(remote) else {
        return Ok(None);
    };
    ledger::record_branches(remote, branches)?;

    let exposure = current_exposure(remote)?;
    if exposure.has_had_mail {
        return Ok(None);
    }
    if ledger::holds_linked_sealed_mail(remote.sharing.db) {
        return Ok(Some("a link has brought encrypted mail here".to_owned()));
    }
    Ok(exposure
        .objection()
        .map(|objection| describe(remote, objection)))
}

/// Records that the user wants plain mail at the remote, whoever can read it there. That cannot
/// override the team's encryption for as long as the sealed branch is there.
pub fn choose_plain(remote: &Remote) -> Result<()> {
    check_store(remote.sharing.db, Route::MailBranch)?;

    if let Ok(branches) = transport::list_branches(remote) {
        ledger::record_branches(remote, branches)?;
        if !branches.has_sealed_twin {
            forget_sealed_branch(remote)?;
        }
    }
    if ledger::exposure_of(remote)?.team_encrypts {
        return Err(refusal(remote, Objection::TeamEncrypts, Route::MailBranch));
    }
    ledger::update(remote, |exposure| exposure.is_plain_chosen = true)
}

fn forget_sealed_branch(remote: &Remote) -> Result<()> {
    if let Some(tracking_ref) = remote.sealed_tracking_ref() {
        project_git(remote)
            .args(["update-ref", "-d", &tracking_ref])
            .run()?;
    }
    ledger::update(remote, |exposure| exposure.team_encrypts = false)
}

/// What is known of the remote, after a look if one is due.
fn current_exposure(remote: &Remote) -> Result<Exposure> {
    let now = (remote.sharing.db.clock)();
    let mut exposure = ledger::exposure_of(remote)?;
    if !exposure.is_look_due(now) {
        return Ok(exposure);
    }

    let found = look::look(remote);
    exposure.record_look(found, now);
    if exposure.objection().is_some() && has_mail_on_code_branches(remote) {
        exposure.has_had_mail = true;
    }

    // A sandboxed command cannot write the ledger, and looks again the next time.
    let _ = ledger::update(remote, |saved| {
        saved.record_look(found, now);
        saved.has_had_mail |= exposure.has_had_mail;
    });
    Ok(exposure)
}

fn project_git(remote: &Remote) -> Git {
    Git::at(&remote.sharing.db.project.main).env("GIT_NO_LAZY_FETCH", "1")
}

/// Whether the user's own fetch has brought the sealed branch.
fn has_fetched_sealed_branch(remote: &Remote) -> bool {
    let Some(tracking_ref) = remote.sealed_tracking_ref() else {
        return false;
    };
    let lookup = project_git(remote).args(["rev-parse", "-q", "--verify", &tracking_ref]);
    lookup.run().is_ok()
}

/// Whether the team has shared mail on the remote's code branches, as far as they were fetched.
fn has_mail_on_code_branches(remote: &Remote) -> bool {
    let Some(name) = remote.name() else {
        return false;
    };
    let branches = format!("--remotes={name}");
    let events = format!("{FOLDER}/events");
    let search = project_git(remote).args(["rev-list", "-1", &branches, "--", &events]);
    search.run().is_ok_and(|commit| !commit.is_empty())
}

fn describe(remote: &Remote, objection: Objection) -> String {
    let urls = remote.shown_urls();
    match objection {
        Objection::TeamEncrypts => format!(
            "this project's mail is encrypted, and this clone's is not: the team has moved to {}",
            remote.sealed_branch()
        ),
        Objection::Public => format!("{urls} is public: anyone can read it with no login"),
        Objection::NotKnownPrivate => {
            format!("{urls} may be public: a read with no login got no clear answer")
        }
    }
}

fn is_shared_through(remote: &Remote) -> bool {
    remote.sharing.settings.sync_remote.as_ref() == Some(&remote.name_or_url)
}

fn refusal(remote: &Remote, objection: Objection, route: Route) -> Error {
    let is_link = remote.sharing.db.links.is_far_end();
    let hint = match (objection, route) {
        (Objection::TeamEncrypts, _) if is_link => {
            "nothing was sent; `msg link` with the same URL asks to join".to_owned()
        }
        (Objection::TeamEncrypts, _) => {
            format!(
                "`msg init --remote {}` asks to join; nothing was sent",
                remote.shown()
            )
        }
        _ if is_link => {
            "nothing was sent; `msg link` with the same URL and `--plain` sends mail there in the \
             clear"
                .to_owned()
        }
        (_, Route::DropOff) => {
            "nothing was sent; `--plain` sends it in the clear all the same".to_owned()
        }
        (_, Route::CodeBranch) if !is_shared_through(remote) => {
            format!(
                "choose: `msg init --remote {} --encrypt` shares the mail sealed, on a branch of \
                 its own, and `msg init --track --plain` commits it in the clear. If you push this \
                 branch elsewhere, say where with `git config remote.pushDefault NAME`",
                remote.shown()
            )
        }
        (_, Route::MailBranch | Route::CodeBranch) => {
            "nothing leaves until you choose: `msg init --encrypt` seals the team's mail, and \
             `msg init --plain` shares it in the clear"
                .to_owned()
        }
    };
    ErrorKind::Refused.error(describe(remote, objection), hint)
}
