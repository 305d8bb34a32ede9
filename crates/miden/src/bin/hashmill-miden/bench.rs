//! The command `bench`: whole proofs from the assembled program on, beside Miden's own prover.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hashmill_miden::{
    AdviceInputs, Engine, ExecutionOptions, ProofReport, Prover, StackInputs, prove_sync_with_report,
};
use miden_processor::DefaultHost;
use serde_json::json;

use crate::Hash;
use crate::workloads::Workload;

/// A case is repeated until it has run this long, and at least three times.
const MIN_DURATION: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    /// Runs the cases whose names begin with one of these [default: all]
    #[arg(value_name = "CASE-PREFIX")]
    prefixes: Vec<String>,
    /// Prints a line of JSON for each figure
    #[arg(long)]
    json: bool,
    /// The hash of the proofs
    #[arg(long, default_value = "poseidon2")]
    hash: Hash,
    /// Leaves out Miden's own prover
    #[arg(long)]
    no_upstream: bool,
    /// Prints the time of each stage to standard error
    #[arg(long)]
    stages: bool,
}

#[derive(Clone, Copy)]
enum Case {
    /// So many proofs of one program at a time.
    Program(Workload, u32),
    #[cfg(feature = "mock-chain")]
    Transaction(miden_protocol::account::auth::AuthScheme),
}

/// The tables of these two have the heights of a pay-to-ID transaction with each signature.
const ECDSA: Workload = Workload::Mixed { iteration_count: 100, permutation_count: 10, step_count: 22 };
const FALCON: Workload = Workload::Mixed { iteration_count: 200, permutation_count: 15, step_count: 110 };

const CASES: &[(&str, Case)] = &[
    ("miden/ecdsa", Case::Program(ECDSA, 1)),
    ("miden/falcon", Case::Program(FALCON, 1)),
    ("miden/loop/10", Case::Program(Workload::Loop { iteration_count: 3 }, 1)),
    ("miden/loop/16", Case::Program(Workload::Loop { iteration_count: 200 }, 1)),
    ("miden/loop/18", Case::Program(Workload::Loop { iteration_count: 800 }, 1)),
    ("miden/loop/20", Case::Program(Workload::Loop { iteration_count: 3200 }, 1)),
    ("miden/ecdsa/concurrent", Case::Program(ECDSA, 64)),
    #[cfg(feature = "mock-chain")]
    (
        "miden/transaction/ecdsa",
        Case::Transaction(miden_protocol::account::auth::AuthScheme::EcdsaK256Keccak),
    ),
    #[cfg(feature = "mock-chain")]
    (
        "miden/transaction/falcon",
        Case::Transaction(miden_protocol::account::auth::AuthScheme::Falcon512Poseidon2),
    ),
];

/// The time of the first run of `work`, the median of later runs, and the last result.
fn measure_runs<T>(mut work: impl FnMut() -> Result<T>) -> Result<(Duration, Duration, T)> {
    let mut times: Vec<Duration> = Vec::new();
    loop {
        let (start, result) = (Instant::now(), work()?);
        times.push(start.elapsed());
        if let [first, later @ ..] = &mut times[..]
            && later.len() >= 3
            && later.iter().sum::<Duration>() >= MIN_DURATION
        {
            later.sort_unstable();
            return Ok((*first, later[later.len() / 2], result));
        }
    }
}

/// Runs `prove` on `count` threads, and returns one of the reports.
fn prove_concurrently(count: u32, prove: impl Fn() -> Result<ProofReport> + Sync) -> Result<ProofReport> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = (1..count).map(|_| scope.spawn(&prove)).collect();
        threads.into_iter().try_fold(prove()?, |report, thread| {
            let other = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            ensure!(
                other.device.is_some() == report.device.is_some(),
                "only some proofs ran on a GPU; name a device"
            );
            Ok(report)
        })
    })
}

impl Arguments {
    fn print_time(&self, case: &str, device: &str, time: Duration) -> Result<()> {
        let value = time.as_secs_f64() * 1e3;
        let line = match self.json {
            true => json!({ "case": case, "device": device, "value": value, "unit": "ms" }).to_string(),
            false => format!("{case:40} {device:16} {value:>10.1} ms"),
        };
        Ok(writeln!(std::io::stdout(), "{line}")?)
    }

    /// Times `prove`, `count` at a time, and then `prove_upstream`, which already takes every core for one proof.
    fn compare_provers(
        &self,
        (name, count): (&str, u32),
        prove: impl Fn() -> Result<ProofReport> + Sync,
        prove_upstream: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let (first, median, report) = measure_runs(|| prove_concurrently(count, &prove))?;
        let device = report.device.map_or("cpu".into(), |device| device.to_string());
        self.print_time(name, &device, median / count)?;
        self.print_time(&format!("{name}/first"), &device, first / count)?;
        if self.stages {
            eprintln!("{name}: {report}");
        }
        if !self.no_upstream && count == 1 {
            self.print_time(name, "miden", measure_runs(prove_upstream)?.1)?;
        }
        Ok(())
    }

    fn run_case(&self, engine: &Engine, name: &str, case: Case) -> Result<()> {
        let prover = Prover::new().with_hash_fn(self.hash.into()).with_engine(engine);
        let upstream = miden_prover::Prover::new().with_hash_fn(self.hash.into());
        match case {
            Case::Program(workload, count) => {
                let (program, stack, options) =
                    (workload.assemble_program()?, StackInputs::default(), ExecutionOptions::default());
                let prove = || {
                    let (advice, host) = (AdviceInputs::default(), &mut DefaultHost::default());
                    Ok(prove_sync_with_report(&prover, &program, stack, advice, host, options)?.2)
                };
                self.compare_provers((name, count), prove, || {
                    let (advice, host) = (AdviceInputs::default(), &mut DefaultHost::default());
                    Ok(miden_prover::prove_sync(&upstream, &program, stack, advice, host, options)
                        .map(drop)?)
                })
            }
            #[cfg(feature = "mock-chain")]
            Case::Transaction(auth_scheme) => {
                let inputs = crate::mock_chain::execute_transfer(auth_scheme, None)?;
                let (prover, upstream) = (
                    hashmill_miden::TransactionProver::new(prover),
                    miden_tx::LocalTransactionProver::new(upstream),
                );
                let prove = || Ok(prover.prove_with_report(inputs.clone())?.1);
                self.compare_provers((name, 1), prove, || Ok(upstream.prove(inputs.clone()).map(drop)?))
            }
        }
    }
}

pub fn run_command(engine: &Engine, arguments: &Arguments) -> Result<()> {
    let (names, prefixes) = (Vec::from_iter(CASES.iter().map(|case| case.0)), &arguments.prefixes);
    for prefix in prefixes {
        let is_known = names.iter().any(|name| name.starts_with(prefix));
        ensure!(is_known, "no case begins with {prefix:?}; choose from {}", names.join(", "));
    }
    let is_selected =
        |name: &str| prefixes.is_empty() || prefixes.iter().any(|prefix| name.starts_with(prefix));
    CASES
        .iter()
        .filter(|case| is_selected(case.0))
        .try_for_each(|&(name, case)| arguments.run_case(engine, name, case))
}
