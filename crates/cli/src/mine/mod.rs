//! `hashmill mine`.

mod algorithms;
mod config_file;
mod devices;
mod foreign;
mod options;
mod outlet;
mod pools;
mod report;
mod search;
mod streams;
mod tally;
mod work;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hashmill::Engine;
use hashmill_stratum::{Client, Config, Work};
use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};

pub use self::options::Mine;
use self::options::Plan;
use self::report::Report;
use self::search::search;
use self::streams::Streams;
use self::tally::Period;
use crate::flags::Common;
use crate::outcome::Outcome;

/// How long the verdicts on the last shares are waited for.
const LAST_VERDICTS: Duration = Duration::from_secs(2);

/// A flag that Ctrl-C raises. A second one ends the process at once.
fn catch_signals() -> std::io::Result<Arc<AtomicBool>> {
    let is_raised = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, is_raised.clone())?;
        signal_hook::flag::register(signal, is_raised.clone())?;
    }
    Ok(is_raised)
}

impl Mine {
    pub fn run(self, common: &Common) -> Result<Outcome> {
        let plan = self.plan()?;
        let streams = Streams::open(common.json, plan.log_file.as_deref())?;
        let log = streams.clone();
        common.start(move || log.clone());
        // From here on even an error goes through the streams, since printing it might wait for ever.
        Ok(streams.drain(self.start(common, plan, &streams)))
    }

    fn start(&self, common: &Common, plan: Plan, streams: &Streams) -> Result<Outcome> {
        // Before any driver starts. PoCL's compiler sets a handler that puts back the one it found
        // and raises the signal again, which must not be the default that ends the process.
        let is_interrupted = catch_signals().context("cannot catch Ctrl-C")?;
        if !plan.ignored.is_empty() {
            streams.note(&format!("ignored, having nothing to do here: {}", plan.ignored.join(", ")));
        }
        let engine = self.engine(common, &plan, streams)?;
        let report = Report::new(streams.clone(), self.quiet, engine.device_names());
        if self.dry_run {
            report.plan(&plan.client.pools, &engine);
            return Ok(Outcome::Success);
        }
        let run = Run {
            engine: engine.into(),
            report: Arc::new(report.into()),
            streams,
            is_interrupted,
            time_limit: self.time_limit,
            print_time: plan.print_time,
        };
        run.mine(plan.client)
    }
}

struct Run<'a> {
    engine: Arc<Engine>,
    report: Arc<Mutex<Report>>,
    streams: &'a Streams,
    is_interrupted: Arc<AtomicBool>,
    time_limit: Option<Duration>,
    print_time: Duration,
}

impl Run<'_> {
    fn mine(&self, config: Config) -> Result<Outcome> {
        let (checker, observer) = (self.engine.clone(), self.report.clone());
        let check = move |work: &Work| {
            work::job_of(work).and_then(|job| Ok(checker.check_job(&job)?)).map_err(|error| error.to_string())
        };
        let client = Client::start(config, check, move |event| observer.lock().event(event))?;

        let outcome = std::thread::scope(|scope| {
            let (_searching, search_end) = channel();
            scope.spawn(|| {
                self.watch(search_end);
                client.stop();
            });
            search(&self.engine, &client, &self.report)
        });
        client.close(LAST_VERDICTS);
        let mut report = self.report.lock();
        report.faults(&self.engine);
        report.counts(Period::SinceFirstJob);
        outcome?;
        if self.is_interrupted.load(Ordering::Relaxed) || self.streams.is_closed() {
            return Ok(Outcome::Success);
        }
        ensure!(report.tally.has_job(), "--time-limit has passed, and no pool has sent a job");
        let (total, _) = report.tally.counts(Period::SinceFirstJob);
        Ok(if total.rejected > 0 && total.accepted == 0 { Outcome::Negative } else { Outcome::Success })
    }

    /// Shows faults and the status, and returns when it is time to stop.
    fn watch(&self, search_end: Receiver<()>) {
        let (started, mut shown, mut has_log_failed) = (Instant::now(), Instant::now(), false);
        while search_end.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
            let is_time_up = self.time_limit.is_some_and(|limit| started.elapsed() >= limit);
            if is_time_up || self.is_interrupted.load(Ordering::Relaxed) || self.streams.is_closed() {
                return;
            }
            if !has_log_failed && let Some(failure) = self.streams.file_failure() {
                has_log_failed = true;
                self.streams.note(&failure);
            }
            let mut report = self.report.lock();
            report.faults(&self.engine);
            if !self.print_time.is_zero() && shown.elapsed() >= self.print_time {
                shown = Instant::now();
                report.counts(Period::SinceLastStatus);
            }
        }
    }
}
