//! `msg team`, its end, and the morning's board, with a stand-in for the client. The real clients
//! are in `tests/real_client`.

mod advice;
mod deleted_worktrees;
mod ending;
mod grants;
mod harness;
mod http;
mod joined_end;
mod later_teams;
mod morning;
mod safety;
mod second_machine;
mod starting;
