//! The configurations that are timed: `FriParameters::new_benchmark`, and a cap of height 3. The crate's root decides
//! whether their types are hashmill's or Plonky3's.

use p3_baby_bear::{BabyBear, Poseidon2BabyBear, default_babybear_poseidon2_16};
use p3_blake3::Blake3;
use p3_challenger::{DuplexChallenger, SerializingChallenger32, SerializingChallenger64};
use p3_commit::ExtensionMmcs;
use p3_field::Field;
use p3_field::extension::BinomialExtensionField;
use p3_fri::FriParameters;
use p3_goldilocks::{Goldilocks, Poseidon2Goldilocks, default_goldilocks_poseidon2_8};
use p3_keccak::{Keccak256Hash, KeccakF, VECTOR_LEN};
use p3_koala_bear::{
    KoalaBear, Poseidon2KoalaBear, default_koalabear_poseidon2_16, default_koalabear_poseidon2_24,
};
use p3_sha256::Sha256;
use p3_symmetric::{
    CompressionFunctionFromHasher, PaddingFreeSponge, SerializingHasher, TruncatedPermutation,
};
use p3_uni_stark::StarkConfig;

use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::{
    HidingFriPcs, MerkleTreeHidingMmcs, MerkleTreeMmcs, TwoAdicFriPcs, create_dft, declare_terminals_public,
};

const CAP_HEIGHT: usize = 3;

type Packing<F> = <F as Field>::Packing;
type Quartic<F> = BinomialExtensionField<F, 4>;
type Quadratic = BinomialExtensionField<Goldilocks, 2>;
type Pcs<F, EF, M> = TwoAdicFriPcs<F, crate::Dft<F>, M, ExtensionMmcs<F, EF, M>>;
type Config<F, EF, M, C> = StarkConfig<Pcs<F, EF, M>, EF, C>;

/// Without grinding, Plonky3's proof is the same on any number of threads.
fn create_fri_parameters<F, EF, M>(mmcs: M, grinds: bool) -> FriParameters<ExtensionMmcs<F, EF, M>> {
    let default = FriParameters::new_benchmark(ExtensionMmcs::new(mmcs));
    FriParameters {
        query_proof_of_work_bits: if grinds { default.query_proof_of_work_bits } else { 0 },
        ..default
    }
}

/// Defines the function `$name`, whose argument says whether the configuration grinds.
macro_rules! define_config {
    ($name:ident: $field:ty, $challenge:ty, $mmcs:ty, $challenger:ty = $hash:expr, $compress:expr, $initial:expr) => {
        pub fn $name(grinds: bool) -> Config<$field, $challenge, $mmcs, $challenger> {
            let mmcs = configure_mmcs!(<$mmcs>::new($hash, $compress, CAP_HEIGHT));
            let pcs = Pcs::new(create_dft(), mmcs.clone(), create_fri_parameters(mmcs, grinds));
            StarkConfig::new(pcs, $initial)
        }
    };
}

/// The challenger shares the permutation of the rows' sponge.
macro_rules! define_poseidon2_config {
    ($name:ident: $field:ty, $challenge:ty, $permutation:ident, [$width:literal, $rate:literal, $digest:literal] = $rows:expr, $nodes:expr) => {
        define_config!(
            $name: $field,
            $challenge,
            MerkleTreeMmcs<
                Packing<$field>,
                Packing<$field>,
                PaddingFreeSponge<$permutation<$width>, $width, $rate, $digest>,
                TruncatedPermutation<$permutation<{ 2 * $digest }>, 2, $digest, { 2 * $digest }>,
                2,
                $digest,
            >,
            DuplexChallenger<$field, $permutation<$width>, $width, $rate>
            = PaddingFreeSponge::new($rows), TruncatedPermutation::new($nodes), DuplexChallenger::new($rows)
        );
    };
}

define_poseidon2_config!(
    create_koala_bear: KoalaBear, Quartic<KoalaBear>, Poseidon2KoalaBear, [24, 16, 8]
    = default_koalabear_poseidon2_24(), default_koalabear_poseidon2_16()
);
define_poseidon2_config!(
    create_baby_bear: BabyBear, Quartic<BabyBear>, Poseidon2BabyBear, [16, 8, 8]
    = default_babybear_poseidon2_16(), default_babybear_poseidon2_16()
);
define_poseidon2_config!(
    create_goldilocks: Goldilocks, Quadratic, Poseidon2Goldilocks, [8, 4, 4]
    = default_goldilocks_poseidon2_8(), default_goldilocks_poseidon2_8()
);

