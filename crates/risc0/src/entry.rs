//! The exported functions, with the parameters that `risc0-sys` 1.x declares.
//!
//! A device pointer is passed as the number that it is. Every word is BabyBear in Montgomery form.
//!
//! # Safety
//!
//! Each function's pointers must be to memory that is the caller's, of the sizes that the other arguments
//! give, and that nothing else uses until the call returns. Device pointers are checked with the driver.
#![allow(unsafe_code, reason = "a C interface")]
#![allow(non_snake_case, reason = "RISC Zero's own names")]

use std::ffi::c_int;
use std::sync::OnceLock;

use hashmill::device::{self, ArgumentError, Buffer};
use hashmill::poly::Element;
use hashmill::{Engine, Error};

use crate::count::Entry;
use crate::gpu::{Gpu, INSTANCE, rows_of};
use crate::outcome::{Failure, Outcome, Result};

/// RISC Zero always proves on the first GPU. A failure to open it is not kept, since it may pass.
fn gpu() -> hashmill::Result<&'static Gpu> {
    static GPU: OnceLock<Gpu> = OnceLock::new();
    GPU.get().map_or_else(|| Gpu::open("cuda:0").map(|gpu| GPU.get_or_init(|| gpu)), Ok)
}

/// One call's access to the GPU. The caller passes no stream, so the call starts after all work on the
/// device, and its own work has ended when it returns, even if it fails.
struct Call(&'static Gpu);

impl Call {
    fn run(work: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let gpu = gpu()?;
        gpu.device().synchronize_context()?;
        let (outcome, ended) = (work(&Self(gpu)), gpu.stream.synchronize());
        outcome.and(ended.map_err(Failure::from))
    }

    fn buffer<T: bytemuck::Pod>(&self, address: usize, len: usize) -> device::Result<Buffer<T>> {
        // SAFETY: only the entry points come here, whose callers lend the memory until the work has ended.
        unsafe { self.0.device().adopt_checked_buffer(address, len) }
    }
}

/// The three transforms that work in place. Like the originals, they do nothing to polynomials of one word.
fn in_place(
    entry: Entry,
    step: fn(&Gpu, &Buffer<u32>, usize) -> hashmill::Result<()>,
    (cells, bits, count): (usize, u32, u32),
) -> Outcome {
    Outcome::of(entry, || match rows_of(bits)? {
        1 => Ok(()),
        rows => Call::run(|call| Ok(step(call.0, &call.buffer(cells, rows * count as usize)?, rows)?)),
    })
}

/// Output `i` is the hash of input digests `2i` and `2i + 1`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_sppark_poseidon2_fold(output: usize, input: usize, count: usize) -> Outcome {
    let fold = |call: &Call| {
        Ok(call.0.fold(&call.buffer(output, count)?, &call.buffer(input, count.saturating_mul(2))?)?)
    };
    Outcome::of(Entry::Fold, || Call::run(fold))
}

/// Hashes each row of a column-major matrix.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_sppark_poseidon2_rows(
    output: usize,
    input: usize,
    rows: u32,
    columns: u32,
) -> Outcome {
    let (rows, columns) = (rows as usize, columns as usize);
    let hash = |call: &Call| {
        Ok(call.0.hash_rows(&call.buffer(output, rows)?, &call.buffer(input, rows * columns)?, columns)?)
    };
    Outcome::of(Entry::Rows, || Call::run(hash))
}

/// An inclusive scan: of sums if `operation` is 0, and of products if it is 1. The original is written for
/// host memory and is given device memory, so both work.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_sppark_calc_prefix_operation(
    elements: *mut Element,
    count: u32,
    operation: c_int,
) -> Outcome {
    Outcome::of(Entry::Prefix, || {
        let multiplies = match operation {
            0 | 1 => operation == 1,
            _ => return Err(Failure::Argument("the operation must be 0 (sums) or 1 (products)")),
        };
        let scan =
            |call: &Call| Ok(call.0.scan(&call.buffer(elements as usize, count as usize)?, multiplies)?);
        let engine = match Call::run(scan) {
            Err(Failure::Library(Error::Device(error))) => match error {
                device::Error::Argument(ArgumentError::NotDeviceMemory { .. }) => gpu()?.engine.on_cpu(),
                // Without a driver, all memory is the host's.
                device::Error::Unavailable { .. } => Engine::cpu_only(),
                _ => return Err(error.into()),
            },
            done => return done,
        };
        let elements = match count {
            0 => &mut [],
            // SAFETY: it is not the GPU's memory, so the caller has lent that many elements of the host's.
            _ => unsafe { std::slice::from_raw_parts_mut(on_host(elements)?, count as usize) },
        };
        let scan = if multiplies { Engine::prefix_product } else { Engine::prefix_sum };
        Ok(scan(&engine, INSTANCE.extension(), elements)?)
    })
}

fn on_host(element: *mut Element) -> Result<*mut Element> {
    let is_usable = !element.is_null() && element.is_aligned();
    is_usable.then_some(element).ok_or(Failure::Argument("a host pointer is null, or not aligned to 4 bytes"))
}

/// Divides by `x - z`. The quotient replaces the polynomial, whose last slot gets the remainder. `remainder`
/// and `z` are on the host.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_supra_poly_divide(
    coefficients: usize,
    len: usize,
    remainder: *mut Element,
    z: *const Element,
) -> Outcome {
    Outcome::of(Entry::Divide, || {
        let (remainder, z) = (on_host(remainder)?, on_host(z.cast_mut())?);
        Call::run(|call| {
            // SAFETY: both are aligned and not null, and the caller has lent an element for each.
            unsafe { *remainder = call.0.divide(&call.buffer(coefficients, len)?, *z)? };
            Ok(())
        })
    })
}

/// From values in natural order to coefficients in bit-reversed order, for `count` polynomials of 2^`bits`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_sppark_batch_iNTT(cells: usize, bits: u32, count: u32) -> Outcome {
    in_place(Entry::Interpolate, Gpu::interpolate, (cells, bits, count))
}

/// From coefficients in bit-reversed order to values in natural order.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_sppark_batch_NTT(cells: usize, bits: u32, count: u32) -> Outcome {
    in_place(Entry::Evaluate, Gpu::evaluate, (cells, bits, count))
}

/// Turns `f(x)` into `f(3x)`, on coefficients in bit-reversed order.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_sppark_batch_zk_shift(cells: usize, bits: u32, count: u32) -> Outcome {
    in_place(Entry::Shift, Gpu::shift, (cells, bits, count))
}

/// Slot `i` goes to slot `i << blowup_bits`, and the rest are zero. Like the original, it leaves the output
/// unwritten if the polynomials have one word.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_sppark_batch_expand(
    output: usize,
    input: usize,
    bits: u32,
    blowup_bits: u32,
    count: u32,
) -> Outcome {
    Outcome::of(Entry::Expand, || {
        if bits == 0 {
            return Ok(());
        }
        let (rows, tall, count) =
            (rows_of(bits)?, rows_of(bits.saturating_add(blowup_bits))?, count as usize);
        Call::run(|call| {
            let (output, input) = (call.buffer(output, tall * count)?, call.buffer(input, rows * count)?);
            Ok(call.0.expand(&output, &input, tall / rows)?)
        })
    })
}
