//! Moving records of four words between memory and lanes.

use super::{Isa, Vector32};
use crate::{Lanes, Quads};

/// Records in the widest register.
const MOST: usize = 4;

impl<I: Isa> Vector32<I> {
    /// Transposes the 4 x 4 matrix in each four lanes.
    #[inline(always)]
    fn transposed([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        let low = (I::zip_low(a.0, c.0), I::zip_low(b.0, d.0));
        let high = (I::zip_high(a.0, c.0), I::zip_high(b.0, d.0));
        [
            Self(I::zip_low(low.0, low.1)),
            Self(I::zip_high(low.0, low.1)),
            Self(I::zip_low(high.0, high.1)),
            Self(I::zip_high(high.0, high.1)),
        ]
    }

    /// Every fourth record from `first` on.
    #[inline(always)]
    fn gather(from: &[u32], first: usize, stride: usize) -> Self {
        let mut records = [[0; 4]; MOST];
        for (index, record) in records[..Self::COUNT / 4].iter_mut().enumerate() {
            record.copy_from_slice(&from[(first + 4 * index) * stride..][..4]);
        }
        Self::load(records.as_flattened())
    }
}

impl<I: Isa> Quads for Vector32<I> {
    #[inline(always)]
    fn load_quads(from: &[u32], stride: usize) -> [Self; 4] {
        let from = &from[..(Self::COUNT - 1) * stride + 4];
        Self::transposed([
            Self::gather(from, 0, stride),
            Self::gather(from, 1, stride),
            Self::gather(from, 2, stride),
            Self::gather(from, 3, stride),
        ])
    }

    #[inline(always)]
    fn store_quads(words: [Self; 4], to: &mut [u32], stride: usize) {
        let to = &mut to[..(Self::COUNT - 1) * stride + 4];
        for (first, word) in Self::transposed(words).iter().enumerate() {
            let mut records = [[0; 4]; MOST];
            word.store(records.as_flattened_mut());
            for (index, record) in records[..Self::COUNT / 4].iter().enumerate() {
                to[(first + 4 * index) * stride..][..4].copy_from_slice(record);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Level, Machine, Task};

    struct RoundTrip;

    impl Task for RoundTrip {
        type Output = ();

        #[inline(always)]
        fn run<M: Machine>(self) {
            const STRIDE: usize = 7;
            let (from, lanes): (Vec<u32>, _) = ((1..200).collect(), M::Word32::COUNT);
            let (words, mut back) = (M::Word32::load_quads(&from, STRIDE), vec![0; from.len()]);
            for (i, word) in words.iter().enumerate() {
                let mut found = vec![0; lanes];
                word.store(&mut found);
                assert!(found.iter().eq(from[i..].iter().step_by(STRIDE).take(lanes)));
            }
            M::Word32::store_quads(words, &mut back, STRIDE);
            let is_moved = |place| place % STRIDE < 4 && place < lanes * STRIDE;
            assert!(
                (0..from.len()).all(|place| back[place] == if is_moved(place) { from[place] } else { 0 })
            );
        }
    }

    #[test]
    fn each_lane_gets_its_record_and_gives_it_back() {
        Level::available().for_each(|level| level.run(RoundTrip));
    }
}
