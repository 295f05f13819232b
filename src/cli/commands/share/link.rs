//! `msg link`, which adds or removes a link to another project, and then lists all the links.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::cli::arguments::values;
use crate::cli::exit::Exit;
use crate::cli::invocation::Invocation;
use crate::cli::output::console::Console;
use crate::cli::output::style::{BOLD, DIM, PLAIN};
use crate::cli::output::table::{Cell, table_with_heading};
use crate::context::Context;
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
    /// For a URL: send in the clear even if anyone can read that remote
    #[arg(long, requires = "target")]
    plain: bool,
    /// End the link. What has crossed stays
    #[arg(long, group = "change", requires = "project")]
    remove: bool,
}

impl Link {
    pub fn run(self, cx: &Context, invocation: &Invocation) -> Result<Exit> {
        if let Some(project) = &self.project {
            match &self.target {
                Some(path_or_url) => {
                    let target = links::Target {
                        path_or_url,
                        dir: &invocation.dir,
                        is_plain_chosen: self.plain,
                    };
                    links::add(cx, project, &target, self.known_as)?;
                }
                // clap has checked that a project with no target comes with `--remove`.
                None => links::remove(cx, project)?,
            }
        }

        print_links(cx, &invocation.console)?;
        Ok(Exit::Done)
    }
}

fn print_links(cx: &Context, console: &Console) -> Result<()> {
    let mut values = Vec::new();
    let mut rows = Vec::new();
    for (name, link) in links::list(cx)? {
        let target = without_passwords(&link.target);
        values.push(json!({ "name": name, "target": target, "known_as": link.known_as }));
        rows.push([
            Cell::new(BOLD, name.to_string()),
            Cell::new(PLAIN, text::line(&target, 400)),
            Cell::new(DIM, link.known_as.to_string()),
        ]);
    }
    if rows.is_empty() {
        console.note("no project is linked; `msg link NAME PATH` links one");
    }

    let heading = ["PROJECT", "AT", "KNOWS US AS"];
    console.print_result(&values[..], || table_with_heading(console, heading, rows))
}
