//! A Merkle tree, and fetching its nodes.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use hashmill_device::{Buffer, Stream};
use hashmill_error::{Result, ShapeError, require};
use hashmill_runtime::host_memory::zeroed;

use hashmill_field::StorageWord;
use hashmill_hash::Digest;
use hashmill_matrix::{DeviceMatrix, Layout, gather_rows};
use hashmill_runtime::Gpu;

use crate::opening::Opening;
use crate::shape::{ensure_row_exists, get_depth};

enum Nodes {
    Host(Vec<Digest>),
    Device(Buffer<Digest>, Arc<Gpu>),
}

/// A Merkle tree with every layer, on the device that built it or else on the host. `H` names its hash.
///
/// It is a heap of twice as many slots as rows: slot 0 is zero, the root is in slot 1, the children
/// of slot `i` are in `2i` and `2i + 1`, and row `r`'s hash is in slot `rows + r`. Plonky3's
/// instances allow any number of rows. The heap is then that of the next power of two, and a slot
/// with no row under it is zero.
pub struct Tree<H> {
    instance: H,
    rows: usize,
    /// The highest level that has been computed. It is the root, except in a prover's commitment.
    cap: Vec<Digest>,
    nodes: Nodes,
}

impl Tree<()> {
    pub(crate) fn from_host_heap(nodes: Vec<Digest>, rows: usize) -> Self {
        Self { instance: (), rows, cap: vec![nodes[1]], nodes: Nodes::Host(nodes) }
    }

    /// The highest level that has been computed.
    pub fn cap(&self) -> &[Digest] {
        &self.cap
    }

    /// The heap with a row of words for each slot, if the tree is on a device.
    pub fn view_nodes<T: StorageWord>(&self) -> Result<DeviceMatrix<T>> {
        view_slots(self.device_nodes().ok_or(ShapeError::NotOnDevice)?)
    }
}

fn view_slots<T: StorageWord>(nodes: &Buffer<Digest>) -> Result<DeviceMatrix<T>> {
    DeviceMatrix::new(nodes.cast()?, nodes.len(), size_of::<Digest>() / size_of::<T>(), Layout::RowMajor)
}

impl<H> Tree<H> {
    /// The tree whose heap `stream` is building in `nodes`. Waits for the level at `cap_height`.
    pub(crate) fn download_cap(
        instance: H,
        gpu: &Arc<Gpu>,
        stream: &Stream,
        nodes: Buffer<Digest>,
        rows: usize,
        cap_height: usize,
    ) -> Result<Self> {
        let cap = stream.to_host(&nodes.view(1 << cap_height..2 << cap_height)?)?;
        Ok(Self { instance, rows, cap, nodes: Nodes::Device(nodes, gpu.clone()) })
    }

    /// The same tree, with another name for its hash.
    pub fn with_instance<I>(self, instance: I) -> Tree<I> {
        Tree { instance, rows: self.rows, cap: self.cap, nodes: self.nodes }
    }

    /// The hash that built it.
    pub fn instance(&self) -> H
    where
        H: Clone,
    {
        self.instance.clone()
    }

    /// The commitment.
    pub fn root(&self) -> Digest {
        self.cap[0]
    }

    /// How many rows it commits to.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Levels below the root, which is the length of a path.
    pub fn depth(&self) -> usize {
        get_depth(self.rows) as usize
    }

    /// The digests in the given slots, fetched together.
    pub fn gather(&self, slots: &[usize]) -> Result<Vec<Digest>> {
        let len = 2 << self.depth();
        let require_slot = |&slot: &usize| {
            require(slot < len, ShapeError::NoSuch { what: "slot", index: slot, whole: "tree", count: len })
        };
        slots.iter().try_for_each(require_slot)?;
        match &self.nodes {
            Nodes::Host(nodes) => Ok(slots.iter().map(|&slot| nodes[slot]).collect()),
            Nodes::Device(nodes, gpu) => {
                let words =
                    gather_rows(gpu, &*gpu.stream()?, &[(view_slots::<u32>(nodes)?.as_matrix()?, slots)]);
                Ok(bytemuck::pod_collect_to_vec(&words.inspect_err(|error| gpu.record_failure(error))?[0]))
            }
        }
    }

    /// All slots, downloaded if need be.
    pub fn nodes(&self) -> Result<Cow<'_, [Digest]>> {
        match &self.nodes {
            Nodes::Host(nodes) => Ok(Cow::Borrowed(nodes)),
            Nodes::Device(nodes, gpu) => {
                let mut copy = zeroed(nodes.len())?;
                gpu.stream()?.download(nodes, &mut copy)?;
                Ok(Cow::Owned(copy))
            }
        }
    }

    /// All slots, if the tree is on a device.
    pub fn device_nodes(&self) -> Option<&Buffer<Digest>> {
        if let Nodes::Device(nodes, _) = &self.nodes { Some(nodes) } else { None }
    }

    /// The proof that one row is in the tree.
    pub fn open(&self, row: usize) -> Result<Opening> {
        Ok(self.open_many(&[row])?.remove(0))
    }

    /// The proofs for several rows, fetched together.
    pub fn open_many(&self, rows: &[usize]) -> Result<Vec<Opening>> {
        let depth = self.depth();
        rows.iter().try_for_each(|&row| ensure_row_exists(row, self.rows))?;
        let siblings =
            rows.iter().flat_map(|row| (0..depth).map(move |level| ((1 << depth) + row) >> level ^ 1));
        let found = self.gather(&siblings.collect::<Vec<_>>())?;
        let opening = |(index, &row)| Opening { row, path: found[index * depth..][..depth].to_vec() };
        Ok(rows.iter().enumerate().map(opening).collect())
    }
}

impl<H: fmt::Debug> fmt::Debug for Tree<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tree({:?}, {} rows, {:?})", self.instance, self.rows, self.root())
    }
}
