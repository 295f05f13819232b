//! The keys of the `meta` table, which holds the index's single values.
//!
//! Keys that start with `remote ` describe the remote, and are all deleted when the remote changes.
//! `pushed.rs` has more of those keys, and code outside the store keeps a few keys of its own.

/// The commit whose events the index holds.
pub const HEAD: &str = "head";

/// A digest of the trust settings under which the events were applied.
pub const TRUST_DIGEST: &str = "view";

/// The name of the person at this clone.
pub const PERSON: &str = "person";

/// The sequence number of the last message whose words are in the search table.
pub const SEARCHABLE: &str = "searchable";

/// A random value that tells this index's sequence numbers from those of a rebuilt index.
pub const NUMBERING: &str = "numbering";

/// How many events count towards the next repack.
pub const UNPACKED: &str = "unpacked";

/// The commit of the user's tracking ref that was merged last.
pub const MERGED_PULL: &str = "remote pulled";
