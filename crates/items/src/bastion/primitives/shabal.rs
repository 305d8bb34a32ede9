//! Shabal-512 of 64 bytes.

use hashmill_lanes::Word32;

use super::constants::SHABAL_INITIAL;
use super::words::{array, unrolled};

/// Where B and C begin in a state, after A.
const B: usize = 12;
const C: usize = 28;

/// What the padding block adds to B's first word. The three final rounds add nothing.
static ADDED: [[u32; 1]; 4] = [[0x80], [0], [0], [0]];

/// Mixes in the block's number, and applies the keyed permutation P.
#[inline(always)]
fn permute<W: Word32>(state: &mut [W; 44], block: &[W; 16], number: u32) {
    let (a, rest) = state.split_at_mut(B);
    let (b, c) = rest.split_at_mut(C - B);
    a[0] = a[0] ^ W::splat(number);
    for word in &mut *b {
        *word = (*word).rotate_left(17);
    }
    unrolled!(j in [0, 1, 2] {
        unrolled!(i in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] {
            let k = (16 * j + i) % 12;
            let v = a[(k + 11) % 12].rotate_left(15);
            let u = (v + (v << 2)) ^ (a[k] ^ c[(24 - i) % 16]);
            a[k] = (u + (u << 1)) ^ (b[(i + 13) % 16] ^ (b[(i + 9) % 16] & !b[(i + 6) % 16]) ^ block[i]);
            b[i] = !b[i].rotate_left(1) ^ a[k];
        });
    });
    for (k, word) in a.iter_mut().enumerate() {
        *word = *word + c[(k + 3) % 16] + c[(k + 15) % 16] + c[(k + 11) % 16];
    }
}

#[inline(always)]
pub fn hash<W: Word32>(message: &[W; 16]) -> [W; 16] {
    let mut state = array!(i in 44 => W::splat(SHABAL_INITIAL[i]));
    for i in 0..16 {
        state[B + i] = state[B + i] + message[i];
    }
    permute(&mut state, message, 1);
    for i in 0..16 {
        state[C + i] = state[C + i] - message[i];
    }
    W::repeat(
        0..4,
        &mut state,
        #[inline(always)]
        |round, state| {
            for i in 0..16 {
                state.swap(B + i, C + i);
            }
            state[B] = state[B] + W::entry(&ADDED, round, 0);
            permute(state, &array!(i in 16 => W::splat(if i == 0 { 0x80 } else { 0 })), 2);
        },
    );
    array!(i in 16 => state[B + i])
}
