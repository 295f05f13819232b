//! When mail reaches a session, and what that may cost.
