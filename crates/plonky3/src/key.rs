//! The part of a proof that depends only on the AIR and its height, and its stored form.

use hashmill::device::{Device, SecretScope};
use hashmill::stark::Graph;
use hashmill::{Engine, ShapeError};
use p3_commit::UnivariateStarkPcs;
use p3_uni_stark::{PreprocessedProverData, PreprocessedVerifierKey, Proof, Val, setup_preprocessed};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::bounds::{ProverConfig, UniAir};
use crate::driver::{Statement, check_support, prove_statement};
use crate::error::{KeyError, ProverError, ProverResult, Unsupported};
use crate::failure::Failure;
use crate::field::{KernelField, with_kernel_field};
use crate::gpu_pcs::find_gpu_pcs;
use crate::lowering_cache::Fingerprint;
use crate::report::ProofReport;
use crate::table::LoweredAir;
use crate::trace::{PinnedTrace, Trace};
use crate::uni::UniStatement;
use crate::workload::describe_proof;

/// A stored key is this line, a [`StoredKey`] in postcard's encoding, and the SHA-256 digest of both.
const HEADER: &[u8] = b"hashmill proving key 1\n";
const CHECKSUM_LEN: usize = 32;

#[derive(Serialize, Deserialize)]
struct StoredKey<G> {
    log_rows: usize,
    fingerprint: Fingerprint,
    /// The commitment to the preprocessed columns if there are any, in postcard's encoding.
    preprocessed: Vec<u8>,
    /// The graph of the constraints, and the logarithm of the number of quotient chunks.
    lowered: Option<(G, usize)>,
}

/// An AIR that is prepared for proofs of one height: its constraints are evaluated symbolically and compiled, and its
/// preprocessed columns are committed. Any threads may prove with one key at once.
pub struct ProvingKey<'a, SC: ProverConfig, A> {
    config: &'a SC,
    air: &'a A,
    log_rows: usize,
    preprocessed: Option<(PreprocessedProverData<SC>, PreprocessedVerifierKey<SC>)>,
    /// `None` if the configuration cannot run on a device.
    lowered: Option<LoweredAir>,
    /// The one that the engine selected when the key was made.
    device: Option<Device>,
}

impl<'a, SC: ProverConfig, A: UniAir<SC>> ProvingKey<'a, SC, A> {
    /// The key for traces of `2^log_rows` rows. It fails if a named device cannot run the configuration.
    pub fn new(config: &'a SC, air: &'a A, log_rows: usize) -> Result<Self, ProverError> {
        Self::commit_preprocessed(config, air, log_rows)?.compile()
    }

    /// The key that [`to_bytes`](Self::to_bytes) saved. It is a [`KeyError`] if the bytes are damaged, or were saved
    /// for other constraints, fields or preprocessed columns.
    ///
    /// The preprocessed columns are committed again, and the kernels come from the engine's cache.
    pub fn from_bytes(config: &'a SC, air: &'a A, bytes: &[u8]) -> Result<Self, ProverError> {
        if !bytes.starts_with(HEADER) {
            return Err(KeyError::UnknownFormat.into());
        }
        let (content, checksum) = bytes.split_last_chunk::<CHECKSUM_LEN>().ok_or(KeyError::Damaged)?;
        let body = content.strip_prefix(HEADER).filter(|_| Sha256::digest(content)[..] == checksum[..]);
        let stored: StoredKey<Graph> =
            body.and_then(|body| postcard::from_bytes(body).ok()).ok_or(KeyError::Damaged)?;
        let key = Self::commit_preprocessed(config, air, stored.log_rows)?;
        if key.create_statement(&[]).compute_fingerprint() != stored.fingerprint {
            return Err(KeyError::StaleConstraints.into());
        }
        if key.encode_preprocessed() != stored.preprocessed {
            return Err(KeyError::StalePreprocessed.into());
        }
        let lowered = stored.lowered.map(|(graph, log_chunk_count)| LoweredAir {
            constraints: graph.into(),
            fractions: None,
            log_chunk_count,
        });
        Self { lowered, ..key }.compile()
    }

    /// Its stored form, which depends on no device.
    pub fn to_bytes(&self) -> Vec<u8> {
        let stored = StoredKey {
            log_rows: self.log_rows,
            fingerprint: self.create_statement(&[]).compute_fingerprint(),
            preprocessed: self.encode_preprocessed(),
            lowered: self.lowered.as_ref().map(|air| (&*air.constraints, air.log_chunk_count)),
        };
        let mut bytes = [HEADER, &encode(&stored)].concat();
        bytes.extend(Sha256::digest(&bytes));
        bytes
    }

