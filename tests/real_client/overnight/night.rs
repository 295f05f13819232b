//! A whole night of a team in Claude Code.
//!
//! | Task | After | What goes wrong |
//! |---|---|---|
//! | `schema`, `routes` | | They conflict. |
//! | `models` | both | A usage limit, a denied command, and a red check. |
//! | `page` | `models` | Its worker is killed, and so is the lead. |
//! | `tests`, `docs` | `page` | Every process is killed, in the work on one and the check of the other. |
//!
//! Each mishap strikes at a [`Gate`], where the model holds back its reply until the test has acted.
//! So the order of events does not depend on the speed of the machine.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::model::{Job, Model, Script};
use super::morning::{self, expect, worktree};
use crate::harness::{Lab, Step, assert_contains, assert_lacks, assert_once};

const PLAN: &[&str] = &[
    "msg assign workers --one --task schema 'Add the table'",
    "msg assign workers --one --task routes 'Add the routes'",
    "msg assign workers --one --task models --after schema,routes 'Add the models'",
    "msg assign workers --one --task page --after models 'Add the page'",
    "msg assign workers --one --task tests --after page 'Add the tests'",
    "msg assign workers --one --task docs --after page 'Add the docs'",
];

const CHECK: &str = "sh check.sh && test ! -e broken.txt";

const DENIED_COMMAND: &str = "git push . HEAD:unasked";

/// How long after a refused request the usage limit is said to end.
const LIMIT_SECONDS: u64 = 10;

/// A point in a worker's job at which the model waits for the test.
#[derive(Default)]
struct Gate {
    /// The workers that have come to the gate.
    arrivals: Mutex<Vec<String>>,
    is_open: AtomicBool,
}

impl Gate {
    /// A step that waits for the gate to open, and then runs a command that does nothing.
    fn wait(self: &Arc<Self>, job: &Job) -> Step {
        let gate = Arc::clone(self);
        let worker = job.worker.clone();
        Step::with(move |_| {
            gate.arrivals.lock().unwrap().push(worker);
            while !gate.is_open.load(SeqCst) {
                thread::sleep(Duration::from_millis(25));
            }
            Step::bash("git status")
        })
    }

    fn arrivals(&self) -> Vec<String> {
        self.arrivals.lock().unwrap().clone()
    }

    fn open(&self) {
        self.is_open.store(true, SeqCst);
    }
}

/// The account's usage limit, which holds for every session.
#[derive(Default)]
struct UsageLimit {
    /// While this is set, each refusal puts the reset off further.
    is_extended: AtomicBool,
    /// The time of the reset, in Unix seconds.
    resets_at: AtomicU64,
}

impl UsageLimit {
    /// The refusal of a request, if the limit holds.
    fn refusal(&self) -> Option<Step> {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap()
            .as_secs();
        if self.is_extended.load(SeqCst) {
            self.resets_at.store(now + LIMIT_SECONDS, SeqCst);
        }

        let resets_at = self.resets_at.load(SeqCst);
        if now >= resets_at {
            return None;
        }
        Some(Step::usage_limit(resets_at, resets_at - now))
    }
}

#[derive(Clone, Default)]
struct Night {
    root: PathBuf,
    first_tasks: Arc<Gate>,
    models: Arc<Gate>,
    page: Arc<Gate>,
    tests: Arc<Gate>,
    limit: Arc<UsageLimit>,
}

impl Night {
    fn file(&self, job: &Job, name: &str) -> PathBuf {
        worktree(&self.root, &job.worker).join(name)
    }

    fn write(&self, job: &Job, name: &str, content: &str) -> Step {
        let input = json!({ "file_path": self.file(job, name), "content": content });
        Step::tool("Write", input)
    }
}

impl Script for Night {
    fn work_on(&self, job: &Job) -> Vec<Step> {
        let label = job.label.as_str();
        let mut steps = vec![
            Step::bash("git merge landed"),
            self.write(job, &format!("{label}.txt"), label),
        ];

        match label {
            "schema" | "routes" => steps.extend([
                self.write(job, "index.txt", &format!("{label}\n")),
                self.first_tasks.wait(job),
            ]),
            // The gate comes first, so that a worker who loses the task has left nothing behind.
            "models" => {
                steps.insert(0, self.models.wait(job));
                steps.extend([
                    Step::bash(DENIED_COMMAND),
                    self.write(job, "broken.txt", ""),
                ]);
            }
            "page" => steps.insert(0, self.page.wait(job)),
            "tests" => {
                steps.insert(0, self.tests.wait(job));
                steps.push(Step::bash(&format!(
                    "{CHECK} && git status --branch --short"
                )));
            }
            _ => {}
        }
        steps.extend(job.commit_and_answer(label));
        steps
    }

    fn on_notice(&self, job: &Job, text: &str) -> Vec<Step> {
        let mut steps = Vec::new();
        if text.contains("it conflicts with landed in index.txt") {
            let read = json!({ "file_path": self.file(job, "index.txt") });
            steps.push(Step::bash("git merge landed"));
            steps.push(Step::tool("Read", read));
            steps.push(self.write(job, "index.txt", "routes\nschema\n"));
            steps.extend(job.commit_and_answer("Resolve the conflict"));
        } else if text.contains("failed with exit status 1") && job.label == "models" {
            steps.push(Step::bash("git rm broken.txt"));
            steps.extend(job.commit_and_answer("mend"));
        }
        steps
    }
}

