//! Encrypted mail. It stands between the transport and everything above, which goes on seeing plain commits.

use anyhow::{Error, Result};

use super::branch::{MOST_ROUNDS, fetch_and_merge, holding_sync, note_what_is_owed};
use super::transport::{self, Fate, Pushed, Replaces, Update};
use super::{Remote, Sharing, machines, place};
use crate::error::FaultKind::{Failed, NotFound, Refused};
use crate::format::{Member, Roster};
use crate::model::Id;
use crate::store::database::replay::outgoing;
use crate::store::database::sealed::{Chain, SealedRef, Writer, open};
use crate::store::{Database, Sealed, Store};

/// Ends the name of the branch. A clone that knows no sealing never looks there, and so never adds plain mail to it.
pub(super) const SUFFIX: &str = "-sealed";

/// Whether a remote that we have not joined carries encrypted mail.
pub fn is_at(remote: &Remote) -> Result<bool> {
    let branch = format!("{}{SUFFIX}", remote.branch);
    Ok(transport::list(remote, &branch)?.contains(&branch))
}

/// From now on nothing leaves in the clear. Naming a change that we do not have drops our line of keys for that one's.
pub fn turn_on(sharing: Sharing, may_found: bool, pinned: Option<Id>) -> Result<()> {
    let db = sharing.db;
    holding_sync(sharing, || {
        let known = match &pinned {
            None => db.keys.is_sealed().then(|| db.keys.sealed()).transpose()?,
            Some(id) => db.keys.sealed().ok().filter(|it| it.roster.has(id)),
        };
        let Sealed {
            roster,
            pinned: earlier,
            ..
        } = known.unwrap_or_default();
        let pinned = pinned.or(earlier);
        Chain::forget(db)?;
        db.keys.save_sealed(&Sealed {
            may_found: may_found && pinned.is_none(),
            pinned,
            roster,
        })
    })
}

/// For a route that would carry mail in the clear.
pub fn refuse_plain(db: &Store, what: &str) -> Result<()> {
    match db.keys.is_sealed() || place::is_sealed(db)? {
        true => Err(Refused.error(
            format!("this project's mail is encrypted, and {what} would publish it"),
            "`msg sync` sends it sealed",
        )),
        false => Ok(()),
    }
}

/// Opens what a fetch has brought, and returns the branch's plain commit. A machine that is no member asks to be one.
pub(super) fn after_fetch(remote: &Remote, has_branch: bool) -> Result<Option<String>> {
    let db = remote.sharing.db;
    let mut sealed = db.keys.sealed()?;
    let mut chain = Chain::read(db, &mut sealed, has_branch)?;
    let Some(secrets) = sealed.roster.secrets(db.keys.key()?)? else {
        chain.batch = None;
        chain.save(db)?;
        return match sealed.roster.project() {
            Some(_) => Err(ask_to_join(remote, &chain).unwrap_or_else(|error| error)),
            None if sealed.may_found && !has_branch => Ok(None),
            None => Err(no_key(remote, &sealed)),
        };
    };
    open(db, &mut chain, &secrets, &sealed.roster.members()?)?;
    chain.save(db).map(|()| chain.batch.map(|it| it.head))
}

fn no_key(remote: &Remote, sealed: &Sealed) -> Error {
    let key = sealed
        .pinned
        .as_ref()
        .map_or("of any project".to_owned(), Id::to_string);
    let why = format!(
        "{} on {} does not hold the key {key}",
        remote.branch,
        remote.shown()
    );
    Refused.error(
        why,
        "nothing was sent; check the remote, and compare the id with `msg trust` on a member",
    )
}

