//! Miden's transcript: its own challenger for one hash, and the proof's bytes that are collected beside it.

use hashmill::merkle::{ByteHash, Digest};
use hashmill::poseidon2::{GoldilocksInstance, GoldilocksPermutation};
use hashmill::stark::{BlockPowChallenge, ProverSession, TreeConfig};
use hashmill::{Error, Goldilocks, Result};
use miden_air::{StarkConfig, config};
use miden_core::Felt;
use miden_core::field::QuadFelt;
use miden_prover::HashFunction;
use p3_challenger::{CanFinalizeDigest, CanObserve, CanSample, CanSampleBits, GrindingChallenger};
use p3_field::PrimeCharacteristicRing;
use p3_symmetric::Hash;

use crate::convert::{Challenge, EXTENSION};

/// Up to this difficulty one thread of the host finishes before a GPU would answer.
const MAX_SERIAL_BITS: usize = 5;
/// The rate of Miden's Poseidon2 sponge.
const POSEIDON2_RATE: usize = 8;

type ChallengerOf<C> = <C as StarkConfig<Felt, QuadFelt>>::Challenger;

/// Miden's challenger for each hash that a device can compute.
#[derive(Clone)]
pub(crate) enum Challenger {
    Poseidon2(ChallengerOf<config::Poseidon2Config>),
    Blake3(ChallengerOf<config::Blake3Config>),
    Keccak(ChallengerOf<config::KeccakConfig>),
}

/// Evaluates `$body` with `$inner` as the variant of `$challenger`.
macro_rules! with_inner {
    ($challenger:expr, $inner:ident => $body:expr) => {
        match $challenger {
            Challenger::Poseidon2($inner) => $body,
            Challenger::Blake3($inner) => $body,
            Challenger::Keccak($inner) => $body,
        }
    };
}

impl CanObserve<Felt> for Challenger {
    fn observe(&mut self, value: Felt) {
        with_inner!(self, inner => inner.observe(value));
    }
}

impl Challenger {
    /// The challenger of `hash` after the protocol's parameters, if a device can compute that hash.
    pub fn new(hash: HashFunction) -> Option<Self> {
        let (parameters, relation) = (config::pcs_params(), config::RELATION_DIGEST);
        let mut challenger = match hash {
            HashFunction::Poseidon2 => {
                Self::Poseidon2(config::poseidon2_config(parameters, relation).challenger())
            }
            HashFunction::Blake3_256 => {
                Self::Blake3(config::blake3_256_config(parameters, relation).challenger())
            }
            HashFunction::Keccak => Self::Keccak(config::keccak_config(parameters, relation).challenger()),
            HashFunction::Rpo256 | HashFunction::Rpx256 => return None,
        };
        config::observe_protocol_params(&parameters, &mut challenger);
        Some(challenger)
    }

    /// The trees of the same configuration.
    pub fn create_trees(&self) -> TreeConfig<Goldilocks> {
        match self {
            Self::Poseidon2(_) => TreeConfig::new(GoldilocksInstance::WIDTH_12, 0),
            Self::Blake3(_) => TreeConfig::new(ByteHash::Blake3.over(Goldilocks), 0),
            Self::Keccak(_) => TreeConfig::new(ByteHash::Keccak.over(Goldilocks), 0),
        }
        .lifted()
    }

    fn observe_root(&mut self, root: Digest) {
        match self {
            Self::Poseidon2(inner) => {
                inner.observe(Hash::<Felt, _, _>::from(root.to_u64s().map(Felt::from_u64)))
            }
            Self::Blake3(inner) => inner.observe(Hash::<Felt, _, _>::from(root.to_bytes())),
            Self::Keccak(inner) => inner.observe(Hash::<Felt, _, _>::from(root.to_u64s())),
        }
    }

    fn check_witness(&mut self, bits: usize, witness: u64) -> bool {
        with_inner!(self, inner => inner.check_witness(bits, Felt::from_u64(witness)))
    }

