//! Transforms and extensions on every back end, against Plonky3 and a reference implementation of RISC Zero's NTT.

use hashmill::device::{Device, testing};
use hashmill::poly::{Order, Roots, Transform};
use hashmill::poseidon2::Instance;
use hashmill::{Engine, Layout, Matrix};
use p3_baby_bear::BabyBear;
use p3_dft::{Radix2Bowers, TwoAdicSubgroupDft};
use p3_field::{Field, PrimeCharacteristicRing, PrimeField32, TwoAdicField};
use p3_koala_bear::KoalaBear;
use p3_matrix::dense::RowMajorMatrix;
use p3_matrix::util::reverse_matrix_index_bits;
use rayon::prelude::*;

use crate::poseidon2::{ENGINES, LAYOUTS};
use crate::risc0;
use crate::support::{backend_names, device_names, engine_with, field_words};

#[derive(Clone, Copy, Debug)]
enum Kind {
    Forward,
    Inverse,
    /// With the logarithm of the blow-up.
    Extension(usize),
}

#[derive(Clone, Copy, Debug)]
struct Case {
    roots: Roots,
    kind: Kind,
    shift: u32,
    order: Order,
    rows: usize,
    columns: usize,
    /// The input's and the output's.
    layouts: [Layout; 2],
}

/// Row-major `cells` in `layout`.
fn laid_out(cells: &[u32], columns: usize, layout: Layout) -> Vec<u32> {
    match layout {
        Layout::RowMajor => cells.to_vec(),
        Layout::ColumnMajor => RowMajorMatrix::new(cells.to_vec(), columns).transpose().values,
    }
}

impl Case {
    fn extension(log_rows: u32, columns: usize, layout: Layout) -> Self {
        let (roots, kind, order) = (Roots::BabyBear, Kind::Extension(1), Order::BitReversed);
        Self { roots, kind, shift: 31, order, rows: 1 << log_rows, columns, layouts: [layout; 2] }
    }

    /// A case of at most `2^log_cells` cells.
    fn random(seed: u64, log_cells: u32) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let (roots, rows) = (Roots::ALL[seed as usize % 3], 1 << random.u32(..=log_cells));
        let kinds = [Kind::Forward, Kind::Inverse, Kind::Extension(1), Kind::Extension(random.usize(..3))];
        Self {
            roots,
            kind: kinds[seed as usize % 4],
            shift: if random.u8(..4) == 0 { 1 } else { random.u32(1..roots.field().modulus()) },
            order: if random.bool() { Order::Natural } else { Order::BitReversed },
            rows,
            columns: random.usize(1..=((1 << log_cells) / rows).min([9, 70, 300][seed as usize / 4 % 3])),
            layouts: [(); 2].map(|()| LAYOUTS[random.usize(..2)]),
        }
    }

    fn transform(self) -> Transform {
        let plain = match self.kind {
            Kind::Forward => Transform::forward(self.roots),
            Kind::Inverse => Transform::inverse(self.roots),
            Kind::Extension(bits) => Transform::extension(self.roots, 1 << bits),
        };
        plain.shifted(self.shift).ordered(self.order)
    }

    fn by_plonky3<F: PrimeField32 + TwoAdicField>(self, cells: &[u32]) -> Vec<u32> {
        let matrix = RowMajorMatrix::new(cells.iter().map(|&cell| F::from_u32(cell)).collect(), self.columns);
        let found = match (self.kind, F::from_u32(self.shift)) {
            (Kind::Forward, shift) => Radix2Bowers.coset_dft_batch(matrix, shift),
            (Kind::Inverse, shift) => Radix2Bowers.coset_idft_batch(matrix, shift),
            (Kind::Extension(bits), shift) => Radix2Bowers.coset_lde_batch(matrix, bits, shift),
        };
        found.values.iter().map(F::as_canonical_u32).collect()
    }

    fn column_by_risc0(self, values: &[u32]) -> Vec<u32> {
        let mut column: Vec<_> = values.iter().map(|&value| BabyBear::new(value)).collect();
        if !matches!(self.kind, Kind::Forward) {
            column = risc0::interpolate(&column);
        }
        let (shift, is_inverse) = (BabyBear::new(self.shift), matches!(self.kind, Kind::Inverse));
        let powers = if is_inverse { shift.inverse() } else { shift }.powers();
        column.iter_mut().zip(powers).for_each(|(coefficient, power)| *coefficient *= power);
        if !is_inverse {
            column.resize(self.transform().output_rows(self.rows).unwrap(), BabyBear::ZERO);
            column = risc0::evaluate(&column);
        }
        column.iter().map(BabyBear::as_canonical_u32).collect()
    }

    /// The peer's result for row-major `cells`, in the output's layout.
    fn expected(self, cells: &[u32]) -> Vec<u32> {
        let natural = match self.roots {
            Roots::BabyBear => self.by_plonky3::<BabyBear>(cells),
            Roots::KoalaBear => self.by_plonky3::<KoalaBear>(cells),
            _ => {
                let columns = laid_out(cells, self.columns, Layout::ColumnMajor);
                let found: Vec<u32> =
                    columns.chunks(self.rows).flat_map(|column| self.column_by_risc0(column)).collect();
                laid_out(&found, found.len() / self.columns, Layout::ColumnMajor)
            }
        };
        let mut found = RowMajorMatrix::new(natural, self.columns);
        if self.order == Order::BitReversed {
            reverse_matrix_index_bits(&mut found);
        }
        laid_out(&found.values, self.columns, self.layouts[1])
    }

    fn words(self) -> Vec<u32> {
        field_words(self.shift.into(), self.rows * self.columns, self.roots.field().modulus())
    }

    fn check<'a>(self, engines: impl IntoIterator<Item = &'a Engine>, cells: &[u32]) {
        let (input, expected) = (laid_out(cells, self.columns, self.layouts[0]), self.expected(cells));
        let matrix = Matrix::new(&input, self.rows, self.columns, self.layouts[0]).unwrap();
        for engine in engines {
            let mut found = vec![u32::MAX; expected.len()];
            engine.transform_into(&self.transform(), &matrix, &mut found, self.layouts[1]).unwrap();
            assert!(found == expected, "{self:?} on {:?}", engine.device_names());
        }
    }
}