/// Returns what to tell the user.
fn ask_to_join(remote: &Remote, chain: &Chain) -> Result<Error> {
    let (db, key) = (remote.sharing.db, remote.sharing.db.keys.key()?);
    if !chain.asks.contains(&Member::of(key)) {
        let commit = Some(Writer::on(db, chain)?.ask(&Member::ask(key)?)?);
        let update = Update {
            reference: remote.branch.clone(),
            commit,
            replaces: Replaces::Nothing,
        };
        match transport::push_as_given(remote, &[update], false)?.fate(&remote.branch) {
            Fate::Done => {}
            Fate::Stale => {
                return Ok(transport::refusal(
                    remote,
                    "another machine was quicker than our request to join",
                ));
            }
            Fate::Refused(why) => return Ok(transport::refusal(remote, &why)),
        }
    }
    let fingerprint = key.machine().fingerprint();
    Ok(Refused.error(
        format!("the mail is encrypted, and this machine, {fingerprint}, is not a member"),
        format!("it has asked to join: on a member, run `msg trust approve {fingerprint}`; afterwards `msg trust` must show the same key on both"),
    ))
}

/// Pushes the sealed forms of these updates with `run`, on top of what was last fetched.
pub(super) fn push(
    remote: &Remote,
    updates: &[Update],
    run: impl FnOnce(&[Update]) -> Result<Pushed>,
) -> Result<Pushed> {
    let (sealed, key) = (
        remote.sharing.db.keys.sealed()?,
        remote.sharing.db.keys.key()?,
    );
    let roster = match sealed.roster.project() {
        Some(_) => sealed.roster,
        None if sealed.may_found => sealed.roster.changed(vec![Member::of(key)], key)?,
        None => return Err(no_key(remote, &sealed)),
    };
    push_under(remote, roster, updates, run)
}

/// The roster becomes ours once the remote has taken it.
fn push_under(
    remote: &Remote,
    roster: Roster,
    updates: &[Update],
    run: impl FnOnce(&[Update]) -> Result<Pushed>,
) -> Result<Pushed> {
    let (db, folder) = (remote.sharing.db, machines::folder(remote));
    let not_a_member = || Refused.error("this machine is not a member", "`msg sync` asks to join");
    let (secrets, fetched) = (
        roster.secrets(db.keys.key()?)?.ok_or_else(not_a_member)?,
        Chain::load(db)?,
    );
    // After a purge the branch starts anew, so that no sealed copy of what went is left on it.
    let is_rewrite = updates
        .iter()
        .any(|it| it.reference == remote.branch && matches!(it.replaces, Replaces::Only(_)));
    let base = if is_rewrite {
        &Chain::default()
    } else {
        &fetched
    };
    let (mut writer, mut sealed) = (Writer::on(db, base)?, Vec::new());
    for Update {
        reference,
        commit,
        replaces,
    } in updates
    {
        let commit = commit
            .as_ref()
            .map(|head| match *reference == remote.branch {
                true => writer.branch(&roster, &secrets, head),
                false => writer.aside(&secrets, head),
            });
        let replaces = match (replaces, reference.strip_prefix(&folder)) {
            (Replaces::Only(_), None) => Replaces::Only(fetched.tip.clone().unwrap_or_default()),
            (Replaces::Only(_), Some(name)) => Replaces::Only(
                fetched
                    .machines
                    .get(name)
                    .map(|it| it.sealed.clone())
                    .unwrap_or_default(),
            ),
            (other, _) => other.clone(),
        };
        sealed.push(Update {
            reference: reference.clone(),
            commit: commit.transpose()?,
            replaces,
        });
    }
    // No other code knows of the refs that are no member's, and they may keep what was purged.
    if is_rewrite {
        let strays = fetched
            .machines
            .iter()
            .filter(|(_, stray)| stray.head.is_none());
        let delete = |(name, stray): (&String, &SealedRef)| Update {
            reference: format!("{folder}{name}"),
            commit: None,
            replaces: Replaces::Only(stray.sealed.clone()),
        };
        sealed.extend(strays.map(delete).take(machines::MOST_DELETED));
    }
    let pushed = run(&sealed)?;
    if matches!(pushed.fate(&remote.branch), Fate::Done) && !pushed.is_dry_run {
        let known = db.keys.sealed()?;
        if roster.changes().len() > known.roster.changes().len() {
            db.keys.save_sealed(&Sealed { roster, ..known })?;
        }
        writer.note_pushed()?;
    }
    Ok(pushed)
}

