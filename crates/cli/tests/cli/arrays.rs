//! The forms in which arrays are saved.

use crate::commit::{ROOT, cells};
use crate::support::*;

const STORED: &[u8] = include_bytes!("../files/trace.npz");
const COMPRESSED: &[u8] = include_bytes!("../files/trace-compressed.npz");

fn wide(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|&value| u64::from(value).to_le_bytes()).collect()
}

fn root_of(shape: &str, values: &[u32]) -> String {
    run("commit", npy("<u4", false, shape, &bytes_of(values))).success()
}

#[test]
fn what_numpy_loads_gives_the_same_root() {
    let files = [
        npy("<u4", false, "(32L, 7L)", &bytes_of(&cells())),
        npy("=i8", false, "(32, 7)", &wide(&cells())),
        npy("i8", false, "(32, 7)", &wide(&cells())),
        STORED.into(),
        COMPRESSED.into(),
    ];
    for file in files {
        assert_eq!(run("commit", file).success(), ROOT);
    }
    assert_eq!(
        run("commit", npy("|b1", false, "(2, 2)", &[1, 0, 1, 1])).success(),
        root_of("(2, 2)", &[1, 0, 1, 1])
    );
}

#[test]
fn a_flat_array_is_one_column_unless_it_is_folded() {
    assert_eq!(root_of("(4,)", &[5, 6, 7, 8]), root_of("(4, 1)", &[5, 6, 7, 8]));
    let flat = npy("<u4", false, "(224,)", &bytes_of(&cells()));
    assert_eq!(run("commit --cols 7", &flat).success(), ROOT);
    run("commit --cols 5", &flat).fails_with("224 values are not whole rows of 5");
    run("poly prefix-sum -o -", &flat).fails_with("give --cols 4");
}

#[test]
fn an_archive_must_hold_one_intact_array() {
    run("commit", include_bytes!("../files/two.npz")).fails_with("holds 2 arrays");
    run("commit --cols 1", &STORED[..600]).fails_with("truncated or damaged");
    let mut flipped = STORED.to_vec();
    flipped[600] ^= 1;
    run("commit", flipped).fails_with("truncated or damaged");
}

#[test]
fn a_dump_of_64_bit_integers_needs_its_type() {
    let late: Vec<u32> = (0..1 << 17).map(|index| u32::from(index > 70_000)).collect();
    let swapped = [1u64, 2, 3, 4].map(u64::to_be_bytes).concat();
    for dump in [wide(&[1, 2, 3, 4]), wide(&late), wide(&[0; 8]), swapped.clone()] {
        run("commit --cols 4", dump).fails_with("--dtype");
    }
    assert_eq!(run("commit --cols 7 --dtype int64", wide(&cells())).success(), ROOT);
    assert_eq!(run("commit --cols 4 --dtype >i8", swapped).success(), root_of("(1, 4)", &[1, 2, 3, 4]));
    assert_eq!(
        run("commit --cols 2 --dtype uint32", wide(&[1, 2])).success(),
        root_of("(2, 2)", &[1, 0, 2, 0])
    );
    run("commit --cols 2 --dtype float64", "").fails_with("integer types");
}
