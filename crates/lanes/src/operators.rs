//! What all CPU words implement in the same way.

/// Implements a word's operators by applying them to its one field.
macro_rules! forward_operators {
    ($generics:tt $word:ty, shift by $count:ty) => {
        forward_operators!(@binary $generics $word, Add add);
        forward_operators!(@binary $generics $word, Sub sub);
        forward_operators!(@binary $generics $word, BitAnd bitand);
        forward_operators!(@binary $generics $word, BitOr bitor);
        forward_operators!(@binary $generics $word, BitXor bitxor);
        forward_operators!(@shift $generics $word, Shl shl, $count);
        forward_operators!(@shift $generics $word, Shr shr, $count);
        forward_operators!(@not $generics $word);
    };
    (@binary [$($generics:tt)*] $word:ty, $trait:ident $method:ident) => {
        impl<$($generics)*> std::ops::$trait for $word {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(std::ops::$trait::$method(self.0, other.0))
            }
        }
    };
    (@shift [$($generics:tt)*] $word:ty, $trait:ident $method:ident, $count:ty) => {
        impl<$($generics)*> std::ops::$trait<u32> for $word {
            type Output = Self;
            #[inline(always)]
            fn $method(self, bits: u32) -> Self {
                Self(std::ops::$trait::$method(self.0, bits as $count))
            }
        }
    };
    (@not [$($generics:tt)*] $word:ty) => {
        impl<$($generics)*> std::ops::Not for $word {
            type Output = Self;
            #[inline(always)]
            fn not(self) -> Self {
                Self(!self.0)
            }
        }
    };
}

/// The items of [`Word`](crate::Word) that follow from `splat` and the operators on a CPU.
macro_rules! cpu_word_items {
    ($element:ty) => {
        type Element = $element;
        type Index = usize;

        #[inline(always)]
        fn rotate_right(self, bits: u32) -> Self {
            // LLVM makes this a rotate or a byte shuffle wherever the instruction set has one.
            (self >> bits) | (self << (bits.wrapping_neg() % (8 * size_of::<$element>() as u32)))
        }

        #[inline(always)]
        fn index(value: usize) -> usize {
            value
        }

        #[inline(always)]
        fn entry<const COLUMNS: usize>(table: &[[$element; COLUMNS]], row: usize, column: usize) -> Self {
            Self::splat(table[row][column])
        }

        #[inline(always)]
        fn repeat<const LEN: usize>(
            rounds: std::ops::Range<usize>,
            state: &mut [Self; LEN],
            mut body: impl FnMut(usize, &mut [Self; LEN]),
        ) {
            for round in rounds {
                body(round, state);
            }
        }

        #[inline(always)]
        fn run_in_rounds<const LEN: usize>(
            rounds: u64,
            round: usize,
            state: &mut [Self; LEN],
            body: impl FnOnce(&mut [Self; LEN]),
        ) {
            if rounds >> round & 1 == 1 {
                body(state);
            }
        }
    };
}

pub(crate) use {cpu_word_items, forward_operators};
