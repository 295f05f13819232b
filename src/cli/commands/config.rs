use anyhow::Result;
use clap::Args;
use serde::Serialize;
use serde_json::json;

use crate::cli::console::{BOLD, DIM, PLAIN};
use crate::cli::table::table;
use crate::cli::{Exit, Start};
use crate::context::Context;
use crate::git::without_passwords;
use crate::settings::{KEYS, Key, POLICY, START, Source};
use crate::setup::configure;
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
    source: &'a str,
    about: &'a str,
}

impl Config {
    pub(super) fn run(self, start: &Start) -> Result<Exit> {
        let found = Context::find(&start.dir, start.env.clone());
        let is_change = self.value.is_some() || self.unset;
        let cx = if is_change && !self.user {
            Some(found?)
        } else {
            found.ok()
        };
        if let Some(key) = self.key.as_ref().filter(|_| is_change) {
            let report = configure::set(
                cx.as_ref(),
                &start.env,
                self.user,
                key,
                self.value.as_deref(),
            )?;
            report
                .changes
                .iter()
                .chain(&report.remarks)
                .for_each(|line| start.console.remark(line));
        }
        let clone = cx.as_ref().map(|cx| cx.files.settings_file());
        let settings =
            crate::settings::file::load(start.env.user_settings.as_deref(), clone.as_deref());
        settings
            .problems
            .iter()
            .for_each(|problem| start.console.remark(problem));
        let describe = |key| {
            let known = Key::named(key)?;
            let effective = settings.lookup(key);
            let source = match effective.source {
                Source::Default => "default",
                Source::User => "user",
                Source::Clone => "clone",
            };
            anyhow::Ok(Setting {
                key,
                value: without_passwords(effective.value),
                default: known.default,
                source,
                about: known.about,
            })
        };
        match self.key.as_deref() {
            Some(key) if self.unset && Key::named(key).is_err() => {}
            Some(key) => {
                let setting = describe(key)?;
                let name = if is_change {
                    format!("{key} = ")
                } else {
                    String::new()
                };
                start.console.result(&json!(setting), || {
                    format!("{name}{}\n", text::block(&setting.value))
                })?;
            }
            None => {
                let fixed = KEYS
                    .iter()
                    .map(|key| key.name)
                    .filter(|key| !key.starts_with(POLICY) && !key.starts_with(START));
                let default = settings
                    .lookup("policy.default")
                    .value
                    .is_empty()
                    .then_some("policy.default");
                let named = settings
                    .keys_under(START)
                    .chain(settings.keys_under(POLICY))
                    .chain(default);
                list(
                    start,
                    &fixed
                        .chain(named)
                        .map(describe)
                        .collect::<Result<Vec<_>>>()?,
                )?;
            }
        }
        Ok(Exit::Done)
    }
}

fn list(start: &Start, settings: &[Setting]) -> Result<()> {
    let row = |it: &Setting| {
        let style = if it.source == "default" { PLAIN } else { BOLD };
        [
            (PLAIN, it.key.into()),
            (style, text::line(&it.value, 60)),
            (DIM, it.default.into()),
            (style, it.source.into()),
            (DIM, it.about.into()),
        ]
    };
    let heading = ["KEY", "VALUE", "DEFAULT", "SOURCE", "MEANING"];
    start.console.result(&json!(settings), || {
        table(
            &start.console,
            Some(heading),
            settings.iter().map(row).collect(),
        )
    })
}
