//! The agents of a project: joining, listing, reserving files, and starting their clients.

pub mod join;
pub mod launch;
pub mod report;
pub mod reserve;
pub mod start;
pub mod who;
