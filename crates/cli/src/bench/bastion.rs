//! `bastion/stage/NAME`: the time that an average hash of a search spends in one stage.

use anyhow::Result;
use hashmill::bastion::{STAGES, stage_times};

use super::timing::{Case, Measurement, Target};

const PREFIX: &str = "bastion/stage/";
const RUNS: usize = 11;

pub fn standard_cases() -> Vec<String> {
    ["bastion".into()].into_iter().chain(STAGES.map(|stage| format!("{PREFIX}{stage}"))).collect()
}

pub fn parse(name: &str) -> Option<Case> {
    let stage = STAGES.iter().position(|&stage| Some(stage) == name.strip_prefix(PREFIX))?;
    Some(Box::new(move |target| run(target, stage)))
}

fn run(target: &Target, stage: usize) -> Result<Measurement> {
    let mut times =
        (0..RUNS).map(|_| Ok(stage_times(&target.engine)?[stage])).collect::<Result<Vec<f64>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(Measurement { value: times[RUNS / 2], unit: "ns" })
}
