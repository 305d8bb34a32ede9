//! cn/r's program as x86-64 code, which runs several times faster than it can be interpreted.

mod memory;
mod scalar;
mod vector;

use hashmill_lanes::Level;

pub(super) use self::scalar::Runnable;
pub(super) use self::vector::Shared;

/// The programs of the hashes that one thread interleaves.
pub(super) enum Programs {
    /// One for each hash.
    Own(Vec<Runnable>),
    Shared(Box<Shared>),
}

impl Programs {
    /// The scalar level compiles nothing, so that it stays a check on the others.
    pub fn new(heights: &[u64], level: Level) -> Self {
        // Two chains on the general registers still overlap, and are shorter than one on vectors.
        let is_worth_sharing = heights.len() > 2 && heights.iter().all(|&height| height == heights[0]);
        let own =
            || Self::Own(heights.iter().map(|&height| Runnable::new(height, level.lanes() > 1)).collect());
        let shared = is_worth_sharing.then(|| Shared::new(heights[0], heights.len(), level)).flatten();
        shared.map_or_else(own, |shared| Self::Shared(Box::new(shared)))
    }
}
