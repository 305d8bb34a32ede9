//! Configurations in pairs, and finding out who made a proof.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock, Once};

use hashmill::Engine;
use hashmill::device::testing;
use hashmill_plonky3::{ProverError, RoundConstants};
use p3_baby_bear::{BabyBear, Poseidon2BabyBear, default_babybear_poseidon2_16};
use p3_field::extension::{BinomialExtensionField, QuinticTrinomialExtensionField};
use p3_fri::FriParameters;
use p3_koala_bear::{
    KoalaBear, Poseidon2KoalaBear, default_koalabear_poseidon2_16, default_koalabear_poseidon2_24,
};
use p3_poseidon2::ExternalLayerConstants;
use p3_uni_stark::ProvingError;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tracing::span::{Attributes, Id};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

/// An engine on each device but the CPU.
pub static ENGINES: LazyLock<Vec<Arc<Engine>>> = LazyLock::new(|| create_engines().collect());

pub fn create_engines() -> impl Iterator<Item = Arc<Engine>> {
    testing::devices().iter().map(|id| Arc::new(Engine::on(&id.to_string()).unwrap()))
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub fri: FriParameters<()>,
    /// Of the committed matrices' trees, and of FRI's.
    pub cap_heights: [usize; 2],
    /// Of the grinding before the lookups' challenges and before zeta.
    pub bits: usize,
}

impl Settings {
    /// Settings that Plonky3 accepts for traces of at least `2^log_rows` rows.
    pub fn random(seed: u64, log_rows: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let fri = FriParameters {
            log_blowup: random.usize(1..=2),
            log_final_poly_len: random.usize(..log_rows.clamp(1, 4)),
            max_log_arity: random.usize(1..=3),
            num_queries: random.usize(20..40),
            batch_proof_of_work_bits: random.usize(..3),
            commit_proof_of_work_bits: random.usize(..2) * 7,
            query_proof_of_work_bits: random.usize(..2) * 10,
            mmcs: (),
        };
        Self {
            fri,
            cap_heights: [random.usize(..5).min(log_rows + 1), random.usize(..5)],
            bits: random.usize(..2) * 8,
        }
    }

    pub fn fri<M>(&self, mmcs: M) -> FriParameters<M> {
        FriParameters {
            log_blowup: self.fri.log_blowup,
            log_final_poly_len: self.fri.log_final_poly_len,
            max_log_arity: self.fri.max_log_arity,
            num_queries: self.fri.num_queries,
            batch_proof_of_work_bits: self.fri.batch_proof_of_work_bits,
            commit_proof_of_work_bits: self.fri.commit_proof_of_work_bits,
            query_proof_of_work_bits: self.fri.query_proof_of_work_bits,
            mmcs,
        }
    }
}

