//! What is asked for.

use hashmill_error::{Result, SettingError, ShapeError, require};
use hashmill_field::{Field, PrimeField, RootsOfUnity};

/// The order of a transform's output rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// Result `i` is in row `i`.
    Natural,
    /// Result `i` is in the row whose number has the bits of `i` backward. Provers commit to this order.
    BitReversed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Forward,
    Inverse,
    Extension { blowup: usize },
}

/// A transform of each column of a matrix, whose rows are in natural order. Below, `w` is the root of
/// unity whose order is the matrix's height.
///
/// Each is linear, so the output has the encoding of the input, and a column of extension-field elements
/// goes through as the columns of its coefficients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transform<F: PrimeField = Field> {
    pub(super) roots: F::Roots,
    pub(super) kind: Kind,
    pub(super) shift: F::Word,
    pub(super) order: Order,
}

impl<R: RootsOfUnity<Field = F>, F: PrimeField<Roots = R>> Transform<F> {
    /// From a polynomial's coefficients to its values at `shift * w^i`. The shift starts as 1.
    pub fn forward(roots: R) -> Self {
        Self { roots, kind: Kind::Forward, shift: 1.into(), order: Order::Natural }
    }

    /// From a polynomial's values at `shift * w^i` to its coefficients. The shift starts as 1.
    pub fn inverse(roots: R) -> Self {
        Self { kind: Kind::Inverse, ..Self::forward(roots) }
    }

    /// From a polynomial's values at `w^i` to those at `shift * v^i`, where the order of `v` is `blowup`
    /// times that of `w`. The blow-up is a power of two, and the shift starts as the
    /// [usual one](RootsOfUnity::usual_shift).
    pub fn extension(roots: R, blowup: usize) -> Self {
        Self { kind: Kind::Extension { blowup }, shift: roots.usual_shift(), ..Self::forward(roots) }
    }

    /// The same with another shift, which is canonical and not zero.
    #[must_use]
    pub fn shifted(self, shift: F::Word) -> Self {
        Self { shift, ..self }
    }

    /// The same with its output in this order. It starts as natural.
    #[must_use]
    pub fn ordered(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// The roots of unity.
    pub fn roots(&self) -> R {
        self.roots
    }

    /// The height of the output for an input of `rows` rows, or why there can be none.
    pub fn output_rows(&self, rows: usize) -> Result<usize> {
        let (modulus, log_limit) = (self.roots.field().modulus(), self.roots.max_log_rows());
        require(
            self.shift < modulus,
            SettingError::OutsideField { name: "the shift", modulus: modulus.into() },
        )?;
        require(self.shift != 0.into(), SettingError::ZeroShift)?;
        let blowup = if let Kind::Extension { blowup } = self.kind { blowup } else { 1 };
        let log_rows = ShapeError::ensure_power_of_two("the number of rows of a transform", rows)?;
        let log_blowup = ShapeError::ensure_power_of_two("the blow-up", blowup)?;
        let too_tall = ShapeError::TooTallForField { rows: rows as u128 * blowup as u128, log_limit };
        require(log_rows + log_blowup <= log_limit, too_tall).map(|()| rows * blowup)
    }
}
