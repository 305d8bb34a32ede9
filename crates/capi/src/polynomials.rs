//! Transforms, scans and division in host memory.

use std::ffi::{c_char, c_int};

use hashmill::merkle::{MerkleHasher, SharedHasher};
use hashmill::poly::{Element, Order, ProverField, Transform};
use hashmill::{Engine, Field, Goldilocks, Layout, Matrix, ShapeError};

use crate::engine::{engine_of, hashmill_engine};
use crate::instance::{WordField, parse_hasher, parse_instance, with_hasher};
use crate::matrix::{choice, hashmill_element, hashmill_matrix, layout_of};
use crate::pointers::{Output, array_mut, one, overlaps};
use crate::status::{Failure, Result, guard};

/// A kind of transform: from coefficients to the values at shift * w^i, where the order of w is the height.
pub const HASHMILL_FORWARD: u32 = 0;
/// From those values to coefficients.
pub const HASHMILL_INVERSE: u32 = 1;
/// From the values at w^i to those at shift * v^i, where the order of v is `blowup` times that of w.
pub const HASHMILL_EXTENSION: u32 = 2;
/// An order: result i is in row i.
pub const HASHMILL_NATURAL: u32 = 0;
/// An order: result i is in the row whose number has the bits of i backward.
pub const HASHMILL_BIT_REVERSED: u32 = 1;

/// A transform of each column of a matrix. The input's height is a power of two, and its rows are in natural
/// order. The output has the input's encoding, and no gaps.
#[repr(C)]
pub struct hashmill_ntt {
    pub instance: *const c_char,
    pub kind: u32,
    /// Canonical. 0 means 1, or for an extension the instance's usual shift.
    pub shift: u32,
    /// A power of two for an extension, and else 0.
    pub blowup: usize,
    /// That of the output's rows.
    pub order: u32,
    /// That of the output.
    pub layout: u32,
}

/// The same over Goldilocks.
#[repr(C)]
pub struct hashmill_ntt64 {
    pub instance: *const c_char,
    pub kind: u32,
    pub shift: u64,
    pub blowup: usize,
    pub order: u32,
    pub layout: u32,
}

/// A transform of either width.
pub(crate) struct Ntt<F: WordField> {
    roots: F::Roots,
    kind: u32,
    shift: F::Word,
    blowup: usize,
    order: u32,
    pub layout: Layout,
}

/// Reads a `hashmill_ntt` or a `hashmill_ntt64`, which have the same fields. It needs an `unsafe` block, whose
/// author answers for the pointer.
macro_rules! read_ntt {
    ($field:ty, $pointer:expr) => {
        $crate::pointers::one($pointer, "ntt").and_then(|ntt| {
            let numbers = [ntt.kind, ntt.order, ntt.layout];
            $crate::polynomials::Ntt::<$field>::new(ntt.instance, numbers, ntt.shift, ntt.blowup)
        })
    };
}
pub(crate) use read_ntt;

impl<F: WordField> Ntt<F> {
    pub(crate) unsafe fn new(
        instance: *const c_char,
        [kind, order, layout]: [u32; 3],
        shift: F::Word,
        blowup: usize,
    ) -> Result<Self> {
        // SAFETY: the caller answers for it.
        let roots = unsafe { parse_hasher::<F>(instance) }?.roots();
        Ok(Self { roots, kind, shift, blowup, order, layout: layout_of(layout)? })
    }

    /// The transform, and its output's height, if that output of `input` has `length` elements.
    pub(crate) fn create_transform(
        &self,
        input: &Matrix<'_, F::Word>,
        length: usize,
    ) -> Result<(Transform<F>, usize)> {
        let roots = self.roots;
        let kinds = [
            (HASHMILL_FORWARD, Transform::forward(roots)),
            (HASHMILL_INVERSE, Transform::inverse(roots)),
            (HASHMILL_EXTENSION, Transform::extension(roots, self.blowup)),
        ];
        let transform = choice(&kinds, self.kind, "kind of transform")?;
        if self.kind != HASHMILL_EXTENSION && self.blowup != 0 {
            return Err(Failure::argument("only an extension has a `blowup`"));
        }
        let orders = [(HASHMILL_NATURAL, Order::Natural), (HASHMILL_BIT_REVERSED, Order::BitReversed)];
        let transform = transform.ordered(choice(&orders, self.order, "order")?);
        let transform = if self.shift == 0.into() { transform } else { transform.shifted(self.shift) };
        let rows = transform.output_rows(input.rows())?;
        ShapeError::ensure_equal(
            "the number of cells of the output",
            rows.saturating_mul(input.columns()),
            length,
        )?;
        Ok((transform, rows))
    }
}

