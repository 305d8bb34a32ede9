//! Computing the levels of a tree's heap on a device.

use std::ops::Range;

use hashmill_device::{Buffer, Stream};
use hashmill_error::Result;
use hashmill_field::StorageWord;
use hashmill_hash::{ChildPairs, DeviceMerkleHasher, Digest};

/// A heap of nodes, with the kernels and the stream that fill it. Its methods queue work and do not wait.
#[derive(Clone, Copy)]
pub(crate) struct Heap<'a, T> {
    pub kernels: &'a dyn DeviceMerkleHasher<T>,
    pub stream: &'a Stream,
    pub nodes: &'a Buffer<Digest>,
}

impl<T: StorageWord> Heap<'_, T> {
    /// Computes `levels` levels above the level of `len` nodes. Unused slots must be zero.
    pub fn compress_levels(self, mut len: usize, mut levels: u32) -> Result<()> {
        while levels > 0 {
            let (first, step) = (len.next_power_of_two(), if len.is_power_of_two() { levels } else { 1 });
            self.compress_subtree(first..first + len.next_multiple_of(2), step)?;
            (len, levels) = (len.div_ceil(1 << step), levels - step);
        }
        Ok(())
    }

    /// Computes `levels` levels above `slots`, which are the base of whole subtrees.
    pub fn compress_subtree(self, mut slots: Range<usize>, mut levels: u32) -> Result<()> {
        while levels > 0 {
            let (children, parents) = (self.nodes.view(slots.clone())?, slots.start / 2..slots.end / 2);
            let step = self.kernels.compress(
                self.stream,
                ChildPairs::Adjacent(&children),
                self.nodes,
                parents,
                levels,
            )?;
            (slots, levels) = (slots.start >> step..slots.end >> step, levels - step);
        }
        Ok(())
    }

    /// The level of `len` nodes.
    pub fn view_level(self, len: usize) -> Result<Buffer<Digest>> {
        Ok(self.nodes.view(len.next_power_of_two()..)?.view(..len)?)
    }

    /// Compresses each node of the level that is as long as `digests` with its counterpart there.
    pub fn inject(self, digests: &Buffer<Digest>) -> Result<()> {
        let level = self.view_level(digests.len())?;
        self.kernels
            .compress(self.stream, ChildPairs::Separate(&level, digests), &level, 0..level.len(), 1)
            .map(drop)
    }
}
