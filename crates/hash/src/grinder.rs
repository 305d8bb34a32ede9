//! The search for a transcript's proof of work.

use std::ops::Range;
use std::sync::Arc;

use hashmill_device::{Buffer, Stream};
use hashmill_error::{Result, ShapeError};
use hashmill_field::PrimeField;
use hashmill_runtime::{Gpu, Runtime};
use hashmill_trace::{Bool, Global, U32, global_thread, when};

/// One proof-of-work challenge of a transcript, which a GPU can try many witnesses of at once.
pub trait PowGrinder {
    /// The difficulty: one candidate in `2^bits` passes.
    fn bits(&self) -> usize;

    /// The smallest of `candidates` that passes. Waits for `stream`.
    fn find_witness(
        &self,
        runtime: &Runtime,
        gpu: &Arc<Gpu>,
        stream: &Stream,
        candidates: Range<u64>,
    ) -> Result<Option<u64>>;
}

/// Fails if `field` has too few elements for a proof of so many `bits` of work.
pub(crate) fn ensure_difficulty(field: impl PrimeField, bits: usize) -> Result<()> {
    let max_bits = field.modulus().into().ilog2() as usize;
    Ok(ShapeError::ensure_within("the number of bits of work", 0, max_bits, bits)?)
}

/// In a kernel with a thread for each candidate: sets this thread's bit of `marks` if it `passes`.
pub(crate) fn mark_candidate(marks: Global<U32>, passes: Bool) {
    let index = global_thread().low();
    when(passes, || _ = marks.at(index / u32::BITS).fetch_add(U32::from(1) << (index % u32::BITS)));
}

/// The index of the first of `count` candidates that the kernel which `launch` queues has marked. Waits for `stream`.
pub(crate) fn find_first_mark(
    stream: &Stream,
    count: usize,
    launch: impl FnOnce(&Buffer<u32>) -> Result<()>,
) -> Result<Option<u32>> {
    let marks = stream.allocate(count.div_ceil(u32::BITS as usize))?;
    stream.clear(&marks)?;
    launch(&marks)?;
    let marked = stream.to_host(&marks)?.into_iter().zip(0..).find(|&(word, _)| word != 0);
    Ok(marked.map(|(word, index): (u32, u32)| index * u32::BITS + word.trailing_zeros()))
}
