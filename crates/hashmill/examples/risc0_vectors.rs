//! Computes with `risc0-zkp` the test vectors that let the tests run without it. From the repository's root:
//!
//! ```sh
//! cargo run -p hashmill --features risc0-peer --example risc0_vectors
//! ```
#![allow(clippy::unwrap_used, reason = "a generator fails by panicking")]

use std::fmt::Write;

use risc0_zkp::core::hash::poseidon2::{M_INT_DIAG_HZN, Poseidon2HashSuite};
use risc0_zkp::core::ntt::{bit_reverse, evaluate_ntt, expand, interpolate_ntt};
use risc0_zkp::core::poly::poly_divide;
use risc0_zkp::field::baby_bear::{BabyBearElem, BabyBearExtElem, P};
use risc0_zkp::field::{Elem, RootsOfUnity};
use serde_json::json;
use sha2::{Digest, Sha256};

/// The same Montgomery words as `generate_words` in `crates/risc0/src/tests.rs`.
fn generate_elements(len: usize) -> Vec<BabyBearElem> {
    let word = |counter: u64| (counter.wrapping_pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 % P;
    (len as u64..2 * len as u64).map(word).map(BabyBearElem::new_raw).collect()
}

fn to_canonical(elements: &[BabyBearElem]) -> Vec<u32> {
    elements.iter().map(BabyBearElem::as_u32).collect()
}

/// The constants of RISC Zero's NTT and Poseidon2, and NTTs in natural order.
fn compute_reference_vectors() -> String {
    let meta = json!({
        "kind": "meta",
        "oracle": "risc0-zkp 3.0.6",
        "values": "canonical",
        "roots_of_unity": to_canonical(BabyBearElem::ROU_FWD),
        "internal_diagonal": to_canonical(M_INT_DIAG_HZN),
    });
    let mut lines = format!("{meta}\n");
    for log_rows in 1..=7 {
        let coefficients = generate_elements(1 << log_rows);
        let mut values = coefficients.clone();
        bit_reverse(&mut values);
        evaluate_ntt::<BabyBearElem, _>(&mut values, 0);
        let [coefficients, values] = [coefficients, values].map(|elements| to_canonical(&elements));
        writeln!(lines, "{}", json!({ "kind": "ntt", "coefficients": coefficients, "values": values }))
            .unwrap();
    }
    lines
}

/// For each case of `crates/risc0/src/tests.rs`, the SHA-256 of its output's little-endian Montgomery words.
fn compute_entry_point_vectors() -> String {
    let mut lines = String::new();
    let mut record = |case: String, words: &[u32]| {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        writeln!(lines, "{case} {}", const_hex::encode(Sha256::digest(bytes))).unwrap();
    };
    for (log_rows, columns) in [(1, 1), (2, 5), (3, 3), (6, 33), (9, 2), (10, 3), (13, 4)] {
        let rows = 1 << log_rows;
        let mut matrix = generate_elements(rows * columns);
        matrix.chunks_mut(rows).for_each(interpolate_ntt::<BabyBearElem, _>);
        record(format!("interpolate/{rows}x{columns}"), bytemuck::cast_slice(&matrix));

        for (index, element) in matrix.iter_mut().enumerate() {
            *element *= BabyBearElem::new(3).pow(index.reverse_bits() >> (usize::BITS - log_rows));
        }
        record(format!("shift/{rows}x{columns}"), bytemuck::cast_slice(&matrix));

        let mut lde = matrix.repeat(4);
        for (output, input) in lde.chunks_mut(4 * rows).zip(matrix.chunks(rows)) {
            expand(output, input, 2);
            evaluate_ntt::<BabyBearElem, _>(output, 2);
        }
        record(format!("lde/{rows}x{columns}"), bytemuck::cast_slice(&lde));
    }
    let (hash, rows) = (Poseidon2HashSuite::new_suite().hashfn, 600);
    for columns in [0, 1, 37] {
        let matrix = generate_elements(rows * columns);
        let row = |index| matrix.iter().skip(index).step_by(rows).copied().collect::<Vec<_>>();
        let leaves: Vec<_> = (0..rows).map(|index| *hash.hash_elem_slice(&row(index))).collect();
        let parents: Vec<_> = leaves.chunks(2).map(|pair| *hash.hash_pair(&pair[0], &pair[1])).collect();
        record(format!("merkle/{rows}x{columns}"), bytemuck::cast_slice(&[parents, leaves].concat()));
    }
    let generate_extension_elements = |len: usize| -> Vec<BabyBearExtElem> {
        let coefficients = generate_elements(4 * len);
        coefficients.as_chunks().0.iter().map(|&[a, b, c, d]| BabyBearExtElem::new(a, b, c, d)).collect()
    };
    for len in [0, 1, 2, 5000] {
        let mut quotient = generate_extension_elements(len);
        let remainder = poly_divide(&mut quotient, generate_extension_elements(1)[0]);
        // The GPU kernel leaves the remainder in the last element.
        quotient.last_mut().into_iter().for_each(|last| *last = remainder);
        record(format!("quotient/{len}"), bytemuck::cast_slice(&quotient));
        record(format!("remainder/{len}"), bytemuck::cast_slice(&[remainder]));
    }
    lines
}

fn main() {
    std::fs::write("crates/hashmill/tests/vectors/risc0.jsonl", compute_reference_vectors()).unwrap();
    std::fs::write("crates/risc0/src/vectors.txt", compute_entry_point_vectors()).unwrap();
}
