//! Where a fetched history came from, and the ref that holds it until it is merged.
//!
//! Every fetch goes to a ref below `refs/incoming/`, and never to the mail branch itself.

/// The ref that the sealed form of the remote's branch is fetched to.
pub const SEALED_BRANCH: &str = "refs/incoming/sealed/branch";

/// The folder of refs that the sealed forms of the machines' refs are fetched to.
pub const SEALED_MACHINES: &str = "refs/incoming/sealed/machines/";

/// The ref that a clone with plain mail fetches the sealed branch to, only to learn that it exists.
pub const SEALED_TWIN: &str = "refs/incoming/twin/branch";

/// The ref that the team's directory is fetched to.
pub const DIRECTORY: &str = "refs/incoming/directory";

/// The folder of refs that a purge fetches a former location to. Nothing in it is merged.
pub const FORMER: &str = "refs/incoming/former/";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// The remote's mail branch.
    Remote,
    /// The refs that machines keep on the remote, for the events that the branch lacks so far.
    Machines,
    /// The project's tracking ref, which the user's own fetch updates, and which may be old.
    Pulled,
}

impl Source {
    /// The store's ref that a fetch from this source updates, or the folder of such refs.
    pub fn reference(self) -> &'static str {
        match self {
            Self::Remote => "refs/incoming/remote",
            Self::Machines => "refs/incoming/machines/",
            Self::Pulled => "refs/incoming/pulled",
        }
    }
}