/// Plonky3's configuration and ours, which differ in their imports alone. The module around it names the types, and
/// has `create_hashes` and `create_challenger`.
macro_rules! configurations {
    ($constants:expr) => {
        use p3_commit::ExtensionMmcs;
        use p3_uni_stark::StarkConfig;

        use super::*;

        type Dft = p3_dft::Radix2Dit<Val>;
        type UpstreamMmcs = p3_merkle_tree::MerkleTreeMmcs<Val, DigestWord, Hash, Compress, 2, DIGEST_WORDS>;
        pub type Mmcs = hashmill_plonky3::MerkleTreeMmcs<Val, DigestWord, Hash, Compress, 2, DIGEST_WORDS>;
        type UpstreamPcs =
            p3_fri::TwoAdicFriPcs<Val, Dft, UpstreamMmcs, ExtensionMmcs<Val, Challenge, UpstreamMmcs>>;
        pub type Pcs = hashmill_plonky3::TwoAdicFriPcs<Val, Dft, Mmcs, ExtensionMmcs<Val, Challenge, Mmcs>>;
        pub type Upstream = StarkConfig<UpstreamPcs, Challenge, Challenger>;
        pub type Ours = StarkConfig<Pcs, Challenge, Challenger>;

        pub fn upstream(settings: &Settings) -> Upstream {
            let [input, fri] = settings.cap_heights.map(|cap_height| {
                let (hash, compress) = create_hashes();
                UpstreamMmcs::new(hash, compress, cap_height)
            });
            let pcs = UpstreamPcs::new(Dft::default(), input, settings.fri(ExtensionMmcs::new(fri)));
            Upstream::new(pcs, create_challenger())
                .with_ood_proof_of_work_bits(settings.bits)
                .with_lookup_proof_of_work_bits(settings.bits)
        }

        pub fn ours(settings: &Settings, engine: &Arc<Engine>) -> Ours {
            let [input, fri] = settings.cap_heights.map(|cap_height| {
                let (hash, compress) = create_hashes();
                Mmcs::with_round_constants(hash, compress, cap_height, $constants).with_engine(engine.clone())
            });
            let pcs = Pcs::new(Dft::default(), input, settings.fri(ExtensionMmcs::new(fri)));
            Ours::new(pcs, create_challenger())
                .with_ood_proof_of_work_bits(settings.bits)
                .with_lookup_proof_of_work_bits(settings.bits)
        }

        /// The same pair for zero-knowledge proofs. Each generator's seed is the index of its `MaskKind`.
        #[allow(dead_code, reason = "not every configuration is tested with masks")]
        pub mod hiding {
            use super::*;

            type UpstreamMmcs = p3_merkle_tree::MerkleTreeHidingMmcs<
                Val,
                DigestWord,
                Hash,
                Compress,
                StdRng,
                2,
                DIGEST_WORDS,
                4,
            >;
            pub type Mmcs = hashmill_plonky3::MerkleTreeHidingMmcs<
                Val,
                DigestWord,
                Hash,
                Compress,
                StdRng,
                2,
                DIGEST_WORDS,
                4,
            >;
            type UpstreamPcs = p3_fri::HidingFriPcs<
                Val,
                Dft,
                UpstreamMmcs,
                ExtensionMmcs<Val, Challenge, UpstreamMmcs>,
                StdRng,
            >;
            type Pcs =
                hashmill_plonky3::HidingFriPcs<Val, Dft, Mmcs, ExtensionMmcs<Val, Challenge, Mmcs>, StdRng>;
            pub type Upstream = StarkConfig<UpstreamPcs, Challenge, Challenger>;
            pub type Ours = StarkConfig<Pcs, Challenge, Challenger>;

            const RANDOM_COLUMNS: usize = 5;

            pub fn create_upstream(settings: &Settings) -> Upstream {
                let [input, fri] = [1, 2].map(|seed| {
                    let (hash, compress) = create_hashes();
                    UpstreamMmcs::new(
                        hash,
                        compress,
                        settings.cap_heights[seed - 1],
                        StdRng::seed_from_u64(seed as u64),
                    )
                });
                let (fri, rng) = (settings.fri(ExtensionMmcs::new(fri)), StdRng::seed_from_u64(0));
                let pcs = UpstreamPcs::new(Dft::default(), input, fri, RANDOM_COLUMNS, rng);
                Upstream::new(pcs, create_challenger()).with_ood_proof_of_work_bits(settings.bits)
            }

            pub fn create_pcs(settings: &Settings, engine: &Arc<Engine>, random_columns: usize) -> Pcs {
                let [input, fri] = [1, 2].map(|seed| {
                    let ((hash, compress), rng) = (create_hashes(), StdRng::seed_from_u64(seed as u64));
                    Mmcs::new(hash, compress, settings.cap_heights[seed - 1], rng).with_engine(engine.clone())
                });
                let (fri, rng) = (settings.fri(ExtensionMmcs::new(fri)), StdRng::seed_from_u64(0));
                Pcs::new(Dft::default(), input, fri, random_columns, rng)
            }

            pub fn create_ours(
                settings: &Settings,
                engine: &Arc<Engine>,
                configure: impl FnOnce(Pcs) -> Pcs,
            ) -> Ours {
                let pcs = configure(create_pcs(settings, engine, RANDOM_COLUMNS));
                Ours::new(pcs, create_challenger()).with_ood_proof_of_work_bits(settings.bits)
            }
        }
    };
}

