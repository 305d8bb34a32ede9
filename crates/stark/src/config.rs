//! The fields of a proof, and the cosets that its polynomials are committed on.

use hashmill_error::{Result, ShapeError};
use hashmill_field::{Ext, ExtensionField, FieldLanes, Fp, HostFp, PrimeField, RootsOfUnity};
use hashmill_lanes::Word32;
use hashmill_poly::ntt::{Order, Transform};

/// The field of a proof's challenges, and the roots of unity of its base field.
///
/// Row `r` of a committed matrix of `n` rows is at the point `shift * w^reverse(r)`, where `w` has order
/// `n` and `reverse` reverses `log2 n` bits. That point does not depend on `n`. So the first half of a
/// matrix is the coset of half the size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldConfig<F: PrimeField> {
    extension: ExtensionField<F>,
    roots: F::Roots,
}

impl<F: PrimeField> FieldConfig<F> {
    /// With Plonky3's roots of unity.
    pub fn new(extension: ExtensionField<F>) -> Self {
        Self { extension, roots: extension.base().default_roots() }
    }

    /// The field of the challenges.
    pub fn extension(self) -> ExtensionField<F> {
        self.extension
    }

    /// The base field.
    pub fn field(self) -> F {
        self.extension.base()
    }

    /// The number of coefficients in a challenge.
    pub fn degree(self) -> usize {
        self.extension.degree()
    }

    /// The roots of unity.
    pub fn roots(self) -> F::Roots {
        self.roots
    }

    /// The LDE by `blowup`, from values in natural order on the coset with the canonical shift `from` to values in
    /// the committed order on the coset with the shift `to`.
    pub fn create_lde(self, blowup: usize, from: F::Word, to: F::Word) -> Transform<F> {
        let shift = self.field().mul(to, self.field().inverse(from));
        Transform::extension(self.roots, blowup).shifted(shift).ordered(Order::BitReversed)
    }

    /// The logarithm of `rows`, if there is a coset of that size.
    pub fn get_log_rows(self, rows: usize) -> Result<u32> {
        let what = "the number of rows of a coset";
        ShapeError::ensure_within(what, 1, 1 << self.roots.max_log_rows(), rows)?;
        Ok(ShapeError::ensure_power_of_two(what, rows)?)
    }

    /// The canonical `value` in every lane.
    pub(crate) fn constant<W: Word32>(self, value: impl Into<F::Word>) -> Fp<W, F> {
        Fp::constant(self.field(), value.into())
    }

    pub(crate) fn wrap_word<W: Word32>(self, word: FieldLanes<W, F>) -> Fp<W, F> {
        Fp::from_word(self.field(), word)
    }

    pub(crate) fn read_word(self, word: F::Word) -> HostFp<F> {
        Fp::splat(self.field(), word)
    }

    pub(crate) fn zero<W: Word32>(self) -> Ext<Fp<W, F>> {
        self.extension.lift(self.constant(0u32))
    }

    pub(crate) fn one<W: Word32>(self) -> Ext<Fp<W, F>> {
        self.extension.lift(self.constant(1u32))
    }

    /// The canonical factor that each bit of a row's index contributes to `w^reverse(row)`.
    pub(crate) fn list_bit_roots(self) -> Vec<F::Word> {
        let (field, count) = (self.field(), self.roots.max_log_rows());
        let squares =
            std::iter::successors(Some(self.roots.root(count)), |&root| Some(field.mul(root, root)));
        let mut roots: Vec<F::Word> = squares.take(count as usize).collect();
        roots.reverse();
        roots
    }

    /// `w^reverse(row)` for each of the first `count` rows, which is a power of two.
    pub(crate) fn list_row_roots(self, count: usize) -> Vec<HostFp<F>> {
        let mut roots = vec![self.constant(1u32)];
        for root in self.list_bit_roots().into_iter().take(count.ilog2() as usize) {
            let with_bit: Vec<_> = roots.iter().map(|&product| product * self.constant(root)).collect();
            roots.extend(with_bit);
        }
        roots
    }
}
