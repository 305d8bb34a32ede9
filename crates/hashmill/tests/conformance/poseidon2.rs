//! Poseidon2 through the engine, against test vectors and the reference implementation of RISC Zero's hash.

use std::sync::LazyLock;

use hashmill::device::{Doubles, testing};
use hashmill::poseidon2::{Digest, Instance};
use hashmill::{Cells, Encoding, Engine, Error, Field, IntegerType, Layout, Matrix, ShapeError};
use p3_baby_bear::BabyBear;
use p3_field::PrimeField32;

use crate::risc0;
use crate::support::{backend_names, engine_with, field_words, json_lines, numbers};

pub const RISC0: Instance = Instance::Risc0;
pub const P: u32 = Field::BABY_BEAR.modulus();
pub const COUNTS: [usize; 7] = [0, 1, 255, 256, 257, 300, 1000];
pub const LAYOUTS: [Layout; 2] = [Layout::RowMajor, Layout::ColumnMajor];

/// An engine for each back end, and for each arithmetic on a device.
pub static ENGINES: LazyLock<Vec<(String, Engine)>> = LazyLock::new(|| {
    let mut engines = Vec::new();
    for name in backend_names() {
        let engine = engine_with(&name, |options| options.settings = "fp64=0".parse().unwrap());
        match engine.devices().pop().map(|device| device.properties().doubles) {
            None => {}
            Some(Doubles::Missing) => testing::skipped(&format!("the FP64 arithmetic on {name}")),
            Some(_) => {
                let engine = engine_with(&name, |options| options.settings = "fp64=1".parse().unwrap());
                engines.push((format!("{name} with FP64"), engine));
            }
        }
        engines.push((name, engine));
    }
    engines
});

pub fn montgomery<'a>(
    cells: impl Into<Cells<'a>>,
    rows: usize,
    columns: usize,
    layout: Layout,
) -> Matrix<'a> {
    Matrix::new(cells, rows, columns, layout).unwrap().encoded(Encoding::Montgomery)
}

pub fn digests(words: &[u32]) -> Vec<Digest> {
    bytemuck::pod_collect_to_vec(words)
}

fn words_of(values: &[u32]) -> Vec<u32> {
    values.iter().map(|&value| RISC0.field().to_montgomery(value)).collect()
}

/// The reference digest of each row of a host matrix.
pub fn peer_rows(matrix: &Matrix<'_>) -> Vec<Digest> {
    let element =
        if matrix.encoding() == Encoding::Canonical { BabyBear::new } else { risc0::from_montgomery };
    let row = |row| matrix.row(row).unwrap().into_iter().map(element).collect::<Vec<_>>();
    (0..matrix.rows()).map(|index| Digest(risc0::hash(&row(index)))).collect()
}

pub fn peer_fold(children: &[Digest]) -> Vec<Digest> {
    let pairs: &[[u32; 16]] = bytemuck::cast_slice(children);
    pairs.iter().map(|pair| Digest(risc0::hash(&pair.map(risc0::from_montgomery)))).collect()
}

pub fn peer_tree(matrix: &Matrix<'_>) -> Vec<Digest> {
    let above = |layer: &Vec<Digest>| (layer.len() > 1).then(|| peer_fold(layer));
    let mut layers: Vec<_> = std::iter::successors(Some(peer_rows(matrix)), above).collect();
    layers.push(vec![Digest::default()]);
    layers.into_iter().rev().flatten().collect()
}

pub fn peer_permute(states: &[u32]) -> Vec<u32> {
    let permute = |state: &[u32; 24]| risc0::permute(state.map(risc0::from_montgomery));
    states.as_chunks().0.iter().flat_map(permute).map(|element| element.to_unique_u32()).collect()
}

#[test]
fn known_answers() {
    let vectors = json_lines(include_str!("../vectors/poseidon2.jsonl"));
    for ((name, engine), vector) in
        ENGINES.iter().flat_map(|engine| vectors[1..].iter().map(move |each| (engine, each)))
    {
        let field = |key| numbers(&vector[key]);
        let cells = vector.get("matrix").map(numbers).unwrap_or_default();
        let matrix = || {
            Matrix::new(&cells, field("rows")[0] as _, field("cols")[0] as _, Layout::ColumnMajor).unwrap()
        };
        let (found, expected) = match vector["kind"].as_str().unwrap() {
            "permute" => (
                digests(&engine.permute(RISC0, &words_of(&field("input"))).unwrap()),
                words_of(&field("output")),
            ),
            "rows" => (engine.hash_rows(RISC0, &matrix()).unwrap(), field("digests_words")),
            "fold" => {
                let pair = digests(&words_of(&[field("left"), field("right")].concat()));
                (engine.fold(RISC0, &pair).unwrap(), field("digest_words"))
            }
            _ => {
                let tree = engine.commit(RISC0, &matrix()).unwrap();
                assert_eq!(tree.root().to_canonical(RISC0.field())[..], field("root"), "{name}");
                (tree.nodes().unwrap()[1..].to_vec(), words_of(&field("nodes")))
            }
        };
        assert_eq!(found, digests(&expected), "{name}: {vector}");
    }
}

