//! Times the peers that are crates, on one thread, under the case names of `hashmill bench`.
//! docs/performance.md gives the command that builds them at their best.
#![allow(clippy::print_stdout, clippy::unwrap_used, reason = "a benchmark reports, and fails by panicking")]

use std::hint::black_box;
use std::time::Instant;

use p3_baby_bear::{BabyBear, default_babybear_poseidon2_16, default_babybear_poseidon2_24};
use p3_commit::Mmcs;
use p3_dft::{Radix2Bowers, Radix2DFTSmallBatch, Radix2DitParallel, TwoAdicSubgroupDft};
use p3_field::{Field, PrimeCharacteristicRing, TwoAdicField};
use p3_goldilocks::Goldilocks;
use p3_keccak::VECTOR_LEN;
use p3_koala_bear::{KoalaBear, default_koalabear_poseidon2_16, default_koalabear_poseidon2_24};
use p3_matrix::dense::RowMajorMatrix;
use p3_merkle_tree::MerkleTreeMmcs;
use p3_symmetric::{
    CompressionFunctionFromHasher, PaddingFreeSponge, SerializingHasher, TruncatedPermutation,
};
use risc0_zkp::core::hash::poseidon2::Poseidon2HashSuite;
use risc0_zkp::core::poly::poly_divide;
use risc0_zkp::field::ExtElem;
use risc0_zkp::field::baby_bear::{BabyBearElem, BabyBearExtElem};

const RUNS: usize = 3;

/// Prints the best of its runs, if the command line asks for this case.
fn time<T>(case: &str, peer: &str, mut run: impl FnMut() -> T) {
    let prefixes: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if !prefixes.is_empty() && !prefixes.iter().any(|prefix| case.starts_with(prefix)) {
        return;
    }
    let once = |_| {
        let start = Instant::now();
        black_box(run());
        start.elapsed()
    };
    println!("{case:44} {peer:12} {:>10.2} ms", (0..RUNS).map(once).min().unwrap().as_secs_f64() * 1e3);
}

fn risc0_commit() {
    let hash = Poseidon2HashSuite::new_suite().hashfn;
    let cells: Vec<BabyBearElem> = (0..64 << 18).map(|_| BabyBearElem::new(fastrand::u32(..))).collect();
    time("poseidon2/risc0/commit/18x64", "risc0-zkp", || {
        let mut layer: Vec<_> = cells.chunks(64).map(|row| *hash.hash_elem_slice(row)).collect();
        while layer.len() > 1 {
            layer = layer.chunks(2).map(|pair| *hash.hash_pair(&pair[0], &pair[1])).collect();
        }
        layer
    });
}

fn risc0_poly() {
    let element = || BabyBearExtElem::from_subelems([(); 4].map(|()| BabyBearElem::new(fastrand::u32(..))));
    let (mut elements, z): (Vec<_>, _) = ((0..1 << 20).map(|_| element()).collect(), element());
    // The loop of its CPU back end, which is not built without the whole prover.
    time("poly/prefix-product/20", "risc0-zkp", || {
        (1..elements.len()).for_each(|i| elements[i] = elements[i] * elements[i - 1]);
        elements[elements.len() - 1]
    });
    time("poly/divide/20", "risc0-zkp", || poly_divide(&mut elements, z));
}

/// This peer counts in its default build, since it chooses its instructions at run time.
fn argon2_single() {
    let (hasher, mut tag) = (argon2::Argon2::default(), [0; 32]);
    time("argon2id/19m-t2-p1/single", "argon2", || {
        hasher.hash_password_into(b"password", b"some salt", &mut tag).unwrap();
    });
}

/// Plonky3 reads rows, so compare `commit-row-major` as well as `commit`.
macro_rules! plonky3_commit {
    ($instance:literal, $field:ty, $width:literal, $rows:ident, $nodes:ident) => {
        let mmcs = MerkleTreeMmcs::<<$field as Field>::Packing, <$field as Field>::Packing, _, _, 2, 8>::new(
            PaddingFreeSponge::<_, $width, { $width - 8 }, 8>::new($rows()),
            TruncatedPermutation::<_, 2, 8, 16>::new($nodes()),
            0,
        );
        let matrix =
            RowMajorMatrix::new((0..64 << 18).map(|_| <$field>::from_u32(fastrand::u32(..))).collect(), 64);
        time(concat!("poseidon2/", $instance, "/commit/18x64"), "Plonky3", || {
            mmcs.commit_matrix(matrix.as_view()).0
        });
    };
}

