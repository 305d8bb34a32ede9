//! One AIR of a proof: its shape, and its constraints in the form that a session takes.

use std::sync::Arc;

use hashmill::stark::{
    CommitInput, DeviceMatrix, Graph, GraphInputs, HostExt, ProverSession, QuotientDomain, RunningSum,
};
use hashmill::{Layout, Matrix, Result, ShapeError};
use hashmill_air::PREPROCESSED;
use p3_air::BaseAir;
use p3_air::symbolic::AirLayout;
use p3_commit::{Pcs, PolynomialSpace, UnivariateStarkPcs};
use p3_field::{PrimeCharacteristicRing, PrimeField64};
use p3_matrix::dense::RowMajorMatrix;
use p3_uni_stark::{StarkGenericConfig, Val};

use crate::field::{KernelField, to_canonical, to_word, view_matrix};
use crate::hiding_data::interleave_zeros;
use crate::scheme::{Scheme, Shape};

/// A table's columns of LogUp, and their total.
type LookupColumns<K, T> = (DeviceMatrix<T>, HostExt<K>);

/// Values on a coset, and its canonical shift.
pub(crate) type CosetValues<T> = (DeviceMatrix<T>, T);

/// What is known of a table before its AIR is evaluated.
#[derive(Clone, Copy)]
pub(crate) struct TableShape {
    pub rows: usize,
    pub columns: usize,
    /// The index of its preprocessed matrix in their commitment, and its width.
    pub preprocessed: Option<(usize, usize)>,
    pub lookup_count: usize,
    /// Whether its committed matrices have a mask or zeros after each row.
    pub is_hiding: bool,
}

impl TableShape {
    /// The logarithm of its committed matrices' height before their LDEs.
    pub fn get_degree_bits(self) -> usize {
        self.rows.ilog2() as usize + usize::from(self.is_hiding)
    }

    /// The logarithm of the most quotient chunks that its committed LDEs have the rows for.
    pub fn get_log_lde_chunk_count(self, log_blowup: usize) -> usize {
        log_blowup + usize::from(self.is_hiding)
    }

    /// Its entry in a [`Disclosure`](crate::gpu_pcs::Disclosure).
    pub fn describe_openings<F>(self, air: &impl BaseAir<F>) -> (usize, usize) {
        let opens_preprocessed_next =
            self.preprocessed.is_some() && !air.preprocessed_next_row_columns().is_empty();
        let opens_next =
            self.lookup_count > 0 || opens_preprocessed_next || !air.main_next_row_columns().is_empty();
        (self.rows, 1 + usize::from(opens_next))
    }

    pub fn get_preprocessed_width(self) -> usize {
        self.preprocessed.map_or(0, |(_, width)| width)
    }

    /// Columns of the extension that its lookups add: one each, and their running sum.
    pub fn get_lookup_width(self) -> usize {
        self.lookup_count + usize::from(self.lookup_count > 0)
    }

    /// The challenges of its lookups, each of which has its bus's offset and beta.
    pub fn get_challenge_count(self) -> usize {
        2 * self.lookup_count
    }

    /// Fails unless a trace of this shape, with `public_value_count` public values, is one of `air`.
    /// `preprocessed_bits` is the `degree_bits` of its preprocessed columns.
    pub fn validate<F: PrimeField64>(
        self,
        air: &impl BaseAir<F>,
        public_value_count: usize,
        preprocessed_bits: Option<usize>,
    ) -> Result<()> {
        ShapeError::ensure_equal("the number of the trace's columns", air.width(), self.columns)?;
        ShapeError::ensure_power_of_two("the number of the trace's rows", self.rows)?;
        ShapeError::ensure_within(
            "the number of the trace's rows",
            1,
            1 << ((F::ORDER_U64 - 1).trailing_zeros() - u32::from(self.is_hiding)),
            self.rows,
        )?;
        ShapeError::ensure_equal("the number of public values", air.num_public_values(), public_value_count)?;
        ShapeError::ensure_equal(
            "the number of public values bound to trace elements",
            0,
            air.public_boundary_io().len(),
        )?;
        for column in air.periodic_columns().iter() {
            ShapeError::ensure_power_of_two("the period of a column", column.len())?;
            ShapeError::ensure_within("the period of a column", 1, self.rows, column.len())?;
        }
        Ok(ShapeError::ensure_equal(
            "the logarithm of the trace's rows",
            preprocessed_bits.unwrap_or(self.get_degree_bits()),
            self.get_degree_bits(),
        )?)
    }

