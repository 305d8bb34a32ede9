//! The GPU schedule: a warp for each lane, with four words of a block in each thread.
//!
//! G is four steps of 32 calls of its mixing function, and the block passes through shared memory
//! between them. In global memory it stays in the order of the first step.

use std::array::from_fn;

use hashmill_device::{Buffer, Code, signature};
use hashmill_lanes::Word32;
use hashmill_trace::{
    Global, Hint, Program, Shared, U32, U64, Variable, WARP, branch, for_range, global_thread, group, thread,
    warp_barrier, when,
};

use super::blake2b::{long_hash, long_hash_head};
use super::block::BLOCK_WORDS;
use super::indexing::{Cursor, Geometry};
use super::mixing::multiply_mix;

const BLOCK: u32 = BLOCK_WORDS as u32;
/// Small, so that the few threads of the first and last stages spread over the device.
const HASH_GROUP: u32 = 64;

pub(crate) fn programs() -> Vec<Program> {
    vec![
        first_blocks().program(),
        fill(0, false, 1).program(),
        fill(16, true, 1).program(),
        fill(0, false, 2).program(),
        tag_heads().program(),
    ]
}

signature! {
    /// Computes the first two blocks of each lane from its hash's seed, with a thread for each block.
    pub(super) struct FirstBlocks => FirstBlocksParameters {
        seeds: Buffer<u8>,
        memory: Buffer<u8>,
        /// The lanes of all hashes together.
        all_lanes: usize,
        lanes: u32,
        /// Blocks in a lane.
        lane_len: u32,
    }

    /// Computes a run of steps in every lane, with a warp for each. With several lanes the run lies in
    /// one segment; with blocks on the chip it is the whole hash, whose last block is not among them.
    pub(super) struct Fill => FillParameters {
        memory: Buffer<u8>,
        /// The references that do not depend on the data, from the first step on, and a row to spare.
        references: Buffer<u32>,
        /// How many steps have such a reference.
        independent: u32,
        steps: u32,
        lanes: u32,
        /// Blocks in a segment.
        segment_len: u32,
        /// Where the first step is, as in a [`Cursor`].
        index: u32,
        segment_start: u32,
        later_pass: u32,
        /// 1 if later passes XOR their blocks into the old ones.
        xors: u32,
 /// The lanes of all hashes together.
 all_lanes: u32,
    }

    /// Computes the 64 bytes from which the host makes each tag, with a thread for each. So one kernel
    /// serves tags of every length.
    pub(super) struct TagHeads => TagHeadsParameters {
        memory: Buffer<u8>,
        heads: Buffer<u8>,
        count: usize,
        lanes: u32,
        lane_len: u32,
        tag_len: u32,
    }
}

/// Where word `index` of a block lies in global memory. Thread `4 r + i` has the words
/// `16 r + 4 k + i`, as two pairs that each make a warp's access contiguous.
fn position(index: U32) -> U32 {
    let (thread, slot) = (index >> 4 << 2 | index & 3, index >> 2 & 3);
    (slot >> 1) * 64 + thread * 2 + (slot & 1)
}

pub(super) fn first_blocks() -> Code<FirstBlocks> {
    Code::trace(
        "argon2_first_blocks",
        HASH_GROUP,
        |FirstBlocksParameters { seeds, memory, all_lanes, lanes, lane_len }| {
            let (seeds, memory) = (seeds.cast::<U64>(), memory.cast::<U64>());
            let (lane, second) = (global_thread() >> 1, thread() & 1);
            when(lane.lt(all_lanes), || {
                let seed = seeds.at(lane / lanes.widen() * 8);
                let block = memory.at((lane * lane_len.widen() + second.widen()) * u64::from(BLOCK));
                let last_word = U32::pack(second, (lane % lanes.widen()).low());
                long_hash::<U64>(
                    8 * BLOCK_WORDS,
                    9,
                    |_, word| if word < 8 { seed.at(word).load() } else { last_word },
                    |piece, i, word| block.at(position(piece * 4 + i as u32)).store(word),
                );
            });
        },
    )
}

