//! Names for the bounds of the provers, for generic callers.

use p3_air::Air;
use p3_air::symbolic::SymbolicAirBuilder;
use p3_batch_stark::folder::{ProverConstraintFolderWithLookups, VerifierConstraintFolderWithLookups};
use p3_challenger::GrindingChallenger;
use p3_commit::Pcs;
use p3_field::{ExtensionField, Field};
use p3_lookup::InteractionSymbolicBuilder;
use p3_uni_stark::{QuotientAir, StarkGenericConfig, Val, VerifierConstraintFolder};

/// A configuration that Plonky3's provers take, with any PCS. It adds nothing to their bounds.
pub trait ProverConfig: StarkGenericConfig<Challenger: GrindingChallenger<Witness = Val<Self>>> {}
impl<SC: StarkGenericConfig> ProverConfig for SC where SC::Challenger: GrindingChallenger<Witness = Val<SC>> {}

/// A configuration that `p3_batch_stark::prove_batch` takes, with any PCS. It adds nothing to its bounds.
pub trait BatchConfig:
    ProverConfig<
    Pcs: Sync
             + Pcs<
        Self::Challenge,
        Self::Challenger,
        Domain: Send + Sync,
        ProverData: Sync,
        Commitment: Sync,
        ProverError: Send,
    >,
>
{
}
impl<SC: ProverConfig> BatchConfig for SC where
    SC::Pcs: Sync
        + Pcs<
            SC::Challenge,
            SC::Challenger,
            Domain: Send + Sync,
            ProverData: Sync,
            Commitment: Sync,
            ProverError: Send,
        >
{
}

/// An AIR that Plonky3's provers can check row by row over the extension `EF`, as they do in a debug build.
#[cfg(debug_assertions)]
pub trait DebugAir<F: Field, EF: ExtensionField<F>>:
    for<'a> Air<p3_air::DebugConstraintBuilder<'a, F, EF>>
{
}
#[cfg(debug_assertions)]
impl<F: Field, EF: ExtensionField<F>, A> DebugAir<F, EF> for A where
    A: for<'a> Air<p3_air::DebugConstraintBuilder<'a, F, EF>>
{
}

/// Any type, since Plonky3's provers check rows only in a debug build.
#[cfg(not(debug_assertions))]
pub trait DebugAir<F: Field, EF: ExtensionField<F>> {}
#[cfg(not(debug_assertions))]
impl<F: Field, EF: ExtensionField<F>, A> DebugAir<F, EF> for A {}

/// An AIR that `p3_uni_stark` can prove and verify, and that can be evaluated symbolically over the configuration's
/// own extension. An AIR that is implemented for every `AirBuilder` or `ExtensionBuilder` is one.
pub trait UniAir<SC: StarkGenericConfig>:
    QuotientAir<SC>
    + DebugAir<Val<SC>, Val<SC>>
    + Air<SymbolicAirBuilder<Val<SC>, SC::Challenge>>
    + for<'a> Air<VerifierConstraintFolder<'a, SC>>
{
}
impl<SC: StarkGenericConfig, A> UniAir<SC> for A where
    A: QuotientAir<SC>
        + DebugAir<Val<SC>, Val<SC>>
        + Air<SymbolicAirBuilder<Val<SC>, SC::Challenge>>
        + for<'a> Air<VerifierConstraintFolder<'a, SC>>
{
}

/// An AIR that `p3_batch_stark` can prove and verify.
pub trait BatchAir<SC: StarkGenericConfig>:
    DebugAir<Val<SC>, SC::Challenge>
    + Air<InteractionSymbolicBuilder<Val<SC>, SC::Challenge>>
    + for<'a> Air<ProverConstraintFolderWithLookups<'a, SC>>
    + for<'a> Air<VerifierConstraintFolderWithLookups<'a, SC>>
    + Clone
{
}
impl<SC: StarkGenericConfig, A> BatchAir<SC> for A where
    A: DebugAir<Val<SC>, SC::Challenge>
        + Air<InteractionSymbolicBuilder<Val<SC>, SC::Challenge>>
        + for<'a> Air<ProverConstraintFolderWithLookups<'a, SC>>
        + for<'a> Air<VerifierConstraintFolderWithLookups<'a, SC>>
        + Clone
{
}
