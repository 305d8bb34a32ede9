//! Sharing several devices among jobs that each need one to themselves from start to end, such as proofs.
//!
//! A job reserves its memory on the device where it would finish soonest, or waits in line until one has room.

use std::collections::HashMap;
use std::sync::Arc;

use crate::fair::Fair;
use crate::{Cancellation, Gpu, Result};

/// A device that a job may run on.
#[derive(Clone)]
pub struct Candidate {
    /// The device.
    pub gpu: Arc<Gpu>,
    /// The job's estimated time there, if it ran alone.
    pub seconds: f64,
}

/// The reservations on one device, while it has any.
#[derive(Clone, Copy)]
struct Load {
    /// The usable bytes when the first was made.
    capacity: u64,
    reserved_bytes: u64,
    job_count: usize,
}

/// The load of each busy device, by the address of its [`Gpu`].
#[derive(Default)]
pub(crate) struct Reservations(Arc<Fair<HashMap<usize, Load>>>);

/// A job's memory on one device, until it is dropped.
pub(crate) struct Reservation {
    loads: Arc<Fair<HashMap<usize, Load>>>,
    gpu: Arc<Gpu>,
    bytes: u64,
}

fn get_key(gpu: &Arc<Gpu>) -> usize {
    Arc::as_ptr(gpu).addr()
}

/// The index of the device that takes a job of `bytes` now, given each one's load and its time for the job. `None`
/// means to wait. An exclusive job takes only an idle device.
///
/// If no device has the room even when it is idle, the largest gets the job, and its attempt reports the shortage.
fn select_index(devices: &[(Load, f64)], bytes: u64, is_exclusive: bool) -> Option<usize> {
    let has_room = |load: &Load| {
        (load.job_count == 0 || !is_exclusive) && load.reserved_bytes.saturating_add(bytes) <= load.capacity
    };
    let finish_time = |&(_, &(load, seconds)): &(usize, &(Load, f64))| (load.job_count + 1) as f64 * seconds;
    let open = devices.iter().enumerate().filter(|(_, (load, _))| has_room(load));
    open.min_by(|a, b| finish_time(a).total_cmp(&finish_time(b))).map(|(index, _)| index).or_else(|| {
        let is_idle = devices.iter().all(|(load, _)| load.job_count == 0);
        (0..devices.len()).max_by_key(|&index| devices[index].0.capacity).filter(|_| is_idle)
    })
}

impl Reservations {
    /// Waits until one of `candidates` has room for `bytes`, and returns its index.
    pub fn reserve(
        &self,
        candidates: &[Candidate],
        bytes: u64,
        is_exclusive: bool,
        cancellation: &Cancellation,
    ) -> Result<(usize, Reservation)> {
        self.0.wait_for(cancellation, |loads| {
            let describe = |Candidate { gpu, seconds }: &Candidate| {
                // A device that cannot answer is tried last, and its attempt then names the failure.
                let measure =
                    || Load { capacity: gpu.usable_memory().unwrap_or(0), reserved_bytes: 0, job_count: 0 };
                (loads.get(&get_key(gpu)).copied().unwrap_or_else(measure), *seconds)
            };
            let devices: Vec<_> = candidates.iter().map(describe).collect();
            Ok(select_index(&devices, bytes, is_exclusive).map(|index| {
                let (gpu, load) = (candidates[index].gpu.clone(), devices[index].0);
                let bytes = if is_exclusive { load.capacity.max(bytes) } else { bytes };
                let job_count = load.job_count + 1;
                loads.insert(
                    get_key(&gpu),
                    Load { reserved_bytes: load.reserved_bytes + bytes, job_count, ..load },
                );
                (index, Reservation { loads: self.0.clone(), gpu, bytes })
            }))
        })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.loads.update(|loads| {
            let key = get_key(&self.gpu);
            if let Some(load) = loads.remove(&key).filter(|load| load.job_count > 1) {
                loads.insert(
                    key,
                    Load {
                        reserved_bytes: load.reserved_bytes - self.bytes,
                        job_count: load.job_count - 1,
                        ..load
                    },
                );
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each device is its capacity, its jobs of 10 bytes each, and its seconds.
    fn select(devices: &[(u64, usize, f64)], bytes: u64, is_exclusive: bool) -> Option<usize> {
        let describe = |&(capacity, job_count, seconds): &(u64, usize, f64)| {
            (Load { capacity, reserved_bytes: 10 * job_count as u64, job_count }, seconds)
        };
        select_index(&devices.iter().map(describe).collect::<Vec<_>>(), bytes, is_exclusive)
    }

    #[test]
    fn job_goes_where_it_finishes_first() {
        assert_eq!(select(&[(50, 2, 1.0), (50, 1, 1.0), (50, 1, 1.0)], 10, false), Some(1));
        assert_eq!(select(&[(50, 2, 1.0), (50, 0, 9.0)], 10, false), Some(0));
        assert_eq!(select(&[(50, 2, 1.0), (15, 1, 1.0)], 10, false), Some(0));
        assert_eq!(select(&[(50, 1, 1.0), (50, 0, 9.0)], 10, true), Some(1));
    }

    #[test]
    fn job_waits_unless_it_can_never_fit() {
        assert_eq!(select(&[(25, 2, 1.0), (5, 0, 1.0)], 10, false), None);
        assert_eq!(select(&[(50, 1, 1.0)], 10, true), None);
        assert_eq!(select(&[(5, 0, 1.0), (8, 0, 1.0), (6, 0, 1.0)], 10, false), Some(1));
    }
}
