//! The Grain generator of the Poseidon paper, from which the named instances draw their round constants.

use hashmill_field::{LaneWord, PrimeField};

use super::parameters::HALF_ROUNDS;

/// The round constants in order of use. The generator is seeded with the instance's sizes, and draws outside the field
/// are dropped.
pub(super) fn generate_round_constants<F: PrimeField>(
    field: F,
    width: usize,
    partial_rounds: usize,
) -> Vec<F::Word> {
    let modulus: u64 = field.modulus().into();
    let bit_count = modulus.bit_width() as usize;
    let seed = [
        (1, 2), // a prime field
        (0, 4), // a power map for the S-box
        (bit_count, 12),
        (width, 12),
        (2 * HALF_ROUNDS, 10),
        (partial_rounds, 10),
        ((1 << 30) - 1, 30),
    ];
    let mut register = seed.iter().fold(0u128, |register, &(value, bits)| register << bits | value as u128);
    let mut step = move || {
        let bit = [0, 13, 23, 38, 51, 62].iter().fold(0, |bit, tap| bit ^ register >> (79 - tap)) & 1;
        register = register << 1 | bit;
        bit as u64
    };
    // The generator discards its first 160 bits. After that it takes bits in pairs, and keeps the
    // second of each pair whose first is set.
    (0..160).for_each(|_| _ = step());
    let mut bits = std::iter::repeat_with(move || (step(), step())).filter(|pair| pair.0 == 1);
    let draws =
        std::iter::repeat_with(|| bits.by_ref().take(bit_count).fold(0, |value, pair| value << 1 | pair.1));
    draws
        .filter(|&value| value < modulus)
        .map(F::Word::truncate)
        .take(2 * HALF_ROUNDS * width + partial_rounds)
        .collect()
}
