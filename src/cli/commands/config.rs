use anyhow::Result;
use clap::Args;
use serde::Serialize;

use crate::cli::console::{BOLD, DIM, PLAIN};
use crate::cli::{Exit, Start};
use crate::config::{self, KEYS, Key, Source};
use crate::context::Context;
use crate::error::FaultKind::NotFound;
use crate::git::without_passwords;
use crate::setup::{Report, wire_sharing};
use crate::sync::Remote;
use crate::text;

/// List, get or set settings
///
/// The clone's settings override the user's. Neither travels by git.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  msg config\n  msg config sync.auto false\n  msg config --user notify.command 'notify-me --urgent'"
)]
pub struct Config {
    /// The setting to get or set
    key: Option<String>,
    /// Its new value
    #[arg(conflicts_with = "unset")]
    value: Option<String>,
    /// Remove the setting, so that it falls back
    #[arg(long, requires = "key")]
    unset: bool,
    /// Change the user's file, which holds for every project
    #[arg(long)]
    user: bool,
}

#[derive(Serialize)]
struct Setting<'a> {
    key: &'a str,
    value: String,
    default: &'a str,
    source: Source,
    about: &'a str,
}

impl Config {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        let found = Context::find(&start.dir, start.env.clone());
        let is_change = self.value.is_some() || self.unset;
        let cx = if is_change && !self.user { Some(found?) } else { found.ok() };
        if let Some(key) = self.key.as_ref().filter(|_| is_change) {
            self.change(start, cx.as_ref(), key)?;
        }
        let clone = cx.as_ref().map(Context::settings_file);
        let settings = config::Config::load(start.env.user_settings.as_deref(), clone.as_deref());
        settings.problems.iter().for_each(|problem| start.console.remark(problem));
        let describe = |key| {
            let (known, (value, source)) = (Key::named(key)?, settings.lookup(key));
            anyhow::Ok(Setting {
                key,
                value: without_passwords(value),
                default: known.default,
                source,
                about: known.about,
            })
        };
        match self.key.as_deref() {
            Some(key) if self.unset && Key::named(key).is_err() => {}
            Some(key) => {
                let setting = describe(key)?;
                let name = if is_change { format!("{key} = ") } else { String::new() };
                start.console.result(&setting, || format!("{name}{}\n", text::block(&setting.value)))?;
            }
            None => {
                let fixed = KEYS.iter().map(|key| key.name).filter(|key| !key.starts_with(config::POLICY));
                let policy = settings
                    .policy_keys()
                    .chain((settings.text("policy.default").is_none()).then_some("policy.default"));
                list(start, &fixed.chain(policy).map(describe).collect::<Result<Vec<_>>>()?)?;
            }
        }
        Ok(Exit::Done)
    }

    fn change(&self, start: &Start, cx: Option<&Context>, key: &str) -> Result<()> {
        let file = if self.user { start.env.user_settings.clone() } else { cx.map(Context::settings_file) };
        let file =
            file.ok_or_else(|| NotFound.error("there is no home directory for the user's settings", "set HOME"))?;
        if let (Some(cx), "sync.remote", Some(remote)) = (cx, key, self.value.as_deref().filter(|it| !it.is_empty())) {
            Remote::named(cx, &Key::named(key)?.check(remote)?)?;
        }
        config::write(&file, key, self.value.as_deref())?;
        let Some(cx) = cx.map(Context::reopen).transpose()? else { return Ok(()) };
        if ["sync.remote", "sync.branch", "sync.push"].contains(&key) {
            let mut report = Report::default();
            wire_sharing(&cx, &mut report)?;
            report.changes.iter().chain(&report.remarks).for_each(|line| start.console.remark(line));
        }
        // The background process reads the settings anew.
        cx.store.watchers.wake();
        Ok(())
    }
}

fn list(start: &Start, settings: &[Setting]) -> Result<()> {
    let row = |it: &Setting| {
        let (style, source) = match it.source {
            Source::Default => (PLAIN, "default"),
            Source::User => (BOLD, "user"),
            Source::Clone => (BOLD, "clone"),
        };
        [
            (PLAIN, it.key.into()),
            (style, text::line(&it.value, 60)),
            (DIM, it.default.into()),
            (style, source.into()),
            (DIM, it.about.into()),
        ]
    };
    let heading = ["KEY", "VALUE", "DEFAULT", "SOURCE", "MEANING"];
    start.console.result(&settings, || start.console.table(Some(heading), settings.iter().map(row).collect()))
}
