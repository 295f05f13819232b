//! Which source file uses which.
//!
//! A file uses another if it names one of the other's items. A name that a `mod.rs` only passes on
//! counts for the file that defines the item.

use std::collections::{BTreeMap, BTreeSet};

use regex_lite::Regex;

use super::sources::{Source, source};

/// Captures what stands between `use` and the semicolon.
const USE_DECLARATION: &str = r"(?m)^\s*(?:pub\S* )?use ([^;]*);";

pub struct Imports {
    /// For each module, the modules that it uses.
    uses: BTreeMap<String, BTreeSet<String>>,
}

impl Imports {
    pub fn of(sources: &[Source]) -> Self {
        let resolver = Resolver::new(sources);
        let declaration = Regex::new(USE_DECLARATION).unwrap();
        let inline_path = Regex::new(r"\w+(::\w+)+").unwrap();

        let mut uses = BTreeMap::new();
        for source in sources {
            let module = source.module();
            let mut paths: Vec<String> = resolver.imported[&module].values().cloned().collect();
            let body = declaration.replace_all(&source.code, "");
            for found in inline_path.find_iter(&body) {
                paths.push(found.as_str().to_owned());
            }

            let mut used = BTreeSet::new();
            for path in paths {
                used.extend(resolver.owner(&module, &path));
            }
            used.remove(&module);
            uses.insert(module, used);
        }
        Self { uses }
    }

    pub fn used_by(&self, module: &str) -> &BTreeSet<String> {
        &self.uses[module]
    }

    /// The modules that use themselves, by way of others.
    pub fn in_circles(&self) -> Vec<&str> {
        let modules = self.uses.keys().map(String::as_str);
        modules.filter(|module| self.is_in_circle(module)).collect()
    }

    fn is_in_circle(&self, start: &str) -> bool {
        let mut reached = BTreeSet::new();
        let mut to_visit = vec![start];
        while let Some(module) = to_visit.pop() {
            for used in self.used_by(module) {
                if reached.insert(used.as_str()) {
                    to_visit.push(used);
                }
            }
        }
        reached.contains(start)
    }
}

/// Finds the module that a path leads to.
struct Resolver {
    /// For each module, the names that its `use` declarations bind, and the path of each.
    imported: BTreeMap<String, BTreeMap<String, String>>,
}

impl Resolver {
    fn new(sources: &[Source]) -> Self {
        let declaration = Regex::new(USE_DECLARATION).unwrap();
        let mut imported = BTreeMap::new();
        for source in sources {
            let mut names = BTreeMap::new();
            for found in declaration.captures_iter(&source.code) {
                names.extend(expand(&found[1]).iter().map(|path| binding(path)));
            }
            imported.insert(source.module(), names);
        }
        Self { imported }
    }

    /// The module that defines what `path` names in `module`. It is `None` for the crate's root.
    fn owner(&self, module: &str, path: &str) -> Option<String> {
        let mut current = module.to_owned();
        for segment in path.split("::") {
            let child = format!("{current}::{segment}");
            let child = child.trim_start_matches("::");

            if segment == "crate" {
                current.clear();
            } else if segment == "super" {
                current.truncate(current.rfind("::").unwrap_or(0));
            } else if self.imported.contains_key(child) {
                current = child.to_owned();
            } else if let Some(target) = self.imported.get(&current)?.get(segment)
                && !target.starts_with(segment)
            {
                current = self.owner(&current, target)?;
            } else if segment != "self" {
                break;
            }
        }
        self.imported.contains_key(&current).then_some(current)
    }
}

/// Splits an import such as `a::b as c` into the name that it binds and the path.
fn binding(import: &str) -> (String, String) {
    let import = import.replace("::self", "");
    match import.split_once(" as ") {
        Some((path, alias)) => (alias.to_owned(), path.to_owned()),
        None => (import.rsplit("::").next().unwrap().to_owned(), import),
    }
}

/// Turns `a::{b, c::{d, e}}` into `a::b`, `a::c::d` and `a::c::e`.
fn expand(tree: &str) -> Vec<String> {
    let Some(close) = tree.find('}') else {
        return vec![tree.trim().to_owned()];
    };

    // The innermost list is expanded first, which leaves a tree with fewer braces.
    let open = tree[..close].rfind('{').unwrap();
    let prefix_start = tree[..open].rfind(['{', ',']).map_or(0, |index| index + 1);
    let prefix = tree[prefix_start..open].trim();
    let paths: Vec<String> = tree[open + 1..close]
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .map(|item| format!("{prefix}{item}"))
        .collect();
    if prefix_start == 0 {
        return paths;
    }

    let before = &tree[..prefix_start];
    let after = &tree[close + 1..];
    expand(&format!("{before}{}{after}", paths.join(",")))
}

#[test]
fn a_circle_is_found_through_a_name_that_is_passed_on() {
    let sources = [
        source("mail/mod.rs", "pub use send::Sent;"),
        source("mail/send.rs", "use crate::{store::{self, Other}};"),
        source("mail/log.rs", "use super::Sent;"),
        source("store.rs", "fn last() -> crate::mail::Sent {}"),
    ];
    assert_eq!(Imports::of(&sources).in_circles(), ["mail::send", "store"]);
}
