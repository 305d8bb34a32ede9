//! Miden's field elements and matrices as hashmill's, and back.

use hashmill::stark::{ExtensionField, FieldConfig, HostExt};
use hashmill::{Goldilocks, Layout, Matrix, Result};
use miden_core::Felt;
use miden_core::utils::RowMajorMatrix;

/// An element of the challenges' field.
pub(crate) type Challenge = HostExt<Goldilocks>;

/// The field of the challenges.
pub(crate) const EXTENSION: ExtensionField<Goldilocks> = ExtensionField::GOLDILOCKS_QUADRATIC;

pub(crate) fn create_field_config() -> FieldConfig<Goldilocks> {
    FieldConfig::new(EXTENSION)
}

/// The canonical `value` as an element of the extension.
pub(crate) fn lift_value(value: u64) -> Challenge {
    EXTENSION.read_words(&[value, 0])
}

/// The memory of `matrix`. Its words need not be canonical, and a session takes them modulo p.
#[allow(
    unsafe_code,
    reason = "`Felt` has no safe view of its word, and a copy would take longer than the upload"
)]
pub(crate) fn view_matrix(matrix: &RowMajorMatrix<Felt>) -> Result<Matrix<'_, u64>> {
    const { assert!(size_of::<Felt>() == size_of::<u64>() && align_of::<Felt>() == align_of::<u64>()) };
    // SAFETY: in the pinned release `Felt` is `repr(transparent)` over Plonky3's `Goldilocks`, and that over a `u64`.
    let words: &[u64] =
        unsafe { std::slice::from_raw_parts(matrix.values.as_ptr().cast(), matrix.values.len()) };
    Matrix::new(words, words.len() / matrix.width, matrix.width, Layout::RowMajor)
}
