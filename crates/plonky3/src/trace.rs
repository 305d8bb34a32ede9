//! Where a trace is when its proof begins.

use std::any::Any;

use hashmill::device::{Buffer, Device, Pinned};
use hashmill::{Cells, Encoding, Layout, Matrix, Result, ShapeError, StorageWord};
use p3_field::PrimeField64;
use p3_matrix::Matrix as _;
use p3_matrix::dense::{RowMajorMatrix, RowMajorMatrixViewMut};

use crate::discard::drop_matrix;
use crate::field::{
    KernelField, from_words, into_elements, view_elements_mut, view_matrix, with_kernel_field,
};
use crate::scheme::{Scheme, Shape};

/// A trace in pinned host memory, which its device reads without a copy on the host.
///
/// [`ProvingKey::allocate_trace`](crate::ProvingKey::allocate_trace) makes one. Pinning memory is slow, so fill the
/// same one for each proof. If the key has no device, it is in ordinary memory.
#[derive(Debug)]
pub struct PinnedTrace<F> {
    memory: Memory<F>,
    shape: Shape,
}

#[derive(Debug)]
enum Memory<F> {
    /// A `Pinned` of the field's words, whose type is not known from `F`.
    Pinned(Box<dyn Any + Send + Sync>),
    Ordinary(RowMajorMatrix<F>),
}

impl<F: PrimeField64> PinnedTrace<F> {
    /// A trace of zeros. `device` must be `None` unless the kernels know the field.
    pub(crate) fn allocate(device: Option<&Device>, shape @ (rows, columns): Shape) -> Result<Self> {
        let len = rows.saturating_mul(columns);
        let memory = match device {
            Some(device) => with_kernel_field!(F, K => Self::pin::<K>(device, len))?,
            None => Memory::Ordinary(RowMajorMatrix::new(F::zero_vec(len), columns)),
        };
        Ok(Self { memory, shape })
    }

    fn pin<K: KernelField>(device: &Device, len: usize) -> Result<Memory<F>> {
        Ok(Memory::Pinned(Box::new(device.pin::<K::Word>(len)?)))
    }

    /// Whether its memory is pinned.
    pub fn is_pinned(&self) -> bool {
        matches!(self.memory, Memory::Pinned(_))
    }

    /// Its elements, to be filled. They are zero at first, and a proof leaves them unchanged.
    pub fn as_view_mut(&mut self) -> RowMajorMatrixViewMut<'_, F> {
        fn view<K: KernelField, F: PrimeField64>(pinned: &mut dyn Any) -> &mut [F] {
            let pinned: &mut Pinned<K::Word> =
                pinned.downcast_mut().expect("it was pinned with this word type");
            // A wait fails only if the device is lost. No copy is running then, so the second call has none to wait for.
            drop(pinned.get_mut());
            view_elements_mut::<K, F>(pinned.get_mut().expect("no copy is pending"))
        }
        match &mut self.memory {
            Memory::Pinned(pinned) => RowMajorMatrixViewMut::new(
                with_kernel_field!(F, K => view::<K, F>(&mut **pinned)),
                self.shape.1,
            ),
            Memory::Ordinary(matrix) => matrix.as_view_mut(),
        }
    }
}

/// The trace of a proof. These convert into it:
///
/// - a `RowMajorMatrix`, or a reference to one, which is cloned only if Plonky3's prover takes over;
/// - a reference to a [`PinnedTrace`];
/// - a reference to a [`hashmill::Matrix`] on a device, as [`prove_resident`](crate::prove_resident) takes it.
pub struct Trace<'a, F> {
    storage: Storage<'a, F>,
    pub(crate) shape: Shape,
}

enum Storage<'a, F> {
    Owned(RowMajorMatrix<F>),
    Borrowed(&'a RowMajorMatrix<F>),
    Pinned(&'a dyn Any),
    /// `buffer` is a `Buffer` of words of `word_size` bytes, or `None` if the caller's matrix is not on a device.
    Resident {
        buffer: Option<(&'a dyn Any, &'a Device)>,
        word_size: usize,
        strides: [usize; 2],
        encoding: Encoding,
    },
}

impl<F: PrimeField64> From<RowMajorMatrix<F>> for Trace<'_, F> {
    fn from(matrix: RowMajorMatrix<F>) -> Self {
        Self { shape: (matrix.height(), matrix.width()), storage: Storage::Owned(matrix) }
    }
}

