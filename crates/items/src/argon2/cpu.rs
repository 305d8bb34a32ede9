//! The CPU schedule: a few lanes, of one hash or of several, take turns at a block each. Each asks
//! for its next reference as soon as it knows it, and that arrives while the others work.
//!
//! A large hash that has the machine to itself, as at a login, spreads its lanes over threads instead.

// A closure can only carry an attribute as an argument.
use std::convert::identity as inlined;
use std::ops::Range;

use hashmill_lanes::{Lanes, Level, Machine, Scalar, Task, Transpose, Word64, prefetch};
use hashmill_runtime::{Cancellation, run_parallel};
use zeroize::Zeroizing;

use super::blake2b::{long_hash, long_hash_words};
use super::block::{BLOCK_WORDS, Compressor, position};
use super::blocks::Blocks;
use super::indexing::Cursor;
use crate::algorithm::argon2::{Params, Version};
use crate::batch::cpu::wipe_stack;

/// The most lanes that take turns. More would push each other's blocks out of the first cache.
pub(super) const MOST_TURNS: usize = 4;
/// Blocks in a segment that takes a few times longer to fill than a thread does to start.
const WORTH_A_THREAD: u32 = 1024;

/// Hashes from their H0 to their tags.
pub(super) struct Hashes<'a> {
    pub params: &'a Params,
    pub references: &'a [u32],
    pub seeds: &'a [Zeroizing<[u64; 8]>],
    pub memory: Blocks<'a>,
    pub tags: &'a mut [u8],
    /// Looked at before each segment. The tags of a cancelled run mean nothing.
    pub cancellation: &'a Cancellation,
}

#[inline(always)]
fn scatter<W: Lanes<Element = u64>>(word: W, lanes: usize, mut take: impl FnMut(usize, u64)) {
    for (lane, &value) in word.scatter::<8>()[..lanes.min(W::COUNT)].iter().enumerate() {
        take(lane, value);
    }
}

/// What one thread does of some hashes at a time.
struct Part<'h, 'a> {
    hashes: &'h mut Hashes<'a>,
    /// Whether it makes the first blocks of all lanes.
    begins: bool,
    lanes: Range<usize>,
    /// They are whole segments.
    steps: Range<u64>,
    /// Whether it makes the tags.
    ends: bool,
}

impl Part<'_, '_> {
    /// Never inlined, so that all it spills lies in the part of the stack that its caller then wipes.
    #[inline(never)]
    fn run_at(self, level: Level) {
        level.run(self);
    }
}

impl Task for Part<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn run<M: Machine>(self) {
        if self.begins {
            self.hashes.first_blocks::<M::Word64>();
        }
        self.hashes.fill_segments::<M::Word64>(self.lanes, self.steps);
        if self.ends {
            self.hashes.tags::<M::Word64>();
        }
    }
}

