//! The command `prove`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};
use atomic_write_file::AtomicWriteFile;
use hashmill_miden::{Engine, ExecutionError, ExecutionOptions, ExecutionWitness, Prover};
use miden_core_lib::CoreLibrary;
use miden_processor::{DefaultHost, FastProcessor};
use miden_vm::internal::InputFile;
use serde_json::json;

use crate::Hash;
use crate::program::{LoadedProgram, convert_report, read_inputs};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .masm source or a .masp package
    program: PathBuf,
    /// The file for the proof. The stack outputs go beside it, with the extension .outputs
    #[arg(long, short, value_name = "PROOF")]
    output: PathBuf,
    /// The inputs, in Miden's JSON [default: PROGRAM with the extension .inputs, if that exists]
    #[arg(long, short, value_name = "FILE")]
    input: Option<PathBuf>,
    /// The hash of the proof
    #[arg(long, default_value = "blake3")]
    hash: Hash,
    /// A .masp library that the program uses, other than the core library. May be repeated
    #[arg(long, short, value_name = "FILE")]
    library: Vec<PathBuf>,
    /// The kernel of a .masm program, as .masm or .masp
    #[arg(long, value_name = "FILE")]
    kernel: Option<PathBuf>,
    /// The most cycles that the program may run for
    #[arg(long, value_name = "COUNT", default_value_t = ExecutionOptions::MAX_CYCLES)]
    max_cycles: u32,
}

/// Miden's default options, with at most `max_cycles` cycles.
pub fn limit_cycles(max_cycles: u32) -> Result<ExecutionOptions> {
    let default = ExecutionOptions::default();
    ExecutionOptions::new(Some(max_cycles), default.expected_cycles(), default.core_trace_fragment_size())
        .context("--max-cycles")
}

fn execute_program(
    loaded: &LoadedProgram,
    inputs: &InputFile,
    options: ExecutionOptions,
) -> Result<ExecutionWitness> {
    let LoadedProgram { package, libraries, sources } = loaded;
    let program = package.try_into_program().map_err(convert_report)?;
    let mut host = DefaultHost::default().with_source_manager(sources.clone());
    host.load_library(&CoreLibrary::default())?;
    libraries.iter().try_for_each(|library| host.load_library(library.clone()))?;
    let stack = inputs.parse_stack_inputs().map_err(Error::msg)?;
    let advice = inputs.parse_advice_inputs_with_options(&options).map_err(Error::msg)?;
    let processor = FastProcessor::new_with_options(stack, advice, options)
        .map_err(ExecutionError::advice_error_no_context)?;
    // With debug information, an error points to its line of source.
    match package.debug_info()?.zip(package.entrypoint_source_node()) {
        Some((debug_info, entry)) => processor
            .execute_for_proving_with_package_debug_info_at_source_node_sync(
                &program,
                &debug_info,
                entry,
                &mut host,
            ),
        None => processor.execute_for_proving_sync(&program, &mut host),
    }
    .map_err(convert_report)
}

/// A file that replaces `path` once it is committed. It is an error if that would replace one of `sources`.
fn create_output(path: &Path, sources: &[&PathBuf]) -> Result<AtomicWriteFile> {
    let create = || {
        let is_source = sources.iter().any(|source| same_file::is_same_file(path, source).unwrap_or(false));
        ensure!(!is_source, "it is also an input of this command");
        let is_special = path.metadata().is_ok_and(|metadata| !metadata.is_file());
        ensure!(
            !is_special && !path.to_string_lossy().ends_with(std::path::is_separator),
            "it is not a regular file"
        );
        Ok(AtomicWriteFile::open(path)?)
    };
    create().with_context(|| format!("creating {}", path.display()))
}

pub fn run_command(engine: &Engine, arguments: &Arguments) -> Result<()> {
    let Arguments { program, output, input, hash, library, kernel, max_cycles } = arguments;
    let input = input.clone().or_else(|| Some(program.with_extension("inputs")).filter(|path| path.exists()));
    let loaded = LoadedProgram::load(program, library, kernel.as_deref())?;
    let inputs = input.as_deref().map(read_inputs).transpose()?.unwrap_or_default();

    let paths = [output.clone(), output.with_extension("outputs")];
    ensure!(
        paths[0] != paths[1],
        "the proof {} cannot have the extension of the stack outputs",
        output.display()
    );
    let sources: Vec<_> = [program].into_iter().chain(&input).chain(library).chain(kernel).collect();
    let mut files = [create_output(&paths[0], &sources)?, create_output(&paths[1], &sources)?];

    let witness = execute_program(&loaded, &inputs, limit_cycles(*max_cycles)?)?;
    let claim = witness.claim();
    let prover = Prover::new().with_hash_fn((*hash).into()).with_engine(engine);
    let (proof, report) =
        prover.prove_full_with_report(witness).map_err(|error| Error::msg(error.to_string()))?;
    let stack: Vec<String> = claim.stack_outputs().iter().map(ToString::to_string).collect();
    let contents = [proof.to_bytes(), format!("{:#}\n", json!({ "stack": stack })).into_bytes()];
    for ((file, bytes), path) in files.iter_mut().zip(contents).zip(&paths) {
        file.write_all(&bytes).with_context(|| format!("writing {}", path.display()))?;
    }
    for (file, path) in files.into_iter().zip(&paths) {
        file.commit().with_context(|| format!("writing {}", path.display()))?;
    }
    let (program_hash, stack) = (claim.program_root().to_hex(), stack.join(" "));
    let program_hash = program_hash.trim_start_matches("0x");
    Ok(writeln!(std::io::stdout(), "program hash: {program_hash}\nstack outputs: {stack}\n{report}")?)
}
