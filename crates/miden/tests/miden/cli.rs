//! The commands `prove` and `bench`.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use hashmill::device::testing;
use hashmill_miden::{ExecutionClaim, ExecutionProof, StackInputs, StackOutputs};
use miden_core::serde::Serializable;
use miden_core::{Felt, Word};
use miden_verifier::{KernelDescriptor, ProgramInfo, Verifier};
use serde_json::Value;

const SAMPLE: &str = include_str!("../../programs/fibonacci.masm");

const PRECOMPILE_PROGRAM: &str = "use miden::core::crypto::hashes::keccak256 use miden::core::sys
    begin exec.keccak256::hash exec.sys::truncate_stack end";

type Encoder = fn(&str) -> Vec<u8>;

fn run_program(directory: &Path, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hashmill-miden"));
    command.current_dir(directory).env_remove("HASHMILL_DEVICE").args(arguments.split(' ')).output().unwrap()
}

fn read_stdout(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Verifies `a.proof` from what `miden-vm verify` would read, and returns the top of the stack.
fn verify_files(directory: &Path, stdout: &str, input: &[u32]) -> u64 {
    let hash = stdout.lines().find_map(|line| line.strip_prefix("program hash: ")).unwrap();
    let info = ProgramInfo::new(Word::try_from(format!("0x{hash}")).unwrap(), KernelDescriptor::default());
    let outputs: Value = serde_json::from_slice(&fs::read(directory.join("a.outputs")).unwrap()).unwrap();
    let parse = |value: &Value| Felt::new_unchecked(value.as_str().unwrap().parse().unwrap());
    let outputs: Vec<Felt> = outputs["stack"].as_array().unwrap().iter().map(parse).collect();
    let inputs = StackInputs::new(&Vec::from_iter(input.iter().map(|&value| Felt::from(value)))).unwrap();
    let claim = ExecutionClaim::from_program_info(info, inputs, StackOutputs::new(&outputs).unwrap());
    let proof = ExecutionProof::read_from_bytes(&fs::read(directory.join("a.proof")).unwrap()).unwrap();
    assert!(Verifier::new().verify(&claim, &proof).unwrap().is_complete());
    outputs[0].as_canonical_u64()
}

#[test]
fn proves_sample_in_each_encoding() {
    let encode_utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let encoders: [Encoder; 3] =
        [|text| text.into(), |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(), encode_utf16];
    for (device, encode) in
        testing::devices().iter().flat_map(|device| encoders.map(|encode| (device, encode)))
    {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("a.masm"), encode(SAMPLE)).unwrap();
        fs::write(directory.path().join("a.inputs"), encode("{\"operand_stack\": [\"10\"]}\n")).unwrap();
        let stdout =
            read_stdout(run_program(directory.path(), &format!("prove a.masm -o a.proof --device {device}")));
        assert!(stdout.contains(&format!("proved on {device}")), "{stdout}");
        assert_eq!(verify_files(directory.path(), &stdout, &[10]), 55);
    }
}

#[test]
fn proves_package_with_upstream() {
    let directory = tempfile::tempdir().unwrap();
    let package =
        miden_assembly::Assembler::default().assemble_program("program", "begin add.7 end").unwrap();
    fs::write(directory.path().join("a.masp"), package.to_bytes()).unwrap();
    let stdout = read_stdout(run_program(directory.path(), "prove a.masp -o a.proof --device cpu"));
    assert!(stdout.contains("by Miden's prover"), "{stdout}");
    assert_eq!(verify_files(directory.path(), &stdout, &[]), 7);
}

#[test]
fn precompile_proof_needs_the_cpu() {
    let directory = tempfile::tempdir().unwrap();

    fs::write(directory.path().join("a.masm"), PRECOMPILE_PROGRAM).unwrap();
    for device in testing::devices() {
        let output = run_program(directory.path(), &format!("prove a.masm -o a.proof --device {device}"));
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(message.contains(&format!("a precompile proof cannot run on {device}")), "{message}");
    }
}

#[test]
#[ignore = "Miden's precompile prover takes minutes unless it is optimised"]
fn precompile_proof_joins_device_proof() {
    let directory = tempfile::tempdir().unwrap();

    fs::write(directory.path().join("a.masm"), PRECOMPILE_PROGRAM).unwrap();
    for device in testing::devices() {
        let arguments = format!("prove a.masm -o a.proof --device {device},cpu");
        let stdout = read_stdout(run_program(directory.path(), &arguments));
        assert!(stdout.contains(&format!("proved on {device}")), "{stdout}");
        assert_ne!(verify_files(directory.path(), &stdout, &[]), 0);
    }
}

#[test]
fn error_names_its_cause_and_changes_no_file() {
    let directory = tempfile::tempdir().unwrap();
    let files = [
        ("a.masm", "begin add end"),
        ("a.proof", "an earlier proof"),
        ("fails.masm", "begin\n    push.2 assert.err=\"two is not one\"\nend"),
        ("loops.masm", "begin push.1 while.true push.1 end end"),
        ("typo.masm", "begin pusj.1 end"),
        ("bad.masp", "text"),
        ("bad.json", "{\"operand_stack\": [1,"),
        ("large.json", "{\"operand_stack\": [\"18446744069414584321\"]}"),
    ];
    files.iter().for_each(|(name, text)| fs::write(directory.path().join(name), text).unwrap());
    for (arguments, expected) in [
        ("fails.masm -o a.proof", "two is not one"),
        ("loops.masm -o a.proof --max-cycles 1000", "1000"),
        ("typo.masm -o a.proof", "pusj"),
        ("missing.masm -o a.proof", "reading the program missing.masm"),
        ("bad.masp -o a.proof", "reading the package bad.masp"),
        ("bad.json -o a.proof", "must end in .masm"),
        ("a.masm -o a.proof --input bad.json", "reading the inputs bad.json"),
        ("a.masm -o a.proof --input large.json", "18446744069414584321"),
        ("a.masm -o a.masm", "also an input"),
        ("a.masm -o a.outputs", "the extension of the stack outputs"),
        ("a.masm -o new/", "not a regular file"),
        ("a.masm -o a.proof --device cuda:99", "cuda"),
    ] {
        let output = run_program(directory.path(), &format!("prove {arguments}"));
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(2) && message.to_lowercase().contains(expected),
            "{arguments}: {message}"
        );
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), files.len(), "{arguments}");
        assert!(
            files
                .iter()
                .all(|(name, text)| fs::read_to_string(directory.path().join(name)).unwrap() == *text)
        );
    }
}

#[test]
fn bench_prints_json_lines() {
    for device in testing::devices() {
        let arguments = format!("bench miden/loop/10 --json --no-upstream --hash blake3 --device {device}");
        let stdout = read_stdout(run_program(Path::new("."), &arguments));
        let line: Value = serde_json::from_str(stdout.lines().next().unwrap()).unwrap();
        assert_eq!(
            [&line["case"], &line["device"], &line["unit"]],
            ["miden/loop/10", &device.to_string(), "ms"]
        );
    }
}
