//! The library also exports the `__wrap_` twins of RISC Zero's entry points, which only a linker names.

use std::ffi::{c_char, c_int};

use crate::pointers::{Output, text};
use crate::status::{Failure, guard};

/// Gives how many of this process's calls to one of RISC Zero's entry points, such as
/// "sppark_poseidon2_fold", have come to hashmill. After a proof, none means that the prover was linked
/// without the flags of `pkg-config --libs hashmill-risc0`.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_risc0_calls(name: *const c_char, count: *mut u64) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (name, count) = unsafe { (text(name, "name")?, Output::one(count, "count")?) };
        let found = hashmill_risc0::calls().into_iter().find(|&(known, _)| known == name);
        count.set(
            found.ok_or_else(|| Failure::argument(format!("hashmill does not stand in for {name:?}")))?.1,
        );
        Ok(())
    })
}
