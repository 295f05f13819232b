//! A model API on loopback that replies from a script and records what it is sent.
//!
//! One server speaks to every client: the path says which protocol is meant.

mod anthropic;
mod chat;
mod google;
mod openai;
mod request;
mod server;
mod step;

use std::sync::{Arc, Mutex};

pub use request::Request;
pub use step::Step;

use super::wait_for;
use server::Server;

pub struct Api {
    state: Arc<Mutex<State>>,
    server: Server,
}

#[derive(Default)]
struct State {
    script: Vec<(Audience, Step)>,
    requests: Vec<Request>,
    model: Option<Model>,
}

type Model = Box<dyn Fn(&Request) -> Step + Send>;

/// Whose turn a step answers.
#[derive(Clone)]
enum Audience {
    AnySession,
    Session(String),
    Subagent,
}

impl Api {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = Arc::clone(&state);
        let server = Server::start(move |request| shared.lock().unwrap().answer(request));
        Self { state, server }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Queues replies for whichever session asks next. With none left, turn N gets `reply N`.
    pub fn script(&self, steps: impl IntoIterator<Item = Step>) {
        self.queue(&Audience::AnySession, steps);
    }

    /// Queues replies for one session, whose id a test can fix with `--session-id`.
    pub fn script_session(&self, id: &str, steps: impl IntoIterator<Item = Step>) {
        self.queue(&Audience::Session(id.to_owned()), steps);
    }

    /// Has a function answer every turn that has no queued reply.
    pub fn play(&self, model: impl Fn(&Request) -> Step + Send + 'static) {
        self.state.lock().unwrap().model = Some(Box::new(model));
    }

    pub fn script_subagent(&self, steps: impl IntoIterator<Item = Step>) {
        self.queue(&Audience::Subagent, steps);
    }

    fn queue(&self, audience: &Audience, steps: impl IntoIterator<Item = Step>) {
        let steps = steps.into_iter().map(|step| (audience.clone(), step));
        self.state.lock().unwrap().script.extend(steps);
    }

    /// Every request so far, side calls such as the one for a title included.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    /// The requests that carry a conversation forward, oldest first.
    pub fn turns(&self) -> Vec<Request> {
        let mut requests = self.requests();
        requests.retain(|request| request.is_turn);
        requests
    }

    /// Turn `index`, counted from 0, once it has arrived.
    #[track_caller]
    pub fn wait_for_turn(&self, index: usize) -> Request {
        wait_for(&format!("turn {index}"), || {
            self.turns().into_iter().nth(index)
        })
    }

    /// The first turn that tells the model `text`, once it has arrived.
    #[track_caller]
    pub fn wait_for_text(&self, text: &str) -> Request {
        wait_for(&format!("the model to be sent {text:?}"), || {
            self.turns()
                .into_iter()
                .find(|turn| turn.new_text().contains(text))
        })
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Step {
        self.requests.push(request.clone());
        if !request.is_turn {
            return Step::say("aside");
        }
        let queued = self
            .script
            .iter()
            .position(|(audience, _)| audience.includes(request));
        if let Some(index) = queued {
            let (_, step) = self.script.remove(index);
            return step;
        }
        if let Some(model) = &self.model {
            return model(request);
        }
        let turns = self.requests.iter().filter(|seen| seen.is_turn).count();
        Step::say(&format!("reply {}", turns - 1))
    }
}

impl Audience {
    fn includes(&self, request: &Request) -> bool {
        match self {
            Self::Subagent => request.subagent.is_some(),
            _ if request.subagent.is_some() => false,
            Self::Session(id) => request.session.as_ref() == Some(id),
            Self::AnySession => true,
        }
    }
}
