//! Recognising an AIR whose constraints were lowered for an earlier proof.
//!
//! An AIR has no identity but its code, and may have parameters. So it is identified by the value of its constraints
//! at a fixed pseudorandom point, which takes a thirtieth of the time of its symbolic evaluation. Different
//! polynomials have different values there, except with negligible probability, and then the check of the proof fails.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use p3_air::BaseAir;
use p3_field::{BasedVectorSpace, PrimeCharacteristicRing, PrimeField64};
use p3_uni_stark::{StarkGenericConfig, Val};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::check::Point;
use crate::table::{LoweredAir, TableShape};

/// As many graphs as a device keeps kernels for. The least recently used is evicted.
const MAX_ENTRIES: usize = 256;
/// A graph of fewer nodes is lowered in about a tenth of a millisecond, and is not cached.
const MIN_NODES: usize = 512;

/// Everything that a [`LoweredAir`] depends on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint(Vec<u64>);

impl Fingerprint {
    /// `evaluate` accumulates the constraints of `air` and of its lookups at a point.
    pub fn compute<SC: StarkGenericConfig>(
        air: &impl BaseAir<Val<SC>>,
        shape: TableShape,
        evaluate: impl FnOnce(&Point<SC>) -> SC::Challenge,
    ) -> Self {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut draw_base = || Val::<SC>::from_u64(generator.next_u64());
        let public_values = (0..air.num_public_values()).map(|_| draw_base()).collect();
        let mut draw = |count: usize| -> Vec<_> {
            (0..count).map(|_| SC::Challenge::from_basis_coefficients_fn(|_| draw_base())).collect()
        };
        let scalars = draw(4);
        let value = evaluate(&Point {
            main: [(); 2].map(|()| draw(shape.columns)),
            preprocessed: [(); 2].map(|()| draw(shape.get_preprocessed_width())),
            lookups: [(); 2].map(|()| draw(shape.get_lookup_width())),
            periodic: draw(air.num_periodic_columns()),
            public_values,
            selectors: [scalars[0], scalars[1], scalars[2]],
            challenges: draw(shape.get_challenge_count()),
            terminal: draw(shape.lookup_count.min(1)),
            alpha: scalars[3],
        });
        // The degree of a periodic column depends on its period and on the trace's height.
        let periodic = air.periodic_columns();
        let sizes =
            [shape.columns, shape.get_preprocessed_width(), shape.lookup_count, air.num_public_values()]
                .into_iter()
                .chain([air.max_constraint_degree().unwrap_or(0)])
                .chain([usize::from(shape.is_hiding)])
                .chain(periodic.iter().flat_map(|column| [column.len(), shape.rows]));
        let value = value.as_basis_coefficients_slice().iter().map(PrimeField64::as_canonical_u64);
        Self([Val::<SC>::ORDER_U64].into_iter().chain(sizes.map(|size| size as u64)).chain(value).collect())
    }
}

/// The name of the statement's type, and the fingerprint of one of its AIRs.
type Key = (&'static str, Fingerprint);

/// The most recently used comes first.
fn lock_entries() -> MutexGuard<'static, VecDeque<(Key, LoweredAir)>> {
    static ENTRIES: Mutex<VecDeque<(Key, LoweredAir)>> = Mutex::new(VecDeque::new());
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The cached result for `key`, or else that of `lower`. `lower` runs outside the lock, since it calls the user's code.
pub(crate) fn get_or_lower(key: Key, lower: impl FnOnce() -> LoweredAir) -> LoweredAir {
    let take = |entries: &mut VecDeque<(Key, LoweredAir)>| {
        entries.remove(entries.iter().position(|entry| entry.0 == key)?)
    };
    let mut entries = lock_entries();
    if let Some(entry) = take(&mut entries) {
        entries.push_front(entry);
        return entries[0].1.clone();
    }
    drop(entries);
    let lowered = lower();
    if lowered.constraints.node_count() >= MIN_NODES {
        let mut entries = lock_entries();
        take(&mut entries);
        entries.push_front((key, lowered.clone()));
        entries.truncate(MAX_ENTRIES);
    }
    lowered
}
