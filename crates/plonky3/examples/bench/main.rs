//! Times whole proofs, each of which Plonky3's verifier then checks.
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "an example shows its results")]

/// Gives an `Mmcs` of either type the engine.
macro_rules! configure_mmcs {
    ($mmcs:expr) => {
        $mmcs.with_engine(crate::get_engine())
    };
}

mod cases;
mod configs;
mod workloads;

use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hashmill::{Encoding, Engine, LaneWord, Layout, Matrix, Options, StorageWord};
use hashmill_plonky3::{
    BatchAir, BatchConfig, Dft, HidingFriPcs, MerkleTreeHidingMmcs, MerkleTreeMmcs, ProofReport, ProvingKey,
    Trace, TwoAdicFriPcs, UniAir, prove_batch_with_report,
};
use p3_air::symbolic::SymbolicExpressionExt;
use p3_batch_stark::{ProverData, StarkInstance};
use p3_field::{Algebra, PrimeField64, TwoAdicField};
use p3_matrix::Matrix as _;
use p3_matrix::dense::RowMajorMatrix;
use p3_uni_stark::Val;
use rayon::prelude::*;
use serde_json::json;

use crate::cases::{Runner, compute_digest, measure_median, run_case};

const USAGE: &str = "\
Usage: cargo run --release -p hashmill-plonky3 --example bench -- [CASE-PREFIX...] [OPTIONS]

A whole case name may have any size, and may end in /resident, /pinned or /shards. prove/blake3/14 is a further case.

Options:
  --device DEVICES  auto, cpu, or a list such as cuda:0
  --json            Print one JSON object for each time
  --stages          Print the time of each stage
  --set fp64=0      Use the integer arithmetic of a GeForce
  --upstream PATH   Time Plonky3 too, with the built example bench-upstream. Without grinding, the two proofs must have
                    the same bytes, unless they have masks";
const CASES: [&str; 17] = [
    "prove/keccak/16",
    "prove/keccak/16/pinned",
    "prove/keccak/16/shards",
    "prove/keccak/10",
    "prove/keccak-babybear/16/resident",
    "prove/poseidon2/17",
    "prove/ring-babybear/20/resident",
    "prove/narrow/22",
    "prove/tables/20",
    "prove/keccak/16/keccak-trees",
    "prove/keccak/16/blake3-trees",
    "prove/keccak/16/sha256-trees",
    "prove/keccak-goldilocks/16/keccak-trees",
    "prove/keccak-goldilocks/16/blake3-trees",
    "prove/keccak-goldilocks/16",
    "prove/keccak/16/zk",
    "prove/tables-goldilocks/18/zk",
];
/// Timed runs, after one that is reported on its own since it compiles the kernels or reads the cache.
const RUN_COUNT: usize = 7;
/// Concurrent proofs of a case that ends in `/shards`. Its time is that of all, divided by their number.
const SHARD_COUNT: usize = 16;

static ENGINE: OnceLock<Arc<Engine>> = OnceLock::new();

fn get_engine() -> Arc<Engine> {
    ENGINE.get().expect("`main` has created it").clone()
}

fn declare_terminals_public<F, D, I, M, R>(pcs: HidingFriPcs<F, D, I, M, R>) -> HidingFriPcs<F, D, I, M, R> {
    pcs.with_public_lookup_terminals()
}

fn create_dft<F: TwoAdicField + Ord>() -> Dft<F> {
    Dft::default().with_engine(get_engine())
}

#[derive(Default)]
struct Flags {
    is_json: bool,
    prints_stages: bool,
    upstream: Option<String>,
}

struct Bench<'a> {
    flags: &'a Flags,
    case: &'a str,
    /// The case without its `mode`.
    workload: &'a str,
    /// `resident`, `pinned`, `shards` or empty.
    mode: &'a str,
}

impl Bench<'_> {
    fn print_time(&self, suffix: &str, device: &str, time: Duration) {
        let (case, value) = (format!("{}{suffix}", self.case), time.as_secs_f64() * 1e3);
        match self.flags.is_json {
            true => println!("{}", json!({ "case": case, "device": device, "value": value, "unit": "ms" })),
            false => println!("{case:48} {device:16} {value:>10.1} ms"),
        }
    }

    fn print_result(&self, first: Duration, median: Duration, report: &ProofReport) {
        let device = report.device.map_or("cpu".into(), |device| device.to_string());
        self.print_time("", &device, median);
        self.print_time("/first", &device, first);
        if !self.flags.is_json {
            eprintln!("{}: proved on {device}, and accepted by Plonky3's verifier", self.case);
        }
        self.print_stages(report);
    }

    fn print_stages(&self, report: &ProofReport) {
        if self.flags.prints_stages {
            eprintln!("{}: {report}", self.case);
        }
    }

    /// Times Plonky3, and compares the digest of its proof without grinding with the result of `compute_own_digest`.
    fn compare_with_upstream(&self, compute_own_digest: impl FnOnce() -> Result<[u8; 32]>) -> Result<()> {
        let Some(path) = &self.flags.upstream else { return Ok(()) };
        let output = Command::new(path).arg(self.workload).stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("running {path}"))?;
        ensure!(output.status.success(), "{path} ended with {}", output.status);
        let (time, digest): (Duration, [u8; 32]) = serde_json::from_slice(&output.stdout)?;
        ensure!(
            self.workload.ends_with("/zk") || compute_own_digest()? == digest,
            "the proofs of {} differ",
            self.case
        );
        self.print_time("", "plonky3", time);
        Ok(())
    }
}

