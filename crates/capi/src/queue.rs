//! Work on the caller's device memory and stream.

use std::ffi::{c_char, c_int, c_void};

use hashmill::device::Buffer;
use hashmill::merkle::{MerkleHasher, SharedHasher};
use hashmill::poly::{Element, ProverField};
use hashmill::{Field, Goldilocks, Matrix, StorageWord};

use crate::instance::{WordField, parse_instance, parse_permutation, with_hasher};
use crate::matrix::{hashmill_element, hashmill_matrix};
use crate::pointers::{NewHandle, one};
use crate::polynomials::{Ntt, hashmill_ntt, hashmill_ntt64, read_ntt};
use crate::status::{Result, guard};
use crate::stream::{AnyDeviceHasher, hashmill_stream};
use crate::trees::{AnyTree, hashmill_tree};

/// Evaluates `$body` with the stream's hasher of the instance `$name`. It needs an `unsafe` block, whose author
/// answers for that pointer.
macro_rules! with_device_hasher {
    ($stream:expr, $name:expr, $hasher:ident => $body:expr) => {
        match &*$stream.get_hasher(parse_instance($name)?)? {
            AnyDeviceHasher::Monty31($hasher) => $body,
            AnyDeviceHasher::Goldilocks($hasher) => $body,
        }
    };
}

enum Scan {
    Sum,
    Product,
    Divide { z: Element, remainder: Buffer<Element> },
}

impl Scan {
    /// Queues the scan of the caller's elements.
    unsafe fn queue(
        &self,
        stream: *mut hashmill_stream,
        instance: *const c_char,
        elements: *mut c_void,
        count: usize,
    ) -> Result<()> {
        // SAFETY: the caller answers for all three.
        let (on, instance, elements) = unsafe {
            let on = one(stream, "stream")?;
            (on, parse_instance(instance)?, on.buffer(elements, count, "elements")?)
        };
        Ok(with_hasher!(instance, hasher => self.queue_in_field(on, &hasher, &elements))?)
    }

    fn queue_in_field<F: ProverField>(
        &self,
        on: &hashmill_stream,
        hasher: &SharedHasher<F>,
        elements: &Buffer<Element>,
    ) -> hashmill::Result<()> {
        let scanner = on.engine.poly_on(on.stream.device(), F::get_extension(hasher.roots()))?;
        match self {
            Self::Sum => scanner.prefix_sum(&on.stream, elements),
            Self::Product => scanner.prefix_product(&on.stream, elements),
            Self::Divide { z, remainder } => scanner.divide(&on.stream, elements, *z, remainder),
        }
    }
}

/// Has `work` use a matrix on the stream's device.
unsafe fn with_matrix<W: StorageWord>(
    on: &hashmill_stream,
    matrix: *const hashmill_matrix,
    work: impl FnOnce(&Matrix<'_, W>) -> Result<()>,
) -> Result<()> {
    // SAFETY: the caller answers for it.
    let matrix = unsafe { one(matrix, "matrix") }?;
    // SAFETY: and for its cells.
    work(&matrix.over(&unsafe { on.buffer::<W>(matrix.cells, matrix.count_words::<W>()?, "cells") }?)?)
}

/// Writes the hash of each row of `matrix` to `digests`. As in every hash, the two must not overlap.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_queue_hash_rows(
    stream: *mut hashmill_stream,
    instance: *const c_char,
    matrix: *const hashmill_matrix,
    digests: *mut c_void,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let on = one(stream, "stream")?;
        with_device_hasher!(on, instance, hasher => with_matrix(on, matrix, |matrix| {
            Ok(hasher.hash_rows(&on.stream, matrix, &on.buffer(digests, matrix.rows(), "digests")?)?)
        }))
    })
}

/// Writes `count` parents, each the hash of the next two of `children`.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_queue_fold(
    stream: *mut hashmill_stream,
    instance: *const c_char,
    children: *const c_void,
    parents: *mut c_void,
    count: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let on = one(stream, "stream")?;
        let children = on.buffer(children, count.saturating_mul(2), "children")?;
        let parents = on.buffer(parents, count, "parents")?;
        Ok(with_device_hasher!(on, instance, hasher => hasher.fold(&on.stream, &children, &parents))?)
    })
}

/// As `hashmill_permute`.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_queue_permute(
    stream: *mut hashmill_stream,
    instance: *const c_char,
    states: *mut c_void,
    word_count: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let on = one(stream, "stream")?;
        let hasher = on.get_permutation(parse_permutation(instance)?)?;
        Ok(hasher.permute(&on.stream, &on.buffer(states, word_count, "states")?)?)
    })
}

