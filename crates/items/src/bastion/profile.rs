//! Where the time of a search goes.

use std::time::{Duration, Instant};

use hashmill_error::{Result, ensure_correct_result};
use hashmill_lanes::Level;
use hashmill_runtime::{Gpu, Runtime, Share, Worker};

use super::cpu;
use super::definition::{HEFTY1, Header, Number};
use super::device::{SearcherSpec, Trial, Workspace};
use crate::chain::SPLIT;

/// The stages that [`stage_times`] reports.
pub const STAGES: [&str; 9] =
    [HEFTY1, "luffa512", "fugue512", "skein512", "whirlpool", "echo512", "shabal512", "hamsi512", SPLIT];

const HEADER: Header = [0x0123_4567; _];
/// One hash in 16 meets it.
const TARGET: Number = [1 << 28; _];

/// The nanoseconds that an average hash spends in each of [`STAGES`], on the first worker.
pub fn stage_times(runtime: &Runtime) -> Result<[f64; STAGES.len()]> {
    let (count, laps) = match &runtime.workers()[0] {
        Worker::Gpu(gpu) => gpu.fit(Share::of(1.0), runtime.cancellation(), |_, _turn| on_device(gpu))?,
        Worker::Cpu(level) => on_cpu(*level),
    };
    let total = |stage| laps.iter().filter(|lap| lap.0 == stage).map(|lap| lap.1).sum::<Duration>();
    Ok(STAGES.map(|stage| total(stage).as_secs_f64() * 1e9 / count as f64))
}

/// How many nonces were tried, and how long each run of a stage took.
type Laps = (usize, Vec<(&'static str, Duration)>);

fn on_cpu(level: Level) -> Laps {
    let (mut laps, mut start) = (Vec::new(), Instant::now());
    cpu::search(level, &HEADER, 0, cpu::BAND, &TARGET, &mut |stage| {
        laps.push((stage, start.elapsed()));
        start = Instant::now();
    });
    (cpu::BAND, laps)
}

fn on_device(gpu: &Gpu) -> Result<Laps> {
    let device = gpu.device();
    let (searcher, stream) = (gpu.kernels(&SearcherSpec)?, device.stream()?);
    let count = super::device::saturating(device.properties());
    let (space, bits) = (Workspace::allocate(&stream, count)?, device.allocate::<u32>(count.div_ceil(32))?);
    stream.clear(&bits)?;
    let (mut start, mut ends) = (stream.record()?, Vec::new());
    searcher.search(
        &space,
        Trial { header: &HEADER, first: 0, target: &TARGET },
        &bits.cast()?,
        &mut |stage| ends.push((stage, stream.record())),
    )?;
    let known = cpu::search(Level::best(), &HEADER, 0, 32, &TARGET, &mut |_| {});
    let found = stream.to_host(&bits.view(..1)?)?[0];
    ensure_correct_result(
        gpu.id(),
        "a search of bastion",
        found == known.iter().map(|nonce| 1 << nonce).sum::<u32>(),
    )?;
    let mut laps = Vec::new();
    for (stage, end) in ends {
        let end = end?;
        laps.push((stage, end.since(&start)?));
        start = end;
    }
    Ok((count, laps))
}
