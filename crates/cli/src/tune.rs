//! `hashmill tune`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hashmill::Tuned;
use serde_json::json;

use crate::bench::items::{parse_algorithm, standard_cases};
use crate::flags::{Common, parse_seconds};
use crate::outcome::Outcome;
use crate::output::{progress, say};

/// Measure launch shapes, and remember the best for each device and driver
#[derive(Args)]
#[command(after_help = "Examples:
  hashmill tune -a cn/r
  hashmill tune -a argon2id/19m-t2-p1 --device cpu
  hashmill tune -a poseidon2")]
pub struct Tune {
    /// A proof of work, poseidon2, or Argon2 written as argon2id/64m-t3-p4 [default: all that
    /// `bench` times]
    #[arg(short, long)]
    algo: Vec<String>,
    /// Time each shape for about this long
    #[arg(long, default_value = "1", value_parser = parse_seconds)]
    seconds: Duration,
}

impl Tune {
    pub fn run(self, common: &Common) -> Result<Outcome> {
        let everything =
            || standard_cases(true).into_iter().chain(["bastion", "poseidon2"].map(String::from)).collect();
        let names: Vec<String> = if self.algo.is_empty() { everything() } else { self.algo };
        // `None` stands for Poseidon2, which is no algorithm of items.
        let known = |name: &String| match name.to_lowercase().as_str() {
            "poseidon2" => Ok(None),
            other => parse_algorithm(other)
                .map(Some)
                .with_context(|| format!("cannot tune {name:?}; `hashmill tune --help` has examples")),
        };
        let algorithms = names.iter().map(known).collect::<Result<Vec<_>>>()?;
        let engine = common.engine()?;
        for (name, algorithm) in names.iter().zip(algorithms) {
            let working = progress(format!("tuning {name}"));
            let results = algorithm
                .map_or_else(|| engine.tune_poseidon2(), |algorithm| engine.tune(algorithm, self.seconds));
            let results = results.context(name.clone())?;
            drop(working);
            if results.is_empty() {
                tracing::warn!("{name} has nothing to tune on the CPU");
            }
            for Tuned { device, settings, guessed_rate, rate, is_remembered, .. } in results {
                let (settings, gain) = (settings.to_string(), rate / guessed_rate - 1.0);
                match (common.json, settings.as_str()) {
                    (true, _) => say(
                        json!({ "algo": name, "device": device, "settings": settings, "rate": rate, "gain": gain }),
                    ),
                    (false, "") => {
                        say(format!("{name} on {device}: {rate:.0} H/s; nothing beat the planner's guess"))
                    }
                    (false, _) => say(format!(
                        "{name} on {device}: {rate:.0} H/s with {settings}, a gain of {:.1}%",
                        100.0 * gain
                    )),
                }?;
                ensure!(
                    is_remembered,
                    "the cache directory is unwritable or not private, so nothing was remembered; set HASHMILL_CACHE"
                );
            }
        }
        Ok(Outcome::Success)
    }
}
