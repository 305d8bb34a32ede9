//! Each entry point's meaning, on every device, against digests of the output of risc0-zkp's CPU code.
//! hashmill's example `risc0_vectors` generates them. The exported functions
//! themselves are called from C, by the C library's tests.
#![allow(clippy::unwrap_used, reason = "tests fail by panicking")]

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use hashmill::Field;
use hashmill::device::testing;
use hashmill::poly::Element;
use hashmill::poseidon2::Digest;
use sha2::{Digest as _, Sha256};

use crate::gpu::Gpu;

/// The logarithm of the rows, and the columns: below, at and above the sizes of the kernels' tiles.
const SHAPES: [(u32, usize); 7] = [(1, 1), (2, 5), (3, 3), (6, 33), (9, 2), (10, 3), (13, 4)];

fn gpus() -> impl Iterator<Item = Gpu> {
    testing::devices().iter().map(|id| Gpu::open(&id.to_string()).unwrap())
}

/// `len` pseudorandom Montgomery words, the same as the generator of the vectors uses.
fn generate_words(len: usize) -> Vec<u32> {
    let word = |counter: u64| (counter.wrapping_pow(3).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32;
    (len as u64..2 * len as u64).map(|counter| word(counter) % Field::BABY_BEAR.modulus()).collect()
}

#[track_caller]
fn assert_matches_vector<T: Pod>(case: &str, output: &[T]) {
    let mut vectors = include_str!("vectors.txt").lines().filter_map(|line| line.split_once(' '));
    let (_, expected) = vectors.find(|(name, _)| *name == case).unwrap();
    assert_eq!(const_hex::encode(Sha256::digest(cast_slice::<T, u8>(output))), expected, "{case}");
}

#[test]
fn the_transforms_are_risc_zero_s() {
    for gpu in gpus() {
        for (bits, columns) in SHAPES {
            let (rows, stream) = (1 << bits, &gpu.stream);
            let matrix = stream.to_device(&generate_words(rows * columns)).unwrap();

            gpu.interpolate(&matrix, rows).unwrap();
            assert_matches_vector(
                &format!("interpolate/{rows}x{columns}"),
                &stream.to_host(&matrix).unwrap(),
            );

            gpu.shift(&matrix, rows).unwrap();
            assert_matches_vector(&format!("shift/{rows}x{columns}"), &stream.to_host(&matrix).unwrap());

            let lde = stream.allocate(4 * matrix.len()).unwrap();
            gpu.expand(&lde, &matrix, 4).and_then(|()| gpu.evaluate(&lde, 4 * rows)).unwrap();
            assert_matches_vector(&format!("lde/{rows}x{columns}"), &stream.to_host(&lde).unwrap());
        }
    }
}

#[test]
fn more_polynomials_than_one_slab_holds_are_evaluated() {
    // No device has slabs of more than 2^26 cells. Each polynomial is a constant, and so are its values.
    let (rows, columns) = (1 << 12, (1 << 14) + 3);
    for gpu in gpus() {
        let constants = gpu.stream.to_device(&(0..columns as u32).collect::<Vec<_>>()).unwrap();
        let cells = gpu.stream.allocate(rows * columns).unwrap();
        gpu.expand(&cells, &constants, rows).and_then(|()| gpu.evaluate(&cells, rows)).unwrap();
        let values = gpu.stream.to_host(&cells).unwrap();
        assert!(values.into_iter().enumerate().all(|(slot, value)| value as usize == slot / rows));
    }
}

#[test]
fn a_polynomial_expands_from_the_end_of_its_output() {
    for gpu in gpus() {
        let cells = gpu.stream.to_device(&[9, 9, 9, 9, 1, 2, 3, 4]).unwrap();
        gpu.expand(&cells, &cells.view(4..).unwrap(), 2).unwrap();
        assert_eq!(gpu.stream.to_host(&cells).unwrap(), [1, 0, 2, 0, 3, 0, 4, 0]);
    }
}

#[test]
fn rows_and_folds_are_risc_zero_s() {
    // The original would skip the last 44 of 300 parents.
    let rows = 600;
    for (gpu, columns) in gpus().flat_map(|gpu| std::iter::repeat(std::rc::Rc::new(gpu)).zip([0, 1, 37])) {
        let stream = &gpu.stream;
        let heap = stream.allocate::<Digest>(rows / 2 + rows).unwrap();
        let (upper, lower) = (heap.view(..rows / 2).unwrap(), heap.view(rows / 2..).unwrap());
        gpu.hash_rows(&lower, &stream.to_device(&generate_words(rows * columns)).unwrap(), columns).unwrap();
        gpu.fold(&upper, &lower).unwrap();
        assert_matches_vector(&format!("merkle/{rows}x{columns}"), &stream.to_host(&heap).unwrap());
    }
}

#[test]
fn the_remainder_stays_in_the_last_slot() {
    let generate_elements = |len: usize| pod_collect_to_vec::<u32, Element>(&generate_words(4 * len));
    for gpu in gpus() {
        for len in [0, 1, 2, 5000] {
            let coefficients = gpu.stream.to_device(&generate_elements(len)).unwrap();
            let remainder = gpu.divide(&coefficients, generate_elements(1)[0]).unwrap();
            assert_matches_vector(&format!("remainder/{len}"), &[remainder]);
            assert_matches_vector(&format!("quotient/{len}"), &gpu.stream.to_host(&coefficients).unwrap());
        }
    }
}

#[test]
fn the_link_flags_wrap_every_entry_point() {
    let flags = include_str!("../link/flags").split(',');
    let wrapped: Vec<_> = flags.filter_map(|flag| flag.strip_prefix("--wrap=")).collect();
    assert_eq!(wrapped, crate::calls().map(|(name, _)| name));
}