macro_rules! poseidon2_configurations {
    ($name:ident, $field:ty, $challenge:ty, $wide:ty, $width:literal, $rate:literal, $sponge:expr, $narrow:ty, $nodes:expr, $constants:expr) => {
        pub mod $name {
            pub type Val = $field;
            pub type Challenge = $challenge;
            pub type Challenger = p3_challenger::DuplexChallenger<Val, $wide, $width, $rate>;
            pub type Hash = p3_symmetric::PaddingFreeSponge<$wide, $width, $rate, 8>;
            pub type Compress = p3_symmetric::TruncatedPermutation<$narrow, 2, 8, 16>;
            type DigestWord = Val;
            const DIGEST_WORDS: usize = 8;

            pub fn create_hashes() -> (Hash, Compress) {
                (Hash::new($sponge), Compress::new($nodes))
            }

            pub fn create_challenger() -> Challenger {
                Challenger::new($sponge)
            }

            configurations!($constants);
        }
    };
}

macro_rules! byte_configurations {
    ($name:ident, $field:ty, $challenge:ty, $challenger:ident($bytes:path), [$word:ty; $len:literal], $hash:ty = $rows:expr, $compress:ty = $nodes:expr) => {
        pub mod $name {
            pub type Val = $field;
            pub type Challenge = $challenge;
            pub type Challenger =
                p3_challenger::$challenger<Val, p3_challenger::HashChallenger<u8, $bytes, 32>>;
            pub type Hash = p3_symmetric::SerializingHasher<$hash>;
            pub type Compress = $compress;
            type DigestWord = $word;
            const DIGEST_WORDS: usize = $len;

            fn create_hashes() -> (Hash, Compress) {
                (Hash::new($rows), $nodes)
            }

            fn create_challenger() -> Challenger {
                Challenger::from_hasher(Vec::new(), $bytes)
            }

            configurations!(&[]);
        }
    };
}

type KeccakSponge = p3_symmetric::PaddingFreeSponge<p3_keccak::KeccakF, 25, 17, 4>;

macro_rules! keccak_configurations {
    ($name:ident, $field:ty, $challenge:ty, $challenger:ident) => {
        byte_configurations!(
            $name, $field, $challenge, $challenger(p3_keccak::Keccak256Hash), [u64; 4],
            KeccakSponge = KeccakSponge::new(p3_keccak::KeccakF),
            p3_symmetric::CompressionFunctionFromHasher<KeccakSponge, 2, 4> = Compress::new(KeccakSponge::new(p3_keccak::KeccakF))
        );
    };
}

byte_configurations!(
    koala_blake3, KoalaBear, BinomialExtensionField<Val, 4>, SerializingChallenger32(p3_blake3::Blake3), [u8; 32],
    p3_blake3::Blake3 = p3_blake3::Blake3,
    p3_symmetric::CompressionFunctionFromHasher<p3_blake3::Blake3, 2, 32> = Compress::new(p3_blake3::Blake3)
);
byte_configurations!(
    baby_sha256, BabyBear, BinomialExtensionField<Val, 4>, SerializingChallenger32(p3_sha256::Sha256), [u8; 32],
    p3_sha256::Sha256 = p3_sha256::Sha256,
    p3_sha256::Sha256Compress = p3_sha256::Sha256Compress
);

/// Its round constants are random, and are passed to nothing.
pub mod goldilocks_poseidon2 {
    pub type Val = p3_goldilocks::Goldilocks;
    pub type Challenge = BinomialExtensionField<Val, 2>;
    type Permutation = hashmill_plonky3::Poseidon2Goldilocks<8>;
    pub type Challenger = p3_challenger::DuplexChallenger<Val, Permutation, 8, 4>;
    pub type Hash = p3_symmetric::PaddingFreeSponge<Permutation, 8, 4, 4>;
    pub type Compress = p3_symmetric::TruncatedPermutation<Permutation, 2, 4, 8>;
    type DigestWord = Val;
    const DIGEST_WORDS: usize = 4;

    fn create_permutation() -> Permutation {
        Permutation::new_from_rng_128(&mut StdRng::seed_from_u64(8))
    }

