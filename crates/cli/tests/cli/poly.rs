//! `hashmill poly`.

use crate::support::{bytes_of, integers, npy, run};

const P: u32 = 2_013_265_921;

/// What the command prints, and the shape and values of the file that it writes.
fn poly(arguments: &str, input: &[u8]) -> (String, Vec<u64>, Vec<u32>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    let printed = run(&format!("poly {arguments} -o {}", path.display()), input).success();
    let file = npyz::NpyFile::new(std::fs::File::open(path).unwrap()).unwrap();
    (printed, file.shape().to_vec(), file.into_vec().unwrap())
}

#[test]
fn scans_follow_the_instance_in_either_order_of_cells() {
    let (rows, columns) = ([0, 1, 0, 0, 0, 0, 0, 2], [0, 0, 1, 0, 0, 0, 0, 2]);
    for input in
        [npy("<u4", false, "(2, 4)", &bytes_of(&rows)), npy("<u4", true, "(2, 4)", &bytes_of(&columns))]
    {
        assert_eq!(poly("prefix-sum", &input), (String::new(), vec![2, 4], vec![0, 1, 0, 0, 0, 1, 0, 2]));
        for (instance, twice_x4) in [("risc0", P - 22), ("babybear24", 22), ("koalabear16", 6)] {
            assert_eq!(
                poly(&format!("prefix-product --instance {instance}"), &input).2[4..],
                [twice_x4, 0, 0, 0]
            );
        }
    }
}

#[test]
fn division_writes_the_quotient_and_prints_the_remainder() {
    let input = bytes_of(&[2, 0, 0, 0, 6, 0, 0, 1, 24, 0, 0, 0]);
    let (remainder, shape, quotient) = poly("divide --cols 4 --z 10,0,0,0", &input);
    assert_eq!((integers(&remainder), shape), (vec![2462, 0, 0, 10], vec![2, 4]));
    assert_eq!(quotient, [246, 0, 0, 1, 24, 0, 0, 0]);
    let one = (1u64 << 32) % u64::from(P);
    let at_one = poly(&format!("divide --cols 4 --montgomery --json --z {one},0,0,0"), &input).0;
    assert_eq!(at_one.trim(), r#"{"remainder":[32,0,0,1]}"#);
    for (len, remainder) in [(0, "0 0 0 0\n"), (16, "2 0 0 0\n")] {
        assert_eq!(
            poly("divide --cols 4 --z 0,0,0,0", &input[..len]),
            (remainder.into(), vec![0, 4], vec![])
        );
    }
}

#[test]
fn bad_input_is_named() {
    let input = bytes_of(&[1, 2, 3, 4, 5, 6, P, 8]);
    run("poly prefix-sum --cols 4 -o -", &input).fails_with("row 1, column 2");
    run("poly prefix-sum --cols 2 -o -", &input).fails_with("must be 4, not 2");
    run("poly divide --cols 4 --z 1,2,3 -o -", &input).fails_with("4 integers");
    run("poly divide --cols 4 --z 1,2,3,4 -o -", &input).fails_with("give -o a file");
    run(&format!("poly divide --cols 4 --z 1,2,3,{P} -o unwritten.npy"), &input)
        .fails_with(&format!("--z has {P}, which is outside"));
}
