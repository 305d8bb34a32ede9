//! What passes along a chain.

/// Words in a state.
pub const WORDS: usize = 16;

/// 64 bytes, as little-endian words.
pub type State = [u32; WORDS];

/// A side of a fork.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The states with a bit of the mask set.
    Set,
    /// The rest.
    Clear,
}
