//! The AIR, the trace and the configuration of each case, and how it is timed.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use hashmill_plonky3::{BatchAir, BatchConfig, UniAir};
use p3_air::symbolic::SymbolicExpressionExt;
use p3_blake3_air::Blake3Air;
use p3_field::Algebra;
use p3_keccak_air::{KeccakAir, NUM_ROUNDS};
use p3_koala_bear::{GenericPoseidon2LinearLayersKoalaBear, KoalaBear};
use p3_matrix::dense::RowMajorMatrix;
use p3_poseidon2_air::{RoundConstants, VectorizedPoseidon2Air};
use p3_uni_stark::Val;
use rand::SeedableRng;
use rand::rngs::StdRng;
use sha2::{Digest, Sha256};

use crate::configs;
use crate::workloads::{Ring, Table};

/// Permutations in each row of the Poseidon2 AIR.
const PERMUTATIONS: usize = 8;

type Poseidon2Air =
    VectorizedPoseidon2Air<KoalaBear, GenericPoseidon2LinearLayersKoalaBear, 16, 3, 0, 4, 20, PERMUTATIONS>;

/// A prover that is timed. The argument of `create_config` says whether the configuration grinds.
pub trait Runner {
    fn run_uni<SC: BatchConfig + Sync, A: UniAir<SC>>(
        &self,
        create_config: fn(bool) -> SC,
        air: &A,
        trace: RowMajorMatrix<Val<SC>>,
    ) -> Result<()>;

    fn run_batch<SC: BatchConfig, A: BatchAir<SC>>(
        &self,
        create_config: fn(bool) -> SC,
        airs: &[A],
        traces: &[&RowMajorMatrix<Val<SC>>],
    ) -> Result<()>
    where
        SymbolicExpressionExt<Val<SC>, SC::Challenge>: Algebra<SC::Challenge>;
}

/// Runs the case `prove/NAME/LOG_ROWS`, which may be followed by `/HASH-trees` or `/zk`.
pub fn run_case(case: &str, runner: &impl Runner) -> Result<()> {
    let (name, log_rows, trees) = match case.split('/').collect::<Vec<_>>()[..] {
        ["prove", name, log_rows] => (name, log_rows, "poseidon2-trees"),
        ["prove", name, log_rows, trees] => (name, log_rows, trees),
        _ => bail!("there is no case {case}"),
    };
    let log_rows = log_rows.parse::<u32>().ok().filter(|log_rows| (6..=23).contains(log_rows));
    let rows: usize = 1 << log_rows.context("the logarithm of a case's rows is from 6 to 23")?;
    macro_rules! run_keccak {
        ($config:ident) => {{
            let trace = KeccakAir {}.generate_random_trace_rows(rows / NUM_ROUNDS, 0);
            runner.run_uni(configs::$config, &KeccakAir {}, trace)
        }};
    }
    let (narrow, ring) = (Ring { first: 0, width: 8 }, Ring { first: 0, width: 64 });
    match (name, trees) {
        ("keccak", "poseidon2-trees") => run_keccak!(create_koala_bear),
        ("keccak", "keccak-trees") => run_keccak!(create_koala_bear_keccak),
        ("keccak", "blake3-trees") => run_keccak!(create_koala_bear_blake3),
        ("keccak", "sha256-trees") => run_keccak!(create_koala_bear_sha256),
        ("keccak", "zk") => run_keccak!(create_hiding_koala_bear),
        ("keccak-babybear", "poseidon2-trees") => run_keccak!(create_baby_bear),
        ("keccak-goldilocks", "poseidon2-trees") => run_keccak!(create_goldilocks),
        ("keccak-goldilocks", "keccak-trees") => run_keccak!(create_goldilocks_keccak),
        ("keccak-goldilocks", "blake3-trees") => run_keccak!(create_goldilocks_blake3),
        ("ring-babybear", "poseidon2-trees") => {
            runner.run_uni(configs::create_baby_bear, &ring, ring.trace(rows))
        }
        ("narrow", "poseidon2-trees") => {
            runner.run_uni(configs::create_koala_bear, &narrow, narrow.trace(rows))
        }
        ("poseidon2", "poseidon2-trees") => {
            let air = Poseidon2Air::new(RoundConstants::from_rng(&mut StdRng::seed_from_u64(1)));
            runner.run_uni(
                configs::create_koala_bear,
                &air,
                air.generate_vectorized_trace_rows(rows * PERMUTATIONS, 0),
            )
        }
        ("blake3", "poseidon2-trees") => runner.run_uni(
            configs::create_koala_bear,
            &Blake3Air {},
            Blake3Air {}.generate_random_trace_rows(rows, 0),
        ),
        ("tables", "poseidon2-trees") => {
            let (airs, traces) = Table::all(rows);
            runner.run_batch(configs::create_koala_bear, &airs, &traces.each_ref())
        }
        ("tables-goldilocks", "zk") => {
            let (airs, traces) = Table::all(rows);
            runner.run_batch(configs::create_hiding_goldilocks, &airs, &traces.each_ref())
        }
        _ => bail!("there is no case {case}"),
    }
}

/// The time and the result of the median of `run_count` calls of `run`. Creating its input is not timed.
pub fn measure_median<I, T>(
    run_count: usize,
    create_input: impl Fn() -> I,
    run: impl Fn(I) -> Result<T>,
) -> Result<(Duration, T)> {
    let measure = |_| {
        let (input, start) = (create_input(), Instant::now());
        run(input).map(|result| (start.elapsed(), result))
    };
    let mut runs = (0..run_count).map(measure).collect::<Result<Vec<_>>>()?;
    runs.sort_by_key(|run| run.0);
    Ok(runs.swap_remove(run_count / 2))
}

/// The SHA-256 digest of a serialised proof.
pub fn compute_digest(proof: &impl serde::Serialize) -> Result<[u8; 32]> {
    Ok(Sha256::digest(postcard::to_vec(proof)?).into())
}
