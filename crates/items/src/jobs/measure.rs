//! Measuring an algorithm's sustained rate, and tuning it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use hashmill_device::sync::Mutex;
use hashmill_error::{Error, Result};
use hashmill_runtime::host_memory::zeroed;
use hashmill_runtime::tuning::{self, Tuned};
use hashmill_runtime::{Cancel, Gpu, Setting, Settings, Speed, Worker, cache_share};

use super::context::Jobs;
use super::families::family;
use super::search::{NONCES, unless_stopped_by};
use crate::batch::{Family, Plan, Report, Run, gpu};
use crate::{Algorithm, Item, Job};

/// A height at which Monero used cn/r.
const HEIGHT: u64 = 1_806_260;
/// Bytes in a usual CryptoNote blob.
const BLOB_LEN: usize = 76;
/// Bytes in each random password, and in its salt.
const PASSWORD_LEN: usize = 16;
/// About the most items in a batch that is timed, which bounds its memory.
const MOST_TIMED: usize = 1 << 24;
const STREAMS_TRIED: [u32; 4] = [2, 4, 8, 12];
/// The batches to try, as percentages of what the other settings lead to.
const BATCH_PERCENTAGES: [usize; 4] = [50, 75, 130, 200];

/// What one thread has reported since its warm-up. That lasts until all threads have reported, since
/// those that start first have the device more to themselves.
#[derive(Default)]
struct Pace {
    first: Option<Instant>,
    seconds: f64,
    hashes: u64,
}

/// One way of running an algorithm, whose rate is wanted.
#[derive(Clone, Copy)]
struct Trial<'a> {
    algorithm: Algorithm,
    workers: &'a [Worker],
    /// Replaces all other settings.
    settings: Option<&'a Settings>,
    duration: Duration,
}

