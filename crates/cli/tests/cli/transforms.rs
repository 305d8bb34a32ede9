//! `hashmill poly ntt`, `poly lde` and `commit --blowup`, against polynomials evaluated point by point.

use std::fs;

use serde_json::Value;

use crate::support::*;

/// An instance's field, as its prover defines it.
struct Prover {
    instance: &'static str,
    modulus: u64,
    /// A root of unity of order `2^two_adicity`.
    root: u64,
    two_adicity: u32,
    shift: u64,
}

const RISC0: Prover =
    Prover { instance: "risc0", modulus: 2_013_265_921, root: 137, two_adicity: 27, shift: 3 };
const PROVERS: [Prover; 3] = [
    RISC0,
    Prover { instance: "babybear24", root: 0x1a42_7a41, shift: 31, ..RISC0 },
    Prover { instance: "koalabear16", modulus: 2_130_706_433, root: 0x6ac4_9f88, two_adicity: 24, shift: 3 },
];

/// A matrix, as its columns.
type Columns = Vec<Vec<u64>>;

impl Prover {
    /// Three polynomials of 16 coefficients.
    fn polynomials(&self) -> Columns {
        let mut random = fastrand::Rng::with_seed(1);
        (0..3).map(|_| (0..16).map(|_| random.u64(..self.modulus)).collect()).collect()
    }

    /// The values of each polynomial on the coset of `count` points.
    fn values(&self, polynomials: &Columns, count: usize, shift: u64) -> Columns {
        let p = self.modulus;
        let root = (count.ilog2()..self.two_adicity).fold(self.root, |root, _| root * root % p);
        let points = std::iter::successors(Some(shift), |x| Some(x * root % p)).take(count);
        let horner = |terms: &[u64], x| terms.iter().rfold(0, |sum, term| (sum * x + term) % p);
        polynomials.iter().map(|terms| points.clone().map(|x| horner(terms, x)).collect()).collect()
    }

    fn montgomery(&self, matrix: &Columns) -> Columns {
        matrix
            .iter()
            .map(|column| column.iter().map(|value| (value << 32) % self.modulus).collect())
            .collect()
    }
}

fn bit_reversed(matrix: &Columns) -> Columns {
    let bits = matrix[0].len().ilog2();
    let reverse = |row: usize| row.reverse_bits() >> (usize::BITS - bits);
    matrix.iter().map(|column| (0..column.len()).map(|row| column[reverse(row)]).collect()).collect()
}

fn cells(matrix: &Columns, is_fortran: bool) -> Vec<u8> {
    let by_rows = (0..matrix[0].len()).flat_map(|row| matrix.iter().map(move |column| column[row]));
    let values = if is_fortran { matrix.concat() } else { by_rows.collect() };
    values.into_iter().flat_map(|value| (value as u32).to_le_bytes()).collect()
}

fn file(matrix: &Columns, is_fortran: bool) -> Vec<u8> {
    npy("<u4", is_fortran, &format!("({}, {})", matrix[0].len(), matrix.len()), &cells(matrix, is_fortran))
}

/// What the command prints, and the file that it writes.
fn written(arguments: &str, input: &[u8]) -> (String, Vec<u8>) {
    let folder = folder_with(&[]);
    let printed = finish(program(&format!("{arguments} -o out.npy")).current_dir(&folder), input).success();
    (printed, fs::read(folder.path().join("out.npy")).unwrap())
}

#[track_caller]
fn assert_writes(arguments: &str, input: &[u8], expected: Vec<u8>) {
    assert_eq!(written(&format!("poly {arguments}"), input), (String::new(), expected), "{arguments}");
}

#[test]
fn ntt_evaluates_and_interpolates_in_either_layout() {
    for (prover, is_fortran) in PROVERS.iter().flat_map(|prover| [(prover, false), (prover, true)]) {
        let polynomials = prover.polynomials();
        for (flag, shift) in [("", 1), ("--shift 7", 7)] {
            let [terms, values] = [&polynomials, &prover.values(&polynomials, 16, shift)]
                .map(|matrix| file(matrix, is_fortran));
            let command = format!("ntt --instance {} {flag}", prover.instance);
            assert_writes(&command, &terms, values.clone());
            assert_writes(&format!("{command} --inverse"), &values, terms);
        }
    }
}

