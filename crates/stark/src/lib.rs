//! The stages of a STARK proof on one GPU, for any field and hash. They know no transcript and no protocol order.
//!
//! A [`Prover`] selects a [`ProverDevice`] and handles its failure. The device lends a [`ProverSession`], whose
//! methods are the stages. The caller keeps the transcript, and calls a stage with each challenge:
//!
//! | Stage | Method |
//! |---|---|
//! | LDE and Merkle tree | [`commit`](ProverSession::commit) |
//! | LogUp columns | [`compute_logup_columns`](ProverSession::compute_logup_columns) |
//! | Quotient | [`compute_quotient`](ProverSession::compute_quotient), [`add_scaled`](ProverSession::add_scaled) |
//! | Evaluation at points | [`evaluate`](ProverSession::evaluate) |
//! | Linear combination | [`combine`](ProverSession::combine) |
//! | FRI | [`commit_vector`](ProverSession::commit_vector), [`fold`](ProverSession::fold), [`interpolate`](ProverSession::interpolate) |
//! | Grinding | [`grind`](ProverSession::grind), [`grind_on_cpu`](ProverSession::grind_on_cpu) |
//! | Masks and salts | [`fill_masks`](ProverSession::fill_masks), [`write_weighted_sum`](ProverSession::write_weighted_sum) |
//! | Queries | [`open`](ProverSession::open) |
//!
//! This crate is a part of `hashmill`, which exports it as `hashmill::stark`.

mod add_scaled;
mod commitment;
mod config;
pub mod constraints;
mod device;
mod fold;
mod grind;
mod masks;
mod opening;
mod prover;
mod queries;
mod scaler;
mod self_test;
mod session;
mod traced;
mod vector;
mod weighted_sum;
mod workload;

pub use commitment::{Commitment, TreeConfig};
pub use config::FieldConfig;
pub use device::ProverDevice;
use hashmill_field::{ExtensionField, PrimeField};
use hashmill_trace::Program;
pub use masks::MaskGenerator;
pub use opening::{Claim, CombinationTerm, Evaluations};
pub use prover::{DeviceSet, Prover};
pub use queries::{Query, QueryResult};
pub use session::ProverSession;
pub use vector::DeviceVector;
pub use workload::Workload;

/// Every kernel for an extension of each degree, with the constraints of a small AIR, for tools that inspect them.
pub fn programs() -> Vec<Program> {
    fn list_programs<F: PrimeField>(extension: ExtensionField<F>) -> Vec<Program> {
        let config = FieldConfig::new(extension);
        [
            opening::programs(config),
            constraints::programs(config),
            vec![
                fold::trace_kernel(config).program(),
                add_scaled::trace_kernel(config).program(),
                weighted_sum::trace_kernel(config).program(),
                masks::trace_kernel(config.field()).program(),
            ],
        ]
        .concat()
    }
    let monty31 = [ExtensionField::BABY_BEAR_QUARTIC, ExtensionField::KOALA_BEAR_QUINTIC];
    monty31
        .into_iter()
        .flat_map(list_programs)
        .chain(list_programs(ExtensionField::GOLDILOCKS_QUADRATIC))
        .collect()
}
