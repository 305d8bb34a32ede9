//! Recording the bit and byte operations.

use std::sync::LazyLock;

use hashmill_lanes::Bits;

use crate::operation::{FUNNEL, Law, Operation};
use crate::value::{Recorded, U32, apply};

const SHIFT_LEFT_BY: Operation =
    Operation::new("shf.l.wrap.b32 $r, 0, $a, $b", "$a << ($b & 31)", |a, b, _| a << (b % 32))
        .inline_ptx()
        .law(Law::ZeroLast);

const COUNT_ONES: Operation =
    Operation::new("popc.b32 $r, $a", "popcount($a)", |a, _, _| a.count_ones().into());

const HIGHEST_BIT: Operation = Operation::new("bfind.u32 $r, $a", "31 - clz($a)", |a, _, _| a.ilog2().into());

const SPREAD_LOWEST_BIT: Operation =
    Operation::new("bfe.s32 $r, $a, 0, 1", "-($a & 1)", |a, _, _| (a & 1).wrapping_neg()).inline_ptx();

const LOWER_BYTE: Operation =
    Operation::new("prmt.b32.rc8 $r, $a, 0, $b", "$a >> ($b << 3 & 24)", |a, b, _| a >> (b << 3 & 24))
        .inline_ptx();

/// A dot product whose only weight is 128, which is far less work for a C compiler than all four.
const LINE_OFFSET: Operation =
    Operation::new("dp4a.u32.u32 $r, $a, $b, $c", "$c + (($a >> (24 - clz($b)) & 255) << 7)", |a, b, c| {
        c + ((a >> (b.trailing_zeros() - 7) & 255) << 7)
    })
    .inline_ptx();

const PERMUTE: Operation = Operation::new(
    "prmt.b32 $r, $a, $b, $c",
    "(uint)(uchar)(upsample($b, $a) >> ($c << 3 & 56)) | (uint)(uchar)(upsample($b, $a) >> ($c >> 1 & 56)) << 8 \
     | (uint)(uchar)(upsample($b, $a) >> ($c >> 5 & 56)) << 16 | (uint)(upsample($b, $a) >> ($c >> 9 & 56)) << 24",
    |a, b, c| (0..4).map(|byte| ((b << 32 | a) >> (8 * (c >> (4 * byte) & 7)) & 255) << (8 * byte)).sum(),
)
.inline_ptx();

/// The PTX and the OpenCL C for each truth table of three inputs. The C is its algebraic normal form.
static GATES: LazyLock<[[String; 2]; 256]> = LazyLock::new(|| {
    const TERMS: [&str; 8] =
        ["~0U", "$c", "$b", "($b & $c)", "$a", "($a & $c)", "($a & $b)", "($a & $b & $c)"];
    std::array::from_fn(|table| {
        let occurs =
            |&term: &usize| (0..8).filter(|row| row & !term == 0 && table >> row & 1 == 1).count() % 2 == 1;
        let sum = (0..8).filter(occurs).fold(String::from("0U"), |sum, term| sum + " ^ " + TERMS[term]);
        [format!("lop3.b32 $r, $a, $b, $c, {table}"), sum]
    })
});

impl U32 {
    /// The number of the highest bit that is set. There must be one.
    pub fn ilog2(self) -> Self {
        apply(HIGHEST_BIT, [self])
    }

    /// Picks four bytes: nibble i of `selector`, which must be below 8, names the source of byte i.
    /// Bytes 0 to 3 are those of `self`, and 4 to 7 those of `other`.
    pub fn permute_bytes(self, other: impl Into<Self>, selector: impl Into<Self>) -> Self {
        apply(PERMUTE, [self, other.into(), selector.into()])
    }

    /// `start` plus 128 times byte `index`, which is below 4, counts from the low end, and may differ
    /// between threads. That is an offset into a table whose entries each span all banks of shared
    /// memory, found without NVIDIA's logic unit.
    pub fn line_offset(self, index: impl Into<Self>, start: Self) -> Self {
        apply(LINE_OFFSET, [self, Self::from(128) << (index.into() * 8), start])
    }
}

/// NVIDIA's multiplier works beside its logic unit, which hashes keep busy, so these multiply
/// where a CPU would mask.
impl Bits for U32 {
    fn shift_left_by(self, counts: Self) -> Self {
        apply(SHIFT_LEFT_BY, [self, counts])
    }

    fn shift_right_by(self, counts: Self) -> Self {
        apply(FUNNEL, [self, 0.into(), counts])
    }

    fn rotate_right_by(self, counts: Self) -> Self {
        apply(FUNNEL, [self, self, counts])
    }

    fn parities(self) -> [Self; 2] {
        let count = |bits: Self| -> Self { apply(COUNT_ONES, [bits]) };
        // The negation cancels against those in `lower_byte` and `keep_if`.
        [apply(SPREAD_LOWEST_BIT, [count(self)]), Self::from(0) - (count(self & 0x5555_5555) & 1)]
    }

    fn lower_byte(self, twos: Self, ones: Self) -> Self {
        apply(LOWER_BYTE, [self, twos * 2 + (Self::from(0) - ones)])
    }

    fn gate(inputs: [Self; 3], function: impl Fn([Self; 3]) -> Self) -> Self {
        let is_variable = inputs.iter().all(|input| input.operand().constant().is_none());
        match function([0xf0, 0xcc, 0xaa].map(Self::from)).operand().constant().filter(|_| is_variable) {
            Some(table) => {
                let [ptx, opencl] = &GATES[table as usize % 256];
                apply(
                    Operation::new(ptx, opencl, |_, _, _| unreachable!("no input is constant")).inline_ptx(),
                    inputs,
                )
            }
            None => function(inputs),
        }
    }

    fn keep_if(self, mask: Self) -> Self {
        self * (Self::from(0) - mask)
    }
}
