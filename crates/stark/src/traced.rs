//! Elements of a proof's fields in a kernel: reading, writing and summing them.

use std::array::from_fn;

use hashmill_field::{Ext, ExtensionField, FieldLanes, Fp, HostExt, LaneWord, MAX_DEGREE, PrimeField};
use hashmill_lanes::Word;
use hashmill_trace::{Global, U32, U64, Variable};

use crate::config::FieldConfig;

/// Threads in a group, in every stage's kernels.
pub(crate) const GROUP_SIZE: u32 = 128;

/// One word of the base field in each thread.
pub(crate) type TracedWord<F> = FieldLanes<U32, F>;
/// One element of the base field in each thread.
pub(crate) type TracedFp<F> = Fp<U32, F>;
/// One element of the extension in each thread.
pub(crate) type TracedExt<F> = Ext<TracedFp<F>>;

/// An element of the extension as a kernel's argument: its words, and then zeros.
pub(crate) type ExtArgument = [u64; MAX_DEGREE];

pub(crate) fn to_argument<F: PrimeField>(element: HostExt<F>) -> ExtArgument {
    let mut words = element.words();
    from_fn(|_| words.next().map_or(0, Into::into))
}

impl<F: PrimeField> FieldConfig<F> {
    /// The element of the base field whose word a kernel gets as a 64-bit argument.
    pub(crate) fn read_base_argument(self, word: U64) -> TracedFp<F> {
        self.wrap_word(F::Word::truncate_lanes::<U32>(word))
    }

    pub(crate) fn read_argument(self, words: [U64; MAX_DEGREE]) -> TracedExt<F> {
        self.extension().build(|index| self.read_base_argument(words[index]))
    }

    /// Whether an element takes one aligned access of 16 bytes.
    fn is_packed(self) -> bool {
        self.degree() == ExtensionField::<F>::PACKED_DEGREE
    }

    /// Element `index` of a [`DeviceVector`](crate::DeviceVector).
    pub(crate) fn load(self, vector: Global<U32>, index: U64) -> TracedExt<F> {
        let words = vector.cast::<TracedWord<F>>().at(index * self.degree() as u64);
        match self.is_packed() {
            true => self.extension().unpack(words.cast::<U32>().load_vector()),
            false => self.extension().build(|index| self.wrap_word(words.at(index).load())),
        }
    }

    /// Replaces element `index` of a [`DeviceVector`](crate::DeviceVector).
    pub(crate) fn store(self, vector: Global<U32>, index: U64, value: TracedExt<F>) {
        let words = vector.cast::<TracedWord<F>>().at(index * self.degree() as u64);
        match self.is_packed() {
            true => words.cast::<U32>().store_vector(value.pack()),
            false => (0usize..)
                .zip(value.coefficients())
                .for_each(|(index, each)| words.at(index).store(each.word())),
        }
    }

    /// `w^reverse(row)`, or its inverse.
    pub(crate) fn trace_row_root(self, row: U32, is_inverse: bool) -> TracedFp<F> {
        let field = self.field();
        let select_factor = |(bit, root): (u32, F::Word)| {
            let [root, one] = [if is_inverse { field.inverse(root) } else { root }, 1.into()];
            let [root, one] = [root, one].map(|value| TracedWord::<F>::splat(field.encode(value)));
            self.wrap_word::<U32>((row & (1 << bit)).ne(0).select(root, one))
        };
        (0..)
            .zip(self.list_bit_roots())
            .map(select_factor)
            .reduce(|product, factor| product * factor)
            .unwrap_or(self.constant(1u32))
    }
}

/// A sum of elements that a kernel's loops and branches can add to.
pub(crate) struct Accumulator<F: PrimeField> {
    words: Vec<Variable<TracedWord<F>>>,
    config: FieldConfig<F>,
}

impl<F: PrimeField> Accumulator<F> {
    pub fn new(config: FieldConfig<F>, start: TracedExt<F>) -> Self {
        Self { words: start.coefficients().iter().map(|each| Variable::new(each.word())).collect(), config }
    }

    pub fn get(&self) -> TracedExt<F> {
        self.config.extension().build(|index| self.config.wrap_word(self.words[index].get()))
    }

    pub fn add(&self, addend: TracedExt<F>) {
        let sum = self.get() + addend;
        self.words.iter().zip(sum.coefficients()).for_each(|(word, new)| word.set(new.word()));
    }
}
