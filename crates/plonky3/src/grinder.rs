//! A challenger that finds the smallest proof of work, on the GPU if it recognises the hash.

use hashmill::stark::ProverSession;
use hashmill::{Error, Result};
use p3_challenger::{CanObserve, CanSample, CanSampleBits, GrindingChallenger};
use p3_field::{PrimeCharacteristicRing, PrimeField64};

use crate::challenger::recognize_challenger;
use crate::field::KernelField;
use crate::scheme::Scheme;

/// Up to this difficulty one thread of the host finishes before a GPU would answer.
const MAX_SERIAL_BITS: usize = 6;

/// Delegates every method to `inner` except `grind`. Plonky3's own would wait for rayon's global pool, which a
/// session must not do.
pub(crate) struct Grinder<'a, C, K: KernelField> {
    pub inner: &'a mut C,
    session: ProverSession<'a, K>,
    scheme: &'a Scheme<K>,
    /// [`find_witness`](Self::find_witness), whose bounds the users of the trait need not have.
    find: fn(&Self, usize) -> Result<Option<u64>>,
    /// The trait cannot return an error, so the first is kept until the transcript ends.
    error: Option<Error>,
}

impl<'a, C, K: KernelField> Grinder<'a, C, K>
where
    C: GrindingChallenger<Witness: PrimeField64> + Clone + Sync + 'static,
{
    /// Runs `transcript` over `inner`, and fails if its grinding did.
    pub fn run<T>(
        session: ProverSession<'a, K>,
        scheme: &'a Scheme<K>,
        inner: &'a mut C,
        transcript: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut grinder = Self { inner, session, scheme, find: Self::find_witness, error: None };
        let result = transcript(&mut grinder);
        grinder.error.map_or(result, Err)
    }

    fn find_witness(&self, bits: usize) -> Result<Option<u64>> {
        let (Self { session, scheme, .. }, inner) = (self, &*self.inner);
        let passes = |candidate: u64| inner.clone().check_witness(bits, C::Witness::from_u64(candidate));
        if bits <= MAX_SERIAL_BITS {
            return Ok((0..C::Witness::ORDER_U64).find(|&candidate| passes(candidate)));
        }
        let Some(challenge) = recognize_challenger(&scheme.engine, inner, scheme.tree_hash, bits) else {
            return session.grind_on_cpu(&passes);
        };
        match session.grind(&*challenge)? {
            Some(witness) if !passes(witness) => {
                Err(Error::WrongResult { device: session.device_id(), check: "a proof of work".into() })
            }
            witness => Ok(witness),
        }
    }
}

impl<C, K: KernelField> GrindingChallenger for Grinder<'_, C, K>
where
    C: GrindingChallenger,
{
    type Witness = C::Witness;

    fn grind(&mut self, bits: usize) -> C::Witness {
        let _span = tracing::debug_span!("grind").entered();
        let found = (self.find)(self, bits).unwrap_or_else(|error| {
            self.error.get_or_insert(error);
            Some(0)
        });
        let witness =
            C::Witness::from_u64(found.expect("no element of the field is a proof of this much work"));
        let passes = self.inner.check_witness(bits, witness);
        assert!(passes || self.error.is_some(), "a challenger and its clone disagree");
        witness
    }
}

impl<T, C: CanObserve<T>, K: KernelField> CanObserve<T> for Grinder<'_, C, K> {
    fn observe(&mut self, value: T) {
        self.inner.observe(value);
    }
}

impl<T, C: CanSample<T>, K: KernelField> CanSample<T> for Grinder<'_, C, K> {
    fn sample(&mut self) -> T {
        self.inner.sample()
    }
}

impl<T, C: CanSampleBits<T>, K: KernelField> CanSampleBits<T> for Grinder<'_, C, K> {
    fn sample_bits(&mut self, bits: usize) -> T {
        self.inner.sample_bits(bits)
    }
}
