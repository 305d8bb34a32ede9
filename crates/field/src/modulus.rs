//! The steps of 31-bit field arithmetic on bare words, each with the bounds that it needs and gives.

use hashmill_lanes::{Word, Word32, Word64};

/// A field's constants, spread over the lanes of `W`.
#[derive(Clone, Copy)]
pub struct Modulus<W: Word32> {
    p: W,
    minus_p: W,
    p_factor: W::Wide,
    /// 1 / p modulo 2^32.
    inverse_factor: W::Wide,
}

impl<W: Word32> Modulus<W> {
    /// The constants for the prime `p`, whose `inverse` is modulo 2^32.
    #[inline(always)]
    pub(crate) fn new(p: u32, inverse: u32) -> Self {
        Self {
            p: W::splat(p),
            minus_p: W::splat(p.wrapping_neg()),
            p_factor: W::Wide::splat(p.into()),
            inverse_factor: W::Wide::splat(inverse.into()),
        }
    }

    /// Takes [0, 2p) to [0, p), and anything larger down by p.
    #[inline(always)]
    pub fn below_p(self, x: W) -> W {
        x.min(x + self.minus_p)
    }

    /// Takes any word to [0, p).
    #[inline(always)]
    pub fn reduce(self, x: W) -> W {
        self.below_p(self.below_p(x))
    }

    /// Takes a signed value in (-p, p) to [0, p).
    #[inline(always)]
    pub fn unsigned(self, x: W) -> W {
        x.min(x + self.p)
    }

    /// The sum of two values in [0, p), in [0, p).
    #[inline(always)]
    pub fn add(self, a: W, b: W) -> W {
        self.below_p(a + b)
    }

    /// Twice a value in [0, 2p), in [0, p).
    #[inline(always)]
    pub fn double(self, x: W) -> W {
        let x = self.below_p(x);
        self.add(x, x)
    }

    /// The difference of two values in [0, p), in [0, p).
    #[inline(always)]
    pub fn sub(self, a: W, b: W) -> W {
        self.unsigned(a - b)
    }

    /// `x - quotient * p` modulo 2^32.
    #[inline(always)]
    pub fn less_multiple(self, x: W, quotient: W) -> W {
        quotient * self.minus_p + x
    }

    /// Any word times a constant, in [0, p), by Shoup's method. `quotient` is `value * 2^32 / p` rounded down,
    /// so the estimated quotient of the product is short by less than 2.
    #[inline(always)]
    pub fn scale(self, x: W, value: W, quotient: W) -> W {
        self.below_p(self.less_multiple(x * value, x.mul_high(quotient)))
    }

    /// `product / 2^32` in the field, as a signed value. It lies in (-p, p) whenever the signed
    /// `product` is within p * 2^31 of zero, as that of two values in [-p, p] is, with p to spare.
    #[inline(always)]
    pub fn shrink(self, product: W::Wide) -> W {
        W::low(W::high_difference(
            product,
            product.mul_low(self.inverse_factor).mul_low_signed(self.p_factor),
        ))
    }

    /// [`shrink`](Self::shrink), in the fewest instructions: the subtraction joins the last product if `W` allows that.
    #[inline(always)]
    pub fn shrink_fused(self, product: W::Wide) -> W {
        if !W::HAS_WIDE_MULTIPLY_ADD {
            return self.shrink(product);
        }
        let quotient = W::low(product) * W::low(self.inverse_factor);
        W::high(quotient.factor().mul_low_signed(self.minus_p.factor()) + product)
    }

    /// `sum / 2^32` in [0, p), for an unsigned `sum` of up to four products of values in [0, p).
    #[inline(always)]
    pub fn shrink_sum(self, sum: W::Wide) -> W {
        let multiple = sum.mul_low(self.inverse_factor).mul_low(self.p_factor);
        self.sub(self.below_p(W::high(sum)), W::high(multiple))
    }
}
