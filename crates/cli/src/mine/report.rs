//! Showing what happens, as text or as JSON events.

use std::fmt::Display;

use hashmill::{Engine, Job};
use hashmill_stratum::{Event, Pool, Verdict, Work};
use serde_json::{Value, json};

use super::streams::Streams;
use super::tally::{Counts, Period, Tally};
use super::work::{difficulty, job_of};
use crate::output::printable;

pub struct Report {
    streams: Streams,
    /// Leave jobs and accepted shares out of the text.
    is_quiet: bool,
    pub tally: Tally,
}

fn rate(hashes_a_second: f64) -> String {
    let units = [(1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (scale, prefix) = units.into_iter().find(|&(scale, _)| hashes_a_second >= scale).unwrap_or((1.0, ""));
    format!("{:.2} {prefix}H/s", hashes_a_second / scale)
}

/// The widths are fixed, so that each status lines up under the one before.
fn row(name: &str, rates: [impl Display; 2], counts: [impl Display; 4]) -> String {
    let (rates, counts) =
        (rates.map(|rate| format!(" {rate:>12}")), counts.map(|count| format!(" {count:>8}")));
    format!("{name:18}{}{}", rates.concat(), counts.concat())
}

fn row_of(name: &str, counts: &Counts) -> String {
    let shares = [counts.accepted, counts.rejected, counts.stale, counts.faults];
    row(name, [counts.rate, counts.credited_rate].map(rate), shares)
}

impl Report {
    pub fn new(streams: Streams, is_quiet: bool, devices: Vec<String>) -> Self {
        Self { streams, is_quiet, tally: Tally::new(devices) }
    }

    /// What a run would use. The password is left out.
    pub fn plan(&self, pools: &[Pool], engine: &Engine) {
        for pool in pools {
            let algorithm = Some(&pool.algorithm[..]).filter(|name| !name.is_empty());
            let (address, user) = (pool.address.to_string(), printable(&pool.user));
            let text = format!("pool {address}: {}, as {user}", algorithm.unwrap_or("the pool's algorithm"));
            self.streams.result("pool", json!({"pool": address, "algo": algorithm, "user": user}), &text);
        }
        let (devices, threads) = (engine.device_names(), engine.thread_count());
        let text = format!("devices: {}; CPU threads: {threads}", devices.join(", "));
        self.streams.result("devices", json!({"devices": devices, "threads": threads}), &text);
    }

    pub fn event(&mut self, event: Event) {
        match event {
            Event::Connected(pool) => {
                self.log("connected", json!({"pool": pool.to_string()}), format!("logged in to {pool}"));
            }
            Event::Disconnected { pool, reason } => {
                let fields = json!({"pool": pool.to_string(), "reason": printable(&reason)});
                self.log("disconnected", fields, format!("{pool}: {reason}"));
            }
            Event::Unavailable { pool, reason } => {
                let fields = json!({"pool": pool.to_string(), "reason": printable(&reason)});
                self.log("unavailable", fields, format!("{pool} is not back yet: {reason}"));
            }
            Event::Pausing(pause) => {
                self.log(
                    "retry",
                    json!({"seconds": pause.as_secs_f64()}),
                    format!("trying again in {pause:?}"),
                );
            }
            Event::Job(work) => self.job(&work),
            Event::Exhausted(work) => {
                let text = format!("job {} has no nonces left; waiting for the next", work.job);
                self.log("exhausted", json!({"job": printable(&work.job)}), text);
            }
            Event::Shares { work, device, count, verdict } => self.shares(&work, &device, count, &verdict),
            Event::Message(text) => {
                self.log("message", json!({"text": printable(&text)}), format!("the pool says: {text}"));
            }
        }
    }

    fn job(&mut self, work: &Work) {
        let Ok(Job { algorithm, height, target, .. }) = job_of(work) else { return };
        self.tally.count_job();
        let difficulty = difficulty(work, &target);
        let fields = json!({
            "job": printable(&work.job),
            "algo": algorithm.name(),
            "height": height,
            "difficulty": difficulty,
            "hashes": self.tally.hashes(),
        });
        let height = height.map(|height| format!(", height {height}")).unwrap_or_default();
        let text = format!("job {}: {algorithm}, difficulty {difficulty}{height}", work.job);
        self.streams.log("job", fields, &text, self.is_quiet);
    }

    fn shares(&mut self, work: &Work, device: &str, count: u64, verdict: &Verdict) {
        let worth = job_of(work).map_or(0.0, |job| job.target.expected_hashes());
        self.tally.count_shares(device, count, verdict, worth);
        let (result, reason) = match verdict {
            Verdict::Accepted => ("accepted", None),
            Verdict::Rejected(reason) => ("rejected", Some(printable(reason))),
            Verdict::Stale(reason) => ("stale", Some(printable(reason))),
        };
        let job = printable(&work.job);
        let fields =
            json!({"result": result, "count": count, "device": device, "job": job, "reason": reason});
        let shares = if count == 1 { "share".into() } else { format!("{count} shares") };
        let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        let text = format!("{result} {shares} from {device} on job {job}{reason}");
        self.streams.log("share", fields, &text, self.is_quiet && *verdict == Verdict::Accepted);
    }

    /// Shows the devices that the engine has dropped since the last call.
    pub fn faults(&mut self, engine: &Engine) {
        for (device, error) in engine.failures() {
            if self.tally.count_fault(&device.to_string()) {
                let fields = json!({"device": device.to_string(), "reason": printable(&error.to_string())});
                self.log("fault", fields, format!("fault on {device}, which is no longer used: {error}"));
            }
        }
    }

    pub fn counts(&mut self, period: Period) {
        let (total, devices) = self.tally.counts(period);
        let name = if let Period::SinceFirstJob = period { "summary" } else { "status" };
        let mut fields = json!(total);
        fields["devices"] = json!(devices);
        let title = format!("{} {name}", self.streams.clock());
        let mut rows = vec![row(&title, ["rate", "credited"], ["accepted", "rejected", "stale", "faults"])];
        rows.extend(devices.iter().map(|(name, counts)| row_of(name, counts)));
        rows.extend((devices.len() > 1).then(|| row_of("total", &total)));
        self.streams.result(name, fields, &rows.join("\n"));
    }

    fn log(&self, event: &str, fields: Value, text: String) {
        self.streams.log(event, fields, &text, false);
    }
}