    pub fn create_layout<F: PrimeField64>(self, air: &impl BaseAir<F>) -> AirLayout {
        AirLayout { preprocessed_width: self.get_preprocessed_width(), ..AirLayout::from_air(air) }
    }

    /// The shape of its trace with any rows of masks, unless their number overflows.
    pub fn get_committed_shape(self) -> Option<Shape> {
        Some((self.rows.checked_mul(1 + usize::from(self.is_hiding))?, self.columns))
    }
}

/// The logarithm of the number of quotient chunks, from the constraints' `degrees`. That saves Plonky3 a second
/// symbolic evaluation. Periodic columns count for less than a degree, so with them it is `ask_upstream`'s, which gets
/// Plonky3's `is_zk`.
pub(crate) fn compute_log_chunk_count<F>(
    air: &impl BaseAir<F>,
    is_hiding: bool,
    degrees: impl Iterator<Item = usize>,
    ask_upstream: impl FnOnce(usize) -> usize,
) -> usize {
    // Masks add one to the degree, and then double the chunks.
    let is_zk = usize::from(is_hiding);
    if air.num_periodic_columns() > 0 {
        return ask_upstream(is_zk) + is_zk;
    }
    let degree = degrees.chain(air.max_constraint_degree()).fold(0, usize::max) + is_zk;
    (degree.max(2) - 1).next_power_of_two().ilog2() as usize + is_zk
}

/// An AIR's constraints as graphs.
#[derive(Clone)]
pub(crate) struct LoweredAir {
    pub constraints: Arc<Graph>,
    /// The values of its lookups' columns, if it has any.
    pub fractions: Option<Arc<Graph>>,
    pub log_chunk_count: usize,
}

/// What the stages need of one AIR. All of the user's code has run by the time it is made.
pub(crate) struct Table<SC: StarkGenericConfig, K: KernelField> {
    pub shape: TableShape,
    pub air: LoweredAir,
    pub public_values: Vec<K::Word>,
    /// The canonical shift of each quotient chunk's coset.
    chunk_shifts: Vec<K::Word>,
    /// One period of the periodic columns on the quotient's coset, column by column, and their number.
    periodic: (Vec<K::Word>, usize),
    /// The preprocessed columns, if their committed LDE is not enough.
    preprocessed_values: Option<RowMajorMatrix<Val<SC>>>,
    /// From a point to the next row's.
    step: SC::Challenge,
    /// Whether the main and the preprocessed columns are opened at the next row too.
    pub opens_next: [bool; 2],
}

impl<SC: StarkGenericConfig, K: KernelField> Table<SC, K> {
    pub fn new(
        (pcs, scheme): (&SC::Pcs, &Scheme<K>),
        air: &impl BaseAir<Val<SC>>,
        lowered: LoweredAir,
        shape: TableShape,
        public_values: &[Val<SC>],
    ) -> Result<Self> {
        let log_chunk_count = lowered.log_chunk_count;
        scheme
            .config()
            .get_log_rows(shape.rows.saturating_mul(2usize.saturating_pow(log_chunk_count as u32)))?;
        let domain = pcs.natural_domain_for_degree(shape.rows);
        let coset = domain.create_disjoint_domain(shape.rows << log_chunk_count);
        let periodic = pcs.build_periodic_lde_table(&air.periodic_columns(), domain, coset);
        let positions =
            (0..periodic.width()).flat_map(|column| (0..periodic.height()).map(move |row| (row, column)));
        let is_looked_up =
            lowered.fractions.as_ref().is_some_and(|graph| graph.widths().matrices[PREPROCESSED] > 0);
        Ok(Self {
            shape,
            air: lowered,
            public_values: public_values.iter().map(|&value| to_word::<K>(value)).collect(),
            chunk_shifts: coset
                .split_domains(1 << log_chunk_count)
                .iter()
                .map(|chunk| to_canonical::<K>(chunk.first_point()))
                .collect(),
            periodic: (
                positions.map(|(row, column)| to_word::<K>(*periodic.get(row, column))).collect(),
                periodic.width(),
            ),
            preprocessed_values: (is_looked_up
                || log_chunk_count > shape.get_log_lde_chunk_count(scheme.log_blowup))
            .then(|| air.preprocessed_trace())
            .flatten(),
            step: domain.next_point(SC::Challenge::ONE).expect("a two-adic coset has a generator"),
            opens_next: [air.main_next_row_columns(), air.preprocessed_next_row_columns()]
                .map(|columns| !columns.is_empty()),
        })
    }

    pub fn get_chunk_count(&self) -> usize {
        self.chunk_shifts.len()
    }

