//! What Bastion is: its header, its chain and its hash.

use super::primitives::Function;
use crate::chain::Step;

/// Bytes in a header.
pub const HEADER_LEN: usize = crate::algorithm::BASTION_HEADER_LEN;

/// Words in a hash, which is the start of the last state.
pub(super) const HASH_WORDS: usize = 8;

/// A header as little-endian words.
pub(super) type Header = [u32; HEADER_LEN / 4];

/// A hash or a target as little-endian words, the lowest first.
pub(super) type Number = [u32; HASH_WORDS];

/// The name by which the first stage is reported.
pub(super) const HEFTY1: &str = "hefty1";

/// What follows HEFTY1, whose digest is widened with zeros.
pub const CHAIN: [Step<Function>; 10] = {
    use Function::*;
    const fn fork(set: &'static [Function], clear: &'static [Function]) -> Step<Function> {
        Step::Fork { mask: 0x08, set, clear }
    }
    [
        Step::Run(Luffa),
        fork(&[Fugue], &[Skein]),
        Step::Run(Whirlpool),
        Step::Run(Fugue),
        fork(&[Echo], &[Luffa]),
        Step::Run(Shabal),
        Step::Run(Skein),
        fork(&[Shabal], &[Whirlpool]),
        Step::Run(Shabal),
        fork(&[Hamsi], &[Luffa]),
    ]
};
