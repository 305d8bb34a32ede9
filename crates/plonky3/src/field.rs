//! Plonky3's fields and their elements, as hashmill's.

use std::any::TypeId;
use std::mem::ManuallyDrop;

use hashmill::poly::PolyField;

use hashmill::stark::{ExtensionField, FieldConfig, HostExt};
use hashmill::{Field, LaneWord, Layout, Matrix, Result, ShapeError};
use p3_baby_bear::BabyBear;
use p3_field::{BasedVectorSpace, PrimeField64};
use p3_koala_bear::KoalaBear;
use p3_matrix::Matrix as _;
use p3_matrix::dense::RowMajorMatrix;

pub(crate) fn is_same_type<A: 'static, B: 'static>() -> bool {
    TypeId::of::<A>() == TypeId::of::<B>()
}

/// One of hashmill's fields, and how it corresponds to Plonky3's types.
///
/// # Safety
///
/// [`from_upstream`](Self::from_upstream) accepts only types that are `repr(transparent)` over one `Self::Word`, and
/// for which every word below the modulus is the element with that word.
#[allow(unsafe_code, reason = "Plonky3 gives no safe view of its elements' words")]
pub unsafe trait KernelField: PolyField {
    /// The field that the type `F` is, if it is one of this kind.
    fn from_upstream<F: 'static>() -> Option<Self>;

    /// The extensions of the fields of this kind.
    fn list_extensions() -> Vec<ExtensionField<Self>>;
}

#[allow(unsafe_code, reason = "as for the trait")]
// SAFETY: both types are `repr(transparent)` over a Montgomery word.
unsafe impl KernelField for Field {
    fn from_upstream<F: 'static>() -> Option<Self> {
        is_same_type::<F, BabyBear>()
            .then_some(Self::BABY_BEAR)
            .or(is_same_type::<F, KoalaBear>().then_some(Self::KOALA_BEAR))
    }

    fn list_extensions() -> Vec<ExtensionField<Self>> {
        vec![
            ExtensionField::BABY_BEAR_QUARTIC,
            ExtensionField::BABY_BEAR_QUINTIC,
            ExtensionField::KOALA_BEAR_QUARTIC,
            ExtensionField::KOALA_BEAR_QUINTIC,
        ]
    }
}

#[cfg(feature = "goldilocks")]
#[allow(unsafe_code, reason = "as for the trait")]
// SAFETY: the type is `repr(transparent)` over a value that need not be canonical.
unsafe impl KernelField for hashmill::Goldilocks {
    fn from_upstream<F: 'static>() -> Option<Self> {
        is_same_type::<F, p3_goldilocks::Goldilocks>().then_some(Self)
    }

    fn list_extensions() -> Vec<ExtensionField<Self>> {
        vec![ExtensionField::GOLDILOCKS_QUADRATIC]
    }
}

/// The only [`KernelField`] that a 64-bit field can be.
#[cfg(feature = "goldilocks")]
pub(crate) type WideField = hashmill::Goldilocks;
#[cfg(not(feature = "goldilocks"))]
pub(crate) type WideField = Field;

/// Evaluates `$body` with `$kernel_field` as the only [`KernelField`] that Plonky3's `$field` can be. The other
/// branch is never compiled for that field.
macro_rules! with_kernel_field {
    ($field:ty, $kernel_field:ident => $body:expr) => {
        if const { size_of::<$field>() == size_of::<u64>() } {
            type $kernel_field = $crate::field::WideField;
            $body
        } else {
            type $kernel_field = hashmill::Field;
            $body
        }
    };
}
pub(crate) use with_kernel_field;

/// The fields of a proof, if they are a pair that the kernels know. An extension is recognised by its degree,
/// and by the products of its basis: powers of x, of which the one past the last wraps around.
pub(crate) fn recognize_fields<K: KernelField, F: PrimeField64, EF: p3_field::ExtensionField<F>>()
-> Option<FieldConfig<K>> {
    let (field, x) = (K::from_upstream::<F>()?, EF::ith_basis_element(1)?);
    let is_same = |&extension: &ExtensionField<K>| {
        let mut powers = x.powers().zip(extension.basis()).take(EF::DIMENSION + 1);
        (extension.base(), extension.degree()) == (field, EF::DIMENSION)
            && powers.all(|(theirs, ours)| to_ext::<K, F>(extension, theirs) == ours)
    };
    K::list_extensions().into_iter().find(is_same).map(FieldConfig::new)
}

