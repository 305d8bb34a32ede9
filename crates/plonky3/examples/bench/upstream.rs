//! Times one case of the example `bench` with Plonky3 alone, for that example's `--upstream`. As a program of its own
//! it can be built for the host's instruction set, while hashmill is timed in a default build.
//!
//! It prints the time, and the digest of a proof without grinding, as a JSON array.
#![allow(clippy::print_stdout, reason = "an example shows its results")]

/// Plonky3's `Mmcs` types have no engine.
macro_rules! configure_mmcs {
    ($mmcs:expr) => {
        $mmcs
    };
}

mod cases;
mod configs;
mod workloads;

use std::convert::identity as declare_terminals_public;

use anyhow::{Context, Result, anyhow, bail};
use hashmill_plonky3::{BatchAir, BatchConfig, UniAir};
use p3_air::symbolic::SymbolicExpressionExt;
use p3_batch_stark::{ProverData, StarkInstance};
use p3_dft::Radix2DitParallel as Dft;
use p3_field::Algebra;
use p3_fri::{HidingFriPcs, TwoAdicFriPcs};
use p3_matrix::dense::RowMajorMatrix;
use p3_merkle_tree::{MerkleTreeHidingMmcs, MerkleTreeMmcs};
use p3_uni_stark::Val;

use crate::cases::{Runner, compute_digest, measure_median, run_case};

/// Timed proofs. The one without grinding comes before them, and warms up.
const RUN_COUNT: usize = 3;

fn create_dft<F: Default>() -> Dft<F> {
    Dft::default()
}

struct Upstream;

impl Runner for Upstream {
    fn run_uni<SC: BatchConfig + Sync, A: UniAir<SC>>(
        &self,
        create_config: fn(bool) -> SC,
        air: &A,
        trace: RowMajorMatrix<Val<SC>>,
    ) -> Result<()> {
        let prove = |config: &SC, trace| {
            p3_uni_stark::prove(config, air, trace, &[]).map_err(|error| anyhow!("{error}"))
        };
        let (digest, config) =
            (compute_digest(&prove(&create_config(false), trace.clone())?)?, create_config(true));
        let (time, _) = measure_median(RUN_COUNT, || trace.clone(), |trace| prove(&config, trace))?;
        println!("{}", serde_json::to_string(&(time, digest))?);
        Ok(())
    }

    fn run_batch<SC: BatchConfig, A: BatchAir<SC>>(
        &self,
        create_config: fn(bool) -> SC,
        airs: &[A],
        traces: &[&RowMajorMatrix<Val<SC>>],
    ) -> Result<()>
    where
        SymbolicExpressionExt<Val<SC>, SC::Challenge>: Algebra<SC::Challenge>,
    {
        let (config, instances) =
            (create_config(true), StarkInstance::new_multiple(airs, traces, &vec![Vec::new(); airs.len()]));
        let data = ProverData::from_instances(&config, &instances).map_err(|error| anyhow!("{error}"))?;
        let prove = |config: &SC| {
            p3_batch_stark::prove_batch(config, &instances, &data).map_err(|error| anyhow!("{error}"))
        };
        let digest = compute_digest(&prove(&create_config(false))?)?;
        let (time, _) = measure_median(RUN_COUNT, || (), |()| prove(&config))?;
        println!("{}", serde_json::to_string(&(time, digest))?);
        Ok(())
    }
}

fn main() -> Result<()> {
    // This also spares `cargo test` the minutes that it takes to compile all these provers.
    if cfg!(debug_assertions) {
        bail!("a debug build's times mean nothing; add --release");
    }
    run_case(&std::env::args().nth(1).context("the argument is a case, such as prove/keccak/16")?, &Upstream)
}
