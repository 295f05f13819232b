//! Deciding whether `msg init` turns encryption on.
//!
//! It does if the user asks, if the remote that is being joined has encrypted mail, or if sharing
//! begins at a remote that strangers may be able to read. This is decided before the remote is
//! saved in the settings. Encryption is never turned off.

use anyhow::Result;

use super::options::SharingOptions;
use super::report::Report;
use crate::context::Context;
use crate::sync::sealed::{self, KeySource};
use crate::sync::{Remote, branch, gate, has_mail_branch, location};

/// What one run of `msg init` did about encryption.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encryption {
    /// Nothing. The clone's mail may have been encrypted before.
    Unchanged,
    /// It was turned on, and this clone creates the first key unless the remote has one.
    Started,
    /// It was turned on, with a key that another machine has created.
    Joined,
}

pub fn turn_on_if_due(
    cx: &Context,
    options: &SharingOptions,
    remote_to_join: Option<&str>,
    report: &mut Report,
) -> Result<Encryption> {
    let remote = remote_to_inspect(cx, options, remote_to_join);
    let is_remote_encrypted = match &remote {
        Some(remote) => has_encrypted_mail(remote, options)?,
        None => false,
    };

    let key_source = match &options.encrypt {
        Some(Some(key_id)) => KeySource::Pinned(key_id.clone()),
        _ if is_remote_encrypted => KeySource::Remote,
        Some(None) => KeySource::RemoteOrNew,
        None => {
            let Some(reason) = reason_to_seal(remote.as_ref(), options)? else {
                return Ok(Encryption::Unchanged);
            };
            report.add_note(format!(
                "{reason}. So the mail is encrypted. To add a machine, run `msg init` there, and \
                 here `msg trust approve` with the fingerprint that it prints"
            ));
            KeySource::RemoteOrNew
        }
    };
    let encryption = match key_source {
        KeySource::RemoteOrNew => Encryption::Started,
        KeySource::Remote | KeySource::Pinned(_) => Encryption::Joined,
    };

    if encryption == Encryption::Started
        && let Some(remote) = &remote
    {
        join_plain_mail(cx, remote)?;
    }
    if !cx.store.keys.is_sealed() {
        report_turning_on(cx, report);
    }
    sealed::turn_on(cx.sharing(), key_source)?;
    Ok(encryption)
}

/// Only a remote that the user has named can be one at which sharing begins.
fn reason_to_seal(remote: Option<&Remote>, options: &SharingOptions) -> Result<Option<String>> {
    match remote {
        Some(remote) if options.remote.is_some() => gate::reason_to_seal(remote),
        _ => Ok(None),
    }
}

/// Returns the remote whose mail bears on the decision. There is none if this clone encrypts
/// already, or is to carry its mail on the code branch.
fn remote_to_inspect<'a>(
    cx: &'a Context,
    options: &SharingOptions,
    remote_to_join: Option<&str>,
) -> Option<Remote<'a>> {
    if cx.store.keys.is_sealed() || options.track {
        return None;
    }
    Remote::named(cx.sharing_unattended(), remote_to_join?).ok()
}

/// A remote that cannot be reached counts as not encrypted, unless the user is starting encryption.
/// In that case the other clones could not be told, and would go on in the clear.
fn has_encrypted_mail(remote: &Remote, options: &SharingOptions) -> Result<bool> {
    let is_asked_without_key = options.encrypt == Some(None);
    match sealed::is_remote_sealed(remote) {
        Ok(is_encrypted) => Ok(is_encrypted),
        Err(error) if is_asked_without_key => Err(error.context("encryption was not turned on")),
        Err(_) => Ok(false),
    }
}

/// Joins the remote's plain mail branch, if it has one. Turning encryption on is then a move away
/// from that branch, which takes its mail along and leaves a redirect for its users.
fn join_plain_mail(cx: &Context, remote: &Remote) -> Result<()> {
    if has_mail_branch(remote)? && branch::fetch_for_preview(remote).is_ok() {
        location::choose(remote)?;
        // Only a location that counts as pushed to gets a redirect.
        cx.db.pushed()?.set_pushed(0, &[])?;
    }
    Ok(())
}

fn report_turning_on(cx: &Context, report: &mut Report) {
    report
        .add_change("turned on encryption, for good: nothing more leaves this clone in the clear");
    if cx.settings().sync_track || !cx.settings().sync_push {
        report.add_note(
            "mail that was committed on a code branch stays there, for whoever can read that",
        );
    }
}
