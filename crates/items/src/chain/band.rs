//! The CPU schedule: states are kept transposed, and a fork packs each side into whole vectors.

use hashmill_lanes::Lanes;

use super::state::{Side, State, WORDS};

/// States in a block: four of the widest registers.
pub(crate) const LANES: usize = 64;

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Block([[u32; LANES]; WORDS]);

/// States on the CPU, one in each SIMD lane. About a thousand fill the vectors on both sides of a
/// fork and still stay in cache.
#[derive(Clone, Debug, Default)]
pub struct Band {
    /// Lanes from `len` on hold old data.
    blocks: Vec<Block>,
    len: usize,
    /// For a side of a fork, where each state came from.
    origins: Vec<usize>,
}

impl Band {
    #[inline(always)]
    fn get(&self, index: usize) -> State {
        let block = &self.blocks[index / LANES].0;
        std::array::from_fn(|word| block[word][index % LANES])
    }

    #[inline(always)]
    fn set(&mut self, index: usize, state: State) {
        for (row, word) in self.blocks[index / LANES].0.iter_mut().zip(state) {
            row[index % LANES] = word;
        }
    }

    /// Word `word` of each state, in order.
    pub(crate) fn words(&self, word: usize) -> impl Iterator<Item = u32> {
        (0..self.len).map(move |index| self.blocks[index / LANES].0[word][index % LANES])
    }

    /// The state at `index`, if there is one.
    pub fn state(&self, index: usize) -> Option<State> {
        (index < self.len).then(|| self.get(index))
    }

    /// The states, in order.
    pub fn states(&self) -> impl ExactSizeIterator<Item = State> {
        (0..self.len).map(|index| self.get(index))
    }

    /// Replaces the states by `function` of them, one word's worth of lanes at a time. The word's
    /// number of lanes must divide 64.
    #[inline(always)]
    pub fn map<W: Lanes<Element = u32>>(&mut self, mut function: impl FnMut(&[W; WORDS]) -> [W; WORDS]) {
        const { assert!(LANES.is_multiple_of(W::COUNT)) };
        for first in (0..self.len).step_by(W::COUNT) {
            let (rows, lane) = (&mut self.blocks[first / LANES].0, first % LANES / W::COUNT * W::COUNT);
            let mut state = [W::splat(0); WORDS];
            for (word, row) in state.iter_mut().zip(&*rows) {
                *word = W::load(&row[lane..]);
            }
            for (word, row) in function(&state).iter().zip(rows) {
                word.store(&mut row[lane..]);
            }
        }
    }

    /// Fills `part` with copies of the states that are on `side` of the test `first word & mask`.
    pub fn split(&self, mask: u32, side: Side, part: &mut Self) {
        // The test is a coin toss, so it must not be a branch.
        let (mut origins, mut len) = (std::mem::take(&mut part.origins), 0);
        origins.resize(self.len, 0);
        for (index, word) in self.words(0).enumerate() {
            origins[len] = index;
            len += usize::from((word & mask != 0) == (side == Side::Set));
        }
        origins.truncate(len);
        part.blocks.resize(part.blocks.len().max(len.div_ceil(LANES)), Block([[0; LANES]; WORDS]));
        for (index, &origin) in origins.iter().enumerate() {
            part.set(index, self.get(origin));
        }
        (part.len, part.origins) = (len, origins);
    }

    /// Puts the states of `part` back where [`split`](Self::split) found them. Places that this
    /// band lacks are ignored.
    pub fn merge(&mut self, part: &Self) {
        for (index, &origin) in part.origins.iter().enumerate() {
            if origin < self.len {
                self.set(origin, part.get(index));
            }
        }
    }
}

impl FromIterator<State> for Band {
    fn from_iter<I: IntoIterator<Item = State>>(states: I) -> Self {
        let states = states.into_iter();
        let mut band = Self::default();
        band.blocks.reserve(states.size_hint().0.div_ceil(LANES));
        for state in states {
            if band.len.is_multiple_of(LANES) {
                band.blocks.push(Block([[0; LANES]; WORDS]));
            }
            band.set(band.len, state);
            band.len += 1;
        }
        band
    }
}