impl Jobs<'_> {
    /// The hashes a second that all workers sustain together.
    pub fn measure(self, algorithm: Algorithm, duration: Duration) -> Result<f64> {
        self.rate(Trial { algorithm, workers: &self.runtime.workers(), settings: None, duration })
    }

    /// Tries launch settings on each worker, and remembers the best.
    pub fn tune(self, algorithm: Algorithm, duration: Duration) -> Result<Vec<Tuned>> {
        self.runtime.workers().iter().map(|worker| self.tune_one(worker, algorithm, duration)).collect()
    }

    fn tune_one(self, worker: &Worker, algorithm: Algorithm, duration: Duration) -> Result<Tuned> {
        let (family, workers) = (family(algorithm, None)?, std::slice::from_ref(worker));
        let choices = family.choices(worker.gpu().map(|gpu| gpu.properties()));
        // The batch goes last, since it depends on all the others.
        let for_any_gpu = worker.gpu().into_iter().flat_map(|_| [Setting::Streams, Setting::Batch]);
        let settings: Vec<Setting> = choices.iter().map(|choice| choice.0).chain(for_any_gpu).collect();
        let values = |setting, so_far: &Settings| match (setting, worker) {
            (Setting::Streams, _) => Ok(STREAMS_TRIED.into()),
            (Setting::Batch, Worker::Gpu(gpu)) => {
                let planned = self.endless_plan(gpu, &*family, so_far)?.batch;
                Ok(BATCH_PERCENTAGES.map(|percent| (planned * percent).div_ceil(100) as u32).into())
            }
            _ => Ok(choices
                .iter()
                .filter(|choice| choice.0 == setting)
                .flat_map(|choice| choice.1.clone())
                .collect()),
        };
        let rate =
            |settings: &Settings| self.rate(Trial { algorithm, workers, settings: Some(settings), duration });
        tuning::tune(self.runtime, worker, &family.name(), &settings, values, rate)
    }

    fn endless_plan(self, gpu: &Gpu, family: &dyn Family, settings: &Settings) -> Result<Plan> {
        let demand = family.gpu_demand(gpu.properties(), settings, true);
        gpu::plan(self.runtime, gpu, gpu.usable_memory()?, &demand, NONCES, settings)
    }

    fn rate(self, trial: Trial<'_>) -> Result<f64> {
        let family = family(trial.algorithm, Some(HEIGHT))?;
        match trial.algorithm.nonce_offset() {
            Some(offset) => self.search_rate(trial, &*family, BLOB_LEN.max(offset + size_of::<u32>())),
            None => self.batch_rate(trial, &*family),
        }
    }

    fn search_rate(
        self,
        Trial { algorithm, workers, settings, duration }: Trial<'_>,
        family: &dyn Family,
        blob_len: usize,
    ) -> Result<f64> {
        // About one hit a second, so that rechecking them is part of the measurement.
        let per_second = match workers {
            [Worker::Gpu(gpu)] => Speed::of(gpu.properties()).seconds_when_full(&family.work()).recip(),
            _ => family.work().cpu_seconds.recip(),
        };
        let difficulty =
            if algorithm.has_bitcoin_targets() { per_second / 2f64.powi(32) } else { per_second.ceil() };
        let target = algorithm.target_from_difficulty(&difficulty.to_string())?;
        let job = Job { algorithm, blob: random_bytes(blob_len)?, height: Some(HEIGHT), target };
        let (cancel, paces) = (Cancel::new(), Mutex::new(HashMap::<(String, usize), Pace>::new()));
        let report = |Report { progress, origin, time }: Report| {
            let mut paces = paces.lock();
            // A thread whose first report comes this late must not restart a measurement that has ended.
            if cancel.is_cancelled() {
                return;
            }
            // After waiting for another job, a device may go on with fewer streams.
            paces.retain(|(device, number), _| *device != progress.device || *number < origin.of);
            let thread = (progress.device, origin.number);
            if !paces.contains_key(&thread) {
                paces.values_mut().for_each(|pace| *pace = Pace::default());
            }
            let pace = paces.entry(thread).or_default();
            if let Some(first) = pace.first {
                pace.hashes += progress.nonces.end - progress.nonces.start;
                pace.seconds = (time - first).as_secs_f64();
            }
            pace.first.get_or_insert(time);
            if paces.values().all(|pace| pace.hashes > 0 && pace.seconds >= duration.as_secs_f64()) {
                cancel.cancel();
            }
        };
        let runtime = self.runtime.with_cancel(&cancel);
        let run = Run::searching(&runtime, family, &job, 0..NONCES, &report).with_trial(settings);
        unless_stopped_by(&cancel, run.complete(&mut runtime.create_worker_set(workers.to_vec())))?;
        let paces = paces.into_inner();

        Ok(paces.values().filter(|pace| pace.hashes > 0).map(|pace| pace.hashes as f64 / pace.seconds).sum())
    }

    fn batch_rate(
        self,
        Trial { algorithm, workers, settings, duration }: Trial<'_>,
        family: &dyn Family,
    ) -> Result<f64> {
        let (threads, mut worker_set) =
            (self.runtime.threads().count(), self.runtime.create_worker_set(workers.to_vec()));
        let in_flight = |worker: &Worker| {
            let settings = settings.cloned().unwrap_or_else(|| self.runtime.settings(worker, &family.name()));
            match worker {
                Worker::Cpu(_) => Ok(threads * family.cpu_demand(cache_share(threads), &settings).width),
                Worker::Gpu(gpu) => {
                    self.endless_plan(gpu, family, &settings).map(|plan| plan.batch * plan.streams)
                }
            }
        };
        let round: usize = workers.iter().map(in_flight).sum::<Result<_>>()?;
        let mut seconds_for = |count: usize| {
            let (inputs, mut hashes) =
                (random_bytes(2 * PASSWORD_LEN * count)?, zeroed(count * family.hash_len())?);
            let pairs = inputs.chunks(2 * PASSWORD_LEN).map(|input| input.split_at(PASSWORD_LEN));
            let items: Vec<_> =
                pairs.map(|(password, salt)| Item { salt, ..Item::new(algorithm, password) }).collect();
            items[0].check(self.limits)?;
            let start = Instant::now();
            Run::hashing(self.runtime, family, &items, &mut hashes)
                .with_trial(settings)
                .complete(&mut worker_set)?;
            Result::Ok(start.elapsed().as_secs_f64())
        };
        // The first round is the warm-up, and the second tells how many fill the duration.
        seconds_for(round)?;
        let rounds = (duration.as_secs_f64() / seconds_for(round)?).ceil() as usize;
        let count = round * rounds.clamp(1, MOST_TIMED / round + 1);
        Ok(count as f64 / seconds_for(count)?)
    }
}

/// Fills `bytes` from the system's generator.
pub fn fill_random(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes).map_err(|error| Error::Randomness { cause: error.to_string() })
}

fn random_bytes(len: usize) -> Result<Vec<u8>> {
    let mut bytes = zeroed(len)?;
    fill_random(&mut bytes).map(|()| bytes)
}
