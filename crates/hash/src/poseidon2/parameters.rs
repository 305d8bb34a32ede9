//! What tells one Poseidon2 instance from another. All values are canonical.

use hashmill_field::Field;

use super::grain::generate_round_constants;

/// Words in a digest, and elements in every instance's capacity.
pub(crate) const DIGEST: usize = 8;
/// Elements in the widest instance.
pub(crate) const WIDEST: usize = 24;
/// Full rounds on each side of the partial ones.
pub(crate) const HALF_ROUNDS: usize = 4;

/// The external layer's matrix for four elements.
#[derive(Clone, Copy)]
pub(crate) enum BlockMatrix {
    /// [5 7 1 3; 4 6 1 1; 1 3 5 7; 1 1 4 6].
    Paper,
    /// [2 3 1 1; 1 2 3 1; 1 1 2 3; 3 1 1 2].
    Circulant,
}

/// The S-box.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Power {
    Cube = 3,
    Seventh = 7,
}

/// What the sponge does about a last block that is short.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Padding {
    /// Fills it with zeros. An empty row is one such block.
    Zeros,
    /// Leaves the other elements as they are. An empty row takes no permutation.
    None,
}

#[derive(Clone, Copy)]
pub(super) enum Diagonal {
    Values(&'static [u32]),
    /// -2, 1, 2, 1/2, 3, 4, -1/2, -3, -4; then `2^-k` for each `k` of the first list, and `-2^-k`
    /// for each of the second.
    Plonky3(&'static [u32], &'static [u32]),
}

#[derive(Clone, Copy)]
pub(crate) struct Parameters {
    pub field: Field,
    pub width: usize,
    pub power: Power,
    pub partial_rounds: usize,
    pub block: BlockMatrix,
    pub padding: Padding,
    pub(super) diagonal: Diagonal,
    /// A user's round constants, in place of the generated ones.
    pub(super) given_constants: Option<&'static [u32]>,
}

/// RISC Zero's instance. The diagonal is Horizen Labs' `MAT_DIAG24_M_1`.
pub(crate) const RISC0: Parameters = Parameters {
    field: Field::BABY_BEAR,
    width: 24,
    power: Power::Seventh,
    partial_rounds: 21,
    block: BlockMatrix::Paper,
    padding: Padding::Zeros,
    given_constants: None,
    diagonal: Diagonal::Values(&[
        1083257840, 375892129, 111593398, 1867716110, 658182609, 51866717, 1928969209, 1942928017,
        1558116381, 20525701, 1188752902, 106789798, 1389833583, 98371040, 1001081699, 1792686146, 801504236,
        1997365680, 1461037801, 65998480, 1974912880, 606789471, 13683276, 918610824,
    ]),
};

pub(crate) const BABY_BEAR_16: Parameters = Parameters {
    field: Field::BABY_BEAR,
    width: 16,
    power: Power::Seventh,
    partial_rounds: 13,
    block: BlockMatrix::Circulant,
    padding: Padding::None,
    given_constants: None,
    diagonal: Diagonal::Plonky3(&[8, 2, 3, 27], &[8, 4, 27]),
};

pub(crate) const BABY_BEAR_24: Parameters = Parameters {
    width: 24,
    partial_rounds: 21,
    diagonal: Diagonal::Plonky3(&[8, 2, 3, 4, 7, 9, 27], &[8, 2, 3, 4, 5, 6, 7, 27]),
    ..BABY_BEAR_16
};

pub(crate) const KOALA_BEAR_16: Parameters = Parameters {
    field: Field::KOALA_BEAR,
    power: Power::Cube,
    partial_rounds: 20,
    diagonal: Diagonal::Plonky3(&[8, 3, 24], &[8, 3, 4, 24]),
    ..BABY_BEAR_16
};

pub(crate) const KOALA_BEAR_24: Parameters = Parameters {
    width: 24,
    partial_rounds: 23,
    diagonal: Diagonal::Plonky3(&[8, 2, 3, 4, 5, 6, 24], &[8, 3, 4, 5, 6, 7, 9, 24]),
    ..KOALA_BEAR_16
};

impl Parameters {
    /// The internal layer is `x[i] <- sum(x) + diagonal[i] * x[i]`.
    pub fn diagonal(&self) -> Vec<u32> {
        let field = self.field;
        let (minus, halved) = (|value| field.sub(0, value), |&times: &u32| field.inverse(1 << times));
        match self.diagonal {
            Diagonal::Values(values) => values.to_vec(),
            Diagonal::Plonky3(positive, negative) => {
                let small = [minus(2), 1, 2, halved(&1), 3, 4, minus(halved(&1)), minus(3), minus(4)];
                let fractions = positive.iter().map(halved).chain(negative.iter().map(halved).map(minus));
                small.into_iter().chain(fractions).collect()
            }
        }
    }

    pub fn rate(&self) -> usize {
        self.width - DIGEST
    }

    /// The round constants in order of use.
    pub fn round_constants(&self) -> Vec<u32> {
        let generate = || generate_round_constants(self.field, self.width, self.partial_rounds);
        self.given_constants.map_or_else(generate, <[u32]>::to_vec)
    }
}