    /// The proof that [`prove_with_preprocessed`](crate::prove_with_preprocessed) gives, and how it was made.
    pub fn prove<'t>(
        &self,
        trace: impl Into<Trace<'t, Val<SC>>>,
        public_values: &[Val<SC>],
    ) -> Result<(Proof<SC>, ProofReport), ProverError> {
        let (_span, trace) = (tracing::info_span!("prove").entered(), trace.into());
        ShapeError::ensure_equal("the number of the trace's rows", 1 << self.log_rows, trace.shape.0)?;
        ShapeError::ensure_equal("the number of the trace's columns", self.air.width(), trace.shape.1)?;
        prove_statement(&self.create_statement(public_values), vec![trace])
            .map_err(|failure| failure.into_prover_error(self.config))
    }

    /// A trace of zeros with this key's shape, in pinned memory if the key has a device. Under a hiding PCS, that
    /// memory is wiped when it is dropped.
    pub fn allocate_trace(&self) -> Result<PinnedTrace<Val<SC>>, ProverError> {
        let _scope = SC::Pcs::ZK.then(SecretScope::enter);
        Ok(PinnedTrace::allocate(self.device.as_ref(), (1 << self.log_rows, self.air.width()))?)
    }

    /// The last argument of `p3_uni_stark::verify_with_preprocessed`.
    pub fn verifier_key(&self) -> Option<&PreprocessedVerifierKey<SC>> {
        self.preprocessed.as_ref().map(|(_, key)| key)
    }

    /// The logarithm of its traces' height.
    pub fn log_rows(&self) -> usize {
        self.log_rows
    }

    fn commit_preprocessed(config: &'a SC, air: &'a A, log_rows: usize) -> ProverResult<Self> {
        let max_log_rows = config.pcs().log_max_trace_height().saturating_sub(config.is_zk());
        ShapeError::ensure_within("`log_rows`", 0, max_log_rows, log_rows)?;
        // Plonky3 would panic on another height.
        if let Some(columns) = air.preprocessed_trace().filter(|columns| columns.width > 0) {
            let rows = p3_matrix::Matrix::height(&columns);
            ShapeError::ensure_equal("the number of preprocessed rows", 1 << log_rows, rows)?;
        }
        let preprocessed = setup_preprocessed(config, air, log_rows)
            .map_err(|error| Failure::Upstream(error).into_prover_error(config))?;
        Ok(Self { config, air, log_rows, preprocessed, lowered: None, device: None })
    }

    fn create_statement<'s>(&'s self, public_values: &'s [Val<SC>]) -> UniStatement<'s, SC, A> {
        let (shape, preprocessed) =
            ((1 << self.log_rows, self.air.width()), self.preprocessed.as_ref().map(|(data, _)| data));
        UniStatement::new(self.config, self.air, shape, public_values, preprocessed)
            .with_lowered(self.lowered.as_ref())
    }

    fn encode_preprocessed(&self) -> Vec<u8> {
        encode(&self.verifier_key().map(|key| &key.commitment))
    }

    fn compile(self) -> ProverResult<Self> {
        with_kernel_field!(Val<SC>, K => self.compile_for::<K>())
    }

    /// Lowers the AIR, and loads the kernels on the device that the engine selects.
    fn compile_for<K: KernelField>(self) -> ProverResult<Self> {
        let Some(pcs) = find_gpu_pcs::<SC, K>(self.config) else {
            return Unsupported::Pcs.ensure_fallback_allowed(Engine::global()?).map(|()| self);
        };
        let public_values = vec![Val::<SC>::default(); self.air.num_public_values()];
        let statement = self.create_statement(&public_values);
        statement.validate()?;
        pcs.validate_disclosure(&statement.describe_disclosure())?;
        let Ok(scheme) = pcs.get_scheme()? else { return Ok(self) };
        if !check_support(&scheme, statement.shapes())? {
            return Ok(self);
        }
        let lowered = statement.lower_table(&scheme, 0)?.air;
        let workload = describe_proof(&scheme, &[(statement.shapes()[0], lowered.log_chunk_count)]);
        let device = scheme.prover.run(&workload, &scheme.input_trees, |device| {
            let load_constraints = || device.load_constraints(&[&lowered.constraints], &[]);
            device.run_session_concurrently(&scheme.input_trees, 0, |_| Ok(()), load_constraints)?;
            Ok(device.device().clone())
        })?;
        Ok(Self { lowered: Some(lowered), device, ..self })
    }
}

impl<SC: ProverConfig, A> std::fmt::Debug for ProvingKey<'_, SC, A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ProvingKey").field("log_rows", &self.log_rows).finish_non_exhaustive()
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(value).expect("every sequence has a known length")
}
