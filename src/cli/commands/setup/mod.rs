//! Installing and checking agent-mail, and printing its manuals.
//!
//! These commands must work where the store is missing or broken, so none of them is given one.
//! `report` prints the changes that `init` and `uninstall` make.

mod completions;
mod config;
mod demo;
mod doctor;
mod init;
mod manual;
mod report;
mod uninstall;

pub use completions::Completions;
pub use config::Config;
pub use demo::Demo;
pub use doctor::Doctor;
pub use init::Init;
pub use manual::Manual;
pub use uninstall::Uninstall;
