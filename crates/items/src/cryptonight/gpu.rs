//! A variant's kernels on one device, and the order of their launches.

use std::ops::Range;
use std::sync::Arc;
use std::thread::JoinHandle;

use hashmill_device::sync::Mutex;
use hashmill_device::{Kernel, Stream};
use hashmill_error::Result;
use hashmill_runtime::{Gpu, KernelSpec, KernelStore};

use super::interpreter::encode_program;
use super::kernels::{self, Shape, Steps};
use super::program;
use super::record::Record;
use super::setup::Setup;
use super::sweep::{Sweep, TEXT_BLOCKS};
use crate::Item;
use crate::algorithm::cryptonight::Rules;
use crate::batch::{Batch, Kernels};

/// Iterations are launched in multiples of this, which every `unroll` divides.
const ITERATION_RUN: u32 = 16;
/// A guess on the safe side at the seconds for a step, with this many hashes on each compute unit.
/// Later launches go by measurement.
const STEP_GUESS: (f64, u32) = (5e-6, 64);

/// One kernel. There are few sweeps and rules, but no end of heights.
#[derive(Clone, PartialEq)]
enum Stage {
    Sweep(Sweep, Shape),
    MainLoop(Rules, Shape),
    /// cn/r's, with one height's program compiled in.
    AtHeight(u64, Rules, Shape),
}

impl KernelSpec for Stage {
    type Kernels = Kernel<Steps>;
    type Error = hashmill_error::Error;

    /// Room for the kernels of every variant, or of several with the heights around the tip of a chain.
    const MAX_CACHED: usize = 32;

    fn name(&self) -> String {
        "cryptonight".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        let code = match *self {
            Self::Sweep(sweep, shape) => kernels::sweep(sweep, shape),
            Self::MainLoop(rules, shape) => kernels::main_loop(rules, None, shape),
            // These would fill the cache.
            Self::AtHeight(height, rules, shape) => {
                kernels::main_loop(rules, Some(&program::generate(height)), shape).uncached()
            }
        };
        Ok(code.load(store.device())?)
    }

    /// The check is the item that is recomputed with every batch, before any of its results is used.
    fn run_self_test(&self, _: &Self::Kernels, _: &Stream) -> Result<bool> {
        Ok(true)
    }
}

/// A sweep's kernel, and the steps that it takes.
type LoadedSweep = (Arc<Kernel<Steps>>, Range<u32>);

pub(super) struct Loaded<'a> {
    setup: &'a Setup,
    /// Those before the main loop, and those after it.
    sweeps: [Vec<LoadedSweep>; 2],
    main_loop: Arc<Kernel<Steps>>,
    /// Held by a stream while it starts.
    starting: Mutex<()>,
    /// Compiles the kernel that a miner will want next.
    next_height: Option<JoinHandle<()>>,
}

impl<'a> Loaded<'a> {
    pub fn new(setup: &'a Setup, gpu: &Arc<Gpu>, shape: Shape) -> Result<Self> {
        let load =
            |(sweep, steps)| Ok((gpu.kernels(&Stage::Sweep(sweep, Shape { unroll: 1, ..shape }))?, steps));
        let [before, after] =
            setup.variant.sweeps().map(|sweeps| sweeps.into_iter().map(load).collect::<Result<_>>());
        let (rules, sweeps) = (setup.variant.rules(), [before?, after?]);
        let at = move |height| Stage::AtHeight(height, rules, shape);
        let main_loop = gpu.kernels(&setup.height.map_or(Stage::MainLoop(rules, shape), at))?;
        let next_height = setup.height.and_then(|height| {
            let gpu = gpu.clone();
            std::thread::Builder::new().spawn(move || drop(gpu.kernels(&at(height.wrapping_add(1))))).ok()
        });
        Ok(Self { setup, sweeps, main_loop, starting: Mutex::default(), next_height })
    }

    /// Runs `steps` of a kernel, `run` at a time, and returns false if the batch was abandoned.
    #[allow(unsafe_code, reason = "launching a kernel")]
    fn launch(
        &self,
        batch: &Batch<'_>,
        kernel: &Kernel<Steps>,
        threads_each: usize,
        steps: Range<u32>,
        run: u32,
    ) -> Result<bool> {
        let (seconds, hashes_per_unit) = STEP_GUESS;
        let load = batch.in_flight as f64
            / f64::from(hashes_per_unit * batch.stream.device().properties().compute_units.max(1));
        let guess = seconds * f64::from(run) * load.max(1.0);
        batch.in_launches(u64::from(steps.start / run)..u64::from(steps.end / run), guess, |runs| {
            let arguments = Steps {
                records: batch.output.clone(),
                pads: batch.scratch.clone(),
                count: batch.count as u32,
                record_bytes: self.setup.record_bytes() as u32,
                reach: self.setup.variant.reach(),
                first: runs.start as u32 * run,
                end: runs.end as u32 * run,
            };
            // SAFETY: the batch has a record and a pad for each item, and steps stay inside a pad.
            Ok(unsafe { kernel.launch(batch.stream, batch.count * threads_each, &arguments) }?)
        })
    }

    fn sweep(&self, batch: &Batch<'_>, stage: usize) -> Result<bool> {
        let sweep = |going, (kernel, steps): &LoadedSweep| {
            Ok(going && self.launch(batch, kernel, TEXT_BLOCKS, steps.clone(), 1)?)
        };
        self.sweeps[stage].iter().try_fold(true, sweep)
    }
}

/// A driver must not be in the middle of compiling when the process ends.
impl Drop for Loaded<'_> {
    fn drop(&mut self) {
        let _ = self.next_height.take().map(JoinHandle::join);
    }
}

impl Kernels for Loaded<'_> {
    fn encode(&self, item: &Item<'_>, record: &mut [u8]) {
        let (fixed, rest) = record.split_at_mut(size_of::<Record>());
        fixed.copy_from_slice(bytemuck::bytes_of(&self.setup.record(item)));
        if let Some(height) = item.height.filter(|_| !rest.is_empty()) {
            rest.copy_from_slice(bytemuck::bytes_of(&encode_program(&program::generate(height))));
        }
    }

    fn hash(&self, batch: &mut Batch<'_>) -> Result<()> {
        batch.stream.copy(&batch.input, &batch.output)?;
        // The main loop waits on memory and the sweeps on arithmetic. Streams start one after
        // another, so from then on one is sweeping while the rest keep the memory busy.
        let iterations = self.setup.variant.iterations();
        let starting = (batch.is_fresh && batch.has_more).then(|| self.starting.lock());
        let streams = (batch.in_flight / batch.count).max(1) as u32;
        let lead = if starting.is_some() { iterations / streams / ITERATION_RUN * ITERATION_RUN } else { 0 };
        let mut going =
            self.sweep(batch, 0)? && self.launch(batch, &self.main_loop, 1, 0..lead, ITERATION_RUN)?;
        if starting.is_some() {
            batch.stream.record()?.synchronize()?;
        }
        drop(starting);
        going = going && self.launch(batch, &self.main_loop, 1, lead..iterations, ITERATION_RUN)?;
        if going { self.sweep(batch, 1).map(drop) } else { Ok(()) }
    }

    fn decode(&self, record: &[u8], hash: &mut [u8]) {
        hash.copy_from_slice(
            &bytemuck::pod_read_unaligned::<Record>(&record[..size_of::<Record>()]).finish(),
        );
    }
}
