//! Deciding whether a ring of the bell wakes the session.
//!
//! The bell carries no mail. A wake makes the client run a prompt, and that prompt's hook delivers.
//! This module gathers the facts for `rules::wake`, and pays for the wake from the name's budget.

use std::time::Duration;

use anyhow::Result;

use super::call::Hook;
use crate::context::MaybeDatabase;
use crate::inbox::OpenInbox;
use crate::model::{Activity, Author, Mode};
use crate::rules::wake;
use crate::session::{inbox_state, outage, reminder_timer};
use crate::store::Job;

const HEAD_START_POLL: Duration = Duration::from_millis(50);

/// What came of trying to pay for a wake.
enum Payment {
    Paid,
    /// There is to be no wake, for this reason.
    Declined(&'static str),
}

/// Returns whether the session is to be woken. If so, the wake is paid for and recorded as pending.
pub fn try_start_wake(hook: &Hook<impl MaybeDatabase>) -> Result<bool> {
    if !hook.request.call.is_listeners {
        wait_out_head_start(hook)?;
    } else if !wake::can_be_woken_by_listener(hook.mode(), hook.activity()) {
        return Ok(false);
    }

    if !wake::can_be_woken(hook.mode(), hook.activity(), || was_interrupted(hook)) {
        hook.explain("the session is working, so one of its own hooks will deliver");
        // The user may press Esc, which ends the turn with no hook. The worker looks out for that.
        if hook.mode() == Mode::Attended && hook.may_have_mail() {
            hook.cx.store.jobs.request(Job::Monitor)?;
        }
        return Ok(false);
    }

    let payment = hook.with_inbox(|mut inbox| {
        let payment = start_wake_if_paid(hook, &mut inbox)?;
        inbox.close(Author::Agent)?;
        Ok(payment)
    })?;
    Ok(matches!(payment, Some(Payment::Paid)))
}

/// Waits while a listener's wake may still arrive. The client can drop such a wake, as it does
/// after Esc, and the client's own watch on the bell then wakes the session instead.
fn wait_out_head_start(hook: &Hook<impl MaybeDatabase>) -> Result<()> {
    loop {
        let state = inbox_state(hook.cx, &hook.name)?;
        if !state.wake.has_head_start(hook.cx.now()) {
            return Ok(());
        }
        std::thread::sleep(HEAD_START_POLL);
    }
}

fn was_interrupted(hook: &Hook<impl MaybeDatabase>) -> bool {
    match &hook.request.call.transcript {
        Some(transcript) => hook.request.client.was_interrupted(transcript),
        None => false,
    }
}

fn start_wake_if_paid<C: MaybeDatabase>(
    hook: &Hook<C>,
    inbox: &mut OpenInbox<C>,
) -> Result<Payment> {
    let now = inbox.now;
    let is_from_listener = hook.request.call.is_listeners;
    if !is_from_listener {
        let state = &mut inbox.state;
        state.wake.give_up_on_listener(&mut state.budget, now);
    }

    let balance_before = inbox.state.budget.balance();
    let payment = pay_for_wake(hook, inbox)?;
    match payment {
        Payment::Paid => {
            let wake = &mut inbox.state.wake;
            wake.start_wake(balance_before, is_from_listener, now);
        }
        Payment::Declined(why) => hook.explain(why),
    }
    Ok(payment)
}

/// Spends one wake from the budget, if there is a reason for a wake and none against it.
fn pay_for_wake<C: MaybeDatabase>(hook: &Hook<C>, inbox: &mut OpenInbox<C>) -> Result<Payment> {
    let timer = reminder_timer(hook.cx, hook.idle_since());
    let activity = hook.activity();

    inbox.apply_pauses()?;
    inbox.hold_back_missed();
    if inbox.state.owed.has_step_due(timer) {
        inbox.review_owed(timer)?;
    }

    let state = &inbox.state;
    if state.pause.current().is_some() {
        return Ok(Payment::Declined("the session is paused"));
    }
    if state.wake.is_on_its_way(activity, inbox.now) {
        return Ok(Payment::Declined("a wake is on its way already"));
    }

    if let Some(outage) = outage::current(hook.cx, &hook.name)? {
        // The tries of an outage have their own pace, and cost no budget.
        if outage.awaits_turn {
            return Ok(Payment::Paid);
        }
        let is_limited = activity == Activity::Failed && outage.limited_until(inbox.now).is_some();
        if is_limited && !inbox.has_mail_from_a_person() {
            return Ok(Payment::Declined(
                "the session is limited, and is woken at the reset",
            ));
        }
    }

    let has_other_reason = state.owed.is_worth_a_wake(timer)
        || state.wake.has_unseen_mail()
        || state.pause.has_lapsed()
        || (activity == Activity::Idle && state.unconfirmed.is_worth_a_wake());
    let has_new_mail = inbox.first_matching(wake::is_worth_a_turn)?.is_some();
    if !has_new_mail && !has_other_reason {
        return Ok(Payment::Declined("nothing waits that is worth a wake"));
    }

    // Trying to spend would tell the senders that their mail is held, but the running turn may
    // still deliver it.
    if activity == Activity::Thinking && !inbox.may_wake() {
        return Ok(Payment::Declined(
            "the wake budget is spent, but the mail is not held unless this turn ends without it",
        ));
    }
    if !inbox.spend_wake()? {
        return Ok(Payment::Declined("the wake budget is spent"));
    }
    Ok(Payment::Paid)
}
