//! The values that are stored for each worker and algorithm, and their keys.

use std::str::FromStr;

use super::Runtime;
use crate::{Settings, Worker};

impl Runtime {
    /// The part of a key that identifies the hardware and driver of `worker`.
    fn describe_worker(&self, worker: &Worker) -> String {
        match worker {
            Worker::Cpu(level) => format!("cpu:{level} with {} threads", self.threads().count()),
            Worker::Gpu(gpu) => {
                let properties = gpu.properties();
                format!(
                    "{} {} {} {}",
                    properties.id.backend, properties.name, properties.memory, properties.driver
                )
            }
        }
    }

    pub(super) fn load_value<T: FromStr>(&self, category: &str, worker: &Worker, name: &str) -> Option<T> {
        self.shared.store.get([category, &self.describe_worker(worker), name])?.parse().ok()
    }

    /// Returns whether `value` was persisted for later processes.
    pub(super) fn store_value(
        &self,
        category: &str,
        worker: &Worker,
        name: &str,
        value: impl ToString,
    ) -> bool {
        self.shared.store.set([category, &self.describe_worker(worker), name], &value.to_string())
    }

    /// The settings for the algorithm `name` on `worker`: the user's, and the tuned ones for those left unset.
    pub fn settings(&self, worker: &Worker, name: &str) -> Settings {
        self.options().settings.or(self.load_value("tuning", worker, name).unwrap_or_default())
    }

    /// Stores tuned `settings`, and returns whether they were persisted for later processes.
    pub(crate) fn store_settings(&self, worker: &Worker, name: &str, settings: &Settings) -> bool {
        self.store_value("tuning", worker, name, settings)
    }

    /// The interleaving width that was last measured as fastest for the algorithm `name` with `threads` threads.
    pub fn fastest_width(&self, worker: &Worker, name: &str, threads: u64) -> Option<u64> {
        self.load_value("width", worker, &format!("{name} on {threads}"))
    }

    /// Stores the `width` that [`fastest_width`](Self::fastest_width) returns to later jobs and processes.
    pub fn store_fastest_width(&self, worker: &Worker, name: &str, threads: u64, width: u64) {
        self.store_value("width", worker, &format!("{name} on {threads}"), width);
    }
}
