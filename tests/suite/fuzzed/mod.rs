//! Seeded runs of what cargo-fuzz explores.
