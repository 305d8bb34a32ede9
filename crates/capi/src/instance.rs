//! From an instance's name to its hasher, in either width of word.

use std::ffi::c_char;

use hashmill::merkle::{AnyHasher, SharedHasher, TreeInstance};
use hashmill::poly::ProverField;
use hashmill::poseidon2::Instance;
use hashmill::{Field, Goldilocks};

use crate::pointers::named;
use crate::status::{Failure, Result};

/// Evaluates `$body` with the hasher of a `TreeInstance`. It is compiled once for each field type.
macro_rules! with_hasher {
    ($instance:expr, $hasher:ident => $body:expr) => {
        match $instance.hasher() {
            hashmill::merkle::AnyHasher::Monty31($hasher) => $body,
            hashmill::merkle::AnyHasher::Goldilocks($hasher) => $body,
        }
    };
}
pub(crate) use with_hasher;

/// The field type of the functions whose signatures have its word.
pub(crate) trait WordField: ProverField {
    /// `hasher`, if it is over this type.
    fn downcast(hasher: AnyHasher) -> Option<SharedHasher<Self>>;
}

impl WordField for Field {
    fn downcast(hasher: AnyHasher) -> Option<SharedHasher<Self>> {
        if let AnyHasher::Monty31(hasher) = hasher { Some(hasher) } else { None }
    }
}

impl WordField for Goldilocks {
    fn downcast(hasher: AnyHasher) -> Option<SharedHasher<Self>> {
        if let AnyHasher::Goldilocks(hasher) = hasher { Some(hasher) } else { None }
    }
}

/// The error of a function for words of the type `W` whose `subject` has those of the other width.
pub(crate) fn describe_wrong_width<W>(subject: impl std::fmt::Display) -> Failure {
    Failure::argument(match size_of::<W>() {
        4 => format!("{subject} has 64-bit elements; call the function whose name ends in 64"),
        _ => format!("{subject} has 32-bit elements; call the function without 64 in its name"),
    })
}

pub(crate) unsafe fn parse_instance(name: *const c_char) -> Result<TreeInstance> {
    // SAFETY: the caller answers for it.
    unsafe { named(name, "instance") }
}

/// The hasher of the instance `name`, whose field must have the type `F`.
pub(crate) unsafe fn parse_hasher<F: WordField>(name: *const c_char) -> Result<SharedHasher<F>> {
    // SAFETY: the caller answers for it.
    let instance = unsafe { parse_instance(name) }?;
    F::downcast(instance.hasher()).ok_or_else(|| describe_wrong_width::<F::Word>(instance))
}

/// The instance `name`, which must have a bare permutation.
pub(crate) unsafe fn parse_permutation(name: *const c_char) -> Result<Instance> {
    // SAFETY: the caller answers for it.
    match unsafe { parse_instance(name) }? {
        TreeInstance::Poseidon2(instance) => Ok(instance),
        other => {
            Err(Failure::argument(format!("a permutation needs Poseidon2 over a 31-bit field, not {other}")))
        }
    }
}
