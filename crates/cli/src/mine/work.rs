//! A pool's work in the engine's terms.

use anyhow::{Result, ensure};
use hashmill::{Job, Target};
use hashmill_stratum::{self as stratum, Work};

use super::algorithms::proof_of_work;

pub fn job_of(work: &Work) -> Result<Job> {
    let algorithm = proof_of_work(&work.algorithm)?;
    let target = match &work.target {
        stratum::Target::Bytes(bytes) => Target::cryptonote_bytes(bytes)?,
        stratum::Target::Difficulty(difficulty) => Target::bitcoin_difficulty(*difficulty)?,
    };
    ensure!(target != Target::Bitcoin([0; 32]), "the target is zero");
    Ok(Job { algorithm, blob: work.blob.clone(), height: work.height, target })
}

/// The difficulty as the pool counts it.
pub fn difficulty(work: &Work, target: &Target) -> f64 {
    match work.target {
        stratum::Target::Bytes(_) => target.expected_hashes().round(),
        stratum::Target::Difficulty(difficulty) => difficulty,
    }
}