#[test]
fn every_count_is_right() {
    for count in COUNTS {
        let words = field_words(count as u64, 24 * count, P);
        let (children, permuted) = (digests(&words[..16 * count]), peer_permute(&words));
        for (name, engine) in &*ENGINES {
            assert!(engine.permute(RISC0, &words).unwrap() == permuted, "{name}, {count}");
            assert!(engine.fold(RISC0, &children).unwrap() == peer_fold(&children), "{name}, {count}");
            for matrix in LAYOUTS.map(|layout| montgomery(&words, count, 24, layout)) {
                assert!(engine.hash_rows(RISC0, &matrix).unwrap() == peer_rows(&matrix), "{name}, {count}");
            }
        }
    }
}

#[test]
fn trees_of_random_shapes_equal_risc0_s_and_open() {
    let mut random = fastrand::Rng::with_seed(2);
    for depth in 0..=11 {
        let (rows, columns) = (1 << depth, random.usize(..70));
        let cells = field_words(depth, rows * columns, P);
        let encoding = [Encoding::Canonical, Encoding::Montgomery][depth as usize / 2 % 2];
        let matrix =
            Matrix::new(&cells, rows, columns, LAYOUTS[depth as usize % 2]).unwrap().encoded(encoding);
        let (expected, opened) = (peer_tree(&matrix), [0, random.usize(..rows), rows - 1]);
        for (name, engine) in &*ENGINES {
            let tree = engine.commit(RISC0, &matrix).unwrap();
            assert!(
                *tree.nodes().unwrap() == expected && tree.root() == expected[1],
                "{name}, {rows} x {columns}"
            );
            assert!(*engine.tree(RISC0, &expected[rows..]).unwrap().nodes().unwrap() == expected, "{name}");
            for opening in tree.open_many(&opened).unwrap() {
                let mut values = matrix.row(opening.row).unwrap();
                if encoding == Encoding::Montgomery {
                    values.iter_mut().for_each(|value| *value = RISC0.field().to_canonical(*value));
                }
                assert_eq!(
                    opening.verify(RISC0, tree.root(), rows, matrix.columns(), &values),
                    Ok(()),
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn a_changed_opening_fails() {
    let cells = field_words(3, 8 * 5, P);
    let matrix = Matrix::new(&cells, 8, 5, Layout::RowMajor).unwrap();
    let tree = Engine::on("cpu").unwrap().commit(RISC0, &matrix).unwrap();
    let (opening, values) = (tree.open(5).unwrap(), matrix.row(5).unwrap());
    assert_eq!(opening.verify(RISC0, tree.root(), 8, 5, &matrix.row(4).unwrap()), Err(Error::WrongOpening));
    let verify = |change: fn(&mut hashmill::poseidon2::Opening)| {
        let mut opening = opening.clone();
        change(&mut opening);
        opening.verify(RISC0, tree.root(), 8, 5, &values)
    };
    assert_eq!(verify(|opening| opening.row = 4), Err(Error::WrongOpening));
    assert_eq!(verify(|opening| opening.path[2].0[7] ^= 1), Err(Error::WrongOpening));
    assert!(matches!(verify(|opening| opening.path[0].0[0] += P), Err(Error::OutsideField { .. })));
    assert!(matches!(verify(|opening| opening.row += 8), Err(Error::Shape(_))));
    assert!(matches!(verify(|opening| opening.path.truncate(2)), Err(Error::Shape(_))));
    // The sponge pads with zeros, so only the width tells this row from the true one.
    let padded = opening.verify(RISC0, tree.root(), 8, 5, &[&values[..], &[0, 0]].concat());
    assert!(matches!(padded, Err(Error::Shape(ShapeError::Unequal { expected: 5, found: 7, .. }))));
    assert!(matches!(tree.open(8), Err(Error::Shape(_))));
}

#[test]
fn a_height_that_is_no_power_of_two_is_refused() {
    for (_, engine) in &*ENGINES {
        for rows in [0, 3, 300] {
            let error =
                engine.commit(RISC0, &montgomery(&vec![0; rows], rows, 1, Layout::RowMajor)).unwrap_err();
            assert!(error.to_string().contains(&format!("a power of two, not {rows}")), "{error}");
        }
    }
}

#[test]
fn a_value_outside_the_field_is_named() {
    for ((name, engine), layout) in ENGINES.iter().flat_map(|engine| LAYOUTS.map(|layout| (engine, layout))) {
        for value in [-1, i64::from(P), 1 << 32, i64::MIN] {
            let mut cells = vec![1i64; 512 * 19];
            cells[if layout == Layout::RowMajor { 300 * 19 + 17 } else { 17 * 512 + 300 }] = value;
            let integer = IntegerType { size: 8, signed: true, ..IntegerType::U32 };
            let matrix =
                Matrix::new(Cells::Host(bytemuck::cast_slice(&cells), integer), 512, 19, layout).unwrap();
            let expected =
                Error::OutsideField { row: 300, column: 17, value: value.into(), modulus: P.into() };
            assert_eq!(engine.commit(RISC0, &matrix).unwrap_err(), expected, "{name}");
        }
    }
}

#[test]
fn every_integer_type_gives_the_same_root() {
    let (engine, cells) = (Engine::on("cpu").unwrap(), field_words(4, 4 * 20, 128));
    let root =
        |cells| engine.commit(RISC0, &Matrix::new(cells, 4, 20, Layout::RowMajor)?).map(|tree| tree.root());
    let expected = root(Cells::from(&cells)).unwrap();
    let kinds = [1, 2, 4, 8]
        .into_iter()
        .flat_map(|size| (0..4).map(move |bits| (size, bits & 1 == 1, bits & 2 == 2)));
    for (size, signed, big_endian) in kinds {
        let encode = |value: i64| match big_endian {
            true => value.to_be_bytes()[8 - size..].to_vec(),
            false => value.to_le_bytes()[..size].to_vec(),
        };
        let integer = IntegerType { size, signed, big_endian };
        let bytes: Vec<u8> = cells.iter().flat_map(|&value| encode(value.into())).collect();
        let negative = [&encode(-2), &bytes[size..]].concat();
        let root =
            |bytes| engine.commit(RISC0, &Matrix::new(Cells::Host(bytes, integer), 4, 20, Layout::RowMajor)?);
        assert_eq!(root(&bytes).unwrap().root(), expected, "{integer:?}");
        assert_eq!(
            matches!(root(&negative), Err(Error::OutsideField { value: -2, .. })),
            signed,
            "{integer:?}"
        );
    }
}

#[test]
fn a_matrix_with_strides_is_read_around_its_gaps() {
    let (rows, columns) = (64, 19);
    let packed = field_words(11, rows * columns, P);
    let expected = peer_tree(&montgomery(&packed, rows, columns, Layout::RowMajor))[1];
    let pitches = [[32, 1], [1, 70], [61, 3], [2, 131]];
    for ((name, engine), strides) in
        ENGINES.iter().flat_map(|engine| pitches.map(|strides| (engine, strides)))
    {
        let place = |row: usize, column: usize| row * strides[0] + column * strides[1];
        // A gap that was read would be outside the field.
        let mut words = vec![u32::MAX; place(rows - 1, columns - 1) + 1];
        packed
            .iter()
            .enumerate()
            .for_each(|(index, &word)| words[place(index / columns, index % columns)] = word);
        assert!(Matrix::strided(&words[1..], rows, columns, strides).is_err());
        let outside = Error::OutsideField { row: 40, column: 7, value: P.into(), modulus: P.into() };
        for (word, outcome) in [(packed[40 * columns + 7], Ok(expected)), (P, Err(outside))] {
            words[place(40, 7)] = word;
            let copies = engine.devices().pop().map(|device| {
                let mut pinned = device.pin(words.len()).unwrap();
                pinned.get_mut().unwrap().copy_from_slice(&words);
                (pinned, device.stream().unwrap().to_device(&words).unwrap())
            });
            let on_device = copies.iter().flat_map(|(pinned, buffer)| [Cells::from(pinned), buffer.into()]);
            for cells in on_device.chain([Cells::from(&words)]) {
                let matrix =
                    Matrix::strided(cells, rows, columns, strides).unwrap().encoded(Encoding::Montgomery);
                assert_eq!(
                    engine.commit(RISC0, &matrix).map(|tree| tree.root()),
                    outcome,
                    "{name}, {strides:?}"
                );
                assert_eq!(matrix.row(9).unwrap(), packed[9 * columns..][..columns]);
            }
        }
    }
}