    fn create_hashes() -> (Hash, Compress) {
        (Hash::new(create_permutation()), Compress::new(create_permutation()))
    }

    fn create_challenger() -> Challenger {
        Challenger::new(create_permutation())
    }

    configurations!(&[]);
}

poseidon2_configurations!(
    koala,
    KoalaBear,
    BinomialExtensionField<Val, 4>,
    Poseidon2KoalaBear<24>,
    24,
    16,
    default_koalabear_poseidon2_24(),
    Poseidon2KoalaBear<16>,
    default_koalabear_poseidon2_16(),
    &[]
);
poseidon2_configurations!(
    baby,
    BabyBear,
    BinomialExtensionField<Val, 4>,
    Poseidon2BabyBear<16>,
    16,
    8,
    default_babybear_poseidon2_16(),
    Poseidon2BabyBear<16>,
    default_babybear_poseidon2_16(),
    &[]
);
// Its sponge and its compression each have constants of their own, and neither has the usual rounds.
poseidon2_configurations!(
    baby_quintic,
    BabyBear,
    BinomialExtensionField<Val, 5>,
    Poseidon2BabyBear<24>,
    24,
    16,
    Poseidon2BabyBear::new(own_constants(22).0, own_constants::<24>(22).1),
    Poseidon2BabyBear<16>,
    Poseidon2BabyBear::new(own_constants(3).0, own_constants::<16>(3).1),
    &[given::<16>(3), given::<24>(22)]
);
keccak_configurations!(
    koala_quintic,
    KoalaBear,
    QuinticTrinomialExtensionField<Val>,
    SerializingChallenger32
);
keccak_configurations!(goldilocks, p3_goldilocks::Goldilocks, BinomialExtensionField<Val, 2>, SerializingChallenger64);

fn own_constants<const WIDTH: usize>(
    partial_rounds: usize,
) -> (ExternalLayerConstants<BabyBear, WIDTH>, Vec<BabyBear>) {
    let mut random = StdRng::seed_from_u64(partial_rounds as u64);
    let external = ExternalLayerConstants::new_from_rng(8, &mut random);
    (external, (0..partial_rounds).map(|_| random.random()).collect())
}

fn given<const WIDTH: usize>(partial_rounds: usize) -> RoundConstants {
    let (external, internal) = own_constants::<WIDTH>(partial_rounds);
    RoundConstants::new(&external, &internal)
}

/// On one thread Plonky3's grinding finds the smallest witness, as ours always does.
pub fn run_on_one_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(work)
}

pub fn serialize(proof: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(proof).unwrap()
}

/// Which parts of a proof Plonky3's own code made.
#[derive(Debug, PartialEq, Eq)]
pub enum Fallback {
    None,
    Quotient,
    All,
}

thread_local!(static SPANS: RefCell<Vec<&'static str>> = RefCell::default());

struct Recorder;

impl<S: tracing::Subscriber> Layer<S> for Recorder {
    fn on_new_span(&self, attributes: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        SPANS.with_borrow_mut(|spans| spans.push(attributes.metadata().target()));
    }

    #[allow(clippy::print_stderr, reason = "a failed test shows why the GPU was given up")]
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        if *event.metadata().level() <= tracing::Level::WARN {
            eprintln!("{event:?}");
        }
    }
}

/// The error of a proof that must fail.
pub fn get_error<T>(result: Result<T, ProvingError<ProverError>>) -> ProverError {
    let ProvingError::Pcs { source, .. } = result.err().expect("the proof must fail");
    source
}

/// The result of `prove`, and who made it. A fallback gives the right proof too, so tests must look.
pub fn observe_fallback<T>(prove: impl FnOnce() -> T) -> (T, Fallback) {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| tracing_subscriber::registry().with(Recorder).init());
    SPANS.take();
    let (result, spans) = (prove(), SPANS.take());
    let fallback = match ["p3_fri::prover", "p3_uni_stark::prover", "p3_batch_stark::prover"]
        .map(|target| spans.contains(&target))
    {
        [true, ..] => Fallback::All,
        [false, false, false] => Fallback::None,
        _ => Fallback::Quotient,
    };
    (result, fallback)
}
