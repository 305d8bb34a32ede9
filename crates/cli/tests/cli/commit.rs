//! `commit`, `devices` and `bench`.

use hashmill::Field;
use hashmill::device::testing;
use hashmill::poseidon2::{Digest, Instance, Opening};
use serde_json::Value;

use crate::support::*;

/// The README's sample: 32 rows of 7 columns.
pub const SAMPLE: &[u8] = include_bytes!("../../../../samples/trace.npy");
/// What risc0-zkp 3.0.6 gives for it.
pub const ROOT: &str = "879073879 52482018 1975503240 1539366874 107891877 916225242 284115091 1599309698\n";

pub fn cells() -> Vec<u32> {
    SAMPLE[128..].as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect()
}

/// The usable GPUs and OpenCL devices as the program numbers them. The OpenCL loader may give this process others.
fn list_devices() -> Vec<String> {
    // This also reports the missing back ends.
    let is_any_expected = !testing::devices().is_empty();
    let listed = run("devices --json", "").stdout;
    let devices = listed.lines().skip(1).map(|line| line.parse::<Value>().unwrap());
    let names = devices
        .filter(|device| device["unusable"].is_null())
        .map(|device| device["id"].as_str().unwrap().to_owned());
    let selected: Vec<String> = names.filter(|name| testing::is_selected(name)).collect();
    assert!(!is_any_expected || !selected.is_empty(), "the program lists no device: {listed}");
    selected
}

#[test]
fn one_program_gives_the_root_on_every_device() {
    for device in ["auto", "all", "cpu", "CPU:scalar"].map(String::from).into_iter().chain(list_devices()) {
        assert_eq!(run(&format!("commit --device {device}"), SAMPLE).success(), ROOT);
    }
}

#[test]
fn every_way_of_saving_a_matrix_gives_the_same_root() {
    let cells = cells();
    let transposed: Vec<u32> = (0..cells.len()).map(|index| cells[index % 32 * 7 + index / 32]).collect();
    let wide: Vec<u8> = transposed.iter().flat_map(|&value| i64::from(value).to_be_bytes()).collect();
    assert_eq!(run("commit -", npy(">i8", true, "(32, 7)", &wide)).success(), ROOT);
    assert_eq!(run("commit --cols 7", bytes_of(&cells)).success(), ROOT);
    assert_eq!(run("commit --cols 7 --column-major", bytes_of(&transposed)).success(), ROOT);
    let words = |values: Vec<u32>| {
        values.into_iter().map(|value| Field::BABY_BEAR.to_montgomery(value)).collect::<Vec<_>>()
    };
    assert_eq!(
        integers(&run("commit --cols 7 --montgomery", bytes_of(&words(cells))).success()),
        words(integers(ROOT))
    );
}

#[test]
fn an_opening_verifies_and_the_tree_is_saved() {
    let (folder, field) = (tempfile::tempdir().unwrap(), Field::BABY_BEAR);
    std::fs::write(folder.path().join("in.npy"), SAMPLE).unwrap();
    let printed = finish(program("commit in.npy --open 17 -o tree.npy").current_dir(&folder), b"").success();
    let lines: Vec<Vec<u32>> = printed.lines().map(integers).collect();
    let digest = |line: &Vec<u32>| Digest::from_canonical(line[..].try_into().unwrap(), field);
    let opening = Opening { row: 17, path: lines[2..].iter().map(digest).collect() };
    assert_eq!(opening.verify(Instance::Risc0, digest(&integers(ROOT)), 32, 7, &lines[1]), Ok(()));

    let json: Value = serde_json::from_str(&run("commit --open 17 --json", SAMPLE).success()).unwrap();
    assert_eq!(
        json,
        serde_json::json!({ "root": lines[0], "row": 17, "values": lines[1], "path": lines[2..] })
    );

    let saved = std::fs::read(folder.path().join("tree.npy")).unwrap();
    let file = npyz::NpyFile::new(&saved[..]).unwrap();
    assert_eq!((file.shape(), file.dtype().descr().as_str()), (&[64, 8][..], "'<u4'"));
    let nodes: Vec<u32> = file.into_vec().unwrap();
    assert_eq!([&nodes[..8], &nodes[8..16], &nodes[8 * 48..][..8]], [&[0; 8], &lines[0][..], &lines[2]]);
}

