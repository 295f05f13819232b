//! Errors that say what failed and what to do next.
//!
//! All code returns [`anyhow::Error`]. An error that a user can act on is made from one of the
//! kinds here, with a message and a hint. A front end gets the kind and the hint back out, however
//! much context was added on the way.

use std::{fmt, io};

/// The class of an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is malformed or over a limit.
    Invalid,
    /// A name, an id or the store does not exist.
    NotFound,
    /// The input is well formed, but a rule forbids it.
    Refused,
    /// The caller may try again later.
    RateLimited,
    /// Something outside the input went wrong.
    Failed,
}

/// An error with a cause and a next step. It travels inside [`anyhow::Error`].
#[derive(Debug)]
struct HintedError {
    kind: ErrorKind,
    message: String,
    hint: String,
}

impl fmt::Display for HintedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for HintedError {}

impl ErrorKind {
    /// The class of any error that this library returns.
    pub fn of(error: &anyhow::Error) -> Self {
        match error.downcast_ref::<HintedError>() {
            Some(hinted) => hinted.kind,
            None => Self::Failed,
        }
    }

    /// The `code` that the command line and the HTTP API give for this class.
    pub fn code(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::NotFound => "not_found",
            Self::Refused => "refused",
            Self::RateLimited => "rate_limited",
            Self::Failed => "failed",
        }
    }

    /// Makes an error of this class. `message` says what failed, and `hint` what to do next.
    pub(crate) fn error(
        self,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> anyhow::Error {
        anyhow::Error::new(HintedError {
            kind: self,
            message: message.into(),
            hint: hint.into(),
        })
    }
}

/// The next step for any error, where one is known.
pub fn hint_for(error: &anyhow::Error) -> Option<String> {
    if let Some(hinted) = error.downcast_ref::<HintedError>() {
        return Some(hinted.hint.clone());
    }

    let io_error = error
        .chain()
        .find_map(|cause| cause.downcast_ref::<io::Error>())?;
    let hint = match io_error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
            "free some disk space, then try again"
        }
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            "check who owns that path; for a sandbox, `msg init --client NAME` outside it \
             grants access or says how"
        }
        _ => "`msg doctor` checks the store",
    };
    Some(hint.to_owned())
}

/// The cause and the next step on one line, for front ends that have room for no more.
pub fn one_line(error: &anyhow::Error) -> String {
    match hint_for(error) {
        Some(hint) => format!("{error:#}; {hint}"),
        None => format!("{error:#}"),
    }
}

/// The candidate that `typed` is most likely a misspelling or the start of, if any is close.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let max_edits = 1 + typed.len() / 4;

    let mut close_matches = Vec::new();
    for candidate in candidates {
        let edits = strsim::damerau_levenshtein(typed, candidate);
        if edits <= max_edits || candidate.starts_with(typed) {
            close_matches.push((edits, candidate));
        }
    }

    // The fewest edits win, and the alphabet breaks a tie.
    let (_, nearest) = close_matches.into_iter().min()?;
    Some(nearest)
}
