//! The history as a remote holds it when mail is encrypted.
//!
//! Each push is a *batch*: a git pack of the plain commits, sealed and stored as the files of one
//! commit. Opening a batch gives back those very commits, so merging works as it does without
//! encryption. `docs/format.md` has the details.
//!
//! `layout` names the files of a sealed commit. `chain` reads the parts of the branch that are not
//! encrypted, `open` decrypts the batches, and `write` makes new commits.

mod chain;
mod layout;
mod open;
mod write;

pub use chain::Chain;
pub use open::{close, open};
pub use write::Writer;
