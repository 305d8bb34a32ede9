//! A permutation with its prepared tables: one of the named ones, or one with a user's round constants.

use std::sync::{Mutex, OnceLock, PoisonError};

use hashmill_error::{Result, SettingError, ShapeError, require};
use hashmill_field::PrimeField;

use super::parameters::{self, HALF_ROUNDS, Parameters};
use super::{across, ifma, integer};

/// The loop over the partial rounds must run at least once. No secure instance comes near either limit.
const PARTIAL_ROUNDS: [usize; 2] = [3, 64];

/// The number of partial rounds of a permutation with these round `constants`, if they are valid.
pub(super) fn count_partial_rounds<F: PrimeField>(
    field: F,
    width: usize,
    constants: &[F::Word],
) -> Result<usize> {
    let (full, modulus) = (2 * HALF_ROUNDS * width, field.modulus());
    let [min, max] = PARTIAL_ROUNDS.map(|partial| full + partial);
    ShapeError::ensure_within("the number of round constants", min, max, constants.len())?;
    let is_inside = constants.iter().all(|&constant| constant < modulus);
    require(is_inside, SettingError::OutsideField { name: "a round constant", modulus: modulus.into() })?;
    Ok(constants.len() - full)
}

/// No two are alike, so they are compared by their addresses.
pub(crate) struct Permutation {
    pub parameters: Parameters,
    /// Its index among the [`NAMED`] ones, or that of the one from which it differs only in its constants.
    pub like: usize,
    integer: OnceLock<integer::Tables>,
    ifma: OnceLock<ifma::Tables>,
    across: OnceLock<across::Rows>,
}

/// In the order of [`Instance::ALL`](super::Instance::ALL).
pub(super) static NAMED: [Permutation; 5] = [
    Permutation::new(parameters::RISC0, 0),
    Permutation::new(parameters::BABY_BEAR_16, 1),
    Permutation::new(parameters::BABY_BEAR_24, 2),
    Permutation::new(parameters::KOALA_BEAR_16, 3),
    Permutation::new(parameters::KOALA_BEAR_24, 4),
];

impl Permutation {
    const fn new(parameters: Parameters, like: usize) -> Self {
        Self { parameters, like, integer: OnceLock::new(), ifma: OnceLock::new(), across: OnceLock::new() }
    }

    /// The one that has these round constants, and is otherwise like this. Each distinct set is kept until
    /// the process ends, so that an instance can be copied freely.
    pub fn with_round_constants(&self, constants: &[u32]) -> Result<&'static Self> {
        static KEPT: Mutex<Vec<&Permutation>> = Mutex::new(Vec::new());
        let (like, named) = (self.like, &NAMED[self.like]);
        let partial_rounds = count_partial_rounds(named.parameters.field, named.parameters.width, constants)?;

        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same = |known: &&Self| known.like == like && known.parameters.round_constants() == constants;
        Ok([named].iter().chain(&*kept).copied().find(is_same).unwrap_or_else(|| {
            let given = Some(&*constants.to_vec().leak());
            let parameters = Parameters { given_constants: given, partial_rounds, ..named.parameters };
            let new = Box::leak(Box::new(Self::new(parameters, like)));
            kept.push(new);
            new
        }))
    }

    pub fn rows(&'static self) -> &'static across::Rows {
        self.across.get_or_init(|| across::Rows::new(self.integer_tables()))
    }

    pub fn ifma_tables(&'static self) -> &'static ifma::Tables {
        self.ifma.get_or_init(|| ifma::Tables::new(&self.parameters))
    }

    pub fn integer_tables(&'static self) -> &'static integer::Tables {
        self.integer.get_or_init(|| integer::Tables::new(&self.parameters))
    }
}

impl PartialEq for Permutation {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Permutation {}

impl std::hash::Hash for Permutation {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}
