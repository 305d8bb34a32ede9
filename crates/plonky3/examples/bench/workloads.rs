//! The AIRs that are timed, beside Plonky3's own for Keccak and Poseidon2.

use p3_air::{Air, AirBuilder, BaseAir, WindowAccess};
use p3_field::{Field, PrimeCharacteristicRing};
use p3_lookup::{Count, InteractionBuilder};
use p3_matrix::dense::RowMajorMatrix;

/// Cells that start as 0, 1, 2 and so on. At each step a cell becomes its cube plus its neighbour. They
/// fill the columns from `first` to the last.
#[derive(Clone, Copy)]
pub struct Ring {
    pub first: usize,
    pub width: usize,
}

impl Ring {
    fn step<R: PrimeCharacteristicRing>(self, cell: impl Fn(usize) -> R, column: usize) -> R {
        cell(column).cube() + cell(if column + 1 == self.width { self.first } else { column + 1 })
    }

    /// The columns before the first are zero.
    pub fn trace<F: Field>(self, rows: usize) -> RowMajorMatrix<F> {
        let mut cells = F::zero_vec(rows * self.width);
        for (row, column) in
            (0..rows).flat_map(|row| (self.first..self.width).map(move |column| (row, column)))
        {
            cells[row * self.width + column] = match row {
                0 => F::from_usize(column - self.first),
                _ => self.step(|column| cells[(row - 1) * self.width + column], column),
            };
        }
        RowMajorMatrix::new(cells, self.width)
    }
}

impl<F> BaseAir<F> for Ring {
    fn width(&self) -> usize {
        self.width
    }
}

impl<AB: AirBuilder> Air<AB> for Ring {
    fn eval(&self, builder: &mut AB) {
        let main = builder.main();
        let (now, next) = (main.current_slice(), main.next_slice());
        for column in self.first..self.width {
            builder.when_first_row().assert_eq(now[column], AB::Expr::from_usize(column - self.first));
            builder
                .when_transition()
                .assert_eq(next[column], self.step::<AB::Expr>(|i| now[i].into(), column));
        }
    }
}

/// Four tables of a small machine, each padded with a ring.
#[derive(Clone, Copy)]
pub enum Table {
    /// Looks up [`KEYS`] cells in the range table, and sends a product to be checked on every fourth row.
    Cpu,
    /// Receives those products.
    Products,
    /// So many preprocessed keys, and how often each is looked up.
    Range(usize),
    /// A short, wide table with no lookups.
    Wide,
}

const KEYS: usize = 8;
/// Two factors and their product, and in the CPU's table a flag after them.
const PRODUCT: usize = 3;
const FLAG: usize = KEYS + PRODUCT;

impl Table {
    fn ring(self) -> Ring {
        let (first, width) = match self {
            Self::Cpu => (FLAG + 1, 64),
            Self::Products => (PRODUCT, 32),
            Self::Range(_) => (1, 1),
            Self::Wide => (0, 512),
        };
        Ring { first, width }
    }

    /// The tables and their traces. The CPU's has `rows` rows, which must be at least 64.
    pub fn all<F: Field>(rows: usize) -> ([Self; 4], [RowMajorMatrix<F>; 4]) {
        let (keys, mut random) = (rows / 16, fastrand::Rng::with_seed(1));
        let tables = [
            (Self::Cpu, rows),
            (Self::Products, rows / 4),
            (Self::Range(keys), keys),
            (Self::Wide, rows / 64),
        ];
        let [mut cpu, mut products, mut range, wide] =
            tables.map(|(table, rows)| table.ring().trace::<F>(rows));
        let mut receivers = products.rows_mut().collect::<Vec<_>>();
        for (index, row) in cpu.rows_mut().enumerate() {
            for cell in &mut row[..KEYS] {
                let key = random.usize(..keys);
                *cell = F::from_usize(key);
                range.values[key] += F::ONE;
            }
            if let Some(receiver) = (index % 4 == 0).then(|| receivers.pop()).flatten() {
                let [a, b] = [(); 2].map(|()| F::from_u32(random.u32(..)));
                row[KEYS..=FLAG].copy_from_slice(&[a, b, a * b, F::ONE]);
                receiver[..PRODUCT].copy_from_slice(&[a, b, a * b]);
            }
        }
        (tables.map(|(table, _)| table), [cpu, products, range, wide])
    }
}

impl<F: Field> BaseAir<F> for Table {
    fn width(&self) -> usize {
        self.ring().width
    }

    fn preprocessed_width(&self) -> usize {
        matches!(self, Self::Range(_)).into()
    }

    fn preprocessed_trace(&self) -> Option<RowMajorMatrix<F>> {
        let Self::Range(keys) = *self else { return None };
        Some(RowMajorMatrix::new_col((0..keys).map(F::from_usize).collect()))
    }
}

impl<AB: AirBuilder<F: Field> + InteractionBuilder> Air<AB> for Table {
    fn eval(&self, builder: &mut AB) {
        let main = builder.main();
        let row = main.current_slice();
        match self {
            Self::Cpu => {
                row[..KEYS].iter().for_each(|&key| builder.push_interaction("range", [key], 1));
                builder.assert_bool(row[FLAG]);
                builder.push_interaction(
                    "product",
                    row[KEYS..FLAG].iter().copied(),
                    Count::bounded(row[FLAG].into(), 1),
                );
            }
            Self::Products => {
                builder.assert_eq(row[0] * row[1], row[2]);
                builder.push_interaction("product", row[..PRODUCT].iter().copied(), -1);
            }
            Self::Range(_) => {
                let key = builder.preprocessed().current_slice()[0];
                builder.push_interaction("range", [key], Count::provided(-row[0].into()));
            }
            Self::Wide => {}
        }
        self.ring().eval(builder);
    }
}
