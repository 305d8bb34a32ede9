//! BLAKE2b (RFC 7693) and Argon2's variable-length hash H' (RFC 9106, section 3.3), over any word.

// A closure can only carry an attribute as an argument.
use std::convert::identity as inlined;

use hashmill_lanes::{Scalar, Word, Word64};
use zeroize::Zeroizing;

const IV: [u64; 8] = [
    0x6a09_e667_f3bc_c908,
    0xbb67_ae85_84ca_a73b,
    0x3c6e_f372_fe94_f82b,
    0xa54f_f53a_5f1d_36f1,
    0x510e_527f_ade6_82d1,
    0x9b05_688c_2b3e_6c1f,
    0x1f83_d9ab_fb41_bd6b,
    0x5be0_cd19_137e_2179,
];

/// Each round's order of message words, one hex digit each.
const SIGMA: [u64; 10] = [
    0x0123_4567_89ab_cdef,
    0xea48_9fd6_1c02_b753,
    0xb8c0_52fd_ae36_7194,
    0x7931_dcbe_265a_40f8,
    0x9057_24af_e1bc_683d,
    0x2c6a_0b83_4d75_fe19,
    0xc51f_ed4a_0763_928b,
    0xdb7e_c139_50f4_862a,
    0x6fe9_b308_c2d7_14a5,
    0xa284_7615_fb9e_3cd0,
];

/// The function G, given the sum that each of its four steps takes of two words.
#[inline(always)]
pub(super) fn mix<W: Word>([a, b, c, d]: [W; 4], sum: impl Fn(usize, W, W) -> W) -> [W; 4] {
    let a = sum(0, a, b);
    let d = (d ^ a).rotate_right(32);
    let c = sum(1, c, d);
    let b = (b ^ c).rotate_right(24);
    let a = sum(2, a, b);
    let d = (d ^ a).rotate_right(16);
    let c = sum(3, c, d);
    [a, (b ^ c).rotate_right(63), c, d]
}

/// Which of 16 words is argument `slot` of call `call` of G: four columns, then four diagonals.
#[inline(always)]
pub(super) const fn argument(call: usize, slot: usize) -> usize {
    4 * slot + (call + call / 4 * slot) % 4
}

/// The state for a digest of `len` bytes.
#[inline(always)]
fn start<W: Word64>(len: W) -> [W; 8] {
    // The rest of the parameter block says: no key, a fan-out of 1 and a depth of 1.
    let mut state = [W::splat(IV[0] ^ 0x0101_0000) ^ len; 8];
    for i in 1..8 {
        state[i] = W::splat(IV[i]);
    }
    state
}

/// Absorbs a block, after which `bytes` have been absorbed.
#[inline(always)]
fn compress<W: Word64>(state: &mut [W], block: &[W; 16], bytes: W, is_last: bool) {
    let mut v = [bytes; 16];
    for i in 0..8 {
        (v[i], v[8 + i]) = (state[i], W::splat(IV[i]));
    }
    v[12] = v[12] ^ bytes;
    v[14] = if is_last { !v[14] } else { v[14] };
    for round in 0..12 {
        let message = |index: usize| (SIGMA[round % 10] >> (60 - 4 * index)) as usize % 16;
        macro_rules! calls {
            ($($call:literal)+) => {$(
                let [a, b, c, d] = const { [argument($call, 0), argument($call, 1), argument($call, 2), argument($call, 3)] };
                [v[a], v[b], v[c], v[d]] = mix(
                    [v[a], v[b], v[c], v[d]],
                    #[inline(always)]
                    |step, x, y| if step % 2 == 0 { x + block[message(2 * $call + step / 2)] + y } else { x + y },
                );
            )+};
        }
        // Spelt out so that every index into `v` is a constant, which keeps it in registers.
        calls!(0 1 2 3 4 5 6 7);
    }
    for i in 0..8 {
        state[i] = state[i] ^ v[i] ^ v[8 + i];
    }
}

