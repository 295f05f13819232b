//! Every route out, tested against the gate: may these bytes leave, and in the clear?
//!
//! - `public`: remotes that strangers can read, or might.
//! - `encrypted`: a team that has begun to encrypt, and links to it.
//! - `earlier_mail`: mail that was never shared, and mail at places that the team has left.

mod earlier_mail;
mod encrypted;
mod public;
mod readable;
