//! What the rounds ask of a way of computing in the field.

use hashmill_field::Encoding;
use hashmill_lanes::{Word, Word32};

use super::constants::Constants;
use super::diagonal::Terms;
use super::external::Linear;
use super::parameters::WIDEST;

/// The elements of an instance, followed by unused ones if it is narrow.
pub(crate) type State<A> = [<A as Linear>::Element; WIDEST];

/// A way of computing in the field. Each one states the range of an element at every step.
pub(crate) trait Arithmetic: Linear<Element: Word<Index = <Self::Word as Word>::Index>> {
    type Word: Word32;

    /// A constant, prepared for [`diagonal`](Self::diagonal).
    type Multiplier: Copy;

    fn constants(&self) -> &Constants<Self::Multiplier>;

    /// Whether the full rounds are faster as straight-line code than as a loop.
    #[inline(always)]
    fn unrolls_full_rounds(&self) -> bool {
        false
    }

    /// An element, from any word and an entry constant.
    fn enter(&self, word: Self::Word, encoding: Encoding, constant: Self::Word) -> Self::Element;

    /// The Montgomery word, below p, of an element at the end of the permutation.
    fn leave(&self, element: Self::Element) -> Self::Word;

    /// The S-box of `x`, plus an addend. `spent` is an element that is no longer needed and did not
    /// come from the external layer; its storage may be reused.
    fn sbox(&self, spent: Self::Element, x: Self::Element, addend: Self::Word) -> Self::Element;

    /// Replaces each of `elements` with the S-box of its input, plus its addend. Overwrites `inputs`.
    #[inline(always)]
    fn sboxes(
        &self,
        elements: &mut [Self::Element],
        inputs: &mut [Self::Element],
        addend: impl Fn(usize) -> Self::Word,
    ) {
        for (i, element) in elements.iter_mut().enumerate() {
            *element = self.sbox(*element, inputs[i], addend(i));
        }
    }

    /// [`sboxes`](Self::sboxes) with the addends of this full `round`.
    #[inline(always)]
    fn apply_full_sboxes(
        &self,
        elements: &mut [Self::Element],
        inputs: &mut [Self::Element],
        round: <Self::Word as Word>::Index,
    ) {
        self.sboxes(
            elements,
            inputs,
            #[inline(always)]
            |i| Self::Word::entry(&self.constants().full, round, i),
        );
    }

    /// The sum of the first element, which has just left the S-box, and `terms`. `mixed` says that
    /// those come from the external layer.
    fn total(&self, elements: &[Self::Element], terms: &Terms, mixed: bool) -> Self::Word;

    /// `by * x + total`. `mixed` says that `x` may come from the external layer or a butterfly.
    fn diagonal(
        &self,
        by: Self::Multiplier,
        x: Self::Element,
        total: Self::Word,
        mixed: bool,
    ) -> Self::Element;

    /// `[a + b, a - b]`, for elements from the diagonal or from an external layer of circulant blocks.
    fn butterfly(&self, a: Self::Element, b: Self::Element) -> [Self::Element; 2];
}

#[cfg(test)]
pub(crate) mod tests {
    use crate::poseidon2::parameters::Parameters;

    /// Every constant that the partial rounds can multiply by.
    pub fn multipliers(parameters: &Parameters) -> Vec<u32> {
        let (field, half) = (parameters.field, parameters.field.inverse(2));
        parameters.diagonal().into_iter().flat_map(|d| [1, half, d].map(|by| field.mul(d, by))).collect()
    }

    /// Values at both ends of a range, near its top, and anywhere in it.
    pub fn extremes(lowest: u64, highest: u64) -> impl Iterator<Item = u64> {
        let mut random = fastrand::Rng::with_seed(1);
        (0..30_001).flat_map(move |step| {
            let (near_top, anywhere) = (highest - random.u64(..highest / 64), random.u64(lowest..=highest));
            [lowest + step, highest - step, near_top, anywhere, (lowest + highest) / 2 + step - 15_000]
        })
    }
}
