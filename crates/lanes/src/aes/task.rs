//! What code that uses AES rounds is written against.

use std::ops::BitXor;

use crate::{Quad, Scalar};

/// One or two independent AES states.
pub trait Aes: Copy + BitXor<Output = Self> {
    /// How many states it holds.
    const COUNT: usize;

    /// The states with these halves. With one state, the second is ignored.
    fn load(states: [[u64; 2]; 2]) -> Self;

    /// The halves of each state. With one state, the second is a copy.
    fn store(self) -> [[u64; 2]; 2];

    /// SubBytes, ShiftRows and MixColumns, and then the XOR of `key`.
    fn round(self, key: Self) -> Self;
}

/// Work that can run with any implementation of AES.
pub trait AesTask {
    /// Does the work. `Widest` holds as many states as one instruction can advance.
    /// Implementations must be `#[inline(always)]`.
    fn run<One: Aes + Quad<Word = Scalar<u32>>, Widest: Aes>(self);
}
