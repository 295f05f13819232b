//! Errors that say what failed and what to do next.

use std::fmt;

/// The class of an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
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
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    pub hint: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

impl FaultKind {
    /// The class of any error that this library returns.
    pub fn of(error: &anyhow::Error) -> Self {
        error
            .downcast_ref::<Fault>()
            .map_or(Self::Failed, |fault| fault.kind)
    }

    /// The `code` that the command line and the HTTP API give for it.
    pub fn code(self) -> &'static str {
        match self {
            Self::Invalid => "invalid",
            Self::NotFound => "not_found",
            Self::Refused => "refused",
            Self::RateLimited => "rate_limited",
            Self::Failed => "failed",
        }
    }

    pub(crate) fn error(
        self,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> anyhow::Error {
        anyhow::Error::new(Fault {
            kind: self,
            message: message.into(),
            hint: hint.into(),
        })
    }
}

/// The next step for any error, where one is known.
pub fn hint_for(error: &anyhow::Error) -> Option<String> {
    use std::io::ErrorKind::*;
    if let Some(fault) = error.downcast_ref::<Fault>() {
        return Some(fault.hint.clone());
    }
    let io = error
        .chain()
        .find_map(|cause| cause.downcast_ref::<std::io::Error>())?;
    let hint = match io.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "free some disk space, then try again",
        PermissionDenied | ReadOnlyFilesystem => {
            "check who owns that path; for a sandbox, `msg init --client NAME` outside it grants access or says how"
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

/// The candidate that `typed` is most likely a misspelling of.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(typed, candidate), candidate))
        .filter(|(distance, candidate)| {
            *distance <= 1 + typed.len() / 4 || candidate.starts_with(typed)
        })
        .min()
        .map(|(_, candidate)| candidate)
}
