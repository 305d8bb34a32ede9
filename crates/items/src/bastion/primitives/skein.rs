//! Skein-512-512 (version 1.3) of 64 bytes.

use hashmill_lanes::{Word, Word32, Word64};

use super::constants::SKEIN_INITIAL;
use super::words::{array, halve, join, unrolled};

const KEY_PARITY: u64 = 0x1bd1_1bda_a9fc_1a22;

const ROTATIONS: [[u32; 4]; 8] = [
    [46, 36, 19, 37],
    [33, 27, 14, 42],
    [17, 49, 36, 39],
    [44, 9, 54, 56],
    [39, 30, 34, 24],
    [13, 50, 10, 17],
    [25, 29, 39, 43],
    [8, 35, 56, 22],
];

/// For each pair of subkeys, what the tweak and the subkey's number add to its last three words.
type Tweaks = [[u64; 6]; 10];

/// The tweaks of a block that is the first and last of its kind.
const fn tweaks(bytes: u64, kind: u64) -> Tweaks {
    let flags = (0xc0 | kind) << 56;
    let (t, mut table, mut s) = ([bytes, flags, bytes ^ flags], [[0; 6]; 10], 0);
    while s < 20 {
        table[s / 2] = [t[s % 3], t[(s + 1) % 3], s as u64, t[(s + 1) % 3], t[(s + 2) % 3], s as u64 + 1];
        s += 2;
    }
    table
}

static MESSAGE: Tweaks = tweaks(64, 48);
static OUTPUT: Tweaks = tweaks(8, 63);

/// Adds subkey `2 * pair + half`. `state` is the block, then the key from word `2 * pair` on.
#[inline(always)]
fn add_subkey<W: Word64>(state: &mut [W; 17], tweaks: &Tweaks, pair: W::Index, half: usize) {
    for i in 0..8 {
        state[i] = state[i] + state[8 + half + i];
    }
    for i in 0..3 {
        state[5 + i] = state[5 + i] + W::entry(tweaks, pair, 3 * half + i);
    }
}

#[inline(always)]
fn round<W: Word64>(state: &mut [W; 17], rotations: [u32; 4]) {
    let mut f = array!(i in 8 => state[i]);
    unrolled!(j in [0, 1, 2, 3] {
        f[2 * j] = f[2 * j] + f[2 * j + 1];
        f[2 * j + 1] = f[2 * j + 1].rotate_left(rotations[j]) ^ f[2 * j];
    });
    state[..8].copy_from_slice(&[f[2], f[1], f[4], f[7], f[6], f[5], f[0], f[3]]);
}

/// Threefish-512, with the block fed forward.
#[inline(always)]
fn compress<W: Word64>(key: &[W; 8], block: &[W; 8], tweaks: &Tweaks) -> [W; 8] {
    let mut state = [W::splat(KEY_PARITY); 17];
    for i in 0..8 {
        (state[i], state[8 + i], state[16]) = (block[i], key[i], state[16] ^ key[i]);
    }
    W::repeat(
        0..9,
        &mut state,
        #[inline(always)]
        |pair, state| {
            unrolled!(half in [0, 1] {
                add_subkey(state, tweaks, pair, half);
                unrolled!(d in [0, 1, 2, 3] { round(state, ROTATIONS[4 * half + d]) });
            });
            let key = array!(i in 9 => state[8 + (i + 2) % 9]);
            state[8..].copy_from_slice(&key);
        },
    );
    add_subkey(&mut state, tweaks, W::index(9), 0);
    array!(i in 8 => state[i] ^ block[i])
}

#[inline(always)]
pub fn hash<W: Word32>(message: &[W; 16]) -> [W; 16] {
    let chained = compress(&array!(i in 8 => W::Wide::splat(SKEIN_INITIAL[i])), &join(message), &MESSAGE);
    halve(&compress(&chained, &[W::Wide::splat(0); 8], &OUTPUT))
}
