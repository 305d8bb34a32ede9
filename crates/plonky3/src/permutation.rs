//! Plonky3's Poseidon2 permutations, which also keep their round constants.
//!
//! Sponges and compressions hide their permutation. So whoever needs its constants calls it inside
//! [`record_round_constants`], and the permutation reports them.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::Arc;

use p3_baby_bear::BabyBear;
use p3_field::PrimeField64;
use p3_koala_bear::KoalaBear;
use p3_poseidon2::{
    ExternalLayerConstants, ExternalLayerConstructor, InternalLayerConstructor, poseidon2_round_numbers_128,
};
use p3_symmetric::{CryptographicPermutation, Permutation};
use rand::distr::{Distribution, StandardUniform};
use rand::{Rng, RngExt};

/// The round constants of a Poseidon2 permutation. Plonky3's own permutations do not give theirs back. So a prover that
/// keeps those types, with other constants than the default ones, hands them to
/// [`MerkleTreeMmcs::with_round_constants`](crate::MerkleTreeMmcs::with_round_constants).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoundConstants(pub(crate) Arc<[u64]>);

impl RoundConstants {
    /// From the arguments of Plonky3's `Poseidon2::new`.
    pub fn new<F: PrimeField64, const WIDTH: usize>(
        external: &ExternalLayerConstants<F, WIDTH>,
        internal: &[F],
    ) -> Self {
        let [first, last] =
            [external.get_initial_constants(), external.get_terminal_constants()].map(<[_]>::as_flattened);
        Self(first.iter().chain(internal).chain(last).map(F::as_canonical_u64).collect())
    }
}

thread_local!(static RECORDED: RefCell<Option<Vec<RoundConstants>>> = const { RefCell::new(None) });

/// The result of `probe`, and the distinct constants of each of this module's permutations that it calls on this thread.
pub(crate) fn record_round_constants<T>(probe: impl FnOnce() -> T) -> (T, Vec<RoundConstants>) {
    RECORDED.set(Some(Vec::new()));
    (probe(), RECORDED.take().unwrap_or_default())
}

/// A permutation of Plonky3's that can be built from its round constants.
pub trait UpstreamPoseidon2<F, const WIDTH: usize> {
    /// As Plonky3's `Poseidon2::new`.
    fn from_constants(external: ExternalLayerConstants<F, WIDTH>, internal: Vec<F>) -> Self;
}

impl<F: PrimeField64, E, I, const WIDTH: usize, const D: u64> UpstreamPoseidon2<F, WIDTH>
    for p3_poseidon2::Poseidon2<F, E, I, WIDTH, D>
where
    E: ExternalLayerConstructor<F, WIDTH>,
    I: InternalLayerConstructor<F>,
{
    fn from_constants(external: ExternalLayerConstants<F, WIDTH>, internal: Vec<F>) -> Self {
        Self::new(external, internal)
    }
}

#[cfg(all(feature = "goldilocks", target_arch = "aarch64", target_feature = "neon"))]
impl<const WIDTH: usize> UpstreamPoseidon2<p3_goldilocks::Goldilocks, WIDTH>
    for p3_goldilocks::Poseidon2Goldilocks<WIDTH>
{
    fn from_constants(
        external: ExternalLayerConstants<p3_goldilocks::Goldilocks, WIDTH>,
        internal: Vec<p3_goldilocks::Goldilocks>,
    ) -> Self {
        Self::new(&external, &internal)
    }
}

/// Plonky3's permutation `P`, of `WIDTH` elements of `F` and with the S-box of degree `D`. It has the same constructors
/// and results, and its trees and proofs of work can run on a GPU whatever its round constants are.
#[derive(Clone, Debug)]
pub struct Poseidon2<F, P, const WIDTH: usize, const D: u64> {
    upstream: P,
    constants: RoundConstants,
    field: PhantomData<F>,
}

/// A replacement for [`p3_baby_bear::Poseidon2BabyBear`].
pub type Poseidon2BabyBear<const WIDTH: usize> =
    Poseidon2<BabyBear, p3_baby_bear::Poseidon2BabyBear<WIDTH>, WIDTH, 7>;
/// A replacement for [`p3_koala_bear::Poseidon2KoalaBear`].
pub type Poseidon2KoalaBear<const WIDTH: usize> =
    Poseidon2<KoalaBear, p3_koala_bear::Poseidon2KoalaBear<WIDTH>, WIDTH, 3>;
/// A replacement for [`p3_goldilocks::Poseidon2Goldilocks`].
#[cfg(feature = "goldilocks")]
pub type Poseidon2Goldilocks<const WIDTH: usize> =
    Poseidon2<p3_goldilocks::Goldilocks, p3_goldilocks::Poseidon2Goldilocks<WIDTH>, WIDTH, 7>;

impl<F: PrimeField64, P: UpstreamPoseidon2<F, WIDTH>, const WIDTH: usize, const D: u64>
    Poseidon2<F, P, WIDTH, D>
{
    /// As Plonky3's constructor.
    pub fn new(external_constants: ExternalLayerConstants<F, WIDTH>, internal_constants: Vec<F>) -> Self {
        let constants = RoundConstants::new(&external_constants, &internal_constants);
        Self {
            upstream: P::from_constants(external_constants, internal_constants),
            constants,
            field: PhantomData,
        }
    }

    /// As Plonky3's, with the same draws from `rng`: `rounds_f` full rounds, and then `rounds_p` partial ones.
    pub fn new_from_rng<R: Rng>(rounds_f: usize, rounds_p: usize, rng: &mut R) -> Self
    where
        StandardUniform: Distribution<F> + Distribution<[F; WIDTH]>,
    {
        let external = ExternalLayerConstants::new_from_rng(rounds_f, rng);
        Self::new(external, std::iter::repeat_with(|| rng.random::<F>()).take(rounds_p).collect())
    }

    /// As Plonky3's, with its numbers of rounds for 128 bits of security. Panics for a width that has none.
    pub fn new_from_rng_128<R: Rng>(rng: &mut R) -> Self
    where
        StandardUniform: Distribution<F> + Distribution<[F; WIDTH]>,
    {
        match poseidon2_round_numbers_128::<F>(WIDTH, D) {
            Ok((full, partial)) => Self::new_from_rng(full, partial, rng),
            Err(error) => panic!("{error}"),
        }
    }
}

