//! The CPU schedule: each lane takes a short run. One sweep finds the runs' totals, a scan of those
//! gives the total before each run, and a second sweep goes on from there.

use std::marker::PhantomData;

use hashmill_field::{Element, ExtensionField, LaneWord, PrimeField};
use hashmill_lanes::{Level, Machine, Quads, Task, Word32, prefetch, unrolled};
use hashmill_runtime::Threads;

use super::arithmetic::{Operation, Scan};

/// Elements in a run. With an odd number the lanes' runs fall in different cache sets.
const RUN: usize = 63;
const MAX_LANES: usize = 16;
/// Whole runs for the lanes of any word.
const BLOCK: usize = MAX_LANES * RUN;
/// Elements that a thread takes at a time.
const CHUNK: usize = 16 * BLOCK;
/// Elements for each thread that stay in cache from the first sweep to the second.
pub(super) const CACHED: usize = 4 * CHUNK;

/// Finds the largest coefficient.
struct LargestWord<'a, F>(&'a [Element], PhantomData<F>);

impl<F: PrimeField> Task for LargestWord<'_, F> {
    type Output = F::Word;

    #[inline(always)]
    fn run<M: Machine>(self) -> F::Word {
        Scan::<F>::find_largest_word(self.0)
    }
}

/// Whether every coefficient of `elements` is below the modulus of `field`.
pub(super) fn is_in_field<F: PrimeField>(field: F, threads: &Threads, elements: &mut [Element]) -> bool {
    let find_largest = |_, chunk: &mut [Element]| Level::best().run(LargestWord::<F>(chunk, PhantomData));
    threads.each_chunk(elements, CHUNK, find_largest) < Some(field.modulus())
}

/// Finds the total of each run. Except in a product, it also finds the largest coefficient.
struct Totals<'a, F: PrimeField> {
    scan: Scan<F>,
    elements: &'a [Element],
    totals: &'a mut [Element],
}

/// Scans each run, going on from its entry in `starts`.
struct Rescan<'a, F: PrimeField> {
    scan: Scan<F>,
    elements: &'a mut [Element],
    starts: &'a [Element],
}

/// Work that is compiled for each operation, so that its inner loop has no choice to make.
trait Sweep {
    type Output;

    fn operation(&self) -> Operation;

    fn sweep<W: Word32 + Quads>(self, operation: Operation) -> Self::Output;
}

struct Specialised<S>(S);

impl<S: Sweep> Task for Specialised<S> {
    type Output = S::Output;

    #[inline(always)]
    fn run<M: Machine>(self) -> S::Output {
        match self.0.operation() {
            Operation::Sum => self.0.sweep::<M::Word32>(Operation::Sum),
            Operation::Product => self.0.sweep::<M::Word32>(Operation::Product),
            Operation::Divide => self.0.sweep::<M::Word32>(Operation::Divide),
        }
    }
}

/// Raises `largest`, which has the layout of an element, to the coefficients in `limbs`.
#[inline(always)]
fn track_largest<W: Word32, F: PrimeField>(largest: &mut [W; 4], limbs: [W; 4]) {
    let (limb_count, mut word) = (F::Word::LIMBS, F::Word::join_limbs(&largest[..]));
    unrolled!(index in [0, 1, 2, 3] {
        if index < ExtensionField::<F>::PACKED_DEGREE {
            word = F::Word::max_lanes::<W>(word, F::Word::join_limbs(&limbs[index * limb_count..]));
        }
    });
    largest[0] = F::Word::get_limb::<W>(word, 0);
    largest[limb_count - 1] = F::Word::get_limb::<W>(word, limb_count - 1);
}

