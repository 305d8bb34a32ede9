//! Queuing Bastion on a GPU.
#![allow(unsafe_code, reason = "kernel launches")]

use std::sync::Arc;

use hashmill_device::{Buffer, Carver, DeviceProperties, Kernel, Signature, Stream};
use hashmill_error::{Result, ShapeError};
use hashmill_lanes::Level;
use hashmill_runtime::{KernelSpec, KernelStore};

use super::cpu;
use super::definition::{CHAIN, HEFTY1, Header, Number};
use super::kernels::{self, End};
use super::primitives::Function;
use crate::chain::{ChainSpec, DeviceChain, Observer, State};

/// Scratch memory for each item: its state and its place in a split.
pub(super) const SCRATCH_PER_ITEM: usize = size_of::<State>() + size_of::<u32>();
/// Scratch memory besides, for a split's counts and for alignment.
pub(super) const FIXED_SCRATCH: usize = 2 * Carver::ALIGNMENT;

/// Items in one batch: enough that the starts and ends of its launches are a small part of its time.
pub(super) fn saturating(properties: &DeviceProperties) -> usize {
    properties.compute_units.max(1) as usize * if properties.is_gpu { 1 << 14 } else { 1 << 11 }
}

/// What a search tries: `header` with the nonces from `first` on, against `target`.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub header: &'a Header,
    pub first: u32,
    pub target: &'a Number,
}

/// The stream and the memory for one batch.
pub(super) struct Workspace<'a> {
    stream: &'a Stream,
    pub states: Buffer<State>,
    list: Buffer<u32>,
}

impl<'a> Workspace<'a> {
    pub fn new(stream: &'a Stream, scratch: &Buffer<u8>, count: usize) -> Result<Self> {
        ShapeError::ensure_within("the number of items", 0, 1 << 31, count)?;
        scratch.require_alignment(16)?;
        let mut carver = Carver::new(scratch.clone());
        Ok(Self {
            stream,
            states: carver.take(count)?,
            list: carver.take(DeviceChain::<Function>::scratch_len(count))?,
        })
    }

    pub fn allocate(stream: &'a Stream, count: usize) -> Result<Self> {
        Self::new(stream, &stream.device().allocate(count * SCRATCH_PER_ITEM + FIXED_SCRATCH)?, count)
    }

    /// The first `len` elements of `buffer`, aligned for vectors.
    fn records<T: bytemuck::Pod>(buffer: &Buffer<u8>, len: usize) -> Result<Buffer<T>> {
        buffer.require_alignment(16)?;
        Ok(buffer.view(..len * size_of::<T>())?.cast()?)
    }

    /// # Safety
    ///
    /// Each buffer in `own` has room for what `end` does with this many states.
    unsafe fn launch<Own: Signature>(&self, end: &Kernel<End<Own>>, own: Own) -> Result<()> {
        let count = self.states.len();
        // SAFETY: only `count` threads work, each on its own state; the caller answers for the rest.
        Ok(unsafe { end.launch(self.stream, count, &((self.states.clone(), count as u32), own)) }?)
    }
}

/// Headers that differ in their nonces, from 0 on, and the scalar code's hashes of them.
fn known_answers() -> (Vec<Header>, Vec<Number>) {
    let header =
        |nonce| std::array::from_fn(|i| if i == 19 { nonce } else { 0x9e37_79b9u32.rotate_left(i as u32) });
    let headers: Vec<Header> = (0..40).map(header).collect();
    let hashes = cpu::hash(Level::SCALAR, &headers);
    (headers, hashes)
}

/// The kernels that turn headers into hashes. Their methods only queue work.
pub(super) struct Hasher {
    from_headers: Kernel<End<Buffer<Header>>>,
    chain: Arc<DeviceChain<Function>>,
    to_hashes: Kernel<End<Buffer<Number>>>,
}

