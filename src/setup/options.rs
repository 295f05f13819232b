//! What the user asked `msg init` to do.

use crate::clients::Client;
use crate::model::Id;

#[derive(Default)]
pub struct InitOptions {
    /// The clients that the user named. If there are none, those that are set up already are used,
    /// or else the default client.
    pub clients: Vec<&'static Client>,
    /// Also write hooks that can be committed.
    pub shares_hooks: bool,
    /// Also change the user's own settings, so that a client's sandbox lets mail be sent.
    pub opens_sandbox: bool,
    pub sharing: SharingOptions,
}

/// How mail is to reach other machines.
#[derive(Default)]
pub struct SharingOptions {
    /// The name or the URL of a git remote.
    pub remote: Option<String>,
    /// Commit mail on the code branch, and push no mail branch.
    pub track: bool,
    /// `Some` turns encryption on. It holds the id of the key to join, if the user has named one.
    pub encrypt: Option<Option<Id>>,
    /// Share in the clear, whoever can read the remote.
    pub plain: bool,
}
