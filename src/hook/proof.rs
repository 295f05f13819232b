//! Proof of delivery. A hook gets no acknowledgement, so we read in the client's transcript
//! whether the model answered after our context. What cannot be read counts as delivered.

use std::time::Duration;

use super::call::Call;
use crate::client::{HookEvent, transcript};
use crate::mail::{Offer, OpenInbox};
use crate::model::Message;

/// The client writes its transcript this much behind.
const LAG: Duration = Duration::from_millis(250);
/// An offer this fresh may be part of the request that is still being put together.
const IN_FLIGHT: Duration = Duration::from_secs(2);
const MOST_OFFERS: usize = 16;

fn is_unproven(offer: &Offer) -> bool {
    offer.messages.first().is_some_and(|it| transcript::lacks_proof(&offer.transcript, offer.offset, it.id.short()))
}

impl Call<'_> {
    /// Forgets the offers that are proven, and takes out those that must be made once more.
    pub(super) fn check_offers(&self, tray: &mut OpenInbox) -> Vec<Offer> {
        let (mut again, now) = (Vec::new(), tray.now);
        let Some(session) = &self.session else { return again };
        for mut offer in std::mem::take(&mut tray.desk.offers) {
            let is_ours = offer.session == session.id;
            let is_in_flight = now.since(offer.at) < IN_FLIGHT && (offer.mid_turn || self.is_notification());
            let may_judge = match self.moment {
                HookEvent::Prompt => !(is_ours && (offer.unprompted || is_in_flight)),
                HookEvent::Start => !is_ours,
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
                if offer.unprompted && self.moment != HookEvent::Start {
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
        let Ok(found) =
            self.cx.store.index().and_then(|index| crate::store::index::Messages(&*index).message(&message.id))
        else {
            return true;
        };
        found.is_some_and(|it| {
            !it.retracted && it.recipient(&self.name).is_none_or(|it| it.status <= crate::model::Status::Delivered)
        })
    }
}