impl Hasher {
    /// Fills the states of `space` with HEFTY1 of `headers`.
    pub fn start(&self, space: &Workspace<'_>, headers: &Buffer<u8>) -> Result<()> {
        // SAFETY: there is a header for each state.
        unsafe { space.launch(&self.from_headers, Workspace::records(headers, space.states.len())?) }
    }

    /// Hashes as many headers as `space` is for.
    pub fn hash(&self, space: &Workspace<'_>, headers: &Buffer<u8>, hashes: &Buffer<u8>) -> Result<()> {
        self.start(space, headers)?;
        self.chain.run(space.stream, &space.states, &space.list)?;
        // SAFETY: there is a hash for each state.
        unsafe { space.launch(&self.to_hashes, Workspace::records(hashes, space.states.len())?) }
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct HasherSpec;

impl KernelSpec for HasherSpec {
    type Kernels = Hasher;
    type Error = hashmill_error::Error;

    fn name(&self) -> String {
        "bastion".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Hasher> {
        Ok(Hasher {
            from_headers: kernels::from_headers().load(store.device())?,
            chain: store.get(&ChainSpec(CHAIN.into()))?,
            to_hashes: kernels::to_hashes().load(store.device())?,
        })
    }

    fn run_self_test(&self, hasher: &Hasher, stream: &Stream) -> Result<bool> {
        let (headers, known) = known_answers();
        let (space, found) =
            (Workspace::allocate(stream, known.len())?, stream.allocate::<Number>(known.len())?);
        hasher.hash(&space, &stream.to_device(&headers)?.cast()?, &found.cast()?)?;
        Ok(stream.to_host(&found)? == known)
    }
}

/// The kernels that try nonces. Their methods only queue work.
pub(super) struct Searcher {
    from_nonces: Kernel<End<State>>,
    chain: Arc<DeviceChain<Function>>,
    to_hits: Kernel<End<(Buffer<u32>, Number)>>,
}

impl Searcher {
    /// Tries as many nonces as `space` is for, and sets each hit's bit in `bits`, which must be clear.
    pub fn search(
        &self,
        space: &Workspace<'_>,
        trial: Trial<'_>,
        bits: &Buffer<u8>,
        queued: Observer<'_>,
    ) -> Result<()> {
        let bits = Workspace::records(bits, space.states.len().div_ceil(32))?;
        for midstate in cpu::with_nonces(cpu::midstates(Level::SCALAR, &[*trial.header])[0], trial.first, 1) {
            // SAFETY: no buffer is passed.
            unsafe { space.launch(&self.from_nonces, midstate) }?;
        }
        queued(HEFTY1);
        self.chain.run_observed(space.stream, &space.states, &space.list, queued)?;
        // SAFETY: there is a bit for each state.
        unsafe { space.launch(&self.to_hits, (bits, *trial.target)) }
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct SearcherSpec;

impl KernelSpec for SearcherSpec {
    type Kernels = Searcher;
    type Error = hashmill_error::Error;

    fn name(&self) -> String {
        "a search of bastion".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Searcher> {
        Ok(Searcher {
            from_nonces: kernels::from_nonces().load(store.device())?,
            chain: store.get(&ChainSpec(CHAIN.into()))?,
            to_hits: kernels::to_hits().load(store.device())?,
        })
    }

    fn run_self_test(&self, searcher: &Searcher, stream: &Stream) -> Result<bool> {
        let (headers, known) = known_answers();
        let (space, bits) = (Workspace::allocate(stream, known.len())?, stream.to_device(&[0u64])?);
        let trial = Trial { header: &headers[0], first: 0, target: &known[0] };
        searcher.search(&space, trial, &bits.cast()?, &mut |_| {})?;
        let hits =
            known.iter().rev().fold(0, |bits, hash| bits << 1 | u64::from(cpu::meets(hash, &known[0])));
        Ok(stream.to_host(&bits)? == [hits])
    }
}
