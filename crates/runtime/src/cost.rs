//! Estimating how long a job takes on each worker, and selecting those that shorten it.
//!
//! An algorithm describes a job in terms that hold for any GPU. A GPU's properties convert that into seconds, and
//! the runtime corrects those by the measured times of earlier jobs. The estimates only have to rank devices.

use std::ops::Add;

use hashmill_device::DeviceProperties;

/// Seconds that any job on a GPU spends in the driver.
const DRIVER_OVERHEAD_SECONDS: f64 = 1e-4;
/// Bytes per second between pageable host memory and a GPU.
const BUS_BANDWIDTH: f64 = 15e9;
/// Bytes per second that an integrated GPU gets of the host's memory.
const HOST_BANDWIDTH: f64 = 40e9;
/// Operations that a GPU can do in the time that it moves one byte, for a driver that does not report
/// its bandwidth. GPUs of the last ten years lie between 5 and 25.
const OPERATIONS_PER_BYTE: f64 = 10.0;

/// What a job, or one item of it, costs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// Jobs of one kind share their measured corrections.
    pub kind: &'static str,
    /// Seconds of one typical CPU core.
    pub cpu_seconds: f64,
    /// The longest part of those that cannot be shared between cores.
    pub cpu_latency: f64,
    /// Operations on 32-bit integers, on a GPU.
    pub operations: f64,
    /// Bytes to and from a GPU's own memory.
    pub traffic: f64,
    /// Bytes between the host and a GPU.
    pub copied: f64,
    /// Bytes of a GPU's memory times the seconds for which they are held. That limits a job whose
    /// items are large and slow.
    pub byte_seconds: f64,
    /// Seconds of the longest chain of dependent steps on a GPU.
    pub gpu_latency: f64,
    /// Extra seconds if the job is shared between several workers.
    pub sharing: f64,
}

impl Work {
    /// The work of `count` such items, which can run in parallel.
    #[must_use]
    pub fn times(self, count: f64) -> Self {
        Self {
            cpu_seconds: self.cpu_seconds * count,
            operations: self.operations * count,
            traffic: self.traffic * count,
            copied: self.copied * count,
            byte_seconds: self.byte_seconds * count,
            ..self
        }
    }

    pub(crate) fn on_cpu(&self, threads: usize) -> Estimate {
        Estimate { latency: self.cpu_latency, busy: self.cpu_seconds / threads as f64 }
    }

    pub(crate) fn on_gpu(&self, speed: Speed) -> Estimate {
        Estimate { latency: DRIVER_OVERHEAD_SECONDS + self.gpu_latency, busy: speed.seconds_when_full(self) }
    }
}

/// Two jobs in sequence.
impl Add for Work {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            kind: self.kind,
            cpu_seconds: self.cpu_seconds + other.cpu_seconds,
            cpu_latency: self.cpu_latency + other.cpu_latency,
            operations: self.operations + other.operations,
            traffic: self.traffic + other.traffic,
            copied: self.copied + other.copied,
            byte_seconds: self.byte_seconds + other.byte_seconds,
            gpu_latency: self.gpu_latency + other.gpu_latency,
            sharing: self.sharing + other.sharing,
        }
    }
}

/// The throughput and memory of a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Speed {
    operation_rate: f64,
    bandwidth: f64,
    memory: f64,
}

impl Speed {
    /// Assumed until a driver has been started: a fast GPU, since it only decides whether to start one.
    pub(crate) const ASSUMED: Self = Self { operation_rate: 10e12, bandwidth: 1e12, memory: 24e9 };

    /// That of a GPU with these properties.
    pub fn of(properties: &DeviceProperties) -> Self {
        let operation_rate = properties.operation_rate.max(1) as f64;
        let bandwidth = match properties.bandwidth {
            Some(reported) => reported as f64,
            None if properties.shares_host_memory => HOST_BANDWIDTH,
            None => operation_rate / OPERATIONS_PER_BYTE,
        };
        Self { operation_rate, bandwidth, memory: properties.memory.max(1) as f64 }
    }

    /// Seconds for `work` when there is enough of it to saturate the GPU: the tightest of its limits.
    pub fn seconds_when_full(self, work: &Work) -> f64 {
        let on_gpu = (work.operations / self.operation_rate).max(work.traffic / self.bandwidth);
        on_gpu.max(work.byte_seconds / self.memory).max(work.copied / BUS_BANDWIDTH)
    }
}

/// Seconds for a job on one worker.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    /// Until its first result.
    pub latency: f64,
    /// For all of it, if latency played no part. Sharing the job shortens this.
    pub busy: f64,
}

impl Estimate {
    pub fn seconds(self) -> f64 {
        self.latency.max(self.busy)
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { latency: self.latency * factor, busy: self.busy * factor }
    }
}

/// Seconds for a job that these workers share.
pub(crate) fn estimate_shared_seconds(estimates: &[Estimate], sharing: f64) -> f64 {
    let jobs_per_second: f64 = estimates.iter().map(|estimate| estimate.busy.recip()).sum();
    let last_to_start = estimates.iter().map(|estimate| estimate.latency).fold(0.0, f64::max);
    last_to_start.max(jobs_per_second.recip()) + if estimates.len() > 1 { sharing } else { 0.0 }
}

/// The fastest of `candidates`, and each other one with which the job would end sooner.
pub(crate) fn select_fastest<W>(mut candidates: Vec<(W, Estimate)>, sharing: f64) -> (Vec<W>, f64) {
    candidates.sort_by(|a, b| a.1.seconds().total_cmp(&b.1.seconds()));
    let (mut selected, mut estimates, mut seconds) = (Vec::new(), Vec::new(), f64::INFINITY);
    for (worker, estimate) in candidates {
        let new_seconds = estimate_shared_seconds(&[&estimates[..], &[estimate]].concat(), sharing);
        if new_seconds < seconds {
            selected.push(worker);
            estimates.push(estimate);
            seconds = new_seconds;
        }
    }
    (selected, seconds)
}

#[cfg(test)]
mod tests {
    use hashmill_device::testing::large_gpu;

    use super::*;

    /// The workers selected for `work` from a CPU of eight cores, a large GPU and an integrated GPU.
    fn select_names(work: Work) -> Vec<&'static str> {
        let integrated = DeviceProperties {
            shares_host_memory: true,
            bandwidth: None,
            operation_rate: 200_000_000_000,
            ..large_gpu()
        };
        let on = |properties| work.on_gpu(Speed::of(&properties));
        select_fastest(
            vec![("cpu", work.on_cpu(8)), ("gpu", on(large_gpu())), ("integrated", on(integrated))],
            work.sharing,
        )
        .0
    }

    #[test]
    fn a_worker_is_selected_only_if_it_shortens_the_job() {
        let item =
            Work { cpu_seconds: 0.02, cpu_latency: 0.02, traffic: 3e8, gpu_latency: 0.8, ..Work::default() };
        assert_eq!(select_names(item.times(20.0)), ["cpu"]);
        assert_eq!(select_names(item.times(5000.0)), ["gpu"]);
        assert_eq!(select_names(item.times(1e9)), ["gpu", "cpu", "integrated"]);
        assert_eq!(select_names(Work { sharing: 1e4, ..item.times(1e9) }), ["gpu"]);
    }
}
