//! A scripted model for a whole team.
//!
//! The lead assigns a fixed plan, looks at the board whenever it gets mail, and answers the goal once
//! the board shows all the tasks as done. A worker goes through the steps that the test gives it for
//! a task. It starts them anew whenever it is shown the task, as after a restart. Neither does
//! anything unless the product shows it a reason to.

use std::collections::{HashMap, VecDeque};

use crate::harness::Step;
use crate::harness::api::Request;

/// A task, as the worker that was shown it knows it.
#[derive(Clone)]
pub struct Job {
    pub id: String,
    pub label: String,
    pub worker: String,
}

impl Job {
    /// The answer follows a failed commit too, since a job that is started anew may have nothing
    /// left to commit.
    pub fn commit_and_answer(&self, subject: &str) -> [Step; 2] {
        [
            Step::bash(&format!("git add -A && git commit -m '{subject}'")),
            Step::bash(&format!("msg reply {} 'result of {}'", self.id, self.label)),
        ]
    }
}

/// What the workers do.
pub trait Script: Send {
    fn work_on(&self, job: &Job) -> Vec<Step>;

    /// The steps that a notice calls for, given the worker's last job. Most call for none.
    fn on_notice(&self, _job: &Job, _text: &str) -> Vec<Step> {
        Vec::new()
    }
}

pub struct Model<S> {
    script: S,
    /// The commands with which the lead assigns the tasks, one for each.
    plan: &'static [&'static str],
    /// The id of the goal, once the lead has assigned the plan.
    goal: Option<String>,
    jobs: HashMap<String, Job>,
    steps: HashMap<String, VecDeque<Step>>,
}

impl<S: Script> Model<S> {
    pub fn new(plan: &'static [&'static str], script: S) -> Self {
        Self {
            script,
            plan,
            goal: None,
            jobs: HashMap::new(),
            steps: HashMap::new(),
        }
    }

    pub fn reply(&mut self, request: &Request) -> Step {
        match name_of(request) {
            Some(name) if name == "lead" => self.lead(&request.new_text()),
            Some(name) => self.work(&name, request),
            None => Step::say("I have not been told who I am."),
        }
    }

    /// Has a worker drop its steps, since its turn has been cut short.
    pub fn interrupt(&mut self, request: &Request) {
        if let Some(name) = name_of(request) {
            self.steps.remove(&name);
        }
    }

    fn lead(&mut self, news: &str) -> Step {
        let Some(goal) = &self.goal else {
            let Some(tag) = request_tag(news) else {
                return Step::say("I have no goal yet.");
            };
            self.goal = attribute(tag, "id");
            return Step::bash(&self.plan.join(" && "));
        };

        if news.contains(&format!("Done ({})", self.plan.len())) {
            Step::bash(&format!(
                "git merge landed && msg reply {goal} 'It is all built.'"
            ))
        } else if news.contains("agent-mail id=") {
            Step::bash("msg board")
        } else {
            Step::say("I wait for the workers.")
        }
    }

    fn work(&mut self, name: &str, request: &Request) -> Step {
        let news = request.new_text();
        let mut new_steps = Vec::new();

        if let Some(job) = job_in(&news, name) {
            new_steps = self.script.work_on(&job);
            self.jobs.insert(name.to_owned(), job);
        }
        if let Some(job) = self.jobs.get(name) {
            let mending = self.script.on_notice(job, &news);
            if !mending.is_empty() {
                new_steps = mending;
            }
        }

        let steps = self.steps.entry(name.to_owned()).or_default();
        if !new_steps.is_empty() {
            *steps = new_steps.into();
        }
        match steps.pop_front() {
            Some(next) => next,
            None => Step::say("I have nothing more to do."),
        }
    }
}

/// The agent's name, as the primer gives it.
pub fn name_of(request: &Request) -> Option<String> {
    let text = request.text();
    let (_, rest) = text.rsplit_once("mail between agents, is \"")?;
    let (name, _) = rest.split_once('"')?;
    Some(name.to_owned())
}

fn job_in(text: &str, worker: &str) -> Option<Job> {
    // `msg show` prints a task too, with its trail.
    if text.contains(" sent by ") {
        return None;
    }
    let tag = request_tag(text)?;
    Some(Job {
        id: attribute(tag, "id")?,
        label: attribute(tag, "task")?,
        worker: worker.to_owned(),
    })
}

/// The opening tag of the last request in the text. Some clients escape its `<`.
fn request_tag(text: &str) -> Option<&str> {
    text.lines()
        .rfind(|line| line.contains("agent-mail id=") && line.contains("type=\"request\""))
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let (_, rest) = tag.split_once(&format!(" {name}=\""))?;
    let (value, _) = rest.split_once('"')?;
    Some(value.to_owned())
}