pub(super) fn tag_heads() -> Code<TagHeads> {
    Code::trace(
        "argon2_tag_heads",
        HASH_GROUP,
        |TagHeadsParameters { memory, heads, count, lanes, lane_len, tag_len }| {
            let (memory, hash) = (memory.cast::<U64>(), global_thread());
            when(hash.lt(count), || {
                let last_block = |lane: U32| {
                    memory
                        .at(((hash * lanes.widen() + lane.widen() + 1) * lane_len.widen() - 1)
                            * u64::from(BLOCK))
                };
                let sum = last_block(0.into());
                for_range(U32::from(1), lanes, 1, |lane| {
                    for_range(U32::from(0), BLOCK.into(), 8, |at| {
                        let (ours, theirs) =
                            (sum.at(at).load_vector::<8>(), last_block(lane).at(at).load_vector::<8>());
                        sum.at(at).store_vector::<8>(from_fn(|i| ours[i] ^ theirs[i]));
                    });
                });
                let read = |row: U32, word: usize| sum.at(position(row * 16 + word as u32)).load();
                let head = long_hash_head(tag_len.widen(), tag_len.min(64.into()).widen(), BLOCK_WORDS, read);
                heads.cast::<U64>().at(hash * 8).store_vector(head);
            });
        },
    )
}

/// Where this thread's four words lie in the shared block, in each of G's steps.
fn exchange_places(block: Shared<U64>, thread: U32) -> [[Shared<U64>; 4]; 4] {
    let (line, call) = (thread >> 2, thread & 3);
    from_fn(|step| {
        from_fn(|slot| {
            let argument = (call + (step % 2 * slot) as u32) % 4 + 4 * slot as u32;
            let (row, word) =
                if step < 2 { (line, argument) } else { (argument >> 1, line * 2 + (argument & 1)) };
            // Rows are offset so that the 16 threads of an access meet 16 different banks.
            block.at(row * 16 + (word ^ (row & 1) << 3 ^ (row & 2) << 1))
        })
    })
}

fn xor(a: [U64; 4], b: [U64; 4]) -> [U64; 4] {
    from_fn(|i| a[i] ^ b[i])
}

/// Moves the block from the order of one of G's steps to that of the next. Each thread writes the
/// places that it read, so one barrier is enough.
fn exchange(words: [U64; 4], places: &[[Shared<U64>; 4]; 4], step: usize) -> [U64; 4] {
    places[step].iter().zip(words).for_each(|(place, word)| place.store(word));
    warp_barrier();
    places[(step + 1) % 4].map(Shared::<U64>::load)
}

/// This thread's share of one hash's blocks, of which those from 2 to `2 + on_chip` stay in shared
/// memory. A thread only ever reads what it, or an earlier launch, has written.
struct Memory {
    global: Global<U64>,
    shared: Shared<U64>,
    on_chip: u32,
    /// The index of this thread in its warp.
    thread: U32,
}

impl Memory {
    fn either(&self, block: U32, shared: impl FnOnce(Shared<U64>), global: impl FnOnce(Global<U64>)) {
        let global = || global(self.global.at(block.widen() * u64::from(BLOCK)));
        match self.on_chip {
            0 => global(),
            len => branch((block - 2).lt(len), || shared(self.shared.at((block - 2) * BLOCK)), global),
        }
    }

    /// The hint leaves the cache to blocks just written, which are the likeliest references.
    fn load(&self, block: U32, to: [Variable<U64>; 4]) {
        let set = |pairs: [[U64; 2]; 2]| to.iter().zip(pairs.concat()).for_each(|(to, word)| to.set(word));
        self.either(
            block,
            |at| set([at, at.at(64)].map(Shared::<U64>::load_vector)),
            |at| set([at, at.at(64usize)].map(|at| at.hinted(Hint::Streaming).load_vector())),
        );
    }

    fn store(&self, block: U32, [a, b, c, d]: [U64; 4]) {
        self.either(
            block,
            |at| [(at, [a, b]), (at.at(64), [c, d])].into_iter().for_each(|(at, pair)| at.store_vector(pair)),
            |at| {
                [(at, [a, b]), (at.at(64usize), [c, d])]
                    .into_iter()
                    .for_each(|(at, pair)| at.store_vector(pair))
            },
        );
    }

    /// Each thread asks for a different 32 bytes.
    fn prefetch(&self, block: U32) {
        self.either(block, |_| {}, |at| at.at(self.thread * 2).prefetch());
    }
}

