//! `hashmill-miden`: proves Miden programs and transactions on a GPU.
#![allow(clippy::print_stdout, clippy::print_stderr, reason = "it is the program")]

mod bench;
#[cfg(feature = "mock-chain")]
mod mock_chain;
mod program;
mod prove;
#[cfg(feature = "server")]
mod serve;
mod workloads;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};
use hashmill_miden::{Engine, HashFunction};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Trace building allocates large matrices for each proof, and this allocator keeps their pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Proves Miden programs and transactions on a GPU.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// auto, cpu for Miden's own prover, or a list such as cuda:0,opencl:0 [default: HASHMILL_DEVICE, or auto]
    #[arg(long, short, global = true)]
    device: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Proves a program, and writes the files that `miden-vm verify` reads
    Prove(prove::Arguments),
    /// Serves Miden's remote prover protocol for transactions
    #[cfg(feature = "server")]
    Serve(serve::Arguments),
    /// Times whole proofs beside Miden's own prover
    Bench(bench::Arguments),
}

/// A hash that a GPU can compute.
#[derive(Clone, Copy, ValueEnum)]
enum Hash {
    Poseidon2,
    #[value(alias = "blake3-256")]
    Blake3,
    Keccak,
}

impl From<Hash> for HashFunction {
    fn from(hash: Hash) -> Self {
        match hash {
            Hash::Poseidon2 => Self::Poseidon2,
            Hash::Blake3 => Self::Blake3_256,
            Hash::Keccak => Self::Keccak,
        }
    }
}

/// Logs hashmill's warnings, and this crate's events from `level` on. Miden's own events may quote a witness.
fn start_logging(level: Level) {
    let filter = Targets::new().with_target("hashmill", Level::WARN).with_target("hashmill_miden", level);
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
        .with(filter)
        .init();
}

fn run_command(Arguments { command, device }: Arguments) -> Result<()> {
    let create_engine = || device.map_or_else(|| Engine::global().cloned(), |devices| Engine::on(&devices));
    match command {
        Command::Prove(arguments) => prove::run_command(&create_engine()?, &arguments),
        #[cfg(feature = "server")]
        Command::Serve(arguments) => serve::run_command(create_engine, &arguments),
        Command::Bench(arguments) => bench::run_command(&create_engine()?, &arguments),
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    start_logging(if matches!(arguments.command, Command::Prove(_) | Command::Bench(_)) {
        Level::WARN
    } else {
        Level::INFO
    });
    run_command(arguments).map_or_else(
        |error| {
            eprintln!("hashmill-miden: {error:#}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}
