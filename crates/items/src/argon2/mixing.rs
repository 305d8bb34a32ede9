//! The mixing function inside G, which every schedule shares.

use hashmill_lanes::Word64;

use super::blake2b::mix;

/// Argon2's G on four words: BLAKE2b's, with twice the product of the low halves in each sum.
#[inline(always)]
pub(super) fn multiply_mix<W: Word64>(words: [W; 4]) -> [W; 4] {
    mix(
        words,
        #[inline(always)]
        |_, x, y| {
            // Pinned, so that calls which are stepped together stay so, with the prefetches spread between them.
            let product = x.mul_low(y).pinned();
            (x + y) + (product + product)
        },
    )
}

/// Four calls of the mixing function, stepped together. Each list has one argument of every call.
macro_rules! step {
    ($v:ident $([$($index:literal)+])+) => {
        [$(Interleaved([$($v[$index]),+])),+] = multiply_mix([$(Interleaved([$($v[$index]),+])),+])
    };
}
pub(super) use step;

/// The body once for each index below 16. LLVM leaves such a loop rolled, and its words in memory.
macro_rules! for_each_word {
    ($index:ident => $body:expr) => {{
        hashmill_lanes::unrolled!($index in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] { $body; });
    }};
}
pub(super) use for_each_word;
