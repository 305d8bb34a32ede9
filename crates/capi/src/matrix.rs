//! Matrices, digests and elements, and the two ways of writing a field's values.

use std::ffi::{c_char, c_int, c_void};

use hashmill::merkle::{AnyHasher, MerkleHasher, SharedHasher};
use hashmill::{Cells, Encoding, Error, Field, Layout, Matrix, PrimeField, ShapeError, StorageWord};

use crate::instance::parse_instance;
use crate::pointers::{array, array_mut, one};
use crate::status::{Failure, Result, guard};

/// A layout: each row's cells lie side by side, as in C and Plonky3.
pub const HASHMILL_ROW_MAJOR: u32 = 0;
/// A layout: each column's do, as in RISC Zero.
pub const HASHMILL_COLUMN_MAJOR: u32 = 1;
/// An encoding of a 31-bit field: an element is a `uint32_t` with its value, from 0 to p - 1.
pub const HASHMILL_CANONICAL: u32 = 0;
/// An encoding of a 31-bit field: an element is its value times 2^32 modulo p, as provers keep it in memory.
pub const HASHMILL_MONTGOMERY: u32 = 1;
/// The only encoding of Goldilocks: an element is a `uint64_t` with its value, from 0 to p - 1.
pub const HASHMILL_CANONICAL_64: u32 = 2;

/// A matrix over the field of an instance. Its `encoding` gives the width of its elements.
#[repr(C)]
pub struct hashmill_matrix {
    /// Host memory; or for a function that takes a stream, a CUDA device pointer or a `cl_mem`.
    pub cells: *const c_void,
    pub rows: usize,
    pub columns: usize,
    pub layout: u32,
    pub encoding: u32,
    /// Elements from the start of one row to the next, or of one column if it is column-major. 0 means no gaps.
    pub stride: usize,
}

/// A digest of 32 bytes. Those of Poseidon2 are 8 Montgomery words, or over Goldilocks 4 canonical `uint64_t`.
/// Those of a byte hash are its bytes in order. Use `memcpy` for the last two.
#[repr(C)]
pub struct hashmill_digest {
    pub words: [u32; 8],
}

/// An element of an instance's extension, constant term first: 4 Montgomery words, or over Goldilocks the bytes of
/// 2 canonical `uint64_t`.
#[repr(C)]
pub struct hashmill_element {
    pub words: [u32; 4],
}

/// The one of `choices` that a constant of the header stands for.
pub(crate) fn choice<T: Copy>(choices: &[(u32, T)], number: u32, name: &str) -> Result<T> {
    let unknown = || Failure::argument(format!("there is no {name} {number}"));
    choices.iter().find(|choice| choice.0 == number).map(|choice| choice.1).ok_or_else(unknown)
}

pub(crate) fn layout_of(number: u32) -> Result<Layout> {
    choice(
        &[(HASHMILL_ROW_MAJOR, Layout::RowMajor), (HASHMILL_COLUMN_MAJOR, Layout::ColumnMajor)],
        number,
        "layout",
    )
}

/// The encoding `number`, which must be one for words of the type `W`.
pub(crate) fn encoding_of<W>(number: u32) -> Result<Encoding> {
    let encodings = [
        (HASHMILL_CANONICAL, (Encoding::Canonical, size_of::<u32>())),
        (HASHMILL_MONTGOMERY, (Encoding::Montgomery, size_of::<u32>())),
        (HASHMILL_CANONICAL_64, (Encoding::Canonical, size_of::<u64>())),
    ];
    match choice(&encodings, number, "encoding")? {
        (encoding, size) if size == size_of::<W>() => Ok(encoding),
        (_, 4) => Err(Failure::argument(
            "Goldilocks has 64-bit elements, so `encoding` must be HASHMILL_CANONICAL_64",
        )),
        _ => Err(Failure::argument(
            "this instance has 32-bit elements, so `encoding` must not be HASHMILL_CANONICAL_64",
        )),
    }
}