fn advance(at: Cursor<U32>, segment_len: U32) -> Cursor<U32> {
    let next = at.index + 1;
    let ends_pass = next.eq(segment_len * 4);
    let index = ends_pass.select(0.into(), next);
    let segment_start = next.eq(at.segment_start + segment_len).select(index, at.segment_start);
    Cursor { lane: at.lane, index, segment_start, later_pass: ends_pass.select(1.into(), at.later_pass) }
}

/// `on_chip` blocks of each hash stay in shared memory. `one_lane` saves the work of choosing among lanes.
///
/// A group has `warp_count` warps. Past the last lane, a warp repeats that lane in step with its own, and writes the same.
pub(super) fn fill(on_chip: u32, one_lane: bool, warp_count: u32) -> Code<Fill> {
    Code::<Fill>::trace("argon2_fill", warp_count * WARP, |given| {
        let FillParameters { references, independent, steps, lanes, segment_len, xors, .. } = given;
        let (FillParameters { index, segment_start, later_pass, .. }, memory) =
            (given, given.memory.cast::<U64>());
        let (lanes, lane_len) = (if one_lane { 1.into() } else { lanes }, segment_len * 4);
        let (lane_index, warp, thread) = match warp_count {
            1 => (group(), U32::from(0), thread()),
            _ => (
                (group() * warp_count + thread() / WARP).min(given.all_lanes - 1),
                thread() / WARP,
                thread() % WARP,
            ),
        };
        let lane = if one_lane { 0.into() } else { lane_index % lanes };
        let memory = Memory {
            global: memory
                .at((lane_index - lane).widen() * lane_len.widen() * u64::from(BLOCK))
                .at(thread * 2),
            shared: Shared::new(warp_count * on_chip * BLOCK).at(warp * (on_chip * BLOCK) + thread * 2),
            on_chip,
            thread,
        };
        let places = exchange_places(Shared::new(warp_count * BLOCK).at(warp * BLOCK), thread);
        let new_block = || [U64::from(0); 4].map(Variable::new);
        let (previous, referenced) = (new_block(), new_block());
        let table = |step: U32| references.read_only().at(step.widen() * lanes.widen()).at(lane).load();
        // Thread 0 has the word that decides a reference. Only this load has to be waited for.
        let request = |at: Cursor<U32>, step: U32, first: U64, known: U32| {
            let random =
                U32::pack(first.low().shuffle(0), if one_lane { 0.into() } else { first.high().shuffle(0) });
            let reference = step
                .lt(independent)
                .select(known, Geometry { lanes, segment_len }.reference(at, random, one_lane));
            when(step.lt(steps), || memory.load(reference, referenced));
        };
        memory.load(lane * lane_len + (index - 1).min(lane_len - 1), previous);
        request(
            Cursor { lane, index, segment_start, later_pass },
            0.into(),
            previous[0].get(),
            table(0.into()),
        );

        let carried = [index, segment_start, later_pass].map(Variable::new);
        for_range(U32::from(0), steps, 1, |step| {
            let [index, segment_start, later_pass] = carried.map(Variable::get);
            let next = advance(Cursor { lane, index, segment_start, later_pass }, segment_len);
            carried
                .iter()
                .zip([next.index, next.segment_start, next.later_pass])
                .for_each(|(to, value)| to.set(value));
            let sum = xor(previous.map(Variable::get), referenced.map(Variable::get));
            let mut words = exchange(multiply_mix(sum), &places, 0);

            // These come from the cache, and arrive while the block is being mixed.
            let (current, old) = (lane * lane_len + index, new_block());
            when((later_pass & xors).ne(0), || memory.load(current, old));
            let [known, after_that] = [1, 2].map(|ahead| table((step + ahead).min(independent)));
            words = exchange(multiply_mix(words), &places, 1);
            words = multiply_mix(exchange(multiply_mix(words), &places, 2));

            let sum = xor(sum, old.map(Variable::get));
            request(next, step + 1, words[0] ^ sum[0], known);
            let block = xor(exchange(words, &places, 3), sum);
            memory.store(current, block);
            previous.iter().zip(block).for_each(|(to, word)| to.set(word));
            when((next.later_pass & xors).ne(0), || {
                memory.prefetch(lane * lane_len + (next.index + 2).min(lane_len - 1))
            });
            when((step + 2).lt(independent), || memory.prefetch(after_that));
        });
    })
}
