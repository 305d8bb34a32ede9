//! The compression function G (RFC 9106, section 3.5), and its schedule on the CPU.
//!
//! A block is 8 rows of 16 words. In the row pass each SIMD lane has a row, and in the column pass
//! a pair of columns, so the only shuffles are two transpositions. Blocks stay in the row pass's
//! order in memory.
//!
//! Where 16 registers hold a whole block, the [`squares`] schedule needs under half those shuffles.

use bytemuck::{Pod, Zeroable};
use hashmill_lanes::{Interleaved, Transpose, Word64};

use super::mixing::{for_each_word, multiply_mix, step};
use super::squares;

pub(super) const BLOCK_WORDS: usize = 128;

/// The permutation P: its four columns, and then its four diagonals.
#[inline(always)]
fn permute<W: Word64<Index = usize>>(v: &mut [W; 16]) {
    step!(v [0 1 2 3] [4 5 6 7] [8 9 10 11] [12 13 14 15]);
    step!(v [0 1 2 3] [5 6 7 4] [10 11 8 9] [15 12 13 14]);
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Block(pub [u64; BLOCK_WORDS]);

pub(super) static ZERO: Block = Block([0; BLOCK_WORDS]);

/// Where word `index` of a block lies for words of type `W`. Word 0 is always first.
#[inline(always)]
pub(super) fn position<W: Transpose>(index: usize) -> usize {
    let (row, word) = (index / 16, index % 16);
    if W::COUNT == squares::LANES {
        return squares::position(row, word);
    }
    (row / W::COUNT * 16 + word) * W::COUNT + row % W::COUNT
}

/// Working space for one compression.
pub(super) struct Compressor {
    /// The XOR of the inputs.
    sum: Block,
    /// After the row pass, in the column pass's order.
    rows_done: Block,
}

impl Compressor {
    pub fn new() -> Self {
        Self { sum: Block::zeroed(), rows_done: Block::zeroed() }
    }

    /// The first half of G, which is all that reads its inputs. `meanwhile` is called with 0 and 1.
    #[inline(always)]
    pub fn rows<W: Word64 + Transpose>(&mut self, x: &Block, y: &Block, meanwhile: impl Fn(usize)) {
        let lanes = W::COUNT;
        for rows in 0..8 / lanes {
            let mut v = [W::splat(0); 16];
            for_each_word!(word => {
                let at = (16 * rows + word) * lanes;
                v[word] = W::load(&x.0[at..]) ^ W::load(&y.0[at..]);
                v[word].store(&mut self.sum.0[at..]);
            });
            if lanes == squares::LANES {
                squares::rows(&mut v, W::rearrange, &meanwhile);
                return for_each_word!(word => v[word].store(&mut self.rows_done.0[word * lanes..]));
            }
            if rows < 2 {
                meanwhile(rows);
            }
            permute(&mut v);
            for part in 0..16 / lanes {
                let (columns, half) = (part / 2, part % 2);
                for (row, word) in transposed(&v, columns, half)[..lanes].iter().enumerate() {
                    word.store(
                        &mut self.rows_done.0[(16 * columns + 2 * (rows * lanes + row) + half) * lanes..],
                    );
                }
            }
        }
    }

    /// The second half of G for one of `8 / W::COUNT` groups of columns. The result replaces those
    /// words of `output`, or is XORed into them. Group 0 has word 0. Over all groups, `meanwhile` is
    /// called with 2 and 3.
    #[inline(always)]
    pub fn columns<W: Word64 + Transpose, const XOR: bool>(
        &self,
        columns: usize,
        output: &mut Block,
        meanwhile: impl Fn(usize),
    ) {
        let lanes = W::COUNT;
        let mut v = [W::splat(0); 16];
        for_each_word!(word => v[word] = W::load(&self.rows_done.0[(16 * columns + word) * lanes..]));
        if lanes == squares::LANES {
            squares::columns(&mut v, W::rearrange, meanwhile);
            return for_each_word!(word => self.finish::<W, XOR>(v[word], word * lanes, output));
        }
        if columns < 2 {
            meanwhile(2 + columns);
        }
        permute(&mut v);
        for part in 0..16 / lanes {
            let (rows, half) = (part / 2, part % 2);
            for (column, &word) in transposed(&v, rows, half)[..lanes].iter().enumerate() {
                self.finish::<W, XOR>(
                    word,
                    (16 * rows + 2 * (columns * lanes + column) + half) * lanes,
                    output,
                );
            }
        }
    }

    #[inline(always)]
    fn finish<W: Word64 + Transpose, const XOR: bool>(&self, word: W, at: usize, output: &mut Block) {
        let word = word ^ W::load(&self.sum.0[at..]);
        if XOR { word ^ W::load(&output.0[at..]) } else { word }.store(&mut output.0[at..]);
    }
}

/// The transpose of one `half` of each pair of words in the `group`th run of pairs.
#[inline(always)]
fn transposed<W: Transpose>(v: &[W; 16], group: usize, half: usize) -> [W; 8] {
    let mut square = [v[0]; 8];
    for (pair, word) in square[..W::COUNT].iter_mut().enumerate() {
        *word = v[2 * (group * W::COUNT + pair) + half];
    }
    W::transpose(&mut square);
    square
}