/// The reduced word of `element`.
#[inline]
pub(crate) fn to_word<K: KernelField>(element: impl PrimeField64) -> K::Word {
    K::Word::truncate(element.to_unique_u64())
}

pub(crate) fn to_canonical<K: KernelField>(element: impl PrimeField64) -> K::Word {
    K::Word::truncate(element.as_canonical_u64())
}

/// The words of `elements`, if they are of a field of the kind `K`. Those of Goldilocks may not be canonical.
#[allow(unsafe_code, reason = "as for `KernelField`")]
pub(crate) fn view_words<K: KernelField, F: 'static>(elements: &[F]) -> Result<&[K::Word]> {
    K::from_upstream::<F>().ok_or(ShapeError::NotMontgomery)?;
    // SAFETY: `KernelField` promises that `F` is transparent over one word.
    Ok(unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), elements.len()) })
}

/// The same elements as `matrix`, without a copy.
pub(crate) fn view_matrix<K: KernelField, F: p3_field::Field>(
    matrix: &RowMajorMatrix<F>,
) -> Result<Matrix<'_, K::Word>> {
    let words = view_words::<K, F>(&matrix.values)?;
    Ok(Matrix::new(words, matrix.height(), matrix.width(), Layout::RowMajor)?.encoded(K::ENCODING))
}

/// The elements with these `words`, which are zero or were written as elements. Panics unless `F` is a field of the
/// kind `K`.
#[allow(unsafe_code, reason = "as for `KernelField`")]
pub(crate) fn view_elements_mut<K: KernelField, F: 'static>(words: &mut [K::Word]) -> &mut [F] {
    assert!(K::from_upstream::<F>().is_some(), "only a recognised field is stored as words");
    // SAFETY: `KernelField` promises that `F` is transparent over one word.
    unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), words.len()) }
}

/// The elements with these reduced `words`, without a copy. Panics unless `F` is a field of the kind `K`.
#[allow(unsafe_code, reason = "as for `KernelField`")]
pub(crate) fn into_elements<K: KernelField, F: 'static>(words: Vec<K::Word>) -> Vec<F> {
    assert!(K::from_upstream::<F>().is_some(), "only a recognised field is computed by hashmill");
    let mut words = ManuallyDrop::new(words);
    // SAFETY: `KernelField` promises that `F` is transparent over one word, so the layouts are equal.
    unsafe { Vec::from_raw_parts(words.as_mut_ptr().cast(), words.len(), words.capacity()) }
}

/// As [`into_elements`], for words from a device. A faulty device may return any word, and one outside the field is
/// read as zero, so that it fails a later check and not an assertion of Plonky3's.
pub(crate) fn from_words<K: KernelField, F: 'static>(words: &[K::Word]) -> Vec<F> {
    let modulus = K::from_upstream::<F>().map_or(K::Word::default(), K::modulus);
    into_elements::<K, F>(
        words.iter().map(|&word| if word < modulus { word } else { K::Word::default() }).collect(),
    )
}

/// `element` as an element of `extension`.
pub(crate) fn to_ext<K: KernelField, F: PrimeField64>(
    extension: ExtensionField<K>,
    element: impl BasedVectorSpace<F>,
) -> HostExt<K> {
    extension.read_words(
        &element.as_basis_coefficients_slice().iter().map(|&each| to_word::<K>(each)).collect::<Vec<_>>(),
    )
}

/// The elements of an extension whose coefficients have these `words`.
pub(crate) fn from_coefficients<K: KernelField, F: PrimeField64, EF: BasedVectorSpace<F>>(
    words: &[K::Word],
) -> Vec<EF> {
    from_words::<K, F>(words)
        .chunks(EF::DIMENSION)
        .map(|each| EF::from_basis_coefficients_fn(|index| each[index]))
        .collect()
}

/// The inverse of [`to_ext`].
pub(crate) fn from_ext<K: KernelField, F: PrimeField64, EF: BasedVectorSpace<F>>(element: HostExt<K>) -> EF {
    from_coefficients::<K, F, EF>(&element.words().collect::<Vec<_>>()).remove(0)
}
