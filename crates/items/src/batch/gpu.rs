//! A GPU pulling from a run's queue.
//!
//! Each stream has its own buffers and its own host thread, which encodes, uploads, launches,
//! downloads and decodes in turn. The streams overlap each other's copies and host work.
//!
//! A long run takes many turns on its device. One ends when another job is waiting, or when a search's
//! callback falls behind; the run then gives back its memory, and asks for the next.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use hashmill_device::sync::Mutex;
use hashmill_device::{Buffer, Carver, Pinned, Strided};
use hashmill_error::{Error, Result, ensure_correct_result};
use hashmill_runtime::{Gpu, Permit, PooledStream, Runtime, Settings, Worker, both, run_parallel};

use super::cpu::{recompute, recompute_hits, wipe_stack};
use super::family::Kernels;
use super::launches::{Batch, select_launch_limit};
use super::plan::{Demand, Plan};
use super::run::{Hashes, Origin, Report, Run};
use crate::{Hit, Job};

/// Records that one host thread encodes or decodes at a time.
const HOST_CHUNK: usize = 512;
/// Reports of each stream that may be waiting for a search's callback before the turn ends.
const MOST_UNDELIVERED: usize = 4;

/// The plan for `count` items in `usable` bytes.
pub(crate) fn plan(
    runtime: &Runtime,
    gpu: &Gpu,
    usable: u64,
    demand: &Demand,
    count: u64,
    settings: &Settings,
) -> Result<Plan> {
    Ok(Plan::new(
        gpu.properties(),
        usable,
        demand,
        count,
        runtime.options().intensity.unwrap_or(100),
        settings,
    )?)
}

/// Works until the queue is empty.
pub(super) fn work(run: &Run<'_>, gpu: &Arc<Gpu>) -> Result<()> {
    let worker = Worker::Gpu(gpu.clone());
    let settings = run.settings(&worker);
    let demand = run.family.gpu_demand(gpu.properties(), &settings, run.job().is_some());
    let kernels = &*run.family.load(gpu, &settings)?;
    while let count @ 1.. = run.queue.remaining() {
        gpu.fit(demand.share(gpu.properties(), count), run.runtime.cancellation(), |budget, permit| {
            let plan = plan(run.runtime, gpu, budget.remaining(), &demand, run.queue.remaining(), &settings)?;
            tracing::debug!("{} on {}: {plan:?}", run.family.name(), gpu.id());
            budget.claim(plan.memory())?;
            let (has_failed, undelivered) = Default::default();
            Pipeline { run, gpu, worker: &worker, kernels, demand, plan, has_failed, undelivered }
                .take_turn(permit)
        })?;
    }
    Ok(())
}

/// Which of a batch's `count` items is recomputed on the CPU. Every other batch has its last checked,
/// whose offsets are the largest. The rest have one that jumps about, so that no place is always spared.
fn sampled_item(batch_number: usize, count: usize) -> usize {
    /// 2^32 over the golden ratio, whose multiples spread evenly.
    const SCATTER: usize = 0x9e37_79b9;
    if batch_number.is_multiple_of(2) { count - 1 } else { batch_number.wrapping_mul(SCATTER) % count }
}

/// What one stream has for one turn.
struct Slot<'a> {
    stream: PooledStream<'a>,
    memory: Buffer<u8>,
    /// Input records on their way up, and then output records on their way down.
    records: Pinned<u8>,
}

/// One turn of one run on one device.
struct Pipeline<'a, 'run> {
    run: &'a Run<'run>,
    gpu: &'a Gpu,
    worker: &'a Worker,
    kernels: &'a dyn Kernels,
    demand: Demand,
    plan: Plan,
    has_failed: AtomicBool,
    undelivered: AtomicUsize,
}

/// What has become of a batch.
enum Outcome {
    Abandoned,
    Hashed,
    Searched(Vec<Hit>),
}

