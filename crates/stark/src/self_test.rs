//! Fixed inputs for the self-tests of the stages' kernels.

use hashmill_device::Stream;
use hashmill_error::Result;
use hashmill_field::{HostExt, PrimeField, RootsOfUnity};
use hashmill_matrix::{DeviceMatrix, Layout};

use crate::config::FieldConfig;
use crate::vector::DeviceVector;

/// A column-major matrix of fixed words, on the host and on the device.
pub(crate) struct SampleMatrix<F: PrimeField> {
    pub words: Vec<F::Word>,
    pub on_device: DeviceMatrix<F::Word>,
}

impl<F: PrimeField> SampleMatrix<F> {
    pub fn get_word(&self, row: usize, column: usize) -> F::Word {
        self.words[column * self.on_device.rows() + row]
    }
}

impl<F: PrimeField> FieldConfig<F> {
    /// Words that are spread over the whole field. Each `seed` gives others.
    pub(crate) fn generate_words(self, seed: u64, len: usize) -> Vec<F::Word> {
        let (field, step) = (self.field(), self.field().pow(self.roots().usual_shift(), 1001 + 2 * seed));
        std::iter::successors(Some(step), |&word| Some(field.mul(word, step))).take(len).collect()
    }

    /// Elements of the extension, on the host and on the device.
    pub(crate) fn generate_vector(
        self,
        stream: &Stream,
        seed: u64,
        len: usize,
    ) -> Result<(Vec<HostExt<F>>, DeviceVector<F>)> {
        let words = self.generate_words(seed, self.degree() * len);
        let elements = words.chunks(self.degree()).map(|words| self.extension().read_words(words)).collect();
        Ok((elements, DeviceVector::upload(stream, self.extension(), &words)?))
    }

    pub(crate) fn generate_matrix(
        self,
        stream: &Stream,
        seed: u64,
        rows: usize,
        columns: usize,
    ) -> Result<SampleMatrix<F>> {
        let words = self.generate_words(seed, rows * columns);
        Ok(SampleMatrix {
            on_device: DeviceMatrix::new(stream.to_device(&words)?, rows, columns, Layout::ColumnMajor)?,
            words,
        })
    }
}
