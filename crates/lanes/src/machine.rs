//! What generic CPU code is written against.

use crate::{Bytes, Double, Ifma, Lanes, Quads, Scalar, Tables, Transpose, Word32, Word64};

/// The words of one instruction set, each a whole register.
pub trait Machine {
    /// Whether each operation of [`Ifma`] is one instruction. Elsewhere they are done lane by lane.
    const HAS_IFMA: bool = false;

    /// A register of 32-bit lanes.
    type Word32: Word32<Wide: Double + Bytes + Ifma + Lanes> + Lanes + Quads + Tables;
    /// A register of 64-bit lanes.
    type Word64: Word64 + Transpose;
}

/// Plain integers, one lane wide.
pub(crate) struct Portable;

impl Machine for Portable {
    type Word32 = Scalar<u32>;
    type Word64 = Scalar<u64>;
}

/// Work that can run on any instruction set.
pub trait Task {
    /// What the work returns.
    type Output;

    /// Does the work. Implementations must be `#[inline(always)]`.
    fn run<M: Machine>(self) -> Self::Output;
}
