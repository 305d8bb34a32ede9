//! Proves one statement twice with Plonky3's prover and with hashmill's,
//! and has unmodified Plonky3 verify the second proof.
//!
//! `cargo run --release -p hashmill-plonky3 --example prove [LOG2-ROWS [DEVICES]]`
#![allow(clippy::print_stdout, reason = "an example shows its results")]

use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashmill::Engine;
use p3_air::{Air, AirBuilder, BaseAir, WindowAccess};
use p3_baby_bear::{BabyBear, Poseidon2BabyBear, default_babybear_poseidon2_16};
use p3_challenger::DuplexChallenger;
use p3_commit::ExtensionMmcs;
use p3_dft::Radix2DitParallel;
use p3_field::extension::BinomialExtensionField;
use p3_field::{Field, PrimeCharacteristicRing};
use p3_fri::FriParameters;
use p3_matrix::dense::RowMajorMatrix;
use p3_symmetric::{PaddingFreeSponge, TruncatedPermutation};
use p3_uni_stark::{Proof, StarkConfig, verify};

type Val = BabyBear;
type Packing = <Val as Field>::Packing;
type Challenge = BinomialExtensionField<Val, 4>;
type Hash = PaddingFreeSponge<Poseidon2BabyBear<16>, 16, 8, 8>;
type Compress = TruncatedPermutation<Poseidon2BabyBear<16>, 2, 8, 16>;
type Challenger = DuplexChallenger<Val, Poseidon2BabyBear<16>, 16, 8>;
type FriMmcs<M> = ExtensionMmcs<Val, Challenge, M>;

// The two provers differ only in where these types and `prove` come from.
type UpstreamMmcs = p3_merkle_tree::MerkleTreeMmcs<Packing, Packing, Hash, Compress, 2, 8>;
type UpstreamPcs = p3_fri::TwoAdicFriPcs<Val, Radix2DitParallel<Val>, UpstreamMmcs, FriMmcs<UpstreamMmcs>>;
type Mmcs = hashmill_plonky3::MerkleTreeMmcs<Packing, Packing, Hash, Compress, 2, 8>;
type Pcs = hashmill_plonky3::TwoAdicFriPcs<Val, hashmill_plonky3::Dft<Val>, Mmcs, FriMmcs<Mmcs>>;

const COLUMNS: usize = 64;

/// A ring of cells that start as 0, 1, 2 and so on. At each step a cell becomes its cube plus its
/// neighbour. The public value is where the first cell ends.
struct Ring;

impl<F> BaseAir<F> for Ring {
    fn width(&self) -> usize {
        COLUMNS
    }

    fn num_public_values(&self) -> usize {
        1
    }
}

fn step<R: PrimeCharacteristicRing>(cell: impl Fn(usize) -> R, column: usize) -> R {
    cell(column).cube() + cell((column + 1) % COLUMNS)
}

impl<AB: AirBuilder> Air<AB> for Ring {
    fn eval(&self, builder: &mut AB) {
        let (main, end) = (builder.main(), builder.public_values()[0]);
        let (now, next) = (main.current_slice(), main.next_slice());
        for column in 0..COLUMNS {
            builder.when_first_row().assert_eq(now[column], AB::Expr::from_usize(column));
            builder.when_transition().assert_eq(next[column], step::<AB::Expr>(|i| now[i].into(), column));
        }
        builder.when_last_row().assert_eq(now[0], end);
    }
}

fn trace(rows: usize) -> RowMajorMatrix<Val> {
    let first: [Val; COLUMNS] = std::array::from_fn(Val::from_usize);
    let all = std::iter::successors(Some(first), |row| {
        Some(std::array::from_fn(|column| step(|i| row[i], column)))
    });
    RowMajorMatrix::new(all.take(rows).flatten().collect(), COLUMNS)
}

fn fri<M>(mmcs: M) -> FriParameters<FriMmcs<M>> {
    // Plonky3's grinding on several threads finds a different witness each time, so there is none here.
    FriParameters { query_proof_of_work_bits: 0, ..FriParameters::new_benchmark(ExtensionMmcs::new(mmcs)) }
}

/// The best time of three runs, so that start-up is left out, and the last result.
fn best_of_three<I: Clone, T>(input: &I, work: impl Fn(I) -> T) -> (Duration, T) {
    let once = || {
        let (input, start) = (input.clone(), Instant::now());
        let result = work(input);
        (start.elapsed(), result)
    };
    let (best, (last, result)) = (once().0.min(once().0), once());
    (best.min(last), result)
}

fn compare(log_rows: u32, engine: Engine) -> Result<(), Box<dyn Error>> {
    println!("2^{log_rows} rows of {COLUMNS} columns; hashmill on {}", engine.device_names().join(", "));
    let (hash, compress) =
        (Hash::new(default_babybear_poseidon2_16()), Compress::new(default_babybear_poseidon2_16()));
    let challenger = Challenger::new(default_babybear_poseidon2_16());
    let mmcs = UpstreamMmcs::new(hash.clone(), compress.clone(), 0);
    let upstream =
        StarkConfig::new(UpstreamPcs::new(Default::default(), mmcs.clone(), fri(mmcs)), challenger.clone());
    let engine = Arc::new(engine);
    let dft = hashmill_plonky3::Dft::default().with_engine(engine.clone());
    let mmcs = Mmcs::new(hash, compress, 0).try_with_engine(engine)?;
    let ours = StarkConfig::new(Pcs::new(dft, mmcs.clone(), fri(mmcs)), challenger);

    let trace = trace(1 << log_rows);
    let end = [trace.values[trace.values.len() - COLUMNS]];
    let (upstream_time, upstream_proof) =
        best_of_three(&trace, |trace| p3_uni_stark::prove(&upstream, &Ring, trace, &end));
    let (ours_time, ours_proof) =
        best_of_three(&trace, |trace| hashmill_plonky3::prove(&ours, &Ring, trace, &end));
    println!("Plonky3 {upstream_time:.1?}, hashmill {ours_time:.1?}");

    let sent = serde_json::to_vec(&ours_proof?)?;
    assert!(sent == serde_json::to_vec(&upstream_proof?)?, "the proofs differ");
    let received: Proof<StarkConfig<UpstreamPcs, Challenge, Challenger>> = serde_json::from_slice(&sent)?;
    verify(&upstream, &Ring, &received, &end)?;
    assert!(verify(&upstream, &Ring, &received, &[end[0] + Val::ONE]).is_err());
    println!("the proofs are identical, and Plonky3 accepts hashmill's");
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let log_rows = arguments.next().map_or(Ok(14), |text| text.parse())?;
    if !(1..=25).contains(&log_rows) {
        return Err("give between 2^1 and 2^25 rows".into());
    }
    compare(
        log_rows,
        arguments.next().map_or_else(|| Engine::global().cloned(), |device| Engine::on(&device))?,
    )
}

#[test]
fn plonky3_accepts_the_proof() -> Result<(), Box<dyn Error>> {
    let mut names =
        hashmill::device::testing::devices().iter().map(ToString::to_string).chain(["cpu".into()]);
    names.try_for_each(|name| compare(9, Engine::on(&name)?))
}