type ByteChallenger<H> = p3_challenger::HashChallenger<u8, H, 32>;
type ByteMmcs<F, H> =
    MerkleTreeMmcs<F, u8, SerializingHasher<H>, CompressionFunctionFromHasher<H, 2, 32>, 2, 32>;
type Sponge = PaddingFreeSponge<KeccakF, 25, 17, 4>;
type KeccakMmcs<F> = MerkleTreeMmcs<
    [F; VECTOR_LEN],
    [u64; VECTOR_LEN],
    SerializingHasher<Sponge>,
    CompressionFunctionFromHasher<Sponge, 2, 4>,
    2,
    4,
>;

/// The challenger serialises into `$transcript_hash`.
macro_rules! define_byte_config {
    ($name:ident: $field:ty, $challenge:ty, $mmcs:ty, $challenger:ident, $transcript_hash:ident = $hash:expr) => {
        define_config!(
            $name: $field, $challenge, $mmcs, $challenger<$field, ByteChallenger<$transcript_hash>>
            = SerializingHasher::new($hash),
            CompressionFunctionFromHasher::new($hash),
            $challenger::from_hasher(Vec::new(), $transcript_hash)
        );
    };
}

define_byte_config!(
    create_koala_bear_keccak: KoalaBear, Quartic<KoalaBear>, KeccakMmcs<KoalaBear>, SerializingChallenger32, Keccak256Hash
    = Sponge::new(KeccakF)
);
define_byte_config!(
    create_koala_bear_blake3: KoalaBear, Quartic<KoalaBear>, ByteMmcs<KoalaBear, Blake3>, SerializingChallenger32, Blake3 = Blake3
);
define_byte_config!(
    create_koala_bear_sha256: KoalaBear, Quartic<KoalaBear>, ByteMmcs<KoalaBear, Sha256>, SerializingChallenger32, Sha256 = Sha256
);
define_byte_config!(
    create_goldilocks_keccak: Goldilocks, Quadratic, KeccakMmcs<Goldilocks>, SerializingChallenger64, Keccak256Hash
    = Sponge::new(KeccakF)
);

define_byte_config!(
    create_goldilocks_blake3: Goldilocks, Quadratic, ByteMmcs<Goldilocks, Blake3>, SerializingChallenger64, Blake3 = Blake3
);

type HidingMmcs<F, Rows, Nodes, const DIGEST: usize> =
    MerkleTreeHidingMmcs<Packing<F>, Packing<F>, Rows, Nodes, StdRng, 2, DIGEST, 4>;
type HidingConfig<F, EF, M, C> =
    StarkConfig<HidingFriPcs<F, crate::Dft<F>, M, ExtensionMmcs<F, EF, M>, StdRng>, EF, C>;

/// Defines the function `$name` for zero-knowledge proofs: `FriParameters::new_benchmark_zk`, with four salt columns and
/// four random columns. Its fixed seeds hide nothing, and are only for timing.
macro_rules! define_hiding_config {
    ($name:ident: $field:ty, $challenge:ty, $permutation:ident, [$width:literal, $rate:literal, $digest:literal] = $rows:expr, $nodes:expr) => {
        pub fn $name(
            _grinds: bool,
        ) -> HidingConfig<
            $field,
            $challenge,
            HidingMmcs<
                $field,
                PaddingFreeSponge<$permutation<$width>, $width, $rate, $digest>,
                TruncatedPermutation<$permutation<{ 2 * $digest }>, 2, $digest, { 2 * $digest }>,
                $digest,
            >,
            DuplexChallenger<$field, $permutation<$width>, $width, $rate>,
        > {
            let (hash, compress) = (PaddingFreeSponge::new($rows), TruncatedPermutation::new($nodes));
            let mmcs = configure_mmcs!(MerkleTreeHidingMmcs::new(
                hash,
                compress,
                CAP_HEIGHT,
                StdRng::seed_from_u64(1)
            ));
            let fri = FriParameters::new_benchmark_zk(ExtensionMmcs::new(mmcs.clone()));
            let pcs = HidingFriPcs::new(create_dft(), mmcs, fri, 4, StdRng::seed_from_u64(2));
            StarkConfig::new(declare_terminals_public(pcs), DuplexChallenger::new($rows))
        }
    };
}

define_hiding_config!(
    create_hiding_koala_bear: KoalaBear, Quartic<KoalaBear>, Poseidon2KoalaBear, [24, 16, 8]
    = default_koalabear_poseidon2_24(), default_koalabear_poseidon2_16()
);
define_hiding_config!(
    create_hiding_goldilocks: Goldilocks, Quadratic, Poseidon2Goldilocks, [8, 4, 4]
    = default_goldilocks_poseidon2_8(), default_goldilocks_poseidon2_8()
);
