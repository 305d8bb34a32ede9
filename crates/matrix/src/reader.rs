//! Reading the cells of a matrix that is on the host.

use hashmill_field::StorageWord;
use hashmill_lanes::{copy_past_cache, prefetch};
use hashmill_runtime::Threads;

use crate::storage::{IntegerType, Source};

/// Elements that one thread decodes at a time.
const DECODED_CHUNK: usize = 1 << 15;

/// Where the cells of a tile lie: in `count` runs of `len` cells. The runs are rows or columns,
/// whichever the matrix's layout keeps together.
#[derive(Clone, Copy, Debug)]
pub struct Runs {
    /// The offset of the first element.
    pub start: usize,
    /// The number of elements in each run.
    pub len: usize,
    /// The number of runs.
    pub count: usize,
    /// From the first element of one run to that of the next.
    pub stride: usize,
    /// From one element of a run to the next.
    pub step: usize,
}

impl Runs {
    /// The number of elements in all runs.
    pub fn element_count(self) -> usize {
        self.len * self.count
    }

    /// The cells from the first to the last, those in the gaps included.
    pub fn span(self) -> usize {
        if self.element_count() == 0 {
            0
        } else {
            (self.count - 1) * self.stride + (self.len - 1) * self.step + 1
        }
    }
}

/// Reads a host matrix. An integer that does not fit a word is read as a word outside the field.
#[derive(Clone, Copy)]
pub enum Reader<'a, T> {
    /// Integers in memory.
    Bytes(&'a [u8], IntegerType),
    /// Its elements are numbered row by row.
    Source(&'a dyn Source<T>),
}

impl<'a, T: StorageWord> Reader<'a, T> {
    /// Fills `words` with the cells of `runs`, end to end, leaving out the first `skipped`.
    pub fn read(self, runs: Runs, mut skipped: usize, mut words: &mut [T]) {
        while !words.is_empty() {
            let (run, offset) = (skipped / runs.len, skipped % runs.len);
            let start = runs.start + run * runs.stride + offset * runs.step;
            let len = words.len().min(runs.len - offset);
            let count = if len == runs.len { words.len() / len } else { 1 };
            let (chunk, rest) = words.split_at_mut(len * count);
            self.read_all(Runs { start, len, count, ..runs }, chunk);
            (skipped, words) = (skipped + chunk.len(), rest);
        }
    }

    /// Fills `words` with all cells of `runs`, on several threads.
    pub fn read_on(self, threads: &Threads, runs: Runs, words: &mut [T]) {
        threads.each_chunk(words, DECODED_CHUNK, |skipped, words| self.read(runs, skipped, words));
    }

    /// Like [`read_on`](Self::read_on), for `words` that only a device will read.
    ///
    /// The runs of a column range each lie on another page, where the CPU's own prefetcher does not follow. So each
    /// is prefetched.
    pub(crate) fn stage(self, threads: &Threads, runs: Runs, words: &mut [T]) {
        /// Elements that a thread asks for ahead of those that it copies.
        const AHEAD: usize = 1 << 11;
        let cache_line = 64 / size_of::<T>();
        let is_dense = runs.count == 1 || runs.len == runs.stride;
        let is_in_lines = is_dense || (cache_line..=DECODED_CHUNK).contains(&runs.len);
        let Some(all) = self.words().filter(|_| runs.step == 1 && is_in_lines) else {
            return self.read_on(threads, runs, words);
        };
        let (len, stride) = if is_dense { (AHEAD / 2, AHEAD / 2) } else { (runs.len, runs.stride) };
        threads.each_chunk(words, DECODED_CHUNK.next_multiple_of(len), |skipped, words| {
            copy_past_cache((skipped / len..).zip(words.chunks_mut(len)).map(|(run, to)| {
                let from = &all[runs.start + run * stride..][..to.len()];
                let later = from.as_ptr().wrapping_add((AHEAD / len).max(1).wrapping_mul(stride));
                (0..len.min(AHEAD)).step_by(cache_line).for_each(|cell| prefetch(later.wrapping_add(cell)));
                (bytemuck::cast_slice(from), bytemuck::cast_slice_mut(to))
            }));
        });
    }

    /// All cells, if they are aligned words already.
    pub fn words(self) -> Option<&'a [T]> {
        let Self::Bytes(bytes, integer) = self else { return None };
        bytemuck::try_cast_slice(bytes).ok().filter(|_| integer == IntegerType::of::<T>())
    }

    fn read_all(self, Runs { start, len, count, stride, step }: Runs, words: &mut [T]) {
        let (bytes, integer) = match self {
            Self::Bytes(bytes, integer) => (bytes, integer),
            Self::Source(source) => {
                let (row, column) = (start / stride, start % stride);
                return source.read(row..row + count, column..column + len, words);
            }
        };
        let decode = |start: usize, words: &mut [T]| integer.decode(&bytes[start * integer.size..], words);
        if step == 1 && stride == len {
            return decode(start, words);
        }
        for (run, words) in words.chunks_mut(len).enumerate() {
            let start = start + run * stride;
            match step {
                1 => decode(start, words),
                _ => {
                    words.chunks_mut(1).enumerate().for_each(|(cell, word)| decode(start + cell * step, word))
                }
            }
        }
    }

    /// The cells of `runs`, and the distance from one run to the next: where they lie if they are
    /// aligned words side by side already, and else in `scratch`.
    pub fn view<'s>(self, runs: Runs, scratch: &'s mut Vec<T>) -> (&'s [T], usize)
    where
        'a: 's,
    {
        if runs.element_count() == 0 {
            return (&[], 0);
        }
        if let (Some(words), 1) = (self.words(), runs.step) {
            return (&words[runs.start..], runs.stride);
        }
        scratch.resize(runs.element_count(), T::default());
        self.read_all(runs, scratch);
        (scratch, runs.len)
    }
}