impl Hashes<'_> {
    /// Computes the tags, on up to `threads` threads if the segments are long enough to be worth starting them.
    pub fn run(mut self, level: Level, threads: usize) {
        let (all_lanes, steps, segment_len) =
            (self.all_lanes(), self.params.steps(), self.params.segment_len());
        if threads == 1 || all_lanes == 1 || segment_len < WORTH_A_THREAD {
            return Part {
                hashes: &mut self,
                begins: true,
                lanes: 0..all_lanes,
                steps: 0..steps,
                ends: true,
            }
            .run_at(level);
        }
        Part { hashes: &mut self, begins: true, lanes: 0..all_lanes, steps: 0..0, ends: false }.run_at(level);
        let each = all_lanes.div_ceil(threads);
        for start in (0..steps).step_by(segment_len as usize) {
            if self.cancellation.is_requested() {
                return;
            }
            run_parallel(all_lanes.div_ceil(each), |thread| {
                #[allow(unsafe_code, reason = "threads share one hash's memory")]
                // SAFETY: each thread writes this one segment of its own lanes. No block refers to the same
                // segment of another lane (RFC 9106, section 3.4), and all threads end before the next.
                let memory = unsafe { self.memory.alias() };
                let hashes = &mut Hashes { memory, tags: &mut [], ..self };
                let (lanes, steps) = (
                    thread * each..all_lanes.min((thread + 1) * each),
                    start..start + u64::from(segment_len),
                );
                Part { hashes, begins: false, lanes, steps, ends: false }.run_at(level);
                wipe_stack();
            });
        }
        Part { hashes: &mut self, begins: false, lanes: 0..all_lanes, steps: 0..0, ends: true }.run_at(level);
    }

    /// Computes `steps`, which are whole segments, of these `lanes`.
    #[inline(always)]
    fn fill_segments<W: Word64 + Transpose>(&mut self, lanes: Range<usize>, steps: Range<u64>) {
        let segment_len = u64::from(self.params.segment_len());
        let turns = lanes.len().div_ceil(lanes.len().div_ceil(MOST_TURNS));
        for start in steps.step_by(segment_len as usize) {
            if self.cancellation.is_requested() {
                return;
            }
            for first in lanes.clone().step_by(turns) {
                let (lanes, steps) = (first..lanes.end.min(first + turns), start.max(2)..start + segment_len);
                match start >= self.params.lane_len().into() && self.params.version() == Version::V19 {
                    true => self.fill::<W, true>(lanes, steps),
                    false => self.fill::<W, false>(lanes, steps),
                }
            }
        }
    }

    /// Lanes are numbered through all hashes, as they lie in memory.
    fn all_lanes(&self) -> usize {
        self.seeds.len() * self.params.lanes() as usize
    }

    #[inline(always)]
    fn first_blocks<W: Word64 + Transpose>(&mut self) {
        let (lanes, lane_len, count) =
            (self.params.lanes() as usize, self.params.lane_len() as usize, 2 * self.all_lanes());
        for first in (0..count).step_by(W::COUNT) {
            let message = |block: usize, word: usize| match self.seeds[block / 2 / lanes].get(word) {
                Some(&seed) => seed,
                None => ((block / 2 % lanes) as u64) << 32 | (block % 2) as u64,
            };
            long_hash::<W>(
                8 * BLOCK_WORDS,
                9,
                #[inline(always)]
                |_, word| W::gather::<8>(|lane| message((first + lane).min(count - 1), word)),
                #[inline(always)]
                |piece, i, word| {
                    scatter(word, count - first, |lane, value| {
                        let block = (first + lane) / 2 * lane_len + (first + lane) % 2;
                        self.memory[block].0[position::<W>(4 * piece + i)] = value;
                    });
                },
            );
        }
    }

    /// Computes `steps`, which lie in one segment, of a few `lanes`. With `XOR`, each result is XORed
    /// into the block of the pass before.
    #[inline(always)]
    fn fill<W: Word64 + Transpose, const XOR: bool>(&mut self, lanes: Range<usize>, steps: Range<u64>) {
        let (params, geometry) = (self.params, self.params.geometry());
        let (hash_lanes, lane_len) = (params.lanes() as usize, params.lane_len() as usize);
        if steps.is_empty() {
            return;
        }
        let (start, independent) = (params.cursor(0, steps.start), steps.start < params.independent_steps());
        let (first_index, len) = (start.index.get() as usize, (steps.end - steps.start) as usize);
        // The reference of step `done` of this segment, given the first word of the block before.
        let reference = |(hash_start, lane): (usize, usize), done: usize, random: u64| {
            let at = Cursor {
                lane: Scalar::new(lane as u32),
                index: Scalar::new((first_index + done) as u32),
                ..start
            };
            let block = match independent {
                true => self.references[(steps.start as usize + done) * hash_lanes + lane],
                false => geometry.reference(at, Scalar::new(random), hash_lanes == 1).get(),
            };
            hash_start + block as usize
        };
        let mut turns = [((0, 0), 0, 0); MOST_TURNS];
        let turns = &mut turns[..lanes.len()];
        for (turn, lane) in turns.iter_mut().zip(lanes) {
            let place = ((lane - lane % hash_lanes) * lane_len, lane % hash_lanes);
            let previous = lane * lane_len + (first_index + lane_len - 1) % lane_len;
            *turn = (place, previous, reference(place, 0, self.memory[previous].0[0]));
        }
        let mut compressor = Compressor::new();
        let (blocks, is_alone) = (self.memory.as_ptr(), turns.len() == 1);
        let mut coming = [blocks; 2];
        for done in 0..len {
            for (place, previous, wanted) in turns.iter_mut() {
                let current = place.0 + place.1 * lane_len + first_index + done;
                // What the last turn will need next is asked for in four parts. All at once, it would
                // fill the cache's miss buffers and stall this turn.
                let meanwhile = inlined(
                    #[inline(always)]
                    move |part: usize| {
                        prefetch(coming[part / 2].cast::<[u64; BLOCK_WORDS / 2]>().wrapping_add(part % 2))
                    },
                );
                compressor.rows::<W>(&self.memory[*previous], &self.memory[*wanted], meanwhile);
                for columns in 0..8 / W::COUNT {
                    compressor.columns::<W, XOR>(columns, &mut self.memory[current], meanwhile);
                    if columns == 0 && done + 1 < len {
                        *wanted = reference(*place, done + 1, self.memory[current].0[0]);
                        coming = [blocks.wrapping_add(*wanted), blocks.wrapping_add(current + 1)];
                        if is_alone {
                            prefetch(coming[0]);
                        }
                    }
                }
                *previous = current;
            }
        }
    }

    #[inline(always)]
    fn tags<W: Word64 + Transpose>(&mut self) {
        let (lanes, lane_len, len) =
            (self.params.lanes() as usize, self.params.lane_len() as usize, self.params.tag_len());
        let (count, words) = (self.seeds.len(), long_hash_words(len));
        let mut output = Zeroizing::new(vec![0u64; count * words]);
        for first in (0..count).step_by(W::COUNT) {
            let last_blocks = |hash: usize, at: usize| {
                (1..=lanes).fold(0, |sum, lane| sum ^ self.memory[(hash * lanes + lane) * lane_len - 1].0[at])
            };
            long_hash::<W>(
                len,
                BLOCK_WORDS,
                #[inline(always)]
                |row, word| {
                    W::gather::<8>(|lane| {
                        last_blocks((first + lane).min(count - 1), position::<W>(16 * row + word))
                    })
                },
                #[inline(always)]
                |piece, i, word| {
                    scatter(word, count - first, |lane, value| {
                        output[(first + lane) * words + 4 * piece + i] = value.to_le()
                    });
                },
            );
        }
        for (tag, words) in self.tags.chunks_mut(len).zip(output.chunks(words)) {
            tag.copy_from_slice(&bytemuck::cast_slice(words)[..len]);
        }
    }
}
