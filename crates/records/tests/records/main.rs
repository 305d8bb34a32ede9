//! Files as people and programs really write them, and as they get damaged.
#![allow(clippy::unwrap_used, reason = "tests fail by panicking")]

mod credentials;
mod formats;
mod fuzz;
mod meanings;
mod support;
