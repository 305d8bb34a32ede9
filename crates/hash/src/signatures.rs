//! The parameters of the kernels that hashes share, and the schedule of a compression.

use hashmill_device::{Buffer, signature};
use hashmill_lanes::Word32;
use hashmill_trace::{Bool, Global, U32, barrier, for_range, group, thread};

use crate::digest::{DIGEST_WORDS, Digest};

pub(crate) const GROUP_SIZE: usize = 128;

/// A flag of [`Rows`]: continue from the state that earlier columns left.
pub(crate) const RESUME: u32 = 1;
/// A flag of [`Rows`]: more columns follow, so store the state and no digest.
pub(crate) const SUSPEND: u32 = 2;

/// A flag of [`Rows`]: the first element of each row is aligned to 16 bytes.
pub(crate) const ALIGNED: u32 = 4;

signature! {
    /// Absorbs each row of a matrix, with a thread for each.
    pub(crate) struct Rows => RowsParameters {
        elements: Buffer<u32>,
        rows: usize,
        columns: usize,
        /// Between rows and between columns. A row-major kernel takes the second as 1.
        strides: [usize; 2],
        digests: Buffer<Digest>,
        flags: u32,
        /// Set to 1 if a word is not below p.
        outside: Buffer<u32>,
        /// Accessed only if a state is resumed or suspended, or if the hash keeps a stack for rows of this length.
        states: Buffer<u32>,
        /// The number of columns that earlier launches have absorbed.
        first_column: usize,
        /// For SHA-256: the message schedule of a last block that has only the rows' length.
        length_schedule: [u32; 64],
        /// 1, which the compiler must not know.
        one: u32,
    }

    /// What a lifted tree adds to [`Rows`]. Each word of all rows' states is contiguous.
    pub(crate) struct Lift => LiftParameters {
        /// If `has_previous` is not zero, a state for every `2^log_lift` rows.
        previous: Buffer<u32>,
        has_previous: u32,
        log_lift: u32,
        /// Gets each row's state if `is_last` is zero. Otherwise the digests are written, in bit-reversed order.
        next: Buffer<u32>,
        is_last: u32,
        log_rows: u32,
    }

    /// Compresses `count` pairs into `nodes[first..]`. Pair `i` is the digests at `i * step` of `left` and
    /// of `right`.
    pub(crate) struct Compress => CompressParameters {
        left: Buffer<Digest>,
        right: Buffer<Digest>,
        step: u64,
        nodes: Buffer<Digest>,
        first: usize,
        count: usize,
        /// With more than one, `nodes` is a heap, and each group continues to compress its own results
        /// upward, halving its active threads each time. `first` and `count` must then be multiples of
        /// 2^(levels - 1), which is at most the number of parents that a group starts with.
        levels: u32,
        /// 1, which the compiler must not know.
        one: u32,
    }
}

/// One node of a level of a compression.
pub(crate) struct Parent {
    /// Whether this thread has a node at this level.
    pub exists: Bool,
    pub children: [Global<U32>; 2],
    pub digest: Global<U32>,
}

/// Calls `compress` for this thread's parent at each level. `threads_per_node` neighbouring threads share one.
pub(crate) fn for_each_level(
    parameters: CompressParameters,
    threads_per_node: usize,
    compress: impl FnOnce(Parent),
) {
    let CompressParameters { left, right, step, nodes, first, count, levels, .. } = parameters;
    let (index_in_group, parents) = (thread() >> threads_per_node.ilog2(), GROUP_SIZE / threads_per_node);
    let group_start = group().widen() * parents as u64;
    for_range(U32::from(0), levels, 1, |level| {
        let index = (group_start >> level) + index_in_group.widen();
        let node = (first >> level) + index;
        let children = [(left, 0), (right, DIGEST_WORDS)].map(|(input, offset)| {
            let computed = nodes.at(node * (2 * DIGEST_WORDS) as u64).at(offset);
            level.eq(0).select_pointer(input.at(index * step * DIGEST_WORDS as u64), computed)
        });
        let exists = index_in_group.lt(U32::from(parents as u32) >> level) & index.lt(count >> level);
        compress(Parent { exists, children, digest: nodes.at(node * DIGEST_WORDS as u64) });
        barrier();
    });
}
