//! Poseidon2 as its paper gives it (Grassi, Khovratovich and Schofnegger, 2023, section 6), on canonical
//! values and with nothing moved or merged. The tuned code is tested against it on every back end.

use hashmill::poseidon2::Instance;

use crate::poseidon2::ENGINES;
use crate::support::field_words;

const FULL_ROUNDS: usize = 8;

struct Poseidon2 {
    p: u64,
    /// The S-box is `x^degree`.
    degree: u64,
    partial_rounds: usize,
    /// The external layer's matrix for four cells.
    m4: [[u64; 4]; 4],
    /// The internal layer's matrix is all ones, plus this diagonal.
    diagonal: Vec<u64>,
}

fn power(base: u64, exponent: u64, p: u64) -> u64 {
    (0..u64::BITS)
        .rev()
        .fold(1, |power, bit| power * power % p * if exponent >> bit & 1 == 1 { base } else { 1 } % p)
}

impl Poseidon2 {
    fn permute(&self, state: &mut [u64]) {
        let mut constants = self.round_constants();
        self.external_layer(state);
        for round in 0..FULL_ROUNDS + self.partial_rounds {
            let is_partial = (FULL_ROUNDS / 2..FULL_ROUNDS / 2 + self.partial_rounds).contains(&round);
            let cells = if is_partial { 1 } else { state.len() };
            for (cell, constant) in state[..cells].iter_mut().zip(&mut constants) {
                *cell = power((*cell + constant) % self.p, self.degree, self.p);
            }
            if is_partial { self.internal_layer(state) } else { self.external_layer(state) }
        }
    }

    /// Multiplies by the block matrix circ(2 M4, M4, ..., M4).
    fn external_layer(&self, state: &mut [u64]) {
        let before = state.to_vec();
        for (row, cell) in state.iter_mut().enumerate() {
            let entry =
                |column: usize| self.m4[row % 4][column % 4] * if row / 4 == column / 4 { 2 } else { 1 };
            *cell =
                before.iter().enumerate().map(|(column, value)| entry(column) * value).sum::<u64>() % self.p;
        }
    }

    fn internal_layer(&self, state: &mut [u64]) {
        let sum: u64 = state.iter().sum();
        for (cell, factor) in state.iter_mut().zip(&self.diagonal) {
            *cell = (sum + factor * *cell) % self.p;
        }
    }

    /// The Grain generator of the first Poseidon paper: a shift register of 80 bits, which starts as a
    /// description of the instance.
    fn round_constants(&self) -> impl Iterator<Item = u64> {
        // A prime field, a power for the S-box, 31 bits, the sizes, and then ones.
        let (width, partial) = (self.diagonal.len(), self.partial_rounds);
        let description =
            format!("010000{:012b}{width:012b}{FULL_ROUNDS:010b}{partial:010b}{}", 31, "1".repeat(30));
        let mut register: Vec<u64> = description.bytes().map(|digit| u64::from(digit == b'1')).collect();
        let step = move || {
            let bit =
                register[62] ^ register[51] ^ register[38] ^ register[23] ^ register[13] ^ register.remove(0);
            register.push(bit);
            bit
        };
        let mut raw = std::iter::repeat_with(step).skip(160);
        // Of each pair of bits, the second counts if the first is set.
        let pairs = std::iter::from_fn(move || raw.next().zip(raw.next()));
        let mut bits = pairs.filter(|pair| pair.0 == 1).map(|pair| pair.1);
        std::iter::repeat_with(move || bits.by_ref().take(31).fold(0, |value, bit| value << 1 | bit))
            .filter(|&value| value < self.p)
    }
}

fn plain(instance: Instance) -> Poseidon2 {
    let p = u64::from(instance.field().modulus());
    // Plonky3's diagonals start alike, and go on with 2^-k for each k of one list and -2^-k of another.
    let plonky3 = |degree, partial_rounds, positive: &[u64], negative: &[u64]| {
        let half = p.div_ceil(2);
        let start = [p - 2, 1, 2, half, 3, 4, p - half, p - 3, p - 4];
        let rest = positive
            .iter()
            .map(|&k| power(half, k, p))
            .chain(negative.iter().map(|&k| p - power(half, k, p)));
        let m4 = [[2, 3, 1, 1], [1, 2, 3, 1], [1, 1, 2, 3], [3, 1, 1, 2]];
        Poseidon2 { p, degree, partial_rounds, m4, diagonal: start.into_iter().chain(rest).collect() }
    };
    match instance {
        Instance::BabyBear16 => plonky3(7, 13, &[8, 2, 3, 27], &[8, 4, 27]),
        Instance::BabyBear24 => plonky3(7, 21, &[8, 2, 3, 4, 7, 9, 27], &[8, 2, 3, 4, 5, 6, 7, 27]),
        Instance::KoalaBear16 => plonky3(3, 20, &[8, 3, 24], &[8, 3, 4, 24]),
        Instance::KoalaBear24 => plonky3(3, 23, &[8, 2, 3, 4, 5, 6, 24], &[8, 3, 4, 5, 6, 7, 9, 24]),
        Instance::Risc0 => {
            let diagonal = crate::risc0::get_internal_diagonal().into_iter().map(u64::from);
            let m4 = [[5, 7, 1, 3], [4, 6, 1, 1], [1, 3, 5, 7], [1, 1, 4, 6]];
            Poseidon2 { p, degree: 7, partial_rounds: 21, m4, diagonal: diagonal.collect() }
        }
        other => panic!("{other} has no reference"),
    }
}

/// The round constants of RISC Zero's instance, in the order of use: 8 full rounds of 24, and 21 partial rounds.
pub fn generate_risc0_round_constants() -> Vec<u32> {
    plain(Instance::Risc0)
        .round_constants()
        .take(FULL_ROUNDS * 24 + 21)
        .map(|constant| constant as u32)
        .collect()
}

#[test]
fn the_tuned_permutations_equal_the_plain_ones() {
    for instance in Instance::ALL {
        let (field, width, plain) = (instance.field(), instance.width(), plain(instance));
        let words = [vec![field.modulus() - 1; width], field_words(1, 70 * width, field.modulus())].concat();
        let mut expected: Vec<u64> = words.iter().map(|&word| field.to_canonical(word).into()).collect();
        expected.chunks_mut(width).for_each(|state| plain.permute(state));
        for (name, engine) in &*ENGINES {
            let found = engine.permute(instance, &words).unwrap();
            assert!(
                found.iter().map(|&word| u64::from(field.to_canonical(word))).eq(expected.clone()),
                "{instance} on {name}"
            );
        }
    }
}
