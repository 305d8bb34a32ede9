//! Which nonces have been tried, so that a job that comes back goes on where it stopped.

use std::collections::VecDeque;
use std::ops::Range;

/// How many different blobs are remembered: over a day of jobs, at one every 30 s.
const MOST_PAGES: usize = 4096;

/// What has been tried of one job.
#[derive(Default)]
pub(crate) struct Page {
    /// The extranonce in use. Every lower one is used up.
    pub roll: u64,
    /// Ascending, and neither overlapping nor touching. Devices finish ranges out of order and
    /// abandon some, but the lowest gap is filled first, so this stays short.
    tried: Vec<Range<u64>>,
}

impl Page {
    pub fn mark(&mut self, nonces: Range<u64>) {
        if nonces.is_empty() {
            return;
        }
        let first = self.tried.partition_point(|tried| tried.end < nonces.start);
        let end = self.tried.partition_point(|tried| tried.start <= nonces.end);
        let joined = (self.tried.drain(first..end))
            .fold(nonces, |joined, tried| joined.start.min(tried.start)..joined.end.max(tried.end));
        self.tried.insert(first, joined);
    }

    /// The lowest run of untried nonces in `span`.
    pub fn first_gap(&self, span: Range<u64>) -> Option<Range<u64>> {
        let covering = self.tried.iter().find(|tried| tried.contains(&span.start));
        let start = covering.map_or(span.start, |tried| tried.end);
        let next = self.tried.iter().find(|tried| tried.start > start);
        Some(start..next.map_or(span.end, |tried| tried.start.min(span.end))).filter(|gap| !gap.is_empty())
    }

    pub fn roll_over(&mut self) {
        *self = Self { roll: self.roll + 1, tried: Vec::new() };
    }
}

/// Pages by the digest of their blob, the most recently used first.
#[derive(Default)]
pub(crate) struct Ledger(VecDeque<([u8; 32], Page)>);

impl Ledger {
    pub fn page(&mut self, key: [u8; 32]) -> &mut Page {
        let known = self.0.iter().position(|(other, _)| *other == key).and_then(|index| self.0.remove(index));
        self.0.truncate(MOST_PAGES - 1);
        self.0.push_front(known.unwrap_or((key, Page::default())));
        &mut self.0[0].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_exactly_the_unmarked_nonces() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (mut page, mut marked) = (Page::default(), [false; 80]);
            for _ in 0..random.usize(..20) {
                let start = random.u64(..70);
                let nonces = start..start + random.u64(..10);
                nonces.clone().for_each(|nonce| marked[nonce as usize] = true);
                page.mark(nonces);
            }
            let (span, mut offered) = (random.u64(..40)..random.u64(40..80), Vec::new());
            while let Some(gap) = page.first_gap(span.clone()) {
                offered.extend(gap.clone());
                page.mark(gap);
            }
            assert_eq!(offered, span.filter(|&nonce| !marked[nonce as usize]).collect::<Vec<_>>());
        }
    }

    #[test]
    fn only_the_least_recently_used_pages_are_forgotten() {
        let mut ledger = Ledger::default();
        ledger.page([0xff; 32]).roll_over();
        for number in 0..2 * MOST_PAGES {
            ledger.page(std::array::from_fn(|index| (number >> (index % 2 * 8)) as u8));
            if number % 1000 == 0 {
                assert_eq!(ledger.page([0xff; 32]).roll, 1);
            }
        }
        assert_eq!(ledger.0.len(), MOST_PAGES);
    }
}
