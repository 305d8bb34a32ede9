//! Recording single-precision floats.

use hashmill_lanes::{Scalar, Single};

use crate::operation::Operation;
use crate::value::{U32, apply};

fn word(bits: u64) -> Scalar<u32> {
    Scalar::new(bits as u32)
}

const FROM_SIGNED: Operation =
    Operation::new("cvt.rn.f32.s32 $r, $a", "as_uint(convert_float(as_int($a)))", |a, _, _| {
        word(a).signed_to_single().get().into()
    });
const TO_SIGNED: Operation =
    Operation::new("cvt.rzi.s32.f32 $r, $a", "as_uint(convert_int(as_float($a)))", |a, _, _| {
        word(a).single_to_signed().get().into()
    });
// Inline PTX with a rounding mode is one thing that NVIDIA's compiler will not fuse.
const ADD: Operation = Operation::new(
    "{.reg .b32 x, y; mov.b32 x, $a; mov.b32 y, $b; add.rn.f32 x, x, y; mov.b32 $r, x;}",
    "as_uint(as_float($a) + as_float($b))",
    |a, b, _| word(a).single_add(word(b)).get().into(),
)
.inline_ptx();
const MUL: Operation = Operation::new(
    "{.reg .b32 x, y; mov.b32 x, $a; mov.b32 y, $b; mul.rn.f32 x, x, y; mov.b32 $r, x;}",
    "as_uint(as_float($a) * as_float($b))",
    |a, b, _| word(a).single_mul(word(b)).get().into(),
)
.inline_ptx();
const INVERSE_ROOT: Operation =
    Operation::new("rsqrt.approx.ftz.f32 $r, $a", "as_uint(rsqrt(as_float($a)))", |a, _, _| {
        f32::from_bits(a as u32).sqrt().recip().to_bits().into()
    });

impl Single for U32 {
    fn signed_to_single(self) -> Self {
        apply(FROM_SIGNED, [self])
    }

    fn single_to_signed(self) -> Self {
        apply(TO_SIGNED, [self])
    }

    fn single_add(self, other: Self) -> Self {
        apply(ADD, [self, other])
    }

    fn single_mul(self, other: Self) -> Self {
        apply(MUL, [self, other])
    }
}

impl U32 {
    /// One over the square root of a normal float, within 3 units in the last place. Devices differ
    /// within that.
    pub fn single_inverse_root(self) -> Self {
        apply(INVERSE_ROOT, [self])
    }
}
