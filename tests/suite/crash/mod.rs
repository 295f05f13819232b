//! Kills, failed writes and power cuts at every I/O step.
