//! Checks that mail reaches other machines and linked projects.
//!
//! If this clone pushes a mail branch, the remote is asked for that branch over the network.

use anyhow::Result;

use super::findings::Doctor;
use crate::error::hint_for;
use crate::share::{links, moving};
use crate::sync::{chosen_remote, failure, has_mail_branch, push_hook, refusal};
use crate::text;

pub fn check_remote(doctor: &mut Doctor) -> Result<String> {
    let cx = doctor.cx;
    if !cx.settings().is_shared() {
        return Ok("mail is not shared; `msg init --remote origin` shares it".to_owned());
    }

    if let Some(moved) = moving::remote_moved_error(cx)? {
        let remedy = hint_for(&moved).unwrap_or_default();
        doctor.fault(moved.to_string(), &remedy);
    }

    if cx.settings().pushes_mail_branch() {
        warn_of_unpushed_events(doctor, "run `msg sync`")?;
        return check_mail_branch(doctor);
    }
    warn_of_unpushed_events(doctor, "run `msg commit`, then `git push`")?;
    Ok(
        "no mail branch is pushed from here, and the remote's code branches have all our mail"
            .to_owned(),
    )
}

fn warn_of_unpushed_events(doctor: &mut Doctor, remedy: &str) -> Result<()> {
    let unpushed = doctor.cx.db.pushed()?.count_unpushed()?;
    if unpushed > 0 {
        let events = text::count(unpushed, "event");
        doctor.warn(format!("{events} not yet pushed"), remedy);
    }
    Ok(())
}

fn check_mail_branch(doctor: &mut Doctor) -> Result<String> {
    let cx = doctor.cx;
    if let Some(failure) = failure::current(&cx.store) {
        let detail = format!("the last sync failed: {}", failure.why);
        doctor.fault(detail, "run `msg sync` to try again");
    }

    for message in refusal::refused_messages(&cx.db)? {
        let error = message.error();
        doctor.fault(error.to_string(), &hint_for(&error).unwrap_or_default());
    }

    let remote = chosen_remote(cx.sharing_unattended())?;
    let name = remote.shown();
    if !has_mail_branch(&remote)? {
        doctor.warn(format!("{name} has no mail branch"), "run `msg sync`");
    }

    if !push_hook::is_installed(&cx.store)? {
        doctor.warn(
            "`git push` does not carry mail, for lack of our git hook",
            "run `msg init`",
        );
    }
    Ok(format!("{name} can be reached, and has all our mail"))
}

pub fn check_links(doctor: &mut Doctor) -> Result<String> {
    for failure in links::failures(doctor.cx)? {
        doctor.fault(
            failure,
            "`msg link` lists the links, and `msg sync` tries them",
        );
    }

    let linked = links::list(doctor.cx)?;
    Ok(format!("{} linked", text::count(linked.len(), "project")))
}
