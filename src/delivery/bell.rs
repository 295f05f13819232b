//! Waking an idle session. The bell carries no mail: the wake runs the prompt hook, which delivers.

use std::time::Duration;

use anyhow::Result;

use super::call::Hook;
use crate::context::MaybeDatabase;
use crate::inbox::OpenInbox;
use crate::model::{Activity, Author, Mode};
use crate::rules::wake;
use crate::session::inbox_state;
use crate::store::Job;

pub fn should_wake(hook: &Hook<impl MaybeDatabase>) -> Result<bool> {
    let (request, store) = (hook.request, &hook.cx.store);
    let was_interrupted = || {
        request
            .call
            .transcript
            .as_ref()
            .is_some_and(|path| request.client.was_interrupted(path))
    };
    let is_listeners = request.call.is_listeners;
    if is_listeners && !wake::can_be_woken_by_listener(hook.mode(), hook.activity()) {
        return Ok(false);
    }
    // The client may drop a listener's wake, as after Esc. Its own bell then stands in.
    while !is_listeners
        && inbox_state(hook.cx, &hook.name)?
            .wake
            .has_head_start(hook.cx.now())
    {
        std::thread::sleep(Duration::from_millis(50));
    }
    if !wake::can_be_woken(hook.mode(), hook.activity(), was_interrupted) {
        hook.explain(|| "the session is working, so one of its own hooks will deliver".into());
        // Esc may end the turn before such a hook runs. The worker looks out for that.
        if hook.mode() == Mode::Attended && store.inboxes.may_have_mail(&hook.name) {
            store.jobs.ask_for(Job::Monitor)?;
        }
        return Ok(false);
    }
    let wakes = hook.with_inbox(|mut inbox| {
        if !is_listeners {
            inbox
                .state
                .wake
                .give_up_on_listener(&mut inbox.state.budget, inbox.now);
        }
        let unspent = inbox.state.budget.balance();
        let objection = pay_for_wake(hook, &mut inbox)?;
        match objection {
            Some(why) => hook.explain(|| why.into()),
            None => inbox
                .state
                .wake
                .start_wake(unspent, is_listeners, inbox.now),
        }
        inbox.close(Author::Agent).map(|()| objection.is_none())
    })?;
    Ok(wakes == Some(true))
}

/// Spends one wake, or returns why there is to be none.
fn pay_for_wake<C: MaybeDatabase>(
    hook: &Hook<C>,
    inbox: &mut OpenInbox<C>,
) -> Result<Option<&'static str>> {
    let (timer, activity) = (hook.timer(), hook.activity());
    inbox.apply_pauses()?;
    if inbox.state.owed.has_step_due(timer) {
        inbox.review_owed(timer)?;
    }
    let has_other_reason = inbox.state.owed.is_worth_a_wake(timer)
        || inbox.state.wake.has_unseen_mail()
        || inbox.state.pause.has_lapsed()
        || (activity == Activity::Idle && inbox.state.offers.is_worth_a_wake());
    Ok(if inbox.state.pause.current().is_some() {
        Some("the session is paused")
    } else if inbox.state.wake.is_on_its_way(activity, inbox.now) {
        Some("a wake is on its way already")
    } else if inbox.first(wake::is_worth_a_turn)?.is_none() && !has_other_reason {
        Some("nothing waits that is worth a wake")
    } else if activity == Activity::Thinking && !inbox.may_wake() {
        Some("the wake budget is spent, but the mail is not held unless this turn ends without it")
    } else {
        (!inbox.spend_wake()?).then_some("the wake budget is spent")
    })
}
