//! The CPU schedule: a thread takes a few SIMD words of lanes through all stages of a pass, in its caches.
//!
//! Lanes that are neighbours in the matrix are read and written by the [rounds] themselves. Others are
//! first gathered into the thread's copy, or scattered from it afterwards.

mod rounds;
mod twiddles;

use std::ops::Range;

use hashmill_error::Result;
use hashmill_field::{Coefficient, CpuWord, Fp, LaneWord, PrimeField, Unreduced};
use hashmill_lanes::{Level, Machine, Scalar, Task, Word, reverse_index};
use hashmill_runtime::{Cancellation, Threads};

use self::rounds::{Port, Stages};
use self::twiddles::{Derived, Listed};
use super::lanes::{Lanes, Numbering};
use super::plan::{Depths, Exit, Network, Pass};
use super::raw::RawMatrix;

/// A word of lanes then takes at most 64 KiB, most of which stays in the first cache.
pub(super) const DEPTHS: Depths = Depths { most: 10, good: 10, bridge: 10, contiguous: 10 };
/// Lanes that a thread takes at a time: a kibibyte of each row, so that memory is read in runs.
const TOGETHER: usize = 256;
/// The most lanes in a word.
const WIDEST: usize = 16;
const CACHE_LINE_BYTES: usize = 64;
/// A prefetch leads its copy by about this many runs. The rows of a tile are too far apart for the
/// hardware's own.
const LEAD: usize = 48;
/// Rows that are a power of two apart share their positions in a cache, which has only about this many.
const MAX_ROWS_AHEAD: usize = 8;
/// Elements of work that are worth handing to another thread.
const WORTH_A_THREAD: usize = 1 << 15;

/// Neighbouring lanes whose elements are neighbours in memory, and in one word.
struct Run {
    /// Where its first row is in the thread's copy, and in the matrix.
    in_copy: usize,
    in_matrix: usize,
    len: usize,
}

/// What one thread has for the lanes that it is working on.
#[derive(Default)]
struct Workspace<T> {
    /// Each lane's tile, the low bits of its rows, and its column.
    lanes: Vec<(usize, usize, usize)>,
    runs: Vec<Run>,
    listed: Listed<T>,
}

impl<T> Workspace<T> {
    /// Elements by which a prefetch leads, where rows are `step` apart.
    fn lead(&self, step: usize) -> usize {
        LEAD.div_ceil(self.runs.len().max(1)).min(MAX_ROWS_AHEAD) * step
    }

    /// The tile of each lane from `first` on. Idle lanes have that of the last.
    fn tiles(&self, first: usize) -> [u32; WIDEST] {
        std::array::from_fn(|lane| self.lanes[(first + lane).min(self.lanes.len() - 1)].0 as u32)
    }

    /// Each run's last element is prefetched, and this one too, since runs need not start at a cache line.
    fn first_element(&self) -> usize {
        self.runs.first().map_or(0, |run| run.in_matrix)
    }
}

/// Some groups of lanes of one pass. It returns the largest word that a first pass has read.
struct Groups<'a, F: PrimeField> {
    pass: &'a Pass<F>,
    lanes: Lanes,
    columns: usize,
    from: RawMatrix<'a, F::Word>,
    to: RawMatrix<'a, F::Word>,
    numbers: Range<usize>,
}

/// Copies a run. The usual lengths are spelt out, so that each is one instruction and not a call.
macro_rules! with_len {
    ($len:expr, |$known:ident| $copy:expr) => {
        match $len {
            16 => {
                let $known = 16;
                $copy
            }
            8 => {
                let $known = 8;
                $copy
            }
            4 => {
                let $known = 4;
                $copy
            }
            2 => {
                let $known = 2;
                $copy
            }
            1 => {
                let $known = 1;
                $copy
            }
            $known => $copy,
        }
    };
}

