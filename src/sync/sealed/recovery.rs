//! Recovery keys, which keep sealed mail readable after every clone is lost.
//!
//! A recovery key is a member like any other, but it lies in the user's data directory, outside
//! every clone. A machine that changes the members makes one if the team has none. A new clone that
//! finds the key under its home signs its own admission with it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::error::ErrorKind;
use crate::files::{self, Survive};
use crate::format::{Key, Member, Purpose, Roster};
use crate::sync::sharing::Sharing;

const FOLDER: &str = "recovery-keys";
const KEY_MODE: u32 = 0o600;

/// A recovery key that this user has.
pub struct RecoveryKey {
    pub key: Key,
    pub file: PathBuf,
}

fn key_file(data_dir: &Path, member: &Member) -> PathBuf {
    data_dir.join(FOLDER).join(member.machine.fingerprint())
}

fn is_recovery_key(member: &Member) -> bool {
    member.purpose == Some(Purpose::Recovery)
}

/// Finds the roster's recovery key under this user's home.
pub fn find(sharing: Sharing, roster: &Roster) -> Result<Option<RecoveryKey>> {
    let Some(data_dir) = sharing.data_dir else {
        return Ok(None);
    };

    for member in roster.members()?.into_iter().filter(is_recovery_key) {
        let file = key_file(data_dir, &member);
        if let Some(bytes) = files::read(&file)?
            && let Some(key) = Key::decode(&String::from_utf8_lossy(&bytes))
            && key.machine() == member.machine
        {
            return Ok(Some(RecoveryKey { key, file }));
        }
    }
    Ok(None)
}

/// Returns `roster` with one more change, which this machine signs, and which has these members.
///
/// If they include no recovery key, a new one is added. It is on disk before any remote can accept
/// the change. A process with no home folder has nowhere to keep one.
pub fn change_roster(
    sharing: Sharing,
    roster: &Roster,
    mut members: Vec<Member>,
) -> Result<Roster> {
    let own_key = sharing.db.keys.key()?;

    if let Some(data_dir) = sharing.data_dir
        && !members.iter().any(is_recovery_key)
    {
        let key = own_key.recovery_key(roster.id().as_ref());
        let member = Member::made_for(Purpose::Recovery, &key);
        save(&key, &key_file(data_dir, &member))?;
        members.push(member);
    }
    roster.with_members(members, own_key)
}

fn save(key: &Key, file: &Path) -> Result<()> {
    let line = format!("{}\n", key.encode());
    files::write_with_mode(file, line.as_bytes(), Survive::PowerCut, KEY_MODE).map_err(|error| {
        ErrorKind::Failed.error(
            format!("the recovery key cannot be saved: {error:#}"),
            "nothing was sent; make that folder writable, and try again",
        )
    })
}
