//! Choosing devices in the words of XMRig and ccminer, and of XMRig's file.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hashmill::device::{self, Backend, DeviceProperties};
use hashmill::{Algorithm, Setting};

use super::config_file::{Section, to_whole};
use super::streams::Streams;
use crate::flags::Common;

#[derive(Args)]
#[command(next_help_heading = "Devices, as XMRig and ccminer name them")]
pub struct Devices {
    /// As --threads, and 0 for all
    #[arg(short = 't', value_name = "N")]
    thread_count: Option<usize>,
    /// Use this share of the CPU's threads
    #[arg(long, alias = "max-cpu-usage", value_name = "PERCENT")]
    cpu_max_threads_hint: Option<usize>,
    /// Use these CUDA GPUs, such as 0,1, and not the CPU
    #[arg(short = 'd', long, value_name = "LIST", value_delimiter = ',')]
    devices: Vec<String>,
    /// Put 2^N hashes in a launch on a GPU, for N from 8 to 31; --intensity takes a percentage
    #[arg(short = 'i', value_name = "N", value_delimiter = ',', value_parser = parse_exponent)]
    batch_exponents: Vec<f64>,
    /// Use no CPU thread for hashing
    #[arg(long)]
    no_cpu: bool,
    /// Use the CUDA GPUs, beside the CPU
    #[arg(long)]
    cuda: bool,
    /// Use the OpenCL GPUs, beside the CPU
    #[arg(long)]
    opencl: bool,
    /// Use these CUDA GPUs, beside the CPU
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    cuda_devices: Vec<u64>,
    /// Use these OpenCL devices, beside the CPU
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    opencl_devices: Vec<u64>,
}

fn parse_exponent(text: &str) -> Result<f64, &'static str> {
    let exponent = text.parse().ok().filter(|exponent| (0.0..32.0).contains(exponent));
    exponent.ok_or("give ccminer's exponent, from 8 to 31; for a percentage, give --intensity")
}

/// ccminer's batch for an exponent, whose fraction counts linearly. Below 8 it means the default.
fn batch_of(exponent: f64) -> Option<u32> {
    /// The most that a launch can be set to.
    const LARGEST: f64 = (1 << 26) as f64;
    (exponent >= 8.0).then(|| (exponent.floor().exp2() * (1.0 + exponent.fract())).min(LARGEST) as u32)
}

/// Which GPUs of a back end are requested.
#[derive(Clone, PartialEq)]
enum Gpus {
    None,
    All,
    Numbered(Vec<u64>),
}

impl Gpus {
    /// The flags count before the file, where a profile lists the GPUs for its algorithm.
    fn from_request(
        is_flagged: bool,
        numbers: &[u64],
        file: Section<'_>,
        algorithms: &[Algorithm],
    ) -> Result<Self> {
        let profiles = || algorithms.iter().map(|&algorithm| file.profile(algorithm));
        let mut numbers = numbers.to_vec();
        if numbers.is_empty() && !is_flagged {
            if file.switch("enabled")? != Some(true) || profiles().all(|profile| *profile == false) {
                return Ok(Self::None);
            }
            let listed = profiles().filter_map(|profile| profile.as_array()).flatten();
            numbers.extend(listed.filter_map(|gpu| to_whole(&gpu["index"])));
        }
        numbers.sort_unstable();
        numbers.dedup();
        Ok(if numbers.is_empty() { Self::All } else { Self::Numbered(numbers) })
    }
}

/// The names of the requested GPUs. A back end that is missing is a note and no error, as in XMRig.
fn gpu_names(requested: [(Backend, &str, Gpus); 2], has_cpu: bool, streams: &Streams) -> Vec<String> {
    let (mut names, mut found) = (Vec::new(), Vec::<DeviceProperties>::new());
    for (backend, prefix, gpus) in requested {
        match gpus {
            Gpus::None => {}
            Gpus::Numbered(numbers) => {
                names.extend(numbers.iter().map(|number| format!("{prefix}:{number}")))
            }
            Gpus::All => match device::discover(backend) {
                Ok(all) if all.iter().any(|properties| properties.is_gpu) => {
                    let is_seen = |properties: &DeviceProperties| {
                        properties.pci.is_some() && found.iter().any(|seen| seen.pci == properties.pci)
                    };
                    let fresh: Vec<DeviceProperties> = all
                        .into_iter()
                        .filter(|properties| properties.is_gpu && !is_seen(properties))
                        .collect();
                    found.extend(fresh);
                }
                // A driver that runs on the CPU would only get in the way of the CPU's own threads.
                Ok(all) if !has_cpu && found.is_empty() && names.is_empty() => found.extend(all),
                Ok(_) => streams.note(&format!("there is no {prefix} GPU")),
                Err(error) => streams.note(&error.to_string()),
            },
        }
    }
    names.into_iter().chain(found.iter().map(|properties| properties.id.to_string())).collect()
}

impl Devices {
    fn names_devices(&self) -> bool {
        let has_list =
            !(self.devices.is_empty() && self.cuda_devices.is_empty() && self.opencl_devices.is_empty());
        has_list || self.no_cpu || self.cuda || self.opencl
    }