#[allow(unsafe_code, reason = "threads share one matrix")]
impl<F: PrimeField> Groups<'_, F> {
    /// Lists the lanes of a group, and returns the first of its cosets.
    fn locate(&self, number: usize, space: &mut Workspace<F::Word>) -> usize {
        let Lanes { spans_tiles, span, index_bits, count, tiles, cosets } = self.lanes;
        let (chunk, set) = (number % count.div_ceil(TOGETHER), number / count.div_ceil(TOGETHER));
        let numbering = Numbering { span: Scalar::new(span), index_bits: Scalar::new(index_bits) };
        let lane = |lane: usize| {
            let (index, column) = numbering.locate(Scalar::new(lane as u32));
            let (index, column) = (index.get() as usize, column.get() as usize);
            let (slot, low) = if spans_tiles { (index, 0) } else { (set % tiles, index) };
            let is_in_order = matches!(self.pass.exit, Exit::InOrder);
            (if is_in_order { slot } else { reverse_index(slot, self.pass.depth) }, low, column)
        };
        space.lanes.clear();
        space.lanes.extend(
            (chunk * TOGETHER..(chunk + 1) * TOGETHER).map(lane).filter(|lane| lane.2 < self.columns),
        );
        set / tiles * cosets[0]
    }

    /// Finds the runs in `matrix`, given each lane's first row from its tile and its low bits.
    fn find_runs(
        &self,
        space: &mut Workspace<F::Word>,
        width: usize,
        matrix: RawMatrix<'_, F::Word>,
        row: impl Fn(usize, usize) -> usize,
    ) {
        space.runs.clear();
        for (lane, &(tile, low, column)) in space.lanes.iter().enumerate() {
            let in_matrix = row(tile, low) * matrix.strides[0] + column * matrix.strides[1];
            match space.runs.last_mut() {
                Some(run) if lane % width > 0 && run.in_matrix + run.len == in_matrix => run.len += 1,
                _ => space.runs.push(Run { in_copy: lane, in_matrix, len: 1 }),
            }
        }
    }

    /// From one row of a copy to the next. An odd number of cache lines spreads the rows over all cache sets.
    fn pitch(&self) -> usize {
        (TOGETHER.min(self.lanes.count).div_ceil(WIDEST) | 1) * WIDEST
    }

    fn in_copy<'a>(&self, copy: &'a mut [F::Word]) -> Port<'a, F::Word> {
        let step = self.pitch();
        Port { memory: RawMatrix::new(copy, [step, 1]), start: 0, step, is_reversed: false, is_matrix: false }
    }

    /// The runs as a port, if they are whole words side by side that share their twiddles. The tile's rows are
    /// `2^shift` rows apart.
    fn in_matrix<'a>(
        &self,
        space: &Workspace<F::Word>,
        width: usize,
        memory: RawMatrix<'a, F::Word>,
        shift: u32,
    ) -> Option<Port<'a, F::Word>> {
        let (start, step) = (space.first_element(), memory.strides[0] << shift);
        let is_whole = |(word, run): (usize, &Run)| (run.in_matrix, run.len) == (start + word * width, width);
        (!self.lanes.spans_tiles && space.runs.iter().enumerate().all(is_whole)).then_some(Port {
            memory,
            start,
            step,
            is_reversed: false,
            is_matrix: true,
        })
    }

    /// Calls `copy` with each row of each run: where it is in `matrix`, and which words of the thread's copy
    /// it has. The tile's rows are `2^shift` rows apart, and row `r` is row `position(r)` of the copy.
    #[inline(always)]
    fn each_run(
        &self,
        space: &Workspace<F::Word>,
        (matrix, shift): (RawMatrix<'_, F::Word>, u32),
        position: impl Fn(usize) -> usize,
        mut copy: impl FnMut(usize, Range<usize>),
    ) {
        let (step, pitch, rows) = (matrix.strides[0] << shift, self.pitch(), 0..1usize << self.pass.stages);
        if step < WIDEST {
            // A run's rows share cache lines, so it is done from end to end.
            for run in &space.runs {
                with_len!(run.len, |len| for row in rows.clone() {
                    let in_copy = run.in_copy + position(row) * pitch;
                    copy(run.in_matrix + row * step, in_copy..in_copy + len);
                });
            }
            return;
        }
        let lead = space.lead(step);
        for row in rows {
            matrix.prefetch(space.first_element() + row * step + lead);
            for run in &space.runs {
                let (in_matrix, in_copy) = (run.in_matrix + row * step, run.in_copy + position(row) * pitch);
                matrix.prefetch(in_matrix + lead + run.len - 1);
                with_len!(run.len, |len| copy(in_matrix, in_copy..in_copy + len));
            }
        }
    }

    #[inline(always)]
    fn gather<W: CpuWord>(&self, space: &Workspace<F::Word>, copy: &mut [F::Word], shift: u32) {
        if !space.lanes.len().is_multiple_of(W::COUNT) {
            // What idle lanes hold from before must not look like a word outside the field.
            for row in copy.chunks_exact_mut(self.pitch()) {
                F::Word::store_lanes::<W>(
                    Word::splat(0.into()),
                    &mut row[space.lanes.len() / W::COUNT * W::COUNT..],
                );
            }
        }
        self.each_run(
            space,
            (self.from, shift),
            |row| row,
            #[inline(always)]
            |from, to| {
                // SAFETY: within a pass, only the group that has a lane touches its elements.
                unsafe { self.from.read(from, &mut copy[to]) }
            },
        );
    }

    #[inline(always)]
    fn scatter(&self, space: &Workspace<F::Word>, copy: &[F::Word], shift: u32, is_reversed: bool) {
        let position = |row| if is_reversed { reverse_index(row, self.pass.stages) } else { row };
        self.each_run(
            space,
            (self.to, shift),
            position,
            #[inline(always)]
            |to, from| {
                // SAFETY: the output's elements are distinct, and each belongs to one lane. A pass in place writes
                // only the elements that this group has read.
                unsafe { self.to.write(to, &copy[from]) }
            },
        );
    }

    /// Multiplies coefficient `k` by `base^k`, in one word's `column` of lanes in these `tiles`.
    #[inline(always)]
    fn unshift<W: CpuWord>(&self, column: &mut [F::Word], tiles: [u32; WIDEST], base: F::Word) {
        let (Pass { depth, stages, .. }, field) = (*self.pass, self.pass.field());
        let mut first = [F::Word::default(); WIDEST];
        for (word, &tile) in first.iter_mut().zip(&tiles[..W::COUNT]) {
            *word = field.encode(field.pow(base, reverse_index(tile as usize, depth) as u64));
        }
        let mut power = Fp::<W, F>::from_word(field, F::Word::load_lanes::<W>(&first));
        let step = field.prepare_constant(field.pow(base, 1 << depth));
        for row in 0..1 << stages {
            let words = &mut column[reverse_index(row, stages) * self.pitch()..];
            let product = Unreduced::from_word(field, F::Word::load_lanes::<W>(words)).reduce() * power;
            F::Word::store_lanes::<W>(product.word(), words);
            power = power.mul_constant(step);
        }
    }

    /// Finds where the lanes go: after the pass's own stages, or after those of a bridge's `coset`. Returns the
    /// logarithm of the distance between a tile's rows there.
    fn find_output(&self, space: &mut Workspace<F::Word>, width: usize, coset: usize) -> u32 {
        let (Pass { depth, stages, exit, .. }, low) = (*self.pass, self.pass.low());
        let is_in_order = matches!(exit, Exit::InOrder);
        self.find_runs(space, width, self.to, |tile, low_bits| match is_in_order {
            true => tile << (stages + low) | low_bits,
            false => coset << (stages + depth) | reverse_index(tile, depth),
        });
        if is_in_order { low } else { depth }
    }

    /// Takes all words of lanes through `stages` of `network` from `depth` on. They are in their own tiles,
    /// or else in that of a `coset`.
    #[inline(always)]
    fn transform<W: CpuWord>(
        &self,
        space: &mut Workspace<F::Word>,
        stages: Stages<'_, F>,
        (network, depth): (Network<F>, u32),
        coset: Option<usize>,
    ) -> F::Word {
        let words = space.lanes.len().div_ceil(W::COUNT);
        if coset.is_some() || !self.lanes.spans_tiles {
            let tile = W::splat(coset.unwrap_or(space.lanes[0].0) as u32);
            space.listed.fill(&Derived::new(network, depth, stages.count, tile));
            // SAFETY: within a pass, only the group that has a lane touches its elements. A pass in place writes
            // only the elements that this group has read.
            return unsafe { stages.run::<W>(0..words, &space.listed) };
        }
        let mut largest = F::Word::default();
        for word in 0..words {
            let twiddles = Derived::new(network, depth, stages.count, W::load(&space.tiles(word * W::COUNT)));
            // SAFETY: lanes that span tiles are in the thread's own copy.
            largest = largest.max(unsafe { stages.run::<W>(word..word + 1, &twiddles) });
        }
        largest
    }

    /// One group: the pass's own stages, and then those of each coset if it is a bridge.
    #[inline(always)]
    fn group<W: CpuWord>(
        &self,
        number: usize,
        space: &mut Workspace<F::Word>,
        [copy, second]: [&mut [F::Word]; 2],
    ) -> F::Word {
        let (Pass { network, depth, stages: count, entry, exit, unshift }, low) =
            (*self.pass, self.pass.low());
        let first_coset = self.locate(number, space);
        if space.lanes.is_empty() {
            return F::Word::default();
        }
        self.find_runs(space, W::COUNT, self.from, |tile, low_bits| tile << (count + low) | low_bits);
        let input = self.in_matrix(space, W::COUNT, self.from, low);
        if input.is_none() {
            self.gather::<W>(space, copy, low);
        }
        let forward = if let Exit::Cosets(forward) = exit { Some(forward) } else { None };
        let cosets = forward.map_or(0..0, |_| first_coset..first_coset + self.lanes.cosets[0]);
        let (is_reversed, mut largest) = (matches!(exit, Exit::Reversed), F::Word::default());
        for coset in [None].into_iter().chain(cosets.map(Some)) {
            let is_written = coset.is_some() || forward.is_none();
            let shift = if is_written { self.find_output(space, W::COUNT, coset.unwrap_or(0)) } else { 0 };
            let output =
                self.in_matrix(space, W::COUNT, self.to, shift).filter(|_| is_written && unshift.is_none());
            let (own, spare) = (self.in_copy(copy), self.in_copy(second));
            let (from, work, stages_of) = match forward.filter(|_| coset.is_some()) {
                // The inverse has left the coefficients in bit-reversed order.
                Some(forward) => {
                    (Port { is_reversed: true, ..own }, spare, (forward, self.pass.cosets().ilog2()))
                }
                None => (input.unwrap_or(own), own, (network, depth)),
            };
            let stages = Stages {
                field: self.pass.field(),
                count,
                ports: [from, work, output.map_or(work, |port| Port { is_reversed, ..port })],
                entry: entry.filter(|_| coset.is_none()),
                is_final: is_written && self.pass.is_final(),
            };
            largest = largest.max(self.transform::<W>(space, stages, stages_of, coset));
            if let Some(base) = unshift {
                for first in (0..space.lanes.len()).step_by(W::COUNT) {
                    self.unshift::<W>(&mut copy[first..], space.tiles(first), base);
                }
            }
            if is_written && output.is_none() {
                self.scatter(space, if coset.is_some() { second } else { copy }, shift, is_reversed);
            }
        }
        largest
    }

    #[inline(always)]
    fn with<W: CpuWord>(self) -> F::Word {
        // A copy of the lanes that starts at a cache line, and a second one for a bridge.
        let len = self.pitch() << self.pass.stages;
        let copies = if matches!(self.pass.exit, Exit::Cosets(_)) { 2 } else { 1 };
        let (mut memory, mut space, mut largest) =
            (vec![F::Word::default(); copies * len + WIDEST], Workspace::default(), F::Word::default());
        let skipped = memory.as_ptr().align_offset(CACHE_LINE_BYTES).min(WIDEST);
        let (copy, second) = memory[skipped..].split_at_mut(len);
        for number in self.numbers.clone() {
            largest = largest.max(self.group::<W>(number, &mut space, [copy, second]));
        }
        largest
    }
}

