//! Measuring, while hashing, how many hashes a CPU thread should interleave.
//!
//! The best width depends on how much cache other programs leave and on whether a hypervisor keeps
//! huge pages whole. Neither can be queried, and a wrong guess can halve the rate.

/// A slower width is retried after this multiple of its last batch's duration.
const RETRY_INTERVAL_FACTOR: f64 = 60.0;

/// Seconds for which the stored fastest width is used before the others are retried.
const STORED_WIDTH_SECONDS: f64 = 5.0;

struct Candidate {
    width: u64,
    /// A moving average of items per second.
    rate: Option<f64>,
    /// When it is next tried, whatever its rate.
    due: f64,
}

/// One thread's choice among widths. Its clock is the sum of the reported durations.
pub struct Widths {
    candidates: Vec<Candidate>,
    clock: f64,
    last: u64,
}

impl Widths {
    /// `widths` is ascending and not empty. The widest goes first, so scratch is allocated only once.
    /// If one of them is `stored` as the fastest, a short job uses no other.
    pub fn new(widths: &[u64], stored: Option<u64>) -> Self {
        let stored = stored.filter(|width| widths.contains(width));
        let is_deferred = |width| stored.is_some_and(|stored| stored != width);
        let candidate = |&width| Candidate {
            width,
            rate: None,
            due: if is_deferred(width) { STORED_WIDTH_SECONDS } else { 0.0 },
        };
        Self { candidates: widths.iter().rev().map(candidate).collect(), clock: 0.0, last: 0 }
    }

    /// The width of the next batch.
    pub fn next(&self) -> u64 {
        let due = self.candidates.iter().find(|candidate| candidate.due <= self.clock);
        due.or(self.find_fastest()).map_or(1, |candidate| candidate.width)
    }

    /// The fastest width, if there was a choice and all have been timed.
    pub fn winner(&self) -> Option<u64> {
        let is_decided =
            self.candidates.len() > 1 && self.candidates.iter().all(|candidate| candidate.rate.is_some());
        self.find_fastest().filter(|_| is_decided).map(|candidate| candidate.width)
    }

    fn find_fastest(&self) -> Option<&Candidate> {
        self.candidates.iter().max_by(|a, b| a.rate.unwrap_or(0.0).total_cmp(&b.rate.unwrap_or(0.0)))
    }

    /// Records a batch of `items` that took `seconds`. The first at a new width is ignored, since the caches are cold.
    pub fn report(&mut self, items: u64, seconds: f64) {
        let is_first = std::mem::replace(&mut self.last, items) != items;
        self.clock += seconds;
        if let Some(candidate) = self.candidates.iter_mut().find(|each| each.width == items && !is_first) {
            let rate = items as f64 / seconds.max(1e-9);
            candidate.rate = Some(candidate.rate.unwrap_or(rate).midpoint(rate));
            candidate.due = self.clock + RETRY_INTERVAL_FACTOR * seconds;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of the best rate reached in 100 s, given each width's rate.
    fn measure_efficiency(widths: &mut Widths, rate: impl Fn(u64) -> f64, best: f64) -> f64 {
        let (start, mut items) = (widths.clock, 0);
        while widths.clock < start + 100.0 {
            let width = widths.next();
            widths.report(width, width as f64 / rate(width));
            items += width;
        }
        items as f64 / (widths.clock - start) / best
    }

    #[test]
    fn the_fastest_width_is_found_and_followed() {
        let mut widths = Widths::new(&[2, 4, 16], None);
        for fastest in [4, 16, 2] {
            let rate = |width| if width == fastest { 200.0 } else { 100.0 };
            assert!(measure_efficiency(&mut widths, rate, 200.0) > 0.9, "{fastest}");
            assert_eq!(widths.winner(), Some(fastest));
        }
    }

    #[test]
    fn a_stored_width_is_used_by_a_short_job_and_replaced_by_a_long_one() {
        let mut widths = Widths::new(&[2, 4, 16], Some(4));
        for _ in 0..100 {
            assert_eq!((widths.next(), widths.winner()), (4, None));
            widths.report(4, 0.04);
        }
        assert!(measure_efficiency(&mut widths, |width| if width == 2 { 200.0 } else { 100.0 }, 200.0) > 0.9);
        assert_eq!(widths.winner(), Some(2));
    }
}
