//! `msg team`, its end, and the morning's board, with a stand-in for the client. The real clients
//! are in `tests/real_client`.

mod ending;
mod grants;
mod harness;
mod http;
mod morning;
mod safety;
mod second_machine;
mod starting;