impl<F: PrimeField> Task for Groups<'_, F> {
    type Output = F::Word;

    #[inline(always)]
    fn run<M: Machine>(self) -> F::Word {
        self.with::<M::Word32>()
    }
}

/// One instruction set, and the threads that run it.
#[derive(Clone, Copy)]
pub(super) struct CpuPasses<'a> {
    pub level: Level,
    pub threads: &'a Threads,
    pub cancellation: &'a Cancellation,
}

impl CpuPasses<'_> {
    /// Runs `pass` on `columns` columns. If it is a first pass, returns the largest word that it read.
    ///
    /// No two elements of `to` may lie on one another. It is apart from `from`, or the very same elements in a
    /// pass that leaves each element in its tile.
    pub fn run<F: PrimeField>(
        self,
        pass: &Pass<F>,
        columns: usize,
        from: RawMatrix<'_, F::Word>,
        to: RawMatrix<'_, F::Word>,
    ) -> Result<F::Word> {
        let lanes = Lanes::new(pass, columns, [from.strides, to.strides], self.level.lanes())?;
        let groups = lanes.count.div_ceil(TOGETHER) * lanes.tiles * lanes.cosets[1];
        // Each thread gets several chunks, so that they end together, but no chunk is long.
        let elements_per_thread = lanes.count.min(TOGETHER) << pass.stages;
        let iteration = (groups / (8 * self.threads.count()))
            .min(64 * WORTH_A_THREAD / elements_per_thread)
            .max(WORTH_A_THREAD.div_ceil(elements_per_thread));
        let largest = self.threads.each_chunk(&mut vec![(); groups], iteration, |first, chunk| {
            let numbers = first..first + if self.cancellation.is_requested() { 0 } else { chunk.len() };
            self.level.run(Groups { pass, lanes, columns, from, to, numbers })
        });
        Ok(self.cancellation.check().map(|()| largest.unwrap_or_default())?)
    }
}
