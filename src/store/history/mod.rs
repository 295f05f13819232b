//! The history: a bare git repository with one commit for each event. See `docs/format.md`.

pub(super) mod commit;
pub(super) mod objects;
pub(super) mod packs;
pub(super) mod raw_pack;
pub(super) mod repo;
pub mod shortcuts;

/// Where a history came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// The remote's mail branch.
    Remote,
    /// The refs that machines keep on the remote, for what the branch lacks so far.
    Machines,
    /// From the project's tracking ref, which may be old.
    Pulled,
}

/// Where the sealed forms of the remote's branch and of the machines' refs are fetched to.
pub const SEALED_BRANCH: &str = "refs/incoming/sealed/branch";
pub const SEALED_MACHINES: &str = "refs/incoming/sealed/machines/";

impl Source {
    /// The store's ref that a fetch from there updates, or the folder of them.
    pub fn reference(self) -> &'static str {
        match self {
            Self::Remote => "refs/incoming/remote",
            Self::Machines => "refs/incoming/machines/",
            Self::Pulled => "refs/incoming/pulled",
        }
    }
}

/// Whether a merge failed because libgit2 cannot parse one of their commits.
pub fn is_malformed(error: &anyhow::Error) -> bool {
    use git2::ErrorClass::{Invalid, Object, Tree};
    error
        .downcast_ref::<git2::Error>()
        .is_some_and(|git| matches!(git.class(), Invalid | Object | Tree))
}
