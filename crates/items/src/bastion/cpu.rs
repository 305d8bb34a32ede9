//! Bastion on one CPU thread.

use hashmill_lanes::{Interleaved, Level, Machine, Task};

use super::definition::{CHAIN, HASH_WORDS, HEFTY1, Header, Number};
use super::primitives::hefty1;
use super::primitives::words::array;
use crate::chain::{Band, Observer, State};

/// States to hash at once. On average a side of a fork then wastes under 2% of even the widest vectors.
pub(super) const BAND: usize = 1024;

/// SIMD words stepped together in HEFTY1, whose stirs are one long chain.
const WAYS: usize = 4;

/// What HEFTY1 does to a band.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Block {
    /// Each state is a header's first block, and becomes the midstate in its first 12 words.
    First,
    /// Each state is a midstate and the header's last four words, and becomes the widened digest.
    Last,
}

struct Compress<'a, const WAYS: usize>(&'a mut Band, Block);

impl<const WAYS: usize> Task for Compress<'_, WAYS> {
    type Output = ();

    #[inline(always)]
    fn run<M: Machine>(self) {
        let Self(band, block) = self;
        band.map::<Interleaved<M::Word32, WAYS>>(
            #[inline(always)]
            |state| {
                let (before, words) = match block {
                    Block::First => (hefty1::initial(), *state),
                    Block::Last => {
                        (array!(i in 12 => state[i]), hefty1::last_block(array!(i in 4 => state[12 + i])))
                    }
                };
                let after = hefty1::compress(&before, &words);
                match block {
                    Block::First => array!(i in 16 => after[i % 12]),
                    Block::Last => hefty1::widened_digest(&after),
                }
            },
        );
    }
}

fn compress(level: Level, band: &mut Band, block: Block) {
    let len = band.states().len();
    match len > level.lanes() {
        true => level.run(Compress::<WAYS>(band, block)),
        false => level.run(Compress::<1>(band, block)),
    }
}

/// Each header's midstate, followed by the header's last four words.
pub(super) fn midstates(level: Level, headers: &[Header]) -> Vec<State> {
    let mut band: Band = headers.iter().map(|header| array!(i in 16 => header[i])).collect();
    compress(level, &mut band, Block::First);
    band.states()
        .zip(headers)
        .map(|(state, header)| array!(i in 16 => if i < 12 { state[i] } else { header[i + 4] }))
        .collect()
}

/// The first states of the chain, from what [`midstates`] gives.
pub(super) fn start(level: Level, midstates: impl IntoIterator<Item = State>) -> Band {
    let mut band = midstates.into_iter().collect();
    compress(level, &mut band, Block::Last);
    band
}

/// Copies of `midstate` with `count` nonces from `first`.
pub(super) fn with_nonces(midstate: State, first: u32, count: usize) -> impl Iterator<Item = State> {
    (0..count).map(
        move |index| array!(i in 16 => if i < 15 { midstate[i] } else { first.wrapping_add(index as u32) }),
    )
}

pub(super) fn digest(state: State) -> Number {
    array!(i in HASH_WORDS => state[i])
}

pub(super) fn meets(hash: &Number, target: &Number) -> bool {
    hash.iter().rev().le(target.iter().rev())
}

pub(super) fn hash(level: Level, headers: &[Header]) -> Vec<Number> {
    let mut band = start(level, midstates(level, headers));
    band.run(level, &CHAIN);
    band.states().map(digest).collect()
}

/// The nonces that meet `target`, among `count` from `first`.
pub(super) fn search(
    level: Level,
    header: &Header,
    first: u32,
    count: usize,
    target: &Number,
    ended: Observer<'_>,
) -> Vec<u32> {
    let mut band = start(level, with_nonces(midstates(Level::SCALAR, &[*header])[0], first, count));
    ended(HEFTY1);
    band.run_observed(level, &CHAIN, ended);
    let tops = band.words(HASH_WORDS - 1).enumerate();
    let candidates = tops.filter(|&(_, top)| top <= target[HASH_WORDS - 1]).map(|(index, _)| index);
    let hits =
        candidates.filter(|&index| band.state(index).is_some_and(|state| meets(&digest(state), target)));
    hits.map(|index| first.wrapping_add(index as u32)).collect()
}
