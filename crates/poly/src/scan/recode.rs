//! Bringing elements from one encoding to the other, on the host and on a device.
//!
//! A word outside the field is left as it is, so that the error can name it even after work in place.

use hashmill_device::{Buffer, Code, Kernel, Stream, signature};
use hashmill_error::{Result, ShapeError, require};
use hashmill_field::{
    Element, Encoding, ExtensionField, Field, FieldLanes, Fp, Goldilocks, LaneWord, PrimeField,
};
use hashmill_lanes::{Scalar, Word, Word32};
use hashmill_runtime::{KernelSpec, KernelStore, Runtime};
use hashmill_trace::{Integer, Program, U32, global_thread, when};

use super::device::DeviceScanner;
use hashmill_matrix::{Cells, Layout, Matrix};

const GROUP: u32 = 256;
/// Elements that one thread of the host converts at a time.
const CHUNK: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq)]
struct Recoding<F> {
    field: F,
    /// `None` leaves the encoding as it is.
    to: Option<Encoding>,
}

signature! {
    /// Has a thread for each of `len` elements.
    struct Recode => RecodeParameters {
        /// A matrix's buffer and strides, in 32-bit limbs.
        from: (Buffer<u32>, [usize; 2]),
        to: Buffer<Element>,
        len: usize,
        /// Zero if the words are only to be checked.
        writes: u32,
        /// Set to 1 if a word is not below p.
        outside: Buffer<u32>,
    }
}

impl<F: PrimeField> Recoding<F> {
    const DEGREE: usize = ExtensionField::<F>::PACKED_DEGREE;

    #[inline(always)]
    fn apply<W: Word32>(self, word: FieldLanes<W, F>) -> FieldLanes<W, F> {
        match self.to {
            None => word,
            Some(Encoding::Montgomery) => Fp::<W, F>::from_canonical(self.field, word).word(),
            Some(Encoding::Canonical) => Fp::<W, F>::from_word(self.field, word).canonical(),
        }
    }

    #[inline(always)]
    fn on_host(self, word: F::Word) -> F::Word {
        let recoded = F::Word::from_scalar(self.apply::<Scalar<u32>>(Word::splat(word)));
        if word < self.field.modulus() { recoded } else { word }
    }

    fn code(self) -> Code<Recode> {
        let limb_count = F::Word::LIMBS;
        Code::trace("recode", GROUP, |parameters| {
            let RecodeParameters { from: (from, [down, across]), to, len, writes, outside } = parameters;
            let modulus = FieldLanes::<U32, F>::splat(self.field.modulus());
            when(global_thread().lt(len), || {
                let (mut word_start, mut words) = (from.at(global_thread() * down), Vec::new());
                for _ in 0..Self::DEGREE {
                    let limbs = Vec::from_iter(
                        (0..limb_count as u32).map(|limb| word_start.at(U32::from(limb)).load()),
                    );
                    words.push(F::Word::join_limbs::<U32>(&limbs));
                    word_start = word_start.at(across);
                }
                let largest = words[1..].iter().fold(words[0], |largest, &word| largest.maximum(word));
                when(!largest.less(modulus), || outside.store(1.into()));
                words
                    .iter_mut()
                    .for_each(|word| *word = word.less(modulus).select(self.apply::<U32>(*word), *word));
                let limbs: [U32; 4] = std::array::from_fn(|limb| {
                    F::Word::get_limb::<U32>(words[limb / limb_count], limb % limb_count)
                });
                when(writes.ne(0), || to.at(global_thread() << 2).store_vector(limbs));
            });
        })
    }

    /// Queues the kernel, and gives the buffer in which it reports a word outside the field.
    #[allow(unsafe_code, reason = "launching a kernel")]
    fn launch(
        self,
        stream: &Stream,
        kernel: &Kernel<Recode>,
        from: &Matrix<'_, F::Word>,
        to: &Buffer<Element>,
    ) -> Result<Buffer<u32>> {
        let Cells::Device(input) = from.cells() else { return Err(ShapeError::NotOnDevice.into()) };
        ShapeError::ensure_equal(
            "the number of columns for an element's coefficients",
            Self::DEGREE,
            from.columns(),
        )?;
        ShapeError::ensure_equal("the number of elements of the output", from.rows(), to.len())?;
        to.require_alignment(size_of::<Element>())?;
        let (input, [down, across]) = (input.view(..from.span())?, from.strides());
        let is_in_place =
            input.is_same_as(&to.cast()?) && across == 1 && (down == Self::DEGREE || to.len() == 1);
        if input.overlaps(to) && !is_in_place {
            return Err(ShapeError::Overlap { first: "the output", second: "the input" }.into());
        }
        let (writes, outside) = ((self.to.is_some() || !is_in_place).into(), stream.allocate(1)?);
        stream.clear(&outside)?;
        let from = (input.cast()?, [down, across].map(|stride| stride.saturating_mul(F::Word::LIMBS)));
        let arguments = Recode { from, to: to.clone(), len: to.len(), writes, outside };
        // SAFETY: a matrix lies inside its buffer, and this one has a row of 16 bytes for each element of the
        // aligned `to`.
        unsafe { kernel.launch(stream, to.len(), &arguments) }?;
        Ok(arguments.outside)
    }
}

