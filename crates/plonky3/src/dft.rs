//! Plonky3's transforms, done by hashmill.

use std::sync::Arc;

use hashmill::poly::{Order, Transform};
use hashmill::{Engine, Error, LaneWord};
use p3_dft::{Radix2DitParallel, TwoAdicSubgroupDft};
use p3_field::TwoAdicField;
use p3_matrix::Matrix;
use p3_matrix::bitrev::{BitReversedMatrixView, BitReversibleMatrix};
use p3_matrix::dense::RowMajorMatrix;

use crate::discard::drop_matrix;
use crate::engine::{EngineChoice, prefers_upstream};
use crate::error::{ProverResult, Unsupported};
use crate::field::{KernelField, into_elements, view_matrix, view_words, with_kernel_field};

/// The CPU finishes a transform of fewer elements than this before a GPU would answer.
const MIN_GPU_ELEMENTS: usize = 1 << 15;

/// A replacement for [`Radix2DitParallel`], with the same results in the same order.
///
/// hashmill does the transforms in BabyBear, KoalaBear and Goldilocks, where [`Engine::global`] puts them, and Plonky3
/// does those in any other field. The trait cannot return an error, so a transform panics if a named device cannot
/// do it. So does a height that is not a power of two or is past the field's limit, as in Plonky3.
#[derive(Clone, Debug, Default)]
pub struct Dft<F> {
    upstream: Radix2DitParallel<F>,
    engine: EngineChoice,
}

/// A transform that the trait asks for.
#[derive(Clone, Copy)]
enum Request {
    Forward,
    Inverse,
    Lde { blowup: usize },
}

impl<F: TwoAdicField + Ord> Dft<F> {
    /// Sends transforms to `engine`, and keeps to its number of threads.
    #[must_use]
    pub fn with_engine(self, engine: Arc<Engine>) -> Self {
        Self { engine: EngineChoice::new(&engine), ..self }
    }

    /// The transformed matrix, or the given one if Plonky3 is to transform or refuse it.
    fn run(
        &self,
        mut matrix: RowMajorMatrix<F>,
        shift: F,
        request: Request,
    ) -> Result<RowMajorMatrix<F>, RowMajorMatrix<F>> {
        let result = with_kernel_field!(F, K => self.try_transform::<K>(&mut matrix, shift, request));
        let Some(values) = result.unwrap_or_else(|error| panic!("the transform failed: {error}")) else {
            return Err(matrix);
        };
        let width = matrix.width();
        drop_matrix(matrix);
        Ok(RowMajorMatrix::new(values, width))
    }

    fn try_transform<K: KernelField>(
        &self,
        matrix: &mut RowMajorMatrix<F>,
        shift: F,
        request: Request,
    ) -> ProverResult<Option<Vec<F>>> {
        let Some(field) = K::from_upstream::<F>() else {
            return Unsupported::Fields.ensure_fallback_allowed(self.engine.get()?).map(|()| None);
        };
        if matrix.values.is_empty() || shift == F::ZERO {
            return Ok(None);
        }
        let reduce = |&word: &K::Word| field.mul(word, 1.into());
        let (roots, shift) = (field.default_roots(), field.decode(reduce(&view_words::<K, F>(&[shift])?[0])));
        let transform = match request {
            Request::Forward => Transform::forward(roots).ordered(Order::BitReversed),
            Request::Inverse => Transform::inverse(roots),
            Request::Lde { blowup } => Transform::extension(roots, blowup).ordered(Order::BitReversed),
        };
        let engine = self.engine.select_for_job(matrix.values.len() < MIN_GPU_ELEMENTS)?;
        if K::Word::LIMBS > 1 && prefers_upstream::<F>(&engine) {
            return Ok(None);
        }
        let run = |matrix: &RowMajorMatrix<F>| {
            engine.transform(&transform.shifted(shift), &view_matrix::<K, F>(matrix)?)
        };
        let mut result = run(matrix);
        // Plonky3's Goldilocks values need not be canonical, though all but one in 2^32 are.
        if let Err(Error::OutsideField { .. }) = result {
            matrix.values =
                into_elements::<K, F>(view_words::<K, F>(&matrix.values)?.iter().map(reduce).collect());
            result = run(matrix);
        }
        match result {
            Ok(words) => Ok(Some(into_elements::<K, F>(words))),
            Err(error) if engine.get_required_device().is_some() => Err(error.into()),
            Err(error) => {
                tracing::warn!("Plonky3 does a transform, since {error}");
                Ok(None)
            }
        }
    }
}

impl<F: TwoAdicField + Ord> TwoAdicSubgroupDft<F> for Dft<F> {
    type Evaluations = BitReversedMatrixView<RowMajorMatrix<F>>;

    fn dft_batch(&self, matrix: RowMajorMatrix<F>) -> Self::Evaluations {
        self.coset_dft_batch(matrix, F::ONE)
    }

    fn coset_dft_batch(&self, matrix: RowMajorMatrix<F>, shift: F) -> Self::Evaluations {
        self.run(matrix, shift, Request::Forward).map_or_else(
            |matrix| self.upstream.coset_dft_batch(matrix, shift),
            BitReversibleMatrix::bit_reverse_rows,
        )
    }

    fn idft_batch(&self, matrix: RowMajorMatrix<F>) -> RowMajorMatrix<F> {
        self.coset_idft_batch(matrix, F::ONE)
    }

    fn coset_idft_batch(&self, matrix: RowMajorMatrix<F>, shift: F) -> RowMajorMatrix<F> {
        self.run(matrix, shift, Request::Inverse)
            .unwrap_or_else(|matrix| self.upstream.coset_idft_batch(matrix, shift))
    }

    fn coset_lde_batch(&self, matrix: RowMajorMatrix<F>, added_bits: usize, shift: F) -> Self::Evaluations {
        let blowup = 2usize.saturating_pow(added_bits.try_into().unwrap_or(u32::MAX));
        self.run(matrix, shift, Request::Lde { blowup }).map_or_else(
            |matrix| self.upstream.coset_lde_batch(matrix, added_bits, shift),
            BitReversibleMatrix::bit_reverse_rows,
        )
    }
}
