//! Traced integers as words, so that generic arithmetic records itself.

use std::ops::Range;

use hashmill_lanes::{Bits, Double, Word, Word32, Word64};

use crate::control::{Variable, for_range, when};
use crate::memory::table_entry;
use crate::operation;
use crate::value::{Recorded, U32, U64, apply};

macro_rules! word {
    ($name:ident($host:ty), rotate by $rotate:expr) => {
        impl Word for $name {
            type Element = $host;
            type Index = U32;

            fn splat(value: $host) -> Self {
                value.into()
            }

            fn rotate_right(self, bits: u32) -> Self {
                $rotate(self, bits)
            }

            fn index(value: usize) -> U32 {
                U32::from(value as u32)
            }

            fn entry<const N: usize>(table: &[[$host; N]], row: U32, column: usize) -> Self {
                match row.operand().constant() {
                    Some(row) => table[row as usize][column].into(),
                    None => table_entry(table.as_flattened(), row * N as u32, column),
                }
            }

            fn repeat<const N: usize>(
                rounds: Range<usize>,
                state: &mut [Self; N],
                mut body: impl FnMut(U32, &mut [Self; N]),
            ) {
                // The driver would compile the body of an empty loop all the same. In a single round, entries
                // of tables are constants.
                if rounds.len() <= 1 {
                    return rounds.for_each(|round| body(Self::index(round), state));
                }
                let carried = state.map(Variable::new);
                for_range(Self::index(rounds.start), Self::index(rounds.end), 1, |round| {
                    let mut state = carried.map(Variable::get);
                    body(round, &mut state);
                    carried.iter().zip(state).for_each(|(variable, value)| variable.set(value));
                });
                *state = carried.map(Variable::get);
            }

            fn run_in_rounds<const N: usize>(
                rounds: u64,
                round: U32,
                state: &mut [Self; N],
                body: impl FnOnce(&mut [Self; N]),
            ) {
                let carried = state.map(Variable::new);
                when(((U64::from(rounds) >> round).low() & 1).eq(1), || {
                    body(state);
                    carried.iter().zip(*state).for_each(|(variable, value)| variable.set(value));
                });
                *state = carried.map(Variable::get);
            }
        }
    };
}

word!(U32(u32), rotate by |word, bits: u32| funnel(word, word, bits.into()));
word!(U64(u64), rotate by rotate_halves);

fn funnel(low: U32, high: U32, bits: U32) -> U32 {
    apply(operation::FUNNEL, [low, high, bits])
}

/// GPU registers have 32 bits, so a 64-bit rotation is two funnel shifts, or none at all.
fn rotate_halves(word: U64, bits: u32) -> U64 {
    let (low, high) = if bits < 32 { (word.low(), word.high()) } else { (word.high(), word.low()) };
    let bits = U32::from(bits % 32);
    U32::pack(funnel(low, high, bits), funnel(high, low, bits))
}

impl Word32 for U32 {
    type Wide = U64;

    const HAS_WIDE_MULTIPLY_ADD: bool = true;

    /// A table with the zeros saves moving each entry into a pair of registers.
    fn wide_entry<const N: usize>(table: &[[u32; N]], row: U32, column: usize) -> U64 {
        U64::entry(&Vec::from_iter(table.iter().map(|row| row.map(u64::from))), row, column)
    }

    fn min(self, other: Self) -> Self {
        apply(operation::MIN, [self, other])
    }

    fn shift_right_signed(self, bits: u32) -> Self {
        apply(operation::SHIFT_RIGHT_SIGNED, [self, bits.into()])
    }

    fn swap_bytes(self) -> Self {
        apply(operation::SWAP_BYTES, [self])
    }

    fn pack(low: Self, high: Self) -> U64 {
        apply(operation::PACK, [low, high])
    }

    fn low(wide: U64) -> Self {
        wide.low()
    }

    fn high(wide: U64) -> Self {
        wide.high()
    }
}

impl Word64 for U64 {
    fn mul_wide(self, other: Self) -> [Self; 2] {
        [self * other, self.mul_high(other)]
    }

    fn mask_less(self, other: Self) -> Self {
        self.lt(other).select(u64::MAX.into(), 0.into())
    }

    fn sub_goldilocks(self, other: Self) -> Self {
        apply(operation::SUB_GOLDILOCKS, [self, other])
    }

    fn add_high_goldilocks(self, high: Self) -> Self {
        apply(operation::ADD_HIGH_GOLDILOCKS, [self, high])
    }

    fn xor_both(self, second: Self, third: Self) -> Self {
        let xor_halves =
            |get_half: fn(Self) -> U32| U32::gate([self, second, third].map(get_half), |[a, b, c]| a ^ b ^ c);
        U32::pack(xor_halves(Self::low), xor_halves(Self::high))
    }

    fn mul_low(self, other: Self) -> Self {
        apply(operation::MUL_WIDE, [self.low(), other.low()])
    }

    fn mul_low_signed(self, other: Self) -> Self {
        apply(operation::MUL_WIDE_SIGNED, [self.low(), other.low()])
    }
}

impl Double for U64 {
    fn low_to_double(self) -> Self {
        apply(operation::TO_DOUBLE, [self.low()])
    }

    fn float_add(self, other: Self) -> Self {
        apply(operation::DOUBLE_ADD, [self, other])
    }

    fn float_sub(self, other: Self) -> Self {
        apply(operation::DOUBLE_SUB, [self, other])
    }

    fn float_mul(self, other: Self) -> Self {
        apply(operation::DOUBLE_MUL, [self, other])
    }

    fn float_mul_add(self, factor: Self, addend: Self) -> Self {
        apply(operation::DOUBLE_MUL_ADD, [self, factor, addend])
    }
}