impl<F: PrimeField> KernelSpec for Recoding<F> {
    type Kernels = Kernel<Recode>;
    type Error = hashmill_error::Error;

    fn name(&self) -> String {
        "a change of encoding".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(self.code().load(store.device())?)
    }

    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let modulus: u64 = self.field.modulus().into();
        let words = [0, 1, modulus - 1, 0x1234_5678, 7, modulus, 1 << 30, 2].map(F::Word::truncate);
        let rows = words.len() / Self::DEGREE;
        let (input, found) = (stream.to_device(&words)?, stream.allocate(rows)?);
        let matrix = Matrix::new(&input, rows, Self::DEGREE, Layout::RowMajor)?;
        let outside = self.launch(stream, kernel, &matrix, &found)?;
        let known = words.map(|word| self.on_host(word));
        Ok(stream.to_host(&found.cast::<F::Word>()?)? == known && stream.to_host(&outside)? == [1])
    }
}

/// The kernel in each of its forms.
pub(super) fn programs() -> impl Iterator<Item = Program> {
    [None, Some(Encoding::Montgomery), Some(Encoding::Canonical)]
        .map(|to| Recoding { field: Field::BABY_BEAR, to }.code().program())
        .into_iter()
        .chain([Recoding { field: Goldilocks, to: None }.code().program()])
}

/// Fails if `encoding` is Montgomery's and the field has only canonical values.
pub(super) fn ensure_encoding<F: PrimeField>(encoding: Encoding, _: F) -> Result<()> {
    require([Encoding::Canonical, F::ENCODING].contains(&encoding), ShapeError::NotCanonical)
}

/// [`recode`] on one thread.
pub(super) fn recode_elements<F: PrimeField>(field: F, elements: &mut [Element], to: Encoding) {
    if F::ENCODING == Encoding::Canonical {
        return;
    }
    // Only the 31-bit fields have two encodings, so the words are aligned.
    let words = bytemuck::cast_slice_mut::<_, F::Word>(elements).iter_mut();
    // Each loop has its encoding as a constant, so that the compiler can vectorise it.
    let recoding = |to| Recoding { field, to: Some(to) };
    match to {
        Encoding::Canonical => words.for_each(|word| *word = recoding(Encoding::Canonical).on_host(*word)),
        Encoding::Montgomery => words.for_each(|word| *word = recoding(Encoding::Montgomery).on_host(*word)),
    }
}

/// Brings `elements` to the encoding `to` from the other one. It does nothing in a field with one encoding.
pub fn recode<F: PrimeField>(runtime: &Runtime, field: F, elements: &mut [Element], to: Encoding) {
    runtime.threads().each_chunk(elements, CHUNK, |_, elements| recode_elements(field, elements, to));
}

impl<F: PrimeField> DeviceScanner<F> {
    /// Writes the rows of `from`, a matrix on this device with a column for each coefficient, to `to` in
    /// `encoding`. The two may be the very same memory. Unlike the other methods this waits, and a word outside
    /// the field is an error.
    pub fn recode(
        &self,
        stream: &Stream,
        from: &Matrix<'_, F::Word>,
        to: &Buffer<Element>,
        encoding: Encoding,
    ) -> Result<()> {
        let field = self.extension.base();
        ensure_encoding(from.encoding(), field).and(ensure_encoding(encoding, field))?;
        let recoding = Recoding { field, to: (encoding != from.encoding()).then_some(encoding) };
        let outside = recoding.launch(stream, &*self.gpu.kernels(&recoding)?, from, to)?;
        from.ensure_in_field_if_reported(field, stream, &outside)
    }
}
