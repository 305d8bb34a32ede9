//! CPU threads pulling from the queues of one or more runs.

use std::sync::OnceLock;
use std::time::Instant;

use hashmill_error::{Error, Result};
use hashmill_lanes::{IS_OPTIMISED, Level};
use hashmill_runtime::tuning::Widths;
use hashmill_runtime::{Runtime, Scratch, Setting, Settings, Worker, cache_share, run_parallel};
use zeroize::Zeroize;

use super::run::{Hashes, Origin, Report, Run};
use crate::{Hit, Item, Job};

/// Seconds of work that are worth starting a thread for.
const WORTH_A_THREAD: f64 = 2e-4;
/// A width is tried only if each thread has work for this many turns of it.
const TURNS_TO_TRY: u64 = 8;
/// Claimed hits that are recomputed at a time, which bounds the memory for their blobs.
const RECOMPUTED_AT_ONCE: usize = 1 << 14;

/// How the threads go about one run.
struct Schedule<'a, 'run> {
    run: &'a Run<'run>,
    /// How many items a thread may take at once, ascending.
    widths: Vec<u64>,
    /// The one that an earlier job on as many threads found fastest.
    remembered: Option<u64>,
    threads: u64,
    scratch_per_item: usize,
    /// How many threads can have scratch at the same time.
    affordable_threads: u64,
    failure: OnceLock<Error>,
}

impl<'a, 'run> Schedule<'a, 'run> {
    /// `share` is one thread's part of the items of all runs.
    fn new(run: &'a Run<'run>, level: Level, threads: u64, share: u64) -> Self {
        let (settings, share) = (run.settings(&Worker::Cpu(level)), share.min(run.queue.remaining()));
        let demand = run.family.cpu_demand(cache_share(threads as usize), &settings);
        let is_open = settings.get(Setting::Width).is_none() && !demand.rivals.is_empty();
        let fastest = || run.runtime.fastest_width(&Worker::Cpu(level), &run.family.name(), threads);
        // The note is only a file, so it cannot name a width that the family does not offer.
        let is_offered =
            |&width: &u64| width == demand.width as u64 || demand.rivals.contains(&(width as usize));
        let remembered = is_open.then(fastest).flatten().filter(is_offered);
        let is_tried = |&width: &u64| is_open && share >= TURNS_TO_TRY * width;
        let mut widths: Vec<u64> = demand.rivals.iter().map(|&width| width as u64).filter(is_tried).collect();
        widths.extend(remembered.into_iter().chain([demand.width as u64]).map(|width| share.min(width)));
        widths.sort_unstable();

        let (each, wanted) = (demand.scratch_per_item.max(1), widths[widths.len() - 1].max(1) * threads);
        let affordable =
            (run.runtime.scratch().allowance(each.saturating_mul(wanted as usize)) / each) as u64;
        widths.iter_mut().for_each(|width| *width = (affordable / threads).min(*width).max(1));
        widths.dedup();
        let scratch_per_item = demand.scratch_per_item;
        Self {
            run,
            widths,
            remembered: remembered.map(|width| share.min(width)),
            threads,
            scratch_per_item,
            affordable_threads: affordable.max(1),
            failure: OnceLock::new(),
        }
    }

    /// `held` is this thread's scratch, which it keeps from run to run so that it is wiped only once.
    /// It may spread its items over `spread` threads.
    #[inline(never)]
    fn drain(
        &self,
        level: Level,
        origin: Origin,
        spread: usize,
        held: &mut Option<Scratch<'run>>,
    ) -> Result<()> {
        let (run, mut widths) = (self.run, Widths::new(&self.widths, self.remembered));
        // A miner's search always ends by being cancelled, and what it has found counts all the same.
        let outcome = self.take_turns(level, origin, spread, held, &mut widths);
        let is_news = |&width: &u64| origin.number == 0 && !run.is_trial() && Some(width) != self.remembered;
        if let Some(width) = widths.winner().filter(is_news) {
            run.runtime.store_fastest_width(&Worker::Cpu(level), &run.family.name(), self.threads, width);
        }
        outcome
    }

