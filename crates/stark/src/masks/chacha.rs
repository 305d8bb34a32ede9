//! ChaCha20's block function (RFC 8439, section 2.3), for any word.

use std::array::from_fn;

use hashmill_lanes::Word32;

pub(super) const KEY_WORDS: usize = 8;
pub(super) const BLOCK_WORDS: usize = 16;
const CONSTANTS: [[u8; 4]; 4] = [*b"expa", *b"nd 3", *b"2-by", *b"te k"];
const DOUBLE_ROUNDS: usize = 10;

fn apply_quarter_round<W: Word32>(state: &mut [W; BLOCK_WORDS], [a, b, c, d]: [usize; 4]) {
    for (sum, addend, target, rotation) in [(a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)] {
        state[sum] = state[sum] + state[addend];
        state[target] = (state[target] ^ state[sum]).rotate_left(rotation);
    }
}

/// Block `counter` of the key stream. All words are little-endian.
pub(super) fn compute_block<W: Word32>(key: [W; KEY_WORDS], counter: W, nonce: [W; 3]) -> [W; BLOCK_WORDS] {
    let initial: [W; BLOCK_WORDS] = from_fn(|index| match index {
        ..4 => W::splat(u32::from_le_bytes(CONSTANTS[index])),
        4..12 => key[index - 4],
        12 => counter,
        _ => nonce[index - 13],
    });
    let mut state = initial;
    // A round on the columns of the 4 x 4 state, and then one on its diagonals.
    for skew in [0, 1].repeat(DOUBLE_ROUNDS) {
        for column in 0..4 {
            apply_quarter_round(&mut state, from_fn(|row| 4 * row + (column + skew * row) % 4));
        }
    }
    from_fn(|index| state[index] + initial[index])
}

#[cfg(test)]
mod tests {
    use chacha20::ChaCha20;
    use chacha20::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};
    use hashmill_lanes::Scalar;

    use super::*;

    fn compute_bytes(key: [u8; 32], counter: u32, nonce: [u8; 12]) -> Vec<u8> {
        let read = |bytes: &[u8], index: usize| Scalar::new(u32::from_le_bytes(bytes.as_chunks().0[index]));
        let block = compute_block(
            from_fn(|index| read(&key, index)),
            Scalar::new(counter),
            from_fn(|index| read(&nonce, index)),
        );
        block.iter().flat_map(|word| word.get().to_le_bytes()).collect()
    }

    /// Section 2.3.2.
    #[test]
    fn matches_rfc_8439() {
        let block = compute_bytes(from_fn(|index| index as u8), 1, [0, 0, 0, 9, 0, 0, 0, 0x4a, 0, 0, 0, 0]);
        let expected = "10f1e7e4d13b5915500fdd1fa32071c4c7d1f4c733c068030422aa9ac3d46c4e\
                        d2826446079faa0914c2d705d98b02a2b5129cd1de164eb9cbd083e8a2503c4e";
        assert_eq!(block.iter().map(|byte| format!("{byte:02x}")).collect::<String>(), expected);
    }

    #[test]
    fn matches_rustcrypto() {
        let mut random = fastrand::Rng::with_seed(1);
        for counter in [0, 1, 1 << 31, u32::MAX - 1] {
            let (key, nonce, mut expected) =
                (from_fn(|_| random.u8(..)), from_fn(|_| random.u8(..)), [0; 64]);
            let mut cipher = ChaCha20::new(&key.into(), &nonce.into());
            cipher.seek(64 * u64::from(counter));
            cipher.apply_keystream(&mut expected);
            assert_eq!(compute_bytes(key, counter, nonce), expected);
        }
    }
}