fn has_gpu(engine: &Engine) -> bool {
    engine.devices().iter().any(|device| device.properties().is_gpu)
}

fn devices() -> impl Iterator<Item = Device> {
    device_names().into_iter().flat_map(|name| engine_with(&name, |_| ()).devices())
}

fn everywhere() -> impl Iterator<Item = &'static Engine> {
    ENGINES.iter().map(|(_, engine)| engine)
}

/// Each case may need kernels of its own, which take long to compile for a CPU's OpenCL.
#[test]
fn random_shapes_agree_with_the_peers() {
    (0..240).into_par_iter().for_each(|seed| {
        let case = Case::random(seed, 15);
        let is_due =
            |engine: &&Engine| seed < 16 || engine.devices().is_empty() || (seed < 96 && has_gpu(engine));
        case.check(everywhere().filter(is_due), &case.words());
    });
}

#[test]
fn tall_shapes_take_three_passes_or_large_tiles() {
    let (mut engines, gpus) = (vec![Engine::cpu_only()], everywhere().filter(|engine| has_gpu(engine)));
    engines.extend(gpus.cloned());
    let tallest = if engines.len() > 1 { 25 } else { 21 };
    (17..=tallest).into_par_iter().for_each(|log_rows: u32| {
        let columns = if log_rows < 22 { (1 << (21 - log_rows)) + 1 } else { 1 };
        let case =
            Case { rows: 1 << log_rows, columns, roots: Roots::BabyBear, ..Case::random(log_rows.into(), 0) };
        case.check(&engines, &case.words());
    });
}

/// Sums that are not reduced come closest to overflowing here.
#[test]
fn the_largest_words_stay_within_the_lazy_bounds() {
    for roots in [Roots::BabyBear, Roots::KoalaBear] {
        for kind in [Kind::Forward, Kind::Extension(1)] {
            let case = Case {
                roots,
                kind,
                shift: roots.field().modulus() - 1,
                ..Case::extension(12, 32, Layout::RowMajor)
            };
            case.check(everywhere(), &vec![case.shift; case.rows * case.columns]);
        }
    }
}

#[test]
fn a_large_blow_up_is_shared_among_groups() {
    let case = Case { kind: Kind::Extension(7), ..Case::extension(6, 32, Layout::RowMajor) };
    case.check(everywhere(), &case.words());
}

#[test]
fn a_matrix_larger_than_the_memory_goes_through_in_slabs() {
    let engines: Vec<_> = backend_names()
        .iter()
        .map(|name| engine_with(name, |options| options.max_memory = Some(3 << 20)))
        .collect();
    for layout in LAYOUTS {
        let case = Case::extension(12, 320, layout);
        case.check(&engines, &case.words());
    }
}

#[test]
fn the_caller_s_buffers_may_have_gaps_or_be_the_same() {
    let case = Case { kind: Kind::Forward, ..Case::extension(12, 32, Layout::RowMajor) };
    let with_gaps =
        |cells: &[u32]| cells.chunks(32).flat_map(|row| [row, &[u32::MAX; 5]].concat()).collect::<Vec<_>>();
    for device in devices() {
        let (transformer, stream) = (Engine::cpu_only().transformer_on(&device), device.stream().unwrap());
        for case in [case, Case { order: Order::Natural, ..case }] {
            let cells = stream.to_device(&with_gaps(&case.words())).unwrap();
            let matrix = Matrix::strided(&cells, case.rows, 32, [37, 1]).unwrap();
            transformer.run(&stream, &case.transform(), &matrix, &matrix).unwrap();
            assert!(
                stream.to_host(&cells).unwrap() == with_gaps(&case.expected(&case.words())),
                "{device:?}"
            );

            let later = cells.view(1..).unwrap();
            let overlapping = Matrix::strided(&later, case.rows, 32, [37, 1]).unwrap();
            let error = transformer.run(&stream, &case.transform(), &matrix, &overlapping).unwrap_err();
            assert!(error.to_string().contains("overlap"), "{error}");
        }
    }
}

