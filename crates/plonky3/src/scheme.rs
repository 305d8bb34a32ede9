//! A PCS configuration that can run on a GPU, in hashmill's types.

use std::sync::OnceLock;

use hashmill::poly::{RootsOfUnity, Transform};
use hashmill::stark::{
    CommitInput, Commitment, DeviceMatrix, FieldConfig, Prover, ProverSession, TreeConfig, Workload,
};
use hashmill::{Engine, Matrix, Result, ShapeError};
use p3_field::{ExtensionField, PrimeField64, TwoAdicField};
use p3_fri::FriParameters;

use crate::error::{ProverResult, Unsupported};
use crate::field::{KernelField, recognize_fields};
use crate::masks::{Hiding, MaskKind, Masks};
use crate::mmcs::GpuMmcs;
use crate::tree_hash::TreeHash;

/// The height and the width of a matrix before its LDE.
pub(crate) type Shape = (usize, usize);

/// Everything about a commitment scheme that a session needs.
#[derive(Clone)]
pub struct Scheme<K: KernelField> {
    pub(crate) engine: Engine,
    pub(crate) prover: Prover<K>,
    pub(crate) input_trees: TreeConfig<K>,
    pub(crate) fri_trees: TreeConfig<K>,
    /// That of the input trees.
    pub(crate) tree_hash: TreeHash,
    pub(crate) log_blowup: usize,
    pub(crate) log_final_poly_len: usize,
    max_log_arity: usize,
    pub(crate) query_pow_bits: usize,
    pub(crate) hiding: Option<Hiding>,
}

/// The values of a matrix on a subgroup, and a matrix that gets a copy of them.
pub(crate) type Values<'a, T> = (Matrix<'a, T>, Option<&'a DeviceMatrix<T>>);

/// A commitment, and for each of its matrices the values that were extended, if they have masks.
pub(crate) type MaskedCommitment<K, T> = (Commitment<K>, Vec<Option<DeviceMatrix<T>>>);

/// The parts of a PCS that its [`Scheme`] is made from.
#[derive(Clone, Debug)]
pub(crate) struct SchemeSource<I, M> {
    pub mmcs: I,
    pub fri: FriParameters<M>,
    /// The hash and the cap height of FRI's trees, from the first use on.
    pub fri_tree: OnceLock<Option<(TreeHash, usize)>>,
}

impl<I, M> SchemeSource<I, M> {
    /// Fails if the cap would not depend on the LDE of a matrix with one of these `heights`.
    pub fn check_heights<F: PrimeField64>(
        &self,
        heights: impl Iterator<Item = usize>,
    ) -> std::result::Result<(), ShapeError>
    where
        I: GpuMmcs<F>,
    {
        let blowup = 2usize.saturating_pow(self.fri.log_blowup as u32);
        self.mmcs.check_heights(&heights.map(|rows| rows.saturating_mul(blowup)).collect::<Vec<_>>())
    }

    /// As [`GpuPcs::get_scheme`](crate::gpu_pcs::GpuPcs::get_scheme).
    pub fn create_scheme<F: TwoAdicField + PrimeField64, EF: ExtensionField<F>, K: KernelField>(
        &self,
        hiding: Option<Hiding>,
    ) -> ProverResult<std::result::Result<Scheme<K>, Unsupported>>
    where
        I: GpuMmcs<F>,
        M: GpuMmcs<EF>,
    {
        let FriParameters { log_blowup, log_final_poly_len, max_log_arity, num_queries, .. } = self.fri;
        let Some(engine) = self.mmcs.get_engine()? else { return Ok(Err(Unsupported::Hash)) };
        // An `ExtensionMmcs` hides its inner one, so it is identified by a commitment to one element. That is done
        // outside the cell's lock, since Plonky3's trees use rayon's pool.
        let fri_tree = self.fri_tree.get().copied().unwrap_or_else(|| {
            let tree = M::describe_tree(&self.fri.mmcs.commit_vec(vec![EF::ZERO]).1);
            *self.fri_tree.get_or_init(|| tree)
        });
        let create_scheme = || {
            let config = recognize_fields::<K, F, EF>().ok_or(Unsupported::Fields)?;
            let input_tree @ (tree_hash, _) = self.mmcs.get_tree_type().ok_or(Unsupported::Hash)?;
            let create =
                |(hash, cap_height): (TreeHash, usize)| hash.create_tree_config(config.field(), cap_height);
            let (input_trees, fri_trees) =
                create(input_tree).zip(fri_tree.and_then(create)).ok_or(Unsupported::Hash)?;
            if !(1..=F::TWO_ADICITY).contains(&log_blowup) || max_log_arity == 0 || num_queries == 0 {
                return Err(Unsupported::Parameters);
            }
            if hiding.is_none() && I::SALT_COLUMNS + M::SALT_COLUMNS > 0 {
                return Err(Unsupported::Salts);
            }
            let (engine, prover) = (engine.clone(), engine.prover(config));
            Ok(Scheme {
                engine,
                prover,
                input_trees,
                fri_trees,
                tree_hash,
                log_blowup,
                log_final_poly_len,
                max_log_arity,
                query_pow_bits: self.fri.query_proof_of_work_bits,
                hiding,
            })
        };
        create_scheme().map(Ok).or_else(|reason| reason.ensure_fallback_allowed(engine).map(|()| Err(reason)))
    }
}

