//! Reads the parameters in a request's query string and path.
//!
//! A handler takes each parameter that it knows out of the [`Query`], and any that is left over is
//! an error. Ignoring a misspelt parameter would widen a listing, or change who acts.

use std::str::FromStr;

use anyhow::{Context, Result};
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;

use super::response::ApiError;
use crate::env::now;
use crate::error::ErrorKind::Invalid;
use crate::model::Time;
use crate::text;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 200;

pub struct Query {
    /// The keys and values that the handler has not taken yet.
    unread: Vec<(String, String)>,
    /// The keys that the handler has asked for, whether or not the request had them.
    known_keys: Vec<&'static str>,
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let query_string = parts.uri.query().unwrap_or_default();
        let pairs = form_urlencoded::parse(query_string.as_bytes());
        Ok(Self {
            unread: pairs.into_owned().collect(),
            known_keys: Vec::new(),
        })
    }
}

impl Query {
    /// Takes the first value of `key`.
    pub fn text(&mut self, key: &'static str) -> Option<String> {
        self.known_keys.push(key);
        let index = self.unread.iter().position(|(given, _)| given == key)?;
        let (_, value) = self.unread.remove(index);
        Some(value)
    }

    /// Takes and parses the first value of `key`. An error names the key.
    pub fn parse_with<T>(
        &mut self,
        key: &'static str,
        parse: impl FnOnce(&str) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(text) = self.text(key) else {
            return Ok(None);
        };
        let value = parse(&text).context(key)?;
        Ok(Some(value))
    }

    pub fn parse<T: FromStr<Err = anyhow::Error>>(
        &mut self,
        key: &'static str,
    ) -> Result<Option<T>> {
        self.parse_with(key, str::parse)
    }

    pub fn moment(&mut self, key: &'static str) -> Result<Option<Time>> {
        self.parse_with(key, |text| Time::parse_moment(text, now()))
    }

    /// A flag that the request leaves out is false.
    pub fn flag(&mut self, key: &'static str) -> Result<bool> {
        Ok(self.parse_with(key, parse_flag)?.unwrap_or(false))
    }

    /// The most items that a page may have.
    pub fn limit(&mut self) -> Result<usize> {
        Ok(self
            .parse_with("limit", parse_limit)?
            .unwrap_or(DEFAULT_LIMIT))
    }

    /// Fails if a parameter is left over. Call it after reading all that the route takes.
    pub fn reject_unread(self) -> Result<()> {
        let Some((key, _)) = self.unread.first() else {
            return Ok(());
        };
        let reason = if self.known_keys.contains(&key.as_str()) {
            "is given twice"
        } else {
            "is unknown"
        };

        let key = text::line(key, 40);
        let known_keys = text::join(&self.known_keys, usize::MAX);
        Err(Invalid.error(
            format!("the parameter \"{key}\" {reason}"),
            format!("this route takes: {known_keys}"),
        ))
    }
}

fn parse_flag(text: &str) -> Result<bool> {
    text.parse()
        .map_err(|_| Invalid.error("not a flag", "write true or false"))
}

fn parse_limit(text: &str) -> Result<usize> {
    match text.parse() {
        Ok(limit @ 1..=MAX_LIMIT) => Ok(limit),
        _ => Err(Invalid.error(
            format!("not a number from 1 to {MAX_LIMIT}"),
            "`before` gets the next page",
        )),
    }
}

/// The variable part of a route's path: a message's id, the start of an id, or a name.
pub struct PathParam(pub String);

impl<S: Send + Sync> FromRequestParts<S> for PathParam {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let Ok(Path(text)) = Path::from_request_parts(parts, state).await else {
            let error = Invalid.error("the id is not text", "an id has the characters 0-9 and a-v");
            return Err(error.into());
        };
        Ok(Self(text))
    }
}
