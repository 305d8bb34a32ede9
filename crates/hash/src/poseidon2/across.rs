//! One permutation across the lanes of SIMD words, with an element in each.
//!
//! The blocks of one row's sponge follow one another, so a matrix of very few rows cannot fill lanes with
//! states. The arithmetic and the moved round constants are the usual ones. The external layer, and the one
//! S-box of a partial round, are left to scalars.

use hashmill_field::{Encoding, Factor, Fp, Unreduced};
use hashmill_lanes::{Lanes, Scalar, Word32};

use super::arithmetic::Arithmetic;
use super::external::{Linear, external};
use super::integer::{Integer, Tables};
use super::parameters::HALF_ROUNDS;

/// Elements, or a constant for each of them, with space to fill whole words.
pub(crate) type Row = [u32; 32];

fn padded(words: impl IntoIterator<Item = u32>) -> Row {
    let mut row = Row::default();
    row.iter_mut().zip(words).for_each(|(to, word)| *to = word);
    row
}

/// The constants, as rows.
pub(crate) struct Rows {
    entry: Row,
    full: [Row; 2 * HALF_ROUNDS],
    partial: Vec<u32>,
    /// The values and the quotients of the diagonal's multipliers.
    diagonal: [Row; 2],
}

impl Rows {
    pub fn new(tables: &Tables) -> Self {
        let integer = Integer::<Scalar<u32>>::new(tables);
        let (constants, field) = (integer.constants(), integer.constants().parameters.field);
        let diagonal: Vec<_> =
            constants.parameters.diagonal().into_iter().map(|by| field.multiplier(by)).collect();
        Self {
            entry: padded(constants.entry),
            full: constants.full.map(padded),
            partial: constants.partial.addends().collect(),
            diagonal: [
                padded(diagonal.iter().map(|by| by.value)),
                padded(diagonal.iter().map(|by| by.quotient)),
            ],
        }
    }
}

/// Replaces the words that hold the first `WIDTH` elements. `new` gets each, and where it starts.
#[inline(always)]
fn replace<W: Word32 + Lanes, const WIDTH: usize>(elements: &mut Row, new: impl Fn(W, usize) -> W) {
    for word in 0..WIDTH.div_ceil(W::COUNT) {
        let start = word * W::COUNT;
        new(W::load(&elements[start..]), start).store(&mut elements[start..]);
    }
}

/// Permutes `WIDTH` Montgomery words.
#[inline(always)]
pub(crate) fn permute<W: Word32 + Lanes, const WIDTH: usize>(
    tables: &Tables,
    rows: &Rows,
    elements: &mut Row,
) {
    let (words, scalars) = (Integer::<W>::new(tables), Integer::<Scalar<u32>>::new(tables));
    let (field, block) = (scalars.constants().parameters.field, scalars.constants().parameters.block);
    replace::<W, WIDTH>(
        elements,
        #[inline(always)]
        |word, at| words.enter(word, Encoding::Montgomery, W::load(&rows.entry[at..])),
    );
    for round in 0..=2 * HALF_ROUNDS {
        let inputs: [_; WIDTH] = std::array::from_fn(|i| Scalar::new(elements[i]));
        let mut mixed = inputs;
        external(&scalars, block, &inputs, &mut mixed, false);
        elements.iter_mut().zip(mixed).for_each(|(element, mixed)| *element = mixed.get());
        if round == HALF_ROUNDS {
            // The first element is kept apart, so that the sum of the others does not wait for its S-box.
            let mut first = Fp::from_word(field, scalars.leave(mixed[0]));
            let by_first = Factor([Scalar::new(rows.diagonal[0][0]), Scalar::new(rows.diagonal[1][0])]);
            for &addend in &rows.partial {
                let others = elements[..WIDTH].iter().map(|&element| u64::from(element)).sum::<u64>()
                    - u64::from(elements[0]);
                let powered = scalars.sbox(first.word(), first.word(), Scalar::new(addend));
                let total = Fp::from_word(
                    field,
                    scalars.add(Scalar::new((others % u64::from(field.modulus())) as u32), powered),
                );
                first = Unreduced::from_word(field, powered) * by_first + total;
                replace::<W, WIDTH>(
                    elements,
                    #[inline(always)]
                    |word, at| {
                        let by = Factor([W::load(&rows.diagonal[0][at..]), W::load(&rows.diagonal[1][at..])]);
                        (Unreduced::from_word(field, word) * by).word() + W::splat(total.word().get())
                    },
                );
            }
            elements[0] = first.word().get();
        }
        replace::<W, WIDTH>(
            elements,
            #[inline(always)]
            |word, at| match rows.full.get(round) {
                Some(addends) => words.sbox(word, words.before_sbox(word), W::load(&addends[at..])),
                None => words.leave(word),
            },
        );
    }
}
