//! What the driver needs of this crate's PCS, and finding out whether a configuration has that PCS.
//!
//! `prove` has Plonky3's own bounds on the configuration, so that it takes any PCS and generic callers need no new
//! bound. Stable Rust cannot specialise on a type, and `Any` needs `'static`. So the caller leaves a request in a
//! thread-local cell and calls a pure method of Plonky3's trait, in which this crate's PCS fills in the request.

use std::any::TypeId;
use std::cell::Cell;

use hashmill::Result;
use hashmill::merkle::Digest;
use hashmill::stark::{Commitment, ProverDevice, ProverSession};
use p3_commit::{OpenedValues, Pcs, UnivariateStarkPcs};
use p3_field::ExtensionField;
use p3_uni_stark::{PcsProverError, StarkGenericConfig};

use crate::error::{ProverError, ProverResult, Unsupported};
use crate::field::KernelField;
use crate::grinder::Grinder;
use crate::opening::Round;
use crate::report::StageTimer;
use crate::scheme::Scheme;

/// A transcript that runs over a [`Grinder`].
pub(crate) type Transcript<'a, C, K> = &'a mut dyn FnMut(&mut Grinder<'_, C, K>) -> Result<()>;

/// What the proof of a statement reveals of its traces.
pub(crate) struct Disclosure {
    /// Each table's height, and the most points at which one of its matrices is opened.
    pub tables: Vec<(usize, usize)>,
    /// A bus that several tables use, whose LogUp terminals then depend on the witness.
    pub shared_bus: Option<String>,
}

/// The stages of the PCS `P` inside a session. Only `P` itself implements it.
pub(crate) trait GpuPcs<P: Pcs<EF, C>, EF: ExtensionField<p3_commit::Val<P::Domain>>, C, K: KernelField> {
    /// Fails if the PCS is meant to hide the traces, and would not.
    fn validate_disclosure(&self, _disclosure: &Disclosure) -> ProverResult<()> {
        Ok(())
    }

    /// What a session needs to know, or why this configuration is left to the CPU. That is an error if the engine
    /// requires a device.
    fn get_scheme(&self) -> ProverResult<std::result::Result<Scheme<K>, Unsupported>>;

    /// The commitment with these digests.
    fn convert_cap(&self, digests: &[Digest]) -> P::Commitment;

    /// The commitment of `data` on `device`, whose `session` this is. It is computed again if it is elsewhere.
    fn load_commitment(
        &self,
        device: &ProverDevice<K>,
        session: ProverSession<'_, K>,
        scheme: &Scheme<K>,
        data: &P::ProverData,
    ) -> Result<Commitment<K>>;

    /// Runs `transcript` over a clone of `challenger` that grinds in `session`.
    fn run_transcript(
        &self,
        session: ProverSession<'_, K>,
        scheme: &Scheme<K>,
        challenger: &C,
        transcript: Transcript<'_, C, K>,
    ) -> Result<()>;

    /// As `open`, in `session`, for LDEs that were all computed in sessions. With the `rounds` comes the index of the
    /// preprocessed one.
    fn open_in_session(
        &self,
        session: ProverSession<'_, K>,
        scheme: &Scheme<K>,
        rounds: (&[Round<K, EF>], Option<usize>),
        timer: &StageTimer,
        challenger: &mut C,
    ) -> Result<(OpenedValues<EF>, P::Proof)>;

    /// The identity, for a caller to whom the two types differ.
    fn wrap_error(&self, error: ProverError) -> P::ProverError;

    /// The inverse of [`wrap_error`](Self::wrap_error).
    fn unwrap_error(&self, error: P::ProverError) -> ProverError;
}

/// The [`GpuPcs`] of the configuration `SC`.
pub(crate) type DynPcs<'a, SC, K> = dyn GpuPcs<
        <SC as StarkGenericConfig>::Pcs,
        <SC as StarkGenericConfig>::Challenge,
        <SC as StarkGenericConfig>::Challenger,
        K,
    > + 'a;

/// Converts a PCS to its trait object.
type Upcast<P, EF, C, K> = for<'a> fn(&'a P) -> &'a (dyn GpuPcs<P, EF, C, K> + 'a);

#[derive(Clone, Copy)]
enum Exchange {
    Idle,
    /// A caller asks for the [`Upcast`] of this type.
    Request(TypeId),
    Response(*const ()),
}

thread_local!(static EXCHANGE: Cell<Exchange> = const { Cell::new(Exchange::Idle) });

/// Whether the PCS of `SC` can be this crate's. Where it is not, the driver is never compiled for `SC`.
pub(crate) const fn may_be_gpu_pcs<SC: StarkGenericConfig>() -> bool {
    size_of::<PcsProverError<SC>>() == size_of::<ProverError>()
}

/// Answers [`find_gpu_pcs`], if it is asking for these types. A PCS calls it in `log_max_trace_height`.
pub(crate) fn answer_request<P, EF, C, K>()
where
    P: Pcs<EF, C> + GpuPcs<P, EF, C, K>,
    EF: ExtensionField<p3_commit::Val<P::Domain>>,
    K: KernelField,
{
    if matches!(EXCHANGE.get(), Exchange::Request(id) if id == typeid::of::<(P, EF, C, K)>()) {
        let upcast: Upcast<P, EF, C, K> = |pcs| pcs;
        EXCHANGE.set(Exchange::Response(upcast as *const ()));
    }
}

/// The PCS of `config`, if it is this crate's. A type that wraps this crate's PCS is not.
#[allow(unsafe_code, reason = "a downcast of types that need not be `'static`")]
pub(crate) fn find_gpu_pcs<SC: StarkGenericConfig, K: KernelField>(
    config: &SC,
) -> Option<&DynPcs<'_, SC, K>> {
    let pcs = config.pcs();
    EXCHANGE.set(Exchange::Request(typeid::of::<(SC::Pcs, SC::Challenge, SC::Challenger, K)>()));
    pcs.log_max_trace_height();
    let Exchange::Response(pointer) = EXCHANGE.replace(Exchange::Idle) else { return None };
    // SAFETY: `answer_request` made the pointer from an `Upcast` whose type parameters equal these but for lifetimes.
    // So `SC::Pcs` is this crate's PCS, whose method made that call itself, with exactly these parameters.
    let upcast = unsafe {
        std::mem::transmute::<*const (), Upcast<SC::Pcs, SC::Challenge, SC::Challenger, K>>(pointer)
    };
    Some(upcast(pcs))
}
