//! Queuing a chain on a GPU.
#![allow(unsafe_code, reason = "kernel launches")]

use hashmill_device::{Buffer, Device, Kernel, Stream};
use hashmill_error::{Result, SettingError, ShapeError, require};
use hashmill_lanes::Level;
use hashmill_runtime::{KernelSpec, KernelStore, run_parallel};

use super::band::Band;
use super::kernels::{self, Apply, COUNTS, GROUP, Sort, side_code};
use super::state::{Side, State};
use super::steps::{Observer, Primitive, SPLIT, Step, primitives};

/// A chain compiled for one device. Its methods only queue work, and never wait for the device.
#[derive(Debug)]
pub struct DeviceChain<P: 'static> {
    steps: Vec<Step<P>>,
    split: Kernel<Sort>,
    stages: Vec<(P, Kernel<Apply>, Buffer<u32>)>,
}

/// States on a device that have been sorted into the sides of a fork. They have not moved, so the
/// sides are merged as soon as the work on them is done.
#[derive(Debug)]
pub struct Split<'a, P: 'static> {
    chain: &'a DeviceChain<P>,
    stream: &'a Stream,
    states: &'a Buffer<State>,
    list: &'a Buffer<u32>,
}

/// How many states there are, if kernels can index them with 32 bits and load them in vectors.
fn checked_count(states: &Buffer<State>) -> Result<u32> {
    states.require_alignment(16)?;
    ShapeError::ensure_within("the number of states", 0, 1 << 31, states.len())?;
    Ok(states.len() as u32)
}

/// The kernels of these steps.
#[derive(Clone, PartialEq)]
pub(crate) struct ChainSpec<P: 'static>(pub Vec<Step<P>>);

impl<P: Primitive> KernelSpec for ChainSpec<P> {
    type Kernels = DeviceChain<P>;
    type Error = hashmill_error::Error;

    fn name(&self) -> String {
        format!("a chain of {}", primitives(&self.0).into_iter().map(P::name).collect::<Vec<_>>().join(", "))
    }

    fn compile(&self, store: &KernelStore) -> Result<DeviceChain<P>> {
        let (device, stream, primitives) = (store.device(), store.device().stream()?, primitives(&self.0));
        let stages = run_parallel(primitives.len(), |index| {
            let primitive = primitives[index];
            Ok((
                primitive,
                kernels::apply(primitive).load(device)?,
                stream.to_device(&kernels::padded_table(primitive))?,
            ))
        });
        let stages = stages.into_iter().collect::<Result<_>>()?;
        Ok(DeviceChain { steps: self.0.clone(), split: kernels::split().load(device)?, stages })
    }

    fn run_self_test(&self, chain: &DeviceChain<P>, stream: &Stream) -> Result<bool> {
        chain
            .stages
            .iter()
            .try_fold(true, |is_right, stage| Ok(is_right && chain.applies_rightly(stream, stage.0)?))
    }
}

impl<P: Primitive> DeviceChain<P> {
    /// Compiles the kernels that `steps` needs, and checks each against the scalar code.
    pub fn load(device: &Device, steps: &[Step<P>]) -> Result<Self> {
        ChainSpec(steps.to_vec()).load(&KernelStore::new(device.clone()))
    }

