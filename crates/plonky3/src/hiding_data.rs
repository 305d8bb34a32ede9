//! What the hiding PCS keeps of a commitment.

use std::fmt;
use std::sync::Arc;

use hashmill::stark::{CommitInput, Commitment, ProverDevice, ProverSession};
use hashmill::{Result, ShapeError};
use p3_field::coset::TwoAdicMultiplicativeCoset;
use p3_field::{PrimeField64, TwoAdicField};
use p3_matrix::Matrix;
use p3_matrix::dense::RowMajorMatrix;

use crate::field::{KernelField, view_matrix};
use crate::pcs_data::{DeviceCopies, PcsInput};
use crate::scheme::Scheme;

/// The `ProverData` of [`HidingFriPcs`](crate::HidingFriPcs). `Upstream` is that of Plonky3's type, which lets a private
/// commitment be opened only once.
#[derive(Clone)]
pub struct HidingPcsData<F: TwoAdicField, Upstream> {
    pub(crate) upstream: Upstream,
    /// Present for preprocessed columns, which the proofs on a device need too.
    pub(crate) public: Option<Arc<PublicColumns<F>>>,
}

impl<F: TwoAdicField, Upstream> HidingPcsData<F, Upstream> {
    pub(crate) fn wrap_private<C>((commitment, upstream): (C, Upstream)) -> (C, Self) {
        (commitment, Self { upstream, public: None })
    }
}

/// Leaves out the matrices, which hold the witness.
impl<F: TwoAdicField, Upstream> fmt::Debug for HidingPcsData<F, Upstream> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HidingPcsData").finish_non_exhaustive()
    }
}

/// Preprocessed matrices with a row of zeros after each of their own, and the salts that they were committed with.
pub(crate) struct PublicColumns<F: TwoAdicField> {
    inputs: Vec<PcsInput<F>>,
    salts: Vec<RowMajorMatrix<F>>,
    copies: DeviceCopies,
}

/// `matrix` with a row of zeros after each of its own.
pub(crate) fn interleave_zeros<F: PrimeField64>(matrix: &RowMajorMatrix<F>) -> RowMajorMatrix<F> {
    RowMajorMatrix::new(matrix.with_zero_cols(matrix.width()).values, matrix.width())
}

impl<F: TwoAdicField + PrimeField64> PublicColumns<F> {
    pub fn new(
        evaluations: Vec<(TwoAdicMultiplicativeCoset<F>, RowMajorMatrix<F>)>,
        salts: Vec<RowMajorMatrix<F>>,
    ) -> Self {
        let convert = |(domain, matrix)| PcsInput { matrix: interleave_zeros(&matrix), domain: Some(domain) };
        Self {
            inputs: evaluations.into_iter().map(convert).collect(),
            salts,
            copies: DeviceCopies::default(),
        }
    }

    /// The commitment on `device`, whose `session` this is. It stays there for later proofs.
    pub fn load_commitment<K: KernelField>(
        &self,
        device: &ProverDevice<K>,
        session: ProverSession<'_, K>,
        scheme: &Scheme<K>,
    ) -> Result<Commitment<K>> {
        self.copies.get_or_commit(device, || {
            ShapeError::ensure_equal("the number of salted matrices", self.inputs.len(), self.salts.len())?;
            let pair = |(input, salt)| {
                Ok([PcsInput::to_commit_input(input, scheme)?, CommitInput::salt(view_matrix::<K, F>(salt)?)])
            };
            let inputs = self.inputs.iter().zip(&self.salts).map(pair).collect::<Result<Vec<_>>>()?;
            session.commit(&scheme.input_trees, inputs.as_flattened())
        })
    }
}
