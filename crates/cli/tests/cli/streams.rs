//! Long streams of records: their order, their memory, and how they end.

use std::io::{BufRead, BufReader, Read, Write};

use serde_json::{Value, json};

use crate::items::BASTION;
use crate::support::*;

/// A line with a share of the quickest algorithm.
fn share() -> String {
    let vector: Value = BASTION.lines().next().unwrap().parse().unwrap();
    format!("{}\n", json!({ "algo": "bastion", "input": vector["input"], "hash": vector["hash"] }))
}

#[test]
fn answers_keep_their_order_across_batches() {
    let (good, mut wrong) = (share(), share().parse::<Value>().unwrap());
    wrong["hash"] = json!("00".repeat(32));
    let (lines, answers) = ([&good, "z\n", &format!("{wrong}\n")], ["ok", "error", "mismatch"]);
    let kinds = || (0..60_000).map(|index: usize| index.count_ones() as usize % 3);
    let ran = run("verify --device cpu", kinds().map(|kind| lines[kind]).collect::<String>());
    let expected = |(line, kind): (u32, usize)| (answers[kind], (kind == 1).then(|| format!(" line {line}")));
    let found = ran
        .stdout
        .lines()
        .map(|line| (line.split(':').next().unwrap(), line.split(':').nth(1).map(String::from)));
    assert!(ran.status == 2 && found.eq((1..).zip(kinds()).map(expected)));
}

#[test]
fn a_closed_pipe_fails_the_run_while_the_input_stays_open() {
    let mut child = program("verify --device cpu").spawn().unwrap();
    let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    stdin.write_all(share().as_bytes()).unwrap();
    stdout.read_exact(&mut [0; 3]).unwrap();
    drop(stdout);
    // Another test's child may hold a copy of the pipe for a moment, so one more share may not be enough.
    while child.try_wait().unwrap().is_none() && stdin.write_all(share().as_bytes()).is_ok() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(2), &[][..]));
}

#[test]
fn a_file_that_changes_while_it_is_read_is_an_error() {
    let folder = folder_with(&[("in", "z\n".repeat(300_000).as_bytes())]);
    let mut child = program("hash in --threads 1").current_dir(&folder).spawn().unwrap();
    // The program cannot read far ahead of what is taken from its output.
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    std::fs::write(folder.path().join("in"), "z\n").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "error: in changed while it was being read\n");
}

#[test]
fn a_million_bad_lines_take_little_memory() {
    const COUNT: usize = 1_000_000;
    let mut child = program("hash --threads 2").spawn().unwrap();
    let (mut stdin, answers) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let writer = std::thread::spawn(move || stdin.write_all(&b"z\n".repeat(COUNT)).map(|()| stdin));
    assert!(answers.lines().nth(COUNT - 1).unwrap().unwrap().starts_with("error: line 1000000: "));
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let peak_kib: u64 =
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    drop(writer.join().unwrap());
    assert!(child.wait().unwrap().code() == Some(2) && peak_kib < 80 << 10, "{peak_kib} KiB");
}

#[test]
fn a_small_address_space_makes_it_run_narrower() {
    let count = 13_000_000 / share().len();
    let folder = folder_with(&[("in", share().repeat(count).as_bytes())]);
    for kib in [200_000, 80_000] {
        let ran = shell(&format!("ulimit -v {kib}; hashmill verify in"), &folder);
        assert!(ran.success() == "ok\n".repeat(count));
    }
}

#[test]
fn without_threads_it_runs_on_its_own() {
    // No system can give a thread a stack of this size.
    let mut command = program("verify --device cpu");
    command.env("RUST_MIN_STACK", (1u64 << 60).to_string());
    assert_eq!(finish(&mut command, share().repeat(2000).as_bytes()).success(), "ok\n".repeat(2000));
}

#[test]
fn a_failed_allocation_is_an_error() {
    let script = "ulimit -v 200000; tr '\\0' 0 </dev/zero | hashmill hash -a cn/0 --max-line 1GiB";
    shell(script, ".").fails_with("error: out of memory");
}