    /// Runs `primitive` on the set side and then on the clear side of more than a group of states.
    fn applies_rightly(&self, stream: &Stream, primitive: P) -> Result<bool> {
        /// The states repeat after this many, which spares the scalar code most of its work.
        const KINDS: u32 = 37;
        let state =
            |item: u32| std::array::from_fn(|word| (item % KINDS + 1).wrapping_mul(0x9e37_79b9 << word));
        let given: Vec<State> = (0..GROUP + 3).map(state).collect();
        let mut known: Band = (0..KINDS).map(state).collect();
        primitive.run(Level::SCALAR, &mut known);
        let known: Vec<State> = known.states().collect();
        let (states, scratch) =
            (stream.to_device(&given)?, stream.device().allocate(Self::scratch_len(given.len()))?);
        let split = self.split(stream, &states, 1, &scratch)?;
        for side in [Side::Set, Side::Clear] {
            split.apply(side, primitive)?;
            let pairs = given.iter().zip(known.iter().cycle());
            let expected =
                pairs.map(|(old, new)| if old[0] & 1 == 1 || side == Side::Clear { *new } else { *old });
            if !stream.to_host(&states)?.into_iter().eq(expected) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The words of scratch memory that `count` states need.
    pub fn scratch_len(count: usize) -> usize {
        count.saturating_add(COUNTS)
    }

    /// Queues sorting `states` by the test `first word & mask`. Nothing else may use `scratch`
    /// until the last work on the split has run.
    pub fn split<'a>(
        &'a self,
        stream: &'a Stream,
        states: &'a Buffer<State>,
        mask: u32,
        scratch: &'a Buffer<u32>,
    ) -> Result<Split<'a, P>> {
        let (count, needed) = (checked_count(states)?, Self::scratch_len(states.len()));
        ShapeError::ensure_within(
            "the number of words of scratch memory",
            needed,
            usize::MAX,
            scratch.len(),
        )?;
        require(
            !scratch.overlaps(states),
            ShapeError::Overlap { first: "the scratch memory", second: "the states" },
        )?;
        stream.clear(&scratch.view(..COUNTS)?)?;
        let arguments = Sort { states: states.clone(), count, list: scratch.clone(), mask };
        // SAFETY: the kernel bounds every index and slot by `count`.
        unsafe { self.split.launch(stream, states.len(), &arguments) }?;
        Ok(Split { chain: self, stream, states, list: scratch })
    }

    fn launch(
        &self,
        stream: &Stream,
        primitive: P,
        states: &Buffer<State>,
        side: Option<(Side, &Buffer<u32>)>,
    ) -> Result<()> {
        let missing = SettingError::NotInChain { primitive: primitive.name() };
        let (_, kernel, table) = self.stages.iter().find(|stage| stage.0 == primitive).ok_or(missing)?;
        let (count, code) = (checked_count(states)?, side_code(side.map(|side| side.0)));
        let units = stream.device().properties().compute_units as usize;
        let threads = states
            .len()
            .min(units.saturating_mul(primitive.groups_per_unit()).clamp(1, 1 << 16) * GROUP as usize);
        let list = side.map_or(table, |side| side.1).clone();
        let arguments = Apply { states: states.clone(), count, list, side: code, image: table.clone() };
        // SAFETY: the kernel bounds every index by `count`, reads the list only for a side, and was
        // traced for a table of this length. The primitive vouches for its own part.
        Ok(unsafe { kernel.launch(stream, threads, &arguments) }?)
    }

    /// Queues taking every state through the chain, in place. `scratch` has at least
    /// [`scratch_len`](Self::scratch_len) words.
    pub fn run(&self, stream: &Stream, states: &Buffer<State>, scratch: &Buffer<u32>) -> Result<()> {
        self.run_observed(stream, states, scratch, &mut |_| {})
    }

    pub(crate) fn run_observed(
        &self,
        stream: &Stream,
        states: &Buffer<State>,
        scratch: &Buffer<u32>,
        queued: Observer<'_>,
    ) -> Result<()> {
        for step in &self.steps {
            match *step {
                Step::Run(primitive) => {
                    self.launch(stream, primitive, states, None)?;
                    queued(primitive.name());
                }
                Step::Fork { mask, set, clear } => {
                    let split = self.split(stream, states, mask, scratch)?;
                    queued(SPLIT);
                    for (side, primitives) in [(Side::Set, set), (Side::Clear, clear)] {
                        for &primitive in primitives {
                            split.apply(side, primitive)?;
                            queued(primitive.name());
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

impl<P: Primitive> Split<'_, P> {
    /// Queues applying `primitive`, which the chain must contain, to the states on `side`.
    pub fn apply(&self, side: Side, primitive: P) -> Result<()> {
        self.chain.launch(self.stream, primitive, self.states, Some((side, self.list)))
    }
}
