//! The flags of every command.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use hashmill::argon2::Limits;
use hashmill::{Algorithm, Engine, Options, Selection, Settings};
use tracing::Level;

#[derive(Args, Clone)]
pub struct Common {
    /// auto, all, or a list of cpu, cpu:scalar, cpu:avx2, cpu:avx512, cpu:neon, cuda:N, opencl:N
    /// and PCI addresses [default: $HASHMILL_DEVICE, or else auto]
    #[arg(long, global = true, value_name = "LIST")]
    pub device: Option<Selection>,
    /// Use at most this many CPU threads
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Allocate at most this much on each device, and as the CPU's scratch, such as 512MiB or 8GiB
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    pub max_memory: Option<u64>,
    /// Keep this share of a device's usual batch in flight
    #[arg(long, global = true, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(1..=100))]
    intensity: Option<u8>,
    /// Keep each launch under this time [default: 0.02 on OpenCL; on CUDA 0.05 with a display, else 0.25]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = parse_seconds)]
    launch_limit: Option<Duration>,
    /// Override launch settings: batch, streams, group, chunk, unroll, on-chip, width, fp64
    #[arg(long, global = true, value_name = "NAME=N,...")]
    pub set: Option<Settings>,
    /// Refuse an Argon2 item with more memory, m
    #[arg(long, global = true, default_value = "4GiB", value_name = "SIZE", value_parser = parse_size)]
    max_argon2_memory: u64,
    /// Refuse an Argon2 item with more memory times passes, m x t
    #[arg(long, global = true, default_value = "64GiB", value_name = "SIZE", value_parser = parse_size)]
    max_argon2_work: u64,
    /// Refuse an Argon2 item with a longer tag
    #[arg(long, global = true, default_value = "1MiB", value_name = "SIZE", value_parser = parse_size)]
    max_argon2_tag: u64,
    /// Print JSON Lines
    #[arg(long, global = true)]
    pub json: bool,
    /// Say what is compiled and chosen, on standard error
    #[arg(short, long, global = true)]
    verbose: bool,
}

pub fn parse_size(text: &str) -> Result<u64, String> {
    parse_size::parse_size(text).map_err(|_| "give bytes, or a size such as 512MiB or 8GiB".into())
}

pub fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0 && seconds <= 1e6);
    seconds.map(Duration::from_secs_f64).ok_or("give a positive number of seconds".into())
}

pub fn parse_blowup(text: &str) -> Result<usize, String> {
    let blowup = text.parse().ok().filter(|blowup: &usize| blowup.is_power_of_two());
    blowup.ok_or("give a power of two, such as 2 or 4".into())
}

/// The library checks the upper bound, which depends on the field.
pub fn parse_shift(text: &str) -> Result<u64, String> {
    text.parse()
        .ok()
        .filter(|&shift| shift != 0)
        .ok_or("give an integer of the field that is not zero".into())
}

pub fn parse_algorithm(text: &str) -> Result<Algorithm, String> {
    text.parse().map_err(|error| format!("{error}; `hashmill algos` lists them"))
}

impl Common {
    /// Sets up what is process-wide: the heaps and the log.
    pub fn start<W: std::io::Write>(&self, log: impl Fn() -> W + Send + Sync + 'static) {
        crate::address_space::fit_heaps();
        let level = if self.verbose { Level::DEBUG } else { Level::WARN };
        let logger = tracing_subscriber::fmt().with_max_level(level).with_writer(log);
        logger.without_time().with_target(false).log_internal_errors(false).init();
    }

    /// How many CPU threads to use.
    pub fn thread_count(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        [self.threads.map(usize::from), crate::address_space::most_threads()]
            .into_iter()
            .flatten()
            .fold(cores, usize::min)
    }

    pub fn engine(&self) -> Result<Engine> {
        let variable = std::env::var_os("HASHMILL_DEVICE").unwrap_or_default();
        let create_engine = |list: &str| self.engine_on(list.parse()?);
        match (&self.device, variable.to_string_lossy().trim()) {
            (Some(devices), _) => self.engine_on(devices.clone()),
            (None, "") => create_engine("auto"),
            (None, list) => create_engine(list).with_context(|| format!("HASHMILL_DEVICE is {list:?}")),
        }
    }

    pub fn engine_on(&self, devices: Selection) -> Result<Engine> {
        let mut options = Options::default();
        options.devices = devices;
        options.threads = Some(self.thread_count());
        options.max_memory = self.max_memory;
        options.intensity = self.intensity;
        options.launch_limit = self.launch_limit;
        options.settings = self.set.clone().unwrap_or_default();
        options.limits =
            Limits { memory: self.max_argon2_memory, work: self.max_argon2_work, tag: self.max_argon2_tag };
        Ok(Engine::new(options)?)
    }
}