#[test]
fn lde_gives_the_values_on_the_larger_coset_in_either_layout() {
    for (prover, is_fortran) in PROVERS.iter().flat_map(|prover| [(prover, false), (prover, true)]) {
        let values = |count, shift| prover.values(&prover.polynomials(), count, shift);
        for (flags, expected) in [
            ("", values(32, prover.shift)),
            ("--blowup 1 --shift 5", values(16, 5)),
            ("--blowup 8 --bit-reversed", bit_reversed(&values(128, prover.shift))),
        ] {
            let command = format!("lde --instance {} {flags}", prover.instance);
            assert_writes(&command, &file(&values(16, 1), is_fortran), file(&expected, is_fortran));
        }
    }
}

#[test]
fn raw_montgomery_words_stay_so_and_the_shift_is_canonical() {
    let values = |count, shift| RISC0.montgomery(&RISC0.values(&RISC0.polynomials(), count, shift));
    let command = "lde --cols 3 --column-major --montgomery --shift 5";
    assert_writes(command, &cells(&values(16, 1), true), file(&values(32, 5), true));
}

#[test]
fn a_flat_array_is_one_column_and_the_smallest_shapes_work() {
    let array = |shape, words: &[u32]| npy("<u4", false, shape, &bytes_of(words));
    let wide = npy(">i8", false, "(2,)", &[5i64, 2].map(i64::to_be_bytes).concat());
    assert_writes("ntt", &wide, array("(2,)", &[7, 3]));
    assert_writes("ntt", &array("(2, 1)", &[5, 2]), array("(2, 1)", &[7, 3]));
    assert_writes("lde --cols 2", &wide, array("(2, 2)", &[5, 2, 5, 2]));
    assert_writes("lde", &array("(4, 0)", &[]), array("(8, 0)", &[]));
}

#[test]
fn a_commit_with_a_blow_up_is_that_of_the_bit_reversed_extension() {
    for prover in &PROVERS {
        let values = |count, shift| prover.values(&prover.polynomials(), count, shift);
        for (flag, shift, encoding, is_fortran) in
            [("", prover.shift, "", false), ("--shift 5", 5, "--montgomery", true)]
        {
            let encode = |matrix| if encoding.is_empty() { matrix } else { prover.montgomery(&matrix) };
            let [trace, extension] = [values(16, 1), bit_reversed(&values(64, shift))]
                .map(|matrix| file(&encode(matrix), is_fortran));
            let flags = format!("--instance {} {encoding}", prover.instance);
            let command = format!("commit {flags} --open 63 --open 2 --json");
            let (openings, tree) = written(&format!("{command} --blowup 4 {flag}"), &trace);
            assert_eq!((openings.clone(), tree), written(&command, &extension), "{flags}");

            let first: Value = openings.lines().next().unwrap().parse().unwrap();
            let verify = format!("verify-opening {flags} --rows 64 --cols 3 --root {}", first["root"]);
            assert_eq!(run(&verify, &openings).success(), "ok\nok\n");
        }
    }
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let folder = folder_with(&[("in", &bytes_of(&[1, 2, 3, 4]))]);
    let run =
        |arguments: String, words: &[u32]| finish(program(&arguments).current_dir(&folder), &bytes_of(words));
    for command in ["poly ntt", "poly lde", "commit --blowup 2 --instance babybear16"] {
        let with = |flags: &str| format!("{command} --cols 1 -o out.npy {flags}");
        run(with(""), &[1, 2, 3]).fails_with("power of two");
        run(with(""), &[]).fails_with("power of two");
        run(with(""), &[1, 2_013_265_921]).fails_with("row 1, column 0");
        run(with("--shift 0"), &[1, 2]).fails_with("not zero");
        run(with("--shift 2013265921"), &[1, 2]).fails_with("the shift is outside the field");
        run(format!("{command} in --cols 1 -o in"), &[]).fails_with("is the input");
    }
    for command in ["poly lde", "commit"] {
        let with = |flags: &str| format!("{command} in --cols 1 -o out.npy {flags}");
        run(with("--blowup 0"), &[]).fails_with("power of two");
        run(with("--blowup 3"), &[]).fails_with("power of two");
        run(with(&format!("--blowup {}", 1 << 26)), &[]).fails_with("at most 2^27 rows");
        run(with(&format!("--blowup {} --instance koalabear16", 1 << 23)), &[])
            .fails_with("at most 2^24 rows");
        run(with(&format!("--blowup {}", 1u64 << 63)), &[]).fails_with("at most 2^27 rows");
    }
    run("commit in --cols 1 --shift 3".into(), &[]).fails_with("--blowup");
    run("commit in --cols 1 --blowup 2 --open 8 -o out.npy".into(), &[]).fails_with("row 8");
    assert!(!folder.path().join("out.npy").exists());
}