impl hashmill_matrix {
    /// Cells from one row to the next and from one column to the next, and from the first cell past the last.
    pub(crate) fn extent(&self) -> Result<([usize; 2], usize)> {
        let is_row_major = layout_of(self.layout)? == Layout::RowMajor;
        let (runs, len) = if is_row_major { (self.rows, self.columns) } else { (self.columns, self.rows) };
        let stride = if self.stride == 0 { len } else { self.stride };
        ShapeError::ensure_within("a matrix's stride", len, usize::MAX, stride)?;
        let span = if runs.min(len) == 0 { 0 } else { (runs - 1).saturating_mul(stride).saturating_add(len) };
        Ok((if is_row_major { [stride, 1] } else { [1, stride] }, span))
    }

    /// This matrix, given the memory that `cells` stands for.
    pub(crate) fn over<'a, W: StorageWord>(&self, cells: impl Into<Cells<'a, W>>) -> Result<Matrix<'a, W>> {
        let matrix = match self.stride {
            0 => Matrix::new(cells, self.rows, self.columns, layout_of(self.layout)?),
            _ => Matrix::strided(cells, self.rows, self.columns, self.extent()?.0),
        };
        Ok(matrix?.encoded(encoding_of::<W>(self.encoding)?))
    }

    /// The number of words that it spans, if they have the type `W`.
    pub(crate) fn count_words<W>(&self) -> Result<usize> {
        encoding_of::<W>(self.encoding)?;
        Ok(self.extent()?.1)
    }

    pub(crate) unsafe fn host_cells<'a, W>(&self) -> Result<&'a [W]> {
        // SAFETY: the caller answers for it.
        unsafe { array(self.cells.cast(), self.count_words::<W>()?, "cells") }
    }
}

/// A matrix in host memory, over the field of a hasher.
pub(crate) unsafe fn host_matrix<'a, F: PrimeField>(
    _: &SharedHasher<F>,
    matrix: *const hashmill_matrix,
) -> Result<Matrix<'a, F::Word>> {
    // SAFETY: the caller answers for it.
    unsafe {
        let matrix = one(matrix, "matrix")?;
        matrix.over(matrix.host_cells::<F::Word>()?)
    }
}

/// Replaces each of `words`, unless one is outside the field.
pub(crate) fn convert<F: PrimeField>(
    field: F,
    words: &mut [F::Word],
    change: fn(F, F::Word) -> F::Word,
) -> Result<()> {
    let modulus = field.modulus();
    if let Some(column) = words.iter().position(|&word| word >= modulus) {
        return Err(Error::OutsideField {
            row: 0,
            column,
            value: Into::<u64>::into(words[column]).into(),
            modulus: modulus.into(),
        }
        .into());
    }
    words.iter_mut().for_each(|word| *word = change(field, *word));
    Ok(())
}

unsafe fn convert_given(
    instance: *const c_char,
    (words, count): (*mut u32, usize),
    change: fn(Field, u32) -> u32,
) -> c_int {
    guard(|| {
        // SAFETY: the caller answers for both.
        let (instance, words) = unsafe { (parse_instance(instance)?, array_mut(words, count, "words")?) };
        let AnyHasher::Monty31(hasher) = instance.hasher() else {
            return Err(Failure::argument(format!("{instance} has only canonical values")));
        };
        convert(hasher.roots().field(), words, change)
    })
}

/// Turns canonical values of a 31-bit field into Montgomery words, in place.
///
/// An `instance` names a field, its extension and roots of unity, and a tree's hash. It is one of Poseidon2's:
/// "risc0", "babybear16", "babybear24", "koalabear16", "koalabear24", "goldilocks8" or "goldilocks12". Or it is
/// "babybear", "koalabear" or "goldilocks", and then "-keccak", "-keccak256", "-blake3", "-sha256" or
/// "-sha256-compress". Where a signature has a field's values as `uint32_t`, Goldilocks needs the function whose
/// name ends in 64. In host memory, a value outside the field is always an error.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_to_montgomery(
    instance: *const c_char,
    words: *mut u32,
    count: usize,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe { convert_given(instance, (words, count), Field::to_montgomery) }
}

/// Turns Montgomery words into canonical values, in place.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_to_canonical(
    instance: *const c_char,
    words: *mut u32,
    count: usize,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe { convert_given(instance, (words, count), Field::to_canonical) }
}