fn time_goldilocks_commitments() {
    fn time_commitment(name: &str, mmcs: impl Mmcs<Goldilocks>) {
        let matrix =
            RowMajorMatrix::new((0..64 << 17).map(|_| Goldilocks::from_u64(fastrand::u64(..))).collect(), 64);
        time(&format!("{name}/commit-row-major/17x64"), "Plonky3", || mmcs.commit_matrix(matrix.as_view()).0);
    }
    type Packing = <Goldilocks as Field>::Packing;
    macro_rules! time_poseidon2 {
        ($width:literal, $permutation:path) => {
            let hash = PaddingFreeSponge::<_, $width, { $width - 4 }, 4>::new($permutation());
            let compress = TruncatedPermutation::<_, 2, 4, $width>::new($permutation());
            time_commitment(
                concat!("goldilocks/poseidon2-", $width),
                MerkleTreeMmcs::<Packing, Packing, _, _, 2, 4>::new(hash, compress, 0),
            );
        };
    }
    time_poseidon2!(8, p3_goldilocks::default_goldilocks_poseidon2_8);
    time_poseidon2!(12, p3_goldilocks::default_goldilocks_poseidon2_12);
    let sponge = PaddingFreeSponge::<_, 25, 17, 4>::new(p3_keccak::KeccakF);
    let (hash, compress) =
        (SerializingHasher::new(sponge), CompressionFunctionFromHasher::<_, 2, 4>::new(sponge));
    time_commitment(
        "bytes/keccak",
        MerkleTreeMmcs::<[Goldilocks; VECTOR_LEN], [u64; VECTOR_LEN], _, _, 2, 4>::new(hash, compress, 0),
    );
    macro_rules! time_standard_hash {
        ($name:literal, $hash:path) => {
            let compress = CompressionFunctionFromHasher::<_, 2, 32>::new($hash);
            time_commitment(
                $name,
                MerkleTreeMmcs::<Goldilocks, u8, _, _, 2, 32>::new(
                    SerializingHasher::new($hash),
                    compress,
                    0,
                ),
            );
        };
    }
    time_standard_hash!("bytes/keccak256", p3_keccak::Keccak256Hash);
    time_standard_hash!("bytes/blake3", p3_blake3::Blake3);
    time_standard_hash!("bytes/sha256", p3_sha256::Sha256);
}

/// The copy that Plonky3 consumes is made beforehand. Its output stays in the order that suits it.
fn plonky3_extensions<F: TwoAdicField, Dft: TwoAdicSubgroupDft<F>>(prefix: &str, peer: &str) {
    for (bits, columns) in [(18, 64), (14, 2633), (20, 4)] {
        let cells = (0..columns << bits).map(|_| F::from_u64(fastrand::u64(..))).collect();
        let (dft, mut copies) = (Dft::default(), vec![RowMajorMatrix::new(cells, columns); RUNS]);
        time(&format!("{prefix}lde/{bits}x{columns}"), peer, || {
            dft.coset_lde_batch(copies.pop().unwrap(), 1, F::GENERATOR)
        });
    }
}

fn main() {
    risc0_commit();
    plonky3_commit!("babybear16", BabyBear, 16, default_babybear_poseidon2_16, default_babybear_poseidon2_16);
    plonky3_commit!("babybear24", BabyBear, 24, default_babybear_poseidon2_24, default_babybear_poseidon2_16);
    plonky3_commit!(
        "koalabear16",
        KoalaBear,
        16,
        default_koalabear_poseidon2_16,
        default_koalabear_poseidon2_16
    );
    plonky3_commit!(
        "koalabear24",
        KoalaBear,
        24,
        default_koalabear_poseidon2_24,
        default_koalabear_poseidon2_16
    );
    plonky3_extensions::<BabyBear, Radix2DitParallel<_>>("", "DitParallel");
    plonky3_extensions::<BabyBear, Radix2DFTSmallBatch<_>>("", "SmallBatch");
    plonky3_extensions::<BabyBear, Radix2Bowers>("", "Bowers");
    plonky3_extensions::<Goldilocks, Radix2DitParallel<_>>("goldilocks/", "DitParallel");
    plonky3_extensions::<Goldilocks, Radix2DFTSmallBatch<_>>("goldilocks/", "SmallBatch");
    time_goldilocks_commitments();
    risc0_poly();
    argon2_single();
}
