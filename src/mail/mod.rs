//! Addressing, sending and receiving mail, and the queries on it.

pub mod ack;
pub mod address;
pub mod around;
pub mod attach;
pub mod drop_off;
pub mod forward;
pub mod handover;
pub mod log;
pub mod lookup;
pub mod purge;
pub mod read_file;
pub mod receive;
pub mod release;
pub mod reply;
pub mod retract;
pub mod scrub;
pub mod send;
pub mod status_line;
pub mod trail;
pub mod wait;
pub mod waiting;
pub mod warnings;
