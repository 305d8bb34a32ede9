//! Plonky3's STARK provers on a GPU, with the same proofs.
//!
//! Each item has the type parameters and the arguments of its namesake in Plonky3 0.8. So a prover changes
//! its imports, and a verifier changes nothing.
//!
//! | Item | Replaces that of | Moves to the GPU |
//! |---|---|---|
//! | [`prove`], [`prove_with_preprocessed`] | `p3_uni_stark` | Everything but the transcript |
//! | [`prove_batch`] | `p3_batch_stark` | The same, with the columns of LogUp |
//! | [`TwoAdicFriPcs`] | `p3_fri` | LDEs, trees, openings and FRI |
//! | [`HidingFriPcs`] | `p3_fri` | Under this crate's provers, the same with all masks and salts |
//! | [`MerkleTreeMmcs`], [`MerkleTreeHidingMmcs`] | `p3_merkle_tree` | Hashing |
//! | [`Dft`] | `p3_dft`, where it is `Radix2DitParallel` | Transforms |
//!
//! A [`ProvingKey`] prepares an AIR ahead of its proofs, takes a [`PinnedTrace`], and returns a [`ProofReport`].
//!
//! The example `prove` shows a whole configuration. The smallest change is the `Mmcs` alone:
//!
//! ```
//! use hashmill_plonky3::MerkleTreeMmcs; // was: use p3_merkle_tree::MerkleTreeMmcs;
//! use p3_baby_bear::{BabyBear, default_babybear_poseidon2_16};
//! use p3_commit::Mmcs;
//! use p3_field::Field;
//! use p3_matrix::{Matrix, dense::RowMajorMatrix};
//! use p3_symmetric::{PaddingFreeSponge, TruncatedPermutation};
//!
//! type Packing = <BabyBear as Field>::Packing;
//! let hash = PaddingFreeSponge::<_, 16, 8, 8>::new(default_babybear_poseidon2_16());
//! let compress = TruncatedPermutation::<_, 2, 8, 16>::new(default_babybear_poseidon2_16());
//! let mmcs = MerkleTreeMmcs::<Packing, Packing, _, _, 2, 8>::new(hash, compress, 0);
//! assert!(mmcs.instance().is_some());
//!
//! let matrix = RowMajorMatrix::new((0..32 * 5).map(BabyBear::new).collect(), 5);
//! let dimensions = [matrix.dimensions()];
//! let (commitment, data) = mmcs.commit_matrix(matrix);
//! let opening = mmcs.open_batch(17, &data);
//! assert!(mmcs.verify_batch(&commitment, &dimensions, 17, (&opening).into()).is_ok());
//! ```

mod batch;
mod bounds;
mod cap;
mod challenger;
mod check;
mod convert;
mod dft;
mod discard;
mod driver;
mod engine;
mod error;
mod failure;
mod field;
mod gpu_pcs;
mod grinder;
mod hiding_data;
mod hiding_mmcs;
mod hiding_pcs;
mod key;
mod lookup;
mod lowering_cache;
mod masks;
mod mmcs;
mod opening;
mod pcs;
mod pcs_data;
mod permutation;
mod prover_data;
mod recognition;
mod report;
mod rows;
mod scheme;
mod stages;

mod table;
mod trace;
mod tree_hash;
mod uni;
mod workload;

pub use batch::{prove_batch, prove_batch_with_report};
pub use bounds::{BatchAir, BatchConfig, DebugAir, ProverConfig, UniAir};
pub use convert::ConvertProof;
pub use dft::Dft;
/// The error of [`HidingFriPcs`], which has each variant of its namesake in Plonky3.
pub use error::ProverError as HidingFriProverError;
pub use error::{KeyError, ProverError, Unsupported};
pub use hashmill;
pub use hiding_data::HidingPcsData;
pub use hiding_mmcs::MerkleTreeHidingMmcs;
pub use hiding_pcs::HidingFriPcs;
pub use key::ProvingKey;
#[cfg(feature = "testing")]
pub use masks::{MaskHook, MaskKind};
pub use mmcs::{GpuMmcs, MerkleTreeMmcs};
/// Plonky3's own, which commits through the PCS and so leaves the columns on the GPU.
pub use p3_uni_stark::setup_preprocessed;
pub use pcs::TwoAdicFriPcs;
pub use pcs_data::PcsData;
pub use permutation::{
    Poseidon2, Poseidon2BabyBear, Poseidon2KoalaBear, RoundConstants, default_babybear_poseidon2_16,
    default_babybear_poseidon2_24, default_babybear_poseidon2_32, default_koalabear_poseidon2_16,
    default_koalabear_poseidon2_24, default_koalabear_poseidon2_32,
};
#[cfg(feature = "goldilocks")]
pub use permutation::{
    Poseidon2Goldilocks, default_goldilocks_poseidon2_8, default_goldilocks_poseidon2_12,
    default_goldilocks_poseidon2_16,
};
pub use prover_data::ProverData;
pub use report::{FallbackReason, ProofReport, Stage};
pub use trace::{PinnedTrace, Trace};
pub use tree_hash::TreeHash;
pub use uni::{prove, prove_resident, prove_with_preprocessed};
pub use workload::proof_memory;

/// Runs the Rust examples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/plonky3.md")]
struct Manual;
