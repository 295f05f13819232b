use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::console::{BOLD, DIM, PLAIN};
use crate::cli::table::table;
use crate::cli::{Exit, Shell, values};
use crate::git::without_passwords;
use crate::model::Name;
use crate::share::links;
use crate::text;

/// Link another project, so that its agents can be written to as NAME@PROJECT
///
/// It needs `msg init` there, but no link back: its agents answer with `msg reply`. With no arguments, this lists the links.
#[derive(Args)]
#[command(after_help = "Example:\n  msg link api ../api\n  msg ask backend@api \"Which port?\"")]
pub struct Link {
    /// What to call it here
    #[arg(value_parser = values::parsed::<Name>, requires = "change")]
    project: Option<Name>,
    /// Its folder, or the git URL that its mail is shared through
    #[arg(value_name = "PATH|URL", group = "change")]
    target: Option<String>,
    /// What this project is called there. The default is its folder's name
    #[arg(long, value_name = "NAME", value_parser = values::parsed::<Name>, requires = "target")]
    known_as: Option<Name>,
    /// End the link. What has crossed stays
    #[arg(long, group = "change", requires = "project")]
    remove: bool,
}

impl Link {
    pub(super) fn run(self, shell: &Shell) -> Result<Exit> {
        let (cx, console) = (&shell.cx, shell.console);
        match (&self.project, &self.target) {
            (Some(name), Some(target)) => {
                links::add(cx, name, (&shell.start.dir, target), self.known_as)?
            }
            (Some(name), None) => links::remove(cx, name)?,
            (None, _) => {}
        }
        let (mut values, mut rows) = (Vec::new(), Vec::new());
        for (name, link) in links::list(cx)? {
            let target = without_passwords(&link.target);
            values.push(json!({ "name": name, "target": target, "known_as": link.known_as }));
            rows.push([
                (BOLD, name.to_string()),
                (PLAIN, text::line(&target, 400)),
                (DIM, link.known_as.to_string()),
            ]);
        }
        if rows.is_empty() {
            console.remark("no project is linked; `msg link NAME PATH` links one");
        }
        console
            .result(&values[..], || {
                table(console, Some(["PROJECT", "AT", "KNOWS US AS"]), rows)
            })
            .map(|()| Exit::Done)
    }
}
