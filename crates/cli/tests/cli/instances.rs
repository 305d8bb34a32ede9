//! Goldilocks and the byte hashes in `commit`, `verify-opening`, `poly` and `bench`.

use hashmill::merkle::TreeInstance;
use hashmill::poseidon2::GoldilocksInstance;
use hashmill::{Engine, Layout, Matrix};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;

const P: u64 = 0xffff_ffff_0000_0001;
/// 4 rows of 2 columns.
const VALUES: [u64; 8] = [0, 1, P - 1, 1 << 63, (1 << 53) + 1, 1 << 32, 7, P - 2];

fn to_bytes(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn create_matrix(values: &[u64]) -> Vec<u8> {
    npy("<u8", false, &format!("({}, 2)", values.len() / 2), &to_bytes(values))
}

fn multiply(a: u64, b: u64) -> u64 {
    (u128::from(a) * u128::from(b) % u128::from(P)) as u64
}

fn add(a: u64, b: u64) -> u64 {
    ((u128::from(a) + u128::from(b)) % u128::from(P)) as u64
}

/// The standard output of `command` on `input`, and the type, the shape and the data of the file that it writes.
fn run_to_file(command: &str, input: &[u8]) -> (String, String, Vec<u64>, Vec<u8>) {
    let directory = folder_with(&[]);
    let stdout = finish(program(&format!("{command} -o out.npy")).current_dir(&directory), input).success();
    let bytes = std::fs::read(directory.path().join("out.npy")).unwrap();
    let file = npyz::NpyFile::new(&bytes[..]).unwrap();
    (stdout, file.dtype().descr(), file.shape().into(), bytes[128..].into())
}

fn verify(flags: &str, root: &str, opening: impl ToString) -> Run {
    let mut command = program(&format!("verify-opening --rows 4 --cols 2 {flags}"));
    finish(command.args(["--root", root]), opening.to_string().as_bytes())
}

#[test]
fn sha256_trees_equal_those_of_the_sha2_crate() {
    let montgomery_words = bytes_of(&[0, 1, 2013265920, 5, 6, 7, 8, 9]);
    for (flags, data) in
        [("goldilocks-sha256", to_bytes(&VALUES)), ("babybear-sha256 --montgomery", montgomery_words)]
    {
        let mut nodes = vec![[0; 32]; 4];
        nodes.extend(data.chunks(data.len() / 4).map(|row| <[u8; 32]>::from(Sha256::digest(row))));
        for slot in (1..4).rev() {
            nodes[slot] = Sha256::digest(nodes[2 * slot..][..2].as_flattened()).into();
        }
        let expected_root = const_hex::encode(nodes[1]) + "\n";
        let found = run_to_file(&format!("commit --cols 2 --instance {flags}"), &data);
        assert_eq!(found, (expected_root, "'|u1'".into(), vec![8, 32], nodes.concat()));
    }
}

#[test]
fn a_goldilocks_digest_is_four_canonical_values() {
    let matrix = Matrix::new(&VALUES[..], 4, 2, Layout::RowMajor).unwrap();
    let root = Engine::cpu_only().commit(GoldilocksInstance::WIDTH_12, &matrix).unwrap().root().to_u64s();
    let (stdout, dtype, shape, data) = run_to_file("commit --instance goldilocks12", &create_matrix(&VALUES));
    assert_eq!(stdout.trim(), root.map(|value| value.to_string()).join(" "));
    assert_eq!((dtype.as_str(), shape, &data[32..64]), ("'<u8'", vec![8, 4], &to_bytes(&root)[..]));
}

#[test]
fn every_listed_instance_commits_and_verifies() {
    let listed = run("algos --instances --json", "").success();
    assert_eq!(listed.lines().count(), TreeInstance::list_named().len());
    for entry in listed.lines().map(|line| line.parse::<Value>().unwrap()) {
        let (name, modulus) = (entry["name"].as_str().unwrap(), entry["modulus"].as_u64().unwrap());
        let (flags, matrix) = (format!("--instance {name}"), create_matrix(&[modulus - 1, 0, 1, 2]));
        let root = run(&format!("commit {flags} --blowup 2"), &matrix).success();
        let opening = run(&format!("commit {flags} --blowup 2 --open 3 --json"), &matrix).success();
        let mut opening: Value = opening.parse().unwrap();
        assert_eq!(verify(&flags, &root, &opening).success(), "ok\n", "{name}");
        assert_eq!(verify(&flags, &opening["root"].to_string(), &opening).success(), "ok\n", "{name}");
        opening["row"] = json!(2);
        assert_eq!(verify(&flags, &root, &opening).stdout, "mismatch\n", "{name}");
    }
}

#[test]
fn an_opening_has_exact_integers_or_decimal_strings() {
    let (flags, matrix) = ("--instance goldilocks8", create_matrix(&VALUES));
    let opening: Value = run(&format!("commit {flags} --open 1 --json"), &matrix).success().parse().unwrap();
    assert_eq!(opening["values"], json!([P - 1, 1u64 << 63]));
    let verify_value = |value: Value| {
        let mut changed = opening.clone();
        (changed["row"], changed["values"][0]) = (json!("1"), value);
        verify(flags, &opening["root"].to_string(), changed).stdout
    };
    assert_eq!(verify_value(json!((P - 1).to_string())), "ok\n");
    assert!(verify_value(json!((P - 1) as f64)).contains("may have rounded"));
    assert!(verify_value(json!(P)).contains(&format!("has {P}, which is outside the field")));
    assert!(verify_value(json!(-1)).contains("has -1, which is outside the field"));
    verify(flags, "1,2,3,4,5,6,7,8", &opening).fails_with("4 integers");
    verify("--instance goldilocks-blake3", "abcd", &opening).fails_with("64 hex digits");
}

#[test]
fn transforms_and_scans_equal_plain_arithmetic() {
    let run_poly = |command: &str, values: &[u64]| {
        let (stdout, dtype, _, data) =
            run_to_file(&format!("poly {command} --instance goldilocks8"), &create_matrix(values));
        assert_eq!(dtype, "'<u8'");
        (stdout, bytemuck::pod_collect_to_vec::<u8, u64>(&data))
    };
    // The polynomials a + bx and c + dx, which are also the elements a + cX and b + dX, where X^2 = 7.
    let input @ [a, c, b, d] = [P - 1, 1 << 63, 1 << 40, P - 5];
    let evaluate = |x| [add(a, multiply(b, x)), add(c, multiply(d, x))];
    let shift = (1 << 50) + 3;
    assert_eq!(
        run_poly(&format!("ntt --shift {shift}"), &input).1,
        [evaluate(shift), evaluate(P - shift)].concat()
    );
    let values = [evaluate(1), evaluate(P - 1)].concat();
    assert_eq!(run_poly("ntt --inverse", &values).1, input);
    assert_eq!(run_poly("lde --blowup 1", &values).1, [evaluate(7), evaluate(P - 7)].concat());

    assert_eq!(run_poly("prefix-sum", &input).1, [a, c, add(a, b), add(c, d)]);
    let product = [add(multiply(a, b), multiply(7, multiply(c, d))), add(multiply(a, d), multiply(c, b))];
    assert_eq!(run_poly("prefix-product", &input).1, [[a, c], product].concat());
    let [low, high] = evaluate(shift);
    assert_eq!(run_poly(&format!("divide --z {shift},0"), &input), (format!("{low} {high}\n"), vec![b, d]));
}

#[test]
fn bad_goldilocks_input_is_named() {
    let narrow_words = bytes_of(&(1..=32).collect::<Vec<_>>());
    let cases = [
        ("", npy("<u4", false, "(16, 2)", &narrow_words), "it holds uint32, but Goldilocks needs 64-bit"),
        ("--cols 2 --dtype int16", narrow_words.clone(), "it holds int16"),
        ("--cols 2", narrow_words, "may be 32-bit numbers"),
        ("", create_matrix(&[1, 2, 3, P]), "row 1, column 1: 18446744069414584321 is outside the field"),
        ("", npy("<i8", false, "(1, 2)", &to_bytes(&[1, -5i64 as u64])), "row 0, column 1: -5 is outside"),
        ("--montgomery", create_matrix(&VALUES), "drop --montgomery"),
    ];
    for (flags, input, cause) in cases {
        for command in ["commit", "poly ntt -o -", "poly prefix-sum -o -"] {
            run(&format!("{command} --instance goldilocks-keccak {flags}"), &input).fails_with(cause);
        }
    }
    run("commit --instance babybear-blake3", create_matrix(&VALUES)).fails_with("row 1, column 0");
    run("poly ntt -o - --shift 4294967297", create_matrix(&[1, 2])).fails_with("the shift is outside");
    run("poly divide -o - --z 1,2,3,4 --instance goldilocks8", "").fails_with("2 integers");
}

#[test]
fn bench_runs_each_kind_of_case_at_any_size() {
    let cases = "goldilocks/ntt/4x3 goldilocks/lde/4x3/blowup8 goldilocks/lde/4x3/commit goldilocks/poly/divide/5 \
                 goldilocks/poseidon2-8/rows/3x9 goldilocks/poseidon2-12/tree/3 bytes/blake3/rows/3 \
                 bytes/sha256/fold/3 bytes/keccak/commit/3x5 integer/poseidon2/risc0/tree/3";
    let output = run(&format!("bench {cases} --device cpu --json"), "").success();
    let names = output.lines().map(|line| line.parse::<Value>().unwrap()["case"].clone());
    assert!(names.eq(cases.split_whitespace()), "{output}");
    run("bench integer/ntt/4x3 --device cpu", "").fails_with("no case starts with");
}