#[test]
fn several_rows_are_opened_at_once() {
    let open = |flags: &str| run(&format!("commit {flags}"), SAMPLE).success();
    assert_eq!(open("--open 9 --open 2 --json"), open("--open 9 --json") + &open("--open 2 --json"));
    assert_eq!(open("--open 9 --open 2"), open("--open 9") + &open("--open 2")[ROOT.len()..]);
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let mut outside = cells();
    outside[3 * 7 + 2] = 2013265921;
    let cases: [(&str, Vec<u8>, &str); 18] = [
        ("", SAMPLE[..500].into(), "truncated: shape (32, 7) needs 896 bytes, and it has 372"),
        ("", SAMPLE[..50].into(), "truncated: it ends inside its .npy header"),
        ("", [SAMPLE, b"more"].concat(), "4 more bytes follow"),
        ("", Vec::new(), "the file is empty"),
        ("", b"1,2\n3,4\n".into(), "not a .npy file"),
        ("", npy("<u4", false, "(1, 2, 2)", &[0; 16]), "two dimensions are needed"),
        ("", npy("<f8", false, "(1, 1)", &[0; 8]), "'<f8', not integers"),
        ("", npy("|u1", false, "(3, 1)", &[0; 3]), "power of two, not 3"),
        ("", npy("|i1", false, "(2, 1)", &[0, 0xfb]), "row 1, column 0: -5 is outside the field"),
        ("", npy("<u8", false, "(4294967296, 4294967296)", &[]), "truncated"),
        ("--cols 7", bytes_of(&outside), "row 3, column 2: 2013265921 is outside the field"),
        ("--cols 7", vec![0; 30], "30 bytes are not whole rows of 7"),
        ("--cols 7", SAMPLE.into(), "drop --cols"),
        ("--cols 2", b"a,b\n10,20\n30,40\n".into(), "this is text"),
        ("--cols 1", b"1 2 3 4\n5 6 7 8\n".into(), "this is text"),
        ("--cols 4", [&b"PK\x03\x04"[..], &[0; 6], b"PK\x05\x06", &[0; 18]].concat(), ".npz archive"),
        ("--open 32", SAMPLE.into(), "no row 32"),
        ("missing\u{1b}.npy", Vec::new(), "cannot read missing\\u001b.npy"),
    ];
    for (arguments, input, cause) in cases {
        run(&format!("commit {arguments}"), input).fails_with(cause);
    }
}

#[test]
fn a_named_device_that_is_missing_is_an_error() {
    run("commit --device cpu,cuda:99", SAMPLE).fails_with("CUDA");
    run("commit --device opencl:99", SAMPLE).fails_with("OpenCL");
    run("commit --device ffff:fe:1f.0", SAMPLE).fails_with("no device at PCI address ffff:fe:1f.0");
    run("commit --device gpu", SAMPLE).fails_with("unknown device \"gpu\"");
}

#[test]
fn the_environment_gives_the_default_device() {
    let run_with = |value: &str, arguments| finish(program(arguments).env("HASHMILL_DEVICE", value), SAMPLE);
    assert!(run_with("cpu:scalar", "bench ntt/2x1 --json").success().contains(r#""device":"cpu:scalar""#));
    run_with("gpu", "commit").fails_with(r#"HASHMILL_DEVICE is "gpu": unknown device"#);
    run_with("cuda:99", "commit").fails_with("HASHMILL_DEVICE");
    assert_eq!(run_with("gpu", "commit --device cpu").success(), ROOT);
    assert_eq!(run_with("", "commit").success(), ROOT);
}

#[test]
fn devices_and_bench_print_json_lines() {
    let lines = |arguments| -> Vec<Value> {
        run(arguments, "").stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let devices = lines("devices --json");
    assert!(devices[0]["id"] == "cpu" && devices.len() > usize::from(!testing::devices().is_empty()));
    assert!(devices.iter().all(|device| device["name"].is_string() && device["memory"].as_u64() > Some(0)));
    let timed = lines("bench poseidon2/risc0/commit/3x5 --device cpu:scalar --json").remove(0);
    assert!(
        timed["case"] == "poseidon2/risc0/commit/3x5"
            && timed["device"] == "cpu:scalar"
            && timed["unit"] == "ms"
    );
    assert!(timed["value"].is_f64());
    run("bench nothing --device cpu", "").fails_with("no case starts with");
}

#[test]
fn help_has_examples_and_shells_get_completions() {
    for command in
        ["", "commit", "hash", "verify", "password", "audit", "verify-opening", "search", "tune", "bench"]
    {
        assert!(run(&format!("{command} --help"), "").success().contains("Examples:"), "{command}");
    }
    assert!(run("completions bash", "").success().contains("--max-memory"));
}

#[test]
fn the_cache_may_be_shared_damaged_or_unwritable() {
    let Some(device) = testing::devices().first() else { return };
    let folder = tempfile::tempdir().unwrap();
    let commit = |cache: &std::path::Path| {
        assert_eq!(
            finish(set_cache(&mut program(&format!("commit --device {device}")), cache), SAMPLE).success(),
            ROOT
        );
    };
    std::thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(|| commit(folder.path())))));
    let entries: Vec<_> = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(entries.len(), 3);
    entries.iter().for_each(|entry| std::fs::write(entry, [7; 100]).unwrap());
    commit(folder.path());
    commit(&entries[0].join("below-a-file"));
}
