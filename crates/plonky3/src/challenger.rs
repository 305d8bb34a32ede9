//! Reading a challenger's next proof of work from its state, so that a GPU can search for the witness.

use std::any::Any;

use hashmill::Engine;
use hashmill::merkle::TreeInstance;
use hashmill::poseidon2::{DuplexPowChallenge, Instance};
use hashmill::stark::PowGrinder;
use p3_baby_bear::BabyBear;
use p3_challenger::DuplexChallenger;
use p3_field::PrimeField64;
use p3_koala_bear::KoalaBear;
use p3_matrix::dense::RowMajorMatrix;
use p3_symmetric::CryptographicPermutation;

use crate::permutation::{Poseidon2, record_round_constants};
use crate::recognition::list_variants;
use crate::tree_hash::{TreeHash, convert_digests};

/// What a recognition needs.
struct Request<'a> {
    cpu: Engine,
    challenger: &'a dyn Any,
    /// The hash of the input trees, whose permutation a challenger often shares.
    trees: TreeHash,
    bits: usize,
}

type Challenge = Option<Box<dyn PowGrinder>>;

/// For a duplex sponge over `P`, whose capacity is a digest of `DIGEST` elements.
fn recognize_duplex<F, P, const WIDTH: usize, const RATE: usize, const DIGEST: usize>(
    request: &Request<'_>,
) -> Challenge
where
    F: PrimeField64,
    P: CryptographicPermutation<[F; WIDTH]> + 'static,
{
    let duplex: &DuplexChallenger<F, P, WIDTH, RATE> = request.challenger.downcast_ref()?;
    // The type says nothing of the round constants, so the permutation is tried on one row.
    let row: Vec<F> = F::GENERATOR.powers().take(RATE).collect();
    let input = std::array::from_fn(|index| row.get(index).copied().unwrap_or(F::ZERO));
    let (output, constants) = record_round_constants(|| duplex.permutation.permute(input));
    let matrices = [RowMajorMatrix::new_row(row)];
    let is_same = |&instance: &TreeInstance| {
        let tree = TreeHash(instance).build_tree(&request.cpu, &matrices);
        tree.is_ok_and(|tree| convert_digests::<F, DIGEST>(&[tree.root()])[0] == output[..DIGEST])
    };
    let has_types = |&instance: &TreeInstance| TreeHash(instance).has_types::<F, F, DIGEST>();
    let of_trees = [request.trees.0]
        .into_iter()
        .chain(request.trees.instance().map(Instance::for_nodes).map(Into::into));
    let others = TreeInstance::list_named()
        .into_iter()
        .filter(has_types)
        .flat_map(|named| list_variants(named, &constants));
    let instance = of_trees.filter(has_types).chain(others).find(is_same)?;

    // The pending input and the witness are padded with zeros, and their count is added to the capacity.
    let (mut elements, witness_index, bits) = (duplex.sponge_state, duplex.input_buffer.len(), request.bits);
    elements[..RATE].fill(F::ZERO);
    elements[..witness_index].copy_from_slice(&duplex.input_buffer);
    elements[RATE] += F::from_usize(witness_index + 1);
    let state = elements.map(|element| element.to_unique_u64());
    match instance {
        TreeInstance::Poseidon2(instance) => {
            let state = state.map(|word| word as u32).into();
            Some(Box::new(DuplexPowChallenge { instance, state, witness_index, bits }))
        }
        #[cfg(feature = "goldilocks")]
        TreeInstance::Goldilocks(instance) => {
            Some(Box::new(instance.rows.create_pow_challenge(&state, witness_index, RATE, bits).ok()?))
        }
        _ => None,
    }
}

/// For Plonky3's permutation `P`, and for ours over it.
fn recognize_poseidon2<F, P, const WIDTH: usize, const RATE: usize, const DIGEST: usize, const D: u64>(
    request: &Request<'_>,
) -> Challenge
where
    F: PrimeField64,
    P: CryptographicPermutation<[F; WIDTH]> + 'static,
{
    recognize_duplex::<F, P, WIDTH, RATE, DIGEST>(request)
        .or_else(|| recognize_duplex::<F, Poseidon2<F, P, WIDTH, D>, WIDTH, RATE, DIGEST>(request))
}