/// Fills the `length` cells of `output`. If it overlaps the input, that costs a copy.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_transform(
    engine: *mut hashmill_engine,
    ntt: *const hashmill_ntt,
    input: *const hashmill_matrix,
    output: *mut u32,
    length: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { transform(engine, &read_ntt!(Field, ntt)?, input, output, length) })
}

/// The same over Goldilocks.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_transform64(
    engine: *mut hashmill_engine,
    ntt: *const hashmill_ntt64,
    input: *const hashmill_matrix,
    output: *mut u64,
    length: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { transform(engine, &read_ntt!(Goldilocks, ntt)?, input, output, length) })
}

unsafe fn transform<F: WordField>(
    engine: *mut hashmill_engine,
    ntt: &Ntt<F>,
    input: *const hashmill_matrix,
    output: *mut F::Word,
    length: usize,
) -> Result<()> {
    // SAFETY: the caller answers for both.
    let (engine, given) = unsafe { (engine_of(engine)?, one(input, "input")?) };
    // SAFETY: the caller answers for its elements.
    let (mut words, mut copy) = (unsafe { given.host_cells::<F::Word>() }?, Vec::new());
    let (transform, _) = ntt.create_transform(&given.over(words)?, length)?;
    if overlaps(output, length, words) {
        let create_error = |_| hashmill::Error::HostMemory { needed: size_of_val(words) as u64 };
        copy.try_reserve_exact(words.len()).map_err(create_error)?;
        copy.extend_from_slice(words);
        words = &copy;
    }
    // SAFETY: the caller answers for it, and no input that is still in use overlaps it.
    let output = unsafe { array_mut(output, length, "output") }?;
    Ok(engine.transform_into(&transform, &given.over(words)?, output, ntt.layout)?)
}

#[derive(Clone, Copy)]
enum Scan {
    Sum,
    Product,
    Divide(Element),
}

impl Scan {
    /// Scans the caller's elements, and returns the remainder of a division.
    unsafe fn run(
        self,
        engine: *mut hashmill_engine,
        instance: *const c_char,
        elements: *mut hashmill_element,
        count: usize,
    ) -> Result<Option<Element>> {
        // SAFETY: the caller answers for all three.
        let (engine, instance, elements) = unsafe {
            (engine_of(engine)?, parse_instance(instance)?, array_mut(elements.cast(), count, "elements")?)
        };
        Ok(with_hasher!(instance, hasher => self.run_in_field(engine, &hasher, elements))?)
    }

    fn run_in_field<F: ProverField>(
        self,
        engine: &Engine,
        hasher: &SharedHasher<F>,
        elements: &mut [Element],
    ) -> hashmill::Result<Option<Element>> {
        let extension = F::get_extension(hasher.roots());
        match self {
            Self::Sum => engine.prefix_sum(extension, elements).map(|()| None),
            Self::Product => engine.prefix_product(extension, elements).map(|()| None),
            Self::Divide(z) => engine.divide(extension, elements, z).map(Some),
        }
    }
}

/// Replaces each element with the sum of it and all before it. A value outside the field leaves them
/// unchanged. After another error some may have been replaced. Both hold for the next two functions too.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_prefix_sum(
    engine: *mut hashmill_engine,
    instance: *const c_char,
    elements: *mut hashmill_element,
    count: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { Scan::Sum.run(engine, instance, elements, count) }.map(drop))
}

/// Replaces each element with the product of it and all before it.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_prefix_product(
    engine: *mut hashmill_engine,
    instance: *const c_char,
    elements: *mut hashmill_element,
    count: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { Scan::Product.run(engine, instance, elements, count) }.map(drop))
}

/// Divides the polynomial whose coefficients are `elements`, constant term first, by x - z. The quotient
/// replaces it, with a zero in the last slot. `remainder` is written after that.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_divide(
    engine: *mut hashmill_engine,
    instance: *const c_char,
    elements: *mut hashmill_element,
    count: usize,
    z: *const hashmill_element,
    remainder: *mut hashmill_element,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let (&z, remainder) = (one(z.cast(), "z")?, Output::one(remainder.cast(), "remainder")?);
        remainder.fill(Scan::Divide(z).run(engine, instance, elements, count)?);
        Ok(())
    })
}