/// The 64-byte hash of `parts`, one after another.
pub(super) fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Zeroizing<[u64; 8]> {
    #[inline(never)]
    fn absorb(state: &mut [Scalar<u64>; 8], block: &[u8; 128], bytes: usize, is_last: bool) {
        let words = std::array::from_fn(|i| Scalar::new(u64::from_le_bytes(block.as_chunks().0[i])));
        compress(state, &words, Scalar::new(bytes as u64), is_last);
    }
    let (mut state, mut block, mut bytes) = (start(Scalar::new(64)), Zeroizing::new([0; 128]), 0);
    for mut part in parts {
        while !part.is_empty() {
            if bytes > 0 && bytes % 128 == 0 {
                absorb(&mut state, &block, bytes, false);
                block.fill(0);
            }
            let (piece, rest) = part.split_at(part.len().min(128 - bytes % 128));
            block[bytes % 128..][..piece.len()].copy_from_slice(piece);
            (bytes, part) = (bytes + piece.len(), rest);
        }
    }
    absorb(&mut state, &block, bytes, true);
    Zeroizing::new(state.map(Scalar::get))
}

/// Words that [`long_hash`] writes for `len` bytes.
pub(super) fn long_hash_words(len: usize) -> usize {
    4 * len.div_ceil(32).max(2)
}

/// H' of a message of `words` words. `read(b, i)` gives its word `16 b + i`, and `write(p, i, w)`
/// takes the output's word `4 p + i`.
#[inline(always)]
pub(super) fn long_hash<W: Word64>(
    len: usize,
    words: usize,
    read: impl Fn(W::Index, usize) -> W,
    write: impl FnMut(W::Index, usize, W),
) {
    let first = long_hash_head(W::splat(len as u64), W::splat(len.min(64) as u64), words, read);
    long_hash_tail(len, first, write);
}

/// The first BLAKE2b hash of [`long_hash`], which is the only one to read the message. It has
/// `head_len` bytes: `len`, but at most 64.
#[inline(always)]
pub(super) fn long_hash_head<W: Word64>(
    len: W,
    head_len: W,
    words: usize,
    read: impl Fn(W::Index, usize) -> W,
) -> [W; 8] {
    // The message follows its 32-bit length, so half a word is carried from each to the next.
    let zero = W::splat(0);
    let mut state = [zero; 10];
    const CARRY: usize = 8;
    const BYTES: usize = 9;
    state[..8].copy_from_slice(&start(head_len));
    state[CARRY] = len;
    let absorb = inlined(
        #[inline(always)]
        |state: &mut [W; 10], index: W::Index, words: usize| {
            let mut block = [zero; 16];
            for (i, shifted) in block.iter_mut().enumerate().take(words + 1) {
                let word = if i < words { read(index, i) } else { zero };
                (*shifted, state[CARRY]) = (word << 32 | state[CARRY], word >> 32);
            }
            let bytes = state[BYTES] + W::splat(128.min(8 * words as u64 + 4));
            compress(state, &block, bytes, words < 16);
            state[BYTES] = bytes;
        },
    );
    W::repeat(
        0..words / 16,
        &mut state,
        #[inline(always)]
        |index, state| absorb(state, index, 16),
    );
    absorb(&mut state, W::index(words / 16), words % 16);
    [state[0], state[1], state[2], state[3], state[4], state[5], state[6], state[7]]
}

/// The output of [`long_hash`], given its head. One of more than 64 bytes is the first halves of a chain
/// of hashes, and then all of the last.
#[inline(always)]
pub(super) fn long_hash_tail<W: Word64>(
    len: usize,
    mut state: [W; 8],
    mut write: impl FnMut(W::Index, usize, W),
) {
    let halves = long_hash_words(len) / 4 - 2;
    let mut extend = inlined(
        #[inline(always)]
        |state: &mut [W; 8], piece: W::Index, len: usize| {
            let mut block = [W::splat(0); 16];
            block[..8].copy_from_slice(state);
            for (i, &word) in block[..4].iter().enumerate() {
                write(piece, i, word);
            }
            *state = start(W::splat(len as u64));
            compress(state, &block, W::splat(64), true);
        },
    );
    let whole = if len.is_multiple_of(32) { halves } else { halves.saturating_sub(1) };
    W::repeat(
        0..whole,
        &mut state,
        #[inline(always)]
        |piece, state| extend(state, piece, 64),
    );
    if whole < halves {
        extend(&mut state, W::index(whole), len - 32 * halves);
    }
    for (i, &word) in state.iter().enumerate() {
        write(W::index(halves), i, word);
    }
}
