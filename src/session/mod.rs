//! Who is acting, and what is known of each session: its name, its presence and its pause.

mod actor;
mod around;
pub mod connection;
pub mod guest;
pub mod identify;
pub mod naming;
pub mod pause;
pub mod presence;
pub mod rate;
mod register;
mod state;
pub mod witness;

pub use actor::{Actor, seed_of};
pub use around::session_around;
pub use register::{addresses_of, generated_name, record, register};
pub use state::{allowance, inbox_state, note_person_prompt, timer};
