//! Masks and salts: uniform elements of the field, from ChaCha20 on the device.
//!
//! A thread fills up to [`RUN_LEN`] consecutive rows of one column. Its nonce is the index of the matrix under this key,
//! the column and the run, so no two threads share a block. It takes the words of its blocks in order, cuts each to the
//! bits of p, and skips those that are not below p.
#![allow(unsafe_code, reason = "launching a kernel")]

mod chacha;

use std::array::from_fn;

use hashmill_device::{Buffer, Code, Kernel, SecretScope, Stream, Strided, signature};
use hashmill_error::{Error, Result, ShapeError};
use hashmill_field::{FieldLanes, LaneWord, PrimeField};
use hashmill_lanes::{Scalar, Word, Word32};
use hashmill_matrix::{DeviceMatrix, Layout, MatrixArgument, locate_element};
use hashmill_runtime::{KernelSpec, KernelStore};
use hashmill_trace::{Integer, U32, Variable, do_while, global_thread, when};

use self::chacha::{BLOCK_WORDS, KEY_WORDS, compute_block};
use crate::session::ProverSession;
use crate::traced::GROUP_SIZE;

/// Rows that one thread fills. Four blocks nearly always hold as many 31-bit elements.
const RUN_LEN: u32 = 56;

/// A ChaCha20 key on a device, which fills each matrix from a stream of its own. It cannot be cloned, so no stream is
/// used twice. Its memory is wiped when it is dropped.
#[derive(Debug)]
pub struct MaskGenerator {
    key: Buffer<u32>,
    next_stream: u32,
}

signature! {
    /// Fills `matrix`, with a thread for each column of each run of rows.
    pub(crate) struct FillMasks => FillMasksParameters {
        matrix: MatrixArgument,
        rows: u32,
        columns: usize,
        thread_count: usize,
        key: Buffer<u32>,
        stream_index: u32,
    }
}

/// The candidates for elements in one block, each with as many bits as p.
fn list_candidates<W: Word32, F: PrimeField>(field: F, block: [W; BLOCK_WORDS]) -> Vec<FieldLanes<W, F>> {
    let mask = F::Word::truncate(u64::MAX >> field.modulus().into().leading_zeros());
    block.chunks(F::Word::LIMBS).map(|limbs| F::Word::join_limbs(limbs) & Word::splat(mask)).collect()
}

pub(crate) fn trace_kernel<F: PrimeField>(field: F) -> Code<FillMasks> {
    Code::trace("fill_masks", GROUP_SIZE, |parameters| {
        let FillMasksParameters { matrix, rows, columns, thread_count, key, stream_index } = parameters;
        when(global_thread().lt(thread_count), || {
            let (run, column) = ((global_thread() / columns).low(), (global_thread() % columns).low());
            let (key, end) = (from_fn(|index| key.at(index).load()), rows.min((run + 1) * RUN_LEN));
            let [row, counter] = [run * RUN_LEN, U32::from(0)].map(Variable::new);
            do_while(|| {
                for word in
                    list_candidates(field, compute_block(key, counter.get(), [stream_index, column, run]))
                {
                    when(word.less(Word::splat(field.modulus())) & row.get().lt(end), || {
                        locate_element::<F::Word>(matrix, row.get(), column).store(word);
                        row.set(row.get() + 1);
                    });
                }
                counter.set(counter.get() + 1);
                row.get().lt(end)
            });
        });
    })
}

impl MaskGenerator {
    fn fill<F: PrimeField>(
        &mut self,
        stream: &Stream,
        kernel: &Kernel<FillMasks>,
        matrix: &DeviceMatrix<F::Word>,
    ) -> Result<()> {
        let stream_index = self.next_stream;
        ShapeError::ensure_within(
            "the number of matrices under one key",
            0,
            u32::MAX as usize - 1,
            stream_index as usize,
        )?;
        self.next_stream += 1;
        let (rows, columns) = (matrix.rows() as u32, matrix.columns());
        let thread_count = rows.div_ceil(RUN_LEN) as usize * columns;
        let (matrix, key) = (matrix.to_argument()?, self.key.view(..KEY_WORDS)?);
        let arguments = FillMasks { matrix, rows, columns, thread_count, key, stream_index };
        // SAFETY: each thread writes one of the matrix's columns below `rows`, and reads the key's words.
        Ok(unsafe { kernel.launch(stream, thread_count, &arguments) }?)
    }
}

#[derive(Clone, PartialEq)]
struct MasksSpec<F>(F);

impl<F: PrimeField> KernelSpec for MasksSpec<F> {
    type Kernels = Kernel<FillMasks>;
    type Error = Error;

    fn name(&self) -> String {
        "a generator of masks".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(trace_kernel(self.0).load(store.device())?)
    }

    /// No later check shows a weak mask. Each column has two whole runs and a short one.
    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let (field, rows, columns, stream_index) = (self.0, 2 * RUN_LEN as usize + 5, 12, 7);
        let key: [u32; KEY_WORDS] = from_fn(|index| 0x9e37_79b9u32.wrapping_mul(index as u32 + 1));
        let buffer = stream.allocate(rows * columns)?;
        MaskGenerator { key: stream.to_device(&key)?, next_stream: stream_index }.fill::<F>(
            stream,
            kernel,
            &DeviceMatrix::new(buffer.clone(), rows, columns, Layout::ColumnMajor)?,
        )?;
        let list_run = |column: u32, run: u32| {
            let nonce = [stream_index, column, run].map(Scalar::new);
            let blocks =
                (0..).map(move |counter| compute_block(key.map(Scalar::new), Scalar::new(counter), nonce));
            let words = blocks.flat_map(move |block| list_candidates(field, block));
            let words = words
                .map(move |word| hashmill_field::Fp::<Scalar<u32>, F>::from_word(field, word).get_word());
            words.filter(move |&word| word < field.modulus()).take(RUN_LEN as usize)
        };
        let expected = (0..columns as u32)
            .flat_map(|column| (0..).flat_map(move |run| list_run(column, run)).take(rows));
        Ok(expected.eq(stream.to_host(&buffer)?))
    }
}

impl<F: PrimeField> ProverSession<'_, F> {
    /// A generator with the 32-byte key that `draw_key` writes. It must be uniform, secret and never used again. It
    /// passes through pinned memory alone, which is wiped.
    pub fn create_mask_generator(self, draw_key: impl FnOnce(&mut [u8])) -> Result<MaskGenerator> {
        let _scope = SecretScope::enter();
        let (mut staged, key) =
            (self.stream.device().pin::<u32>(KEY_WORDS)?, self.stream.allocate(KEY_WORDS)?);
        draw_key(bytemuck::cast_slice_mut(staged.get_mut()?));
        self.stream.upload_pinned(&staged, Strided::first(KEY_WORDS), &key)?;
        Ok(MaskGenerator { key, next_stream: 0 })
    }

    /// Fills `matrix` with uniform elements from the next stream of `generator`. A wide matrix is filled fastest if it
    /// is row-major.
    pub fn fill_masks(self, generator: &mut MaskGenerator, matrix: &DeviceMatrix<F::Word>) -> Result<()> {
        generator.fill::<F>(self.stream, &*self.gpu.kernels(&MasksSpec(self.config.field()))?, matrix)
    }
}
