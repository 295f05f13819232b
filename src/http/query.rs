//! A request's parameters. One that is misspelt is an error, since ignoring it would widen a listing or change who acts.

use std::str::FromStr;

use anyhow::{Context, Result};
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;

use super::problem::Problem;
use crate::error::FaultKind::Invalid;
use crate::text;

const USUAL_LIMIT: usize = 50;
const HIGHEST_LIMIT: usize = 200;

pub struct Query {
    given: Vec<(String, String)>,
    known: Vec<&'static str>,
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let given = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes())
            .into_owned()
            .collect();
        Ok(Self {
            given,
            known: Vec::new(),
        })
    }
}

impl Query {
    pub fn text(&mut self, key: &'static str) -> Option<String> {
        self.known.push(key);
        let at = self.given.iter().position(|(given, _)| given == key)?;
        Some(self.given.remove(at).1)
    }

    pub fn read<T>(
        &mut self,
        key: &'static str,
        parse: impl FnOnce(&str) -> Result<T>,
    ) -> Result<Option<T>> {
        self.text(key)
            .map(|text| parse(&text))
            .transpose()
            .context(key)
    }

    pub fn parsed<T: FromStr<Err = anyhow::Error>>(
        &mut self,
        key: &'static str,
    ) -> Result<Option<T>> {
        self.read(key, str::parse)
    }

    pub fn flag(&mut self, key: &'static str) -> Result<bool> {
        let parse = |text: &str| {
            text.parse()
                .map_err(|_| Invalid.error("not a flag", "write true or false"))
        };
        Ok(self.read(key, parse)?.unwrap_or(false))
    }

    pub fn limit(&mut self) -> Result<usize> {
        let parse = |text: &str| {
            text.parse()
                .ok()
                .filter(|limit| (1..=HIGHEST_LIMIT).contains(limit))
                .ok_or_else(|| {
                    Invalid.error(
                        format!("not a number from 1 to {HIGHEST_LIMIT}"),
                        "`before` gets the next page",
                    )
                })
        };
        Ok(self.read("limit", parse)?.unwrap_or(USUAL_LIMIT))
    }

    /// Call it once all that the route takes has been read.
    pub fn finish(self) -> Result<()> {
        let Some((key, _)) = self.given.first() else {
            return Ok(());
        };
        let fault = if self.known.contains(&key.as_str()) {
            "is given twice"
        } else {
            "is unknown"
        };
        let hint = format!("this route takes: {}", text::join(&self.known, usize::MAX));
        Err(Invalid.error(
            format!("the parameter \"{}\" {fault}", text::line(key, 40)),
            hint,
        ))
    }
}

/// What a route's path is about: a message's id, the start of one, or a name.
pub struct PathId(pub String);

impl<S: Send + Sync> FromRequestParts<S> for PathId {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::from_request_parts(parts, state).await;
        Ok(Self(
            path.map_err(|_| {
                Invalid.error("the id is not text", "an id has the characters 0-9 and a-v")
            })?
            .0,
        ))
    }
}