#[cfg(feature = "bytes")]
mod serializing {
    use hashmill::merkle::{ByteHash, ByteHasher, Digest};
    use hashmill::{Field, PrimeField};
    use p3_challenger::{CanFinalizeDigest, GrindingChallenger, HashChallenger, SerializingChallenger32};
    use p3_field::PrimeCharacteristicRing;
    use p3_symmetric::CryptographicHasher;

    use super::{BabyBear, Challenge, KoalaBear, Request};

    /// For a challenger of the type `C`, which serialises to `hash`.
    fn recognize_type<C, F: PrimeField>(
        request: &Request<'_>,
        hasher: ByteHasher<F>,
        hash: impl CryptographicHasher<u8, [u8; 32]>,
    ) -> Challenge
    where
        C: GrindingChallenger + CanFinalizeDigest<Digest = [u8; 32]> + Clone + 'static,
    {
        let challenger: &C = request.challenger.downcast_ref()?;
        // A witness is appended to the digest of all that was observed. That is the final digest unless the last call
        // was a sample, which a trial with the witness zero shows.
        let (transcript, mut trial) = (challenger.clone().finalize(), challenger.clone());
        _ = trial.check_witness(1, C::Witness::ZERO);
        let after_trial =
            hash.hash_iter(transcript.into_iter().chain(std::iter::repeat_n(0, size_of::<F::Word>())));
        (trial.finalize() == hash.hash_iter(after_trial))
            .then(|| Box::new(hasher.create_pow_challenge(Digest::from_bytes(transcript), request.bits)) as _)
    }

