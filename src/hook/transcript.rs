//! Proof of delivery. A hook gets no acknowledgement, so we read in the client's transcript
//! whether the model answered after our context. What cannot be read counts as delivered.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::call::Call;
use crate::client::Moment;
use crate::event::Message;
use crate::mail::{Offer, Tray};

/// The proof lies within the first few records. If this much has been written since, the session has moved on.
const MOST_READ: u64 = 4 << 20;
/// The client writes its transcript this much behind.
const LAG: Duration = Duration::from_millis(250);
/// An offer this fresh may be part of the request that is still being put together.
const IN_FLIGHT: Duration = Duration::from_secs(2);
const MOST_OFFERS: usize = 16;

#[derive(Deserialize)]
struct Record {
    #[serde(rename = "type")]
    kind: String,
    uuid: Option<String>,
    #[serde(rename = "parentUuid")]
    parent: Option<String>,
    #[serde(rename = "isApiErrorMessage", default)]
    is_api_error: bool,
    attachment: Option<Attachment>,
}

#[derive(Deserialize)]
struct Attachment {
    #[serde(rename = "type")]
    kind: String,
}

pub fn size(path: &Path) -> u64 {
    std::fs::metadata(path).map_or(0, |file| file.len())
}

fn read_from(path: &Path, offset: u64, most: u64) -> Option<String> {
    // Opening a pipe would wait for ever.
    let mut file = path.is_file().then(|| File::open(path).ok())??;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(most).read_to_end(&mut bytes)).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Whether a reply of the model's descends from a hook's context that holds `mark`.
pub fn model_got(records: &str, mark: &str) -> bool {
    let mut after_ours = HashSet::new();
    for line in records.lines() {
        let Ok(record) = serde_json::from_str::<Record>(line) else { continue };
        let is_ours = record.attachment.is_some_and(|it| it.kind == "hook_additional_context") && line.contains(mark);
        let descends = record.parent.is_some_and(|parent| after_ours.contains(&parent));
        if descends && record.kind == "assistant" && !record.is_api_error {
            return true;
        }
        after_ours.extend(record.uuid.filter(|_| is_ours || descends));
    }
    false
}

/// Whether it reads as the client's transcript at all.
fn is_recognised(records: &str) -> bool {
    let kinds = ["user", "assistant", "attachment", "system"];
    records
        .lines()
        .filter_map(|line| serde_json::from_str::<Record>(line).ok())
        .any(|it| it.uuid.is_some() && kinds.contains(&it.kind.as_str()))
}

/// Whether the transcript shows that the offer has not reached the model.
fn is_unproven(offer: &Offer) -> bool {
    let (length, Some(first)) = (size(&offer.transcript), offer.messages.first()) else { return false };
    let Some(tail) = read_from(&offer.transcript, offer.offset, MOST_READ) else { return false };
    let is_known = || {
        is_recognised(&tail) || read_from(&offer.transcript, 0, 256 << 10).is_some_and(|start| is_recognised(&start))
    };
    (offer.offset..offer.offset + MOST_READ).contains(&length) && !model_got(&tail, first.id.short()) && is_known()
}

/// Whether the last thing said in the session is the user's Esc.
pub(super) fn ends_in_interruption(path: &Path) -> bool {
    let tail = read_from(path, size(path).saturating_sub(64 << 10), 64 << 10).unwrap_or_default();
    let is_speech =
        |line: &&str| serde_json::from_str::<Record>(line).is_ok_and(|it| it.kind == "user" || it.kind == "assistant");
    tail.lines().rev().find(is_speech).is_some_and(|line| line.contains("[Request interrupted by user"))
}

impl Call<'_> {
    /// Forgets the offers that are proven, and takes out those that must be made once more.
    pub(super) fn check_offers(&self, tray: &mut Tray) -> Vec<Offer> {
        let (mut again, now) = (Vec::new(), tray.now);
        let Some(session) = &self.session else { return again };
        for mut offer in std::mem::take(&mut tray.desk.offers) {
            let is_ours = offer.session == session.id;
            let is_in_flight = now.since(offer.at) < IN_FLIGHT && (offer.mid_turn || self.is_notification());
            let may_judge = match self.moment {
                Moment::Prompt => !(is_ours && (offer.unprompted || is_in_flight)),
                Moment::Start => !is_ours,
                _ => false,
            };
            // A real session that ended before its first prompt has no transcript, and its model saw nothing.
            let never_ran = !is_ours && offer.unprompted && session.process.is_some();
            let mut unproven = never_ran || (is_ours && offer.unprompted) || is_unproven(&offer);
            if unproven && may_judge && !never_ran && crate::files::age(&offer.transcript).is_some_and(|age| age < LAG)
            {
                std::thread::sleep(LAG);
                unproven = is_unproven(&offer);
            }
            if unproven && may_judge {
                offer.messages.retain(|it| self.still_applies(it));
                again.extend((!offer.messages.is_empty()).then_some(offer));
            } else if unproven {
                if offer.unprompted && self.moment != Moment::Start {
                    (offer.unprompted, offer.mid_turn, offer.at) = (false, false, now);
                }
                tray.desk.offers.push(offer);
            }
        }
        let excess = tray.desk.offers.len().saturating_sub(MOST_OFFERS);
        tray.desk.offers.drain(..excess);
        again
    }

    /// Not if it has been read by hand, retracted or purged since.
    fn still_applies(&self, message: &Message) -> bool {
        let Ok(found) = self.office.store.index().and_then(|index| index.message(&message.id)) else { return true };
        found.is_some_and(|it| {
            !it.retracted && it.recipient(&self.name).is_none_or(|it| it.status <= crate::event::Status::Delivered)
        })
    }
}
