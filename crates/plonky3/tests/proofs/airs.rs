//! Seeded random AIRs, each with a trace that satisfies it.

use std::borrow::Cow;

use p3_air::{Air, AirBuilder, BaseAir, ExtensionBuilder, WindowAccess};
use p3_field::{BasedVectorSpace, PrimeCharacteristicRing, PrimeField64};
use p3_matrix::dense::RowMajorMatrix;

/// Columns of random values, on which the others depend.
pub const FREE: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Factor {
    Main { column: usize, step: usize },
    Preprocessed { column: usize, step: usize },
    Periodic(usize),
    Public,
    Constant(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub log_rows: usize,
    /// Columns beyond the free ones.
    pub derived: usize,
    pub degree: usize,
    pub preprocessed: usize,
    pub periodic: usize,
    pub reads_next: bool,
    /// Whether some constraints are multiplied by a constant of the extension, and asserted there.
    pub uses_extension: bool,
}

/// Each derived column is `a - b - c` for three random products. The public values are the first element of
/// column 0 and the last of column 1.
#[derive(Clone)]
pub struct Random<F> {
    shape: Shape,
    products: Vec<[Vec<Factor>; 3]>,
    pub fixed: RowMajorMatrix<F>,
    periodic: Vec<Vec<F>>,
    pub trace: RowMajorMatrix<F>,
    pub public_values: Vec<F>,
}

fn combine<R: PrimeCharacteristicRing>(products: &[Vec<Factor>; 3], value: impl Fn(Factor) -> R) -> R {
    let [a, b, c] =
        products.each_ref().map(|factors| factors.iter().map(|&factor| value(factor)).product::<R>());
    a - b + -c
}

impl<F: PrimeField64> Random<F> {
    pub fn new(seed: u64, shape: Shape) -> Self {
        let (mut random, rows, width) =
            (fastrand::Rng::with_seed(seed), 1 << shape.log_rows, FREE + shape.derived);
        let mut factor = |column: usize, is_element: bool| {
            let step = random.usize(..=usize::from(shape.reads_next));
            match if is_element { 5 } else { random.u32(..6) } {
                0 if shape.preprocessed > 0 => {
                    Factor::Preprocessed { column: random.usize(..shape.preprocessed), step }
                }
                1 if shape.periodic > 0 => Factor::Periodic(random.usize(..shape.periodic)),
                2 => Factor::Public,
                3 => Factor::Constant(random.u32(..)),
                _ => Factor::Main { column: random.usize(..column), step },
            }
        };
        // The first product is all elements, so that the AIR has the degree that is asked for.
        let of_column = |column| {
            [true, false, false]
                .map(|is_element| (0..shape.degree).map(|_| factor(column, is_element)).collect())
        };
        let products: Vec<[Vec<Factor>; 3]> = (FREE..width).map(of_column).collect();
        let mut values = |len: usize| -> Vec<F> { (0..len).map(|_| F::from_u64(random.u64(..))).collect() };
        let periodic: Vec<_> = (0..shape.periodic).map(|column| values((2 << column).min(rows))).collect();
        let (fixed, mut elements) = (values(rows * shape.preprocessed), values(rows * width));
        let public_values = vec![elements[0], elements[(rows - 1) * width + 1]];
        for (column, row) in (FREE..width).flat_map(|column| (0..rows).map(move |row| (column, row))) {
            elements[row * width + column] = combine(&products[column - FREE], |factor| match factor {
                Factor::Main { column, step } => elements[(row + step) % rows * width + column],
                Factor::Preprocessed { column, step } => {
                    fixed[(row + step) % rows * shape.preprocessed + column]
                }
                Factor::Periodic(column) => periodic[column][row % periodic[column].len()],
                Factor::Public => public_values[0],
                Factor::Constant(value) => F::from_u32(value),
            });
        }
        let (fixed, trace) =
            (RowMajorMatrix::new(fixed, shape.preprocessed), RowMajorMatrix::new(elements, width));
        Self { shape, products, fixed, periodic, trace, public_values }
    }
}

impl<F: PrimeField64> BaseAir<F> for Random<F> {
    fn width(&self) -> usize {
        FREE + self.shape.derived
    }

    fn num_public_values(&self) -> usize {
        self.public_values.len()
    }

    fn preprocessed_width(&self) -> usize {
        self.shape.preprocessed
    }

    fn preprocessed_trace(&self) -> Option<RowMajorMatrix<F>> {
        (self.shape.preprocessed > 0).then(|| self.fixed.clone())
    }

    fn num_periodic_columns(&self) -> usize {
        self.shape.periodic
    }

    fn periodic_columns(&self) -> Cow<'_, [Vec<F>]> {
        Cow::Borrowed(&self.periodic)
    }

    fn main_next_row_columns(&self) -> Vec<usize> {
        (0..self.width()).filter(|_| self.shape.reads_next).collect()
    }

    fn preprocessed_next_row_columns(&self) -> Vec<usize> {
        (0..self.shape.preprocessed).filter(|_| self.shape.reads_next).collect()
    }
}

impl<F: PrimeField64, AB: ExtensionBuilder<F = F>> Air<AB> for Random<F> {
    fn eval(&self, builder: &mut AB) {
        let (main, fixed) = (builder.main(), builder.preprocessed().clone());
        let (public, periodic) = (builder.public_values().to_vec(), builder.periodic_values().to_vec());
        builder.when_first_row().assert_eq(main.current_slice()[0], public[0]);
        builder.when_last_row().assert_eq(main.current_slice()[1], public[1]);
        for (column, products) in (FREE..).zip(&self.products) {
            let value: AB::Expr = combine(products, |factor| match factor {
                Factor::Main { column, step: 0 } => main.current_slice()[column].into(),
                Factor::Main { column, .. } => main.next_slice()[column].into(),
                Factor::Preprocessed { column, step: 0 } => fixed.current_slice()[column].into(),
                Factor::Preprocessed { column, .. } => fixed.next_slice()[column].into(),
                Factor::Periodic(column) => periodic[column].into(),
                Factor::Public => public[0].into(),
                Factor::Constant(value) => AB::Expr::from_u32(value),
            });
            match column % 3 {
                0 => builder.when_transition().assert_eq(main.current_slice()[column], value),
                1 if self.shape.uses_extension => {
                    let constant = AB::EF::from_basis_coefficients_fn(|index| F::from_usize(column + index));
                    builder
                        .assert_zero_ext(AB::ExprEF::from(value - main.current_slice()[column]) * constant);
                }
                _ => builder.assert_eq(main.current_slice()[column], value),
            }
        }
    }
}