    /// For any field's serialising challenger over `upstream`, which is `hash`.
    fn recognize_hash<H>(request: &Request<'_>, hash: ByteHash, upstream: H) -> Challenge
    where
        H: CryptographicHasher<u8, [u8; 32]> + Copy + Send + Sync + 'static,
    {
        type Narrow<F, H> = SerializingChallenger32<F, HashChallenger<u8, H, 32>>;
        let found = recognize_type::<Narrow<BabyBear, H>, _>(request, hash.over(Field::BABY_BEAR), upstream)
            .or_else(|| {
                recognize_type::<Narrow<KoalaBear, H>, _>(request, hash.over(Field::KOALA_BEAR), upstream)
            });
        #[cfg(feature = "goldilocks")]
        let found = found.or_else(|| {
            type Wide<H> =
                p3_challenger::SerializingChallenger64<p3_goldilocks::Goldilocks, HashChallenger<u8, H, 32>>;
            recognize_type::<Wide<H>, _>(request, hash.over(hashmill::Goldilocks), upstream)
        });
        found
    }

    pub(super) fn recognize(request: &Request<'_>) -> Challenge {
        let known_hashes: &[fn(&Request<'_>) -> Challenge] = &[
            #[cfg(feature = "keccak")]
            |request| recognize_hash(request, ByteHash::Keccak256, p3_keccak::Keccak256Hash),
            #[cfg(feature = "blake3")]
            |request| recognize_hash(request, ByteHash::Blake3, p3_blake3::Blake3),
            #[cfg(feature = "sha256")]
            |request| recognize_hash(request, ByteHash::Sha256, p3_sha256::Sha256),
        ];
        known_hashes.iter().find_map(|recognize| recognize(request))
    }
}

/// The next proof of work of `challenger`, if it is of a known type. This is not generic, so that those types are
/// compiled once, in this crate.
#[inline(never)]
pub(crate) fn recognize_challenger(
    engine: &Engine,
    challenger: &dyn Any,
    trees: TreeHash,
    bits: usize,
) -> Challenge {
    let known_types: &[fn(&Request<'_>) -> Challenge] = &[
        recognize_poseidon2::<KoalaBear, p3_koala_bear::Poseidon2KoalaBear<24>, 24, 16, 8, 3>,
        recognize_poseidon2::<KoalaBear, p3_koala_bear::Poseidon2KoalaBear<16>, 16, 8, 8, 3>,
        recognize_poseidon2::<BabyBear, p3_baby_bear::Poseidon2BabyBear<24>, 24, 16, 8, 7>,
        recognize_poseidon2::<BabyBear, p3_baby_bear::Poseidon2BabyBear<16>, 16, 8, 8, 7>,
        #[cfg(feature = "goldilocks")]
        recognize_poseidon2::<p3_goldilocks::Goldilocks, p3_goldilocks::Poseidon2Goldilocks<8>, 8, 4, 4, 7>,
        #[cfg(feature = "goldilocks")]
        recognize_poseidon2::<p3_goldilocks::Goldilocks, p3_goldilocks::Poseidon2Goldilocks<12>, 12, 8, 4, 7>,
        #[cfg(feature = "bytes")]
        serializing::recognize,
    ];
    let request = Request { cpu: engine.on_cpu(), challenger, trees, bits };
    known_types.iter().find_map(|recognize| recognize(&request))
}

#[cfg(test)]
#[cfg(all(feature = "goldilocks", feature = "keccak", feature = "blake3", feature = "sha256"))]
mod tests {
    use hashmill::device::testing;
    use hashmill::stark::{ExtensionField, FieldConfig};
    use p3_challenger::{
        CanSampleBits, GrindingChallenger, SerializingChallenger32, SerializingChallenger64,
    };
    use p3_field::PrimeCharacteristicRing;
    use p3_goldilocks::Goldilocks;
    use rand::SeedableRng;

    use super::*;

    const BITS: usize = 9;

    fn recognize(challenger: &dyn Any) -> Challenge {
        recognize_challenger(&Engine::cpu_only(), challenger, TreeHash(Instance::Risc0.into()), BITS)
    }

    /// After each of several observations, every device finds the witness that a serial search does.
    fn check_witnesses<C: GrindingChallenger<Witness: PrimeField64> + Clone + 'static>(mut challenger: C) {
        let engines: Vec<_> =
            testing::devices().iter().map(|id| Engine::on(&id.to_string()).unwrap()).collect();
        for step in 0..5 {
            challenger.observe(C::Witness::from_u8(step));
            let passes =
                |&witness: &u64| challenger.clone().check_witness(BITS, C::Witness::from_u64(witness));
            let (expected, challenge) = ((0..).find(passes), recognize(&challenger).unwrap());
            for engine in &engines {
                let prover = engine.prover(FieldConfig::new(ExtensionField::BABY_BEAR_QUARTIC));
                let found = prover
                    .adopt_device(&engine.devices()[0])
                    .run_session(0, |session| session.grind(&*challenge));
                assert_eq!(found, Ok(expected), "{}", std::any::type_name::<C>());
            }
        }
    }

    #[test]
    fn serializing_challengers_grind_on_devices() {
        check_witnesses(SerializingChallenger32::<BabyBear, _>::from_hasher(
            vec![1],
            p3_keccak::Keccak256Hash,
        ));
        check_witnesses(SerializingChallenger32::<KoalaBear, _>::from_hasher(Vec::new(), p3_sha256::Sha256));
        check_witnesses(SerializingChallenger64::<Goldilocks, _>::from_hasher(Vec::new(), p3_blake3::Blake3));
    }

    #[test]
    fn duplex_challengers_grind_on_devices() {
        let mut rng = rand::rngs::StdRng::seed_from_u64(1);
        check_witnesses(DuplexChallenger::<Goldilocks, _, 8, 4>::new(
            p3_goldilocks::default_goldilocks_poseidon2_8(),
        ));
        check_witnesses(DuplexChallenger::<Goldilocks, _, 12, 8>::new(
            crate::Poseidon2Goldilocks::<12>::new_from_rng_128(&mut rng),
        ));
        check_witnesses(DuplexChallenger::<KoalaBear, _, 16, 8>::new(
            crate::Poseidon2KoalaBear::<16>::new_from_rng_128(&mut rng),
        ));
    }

    #[test]
    fn challenger_with_pending_output_is_left_to_cpu() {
        let mut challenger = SerializingChallenger32::<BabyBear, _>::from_hasher(vec![1], p3_blake3::Blake3);
        challenger.sample_bits(1);
        assert!(recognize(&challenger).is_none());
    }
}