impl<'a> Pipeline<'a, '_> {
    /// A search's callback runs on a thread of its own, and the streams never wait for it. So the turn
    /// can end, and another begin, while the callback is itself waiting for one.
    fn take_turn(&self, permit: Permit) -> Result<()> {
        let slots =
            (0..self.plan.streams).map(|_| self.slot().map(Mutex::new)).collect::<Result<Vec<_>>>()?;
        let (sender, reports) = mpsc::channel();
        let run_streams = move || {
            let outcomes = run_parallel(slots.len(), |index| {
                let slot = &mut *slots[index].lock();
                let outcome = self.drain(Origin { number: index, of: slots.len() }, slot, &permit, &sender);
                self.has_failed.fetch_or(outcome.is_err(), Ordering::Relaxed);
                outcome.and(self.clean(slot))
            });
            drop((slots, permit));
            // A wrong answer is the failure that must not be hidden behind another.
            let gravest = |error: &Error| matches!(error, Error::WrongResult { .. });
            outcomes.into_iter().filter_map(Result::err).max_by_key(gravest).map_or(Ok(()), Err)
        };
        if self.run.job().is_none() {
            return run_streams();
        }
        let deliver = move || {
            for report in reports {
                self.run.report(report);
                self.undelivered.fetch_sub(1, Ordering::Relaxed);
            }
        };
        both(run_streams, deliver).0
    }

    fn slot(&self) -> Result<Slot<'a>> {
        // A search's bitmap is whole words. Few sizes are used, so that the pool seldom has to pin anew.
        let records = (self.plan.batch * self.demand.input.max(self.demand.output) + size_of::<u32>())
            .next_power_of_two();
        let stream = self.gpu.stream()?;
        Ok(Slot {
            memory: stream.allocate(self.plan.bytes as usize)?,
            records: self.gpu.device().pin_scratch(records)?,
            stream,
        })
    }

    fn is_abandoned(&self) -> bool {
        self.run.runtime.cancellation().is_requested() || self.has_failed.load(Ordering::Relaxed)
    }

    fn is_over(&self, permit: &Permit) -> bool {
        let callback_is_behind =
            self.undelivered.load(Ordering::Relaxed) >= MOST_UNDELIVERED * self.plan.streams;
        permit.has_waiters() || callback_is_behind || permit.has_become_exclusive()
    }

    /// Leaves the stream idle, and wipes what has held secrets. The host's copy goes first, since that
    /// can be wiped even if the device is lost.
    fn clean(&self, slot: &mut Slot<'_>) -> Result<()> {
        if self.run.family.is_secret() {
            slot.records.wipe();
            slot.stream.clear(&slot.memory)?;
        }
        Ok(slot.stream.record()?.synchronize()?)
    }

    /// Does at least one batch if there is one, so that every turn gets something done.
    fn drain(
        &self,
        origin: Origin,
        slot: &mut Slot<'_>,
        permit: &Permit,
        reports: &mpsc::Sender<Report>,
    ) -> Result<()> {
        let Slot { stream, memory, records } = slot;
        let (queue, demand, in_flight) = (&self.run.queue, self.demand, self.plan.batch * self.plan.streams);
        let limit = select_launch_limit(self.run.runtime.options(), self.gpu.properties());
        let mut last_count = 0;
        while let Some(lease) =
            queue.take(self.worker, self.plan.batch as u64).filter(|_| !self.is_abandoned())
        {
            let (numbers, count, mut carver) =
                (lease.items(), lease.items().count(), Carver::new(memory.clone()));
            let mut batch = Batch {
                stream,
                count,
                input: carver.take(count * demand.input)?,
                output: carver.take((count * demand.output).next_multiple_of(size_of::<u32>()))?,
                scratch: carver.take((count as u64 * demand.scratch + demand.fixed) as usize)?,
                in_flight,
                is_fresh: std::mem::replace(&mut last_count, count) != count,
                has_more: queue.remaining() >= in_flight as u64,
                launch_limit: limit.as_secs_f64(),
                is_abandoned: &|| self.is_abandoned(),
            };
            let outcome = match self.run.job().filter(|_| demand.searches_on_device) {
                Some(job) => self.search(&mut batch, records, job, numbers.clone())?,
                None => self.hash(&mut batch, records, numbers.clone())?,
            };
            match outcome {
                Outcome::Abandoned => break,
                Outcome::Hashed => {}
                Outcome::Searched(hits) => {
                    self.undelivered.fetch_add(1, Ordering::Relaxed);
                    // Nobody is listening only if the callback has panicked, which ends the search.
                    let _ = reports.send(Report::new(self.worker, origin, numbers, hits));
                }
            }
            lease.finish();
            if self.is_over(permit) {
                break;
            }
        }
        Ok(())
    }

    /// Shares `work` on chunks of `records` of `len` bytes among the host's threads. It also gets the
    /// number of a chunk's first record.
    fn each_chunk(&self, records: &mut [u8], len: usize, work: impl Fn(usize, &mut [u8]) + Sync) {
        self.run.runtime.threads().each_chunk(records, HOST_CHUNK * len, |start, records| {
            work(start / len, records);
            if self.run.family.is_secret() {
                wipe_stack();
            }
        });
    }

    fn hash(&self, batch: &mut Batch<'_>, records: &mut Pinned<u8>, numbers: Range<u64>) -> Result<Outcome> {
        let (Demand { input, output, .. }, hash_len, mut blobs) =
            (self.demand, self.run.family.hash_len(), Vec::new());
        let items = self.run.items(numbers.clone(), &mut blobs);
        self.each_chunk(&mut records.get_mut()?[..batch.input.len()], input, |first, records| {
            records
                .chunks_mut(input)
                .zip(&items[first..])
                .for_each(|(record, item)| self.kernels.encode(item, record));
        });
        batch.stream.upload_pinned(records, Strided::first(batch.input.len()), &batch.input)?;

        let sample = sampled_item(numbers.start as usize / self.plan.batch, batch.count);
        let on_device = || {
            self.kernels
                .hash(batch)
                .and_then(|()| Ok(batch.stream.download_pinned(&batch.output, records)?))
        };
        let (queued, known) = both(on_device, || recompute(self.run, &items[sample..=sample]));
        let records = queued.and_then(|()| Ok(records.get()?))?;
        if self.is_abandoned() {
            return Ok(Outcome::Abandoned);
        }
        let mut hashes = Hashes::new(self.run.family, batch.count)?;
        self.each_chunk(&mut hashes, hash_len, |first, hashes| {
            let records = records[first * output..].chunks(output);
            records
                .zip(hashes.chunks_mut(hash_len))
                .for_each(|(record, hash)| self.kernels.decode(record, hash));
        });
        match known {
            // The host may lack the memory for an item that the device can hold.
            Err(Error::HostMemory { .. }) => {}
            known => {
                let is_right = hashes[sample * hash_len..][..hash_len] == known?[..];
                ensure_correct_result(self.gpu.id(), self.run.family.name(), is_right)?;
            }
        }
        match self.run.accept(numbers, &hashes).zip(self.run.job()) {
            Some((hits, job)) => self.confirm(job, &hits.iter().map(|hit| hit.nonce).collect::<Vec<_>>()),
            None => Ok(Outcome::Hashed),
        }
    }

    fn search(
        &self,
        batch: &mut Batch<'_>,
        records: &mut Pinned<u8>,
        job: &Job,
        nonces: Range<u64>,
    ) -> Result<Outcome> {
        let bitmap = batch.output.view(..size_of::<u32>() * batch.count.div_ceil(32))?;
        batch.stream.clear(&bitmap)?;
        self.kernels.search(batch, job, nonces.start as u32)?;
        batch.stream.download_pinned(&bitmap, records)?;
        let words =
            records.get()?[..bitmap.len()].as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
        if self.is_abandoned() {
            return Ok(Outcome::Abandoned);
        }
        let bits = |(first, word): (u64, u32)| {
            (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit)
        };
        let hits = nonces.clone().step_by(32).zip(words).filter(|&(_, word)| word != 0).flat_map(bits);
        self.confirm(
            job,
            &hits.filter(|nonce| nonces.contains(nonce)).map(|nonce| nonce as u32).collect::<Vec<_>>(),
        )
    }

    /// Recomputes each nonce that the device has `claimed` as a hit.
    fn confirm(&self, job: &Job, claimed: &[u32]) -> Result<Outcome> {
        let hits = recompute_hits(self.run, job, claimed)?;
        ensure_correct_result(
            self.gpu.id(),
            format_args!("a search of {}", job.algorithm),
            hits.len() == claimed.len(),
        )?;
        Ok(Outcome::Searched(hits))
    }
}