impl<K: KernelField> Scheme<K> {
    pub(crate) fn config(&self) -> FieldConfig<K> {
        self.prover.config()
    }

    /// The canonical shift of every committed coset.
    pub(crate) fn get_shift(&self) -> K::Word {
        self.config().roots().usual_shift()
    }

    /// The LDE of values on the coset with this canonical `shift`.
    pub(crate) fn create_lde(&self, shift: K::Word) -> Transform<K> {
        self.config().create_lde(1 << self.log_blowup, shift, self.get_shift())
    }

    /// The masks of a new commitment, if the scheme is hiding.
    pub(crate) fn create_masks<'a>(&'a self, session: ProverSession<'a, K>) -> Result<Option<Masks<'a, K>>> {
        self.hiding.as_ref().map(|hiding| Masks::new(session, hiding)).transpose()
    }

    /// Commits to `inputs`, with salts if there are `masks`.
    pub(crate) fn commit_inputs(
        &self,
        session: ProverSession<'_, K>,
        masks: Option<Masks<'_, K>>,
        inputs: &[CommitInput<'_, K>],
    ) -> Result<Commitment<K>> {
        match masks {
            Some(masks) => masks.commit_salted(MaskKind::InputSalt, &self.input_trees, inputs),
            None => session.commit(&self.input_trees, inputs),
        }
    }

    /// Commits to the LDEs of `matrices` that depend on the witness, as the PCS's `commit` does.
    pub(crate) fn commit_witness(
        &self,
        session: ProverSession<'_, K>,
        matrices: &[Values<'_, K::Word>],
    ) -> Result<MaskedCommitment<K, K::Word>> {
        let mut masks = self.create_masks(session)?;
        let generate = |(matrix, _): &Values<'_, K::Word>| {
            masks.as_mut().map(|masks| masks.generate_row_masks(matrix.rows(), matrix.columns())).transpose()
        };
        let masked = matrices.iter().map(generate).collect::<Result<Vec<_>>>()?;
        let inputs = matrices.iter().zip(&masked).map(|(&(matrix, copy), masked)| {
            CommitInput::transformed(matrix, self.create_lde(1.into()))
                .with_copy(copy)
                .with_masks(masked.as_ref())
        });
        Ok((self.commit_inputs(session, masks, &inputs.collect::<Vec<_>>())?, masked))
    }

    /// Whether matrices of these shapes can be committed and opened.
    pub(crate) fn supports(&self, shapes: &[Shape]) -> bool {
        let max_log_rows = self.config().roots().max_log_rows() as usize;
        let is_supported = |&(rows, columns): &Shape| {
            let log_rows = rows.trailing_zeros() as usize;
            let is_foldable = self.log_final_poly_len == 0 || log_rows > self.log_final_poly_len;
            rows.is_power_of_two() && columns > 0 && is_foldable && log_rows + self.log_blowup <= max_log_rows
        };
        !shapes.is_empty() && shapes.iter().all(is_supported)
    }

    /// [`supports`](Self::supports), but an error instead of `false` if the engine requires a device.
    pub(crate) fn check_support(&self, shapes: &[Shape]) -> ProverResult<bool> {
        match self.supports(shapes) {
            true => Ok(true),
            false => Unsupported::Shape.ensure_fallback_allowed(&self.engine).map(|()| false),
        }
    }

    /// The workload of committing to these trees of matrices and opening them.
    pub(crate) fn describe_commitments(&self, commitments: Vec<Vec<Shape>>) -> Workload {
        Workload {
            log_arity: self.max_log_arity,
            fri_salt_columns: self.hiding.as_ref().map_or(0, |hiding| hiding.fri_salt_columns),
            ..Workload::new(commitments, self.log_blowup)
        }
    }

    /// The device memory that a session for `workload` needs.
    pub(crate) fn estimate_memory(&self, workload: &Workload) -> u64 {
        workload.estimate_session_memory(self.config(), &self.input_trees)
    }
}