impl<F: PrimeField> Sweep for Totals<'_, F> {
    type Output = F::Word;

    fn operation(&self) -> Operation {
        self.scan.operation
    }

    #[inline(always)]
    fn sweep<W: Word32 + Quads>(self, operation: Operation) -> F::Word {
        let (extension, is_checked) = (self.scan.extension, operation.is_invertible());
        let (z, mut largest) = (extension.splat::<W>(self.scan.z), [W::splat(0); 4]);
        for (index, totals) in self.totals.chunks_exact_mut(W::COUNT).enumerate() {
            let (runs, later) = self.elements[index * W::COUNT * RUN..].split_at(W::COUNT * RUN);

            let runs: &[u32] = bytemuck::cast_slice(runs);
            let first = W::load_quads(&runs[4 * operation.position(0, RUN)..], 4 * RUN);
            if is_checked {
                track_largest::<W, F>(&mut largest, first);
            }
            let mut total = extension.unpack(first);
            for step in 1..RUN {
                // The next runs are fetched a cache line at a time, behind the arithmetic.
                for line in
                    later.get(step * W::COUNT..(step + 1) * W::COUNT).unwrap_or_default().as_chunks::<4>().0
                {
                    prefetch(line);
                }
                let next = W::load_quads(&runs[4 * operation.position(step, RUN)..], 4 * RUN);
                if is_checked {
                    track_largest::<W, F>(&mut largest, next);
                }
                total = operation.join(total, extension.unpack(next), z);
            }
            W::store_quads(total.pack(), bytemuck::cast_slice_mut(totals), 4);
        }
        let mut lanes = [Element::default(); MAX_LANES];
        W::store_quads(largest, bytemuck::cast_slice_mut(&mut lanes), 4);
        Scan::<F>::find_largest_word(&lanes)
    }
}

impl<F: PrimeField> Sweep for Rescan<'_, F> {
    type Output = ();

    fn operation(&self) -> Operation {
        self.scan.operation
    }

    #[inline(always)]
    fn sweep<W: Word32 + Quads>(self, operation: Operation) {
        let extension = self.scan.extension;
        let z = extension.splat::<W>(self.scan.z);
        for (runs, starts) in
            self.elements.chunks_exact_mut(W::COUNT * RUN).zip(self.starts.chunks_exact(W::COUNT))
        {
            let runs: &mut [u32] = bytemuck::cast_slice_mut(runs);
            let mut total = extension.unpack(W::load_quads(bytemuck::cast_slice(starts), 4));
            for step in 0..RUN {
                let positions = &mut runs[4 * operation.position(step, RUN)..];
                let next = operation.join(total, extension.unpack(W::load_quads(positions, 4 * RUN)), z);
                W::store_quads(
                    if self.scan.is_exclusive { total.pack() } else { next.pack() },
                    positions,
                    4 * RUN,
                );
                total = next;
            }
        }
    }
}

/// Scans `elements`, going on from `total`, and returns the new total.
///
/// If the operation is invertible and a coefficient is outside the field, it returns `None` and changes nothing.
/// The caller checks the input of a product.
pub(super) fn scan<F: PrimeField>(
    scan: Scan<F>,
    level: Level,
    threads: &Threads,
    elements: &mut [Element],
    total: Element,
) -> Option<Element> {
    let (body, rest) = elements.split_at_mut(elements.len() / BLOCK * BLOCK);
    let mut totals = vec![Element::default(); body.len() / RUN];
    let largest = threads.each_chunk(&mut totals, CHUNK / RUN, |first, totals| {
        level.run(Specialised(Totals { scan, elements: &body[first * RUN..], totals }))
    });
    let modulus = scan.extension.base().modulus();
    if largest >= Some(modulus) || Scan::<F>::find_largest_word(rest) >= modulus {
        return None;
    }

    if body.is_empty() {
        return Some(scan.serially(rest, total));
    }
    let rest_is_first = scan.operation == Operation::Divide;
    let total = if rest_is_first { scan.serially(rest, total) } else { total };
    // The totals are reduced, so this check of them passes.
    let total = self::scan(scan.over_runs(RUN), level, Threads::one(), &mut totals, total)?;
    threads.each_chunk(body, CHUNK, |first, elements| {
        level.run(Specialised(Rescan { scan, elements, starts: &totals[first / RUN..] }));
    });
    Some(if rest_is_first { total } else { scan.serially(rest, total) })
}
