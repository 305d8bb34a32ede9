//! Proves a small statement with a `ProverSession` and no other library, and verifies the proof.
//!
//! `cargo run --release -p hashmill --example session [DEVICE]`
#![allow(clippy::print_stdout, reason = "an example shows its results")]

mod protocol;

use hashmill::merkle::ByteHash;
use hashmill::stark::{ExtensionField, FieldConfig, TreeConfig, Workload};
use hashmill::{Engine, Goldilocks};

use crate::protocol::{Statement, generate_trace};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let engine = Engine::on(&std::env::args().nth(1).unwrap_or("cuda:0".into()))?;
    let (config, rows) = (FieldConfig::new(ExtensionField::GOLDILOCKS_QUADRATIC), 1 << 12);
    let (trace, result) = generate_trace(Goldilocks, rows);
    let statement =
        Statement { config, trees: TreeConfig::new(ByteHash::Keccak.over(Goldilocks), 0), rows, result };

    let workload = Workload::new(vec![vec![(rows, 2)], vec![(rows, config.degree())]], 1);
    let bytes = workload.estimate_session_memory(config, &statement.trees);
    let proof = engine.prover(config).run(&workload, &statement.trees, |device| {
        device.run_session(bytes, |session| statement.prove(session, &trace))
    })?;
    let proof = proof.ok_or("this example has no prover for the CPU, so it needs a CUDA or OpenCL device")?;
    if !statement.verify(&proof)? {
        return Err("the proof is invalid".into());
    }
    println!("term {rows} of the sequence is {}, and the proof is valid", result.get_canonical());
    Ok(())
}
