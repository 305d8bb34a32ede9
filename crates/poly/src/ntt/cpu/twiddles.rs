//! The twiddles of a tile, as the CPU's rounds take them.

use std::convert::identity as inlined;

use hashmill_field::{Coefficient, CpuWord, Factor, Fp, LaneWord, PrimeField, RootsOfUnity, StorageWord};

use super::WIDEST;
use crate::ntt::plan::Network;
use crate::ntt::twiddles::leading_twiddles;

/// The twiddle of each block of each stage of a tile.
pub(super) trait Twiddles<W: CpuWord, F: PrimeField> {
    fn at(&self, stage: u32, block: usize) -> Factor<W, F>;
}

/// For lanes that share a tile: the two words of every twiddle, computed beforehand.
#[derive(Default)]
pub(super) struct Listed<T>([Vec<T>; 2]);

impl<T: StorageWord> Listed<T> {
    /// The offset of a stage's twiddles. One SIMD word of padding follows them.
    #[inline(always)]
    fn start(stage: u32) -> usize {
        (1 << stage) + WIDEST * stage as usize
    }

    #[inline(always)]
    pub fn fill<W: CpuWord, F: PrimeField<Word = T>>(&mut self, Derived { leading, table }: &Derived<W, F>) {
        self.0.iter_mut().for_each(|words| words.resize(Self::start(leading.len() as u32), T::default()));
        for (stage, &first) in leading.iter().enumerate() {
            for block in (0..1 << stage).step_by(W::COUNT) {
                let roots = Fp::from_word(first.field(), T::load_lanes::<W>(&table[block..]));
                let (Factor(words), offset) =
                    ((first * roots).prepare_factor(), Self::start(stage as u32) + block);
                T::store_lanes::<W>(words[0], &mut self.0[0][offset..]);
                T::store_lanes::<W>(words[1], &mut self.0[1][offset..]);
            }
        }
    }
}

impl<W: CpuWord, F: PrimeField> Twiddles<W, F> for Listed<F::Word> {
    #[inline(always)]
    fn at(&self, stage: u32, block: usize) -> Factor<W, F> {
        let offset = Self::start(stage) + block;
        Factor::splat([self.0[0][offset], self.0[1][offset]])
    }
}

/// For lanes in different tiles: each twiddle is computed when it is needed.
pub(super) struct Derived<W: CpuWord, F: PrimeField> {
    leading: Vec<Fp<W, F>>,
    table: &'static [F::Word],
}

impl<W: CpuWord, F: PrimeField> Derived<W, F> {
    /// For the `stages` of `network` from `depth` on, in each lane's tile.
    #[inline(always)]
    pub fn new(network: Network<F>, depth: u32, stages: u32, tiles: W) -> Self {
        let (field, table) = (network.direction.roots.field(), network.direction.table);
        let entry = inlined(
            #[inline(always)]
            |indices: W| {
                let mut words = [F::Word::default(); WIDEST];
                for (word, &index) in words.iter_mut().zip(&indices.scatter::<WIDEST>()[..W::COUNT]) {
                    *word = table[index as usize];
                }
                F::Word::load_lanes::<W>(&words)
            },
        );
        let shift = Fp::splat(field, network.shift_before(depth + stages));
        Self { leading: leading_twiddles(field, entry, shift, tiles, stages), table }
    }
}

impl<W: CpuWord, F: PrimeField> Twiddles<W, F> for Derived<W, F> {
    #[inline(always)]
    fn at(&self, stage: u32, block: usize) -> Factor<W, F> {
        let first = self.leading[stage as usize];
        (first * Fp::splat(first.field(), self.table[block])).prepare_factor()
    }
}
