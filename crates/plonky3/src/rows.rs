//! Any of Plonky3's matrices as one of hashmill's, without a copy.

use std::marker::PhantomData;
use std::ops::Range;

use hashmill::Source;
use p3_field::PrimeField64;
use p3_matrix::Matrix;

use crate::field::{KernelField, to_word};

/// Matrices of one height, side by side.
pub(crate) struct JoinedRows<'a, K, F, M> {
    parts: Vec<&'a M>,
    height: usize,
    fields: PhantomData<(K, F)>,
}

impl<'a, K: KernelField, F: PrimeField64, M: Matrix<F>> JoinedRows<'a, K, F, M> {
    /// One for each height, tallest first. Within a height the order is kept.
    pub fn group_by_height(matrices: &'a [M]) -> Vec<Self> {
        let mut sorted: Vec<&M> = matrices.iter().collect();
        sorted.sort_by_key(|matrix| std::cmp::Reverse(matrix.height()));
        let join =
            |parts: &[&'a M]| Self { parts: parts.to_vec(), height: parts[0].height(), fields: PhantomData };
        sorted.chunk_by(|a, b| a.height() == b.height()).map(join).collect()
    }

    pub fn to_matrix(&self) -> hashmill::Result<hashmill::Matrix<'_, K::Word>> {
        Ok(hashmill::Matrix::from_source(self)?.encoded(K::ENCODING))
    }
}

impl<K: KernelField, F: PrimeField64, M: Matrix<F>> Source<K::Word> for JoinedRows<'_, K, F, M> {
    fn shape(&self) -> (usize, usize) {
        (self.height, self.parts.iter().map(|part| part.width()).sum())
    }

    #[allow(unsafe_code, reason = "the checked accessors to part of a row copy or skip the rest of it")]
    fn read(&self, rows: Range<usize>, columns: Range<usize>, words: &mut [K::Word]) {
        let mut left = 0;
        for part in &self.parts {
            let (start, end) = (columns.start.max(left), columns.end.min(left + part.width()));
            if start < end {
                for (row, words) in
                    (rows.start..rows.end.min(part.height())).zip(words.chunks_mut(columns.len()))
                {
                    // SAFETY: the row and both columns were just limited to this part's.
                    let elements = unsafe { part.row_subseq_unchecked(row, start - left, end - left) };
                    let words = &mut words[start - columns.start..end - columns.start];
                    words.iter_mut().zip(elements).for_each(|(word, element)| *word = to_word::<K>(element));
                }
            }
            left += part.width();
        }
    }
}
