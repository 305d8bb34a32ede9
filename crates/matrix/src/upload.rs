//! Copying tiles of a host matrix to a device, while the device works on earlier ones.
//!
//! A device reads only pinned memory at full speed. So the host's threads decode each tile into one of
//! two pinned buffers, while the bus empties the other.

use hashmill_device::{Buffer, Event, Pinned, Strided};
use hashmill_error::Result;
use hashmill_field::StorageWord;
use hashmill_runtime::{Gpu, PooledStream, Threads};

use crate::reader::Runs;
use crate::storage::Cells;
use crate::view::{Matrix, Tile};

/// Elements that pass through pinned memory at a time. More would take longer to pin, and leave more of the
/// first and the last copy with nothing to overlap. With fewer, waking the threads for each chunk shows.
pub const STAGED_ELEMENTS: usize = 1 << 23;

/// One job's stream for copies, and its pinned buffers.
pub(crate) struct Uploader<'a, T: StorageWord> {
    stream: PooledStream<'a>,
    threads: &'a Threads,
    /// Each is allocated on first need, with space for this many cells.
    staging: [Option<Pinned<T>>; 2],
    largest_tile: usize,
}

impl<'a, T: StorageWord> Uploader<'a, T> {
    pub fn new(gpu: &'a Gpu, threads: &'a Threads, largest_tile: usize) -> Result<Self> {
        Ok(Self { stream: gpu.stream()?, threads, staging: [None, None], largest_tile })
    }

    /// Queues a copy of `tile` to the start of `to`, without gaps and in the matrix's layout, and returns the
    /// event of its arrival. The copy begins once `to` is `free`, and goes in chunks that are contiguous in `to`.
    pub fn upload(
        &mut self,
        matrix: &Matrix<'_, T>,
        tile: &Tile,
        to: &Buffer<T>,
        mut free: Option<&Event>,
    ) -> Result<Event> {
        let (runs, mut done) = (matrix.runs(tile), 0);
        let (len, count) =
            (runs.len.clamp(1, self.largest_tile), (self.largest_tile / runs.len.max(1)).max(1));
        for run in (0..runs.count).step_by(count) {
            for offset in (0..runs.len).step_by(len) {
                let start = runs.start + run * runs.stride + offset * runs.step;
                let chunk = Runs {
                    start,
                    len: len.min(runs.len - offset),
                    count: count.min(runs.count - run),
                    ..runs
                };
                self.upload_runs(matrix, chunk, &to.view(done..)?, free.take())?;
                done += chunk.element_count();
            }
        }
        Ok(self.stream.record()?)
    }

    fn upload_runs(
        &mut self,
        matrix: &Matrix<'_, T>,
        runs: Runs,
        to: &Buffer<T>,
        free: Option<&Event>,
    ) -> Result<()> {
        let stream = &*self.stream;
        free.into_iter().try_for_each(|event| stream.wait(event))?;
        match matrix.cells() {
            Cells::Pinned(pinned)
                if pinned.suits(stream)
                    && runs.step == 1
                    && runs.len <= runs.stride
                    && runs.element_count() > 0 =>
            {
                let runs =
                    Strided { start: runs.start, len: runs.len, count: runs.count, stride: runs.stride };
                stream.upload_pinned(pinned, runs, to)?;
            }
            _ => {
                self.staging.swap(0, 1);
                let kept = self.staging[0]
                    .take()
                    .map_or_else(|| stream.device().pin_scratch(self.largest_tile), Ok)?;
                let (staging, reader) = (self.staging[0].insert(kept), matrix.reader()?);
                reader.stage(self.threads, runs, &mut staging.get_mut()?[..runs.element_count()]);
                stream.upload_pinned(staging, Strided::first(runs.element_count()), to)?;
            }
        }
        Ok(())
    }
}
