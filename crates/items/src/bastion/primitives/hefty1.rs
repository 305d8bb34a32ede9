//! HEFTY1: SHA-256 with a four-word sponge, whose output disturbs one bit of most operands.

use hashmill_lanes::{Bits, compute_prime_roots};

use super::words::{array, blend, swap_bytes};

/// SHA-256's eight words, then the sponge's four.
pub type Midstate<W> = [W; 12];

const INITIAL: [u32; 8] = compute_prime_roots(2);

/// For each round, K and a mask of the carries in what it feeds: d ^ h at first, and then d + h.
static ROUNDS: [[u32; 2]; 64] = {
    let (constants, mut rounds, mut t) = (compute_prime_roots::<64>(3), [[0; 2]; 64], 0);
    while t < 64 {
        rounds[t] = [constants[t], if t < 16 { 0 } else { u32::MAX }];
        t += 1;
    }
    rounds
};

/// Mixes `source` into `word` in the way that the 2-bit fold k of `chooser` selects.
#[inline(always)]
fn absorb<W: Bits>(word: W, source: W, counts: W, chooser: W) -> W {
    // `odd` is set for k = 1 and 2, and `low` for k = 1 and 3.
    let [odd, low] = chooser.parities();
    let t = source.rotate_right_by(counts.lower_byte(odd, low));
    let logical = (word ^ t) & !(t & odd);
    // word + !t is the sum of word & !t and word | !t.
    logical + ((word | !t) & odd).keep_if(low)
}

#[inline(always)]
fn stir<W: Bits>([s0, s1, s2, s3]: [W; 4]) -> [W; 4] {
    // From the low end the bytes are r[0], r[3], r[2] and r[1], as `absorb` numbers them.
    let counts = ((s0 ^ (s0 << 4)) & W::splat(0xf0f0_f0f0)).rotate_right(28);
    let s1 = s1 ^ s0.rotate_right_by(counts);
    let s2 = absorb(s2, s0, counts + W::splat(0x0101_0101), s1);
    let s3 = absorb(s3, s0, counts + W::splat(0x0202_0202), s1 ^ s2);
    [s0 ^ ((s1 ^ s2) + s3), s1, s2, s3]
}

/// Keeps, clears, sets or flips one bit of `x`. Bit 0 of `noise` flips a one, and bit 1 a zero.
#[inline(always)]
fn tweak<W: Bits>(x: W, noise: W) -> W {
    let bit = W::splat(1).shift_left_by(noise >> 8);
    x ^ (bit & blend(x, noise * bit, (noise >> 1) * bit))
}

#[inline(always)]
fn rotations<W: Bits>(x: W, a: u32, b: u32) -> W {
    x.rotate_right(a) ^ x.rotate_right(b)
}

/// `state` is a to h, the sponge, and the next 16 words of the schedule.
#[inline(always)]
fn round<W: Bits>(t: W::Index, state: &mut [W; 28]) {
    let [a, b, c, d, e, f, g, h, s0, s1, s2, s3, ref w @ ..] = *state;
    let fed = (d ^ h) + ((d & h & W::entry(&ROUNDS, t, 1)) << 1);
    // No tweak feeds back into the sponge, so all of a round's noise can be drawn first.
    let (mut sponge, mut noise) = ([s0 ^ fed, s1, s2, s3], [s0; 9]);
    for drawn in &mut noise {
        *drawn = sponge[0];
        sponge = stir(sponge);
    }
    let (big_e, big_a) = (tweak(e, noise[3]), tweak(a, noise[7]));
    let choice = blend(e, tweak(f, noise[2]), tweak(g, noise[1]));
    let t1 = h + W::entry(&ROUNDS, t, 0) + w[0] + choice + (rotations(big_e, 6, 11) ^ big_e.rotate_right(25));
    let (big_c, big_b) = (tweak(c, noise[4]), tweak(b, noise[5]));
    let majority = blend(big_b ^ big_c, tweak(a, noise[6]), big_c);
    let t2 = majority + (rotations(big_a, 2, 13) ^ big_a.rotate_right(22));
    let next =
        w[0] + (rotations(w[1], 7, 18) ^ (w[1] >> 3)) + w[9] + (rotations(w[14], 17, 19) ^ (w[14] >> 10));
    state[..8].copy_from_slice(&[t1 + t2, a, b, c, d + tweak(t1, noise[8]), e, f, g]);
    state[8..12].copy_from_slice(&sponge);
    state.copy_within(13.., 12);
    state[27] = next;
}

/// The state before the first block.
#[inline(always)]
pub fn initial<W: Bits>() -> Midstate<W> {
    array!(i in 12 => W::splat(if i < 8 { INITIAL[i] } else { 0 }))
}

/// Absorbs a block, given as little-endian words.
#[inline(always)]
pub fn compress<W: Bits>(before: &Midstate<W>, block: &[W; 16]) -> Midstate<W> {
    let mut state = array!(i in 28 => if i < 12 { before[i] } else { swap_bytes(block[i - 12]) });
    W::repeat(
        0..16,
        &mut state,
        #[inline(always)]
        |t, state| {
            let first = state[12];
            let sponge = stir([state[8] ^ first ^ W::entry(&ROUNDS, t, 0), state[9], state[10], state[11]]);
            state[8..12].copy_from_slice(&sponge);
            state.copy_within(13.., 12);
            state[27] = first;
        },
    );
    W::repeat(
        0..64,
        &mut state,
        #[inline(always)]
        |t, state| round(t, state),
    );
    array!(i in 12 => if i < 8 { before[i] + state[i] } else { state[i] })
}

/// The second block of a header that ends in `tail`.
#[inline(always)]
pub fn last_block<W: Bits>(tail: [W; 4]) -> [W; 16] {
    array!(i in 16 => match i {
        0..4 => tail[i],
        4 => W::splat(0x80),
        15 => W::splat(640u32.swap_bytes()),
        _ => W::splat(0),
    })
}

/// The digest followed by zeros, as little-endian words.
#[inline(always)]
pub fn widened_digest<W: Bits>(state: &Midstate<W>) -> [W; 16] {
    array!(i in 16 => if i < 8 { swap_bytes(state[i]) } else { W::splat(0) })
}
