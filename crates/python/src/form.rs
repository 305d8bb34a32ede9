//! An instance with the caller's encoding, and digests as arrays.

use hashmill::merkle::{AnyHasher, Digest, DigestFormat, TreeInstance};
use hashmill::poly::ProverField;
use hashmill::{Encoding, Engine, Field, Goldilocks, IntegerType, Layout, PrimeField};
use pyo3::prelude::*;

use crate::array::{Array, Storage};
use crate::error::{Failure, Result, bad_setting, bad_shape, bad_type};
use crate::host_array::{get_dtype_name, to_numpy_rows};

/// A field whose words NumPy can hold.
pub trait ArrayField: ProverField<Word: numpy::Element + TryFrom<u64>> {}
impl<F: ProverField<Word: numpy::Element + TryFrom<u64>>> ArrayField for F {}

/// Evaluates `$body` with the hasher of a `TreeInstance`. It is compiled once for each field type.
macro_rules! with_hasher {
    ($instance:expr, $hasher:ident => $body:expr) => {
        match $instance.hasher() {
            hashmill::merkle::AnyHasher::Monty31($hasher) => $body,
            hashmill::merkle::AnyHasher::Goldilocks($hasher) => $body,
        }
    };
}
pub(crate) use with_hasher;

/// The bytes in one value of an instance's matrices.
pub fn get_word_size(instance: TreeInstance) -> usize {
    match instance.hasher() {
        AnyHasher::Monty31(_) => size_of::<u32>(),
        AnyHasher::Goldilocks(_) => size_of::<u64>(),
    }
}

/// The bytes in one item of an instance's digests.
pub fn get_digest_item_size(instance: TreeInstance) -> usize {
    match instance.digest_format() {
        DigestFormat::Monty31(_) => size_of::<u32>(),
        DigestFormat::Goldilocks => size_of::<u64>(),
        DigestFormat::Bytes => size_of::<u8>(),
    }
}

/// An instance, and how the caller writes its field's elements.
#[derive(Clone, Copy, Hash)]
pub struct Form {
    pub instance: TreeInstance,
    pub encoding: Encoding,
}

impl FromPyObject<'_, '_> for Form {
    type Error = Failure;

    /// From the instance's name, and whether words are Montgomery's.
    fn extract(pair: Borrowed<'_, '_, PyAny>) -> Result<Self> {
        let (name, is_montgomery): (String, bool) = pair.extract()?;
        let instance = name.parse()?;
        if is_montgomery && get_word_size(instance) != size_of::<u32>() {
            return Err(bad_setting(format!("{instance} has only canonical values; omit montgomery=True")));
        }
        Ok(Self {
            instance,
            encoding: if is_montgomery { Encoding::Montgomery } else { Encoding::Canonical },
        })
    }
}

impl Form {
    /// Converts words of `field` between the caller's encoding and Montgomery's. Their count is a multiple of 4.
    pub fn recode(self, engine: &Engine, field: Field, words: &mut [u32], to: Encoding) {
        if self.encoding == Encoding::Canonical {
            engine.recode(Field::get_extension(field.default_roots()), bytemuck::cast_slice_mut(words), to);
        }
    }

    /// The memory of the array that shows `digests` to the caller.
    pub fn encode_digests(self, engine: &Engine, digests: Vec<Digest>) -> Vec<u32> {
        let mut words = bytemuck::cast_vec(digests);
        if let DigestFormat::Monty31(field) = self.instance.digest_format() {
            self.recode(engine, field, &mut words, Encoding::Canonical);
        }
        words
    }

    /// The array of the `words` from [`encode_digests`](Self::encode_digests). Its shape is `lengths` and then the
    /// items of a digest.
    pub fn to_digest_array<'py>(
        self,
        py: Python<'py>,
        words: Vec<u32>,
        lengths: &[usize],
    ) -> Result<Bound<'py, PyAny>> {
        to_numpy_rows(py, words, lengths, size_of::<Digest>(), get_digest_item_size(self.instance))
    }

    /// The digest in each row of the host `array`, which is the caller's `name`. With an `engine`, its threads
    /// convert the encoding.
    pub fn read_digests(self, engine: Option<&Engine>, array: &Array, name: &str) -> Result<Vec<Digest>> {
        let (expected, found) =
            (size_of::<Digest>() / get_digest_item_size(self.instance), array.shape.columns);
        if found != expected {
            return Err(bad_shape(format!("a digest of the {name} must be {expected} values, not {found}")));
        }
        Ok(match (self.instance.digest_format(), engine) {
            (DigestFormat::Monty31(field), Some(engine)) => {
                let mut words = array.matrix(self.encoding)?.words(field, self.encoding)?;
                self.recode(engine, field, &mut words, Encoding::Montgomery);
                bytemuck::pod_collect_to_vec(&words)
            }
            (DigestFormat::Monty31(field), None) => bytemuck::pod_collect_to_vec(
                &array.matrix(self.encoding)?.words(field, Encoding::Montgomery)?,
            ),
            (DigestFormat::Goldilocks, _) => {
                bytemuck::pod_collect_to_vec(&array.matrix(self.encoding)?.words(Goldilocks, self.encoding)?)
            }
            (DigestFormat::Bytes, _) => bytemuck::pod_collect_to_vec(view_bytes(array, name)?),
        })
    }
}

fn view_bytes<'a>(array: &'a Array, name: &str) -> Result<&'a [u8]> {
    let (Storage::Host(host), Some(Layout::RowMajor)) = (&array.storage, array.shape.dense_layout()) else {
        return Err(bad_shape(format!("the {name} must be on the host, in C order and without gaps")));
    };
    match host.integer {
        IntegerType { size: 1, signed: false, .. } => Ok(host.bytes()),
        other => {
            Err(bad_type(format!("the {name} of a byte hash must hold uint8, not {}", get_dtype_name(other))))
        }
    }
}