    fn take_turns(
        &self,
        level: Level,
        origin: Origin,
        spread: usize,
        held: &mut Option<Scratch<'run>>,
        widths: &mut Widths,
    ) -> Result<()> {
        let (run, mut blobs) = (self.run, Vec::new());
        let (family, cancellation, worker) = (run.family, run.runtime.cancellation(), Worker::Cpu(level));
        while let Some(lease) =
            run.queue.take(&worker, widths.next()).filter(|_| self.failure.get().is_none())
        {
            cancellation.check()?;
            let (numbers, count) = (lease.items(), lease.items().count());
            let len = count * self.scratch_per_item;
            let kept = held.take().filter(|scratch| scratch.capacity() >= len && !scratch.has_waiters());
            let scratch =
                held.insert(kept.map_or_else(|| run.runtime.scratch().take(len, cancellation), Ok)?);
            let (scratch, start) = (scratch.bytes(len, family.is_secret()), Instant::now());

            let searched = run
                .job()
                .and_then(|job| Some((job, family.search_on_cpu(level, job, numbers.clone(), scratch)?)));
            let hits = if let Some((job, claimed)) = searched {
                *held = None;
                Some(recompute_hits(run, job, &claimed)?)
            } else {
                let mut hashes = Hashes::new(family, count)?;
                family.hash_on_threads(
                    level,
                    spread,
                    &run.items(numbers.clone(), &mut blobs),
                    scratch,
                    &mut hashes,
                    cancellation,
                )?;
                widths.report(count as u64, start.elapsed().as_secs_f64());
                run.accept(numbers.clone(), &hashes)
            };
            lease.finish();
            if let Some(hits) = hits {
                *held = None;
                run.report(Report::new(&worker, origin, numbers, hits));
            }
        }
        Ok(())
    }
}

/// Works until every queue is empty, and gives the outcome of each run.
pub(crate) fn work(runtime: &Runtime, level: Level, runs: &[&Run<'_>]) -> Vec<Result<()>> {
    let count: u64 = runs.iter().map(|run| run.queue.remaining()).sum();
    let seconds: f64 =
        runs.iter().map(|run| run.queue.remaining() as f64 * run.family.work().cpu_seconds).sum();
    let threads = (runtime.threads().count() as u64).min(count).min((seconds / WORTH_A_THREAD) as u64).max(1);
    let schedules: Vec<_> =
        runs.iter().map(|run| Schedule::new(run, level, threads, count.div_ceil(threads))).collect();
    let affordable = schedules.iter().map(|schedule| schedule.affordable_threads).max().unwrap_or(0);
    let threads = threads.min(affordable) as usize;
    // With too few items to go round, the threads that no job has are shared among those that have one.
    let spread = (runtime.threads().count() / runtime.running_jobs().max(1) / count.max(1) as usize).max(1);
    run_parallel(threads, |number| {
        let mut scratch = None;
        for schedule in &schedules {
            if let Err(error) = schedule.drain(level, Origin { number, of: threads }, spread, &mut scratch) {
                schedule.failure.get_or_init(|| error);
            }
        }
        if runs.iter().any(|run| run.family.is_secret()) {
            wipe_stack();
            scratch.iter_mut().for_each(|scratch| scratch.wipe(spread));
        }
    });
    schedules.into_iter().map(|schedule| schedule.failure.into_inner().map_or(Ok(()), Err)).collect()
}

/// Overwrites the stack that hashing has just used, where registers were spilled.
#[inline(never)]
pub(crate) fn wipe_stack() {
    const BYTES: usize = if IS_OPTIMISED { 32 << 10 } else { 256 << 10 };
    std::hint::black_box(&mut [0u64; BYTES / size_of::<u64>()]).zeroize();
}

/// Hashes `items` with the CPU's best code. The caller must hold no scratch.
pub(super) fn recompute(run: &Run<'_>, items: &[Item<'_>]) -> Result<Hashes> {
    let (mut hashes, defaults) = (Hashes::new(run.family, items.len())?, Settings::default());
    let again = Run::hashing(run.runtime, run.family, items, &mut hashes).with_trial(Some(&defaults));
    work(run.runtime, Level::best(), &[&again]).remove(0).map(|()| hashes)
}

/// Those of the `claimed` nonces that really are hits.
pub(super) fn recompute_hits(run: &Run<'_>, job: &Job, claimed: &[u32]) -> Result<Vec<Hit>> {
    let mut hits = Vec::with_capacity(claimed.len());
    for claimed in claimed.chunks(RECOMPUTED_AT_ONCE) {
        let hashes = recompute(run, &job.items(claimed.iter().copied(), &mut Vec::new()))?;
        hits.extend(claimed.iter().zip(hashes.as_chunks().0).map(|(&nonce, &hash)| Hit { nonce, hash }));
    }
    hits.retain(|hit| job.target.is_met_by(&hit.hash));
    Ok(hits)
}