/// Times `prove` of a copy of `trace` on the device, in words of the type `T`.
fn measure_resident<T: StorageWord + LaneWord, F: PrimeField64, P>(
    trace: &RowMajorMatrix<F>,
    encoding: Encoding,
    prove: impl Fn(Trace<'_, F>) -> Result<P>,
) -> Result<(Duration, P)> {
    let device = get_engine().devices().pop().context("a resident trace needs a device")?;
    let words: Vec<T> = trace.values.par_iter().map(|value| T::truncate(value.to_unique_u64())).collect();
    let buffer = device.stream()?.to_device(&words)?;
    let matrix = Matrix::new(&buffer, trace.height(), trace.width(), Layout::RowMajor)?.encoded(encoding);
    measure_median(RUN_COUNT, || (&matrix).into(), prove)
}

impl Runner for Bench<'_> {
    fn run_uni<SC: BatchConfig + Sync, A: UniAir<SC>>(
        &self,
        create_config: fn(bool) -> SC,
        air: &A,
        trace: RowMajorMatrix<Val<SC>>,
    ) -> Result<()> {
        let (copy, start, config) = (trace.clone(), Instant::now(), create_config(true));
        hashmill_plonky3::prove(&config, air, copy, &[]).map_err(|error| anyhow!("{error}"))?;
        let (first, log_rows) = (start.elapsed(), trace.height().ilog2() as usize);
        let key = ProvingKey::new(&config, air, log_rows)?;
        let prove = |trace: Trace<'_, Val<SC>>| Ok(key.prove(trace, &[])?);
        let (time, (proof, report)) = match self.mode {
            "resident" if size_of::<Val<SC>>() == size_of::<u64>() => {
                measure_resident::<u64, _, _>(&trace, Encoding::Canonical, prove)?
            }
            "resident" => measure_resident::<u32, _, _>(&trace, Encoding::Montgomery, prove)?,
            "pinned" => {
                let mut pinned = key.allocate_trace()?;
                pinned.as_view_mut().values.copy_from_slice(&trace.values);
                measure_median(RUN_COUNT, || (&pinned).into(), prove)?
            }
            "shards" => {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(SHARD_COUNT).build()?;
                let clone_traces = || (0..SHARD_COUNT).into_par_iter().map(|_| trace.clone()).collect();
                let prove_all = |traces: Vec<RowMajorMatrix<_>>| -> Result<Vec<_>> {
                    pool.install(|| traces.into_par_iter().map(|trace| Ok(prove(trace.into())?.1)).collect())
                };
                let (total, reports) = measure_median(RUN_COUNT, clone_traces, prove_all)?;
                reports.iter().for_each(|report| self.print_stages(report));
                (total / SHARD_COUNT as u32, prove((&trace).into())?)
            }
            _ => measure_median(RUN_COUNT, || trace.clone().into(), prove)?,
        };
        p3_uni_stark::verify(&config, air, &proof, &[]).map_err(|error| anyhow!("{error:?}"))?;
        self.print_result(first, time, &report);
        self.compare_with_upstream(|| {
            compute_digest(&ProvingKey::new(&create_config(false), air, log_rows)?.prove(&trace, &[])?.0)
        })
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
        ensure!(self.mode.is_empty(), "a batch has no `{}` case", self.mode);
        let (start, config, public_values) =
            (Instant::now(), create_config(true), vec![Vec::new(); airs.len()]);
        let instances = StarkInstance::new_multiple(airs, traces, &public_values);
        let data = ProverData::from_instances(&config, &instances).map_err(|error| anyhow!("{error}"))?;
        let prove = |config: &SC| Ok(prove_batch_with_report(config, &instances, &data)?);
        let first = prove(&config).map(|_| start.elapsed())?;
        let (time, (proof, report)) = measure_median(RUN_COUNT, || &config, prove)?;
        p3_batch_stark::verify_batch(&config, airs, &proof, &public_values, &data.common)
            .map_err(|error| anyhow!("{error:?}"))?;
        self.print_result(first, time, &report);
        self.compare_with_upstream(|| compute_digest(&prove(&create_config(false))?.0))
    }
}

fn main() -> Result<()> {
    // This also spares `cargo test` the minutes that it takes to compile all these provers.
    if cfg!(debug_assertions) {
        bail!("a debug build's times mean nothing; add --release");
    }
    let (mut arguments, mut flags, mut options, mut cases) =
        (std::env::args().skip(1), Flags::default(), None::<Options>, Vec::new());
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "-h" | "--help" => {
                println!("{USAGE}\n\nCases:\n  {}", CASES.join("\n  "));
                return Ok(());
            }
            "--json" => flags.is_json = true,
            "--stages" => flags.prints_stages = true,
            "--upstream" => flags.upstream = Some(arguments.next().context("--upstream needs a path")?),
            "--device" => {
                options.get_or_insert_default().devices =
                    arguments.next().context("--device needs a name")?.parse()?
            }
            "--set" => {
                options.get_or_insert_default().settings =
                    arguments.next().context("--set needs NAME=N")?.parse()?
            }
            prefix if !CASES.contains(&prefix) && CASES.iter().any(|case| case.starts_with(prefix)) => {
                cases.extend(CASES.iter().filter(|case| case.starts_with(prefix)).map(ToString::to_string));
            }
            _ => cases.push(argument),
        }
    }
    if cases.is_empty() {
        cases.extend(CASES.map(String::from));
    }
    tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(std::io::stderr).init();
    let engine = options.map_or_else(|| Engine::global().cloned(), Engine::new)?;
    ENGINE.get_or_init(|| engine.into());
    cases.iter().try_for_each(|case| {
        let split = case.rsplit_once('/').filter(|(_, mode)| ["resident", "pinned", "shards"].contains(mode));
        let (workload, mode) = split.unwrap_or((case, ""));
        run_case(workload, &Bench { flags: &flags, case, workload, mode })
    })
}
