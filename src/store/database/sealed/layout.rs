//! The files of a commit on the sealed branch.
//!
//! A commit changes the roster, asks to join, or holds a batch. A batch's files are its chunks,
//! numbered from 0. Together they hold a signed label, and then a git pack without its header and
//! checksum, so that several batches can be joined into one pack.

/// The only file of a commit that changes the roster.
pub(super) const CHANGE_FILE: &str = "change";

/// The only file of a commit that asks to join.
pub(super) const ASK_FILE: &str = "ask";

/// The file that every batch has. It starts with the label.
pub(super) const FIRST_CHUNK_FILE: &str = "0";

/// How much of a pack goes into one chunk. Hosts refuse large files, and small chunks keep the
/// memory in use flat.
pub(super) const CHUNK_BYTES: u64 = 4 << 20;

/// How a pack's header starts: the signature, and version 2. The number of objects follows.
pub(super) const PACK_SIGNATURE: &[u8] = b"PACK\0\0\0\x02";

/// The bytes before a pack's first object.
pub(super) const PACK_HEADER_BYTES: u64 = 12;

/// The bytes after a pack's last object.
pub(super) const PACK_CHECKSUM_BYTES: u64 = 20;