#[test]
#[ignore = "needs the real clients: run scripts/real-client.sh"]
fn a_team_lands_all_its_work_once_through_a_night_of_mishaps() {
    let lab = lab_with_check();
    let night = Night {
        root: lab.root.clone(),
        ..Night::default()
    };
    play(&lab, &night);

    let started = morning::start_team(&lab, &["Add a login page", "--check", CHECK]);
    assert_contains(&started, "git merge landed");

    expect(&lab, "both first tasks to be at work", || {
        night.first_tasks.arrivals().len() >= 2
    });
    night.first_tasks.open();

    hit_usage_limit(&lab, &night);
    kill_worker_and_lead(&lab, &night);
    reboot(&lab, &night);
    morning::expect_summary(&lab);

    assert_all_landed_once(&lab);
    assert_morning_is_told(&lab);
    follow_guide_in_the_morning(&lab);
    lab.assert_no_failures();
}

/// A project whose check hangs the first time that it meets `docs.txt`.
fn lab_with_check() -> Lab {
    let mut lab = Lab::new();
    lab.sign_in_with_subscription();
    lab.allow(&[]);
    morning::install_pager(&lab);

    let marker = lab.root.join("check-hangs");
    let script = format!(
        "if test -e docs.txt && ! test -e {0}; then touch {0}; sleep 600; fi\n",
        marker.display()
    );
    lab.write("check.sh", &script);
    lab.sh("git add -A && git commit -qm Check").success();
    lab
}

fn play(lab: &Lab, night: &Night) {
    let model = Mutex::new(Model::new(PLAN, night.clone()));
    let limit = Arc::clone(&night.limit);
    lab.api.play(move |request| {
        let mut model = model.lock().unwrap();
        let Some(refusal) = limit.refusal() else {
            return model.reply(request);
        };
        model.interrupt(request);
        refusal
    });
}

/// The limit strikes in the middle of a task, and lasts until `msg who` has shown it.
fn hit_usage_limit(lab: &Lab, night: &Night) {
    expect(lab, "the work on models", || {
        !night.models.arrivals().is_empty()
    });
    night.limit.is_extended.store(true, SeqCst);
    night.models.open();

    expect(lab, "the limit to be shown", || {
        lab.sh("sleep 0.2; msg who")
            .stdout
            .contains("limited until")
    });
    night.limit.is_extended.store(false, SeqCst);
}

fn kill_worker_and_lead(lab: &Lab, night: &Night) {
    expect(lab, "the work on page", || {
        !night.page.arrivals().is_empty()
    });
    for name in [&night.page.arrivals()[0], "lead"] {
        let pid = client_pid(lab, name);
        lab.sh(&format!("kill -KILL {pid}")).success();
    }
    night.page.open();
}

/// The process of the name's background session, once it has one.
fn client_pid(lab: &Lab, name: &str) -> u64 {
    let mut pid = None;
    expect(lab, &format!("a process of {name}"), || {
        let listing = lab.sh("claude agents --json").success();
        let sessions: Vec<Value> = serde_json::from_str(&listing).unwrap();
        pid = sessions
            .iter()
            .filter(|session| session["name"] == name)
            .find_map(|session| session["pid"].as_u64());
        pid.is_some()
    });
    pid.unwrap()
}

fn reboot(lab: &Lab, night: &Night) {
    expect(lab, "the work on tests, and the check of docs", || {
        !night.tests.arrivals().is_empty() && lab.root.join("check-hangs").exists()
    });
    lab.end_processes();
    night.tests.open();

    // This stands for the line that the guide has the person run at login.
    lab.sh("msg who").success();
}

fn assert_all_landed_once(lab: &Lab) {
    let subjects = morning::landed_subjects(lab);
    assert_eq!(
        subjects,
        [
            "docs", "mend", "models", "page", "routes", "schema", "tests"
        ]
    );
    assert_eq!(
        lab.sh("git show landed:index.txt").success(),
        "routes\nschema\n"
    );

    let rows = morning::task_rows(lab);
    assert_eq!(rows.len(), PLAN.len(), "{rows:?}");
    for row in &rows {
        assert_eq!(row["state"], "done", "{row}");
        let landed = row["landed"].as_str().unwrap();
        lab.sh(&format!("git merge-base --is-ancestor {landed} landed"))
            .success();
    }

    let log = lab.sh("msg log -n 1000").success();
    assert_eq!(
        log.matches("landed on landed as").count(),
        PLAN.len(),
        "{log}"
    );
    assert_once(&log, "it conflicts with landed");
    assert_once(&log, "failed with exit status 1");

    let checkout =
        lab.sh("git log -1 --format=%s; git status --porcelain; git branch --list unasked");
    assert_eq!(checkout.success(), "Check\n");
}

fn assert_morning_is_told(lab: &Lab) {
    let board = lab.sh("msg board").success();
    assert_contains(&board, "git merge landed");
    assert_contains(&board, DENIED_COMMAND);
    assert_lacks(&board, "git add");
    lab.api.wait_for_text("nobody is here to approve this call");
    lab.api.wait_for_text("?? tests.txt");

    // What was denied is on this machine alone, and in no mail.
    assert_lacks(&lab.msg("log -n 1000").to_string(), DENIED_COMMAND);
    assert_once(&lab.sh("msg inbox --as human").success(), morning::SUMMARY);

    for name in ["lead", "w1", "w2"] {
        lab.expect_state(name, "gone");
    }
}

fn follow_guide_in_the_morning(lab: &Lab) {
    let guide = include_str!("../../../docs/overnight.md");
    let (_, section) = guide.split_once("## In the morning\n\n```sh\n").unwrap();
    let (commands, _) = section.split_once("```").unwrap();

    lab.sh(&format!("set -e\n{commands}")).success();

    assert!(lab.project.join("docs.txt").exists());
    assert_eq!(lab.sh("git branch --list 'team/*'").success(), "");
}