/// Builds the heap of `hashmill_tree` over the rows of `matrix`, in the 2n digests of `nodes`. `length` must
/// be 2n. Slot 0 is left alone.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_queue_commit(
    stream: *mut hashmill_stream,
    instance: *const c_char,
    matrix: *const hashmill_matrix,
    nodes: *mut c_void,
    length: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let on = one(stream, "stream")?;
        let nodes = on.buffer(nodes, length, "nodes")?;
        with_device_hasher!(on, instance, hasher => {
            with_matrix(on, matrix, |matrix| Ok(hasher.commit(&on.stream, matrix, &nodes)?))
        })
    })
}

/// Completes a heap whose second half already holds the leaves. `length` is a power of two.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_queue_build_tree(
    stream: *mut hashmill_stream,
    instance: *const c_char,
    nodes: *mut c_void,
    length: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let on = one(stream, "stream")?;
        let nodes = on.buffer(nodes, length, "nodes")?;
        Ok(with_device_hasher!(on, instance, hasher => hasher.build_tree(&on.stream, &nodes))?)
    })
}

/// Waits for the stream, and gives the tree of `rows` rows that is in `nodes`, for its root and its openings.
/// The tree borrows `nodes`, which must stay unchanged until the caller frees `*tree`.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_stream_tree(
    stream: *mut hashmill_stream,
    instance: *const c_char,
    nodes: *const c_void,
    length: usize,
    rows: usize,
    tree: *mut *mut hashmill_tree,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let (handle, on) = (NewHandle::at(tree, "tree")?, one(stream, "stream")?);
        let nodes = on.buffer(nodes, length, "nodes")?;
        let tree = with_device_hasher!(on, instance, hasher => {
            hasher.tree(&on.stream, &nodes, rows)?.with_instance(())
        });
        handle.set(hashmill_tree(AnyTree::Plain(tree)));
        Ok(())
    })
}

/// As `hashmill_transform`. The output must not overlap the input, except that a forward or inverse transform
/// may be in place, in one layout and without gaps.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_queue_transform(
    stream: *mut hashmill_stream,
    ntt: *const hashmill_ntt,
    input: *const hashmill_matrix,
    output: *mut c_void,
    length: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { queue_transform(stream, &read_ntt!(Field, ntt)?, input, output, length) })
}

/// The same over Goldilocks.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_queue_transform64(
    stream: *mut hashmill_stream,
    ntt: *const hashmill_ntt64,
    input: *const hashmill_matrix,
    output: *mut c_void,
    length: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { queue_transform(stream, &read_ntt!(Goldilocks, ntt)?, input, output, length) })
}

unsafe fn queue_transform<F: WordField>(
    stream: *mut hashmill_stream,
    ntt: &Ntt<F>,
    input: *const hashmill_matrix,
    output: *mut c_void,
    length: usize,
) -> Result<()> {
    // SAFETY: the caller answers for all three.
    unsafe {
        let on = one(stream, "stream")?;
        with_matrix(on, input, |input| {
            let (transform, rows) = ntt.create_transform(input, length)?;
            let words = on.buffer::<F::Word>(output, length, "output")?;
            let output = Matrix::new(&words, rows, input.columns(), ntt.layout)?;
            Ok(on.engine.transformer_on(on.stream.device()).run(&on.stream, &transform, input, &output)?)
        })
    }
}

/// As `hashmill_prefix_sum`.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_queue_prefix_sum(
    stream: *mut hashmill_stream,
    instance: *const c_char,
    elements: *mut c_void,
    count: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { Scan::Sum.queue(stream, instance, elements, count) })
}

/// As `hashmill_prefix_product`.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_queue_prefix_product(
    stream: *mut hashmill_stream,
    instance: *const c_char,
    elements: *mut c_void,
    count: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { Scan::Product.queue(stream, instance, elements, count) })
}

/// As `hashmill_divide`. `z` is on the host, and is read at once. `remainder` is one element on the device,
/// outside the polynomial.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_queue_divide(
    stream: *mut hashmill_stream,
    instance: *const c_char,
    elements: *mut c_void,
    count: usize,
    z: *const hashmill_element,
    remainder: *mut c_void,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let (&z, remainder) =
            (one(z.cast(), "z")?, one(stream, "stream")?.buffer(remainder, 1, "remainder")?);
        Scan::Divide { z, remainder }.queue(stream, instance, elements, count)
    })
}
