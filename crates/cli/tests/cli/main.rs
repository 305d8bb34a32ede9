//! The real program, run as a user would run it.
#![allow(clippy::unwrap_used, reason = "tests fail by panicking")]

mod arrays;
mod commit;
#[cfg(target_os = "linux")]
mod drivers;
mod instances;
mod items;
#[cfg(unix)]
mod manual;
#[cfg(unix)]
mod mine;
mod openings;
#[cfg(target_os = "linux")]
mod outputs;
mod passwords;
mod poly;
mod shares;
#[cfg(target_os = "linux")]
mod streams;
mod support;
mod transforms;
