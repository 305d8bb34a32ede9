//! G's schedule for words of eight lanes, where a block is a square of 4 x 4 registers.
//!
//! Register `4 p + q` has words `4 q` to `4 q + 3` of rows `2 p` and `2 p + 1`. The four arguments of
//! a call in the row pass are then the same lane of one line of the square, and those in the column
//! pass the same lane of one column. Nothing is transposed: only the diagonal steps move lanes.
//!
//! Those of the row pass move a whole column of the square alike, so the column pass need not move
//! them back first. That leaves 39 shuffles, and none on the argument that is ready last.

use hashmill_lanes::{Interleaved, Word64};

use super::mixing::{for_each_word, multiply_mix, step};

pub(super) const LANES: usize = 8;

/// For each lane, the lane that its word comes from.
type Order = [u64; LANES];

/// An order in a cache line of its own. Every shuffle loads one, and a load across two lines costs double.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Move(Order);

#[inline(always)]
pub(super) fn position(row: usize, word: usize) -> usize {
    (row / 2 * 4 + word / 4) * LANES + row % 2 * 4 + word % 4
}

/// The lane in memory of what `register` has in `lane`, after so many diagonal steps. Memory is
/// reached again after the third.
const fn origin(diagonals: usize, register: usize, lane: usize) -> usize {
    // Argument `k` moves along its diagonal by `k - 1`.
    let (along_row, along_column) = (register % 4 + 3, register / 4 + 3);
    let shifted = lane & 4 | (lane + along_row) & 3;
    // A column's four calls differ in the row's parity and the word's.
    let call = (shifted >> 2 << 1 | shifted & 1) + along_column;
    [lane, shifted, (call & 2) << 1 | shifted & 2 | call & 1][diagonals % 3]
}

/// The shuffle of each register before each diagonal step, and after the last, if it needs one.
const MOVES: [[Option<Move>; 16]; 3] = {
    let (mut moves, mut index) = ([[None; 16]; 3], 0);
    while index < 3 * 16 {
        let (stage, register) = (index / 16, index % 16);
        let (mut order, mut pair, mut stays) = ([0; LANES], 0, true);
        while pair < LANES * LANES {
            let (to, from) = (pair / LANES, pair % LANES);
            if origin(stage + 1, register, to) == origin(stage, register, from) {
                (order[to], stays) = (from as u64, stays && from == to);
            }
            pair += 1;
        }
        moves[stage][register] = if stays { None } else { Some(Move(order)) };
        index += 1;
    }
    moves
};

#[inline(always)]
fn shuffle<W: Copy>(v: &mut [W; 16], stage: usize, rearrange: impl Fn(W, &Order) -> W) {
    for_each_word!(register => if let Some(Move(order)) = &MOVES[stage][register] {
        v[register] = rearrange(v[register], order);
    });
}

#[inline(always)]
pub(super) fn rows<W: Word64<Index = usize>>(
    v: &mut [W; 16],
    rearrange: impl Fn(W, &Order) -> W + Copy,
    meanwhile: impl Fn(usize),
) {
    meanwhile(0);
    step!(v [0 4 8 12] [1 5 9 13] [2 6 10 14] [3 7 11 15]);
    shuffle(v, 0, rearrange);
    meanwhile(1);
    step!(v [0 4 8 12] [1 5 9 13] [2 6 10 14] [3 7 11 15]);
}

#[inline(always)]
pub(super) fn columns<W: Word64<Index = usize>>(
    v: &mut [W; 16],
    rearrange: impl Fn(W, &Order) -> W + Copy,
    meanwhile: impl Fn(usize),
) {
    meanwhile(2);
    step!(v [0 1 2 3] [4 5 6 7] [8 9 10 11] [12 13 14 15]);
    shuffle(v, 1, rearrange);
    meanwhile(3);
    step!(v [0 1 2 3] [4 5 6 7] [8 9 10 11] [12 13 14 15]);
    shuffle(v, 2, rearrange);
}

#[cfg(test)]
mod tests {
    use std::array::from_fn;

    use hashmill_lanes::Scalar;

    use super::super::block::{Block, Compressor, ZERO};
    use super::*;

    /// With emulated lanes, so that it runs on CPUs without AVX-512 too.
    #[test]
    fn squares_give_the_scalar_result() {
        let mut random = fastrand::Rng::with_seed(1);
        let (input, mut expected, mut compressor) =
            (Block(from_fn(|_| random.u64(..))), ZERO, Compressor::new());
        compressor.rows::<Scalar<u64>>(&input, &ZERO, |_| {});
        (0..8).for_each(|group| compressor.columns::<Scalar<u64>, false>(group, &mut expected, |_| {}));

        let place = |index: usize| {
            (position(index / 16, index % 16) / LANES, position(index / 16, index % 16) % LANES)
        };
        let mut v = [Interleaved([Scalar::new(0u64); LANES]); 16];
        (0..128).for_each(|index| v[place(index).0].0[place(index).1] = Scalar::new(input.0[index]));
        let rearrange =
            |word: Interleaved<_, LANES>, order: &Order| Interleaved(order.map(|from| word.0[from as usize]));
        rows(&mut v, rearrange, |_| {});
        columns(&mut v, rearrange, |_| {});
        assert_eq!(from_fn(|index| v[place(index).0].0[place(index).1].get() ^ input.0[index]), expected.0);
        assert_eq!(MOVES.as_flattened().iter().flatten().count(), 39);
    }
}