    /// Whether its quotient's coset is larger than the committed one.
    pub fn needs_second_lde(&self, scheme: &Scheme<K>) -> bool {
        self.air.log_chunk_count > self.shape.get_log_lde_chunk_count(scheme.log_blowup)
    }

    /// Where to open a matrix of this AIR.
    pub fn list_points(&self, zeta: SC::Challenge, opens_next: bool) -> Vec<SC::Challenge> {
        if opens_next { vec![zeta, zeta * self.step] } else { vec![zeta] }
    }

    fn view_preprocessed(&self) -> Result<Option<Matrix<'_, K::Word>>> {
        self.preprocessed_values.as_ref().map(view_matrix::<K, _>).transpose()
    }

    /// Its columns of LogUp and their total, if it has lookups. `public` ends with their challenges.
    pub fn compute_lookup_columns(
        &self,
        session: ProverSession<'_, K>,
        trace: Option<&DeviceMatrix<K::Word>>,
        public: &[K::Word],
    ) -> Result<Option<LookupColumns<K, K::Word>>> {
        let Some(fractions) = &self.air.fractions else { return Ok(None) };
        // The GPU has only the LDE of the preprocessed columns, so those that lookups read are uploaded.
        let width = fractions.widths().matrices[PREPROCESSED];
        let upload = |matrix: Matrix<'_, K::Word>| {
            let used = Matrix::strided(
                matrix.cells(),
                matrix.rows(),
                width.min(matrix.columns()),
                matrix.strides(),
            )?;
            session.materialize(&[CommitInput::unchanged(used.encoded(K::ENCODING))])
        };
        let preprocessed = self.view_preprocessed()?.filter(|_| width > 0).map(upload).transpose()?;
        let inputs = GraphInputs { matrices: &[trace, preprocessed.as_ref()], periodic: None, public };
        session.compute_logup_columns(fractions, inputs, self.shape.rows, RunningSum::Plain).map(Some)
    }

    /// Queues the quotient, and returns each chunk with the shift of its coset.
    ///
    /// `ldes` are those of the main, the preprocessed and the lookup columns. If the quotient is taller than those, they
    /// are extended again from the `trace`, the preprocessed columns and the `lookup_columns`, with any masks.
    pub fn compute_quotient(
        &self,
        (session, scheme): (ProverSession<'_, K>, &Scheme<K>),
        ldes: [Option<&DeviceMatrix<K::Word>>; 3],
        (trace, lookup_columns): (Matrix<'_, K::Word>, Option<&DeviceMatrix<K::Word>>),
        public: &[K::Word],
        alpha: HostExt<K>,
    ) -> Result<Vec<CosetValues<K::Word>>> {
        let (chunk_count, shift, trace_rows) = (self.get_chunk_count(), scheme.get_shift(), self.shape.rows);
        let interleaved = self
            .preprocessed_values
            .as_ref()
            .filter(|_| self.shape.is_hiding && self.needs_second_lde(scheme))
            .map(interleave_zeros);
        let values = [
            Some(trace),
            interleaved
                .as_ref()
                .or(self.preprocessed_values.as_ref())
                .map(view_matrix::<K, _>)
                .transpose()?,
            lookup_columns.map(DeviceMatrix::as_matrix).transpose()?,
        ];
        let mut ldes = ldes.map(Option::<&_>::cloned);
        for (lde, values) in
            ldes.iter_mut().zip(values).filter(|(lde, _)| lde.is_some() && self.needs_second_lde(scheme))
        {
            let transform = session.config().create_lde(
                chunk_count >> usize::from(self.shape.is_hiding),
                1.into(),
                shift,
            );
            *lde =
                Some(session.materialize(&[CommitInput::transformed(
                    values.ok_or(ShapeError::NoMatrix)?,
                    transform,
                )])?);
        }
        let (words, columns) = (&self.periodic.0, self.periodic.1);
        let upload_periodic = || {
            let matrix = Matrix::new(words, words.len() / columns, columns, Layout::ColumnMajor)?;
            session.materialize(&[CommitInput::unchanged(matrix.encoded(K::ENCODING))])
        };
        let periodic = (columns > 0).then(upload_periodic).transpose()?;
        let inputs = GraphInputs {
            matrices: &ldes.each_ref().map(Option::as_ref),
            periodic: periodic.as_ref(),
            public,
        };
        let domain = QuotientDomain { trace_rows, rows: trace_rows * chunk_count, shift };
        let quotient = session.compute_quotient(&self.air.constraints, inputs, domain, alpha)?;
        self.chunk_shifts
            .iter()
            .enumerate()
            .map(|(chunk, &shift)| Ok((quotient.step_rows(chunk, chunk_count)?, shift)))
            .collect()
    }
}