    /// Sets the threads and the batch. `algorithms` are those that may be mined.
    pub fn limit(&self, common: &mut Common, file: Section<'_>, algorithms: &[Algorithm]) -> Result<()> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let share = |percent: Option<usize>| percent.map(|percent| (cores * percent.min(100) / 100).max(1));
        let hint = file.section("cpu").whole("max-threads-hint")?.or(file.whole("max-cpu-usage")?);
        // One engine serves every algorithm, so it keeps to the lowest of their counts.
        let counts =
            algorithms.iter().map(|&algorithm| file.threads(algorithm)).collect::<Result<Vec<_>>>()?;
        let filed = counts.into_iter().flatten().min().or(share(hint));
        let flagged =
            self.thread_count.or(common.threads.map(usize::from)).or(share(self.cpu_max_threads_hint));
        common.threads = flagged.or(filed).and_then(NonZeroUsize::new);

        if let Some(batch) = self.batch_exponents.iter().filter_map(|&exponent| batch_of(exponent)).min() {
            let settings = common.set.get_or_insert_default();
            settings.set(Setting::Batch, settings.get(Setting::Batch).unwrap_or(batch))?;
        }
        Ok(())
    }

    /// Fails if the flags would contradict a `--device`.
    pub fn require_none_named(&self) -> Result<()> {
        ensure!(
            !self.names_devices(),
            "--device names all the devices, so leave out -d, --no-cpu, --cuda and --opencl"
        );
        Ok(())
    }

    /// Fails if `file` disables all of one pool's `algorithms` in every back end that would mine.
    pub fn ensure_enabled(&self, file: Section<'_>, algorithms: &[Algorithm]) -> Result<()> {
        let mut sections = Vec::new();
        for (key, is_default) in [("cpu", true), ("cuda", false), ("opencl", false)] {
            let section = file.section(key);
            sections.extend(section.switch("enabled")?.unwrap_or(is_default).then_some(section));
        }
        let is_disabled =
            |section: &Section<'_>| algorithms.iter().all(|&algorithm| *section.profile(algorithm) == false);
        ensure!(
            self.names_devices() || sections.is_empty() || !sections.iter().all(is_disabled),
            "{} is disabled in every enabled back end; remove its `false`, or give --device",
            algorithms.iter().map(Algorithm::name).collect::<Vec<_>>().join(", ")
        );
        Ok(())
    }

    /// The list that `--device` would take, unless neither the flags nor the file speak of devices.
    pub fn list(
        &self,
        file: Section<'_>,
        algorithms: &[Algorithm],
        streams: &Streams,
    ) -> Result<Option<String>> {
        let [cpu, cuda, opencl] = ["cpu", "cuda", "opencl"].map(|key| file.section(key));
        if !self.names_devices() && ![cpu, cuda, opencl].into_iter().any(Section::is_present) {
            return Ok(None);
        }
        let mut names: Vec<String> = self.devices.iter().map(|name| gpu_of_ccminer(name)).collect();
        // `-d` is a whole list, so neither the file nor a bare `--cuda` adds to it.
        let [cuda, opencl] = [cuda, opencl].map(|each| if names.is_empty() { each } else { Section::NONE });
        let mut cuda =
            Gpus::from_request(self.cuda && names.is_empty(), &self.cuda_devices, cuda, algorithms)?;
        let mut opencl = Gpus::from_request(self.opencl, &self.opencl_devices, opencl, algorithms)?;
        let wants_gpus = cuda != Gpus::None || opencl != Gpus::None;
        let is_left_to_gpus =
            wants_gpus && algorithms.iter().all(|&algorithm| *cpu.profile(algorithm) == false);
        let has_cpu =
            names.is_empty() && !self.no_cpu && cpu.switch("enabled")? != Some(false) && !is_left_to_gpus;
        if names.is_empty() && !has_cpu && !wants_gpus {
            (cuda, opencl) = (Gpus::All, Gpus::All);
        }
        names.extend(gpu_names(
            [(Backend::Cuda, "cuda", cuda), (Backend::OpenCl, "opencl", opencl)],
            has_cpu,
            streams,
        ));
        names.extend(has_cpu.then(|| "cpu".into()));
        // ccminer's users name a GPU twice to give it two threads.
        names.sort();
        names.dedup();
        let list = Some(names.join(",")).filter(|list| !list.is_empty());
        list.context("the CPU is turned off, and no GPU was found; `hashmill devices` says why").map(Some)
    }
}

/// A number is a CUDA GPU. Anything else is left for `--device`'s parser.
fn gpu_of_ccminer(name: &str) -> String {
    name.trim().parse::<u32>().map_or_else(|_| name.into(), |number| format!("cuda:{number}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exponents_give_ccminer_s_batches() {
        let batches = [0.0, 8.0, 10.75, 20.0, 31.0].map(batch_of);
        assert_eq!(batches, [None, Some(256), Some(1792), Some(1 << 20), Some(1 << 26)]);
    }
}
