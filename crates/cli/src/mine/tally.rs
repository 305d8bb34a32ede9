//! Counting hashes, shares and faults.

use std::collections::BTreeMap;
use std::time::Instant;

use hashmill_stratum::Verdict;
use serde::Serialize;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub hashes: u64,
    /// Hashes a second.
    pub rate: f64,
    /// What the accepted shares are worth, in hashes a second since the first job.
    pub credited_rate: f64,
    pub accepted: u64,
    pub rejected: u64,
    pub stale: u64,
    pub faults: u64,
}

#[derive(Default)]
struct Device {
    counts: Counts,
    credited_hashes: f64,
    /// When it last finished a batch.
    latest: Option<Instant>,
    /// That time and its hashes, as of the last status.
    mark: Option<(Instant, u64)>,
}

impl Device {
    /// A GPU reports seconds of work at once, so the period runs from one report to another.
    fn recent_rate(&mut self, start: Instant) -> f64 {
        let Some(latest) = self.latest else { return 0.0 };
        let (since, before) = self.mark.replace((latest, self.counts.hashes)).unwrap_or((start, 0));
        per_second((self.counts.hashes - before) as f64, since, latest)
    }
}

fn per_second(amount: f64, from: Instant, to: Instant) -> f64 {
    if to > from { amount / (to - from).as_secs_f64() } else { 0.0 }
}

/// Which rate to give.
#[derive(Clone, Copy)]
pub enum Period {
    SinceLastStatus,
    SinceFirstJob,
}

#[derive(Default)]
pub struct Tally {
    devices: BTreeMap<String, Device>,
    first_job: Option<Instant>,
}

impl Tally {
    pub fn new(devices: Vec<String>) -> Self {
        Self { devices: devices.into_iter().map(|name| (name, Device::default())).collect(), first_job: None }
    }

    /// Under `auto` the CPU may join later.
    fn device(&mut self, name: &str) -> &mut Device {
        self.devices.entry(name.into()).or_default()
    }

    pub fn count_job(&mut self) {
        self.first_job.get_or_insert_with(Instant::now);
    }

    pub fn has_job(&self) -> bool {
        self.first_job.is_some()
    }

    pub fn count_hashes(&mut self, device: &str, hashes: u64) {
        let device = self.device(device);
        device.counts.hashes += hashes;
        device.latest = Some(Instant::now());
    }

    /// Each share stands for `worth` hashes.
    pub fn count_shares(&mut self, device: &str, count: u64, verdict: &Verdict, worth: f64) {
        let device = self.device(device);
        match verdict {
            Verdict::Accepted => {
                device.counts.accepted += count;
                device.credited_hashes += count as f64 * worth;
            }
            Verdict::Rejected(_) => device.counts.rejected += count,
            Verdict::Stale(_) => device.counts.stale += count,
        }
    }

    /// Returns whether this is news. A device fails only once, since it is then dropped.
    pub fn count_fault(&mut self, device: &str) -> bool {
        std::mem::replace(&mut self.device(device).counts.faults, 1) == 0
    }

    pub fn hashes(&self) -> u64 {
        self.devices.values().map(|device| device.counts.hashes).sum()
    }

    /// The total, and each device's part.
    pub fn counts(&mut self, period: Period) -> (Counts, BTreeMap<String, Counts>) {
        let now = Instant::now();
        let (start, mut total, mut parts) =
            (self.first_job.unwrap_or(now), Counts::default(), BTreeMap::new());
        for (name, device) in &mut self.devices {
            let rate = match period {
                Period::SinceLastStatus => device.recent_rate(start),
                Period::SinceFirstJob => per_second(device.counts.hashes as f64, start, now),
            };
            let part = Counts {
                rate,
                credited_rate: per_second(device.credited_hashes, start, now),
                ..device.counts
            };
            total.hashes += part.hashes;
            total.rate += part.rate;
            total.credited_rate += part.credited_rate;
            total.accepted += part.accepted;
            total.rejected += part.rejected;
            total.stale += part.stale;
            total.faults += part.faults;
            parts.insert(name.clone(), part);
        }
        (total, parts)
    }
}
