//! Every size limit, each with its unit.
//!
//! The limits on an event hold both for what we write and for what arrives, so lowering one would
//! make stored mail unreadable. `docs/security.md` lists the limits that users meet.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// Bytes in a message body.
pub const BODY: usize = MIB;
/// Bytes in a message's JSON data.
pub const DATA: usize = 256 * KIB;
/// Bytes in one attachment.
pub const ATTACHMENT: u64 = 20 * MIB as u64;
/// Attachments of one message.
pub const ATTACHMENTS: usize = 20;
/// Bytes in each part of an attachment but its last.
pub const PART: usize = MIB;
/// Levels of arrays and objects in a message's JSON data.
pub const NESTING: usize = 32;
/// Characters in a subject, task, phase, status text or reserved pattern.
pub const LINE: usize = 256;
/// Recipients of one message, after groups are expanded.
pub const RECIPIENTS: usize = 1000;
/// Characters in a name, role or group.
pub const NAME: usize = 32;
/// Patterns in one reservation, groups in one join, and tasks that one task waits for.
pub const LIST: usize = 100;
/// Characters in all the patterns of one reservation, once braces are expanded.
pub const PATTERNS: usize = 8000;
/// Characters in the command, the reason or the quoted output of a check.
pub const CHECK_TEXT: usize = 3000;
/// Message ids in one receipt.
pub const RECEIPT_IDS: usize = 200;
/// Bytes in an event file: the largest body, at six bytes a character, and the largest data.
pub const EVENT: usize = 8 * MIB;
/// Bytes in the presence of one machine.
pub const PRESENCE: usize = 256 * KIB;
/// Bytes in one git tree that arrives from elsewhere.
pub const TREE: usize = 16 * MIB;
/// Bytes of hook input that are parsed. The rest is read and dropped.
pub const HOOK_INPUT: u64 = 1024 * MIB as u64;
/// UTF-16 units in one hook output, for the most generous client.
pub const HOOK_OUTPUT: usize = 10_000;
/// Bytes in the hook log before it is rotated. One older file is kept.
pub const LOG: u64 = 128 * KIB as u64;