pub enum Change<'a> {
    /// A machine that has asked, by its whole fingerprint.
    Admit(&'a str),
    Add(Member),
    Remove(&'a str),
}

/// Starts a new key. If another machine changes it first, this is done again on top. Returns whether there was anything to do.
pub fn change_members(sharing: Sharing, change: &Change) -> Result<bool> {
    let (db, remote) = (sharing.db, &Remote::chosen(sharing)?);
    holding_sync(sharing, || {
        let mut refused = None;
        for _ in 0..MOST_ROUNDS {
            let ((theirs, _), chain, roster) = (
                fetch_and_merge(remote)?,
                Chain::load(db)?,
                db.keys.sealed()?.roster,
            );
            if let Some((_, why)) = refused
                .take()
                .filter(|(tip, _): &(_, String)| *tip == chain.tip)
            {
                return Err(transport::refusal(remote, &why));
            }
            let (before, mut members) = (roster.members()?, roster.members()?);
            let is = |fingerprint: &str, it: &Member| it.machine.fingerprint() == fingerprint;
            match change {
                _ if before.is_empty() => {
                    return Err(
                        Refused.error("this project has no key yet", "`msg sync` makes the first")
                    );
                }
                Change::Remove(fingerprint) => members.retain(|it| !is(fingerprint, it)),
                Change::Add(member) => {
                    members.extend((!before.contains(member)).then(|| member.clone()))
                }
                Change::Admit(fingerprint) if before.iter().any(|it| is(fingerprint, it)) => {}
                Change::Admit(fingerprint) => {
                    let unknown = || {
                        NotFound.error(
                            format!("{fingerprint} has not asked to join"),
                            "run `msg init` there first, and compare the fingerprint that it prints",
                        )
                    };
                    members.push(
                        chain
                            .asks
                            .iter()
                            .find(|it| is(fingerprint, it))
                            .ok_or_else(unknown)?
                            .clone(),
                    );
                }
            }
            if members == before {
                return Ok(false);
            }
            // A batch goes with it, which vouches for what a removed machine had pushed before.
            let commit = Some(outgoing(db, theirs.as_deref())?.head);
            let update = Update {
                reference: remote.branch.clone(),
                commit,
                replaces: Replaces::Nothing,
            };
            let run = |sealed: &[Update]| transport::push_as_given(remote, sealed, false);
            let why = match push_under(
                remote,
                roster.changed(members, db.keys.key()?)?,
                &[update],
                run,
            )?
            .fate(&remote.branch)
            {
                Fate::Done => {
                    return fetch_and_merge(remote)
                        .and_then(|(theirs, _)| note_what_is_owed(remote, theirs.as_deref()))
                        .map(|()| true);
                }
                Fate::Refused(why) => why,
                Fate::Stale => {
                    "it says that the branch has moved, but a fetch shows no change".to_owned()
                }
            };
            refused = Some((chain.tip, why));
        }
        Err(Failed.error(
            "other machines kept pushing",
            "the key is as it was; try again",
        ))
    })
}

/// The fingerprints of those who have asked to join, as of the last fetch.
pub fn asking(db: &Database) -> Result<Vec<String>> {
    Ok(Chain::load(db)?
        .asks
        .iter()
        .map(|it| it.machine.fingerprint())
        .collect())
}

/// The last commit of the remote's sealed branch. It can move while the plain one stays.
pub(super) fn tip(remote: &Remote) -> Result<Option<String>> {
    if remote.is_sealed {
        Ok(Chain::load(remote.sharing.db)?.tip)
    } else {
        Ok(None)
    }
}
