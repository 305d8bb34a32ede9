//! Reference implementations of RISC Zero's NTT, extension field and Poseidon2, on Plonky3's BabyBear. Each is
//! tested here against vectors from `risc0-zkp`, and other modules use them as the oracle for larger inputs.

use std::ops::{Add, Mul};
use std::sync::LazyLock;

use p3_baby_bear::BabyBear;
use p3_field::{Field, PrimeCharacteristicRing, PrimeField32};
use serde_json::Value;

use crate::reference::generate_risc0_round_constants;
use crate::support::{json_lines, numbers};

static VECTORS: LazyLock<Vec<Value>> = LazyLock::new(|| json_lines(include_str!("../vectors/risc0.jsonl")));

fn parse_elements(value: &Value) -> Vec<BabyBear> {
    numbers(value).into_iter().map(BabyBear::new).collect()
}

/// The diagonal that Poseidon2's internal layer adds to the all-ones matrix, as canonical values.
pub fn get_internal_diagonal() -> Vec<u32> {
    numbers(&VECTORS[0]["internal_diagonal"])
}

/// The element whose Montgomery word is `word`.
pub fn from_montgomery(word: u32) -> BabyBear {
    // 2^-32 modulo p.
    BabyBear::new(word) * BabyBear::new(943_718_400)
}

/// The values of the polynomial with `coefficients` at the powers of `root`.
fn evaluate_at_powers(coefficients: &[BabyBear], root: BabyBear) -> Vec<BabyBear> {
    if coefficients.len() == 1 {
        return coefficients.to_vec();
    }
    let [even, odd] = [0, 1].map(|parity| {
        let half: Vec<_> = coefficients[parity..].iter().step_by(2).copied().collect();
        evaluate_at_powers(&half, root.square())
    });
    even.iter()
        .zip(&odd)
        .cycle()
        .zip(root.powers())
        .map(|((&e, &o), x)| e + x * o)
        .take(2 * odd.len())
        .collect()
}

fn get_root_of_unity(order: usize) -> BabyBear {
    parse_elements(&VECTORS[0]["roots_of_unity"])[order.ilog2() as usize]
}

/// The forward NTT, in natural order.
pub fn evaluate(coefficients: &[BabyBear]) -> Vec<BabyBear> {
    evaluate_at_powers(coefficients, get_root_of_unity(coefficients.len()))
}

/// The inverse NTT, in natural order.
pub fn interpolate(values: &[BabyBear]) -> Vec<BabyBear> {
    let scale = BabyBear::from_usize(values.len()).inverse();
    let scaled = evaluate_at_powers(values, get_root_of_unity(values.len()).inverse());
    scaled.into_iter().map(|coefficient| coefficient * scale).collect()
}

/// A polynomial modulo x^4 + 11, constant term first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Quartic(pub [BabyBear; 4]);

impl Add for Quartic {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|degree| self.0[degree] + other.0[degree]))
    }
}

impl Mul for Quartic {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let mut product = [BabyBear::ZERO; 8];
        for (i, j) in (0..4).flat_map(|i| (0..4).map(move |j| (i, j))) {
            product[i + j] += self.0[i] * other.0[j];
        }
        Self(std::array::from_fn(|degree| product[degree] - BabyBear::new(11) * product[degree + 4]))
    }
}

/// Multiplies by the block matrix circ(2 M4, M4, ..., M4).
fn apply_external_layer(state: &mut [BabyBear; 24]) {
    const M4: [[BabyBear; 4]; 4] =
        BabyBear::new_2d_array([[5, 7, 1, 3], [4, 6, 1, 1], [1, 3, 5, 7], [1, 1, 4, 6]]);
    for block in state.as_chunks_mut().0 {
        *block = M4.map(|row| BabyBear::dot_product(&row, block));
    }
    let sums: [BabyBear; 4] = std::array::from_fn(|offset| state[offset..].iter().step_by(4).copied().sum());
    state.iter_mut().enumerate().for_each(|(index, element)| *element += sums[index % 4]);
}

/// Poseidon2 of width 24: 4 full rounds, 21 partial rounds and 4 full rounds.
pub fn permute(mut state: [BabyBear; 24]) -> [BabyBear; 24] {
    static CONSTANTS: LazyLock<[Vec<BabyBear>; 2]> = LazyLock::new(|| {
        [generate_risc0_round_constants(), get_internal_diagonal()]
            .map(|values| values.into_iter().map(BabyBear::new).collect())
    });
    let (mut round_constants, diagonal) = (CONSTANTS[0].iter(), &CONSTANTS[1]);
    apply_external_layer(&mut state);
    for round in 0..29 {
        let is_partial = (4..25).contains(&round);
        for (element, &constant) in
            state[..if is_partial { 1 } else { 24 }].iter_mut().zip(&mut round_constants)
        {
            *element = (*element + constant).exp_const_u64::<7>();
        }
        if is_partial {
            let sum: BabyBear = state.iter().copied().sum();
            state.iter_mut().zip(diagonal).for_each(|(element, &factor)| *element = sum + factor * *element);
        } else {
            apply_external_layer(&mut state);
        }
    }
    state
}

/// The Montgomery words of the digest of `input`. The sponge overwrites a rate of 16 elements, pads with zeros, and
/// permutes at least once. The parent of two Merkle nodes is the digest of their 16 elements.
pub fn hash(input: &[BabyBear]) -> [u32; 8] {
    let mut state = [BabyBear::ZERO; 24];
    for block in input.chunks(16).chain(input.is_empty().then_some(input)) {
        state[..16].fill(BabyBear::ZERO);
        state[..block.len()].copy_from_slice(block);
        state = permute(state);
    }
    std::array::from_fn(|index| state[index].to_unique_u32())
}

#[test]
fn reference_ntt_matches_vectors() {
    assert_eq!(VECTORS[1..].len(), 7);
    for vector in &VECTORS[1..] {
        let [coefficients, values] = ["coefficients", "values"].map(|key| parse_elements(&vector[key]));
        assert_eq!((evaluate(&coefficients), interpolate(&values)), (values, coefficients));
    }
}

#[test]
fn reference_extension_field_matches_vectors() {
    let vectors = json_lines(include_str!("../vectors/poly.jsonl"));
    let products: Vec<_> = vectors.iter().filter(|vector| vector["kind"] == "mul").collect();
    assert!(!products.is_empty());
    for vector in products {
        let [a, b, expected] =
            ["a", "b", "output"].map(|key| Quartic(parse_elements(&vector[key]).try_into().unwrap()));
        assert_eq!(a * b, expected);
    }
}

#[test]
fn reference_poseidon2_matches_vectors() {
    assert_eq!(from_montgomery(BabyBear::TWO.to_unique_u32()), BabyBear::TWO);
    for vector in json_lines(include_str!("../vectors/poseidon2.jsonl")) {
        let elements = |key| parse_elements(&vector[key]);
        match vector["kind"].as_str().unwrap() {
            "permute" => assert_eq!(permute(elements("input").try_into().unwrap())[..], elements("output")),
            "fold" => {
                assert_eq!(
                    hash(&[elements("left"), elements("right")].concat())[..],
                    numbers(&vector["digest_words"])
                );
            }
            "rows" => {
                let (matrix, row_count) = (elements("matrix"), numbers(&vector["rows"])[0] as usize);
                let row = |index| matrix.iter().skip(index).step_by(row_count).copied().collect::<Vec<_>>();
                let digests: Vec<u32> = (0..row_count).flat_map(|index| hash(&row(index))).collect();
                assert_eq!(digests, numbers(&vector["digests_words"]));
            }
            _ => {}
        }
    }
}
