//! The masks and salts of a hiding proof, in Plonky3's layout. A device generates them all.

use std::sync::{Arc, Mutex, PoisonError};

use hashmill::poly::Transform;
use hashmill::stark::{CommitInput, Commitment, DeviceMatrix, MaskGenerator, ProverSession, TreeConfig};
use hashmill::{LaneWord, Result, ShapeError};
use rand::CryptoRng;

use crate::field::KernelField;
use crate::table::CosetValues;

/// What a matrix of random elements is for. Plonky3 draws each kind from another generator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaskKind {
    /// Rows, columns and polynomials that the PCS adds.
    Polynomial,
    /// The salts of the committed matrices' trees.
    InputSalt,
    /// The salts of FRI's trees.
    FriSalt,
}

/// Gets the canonical values of each matrix of random elements, row by row, and may replace them.
#[cfg(feature = "testing")]
pub type MaskHook = Arc<dyn Fn(MaskKind, &mut [u64]) + Send + Sync>;

/// What a hiding PCS adds to a [`Scheme`](crate::scheme::Scheme).
#[derive(Clone)]
pub(crate) struct Hiding {
    pub random_columns: usize,
    pub input_salt_columns: usize,
    pub fri_salt_columns: usize,
    /// The user's generator, which gives each commitment its key.
    pub rng: Arc<Mutex<dyn CryptoRng + Send>>,
    #[cfg(feature = "testing")]
    pub hook: Option<MaskHook>,
}

/// The random elements of one commitment. They come from a key that is drawn for it alone, so an attempt that is
/// repeated has new ones.
pub(crate) struct Masks<'a, K: KernelField> {
    session: ProverSession<'a, K>,
    hiding: &'a Hiding,
    generator: MaskGenerator,
}

impl<'a, K: KernelField> Masks<'a, K> {
    pub fn new(session: ProverSession<'a, K>, hiding: &'a Hiding) -> Result<Self> {
        let draw_key =
            |key: &mut [u8]| hiding.rng.lock().unwrap_or_else(PoisonError::into_inner).fill_bytes(key);
        Ok(Self { session, hiding, generator: session.create_mask_generator(draw_key)? })
    }

    fn fill(&mut self, _kind: MaskKind, matrix: &DeviceMatrix<K::Word>) -> Result<()> {
        self.session.fill_masks(&mut self.generator, matrix)?;
        #[cfg(feature = "testing")]
        if let Some(hook) = &self.hiding.hook {
            use hashmill::{Layout, Matrix};
            let (session, field) = (self.session, self.session.config().field());
            let words = session.download(&matrix.as_matrix()?)?;
            let mut values: Vec<u64> = words.into_iter().map(|word| field.decode(word).into()).collect();
            hook(_kind, &mut values);
            let words: Vec<_> =
                values.into_iter().map(|value| field.encode(K::Word::truncate(value))).collect();
            let replaced = Matrix::new(&words, matrix.rows(), matrix.columns(), Layout::RowMajor)?;
            session.materialize(&[
                CommitInput::unchanged(replaced.encoded(K::ENCODING)).with_copy(Some(matrix))
            ])?;
        }
        Ok(())
    }

    fn generate_matrix(
        &mut self,
        kind: MaskKind,
        rows: usize,
        columns: usize,
    ) -> Result<DeviceMatrix<K::Word>> {
        let matrix = self.session.allocate_zeroed(rows, columns)?;
        self.fill(kind, &matrix).map(|()| matrix)
    }

    /// The argument of `CommitInput::with_masks` for a matrix of this shape: a random row after each of its own, and
    /// random columns after all.
    pub fn generate_row_masks(&mut self, rows: usize, columns: usize) -> Result<DeviceMatrix<K::Word>> {
        let row_pairs = self.session.allocate_zeroed(rows, 2 * (columns + self.hiding.random_columns))?;
        self.fill(MaskKind::Polynomial, &row_pairs.slice_columns(columns..row_pairs.columns())?)?;
        row_pairs.reshape(2 * rows)
    }

    /// The values of the polynomials that mask FRI's input, for a trace of `rows` rows.
    pub fn generate_fri_mask(&mut self, rows: usize) -> Result<DeviceMatrix<K::Word>> {
        let columns = self.hiding.random_columns + self.session.config().degree();
        self.generate_matrix(MaskKind::Polynomial, 2 * rows, columns)
    }