    /// The next proof of work. The last call must have been an observation, as it is throughout Miden's protocol.
    fn create_pow_challenge(&self, bits: usize) -> Result<BlockPowChallenge<Goldilocks>> {
        let (hash, digest) = match self {
            Self::Blake3(inner) => (ByteHash::Blake3, inner.clone().finalize()),
            Self::Keccak(inner) => (ByteHash::Keccak256, inner.clone().finalize()),
            Self::Poseidon2(inner) => {
                // The pending input and the witness are padded with zeros, and their count is added to the capacity.
                let (mut state, witness_index) = (inner.sponge_state, inner.input_buffer.len());
                state[..POSEIDON2_RATE].fill(Felt::ZERO);
                state[..witness_index].copy_from_slice(&inner.input_buffer);
                state[POSEIDON2_RATE] += Felt::from_usize(witness_index + 1);
                let state = state.map(|element| element.as_canonical_u64());
                return GoldilocksPermutation::WIDTH_12.create_pow_challenge(
                    &state,
                    witness_index,
                    POSEIDON2_RATE,
                    bits,
                );
            }
        };
        Ok(hash.over(Goldilocks).create_pow_challenge(Digest::from_bytes(digest), bits))
    }
}

/// A challenger, and all that has been sent to the verifier.
pub(crate) struct Transcript {
    challenger: Challenger,
    /// Canonical values.
    elements: Vec<u64>,
    digests: Vec<Digest>,
}

impl Transcript {
    pub fn new(challenger: Challenger) -> Self {
        Self { challenger, elements: Vec::new(), digests: Vec::new() }
    }

    pub fn send_root(&mut self, root: Digest) {
        self.challenger.observe_root(root);
        self.digests.push(root);
    }

    pub fn send_elements(&mut self, words: impl IntoIterator<Item = u64>) {
        for word in words {
            self.challenger.observe(Felt::from_u64(word));
            self.elements.push(word);
        }
    }

    /// Adds openings to the proof. The challenger does not observe them.
    pub fn send_hints(&mut self, words: impl IntoIterator<Item = u64>, digests: &[Digest]) {
        self.elements.extend(words);
        self.digests.extend(digests);
    }

    pub fn sample_challenge(&mut self) -> Challenge {
        let sample = |_| with_inner!(&mut self.challenger, inner => CanSample::<Felt>::sample(inner));
        EXTENSION
            .read_words(&std::array::from_fn::<_, 2, _>(sample).map(|element| element.as_canonical_u64()))
    }

    pub fn sample_index(&mut self, bits: usize) -> usize {
        with_inner!(&mut self.challenger, inner => inner.sample_bits(bits))
    }

    /// Sends the smallest witness of so many `bits` of work.
    pub fn grind(&mut self, session: ProverSession<'_, Goldilocks>, bits: usize) -> Result<()> {
        let witness = match bits {
            ..=MAX_SERIAL_BITS => {
                (0..).find(|&candidate| self.challenger.clone().check_witness(bits, candidate))
            }
            _ => session.grind(&self.challenger.create_pow_challenge(bits)?)?,
        };
        let witness = witness.filter(|&witness| self.challenger.check_witness(bits, witness));
        let error = || Error::WrongResult { device: session.device_id(), check: "a proof of work".into() };
        self.elements.push(witness.ok_or_else(error)?);
        Ok(())
    }

    /// The bytes of Miden's `StarkProofData`, whose fields are private: three vectors, each after its 64-bit length.
    pub fn serialize_proof(&self, log_heights: &[u8]) -> Vec<u8> {
        let encode_len = |len: usize| (len as u64).to_le_bytes();
        let mut bytes =
            [&encode_len(log_heights.len()), log_heights, &encode_len(self.elements.len())].concat();
        bytes.extend(self.elements.iter().flat_map(|element| element.to_le_bytes()));
        bytes.extend(encode_len(self.digests.len()));
        bytes.extend(self.digests.iter().flat_map(|digest| digest.to_bytes()));
        bytes
    }
}
