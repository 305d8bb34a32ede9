//! The passes that fill the pad ("explode") and absorb it ("implode"), 128 bytes at a step.

use std::ops::{BitXor, Range};

use super::aes::ROUNDS;
use crate::algorithm::cryptonight::Variant;

/// Blocks in one step. Each goes through the cipher on its own, unless they are mixed.
pub(super) const TEXT_BLOCKS: usize = 8;
pub(super) const STEP_BYTES: u32 = 16 * TEXT_BLOCKS as u32;

/// Index of the text and keys that fill the pad.
pub(super) const FILLER: usize = 0;
/// Index of the text and keys that absorb it.
pub(super) const ABSORBER: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sweep {
    /// Encrypts and mixes one text, touching no memory.
    Stir(usize),
    Fill,
    Absorb {
        mixes: bool,
    },
    /// Absorbs a part of the pad that the main loop cannot reach, making it on the way.
    Regenerate,
}

impl Variant {
    /// The sweeps before the main loop and those after it, each with its steps.
    pub(super) fn sweeps(self) -> [Vec<(Sweep, Range<u32>)>; 2] {
        let (stored, mixes) = (0..self.reach() / STEP_BYTES, self.rules().is_heavy());
        let (fill, absorb) = ((Sweep::Fill, stored.clone()), (Sweep::Absorb { mixes }, stored.clone()));
        match (mixes, stored.end..self.pad() / STEP_BYTES) {
            (true, _) => [
                vec![(Sweep::Stir(FILLER), 0..16), fill],
                vec![absorb.clone(), absorb, (Sweep::Stir(ABSORBER), 0..16)],
            ],
            (false, rest) if rest.is_empty() => [vec![fill], vec![absorb]],
            (false, rest) => [vec![fill], vec![absorb, (Sweep::Regenerate, rest)]],
        }
    }
}

/// A worker's share of the texts, `N` of the eight blocks of each, and how it reaches the rest.
pub(super) trait Sweeper<const N: usize> {
    type Block: Copy + BitXor<Output = Self::Block>;

    fn round(&self, block: Self::Block, key: Self::Block) -> Self::Block;
    /// For each block, the one after it in the text, with the first following the last.
    fn successors(&self, text: [Self::Block; N]) -> [Self::Block; N];
    /// This step's part of the pad.
    fn load(&self) -> [Self::Block; N];
    fn store(&mut self, text: [Self::Block; N]);
}

#[inline(always)]
fn xor<B: Copy + BitXor<Output = B>, const N: usize>(text: &mut [B; N], other: [B; N]) {
    for i in 0..N {
        text[i] = text[i] ^ other[i];
    }
}

#[inline(always)]
fn encrypt<S: Sweeper<N>, const N: usize>(
    sweeper: &S,
    text: &mut [S::Block; N],
    keys: &[S::Block; ROUNDS],
    mixes: bool,
) {
    for &key in keys {
        for block in &mut *text {
            *block = sweeper.round(*block, key);
        }
    }
    if mixes {
        xor(text, sweeper.successors(*text));
    }
}

#[inline(always)]
pub(super) fn step<S: Sweeper<N>, const N: usize>(
    sweep: Sweep,
    sweeper: &mut S,
    texts: &mut [[S::Block; N]; 2],
    keys: &[[S::Block; ROUNDS]; 2],
) {
    let [filler, absorber] = texts;
    match sweep {
        Sweep::Stir(FILLER) => encrypt(sweeper, filler, &keys[FILLER], true),
        Sweep::Stir(_) => encrypt(sweeper, absorber, &keys[ABSORBER], true),
        Sweep::Fill => {
            encrypt(sweeper, filler, &keys[FILLER], false);
            sweeper.store(*filler);
        }
        Sweep::Absorb { mixes } => {
            xor(absorber, sweeper.load());
            encrypt(sweeper, absorber, &keys[ABSORBER], mixes);
        }
        Sweep::Regenerate => {
            encrypt(sweeper, filler, &keys[FILLER], false);
            xor(absorber, *filler);
            encrypt(sweeper, absorber, &keys[ABSORBER], false);
        }
    }
}
