//! `msg config`, which lists, gets and sets settings.
//!
//! It works outside a project, on the user's settings, and it works when a settings file has
//! errors, so that they can be mended. A password in a URL is never printed.

use anyhow::Result;
use clap::Args;
use serde::Serialize;
use serde_json::json;

use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::cli::output::style::{BOLD, DIM, PLAIN};
use crate::cli::output::table::{Cell, table_with_heading};
use crate::context::Context;
use crate::git::without_passwords;
use crate::settings::{self, KEYS, Key, POLICY, START, Settings, Source};
use crate::setup::configure;
use crate::text;

const DEFAULT_POLICY: &str = "policy.default";

/// List, get or set settings
///
/// The clone's settings override the user's. Neither travels by git.
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    msg config\n  \
    msg config sync.auto false\n  \
    msg config --user notify.command 'notify-me --urgent'")]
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

/// One setting as it is shown. The fields are the members of the JSON.
#[derive(Serialize)]
struct ShownSetting<'a> {
    key: &'a str,
    value: String,
    default: &'a str,
    source: &'a str,
    about: &'a str,
}

impl Config {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let console = &invocation.console;
        let cx = self.find_project(invocation)?;

        if self.is_change()
            && let Some(key) = &self.key
        {
            let value = self.value.as_deref();
            let report = configure::set(cx.as_ref(), &invocation.env, self.user, key, value)?;
            console.notes(&report.changes);
            console.notes(&report.notes);
        }

        // The files are read afresh, so that the change is shown.
        let user_file = invocation.env.user_settings.as_deref();
        let clone_file = cx.as_ref().map(|cx| cx.files.settings_file());
        let settings = settings::file::load(user_file, clone_file.as_deref());
        console.notes(&settings.problems);

        match &self.key {
            // An unknown key can be removed from a file, and then there is nothing to show.
            Some(key) if self.unset && Key::named(key).is_err() => {}
            Some(key) => self.print_one(console, &settings, key)?,
            None => print_all(console, &settings)?,
        }
        Ok(Exit::Done)
    }

    fn is_change(&self) -> bool {
        self.value.is_some() || self.unset
    }

    /// Only a change to the clone's settings needs a project.
    fn find_project(&self, invocation: &Invocation) -> Result<Option<Context>> {
        match Context::open_unchecked(&invocation.dir, invocation.env.clone()) {
            Ok(cx) => Ok(Some(cx)),
            Err(error) if self.is_change() && !self.user => Err(error),
            Err(_) => Ok(None),
        }
    }

    fn print_one(&self, console: &Console, settings: &Settings, key: &str) -> Result<()> {
        let setting = look_up(settings, key)?;

        let value = text::block(&setting.value);
        let line = if self.is_change() {
            format!("{key} = {value}\n")
        } else {
            format!("{value}\n")
        };
        console.print_result(&json!(setting), || line)
    }
}

fn print_all(console: &Console, settings: &Settings) -> Result<()> {
    let mut shown = Vec::new();
    for key in listed_keys(settings) {
        shown.push(look_up(settings, key)?);
    }

    let heading = ["KEY", "VALUE", "DEFAULT", "SOURCE", "MEANING"];
    console.print_result(&json!(shown), || {
        table_with_heading(console, heading, shown.iter().map(row))
    })
}

/// The fixed keys, and then the keys under `start.` and `policy.`, whose names the user chooses.
fn listed_keys(settings: &Settings) -> Vec<&str> {
    let mut keys = Vec::new();
    for key in KEYS.iter() {
        if !key.name.starts_with(POLICY) && !key.name.starts_with(START) {
            keys.push(key.name);
        }
    }

    keys.extend(settings.keys_under(START));
    keys.extend(settings.keys_under(POLICY));
    // The default policy is listed even when no file sets it.
    if settings.lookup(DEFAULT_POLICY).value.is_empty() {
        keys.push(DEFAULT_POLICY);
    }
    keys
}

fn look_up<'a>(settings: &Settings, key: &'a str) -> Result<ShownSetting<'a>> {
    let definition = Key::named(key)?;
    let effective = settings.lookup(key);
    let source = match effective.source {
        Source::Default => "default",
        Source::User => "user",
        Source::Clone => "clone",
    };

    Ok(ShownSetting {
        key,
        value: without_passwords(effective.value),
        default: definition.default,
        source,
        about: definition.about,
    })
}

fn row(setting: &ShownSetting) -> [Cell; 5] {
    let style = if setting.source == "default" {
        PLAIN
    } else {
        BOLD
    };
    [
        Cell::new(PLAIN, setting.key),
        Cell::new(style, text::line(&setting.value, 60)),
        Cell::new(DIM, setting.default),
        Cell::new(style, setting.source),
        Cell::new(DIM, setting.about),
    ]
}
