//! Hashing and verifying mixed batches.

use std::sync::atomic::{AtomicUsize, Ordering};

use hashmill_error::{Error, ItemError, Result, ShapeError};
use hashmill_runtime::{Work, Worker, WorkerSet, both, run_parallel};

use super::context::Jobs;
use super::group::{Destinations, Group, group};
use crate::batch::{Family, Hashes, Run, cpu};
use crate::{Claim, Item};

/// Groups that may be on the GPUs at once. A small group leaves a GPU almost idle, so they overlap;
/// each takes a few host threads, and GPUs run no more kernels than this side by side.
const MOST_GROUPS_AT_ONCE: usize = 32;

/// A batch that has been checked and grouped.
struct Sorted<'a> {
    /// Boxed, since a quick hash takes less time than writing a whole `Error` for each item.
    faults: Vec<Option<Box<Error>>>,
    groups: Vec<Group<'a>>,
    destinations: Destinations,
}

/// A group that has been given its workers.
struct Assigned<'a> {
    group: usize,
    run: Run<'a>,
    work: Work,
    worker_set: WorkerSet,
}

impl Jobs<'_> {
    /// The hash of each item, in order.
    pub fn hash(self, items: &[Item<'_>]) -> Vec<Result<Vec<u8>>> {
        self.answer(&self.sort(items, |_| Ok(())), |_, hash| Ok(hash.to_vec()))
    }

    /// Writes the hashes to `hashes`, one after another. Failed items give an [`Error::Batch`].
    pub fn hash_into(self, items: &[Item<'_>], hashes: &mut [u8]) -> Result<()> {
        let needed = self.runtime.threads().sum(items.len(), |place| items[place].algorithm.hash_len());
        ShapeError::ensure_equal("the number of bytes for these hashes", needed, hashes.len())?;
        let sorted = self.sort(items, |_| Ok(()));
        if sorted.groups.first().is_some_and(|only| only.items.as_ptr_range() == items.as_ptr_range()) {
            let Err(error) = self.hash_groups(&sorted.groups, vec![Ok(hashes)]).remove(0) else {
                return Ok(());
            };
            hashes.fill(0);
            let failures = (0..items.len()).map(|index| (index, error.clone())).collect();
            return Err(Error::Batch { item_count: items.len(), failures });
        }
        let (outputs, mut failures, mut rest) = (self.hash_all(&sorted.groups), Vec::new(), hashes);
        for (place, item) in items.iter().enumerate() {
            let own;
            (own, rest) = rest.split_at_mut(item.algorithm.hash_len());
            match sorted.hash_at(place, &outputs) {
                Ok(hash) => own.copy_from_slice(hash),
                Err(error) => {
                    own.fill(0);
                    failures.push((place, error));
                }
            }
        }
        if failures.is_empty() { Ok(()) } else { Err(Error::Batch { item_count: items.len(), failures }) }
    }

    /// The result of each claim, in order. An empty batch gives one error.
    pub fn verify(self, claims: &[Claim<'_>]) -> Vec<Result<()>> {
        if claims.is_empty() {
            return vec![Err(ItemError::NoClaims.into())];
        }
        let compare = |place: usize, hash: &[u8]| claims[place].compare(hash);
        let items = self.runtime.threads().map(claims.len(), |place| claims[place].item);
        self.answer(&self.sort(&items, |place| claims[place].check()), compare)
    }

    /// Groups the items that pass their own check and `check`.
    fn sort<'a>(self, items: &'a [Item<'a>], check: impl Fn(usize) -> Result<()> + Sync) -> Sorted<'a> {
        let fault =
            |place: usize| items[place].check(self.limits).and_then(|()| check(place)).err().map(Box::new);
        let faults = self.runtime.threads().map(items.len(), fault);
        let (groups, destinations) = group(self.runtime.threads(), items, |place| faults[place].is_none());
        Sorted { faults, groups, destinations }
    }

    /// For each item, what `answer` makes of its place and hash.
    fn answer<T: Send>(
        self,
        sorted: &Sorted<'_>,
        answer: impl Fn(usize, &[u8]) -> Result<T> + Sync,
    ) -> Vec<Result<T>> {
        let outputs = self.hash_all(&sorted.groups);
        self.runtime
            .threads()
            .map(sorted.faults.len(), |place| answer(place, sorted.hash_at(place, &outputs)?))
    }

    /// Each group's hashes, one after another.
    fn hash_all(self, groups: &[Group<'_>]) -> Vec<Result<Hashes>> {
        let room = |group: &Group<'_>| {
            Hashes::new(group.family.as_deref().map_err(Error::clone)?, group.items.len())
        };
        let mut outputs: Vec<_> = groups.iter().map(room).collect();
        let rooms = outputs.iter_mut().map(|room| room.as_deref_mut().map_err(|error| error.clone()));
        let outcomes = self.hash_groups(groups, rooms.collect());
        outcomes.into_iter().zip(outputs).map(|(outcome, hashes)| outcome.and(hashes)).collect()
    }

    /// Writes each group's hashes to its output.
    fn hash_groups(self, groups: &[Group<'_>], outputs: Vec<Result<&mut [u8]>>) -> Vec<Result<()>> {
        // While one group's last item keeps a CPU thread busy, the other threads have other groups.
        let overlapping = groups.len().min(self.runtime.threads().count()) as f64;
        let (mut outcomes, mut assigned) = (Vec::new(), Vec::new());
        for (index, (group, output)) in groups.iter().zip(outputs).enumerate() {
            outcomes.push(output.and_then(|output| {
                let family = group.family.as_deref().map_err(Error::clone)?;
                let sampled = self.sample_cpu(family, &group.items, output)?;
                let (items, output) = (&group.items[sampled..], &mut output[sampled * family.hash_len()..]);
                let mut work = family.work().times(items.len() as f64);
                work.cpu_latency /= overlapping;
                let run = Run::hashing(self.runtime, family, items, output);
                assigned.push(Assigned {
                    group: index,
                    run,
                    work,
                    worker_set: self.runtime.select_workers(&work)?,
                });
                Ok(())
            }));
        }
        // Slow items go first, so that no thread is left with one at the end.
        assigned.sort_by(|a, b| b.run.family.work().cpu_seconds.total_cmp(&a.run.family.work().cpu_seconds));
        let (on_cpu, on_gpus): (Vec<_>, Vec<_>) = assigned
            .iter()
            .partition(|each| matches!(each.worker_set.workers(), [Worker::Cpu(_)]) && groups.len() > 1);
        let (for_cpu, for_gpus) = (|| self.share_the_cpu(&on_cpu), || self.overlap(&on_gpus));
        let (first, second) = if on_cpu.is_empty() || on_gpus.is_empty() {
            (for_cpu(), for_gpus())
        } else {
            both(for_cpu, for_gpus)
        };
        for (group, outcome) in first.into_iter().chain(second) {
            outcomes[group] = outcome;
        }
        // A GPU that gave a wrong answer in one group may have finished others before that.
        for each in on_gpus {
            if outcomes[each.group].is_ok() {
                outcomes[each.group] = each.run.complete(&mut each.worker_set.clone());
            }
        }
        outcomes
    }

    /// Hashes the first few `items` on the CPU, if its speed decides where the others go. Returns how many.
    fn sample_cpu(self, family: &dyn Family, items: &[Item<'_>], output: &mut [u8]) -> Result<usize> {
        /// A larger sample would delay a GPU by more than it is worth.
        const PARTS: usize = 16;
        let (threads, work) =
            (self.runtime.threads().count(), |count: usize| family.work().times(count as f64));
        let count = items.len() / PARTS / threads * threads;
        if count == 0 || !self.runtime.needs_cpu_sample(&work(items.len())) {
            return Ok(0);
        }
        let run = Run::hashing(self.runtime, family, &items[..count], output);
        self.runtime.sample_cpu(&work(count), |worker_set| run.complete(worker_set)).map(|()| count)
    }

    /// Has one set of threads do all of these runs, so that many small groups keep them busy.
    fn share_the_cpu(self, assigned: &[&Assigned<'_>]) -> Vec<(usize, Result<()>)> {
        let Some(&[Worker::Cpu(level)]) = assigned.first().map(|first| first.worker_set.workers()) else {
            return Vec::new();
        };
        let runs: Vec<_> = assigned.iter().map(|each| &each.run).collect();
        assigned.iter().map(|each| each.group).zip(cpu::work(self.runtime, level, &runs)).collect()
    }

    /// Has each run done by its own worker set, several at a time.
    fn overlap(self, assigned: &[&Assigned<'_>]) -> Vec<(usize, Result<()>)> {
        let taken = AtomicUsize::new(0);
        let complete = |Assigned { group, run, work, worker_set }: &Assigned<'_>| {
            (
                *group,
                self.runtime.measured(work, &mut worker_set.clone(), |worker_set| run.complete(worker_set)),
            )
        };
        let next = || assigned.get(taken.fetch_add(1, Ordering::Relaxed)).map(|each| complete(each));
        run_parallel(assigned.len().min(MOST_GROUPS_AT_ONCE), |_| {
            std::iter::from_fn(next).collect::<Vec<_>>()
        })
        .concat()
    }
}

impl Sorted<'_> {
    fn hash_at<'o>(&self, place: usize, outputs: &'o [Result<Hashes>]) -> Result<&'o [u8]> {
        self.faults[place].as_deref().cloned().map_or(Ok(()), Err)?;
        let (group, index) = self.destinations.of(place);
        let len = self.groups[group].items[index].algorithm.hash_len();
        Ok(&outputs[group].as_ref().map_err(Error::clone)?[index * len..][..len])
    }
}
