//! Moving a proof between configurations that differ only in whose `Mmcs` and PCS they name.

use p3_batch_stark::{BatchProof, PcsProof};
use p3_commit::{Mmcs, OpenedValues, Pcs};
use p3_field::Field;
use p3_fri::{BatchMultiOpening, CommitPhaseMultiStep, FriProof};
use p3_uni_stark::{Com, Domain, Proof, StarkGenericConfig};

/// Converts a proof of this crate's configuration to the type of Plonky3's, or the reverse. No element is copied.
pub trait ConvertProof<Target> {
    /// The same proof as a `Target`.
    fn convert_proof(self) -> Target;
}

impl<A, B> ConvertProof<Proof<B>> for Proof<A>
where
    A: StarkGenericConfig,
    B: StarkGenericConfig<Challenge = A::Challenge>,
    B::Pcs: Pcs<A::Challenge, B::Challenger, Commitment = Com<A>, Domain = Domain<A>>,
    PcsProof<A>: ConvertProof<PcsProof<B>>,
{
    fn convert_proof(self) -> Proof<B> {
        let Self { commitments, opened_values, opening_proof, degree_bits, ood_pow_witness } = self;
        let opening_proof = opening_proof.convert_proof();
        Proof { commitments, opened_values, opening_proof, degree_bits, ood_pow_witness }
    }
}

impl<A, B> ConvertProof<BatchProof<B>> for BatchProof<A>
where
    A: StarkGenericConfig,
    B: StarkGenericConfig<Challenge = A::Challenge>,
    B::Pcs: Pcs<A::Challenge, B::Challenger, Commitment = Com<A>, Domain = Domain<A>>,
    PcsProof<A>: ConvertProof<PcsProof<B>>,
{
    fn convert_proof(self) -> BatchProof<B> {
        BatchProof {
            commitments: self.commitments,
            opened_values: self.opened_values,
            opening_proof: self.opening_proof.convert_proof(),
            lookup_terminals: self.lookup_terminals,
            degree_bits: self.degree_bits,
            lookup_pow_witness: self.lookup_pow_witness,
            ood_pow_witness: self.ood_pow_witness,
        }
    }
}

impl<F, EF, I, M, TargetI, TargetM> ConvertProof<FriProof<EF, TargetM, F, Vec<BatchMultiOpening<F, TargetI>>>>
    for FriProof<EF, M, F, Vec<BatchMultiOpening<F, I>>>
where
    F: Field,
    EF: Field,
    I: Mmcs<F>,
    M: Mmcs<EF>,
    TargetI: Mmcs<F, MultiProof = I::MultiProof>,
    TargetM: Mmcs<EF, Commitment = M::Commitment, MultiProof = M::MultiProof>,
{
    fn convert_proof(self) -> FriProof<EF, TargetM, F, Vec<BatchMultiOpening<F, TargetI>>> {
        let convert_input = |BatchMultiOpening { opened_values, opening_proof }| BatchMultiOpening {
            opened_values,
            opening_proof,
        };
        let convert_step = |CommitPhaseMultiStep { sibling_values, opening_proof }| CommitPhaseMultiStep {
            sibling_values,
            opening_proof,
        };
        FriProof {
            batch_pow_witness: self.batch_pow_witness,
            commit_phase_commits: self.commit_phase_commits,
            commit_pow_witnesses: self.commit_pow_witnesses,
            input_openings: self.input_openings.into_iter().map(convert_input).collect(),
            commit_phase_openings: self.commit_phase_openings.into_iter().map(convert_step).collect(),
            final_poly: self.final_poly,
            query_pow_witness: self.query_pow_witness,
        }
    }
}

/// The proof of a `HidingFriPcs`.
impl<EF, P: ConvertProof<Target>, Target> ConvertProof<(OpenedValues<EF>, Target)> for (OpenedValues<EF>, P) {
    fn convert_proof(self) -> (OpenedValues<EF>, Target) {
        (self.0, self.1.convert_proof())
    }
}