impl<F, P, const WIDTH: usize, const D: u64> Poseidon2<F, P, WIDTH, D> {
    /// The same permutation as Plonky3's own type, for code that names that type.
    pub fn as_upstream(&self) -> &P {
        &self.upstream
    }
}

impl<T: Clone, F: Clone + Sync, P: Permutation<T>, const WIDTH: usize, const D: u64> Permutation<T>
    for Poseidon2<F, P, WIDTH, D>
{
    #[inline]
    fn permute_mut(&self, state: &mut T) {
        // A thread that is ending may have dropped the cell, and then records nothing.
        _ = RECORDED.try_with(|recorded| {
            if let Some(recorded) = &mut *recorded.borrow_mut()
                && !recorded.contains(&self.constants)
            {
                recorded.push(self.constants.clone());
            }
        });
        self.upstream.permute_mut(state);
    }
}

impl<T: Clone, F: Clone + Sync, P: CryptographicPermutation<T>, const WIDTH: usize, const D: u64>
    CryptographicPermutation<T> for Poseidon2<F, P, WIDTH, D>
{
}

/// For each of Plonky3's functions that return a default permutation, one of the same name that returns ours.
macro_rules! define_defaults {
    ($permutation:ident from $upstream:ident: $($name:ident<$width:literal>($initial:ident, $internal:ident, $terminal:ident))+) => {$(
        #[doc = concat!("A replacement for [`", stringify!($upstream), "::", stringify!($name), "`].")]
        pub fn $name() -> $permutation<$width> {
            let external = ExternalLayerConstants::new($upstream::$initial.into(), $upstream::$terminal.into());
            $permutation::new(external, $upstream::$internal.into())
        }
    )+};
}

define_defaults! {
    Poseidon2BabyBear from p3_baby_bear:
    default_babybear_poseidon2_16<16>(
        BABYBEAR_POSEIDON2_RC_16_EXTERNAL_INITIAL, BABYBEAR_POSEIDON2_RC_16_INTERNAL,
        BABYBEAR_POSEIDON2_RC_16_EXTERNAL_FINAL
    )
    default_babybear_poseidon2_24<24>(
        BABYBEAR_POSEIDON2_RC_24_EXTERNAL_INITIAL, BABYBEAR_POSEIDON2_RC_24_INTERNAL,
        BABYBEAR_POSEIDON2_RC_24_EXTERNAL_FINAL
    )
    default_babybear_poseidon2_32<32>(
        BABYBEAR_POSEIDON2_RC_32_EXTERNAL_INITIAL, BABYBEAR_POSEIDON2_RC_32_INTERNAL,
        BABYBEAR_POSEIDON2_RC_32_EXTERNAL_FINAL
    )
}
define_defaults! {
    Poseidon2KoalaBear from p3_koala_bear:
    default_koalabear_poseidon2_16<16>(
        KOALABEAR_POSEIDON2_RC_16_EXTERNAL_INITIAL, KOALABEAR_POSEIDON2_RC_16_INTERNAL,
        KOALABEAR_POSEIDON2_RC_16_EXTERNAL_FINAL
    )
    default_koalabear_poseidon2_24<24>(
        KOALABEAR_POSEIDON2_RC_24_EXTERNAL_INITIAL, KOALABEAR_POSEIDON2_RC_24_INTERNAL,
        KOALABEAR_POSEIDON2_RC_24_EXTERNAL_FINAL
    )
    default_koalabear_poseidon2_32<32>(
        KOALABEAR_POSEIDON2_RC_32_EXTERNAL_INITIAL, KOALABEAR_POSEIDON2_RC_32_INTERNAL,
        KOALABEAR_POSEIDON2_RC_32_EXTERNAL_FINAL
    )
}
#[cfg(feature = "goldilocks")]
define_defaults! {
    Poseidon2Goldilocks from p3_goldilocks:
    default_goldilocks_poseidon2_8<8>(
        GOLDILOCKS_POSEIDON2_RC_8_EXTERNAL_INITIAL, GOLDILOCKS_POSEIDON2_RC_8_INTERNAL,
        GOLDILOCKS_POSEIDON2_RC_8_EXTERNAL_FINAL
    )
    default_goldilocks_poseidon2_12<12>(
        GOLDILOCKS_POSEIDON2_RC_12_EXTERNAL_INITIAL, GOLDILOCKS_POSEIDON2_RC_12_INTERNAL,
        GOLDILOCKS_POSEIDON2_RC_12_EXTERNAL_FINAL
    )
    default_goldilocks_poseidon2_16<16>(
        GOLDILOCKS_POSEIDON2_RC_16_EXTERNAL_INITIAL, GOLDILOCKS_POSEIDON2_RC_16_INTERNAL,
        GOLDILOCKS_POSEIDON2_RC_16_EXTERNAL_FINAL
    )
}
