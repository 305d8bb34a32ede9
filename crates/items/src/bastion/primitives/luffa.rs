//! Luffa-512 (version 2) of 64 bytes.

use hashmill_lanes::Bits;

use super::constants::{LUFFA_INITIAL, LUFFA_STEPS};
use super::words::{array, gate, swap_bytes, unrolled};

type Chain<W> = [W; 8];

/// The first word of the block two rounds ahead: the padding, and then the blank rounds.
static PADDING: [[u32; 1]; 5] = [[0x8000_0000], [0], [0], [0], [0]];

#[inline(always)]
fn xor<W: Bits>(a: Chain<W>, b: Chain<W>) -> Chain<W> {
    array!(i in 8 => a[i] ^ b[i])
}

/// Times x, modulo x^8 + x^4 + x^3 + x + 1.
#[inline(always)]
fn double<W: Bits>([a0, a1, a2, a3, a4, a5, a6, a7]: Chain<W>) -> Chain<W> {
    [a7, a0 ^ a7, a1, a2 ^ a7, a3 ^ a7, a4, a5, a6]
}

#[inline(always)]
fn sum<W: Bits>(chains: &[Chain<W>]) -> Chain<W> {
    array!(i in 8 => chains[0][i] ^ chains[1][i] ^ chains[2][i] ^ chains[3][i] ^ chains[4][i])
}

/// The message injection, and the tweak that begins the permutation.
#[inline(always)]
fn inject<W: Bits>(chains: &[Chain<W>], total: Chain<W>, block: Chain<W>) -> [W; 40] {
    let total = double(total);
    let spread = array!(j in 5 => xor(chains[j], total));
    let forward = array!(j in 5 => xor(double(spread[j]), spread[(j + 1) % 5]));
    let mut state = [block[0]; 40];
    let mut multiples = [block; 5];
    for j in 1..5 {
        multiples[j] = double(multiples[j - 1]);
    }
    unrolled!(j in [0, 1, 2, 3, 4] {
        let chain = xor(xor(double(forward[j]), forward[(j + 4) % 5]), multiples[j]);
        for i in 0..4 {
            (state[8 * j + i], state[8 * j + i + 4]) = (chain[i], chain[i + 4].rotate_left(j as u32));
        }
    });
    state
}

/// The S-box, as six gates of three inputs.
#[inline(always)]
fn sub_crumb<W: Bits>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let (p, q) = (gate!(a, b, d => (a | b) ^ d), gate!(a, c, d => (a | d) ^ c));
    let last = gate!(p, q, b => (p | !q) ^ b);
    let first = gate!(last, q, a => (last | q) ^ (last & a));
    [first, gate!(a, p, first => a ^ p ^ !first), gate!(a, q, last => a ^ q ^ last), last]
}

#[inline(always)]
fn mix_word<W: Bits>(left: W, right: W) -> (W, W) {
    let right = right ^ left;
    let left = left.rotate_left(2) ^ right;
    let right = right.rotate_left(14) ^ left;
    (left.rotate_left(10) ^ right, right.rotate_left(1))
}

#[inline(always)]
fn step<W: Bits>(number: W::Index, state: &mut [W; 40]) {
    for (j, a) in state.as_chunks_mut::<8>().0.iter_mut().enumerate() {
        [a[0], a[1], a[2], a[3]] = sub_crumb([a[0], a[1], a[2], a[3]]);
        [a[5], a[6], a[7], a[4]] = sub_crumb([a[5], a[6], a[7], a[4]]);
        for i in 0..4 {
            (a[i], a[i + 4]) = mix_word(a[i], a[i + 4]);
        }
        a[0] = a[0] ^ W::entry(&LUFFA_STEPS, number, 2 * j);
        a[4] = a[4] ^ W::entry(&LUFFA_STEPS, number, 2 * j + 1);
    }
}

#[inline(always)]
pub fn hash<W: Bits>(message: &[W; 16]) -> [W; 16] {
    // Five chains, the next two blocks, and the chains' sum before the latest round.
    let mut state = array!(i in 64 => match i {
        0..40 => W::splat(LUFFA_INITIAL[i / 8][i % 8]),
        40..56 => swap_bytes(message[i - 40]),
        _ => W::splat(0),
    });
    W::repeat(
        0..5,
        &mut state,
        #[inline(always)]
        |round, state| {
            let parts = state.as_chunks_mut::<8>().0;
            parts[7] = sum(parts);
            let mut chains = inject(parts, parts[7], parts[5]);
            parts[5] = parts[6];
            parts[6] = array!(i in 8 => if i == 0 { W::entry(&PADDING, round, 0) } else { W::splat(0) });
            W::repeat(
                0..8,
                &mut chains,
                #[inline(always)]
                |number, chains| step(number, chains),
            );
            state[..40].copy_from_slice(&chains);
        },
    );
    let last = sum(state.as_chunks::<8>().0);
    array!(i in 16 => swap_bytes(if i < 8 { state[56 + i] } else { last[i - 8] }))
}
