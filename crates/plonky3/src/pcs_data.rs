//! What the PCS keeps of a commitment.

use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use hashmill::Result;
use hashmill::device::DeviceId;
use hashmill::stark::{CommitInput, Commitment, ProverDevice};
use p3_field::coset::TwoAdicMultiplicativeCoset;
use p3_field::{PrimeField64, TwoAdicField};
use p3_matrix::Matrix;
use p3_matrix::dense::RowMajorMatrix;

use crate::field::{KernelField, to_canonical, view_matrix};
use crate::scheme::{Scheme, Shape};

/// A matrix as the caller passed it.
#[derive(Clone, Debug)]
pub(crate) struct PcsInput<F: TwoAdicField> {
    pub matrix: RowMajorMatrix<F>,
    /// The coset of its values, or `None` if it is an LDE already.
    pub domain: Option<TwoAdicMultiplicativeCoset<F>>,
}

impl<F: TwoAdicField + PrimeField64> PcsInput<F> {
    pub fn to_commit_input<K: KernelField>(&self, scheme: &Scheme<K>) -> Result<CommitInput<'_, K>> {
        let matrix = view_matrix::<K, F>(&self.matrix)?;
        Ok(self.domain.map_or(CommitInput::unchanged(matrix), |domain| {
            CommitInput::transformed(matrix, scheme.create_lde(to_canonical::<K>(domain.shift())))
        }))
    }

    pub fn get_shape(&self, log_blowup: usize) -> Shape {
        let halvings = if self.domain.is_some() { 0 } else { log_blowup };
        (self.matrix.height().unbounded_shr(halvings as u32), self.matrix.width())
    }
}

/// A commitment, and the device that holds it.
pub(crate) type DeviceCommitment<K> = (ProverDevice<K>, Commitment<K>);

/// The copies of one commitment on the devices that proofs have needed it on. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct DeviceCopies(Arc<Mutex<Vec<Box<dyn Any + Send + Sync>>>>);

impl DeviceCopies {
    /// The copy on `device`, or else the result of `commit`, which becomes that copy.
    pub fn get_or_commit<K: KernelField>(
        &self,
        device: &ProverDevice<K>,
        commit: impl FnOnce() -> Result<Commitment<K>>,
    ) -> Result<Commitment<K>> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let find = |copies: &[Box<dyn Any + Send + Sync>]| {
            let mut typed = copies.iter().filter_map(|copy| copy.downcast_ref::<DeviceCommitment<K>>());
            typed.find(|(holder, _)| holder == device).map(|(_, commitment)| commitment.clone())
        };
        if let Some(commitment) = find(&lock()) {
            return Ok(commitment);
        }
        // The lock is not held meanwhile, so a concurrent proof may have added its own copy.
        let (commitment, mut copies) = (commit()?, lock());
        Ok(find(&copies).unwrap_or_else(|| {
            copies.push(Box::new((device.clone(), commitment.clone())));
            commitment
        }))
    }
}

/// The `ProverData` of [`TwoAdicFriPcs`](crate::TwoAdicFriPcs). `Host` is that of its `Mmcs`.
///
/// If the commitment was made on a GPU, its LDEs and its tree stay there until this is dropped, as do their
/// copies on the GPUs that later proofs run on. The input matrices are kept too, so that the CPU can take over from a lost GPU.
#[derive(Clone)]
pub struct PcsData<F: TwoAdicField, Host> {
    /// A [`DeviceCommitment`], whose field is not known from `F` by type.
    on_device: Option<(DeviceId, Arc<dyn Any + Send + Sync>)>,
    /// That commitment, and its copies on other devices.
    pub(crate) copies: DeviceCopies,
    /// Empty unless the commitment was made on a GPU.
    pub(crate) inputs: Vec<PcsInput<F>>,
    /// Filled from the start, or else once the GPU has failed.
    pub(crate) host: OnceLock<Host>,
}

impl<F: TwoAdicField, Host> PcsData<F, Host> {
    pub(crate) fn from_host(host: Host) -> Self {
        Self { on_device: None, copies: DeviceCopies::default(), inputs: Vec::new(), host: host.into() }
    }

    pub(crate) fn from_device<K: KernelField>(
        commitment: DeviceCommitment<K>,
        inputs: Vec<PcsInput<F>>,
    ) -> Self {
        let copies = DeviceCopies(Arc::new(Mutex::new(vec![Box::new(commitment.clone())])));
        Self {
            on_device: Some((commitment.0.id(), Arc::new(commitment))),
            copies,
            inputs,
            host: OnceLock::new(),
        }
    }

    pub(crate) fn get_device_commitment<K: KernelField>(&self) -> Option<&DeviceCommitment<K>> {
        self.on_device.as_ref()?.1.downcast_ref()
    }

    /// The device that the commitment was made on, unless that was the CPU.
    pub fn device(&self) -> Option<DeviceId> {
        self.on_device.as_ref().map(|&(id, _)| id)
    }
}

impl<F: TwoAdicField, Host> std::fmt::Debug for PcsData<F, Host> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "PcsData({})", self.device().map_or("cpu".into(), |device| device.to_string()))
    }
}
