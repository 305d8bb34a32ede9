//! One hash's state between its stages, and the first and last stages, which stay on the host.

use blake_hash::Digest as _;
use bytemuck::{Pod, Zeroable};
use groestl::Digest;

use super::aes::{ROUNDS, expand_key};
use super::sweep::{ABSORBER, TEXT_BLOCKS};
use crate::algorithm::cryptonight::TWEAK_BYTES;

/// Keccak's rate in bytes.
const RATE: usize = 136;
/// The words of the Keccak state that are the text.
const TEXT: std::ops::Range<usize> = 8..24;

/// The words of the main loop's state; see [`State`](super::main_loop::State).
pub(super) const LOOP_WORDS: usize = 10;

/// Laid out as the kernels read it, with each 16-byte block aligned.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Record {
    pub texts: [[[u64; 2]; TEXT_BLOCKS]; 2],
    pub keys: [[[u64; 2]; ROUNDS]; 2],
    pub main_loop: [u64; LOOP_WORDS],
    keccak: [u64; 25],
    padding: u64,
}

fn permute(state: &mut [u64; 25]) {
    keccak::Keccak::new().with_f1600(|permute| permute(state));
}

/// The whole state after absorbing `input` with Keccak's original padding.
fn absorb(input: &[u8]) -> [u64; 25] {
    let (blocks, rest) = input.as_chunks::<RATE>();
    let (mut state, mut last) = ([0; 25], [0; RATE]);
    last[..rest.len()].copy_from_slice(rest);
    last[rest.len()] = 0x01;
    last[RATE - 1] |= 0x80;
    for block in blocks.iter().chain([&last]) {
        state
            .iter_mut()
            .zip(block.as_chunks().0)
            .for_each(|(word, &bytes)| *word ^= u64::from_le_bytes(bytes));
        permute(&mut state);
    }
    state
}

pub(super) fn blake256(bytes: &[u8]) -> [u8; 32] {
    blake_hash::Blake256::digest(bytes).into()
}

impl Record {
    pub fn new(input: &[u8]) -> Self {
        let s = absorb(input);
        let text = std::array::from_fn(|block| [s[TEXT.start + 2 * block], s[TEXT.start + 2 * block + 1]]);
        let tweak =
            input.get(TWEAK_BYTES).and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_le_bytes)
                ^ s[24];
        let (a, b, b1) =
            ([s[0] ^ s[4], s[1] ^ s[5]], [s[2] ^ s[6], s[3] ^ s[7]], [s[8] ^ s[10], s[9] ^ s[11]]);
        Self {
            texts: [text; 2],
            keys: [expand_key(&s[..4]), expand_key(&s[4..8])],
            main_loop: [a[0], a[1], b[0], b[1], b1[0], b1[1], s[12], s[13], a[0], tweak],
            keccak: s,
            padding: 0,
        }
    }

    /// The same for cn/ccx, whose accumulators start at zero in the place of `b1`.
    pub fn with_zero_floats(mut self) -> Self {
        self.main_loop[4..6].fill(0);
        self
    }

    pub fn finish(&self) -> [u8; 32] {
        let mut state = self.keccak;
        state[TEXT].copy_from_slice(self.texts[ABSORBER].as_flattened());
        permute(&mut state);
        let words = state.map(u64::to_le_bytes);
        let bytes = words.as_flattened();
        match state[0] % 4 {
            0 => blake256(bytes),
            1 => groestl::Groestl256::digest(bytes).into(),
            2 => jh::Jh256::digest(bytes).into(),
            _ => skein::Skein512_256::digest(bytes).into(),
        }
    }
}
