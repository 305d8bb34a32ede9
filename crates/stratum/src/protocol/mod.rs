//! Both dialects, as state machines that touch neither a socket nor a clock.

mod bitcoin;
mod cryptonote;
mod fields;
mod health;
mod job;
mod loss;
mod refusal;
mod rules;
mod session;
mod template;
#[cfg(test)]
mod tests;

pub use self::cryptonote::{AUTO_VARIANT, AUTO_VARIANTS, with_variant};
pub(crate) use self::job::Job;
pub(crate) use self::loss::{Cause, Checked, Loss, Resume};
pub(crate) use self::session::{News, Session, Ticket};
