//! Getting mail to other machines and projects, and choosing whom to hear.

pub mod exchange;
pub mod links;
pub mod moving;
pub mod poll;
pub mod publish;
pub mod sync;
pub mod trust;