#[test]
fn bad_input_is_named() {
    let (roots, cells) = (Roots::KoalaBear, [1; 48]);
    let refused = |transform: Transform, rows| {
        let matrix = Matrix::new(&cells[..], rows, 48 / rows, Layout::RowMajor).unwrap();
        Engine::cpu_only().transform(&transform, &matrix).unwrap_err().to_string()
    };
    for (message, cause) in [
        (refused(Transform::forward(roots), 12), "power of two"),
        (refused(Transform::extension(roots, 3), 16), "blow-up"),
        (refused(Transform::extension(roots, 1 << 21), 16), "at most 2^24 rows"),
        (refused(Transform::inverse(roots).shifted(0), 16), "zero"),
        (refused(Transform::inverse(roots).shifted(u32::MAX), 16), "the shift"),
    ] {
        assert!(message.contains(cause), "{message}");
    }

    let case = Case::extension(12, 32, Layout::RowMajor);
    let mut cells = case.words();
    cells[77 * 32 + 5] = case.roots.field().modulus();
    let matrix = Matrix::new(&cells, case.rows, 32, Layout::RowMajor).unwrap();
    for engine in everywhere() {
        let by_transform = engine.transform(&case.transform(), &matrix).unwrap_err();
        assert!(by_transform.to_string().contains("row 77, column 5"), "{by_transform}");
        assert_eq!(
            engine.commit_extension(Instance::BabyBear16, &matrix, 2, None).unwrap_err(),
            by_transform
        );
    }
}

#[test]
fn a_commitment_to_the_extension_keeps_its_rows() {
    // On a GPU, the last of these has several slabs and a rest of less than a block.
    for (instance, log_rows, columns, layout) in [
        (Instance::BabyBear16, 12, 32, Layout::RowMajor),
        (Instance::BabyBear24, 0, 3, Layout::ColumnMajor),
        (Instance::BabyBear24, 17, 99, Layout::RowMajor),
    ] {
        let case = Case::extension(log_rows, columns, layout);
        let engines: Vec<_> = everywhere().filter(|engine| log_rows < 17 || has_gpu(engine)).collect();
        if engines.is_empty() {
            continue;
        }
        let (input, extension) = (laid_out(&case.words(), columns, layout), case.expected(&case.words()));
        let extension = Matrix::new(&extension, 2 * case.rows, columns, layout).unwrap();
        let (root, rows) = (Engine::cpu_only().commit(instance, &extension).unwrap().root(), [case.rows, 0]);
        for engine in engines {
            let found = engine
                .commit_extension(
                    instance,
                    &Matrix::new(&input, case.rows, columns, layout).unwrap(),
                    2,
                    None,
                )
                .unwrap();
            assert_eq!(found.tree().root(), root, "{case:?}");
            assert_eq!(found.rows(&rows).unwrap(), rows.map(|row| extension.row(row).unwrap()));
        }
    }
}

#[test]
fn an_extension_of_more_than_2_to_the_32_cells() {
    const COLUMNS: usize = 2080;
    let case =
        Case { layouts: [Layout::RowMajor, Layout::ColumnMajor], ..Case::extension(20, 1, Layout::RowMajor) };
    let mut large = devices()
        .filter(|device| device.properties().is_gpu && device.properties().largest_allocation > 18 << 30)
        .peekable();
    if large.peek().is_none() {
        return testing::skipped("a GPU with 18 GiB");
    }
    let (column, expected) = (case.words(), case.expected(&case.words()));
    for device in large {
        let (transformer, stream) = (Engine::cpu_only().transformer_on(&device), device.stream().unwrap());
        // A stride of zero makes every column the same.
        let (cells, results) =
            (stream.to_device(&column).unwrap(), device.allocate(2 * case.rows * COLUMNS).unwrap());
        let input = Matrix::strided(&cells, case.rows, COLUMNS, [1, 0]).unwrap();
        let output = Matrix::new(&results, 2 * case.rows, COLUMNS, Layout::ColumnMajor).unwrap();
        transformer.run(&stream, &case.transform(), &input, &output).unwrap();
        for column in [0, 2047, 2048, COLUMNS - 1] {
            let found = results.view(column * expected.len()..(column + 1) * expected.len()).unwrap();
            assert!(stream.to_host(&found).unwrap() == expected, "column {column} on {device:?}");
        }
    }
}
