//! What every job needs.

use hashmill_runtime::Runtime;

use crate::algorithm::argon2::Limits;

/// The item jobs of one runtime. The methods of `hashmill::Engine` with the same names describe them.
#[derive(Clone, Copy)]
pub struct Jobs<'a> {
    /// Where they run.
    pub runtime: &'a Runtime,
    /// The largest Argon2 item that they accept.
    pub limits: &'a Limits,
}
