//! Several words stepped together.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Shl, Shr, Sub};

use crate::{Double, Ifma, Lanes, Word, Word32, Word64};

/// `N` words that act as one with `N` times the lanes. Each operation is issued for all of them
/// before the next, which hides its latency where one hash is a long chain.
#[derive(Clone, Copy, Debug)]
pub struct Interleaved<W, const N: usize>(pub [W; N]);

/// `parts`, which are `N`.
#[inline(always)]
fn listed<W: Copy, const N: usize>(parts: &[W]) -> Interleaved<W, N> {
    Interleaved(*parts.first_chunk().expect("there are N parts"))
}

/// The word whose part `$i` is `$part`. `array::from_fn` is not reliably inlined, and the usual
/// sizes are spelt out because LLVM takes minutes over a function with thousands of small loops.
macro_rules! each {
    ($i:ident => $part:expr) => {
        if const { N == 2 } {
            each!($i in 0 1 => $part)
        } else if const { N == 4 } {
            each!($i in 0 1 2 3 => $part)
        } else {
            each!($i in .. => $part)
        }
    };
    ($i:ident in $($index:literal)+ => $part:expr) => {
        listed(&[$({ let $i = $index; $part }),+])
    };
    ($i:ident in .. => $part:expr) => {{
        let $i = 0;
        let mut parts = [$part; N];
        #[allow(clippy::needless_range_loop, reason = "the index serves the operands too")]
        for $i in 1..N {
            parts[$i] = $part;
        }
        Interleaved(parts)
    }};
}

/// Methods whose arguments and result are all words like `self`.
macro_rules! methods {
    ($($method:ident($($argument:ident),*))+) => {$(
        #[inline(always)]
        fn $method(self, $($argument: Self),*) -> Self {
            each!(i => self.0[i].$method($($argument.0[i]),*))
        }
    )+};
}

macro_rules! operators {
    ($($trait:ident $method:ident($($argument:ident)?))+) => {$(
        impl<W: Copy + $trait<Output = W>, const N: usize> $trait for Interleaved<W, N> {
            type Output = Self;
            methods!($method($($argument)?));
        }
    )+};
}

operators!(Add add(b) Sub sub(b) Mul mul(b) BitAnd bitand(b) BitOr bitor(b) BitXor bitxor(b) Not not());

impl<W: Word, const N: usize> Shl<u32> for Interleaved<W, N> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, bits: u32) -> Self {
        each!(i => self.0[i] << bits)
    }
}

impl<W: Word, const N: usize> Shr<u32> for Interleaved<W, N> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, bits: u32) -> Self {
        each!(i => self.0[i] >> bits)
    }
}

impl<W: Word<Index = usize>, const N: usize> Word for Interleaved<W, N> {
    crate::operators::cpu_word_items!(W::Element);

    #[inline(always)]
    fn splat(value: W::Element) -> Self {
        each!(_i => W::splat(value))
    }
}

impl<W: Word32<Index = usize>, const N: usize> Word32 for Interleaved<W, N> {
    type Wide = Interleaved<W::Wide, N>;

    methods!(min(other));

    #[inline(always)]
    fn pack(low: Self, high: Self) -> Self::Wide {
        each!(i => W::pack(low.0[i], high.0[i]))
    }

    #[inline(always)]
    fn low(wide: Self::Wide) -> Self {
        each!(i => W::low(wide.0[i]))
    }

    #[inline(always)]
    fn high(wide: Self::Wide) -> Self {
        each!(i => W::high(wide.0[i]))
    }

    #[inline(always)]
    fn factor(self) -> Self::Wide {
        each!(i => self.0[i].factor())
    }

    #[inline(always)]
    fn high_difference(a: Self::Wide, b: Self::Wide) -> Self::Wide {
        each!(i => W::high_difference(a.0[i], b.0[i]))
    }
}

impl<W: Word64<Index = usize>, const N: usize> Word64 for Interleaved<W, N> {
    methods!(mul_low(other) mul_low_signed(other) mask_less(other) pinned());
}

impl<W: Double<Index = usize>, const N: usize> Double for Interleaved<W, N> {
    methods!(low_to_double() float_add(other) float_sub(other) float_mul(other) float_mul_add(factor, addend));
}

impl<W: Ifma<Index = usize>, const N: usize> Ifma for Interleaved<W, N> {
    methods!(add_low_product(a, b) add_high_product(a, b));
}

impl<W: Lanes, const N: usize> Lanes for Interleaved<W, N> {
    const COUNT: usize = N * W::COUNT;

    #[inline(always)]
    fn load(from: &[W::Element]) -> Self {
        each!(i => W::load(&from[i * W::COUNT..]))
    }

    #[inline(always)]
    fn store(self, to: &mut [W::Element]) {
        for i in 0..N {
            self.0[i].store(&mut to[i * W::COUNT..]);
        }
    }
}
