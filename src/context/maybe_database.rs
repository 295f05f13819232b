//! Lets the hook's code run with either context.
//!
//! `hook-prompt` runs that code with a [`FileContext`], and `msg` runs it with a [`Context`]. The
//! code is generic over [`MaybeDatabase`], so the compiler sees that the copy in `hook-prompt` can
//! never reach the database, and links neither SQLite nor libgit2 into it.

use std::fmt;

use anyhow::Result;

use super::files::FileContext;
use super::full::Context;

pub trait MaybeDatabase {
    fn files(&self) -> &FileContext;

    /// Fails with [`NeedsDatabase`] in `hook-prompt`, which then delegates the whole call to `msg`.
    /// So ask before printing or recording anything that must not happen twice.
    fn with_database(&self) -> Result<&Context>;
}

impl MaybeDatabase for Context {
    fn files(&self) -> &FileContext {
        &self.files
    }

    fn with_database(&self) -> Result<&Context> {
        Ok(self)
    }
}

impl MaybeDatabase for FileContext {
    fn files(&self) -> &FileContext {
        self
    }

    // Inlining lets the compiler see that the code after each call is dead, and leave it out.
    #[inline(always)]
    fn with_database(&self) -> Result<&Context> {
        Err(anyhow::Error::msg(NeedsDatabase))
    }
}

/// The error that makes `hook-prompt` delegate a call to `msg`.
#[derive(Debug)]
pub struct NeedsDatabase;

impl fmt::Display for NeedsDatabase {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("this needs the database")
    }
}
