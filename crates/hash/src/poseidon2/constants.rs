//! Round constants, rearranged so that they cost nothing to add.
//!
//! A round starts `M s + c`, which is `M (s + c / M)`. Where an element of `s` comes out of an S-box,
//! its part of `c / M` is the addend of that S-box's last multiply. A partial round leaves the
//! other elements alone, so their parts move on into the round before.

use hashmill_field::Field;

use super::diagonal::{Internal, Schedule};
use super::external::{Linear, external};
use super::parameters::{HALF_ROUNDS, Parameters, WIDEST};

type Row = [u32; WIDEST];

/// An instance, in the form of an arithmetic whose multipliers are `M`.
pub(crate) struct Constants<M> {
    pub parameters: &'static Parameters,
    pub internal: Internal<M>,
    /// The addend that changes nothing.
    pub zero: u32,
    /// Added to the input.
    pub entry: [u32; WIDEST],
    /// Added to the S-boxes' outputs in each full round.
    pub full: [[u32; WIDEST]; 2 * HALF_ROUNDS],
    /// Added to the S-box's output in each partial round.
    pub partial: Schedule,
}

impl<M> Constants<M> {
    /// The constants, passed through an arithmetic's encodings of them.
    pub fn new(
        parameters: &'static Parameters,
        entry: impl Fn(u32) -> u32,
        addend: impl Fn(u32) -> u32,
        multiplier: impl Fn(u32) -> M,
    ) -> Self {
        let (field, width, diagonal) = (parameters.field, parameters.width, parameters.diagonal());
        let mut source = parameters.round_constants().into_iter();
        let mut take = |len: usize| -> Row {
            std::array::from_fn(|i| if i < len { source.next().unwrap_or(0) } else { 0 })
        };
        let [first, a, b, c] = [width; HALF_ROUNDS].map(&mut take);
        let partial_inputs: Vec<Row> = (0..parameters.partial_rounds).map(|_| take(1)).collect();
        let [mut carried, d, e, f] = [width; HALF_ROUNDS].map(&mut take);

        let internal = Inverse::new(field, width, |elements| {
            let sum = elements.iter().fold(0, |sum, &element| field.add(sum, element));
            elements
                .iter_mut()
                .zip(&diagonal)
                .for_each(|(element, &by)| *element = field.add(sum, field.mul(*element, by)));
        });
        let mut partial = vec![addend(0); parameters.partial_rounds];
        for (after, before) in partial.iter_mut().zip(partial_inputs).rev() {
            carried = internal.apply(carried);
            *after = addend(std::mem::replace(&mut carried[0], before[0]));
        }
        let outer = Inverse::new(field, width, |elements| {
            let inputs = elements.to_vec();
            external(&field, parameters.block, &inputs, elements, false)
        });
        let full = [a, b, c, carried, d, e, f, [0; WIDEST]].map(|row| outer.apply(row).map(&addend));
        let (entry, internal) = (outer.apply(first).map(entry), Internal::new(parameters, multiplier));
        let partial = Schedule::new(&partial, &internal);
        Self { parameters, internal, zero: addend(0), entry, full, partial }
    }
}

impl Linear for Field {
    type Element = u32;

    fn add(&self, a: u32, b: u32) -> u32 {
        Field::add(*self, a, b)
    }
}

/// The inverse of a linear layer, as the image of each unit vector.
struct Inverse {
    field: Field,
    images: Vec<Row>,
}

impl Inverse {
    /// Gauss-Jordan elimination on pairs of an output and its input. Both layers are invertible by
    /// design.
    fn new(field: Field, width: usize, layer: impl Fn(&mut [u32])) -> Self {
        let pair = |index: usize| {
            let mut pair: [Row; 2] = [std::array::from_fn(|i| u32::from(i == index)); 2];
            layer(&mut pair[0][..width]);
            pair
        };
        let mut pairs: Vec<[Row; 2]> = (0..width).map(pair).collect();
        for pivot in 0..width {
            pairs[pivot..].sort_by_key(|[output, _]| output[pivot] == 0);
            let scale = field.inverse(pairs[pivot][0][pivot]);
            let unit = pairs[pivot].map(|row| add_multiple(field, [0; WIDEST], scale, row));
            for pair in &mut pairs {
                let excess = field.sub(0, pair[0][pivot]);
                *pair = [0, 1].map(|side| add_multiple(field, pair[side], excess, unit[side]));
            }
            pairs[pivot] = unit;
        }
        Self { field, images: pairs.into_iter().map(|[_, input]| input).collect() }
    }

    fn apply(&self, row: Row) -> Row {
        self.images
            .iter()
            .zip(row)
            .fold([0; WIDEST], |sum, (&image, by)| add_multiple(self.field, sum, by, image))
    }
}

fn add_multiple(field: Field, sum: Row, by: u32, row: Row) -> Row {
    std::array::from_fn(|i| field.add(sum[i], field.mul(by, row[i])))
}
