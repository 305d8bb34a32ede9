//! What every case is given, and how it is timed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hashmill::device::{Device, Stream};
use hashmill::{Engine, StorageWord};
use rayon::prelude::*;

/// An engine on one device.
pub struct Target {
    pub engine: Engine,
    /// `None` for the CPU.
    pub device: Option<Device>,
    pub duration: Duration,
}

pub struct Measurement {
    pub value: f64,
    pub unit: &'static str,
}

impl Measurement {
    /// The shorter of two times.
    pub fn select_faster(self, other: Self) -> Self {
        if other.value < self.value { other } else { self }
    }
}

pub type Case = Box<dyn Fn(&Target) -> Result<Measurement>>;

/// The median of `run`'s results after a warm-up: at least 3 runs, and up to 101 within a second.
pub fn median_milliseconds(mut run: impl FnMut() -> Result<Duration>) -> Result<Measurement> {
    run()?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || (times.len() < 101 && start.elapsed() < Duration::from_secs(1)) {
        times.push(run()?);
    }
    times.sort();
    Ok(Measurement { value: times[times.len() / 2].as_secs_f64() * 1e3, unit: "ms" })
}

/// Times `work` by the wall clock, and returns its last result too.
pub fn time_host<T>(mut work: impl FnMut() -> hashmill::Result<T>) -> Result<(Measurement, T)> {
    let mut last = None;
    let measurement = median_milliseconds(|| {
        last = None;
        let start = Instant::now();
        last = Some(work()?);
        Ok(start.elapsed())
    })?;
    Ok((measurement, last.context("nothing was timed")?))
}

/// Times what `queue` puts on `stream`, by the device's clock.
pub fn time_stream(stream: &Stream, mut queue: impl FnMut() -> hashmill::Result<()>) -> Result<Measurement> {
    median_milliseconds(|| {
        let start = stream.record()?;
        queue()?;
        Ok(stream.record()?.since(&start)?)
    })
}

/// `len` fresh random words below `modulus`.
pub fn random_words<W: StorageWord>(len: usize, modulus: W) -> Result<Vec<W>> {
    let mut words: Vec<W> = bytemuck::try_zeroed_vec(len).ok().context("the host is out of memory")?;
    words.par_chunks_mut(1 << 16).for_each(|words| {
        let mut random = fastrand::Rng::new();
        words.fill_with(|| W::truncate(random.u64(..modulus.into())));
    });
    Ok(words)
}

/// Indices below `len` whose results are checked: both ends, and some at random.
pub fn samples(len: usize) -> impl Iterator<Item = usize> {
    [0, len - 1].into_iter().chain((0..62).map(move |_| fastrand::usize(..len)))
}
