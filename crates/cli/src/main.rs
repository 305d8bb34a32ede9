//! The `hashmill` program: flags, files, progress and reports around the library.

mod address_space;
mod algos;
mod allocator;
mod array;
mod audit;
mod bench;
mod commit;
mod devices;
mod digest;
mod flags;
mod hash;
mod input;
mod instance;
mod mine;
mod outcome;
mod output;
mod output_file;
mod password;
mod pepper;
mod poly;
mod remedy;
mod reply;
mod search;
mod signals;
mod stdout_check;
mod stream;
mod tune;
mod verify_opening;

use std::io::{self, Write};
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use hashmill_records::Task;

use crate::flags::Common;
use crate::outcome::Outcome;
use crate::output::printable;

/// NTTs, Merkle trees and memory-hard hashes on CUDA, OpenCL and CPU SIMD.
#[derive(Parser)]
#[command(
    name = "hashmill",
    version,
    after_help = "Examples:
  hashmill devices
  hashmill commit trace.npy
  hashmill verify shares.jsonl --device cuda:0

Exit status: 0 success, 1 a negative answer (a mismatch, no hit), 2 an error."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Options of every command")]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices, and say why a back end is missing
    Devices,
    Algos(algos::Algos),
    Commit(commit::Commit),
    VerifyOpening(verify_opening::VerifyOpening),
    /// Print the hash of each item
    #[command(after_help = r#"An item is a line of hex, a JSON object, or a table's row. Examples:
  hashmill hash -a cn/0 blobs.txt
  echo '{"algo":"argon2id","input":"00","salt":"0011223344556677","m":64,"t":3,"p":1}' | hashmill hash"#)]
    Hash(hash::Items),
    /// Print ok, mismatch or low-difficulty for each item
    #[command(after_help = r#"An item is a JSON object, or a table's row with the same names. Examples:
  hashmill verify users.csv --column phc=password_hash
  {"algo":"cn/r","height":1806260,"input":"HEX","hash":"HEX","difficulty":10000}
  {"phc":"$argon2id$v=19$m=65536,t=3,p=4$SALT$TAG","password":"correct horse"}"#)]
    Verify(hash::Items),
    Password(password::Password),
    Audit(audit::Audit),
    Search(search::Search),
    Tune(tune::Tune),
    Poly(poly::Poly),
    Bench(bench::Bench),
    Mine(Box<mine::Mine>),
    /// Print a script that completes commands and flags in a shell
    #[command(
        after_help = "Example:\n  hashmill completions bash > ~/.local/share/bash-completion/completions/hashmill"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn run(Arguments { command, common }: Arguments) -> anyhow::Result<Outcome> {
    stdout_check::ensure_writable()?;
    // `mine` starts a log of its own, which never waits for its reader.
    if !matches!(command, Command::Mine(_)) {
        common.start(io::stderr);
    }
    match command {
        Command::Devices => devices::run(&common),
        Command::Commit(commit) => commit.run(&common),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "hashmill", &mut script);
            Ok(io::stdout().write_all(&script).map(|()| Outcome::Success)?)
        }
        Command::Algos(algos) => algos.run(&common),
        Command::Hash(items) => items.run(Task::Hash, &common),
        Command::Verify(items) => items.run(Task::Verify, &common),
        Command::Password(password) => password.run(&common),
        Command::Audit(audit) => audit.run(&common),
        Command::VerifyOpening(openings) => openings.run(&common),
        Command::Search(search) => search.run(&common),
        Command::Tune(tune) => tune.run(&common),
        Command::Poly(poly) => poly.run(&common),
        Command::Bench(bench) => {
            // The cases make their data on rayon's global pool.
            rayon::ThreadPoolBuilder::new().num_threads(common.thread_count()).build_global()?;
            bench.run(&common)
        }
        Command::Mine(mine) => mine.run(&common),
    }
}

/// Whether `error` only says that the reader of standard output has gone, as `head` does. Errors of
/// other files come with their names.
fn is_closed_output(error: &anyhow::Error) -> bool {
    let is_broken_pipe = |cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe;
    error.chain().len() == 1 && error.downcast_ref().is_some_and(is_broken_pipe)
}

/// A usage error quotes the arguments, so it is made again from ones that cannot steer a terminal.
fn parse_arguments() -> Arguments {
    Arguments::try_parse().unwrap_or_else(|error| {
        let shown = std::env::args_os().map(|argument| printable(&argument.to_string_lossy()));
        let error = Arguments::try_parse_from(shown).err().unwrap_or(error);
        // `clap::Error::exit` gives status 0 for help that could not be written.
        let is_written = error.print().is_ok() && stdout_check::ensure_writable().is_ok();
        std::process::exit(if is_written { error.exit_code() } else { Outcome::Failure as i32 })
    })
}

fn main() -> ExitCode {
    signals::report_lack_of_memory();
    let arguments = parse_arguments();
    // A panic has printed its own cause, such as a thread that the system would not start.
    let ended = std::panic::catch_unwind(AssertUnwindSafe(|| run(arguments)));
    let outcome = match ended.unwrap_or_else(|_| Err(anyhow::anyhow!("the command cannot go on"))) {
        Ok(outcome) => outcome,
        Err(error) if is_closed_output(&error) => Outcome::Failure,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {}", printable(&format!("{error:#}")));
            Outcome::Failure
        }
    };
    ExitCode::from(outcome as u8)
}
