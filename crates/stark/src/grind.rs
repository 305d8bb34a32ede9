//! Grinding. Candidates are tried in ascending batches, so the witness that is found is the smallest.

use std::cmp::Reverse;

use hashmill_error::Result;
use hashmill_field::PrimeField;
use hashmill_hash::PowGrinder;

use crate::session::ProverSession;

/// The most candidates in one batch on a GPU, whose states take up to 24 MiB.
const MAX_GPU_BATCH: u64 = 1 << 18;
const CPU_BATCH: u64 = 1 << 13;

impl<F: PrimeField> ProverSession<'_, F> {
    /// The smallest canonical value that passes `challenge`, if the field has one. Waits for the stream.
    pub fn grind(self, challenge: &dyn PowGrinder) -> Result<Option<u64>> {
        // Twice the expected number of candidates holds a witness six times out of seven.
        let batch_len =
            2u64.saturating_pow(challenge.bits().saturating_add(1).min(64) as u32).min(MAX_GPU_BATCH);
        self.search_batches(batch_len, |candidates| {
            challenge.find_witness(self.runtime, self.gpu, self.stream, candidates)
        })
    }

    /// The smallest canonical value that `passes`, for a transcript that no [`PowGrinder`] describes. It runs on the
    /// engine's threads, since a session must not wait for another thread pool.
    pub fn grind_on_cpu(self, passes: &(dyn Fn(u64) -> bool + Sync)) -> Result<Option<u64>> {
        let threads = self.runtime.threads();
        self.search_batches(CPU_BATCH, |candidates| {
            let mut batch: Vec<u64> = candidates.collect();
            let chunk_len = batch.len().div_ceil(threads.count());
            // The pool returns the largest result, which here is the smallest witness.
            let find_first = |_, chunk: &mut [u64]| {
                chunk.iter().copied().find(|&candidate| passes(candidate)).map(Reverse)
            };
            Ok(threads
                .each_chunk(&mut batch, chunk_len, find_first)
                .flatten()
                .map(|Reverse(witness)| witness))
        })
    }

    fn search_batches(
        self,
        batch_len: u64,
        search: impl Fn(std::ops::Range<u64>) -> Result<Option<u64>>,
    ) -> Result<Option<u64>> {
        let order: u64 = self.config.field().modulus().into();
        for first in (0..order).step_by(batch_len as usize) {
            self.runtime.cancellation().check()?;
            if let Some(witness) = search(first..order.min(first + batch_len))? {
                return Ok(Some(witness));
            }
        }
        Ok(None)
    }
}