impl<'a, F: PrimeField64> From<&'a RowMajorMatrix<F>> for Trace<'a, F> {
    fn from(matrix: &'a RowMajorMatrix<F>) -> Self {
        Self { shape: (matrix.height(), matrix.width()), storage: Storage::Borrowed(matrix) }
    }
}

impl<'a, F: PrimeField64> From<&'a PinnedTrace<F>> for Trace<'a, F> {
    fn from(trace: &'a PinnedTrace<F>) -> Self {
        let storage = match &trace.memory {
            Memory::Pinned(pinned) => Storage::Pinned(&**pinned),
            Memory::Ordinary(matrix) => Storage::Borrowed(matrix),
        };
        Self { storage, shape: trace.shape }
    }
}

impl<'a, F, T: StorageWord> From<&Matrix<'a, T>> for Trace<'a, F> {
    fn from(matrix: &Matrix<'a, T>) -> Self {
        let buffer = match matrix.cells() {
            Cells::Device(buffer) => Some((buffer as &dyn Any, buffer.device())),
            _ => None,
        };
        let (word_size, strides, encoding) = (size_of::<T>(), matrix.strides(), matrix.encoding());
        let storage = Storage::Resident { buffer, word_size, strides, encoding };
        Self { storage, shape: (matrix.rows(), matrix.columns()) }
    }
}

fn downcast_pinned<K: KernelField>(pinned: &dyn Any) -> &Pinned<K::Word> {
    pinned.downcast_ref().expect("it was pinned with this word type")
}

impl<F: PrimeField64> Trace<'_, F> {
    /// The device that holds it, unless the host does.
    pub(crate) fn get_device(&self) -> Option<&Device> {
        if let Storage::Resident { buffer, .. } = self.storage { Some(buffer?.1) } else { None }
    }

    /// Its words, without a copy.
    pub(crate) fn view<K: KernelField>(&self) -> Result<Matrix<'_, K::Word>> {
        let (rows, columns) = self.shape;
        let matrix = match self.storage {
            Storage::Owned(ref matrix) => view_matrix::<K, F>(matrix)?,
            Storage::Borrowed(matrix) => view_matrix::<K, F>(matrix)?,
            Storage::Pinned(pinned) => {
                Matrix::new(downcast_pinned::<K>(pinned), rows, columns, Layout::RowMajor)?
            }
            Storage::Resident { buffer, word_size, strides, encoding } => {
                let (buffer, _) = buffer.ok_or(ShapeError::NotOnDevice)?;
                ShapeError::ensure_equal("the size of a trace's words", size_of::<K::Word>(), word_size)?;
                if encoding != K::ENCODING {
                    let is_canonical = K::ENCODING == Encoding::Canonical;
                    return Err(if is_canonical {
                        ShapeError::NotCanonical
                    } else {
                        ShapeError::NotMontgomery
                    }
                    .into());
                }
                let buffer: &Buffer<K::Word> =
                    buffer.downcast_ref().expect("there is one word type of each size");
                Matrix::strided(buffer, rows, columns, strides)?
            }
        };
        Ok(matrix.encoded(K::ENCODING))
    }

    /// Copies it to the host if it is on a device.
    pub(crate) fn download<K: KernelField>(&mut self, scheme: &Scheme<K>) -> Result<()> {
        let Some(device) = self.get_device() else { return Ok(()) };
        let words = scheme
            .prover
            .adopt_device(device)
            .run_session(0, |session| session.download(&self.view::<K>()?))?;
        self.storage = Storage::Owned(RowMajorMatrix::new(from_words::<K, F>(&words), self.shape.1));
        Ok(())
    }

    /// The matrix that Plonky3's prover takes.
    pub(crate) fn into_matrix(self) -> Result<RowMajorMatrix<F>> {
        fn copy<K: KernelField, F: PrimeField64>(pinned: &dyn Any) -> Result<Vec<F>> {
            Ok(into_elements::<K, F>(downcast_pinned::<K>(pinned).get()?.to_vec()))
        }
        match self.storage {
            Storage::Owned(matrix) => Ok(matrix),
            Storage::Borrowed(matrix) => Ok(matrix.clone()),
            Storage::Pinned(pinned) => {
                Ok(RowMajorMatrix::new(with_kernel_field!(F, K => copy::<K, F>(pinned))?, self.shape.1))
            }
            Storage::Resident { .. } => Err(ShapeError::NotOnHost.into()),
        }
    }

    /// Drops it, on another thread if that would take long.
    pub(crate) fn discard(self) {
        if let Storage::Owned(matrix) = self.storage {
            drop_matrix(matrix);
        }
    }
}
