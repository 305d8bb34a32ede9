//! Hamsi-512 of 64 bytes.

use hashmill_lanes::{Bits, Tables};
use hashmill_trace::{Shared, U32};

use super::constants::{HAMSI_ALPHA, HAMSI_FINAL_ALPHA, HAMSI_GENERATOR};
use super::words::{array, gate, swap_bytes, unrolled};

const INITIAL: &[u8; 64] = b"steelpark Arenberg 10, bus 2446, B-3001 Leuven-Heverlee, Belgium";

/// Word `word` of the expansion of a little-endian block. The code is linear over GF(4), and an odd
/// bit stands for the field's generator times the bit before.
const fn expansion(block: u64, word: usize) -> u32 {
    let (mut sum, mut symbol) = (0, 0);
    while symbol < 32 {
        let (low, high) = (HAMSI_GENERATOR[symbol][0][word % 8], HAMSI_GENERATOR[symbol][1][word % 8]);
        let (even, odd) = if word < 8 { (low, high) } else { (high, low ^ high) };
        sum ^= (even * (block >> (2 * symbol) & 1) as u32) ^ (odd * (block >> (2 * symbol + 1) & 1) as u32);
        symbol += 1;
    }
    sum
}

/// Groups of three bits in a word. Eight entries fill one AVX2 register, and eight runs of four
/// words fill the banks of a GPU's shared memory once.
const GROUPS: usize = 11;

/// For each group of a block and each word of the expansion, what each value of the group adds.
static EXPANSIONS: [[[u32; 8]; 16]; 2 * GROUPS] = {
    let (mut table, mut at) = ([[[0; 8]; 16]; 2 * GROUPS], 0);
    while at < 2 * GROUPS * 16 * 8 {
        let (group, word, value) = (at / 128, at / 8 % 16, at % 8);
        let half = (value as u32) << (3 * (group % GROUPS));
        table[group][word][value] = expansion((half as u64) << (32 * (group / GROUPS)), word);
        at += 1;
    }
    table
};

/// The expansion of the last block, which is the big-endian number of bits.
const LENGTH: [u32; 16] = {
    let (mut words, mut word) = ([0; 16], 0);
    while word < 16 {
        words[word] = expansion(512u64.swap_bytes(), word);
        word += 1;
    }
    words
};

static COUNTER: [[u32; 1]; 12] = [[0], [1], [2], [3], [4], [5], [6], [7], [8], [9], [10], [11]];

/// What the low three bits of `bits` add to the expansion, as group `group`, on a CPU.
#[inline(always)]
pub fn expand_on_lanes<W: Tables>(group: usize, bits: W) -> [W; 16] {
    array!(word in 16 => bits.look_up(&EXPANSIONS[group][word]))
}

/// The shared memory that [`expand_by_table`] reads.
pub fn table() -> Vec<u32> {
    (0..2 * GROUPS * 128).map(|at| EXPANSIONS[at / 128][at / 32 % 4 * 4 + at % 4][at / 4 % 8]).collect()
}

/// As [`expand_on_lanes`], on a GPU.
pub fn expand_by_table(table: Shared<U32>, group: usize, bits: U32) -> [U32; 16] {
    let entry = table.at((bits & 7) << 2).at(128 * group as u32);
    let runs = [0, 32, 64, 96].map(|run| entry.at(run).load_vector::<4>());
    array!(word in 16 => runs[word / 4][word % 4])
}

/// Serpent's S-box 2, as seven gates of three inputs.
#[inline(always)]
fn substitute<W: Bits>([a, b, c, d]: [W; 4]) -> [W; 4] {
    let (p, q) = (gate!(a, c, d => (a & c) ^ d), gate!(a, b, d => (a | d) ^ b));
    let first = gate!(b, c, p => b ^ c ^ p);
    let r = first ^ a;
    let last = gate!(b, p, r => (b | !p) ^ r);
    [first, gate!(p, q, r => (q | r) ^ p), gate!(p, q, last => (q & !last) ^ p), last]
}

/// Serpent's linear transformation, on four words of the state.
#[inline(always)]
fn diffuse<W: Bits>(s: &mut [W; 32], [i, j, k, l]: [usize; 4]) {
    let (a, c) = (s[i].rotate_left(13), s[k].rotate_left(3));
    let (b, d) = ((s[j] ^ a ^ c).rotate_left(1), (s[l] ^ c ^ (a << 3)).rotate_left(7));
    [s[i], s[j], s[k], s[l]] = [(a ^ b ^ d).rotate_left(5), b, (c ^ d ^ (b << 7)).rotate_left(22), d];
}

/// The state is four rows of eight words.
#[inline(always)]
fn round<W: Bits>(s: &mut [W; 32], counter: W, alpha: &[u32; 32]) {
    s[1] = s[1] ^ counter;
    unrolled!(i in [0, 1, 2, 3, 4, 5, 6, 7] {
        let column = array!(row in 4 => s[8 * row + i] ^ W::splat(alpha[8 * row + i]));
        [s[i], s[8 + i], s[16 + i], s[24 + i]] = substitute(column);
    });
    unrolled!(i in [0, 1, 2, 3, 4, 5, 6, 7] {
        diffuse(s, [i, 8 + (i + 1) % 8, 16 + (i + 2) % 8, 24 + (i + 3) % 8]);
    });
    diffuse(s, [0, 2, 5, 7]);
    diffuse(s, [16, 19, 21, 22]);
    diffuse(s, [9, 11, 12, 14]);
    diffuse(s, [25, 26, 28, 31]);
}

#[inline(always)]
fn compress<W: Bits>(chain: &mut [W], expanded: &[W; 16], rounds: usize, alpha: &[u32; 32]) {
    // Pairs from the message and the chain alternate, and the chain leads in the odd rows.
    let mut state = [chain[0]; 32];
    for i in 0..16 {
        let (at, lead) = (i / 2 * 4 + i % 2, i / 4 % 2 * 2);
        (state[at + lead], state[at + 2 - lead]) = (expanded[i], chain[i]);
    }
    W::repeat(
        0..rounds,
        &mut state,
        #[inline(always)]
        |number, state| round(state, W::entry(&COUNTER, number, 0), alpha),
    );
    for i in 0..16 {
        chain[i] = chain[i] ^ state[i / 8 * 16 + i % 8];
    }
}

/// `expand` is [`expand_on_lanes`] or [`expand_by_table`].
#[inline(always)]
pub fn hash<W: Bits>(message: &[W; 16], expand: impl Fn(usize, W) -> [W; 16]) -> [W; 16] {
    // The chain, then the blocks still to come.
    let mut state = array!(i in 34 => match i {
        0..16 => W::splat(u32::from_be_bytes(INITIAL.as_chunks().0[i])),
        16..32 => message[i - 16],
        _ => W::splat(if i == 32 { 0x80 } else { 0 }),
    });
    W::repeat(
        0..9,
        &mut state,
        #[inline(always)]
        |_, state| {
            let mut expanded = [W::splat(0); 16];
            for group in 0..2 * GROUPS {
                let part = expand(group, state[16 + group / GROUPS] >> (3 * (group % GROUPS) as u32));
                expanded = array!(i in 16 => expanded[i] ^ part[i]);
            }
            compress(state, &expanded, 6, &HAMSI_ALPHA);
            state.copy_within(18.., 16);
        },
    );
    compress(&mut state, &array!(i in 16 => W::splat(LENGTH[i])), 12, &HAMSI_FINAL_ALPHA);
    array!(i in 16 => swap_bytes(state[i]))
}
