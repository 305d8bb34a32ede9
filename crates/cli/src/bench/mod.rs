//! `hashmill bench`.

mod bastion;
pub mod items;
mod ntt;
mod poly;
mod timing;
mod trees;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use hashmill::Setting;
use serde_json::json;

use self::timing::{Case, Measurement, Target};
use crate::flags::Common;
use crate::outcome::Outcome;
use crate::output::{progress, say};

/// Before the name of a Poseidon2 case, it sets `fp64=0`.
const INTEGER_PREFIX: &str = "integer/";
/// Before the name of any case, it limits a device's memory to that of a large GeForce.
const GEFORCE_PREFIX: &str = "24gib/";
const GEFORCE_MEMORY: u64 = 24 << 30;

/// Time standard cases on random data, and check their output
#[derive(Args)]
#[command(after_help = "Each device is timed on its own. A whole case name may have any size. integer/
before a Poseidon2 case runs it with --set fp64=0, and 24gib/ before any case with --max-memory 24GiB.

Examples:
  hashmill bench
  hashmill bench poseidon2/risc0/tree --device cuda:0,opencl:0
  hashmill bench goldilocks bytes/blake3/rows/20
  hashmill bench poseidon2/risc0/commit/20x37 --device cpu --threads 1")]
pub struct Bench {
    /// Run only the cases whose names start like this
    #[arg(value_name = "CASE-PREFIX")]
    prefixes: Vec<String>,
    /// List the cases instead of running them
    #[arg(long)]
    list: bool,
    /// Sustain each case in hashes a second for about this long
    #[arg(long, default_value = "2", value_parser = crate::flags::parse_seconds)]
    seconds: Duration,
}

fn standard_cases(is_gpu: bool) -> Vec<String> {
    let mut cases = trees::standard_cases(is_gpu);
    cases.extend(ntt::standard_cases(is_gpu));
    cases.extend(poly::standard_cases(is_gpu));
    cases.extend(items::standard_cases(is_gpu));
    cases.extend(bastion::standard_cases());
    cases.extend(is_gpu.then(|| format!("{GEFORCE_PREFIX}cn/0")));
    cases
}

/// The flags that the prefixes of the case `name` add to `common`, if it has any.
fn apply_prefixes(name: &str, common: &Common) -> Result<Option<Common>> {
    let (mut flags, unlimited_name) = (common.clone(), name.strip_prefix(GEFORCE_PREFIX));
    let is_integer = unlimited_name.unwrap_or(name).starts_with(INTEGER_PREFIX);
    if is_integer {
        flags.set.get_or_insert_default().set(Setting::Fp64, 0)?;
    }
    if unlimited_name.is_some() {
        flags.max_memory = Some(flags.max_memory.unwrap_or(u64::MAX).min(GEFORCE_MEMORY));
    }
    Ok((is_integer || unlimited_name.is_some()).then_some(flags))
}

fn parse_case(name: &str) -> Option<Case> {
    let name = name.strip_prefix(GEFORCE_PREFIX).unwrap_or(name);
    if let Some(name) = name.strip_prefix(INTEGER_PREFIX) {
        return trees::parse(name).filter(|_| trees::is_poseidon2(name));
    }
    let parsers = [trees::parse, ntt::parse, poly::parse, items::parse, bastion::parse];
    parsers.into_iter().find_map(|parse| parse(name))
}

impl Bench {
    fn names(&self, is_gpu: bool) -> Result<Vec<String>> {
        let standard = standard_cases(is_gpu);
        if self.prefixes.is_empty() {
            return Ok(standard);
        }
        let mut names = Vec::new();
        for prefix in &self.prefixes {
            let starting =
                |cases: &[String]| cases.iter().filter(|name| name.starts_with(prefix)).cloned().collect();
            let whole = |is_whole: bool| Vec::from_iter(is_whole.then(|| prefix.clone()));
            let readings: [Vec<String>; 4] = [
                whole(standard.contains(prefix)),
                starting(&standard),
                whole(parse_case(prefix).is_some()),
                starting(&standard_cases(!is_gpu)),
            ];
            let found = readings.into_iter().find(|found| !found.is_empty()).unwrap_or_default();
            if found.is_empty() {
                bail!("no case starts with {prefix:?}; `hashmill bench --list` names them");
            }
            names.extend(found);
        }
        Ok(names)
    }

    fn create_target(&self, common: &Common, device_name: &str) -> Result<Target> {
        let engine = common.engine_on(device_name.parse()?)?;
        Ok(Target { device: engine.devices().pop(), engine, duration: self.seconds })
    }

    pub fn run(self, common: &Common) -> Result<Outcome> {
        // Kept to the end, so that each driver starts only once.
        let all = common.engine()?;

        for device_name in all.device_names() {
            let target = self.create_target(common, &device_name)?;
            for name in self.names(target.device.as_ref().is_some_and(|device| device.properties().is_gpu))? {
                let Some(case) = parse_case(&name).filter(|_| !self.list) else {
                    say(name)?;
                    continue;
                };
                let working = progress(format!("{name} on {device_name}"));
                let result = match apply_prefixes(&name, common)? {
                    Some(flags) => case(&self.create_target(&flags, &device_name)?),
                    None => case(&target),
                };
                let Measurement { value, unit } =
                    result.with_context(|| format!("{name} on {device_name}"))?;
                drop(working);
                match common.json {
                    true => {
                        say(json!({ "case": name, "device": device_name, "value": value, "unit": unit }))?
                    }
                    false => {
                        let decimals = (3.0 - value.log10().floor()).clamp(0.0, 6.0) as usize;
                        say(format!("{name:44} {device_name:10} {value:>12.decimals$} {unit}"))?;
                    }
                }
            }
        }
        Ok(Outcome::Success)
    }
}