    /// The masked `chunks` of one quotient with their random columns, each on the subgroup of twice its height.
    ///
    /// A chunk `q` on the coset `s H` of `n` points becomes `q + ((x / s)^n - 1) t`, where `t` is a random polynomial of
    /// `n` coefficients. The verifier sums the chunks with weights, and the last `t` makes the masks cancel in that sum.
    pub fn mask_quotient(&mut self, chunks: &[CosetValues<K::Word>]) -> Result<Vec<CosetValues<K::Word>>> {
        let (session, config, random_columns) =
            (self.session, self.session.config(), self.hiding.random_columns);
        let (field, rows) = (config.field(), chunks.first().ok_or(ShapeError::NoMatrix)?.0.rows());
        let (one, columns) = (K::Word::from(1), config.degree() + random_columns);

        let decrement = |value: K::Word| K::Word::truncate(value.into() - 1);
        let negate = |value: K::Word| field.mul(value, decrement(field.modulus()));
        let extra_columns =
            chunks.iter().map(|_| self.generate_matrix(MaskKind::Polynomial, rows, random_columns));
        let extra_columns = extra_columns.collect::<Result<Vec<_>>>()?;

        // A chunk's weight is the inverse of the other cosets' vanishing polynomials at its own first point.
        let powers: Vec<K::Word> = chunks.iter().map(|&(_, shift)| field.pow(shift, rows as u64)).collect();
        let compute_inverse_weight = |index: usize| {
            let others = powers.iter().enumerate().filter(|&(other, _)| other != index);
            let evaluate = |(_, &power)| decrement(field.mul(powers[index], field.inverse(power)));
            others.map(evaluate).fold(one, |product, factor| field.mul(product, factor))
        };
        let (last_index, mut masks) = (chunks.len() - 1, Vec::new());
        let last_mask = session.allocate_zeroed(rows, columns)?;
        for index in 0..last_index {
            let ratio =
                field.mul(compute_inverse_weight(last_index), field.inverse(compute_inverse_weight(index)));
            let mask = masks.push_mut(self.generate_matrix(MaskKind::Polynomial, rows, columns)?);
            session.write_weighted_sum(&last_mask, [(one, &last_mask), (negate(ratio), mask)])?;
        }
        masks.push(last_mask);

        let mask_chunk = |index: usize| {
            let ((values, shift), mask) = (&chunks[index], &masks[index]);
            let inverse = Transform::inverse(config.roots()).shifted(*shift);
            let parts = [values.as_matrix()?, extra_columns[index].as_matrix()?];
            let unmasked = session.materialize(&parts.map(|part| CommitInput::transformed(part, inverse)))?;
            let coefficients = session.allocate(2 * rows, columns)?;
            session.write_weighted_sum(
                &coefficients.slice_rows(0..rows)?,
                [(one, &unmasked), (negate(one), mask)],
            )?;
            let high_terms = [(field.inverse(powers[index]), mask), (0.into(), mask)];
            session.write_weighted_sum(&coefficients.slice_rows(rows..2 * rows)?, high_terms)?;
            let forward =
                CommitInput::transformed(coefficients.as_matrix()?, Transform::forward(config.roots()));
            Ok((session.materialize(&[forward])?, one))
        };
        (0..chunks.len()).map(mask_chunk).collect()
    }

    /// Commits to `inputs`, each with salts of this `kind`.
    pub fn commit_salted(
        mut self,
        kind: MaskKind,
        trees: &TreeConfig<K>,
        inputs: &[CommitInput<'_, K>],
    ) -> Result<Commitment<K>> {
        let Hiding { input_salt_columns, fri_salt_columns, .. } = *self.hiding;
        let columns = if kind == MaskKind::FriSalt { fri_salt_columns } else { input_salt_columns };
        let generate =
            |input: &CommitInput<'_, K>| self.generate_matrix(kind, input.count_output_rows()?, columns);
        let salts = inputs.iter().map(generate).collect::<Result<Vec<_>>>()?;
        let pair = |(&input, salt)| Ok([input, CommitInput::salt(DeviceMatrix::as_matrix(salt)?)]);
        self.session
            .commit(trees, inputs.iter().zip(&salts).map(pair).collect::<Result<Vec<_>>>()?.as_flattened())
    }
}
