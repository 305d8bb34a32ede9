//! Searching each round of a pool's work.

use anyhow::Result;
use hashmill::{Cancel, Engine, Progress};
use hashmill_stratum::{Client, Share};
use parking_lot::Mutex;

use super::report::Report;
use super::work::job_of;

/// A search stops at about this many shares, and the next goes on from there. The engine keeps and
/// recomputes all hits of a batch before it can be cancelled, so a pool's trivial target would
/// otherwise cost gigabytes and minutes.
const SHARES_IN_A_SEARCH: f64 = 16_384.0;

/// Searches until the client is stopped or gives up, or no device is left.
pub fn search(engine: &Engine, client: &Client, report: &Mutex<Report>) -> Result<()> {
    loop {
        let cancel = Cancel::new();
        let interrupt = cancel.clone();
        let Some(round) = client.next_round(move || interrupt.cancel())? else { return Ok(()) };
        let (job, mut nonces) = (job_of(round.work())?, round.nonces());
        let most = (SHARES_IN_A_SEARCH * job.target.expected_hashes()) as u64;
        nonces.end = nonces.end.min(nonces.start.saturating_add(most));
        engine.search_with(&job, nonces, &cancel, |Progress { device, nonces, hits, .. }| {
            report.lock().tally.count_hashes(&device, nonces.end - nonces.start);
            let shares: Vec<Share> =
                hits.iter().map(|hit| Share { nonce: hit.nonce, hash: hit.hash }).collect();
            round.report(&device, nonces, &shares);
        })?;
    }
}
