//! The pure operations: those that touch no memory, so that constants fold through them. Each gives its value, its PTX and its OpenCL C side by side.

use hashmill_lanes::{Double, Scalar, Word64};

use crate::operand::Type;

/// In both templates `$r` is the result and `$a`, `$b`, `$c` are the arguments. In PTX, `$u` and
/// `$t` are the first argument's type as unsigned and as plain bits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operation {
    /// The result's type, if it is not the first argument's.
    pub result: Option<Type>,
    /// The result before it is cut to its type's width. Missing arguments are zero.
    pub evaluate: fn(u64, u64, u64) -> u64,
    pub ptx: &'static str,
    /// An expression.
    pub opencl: &'static str,
    /// Whether NVIDIA's OpenCL gets the PTX inline, because its compiler does worse with the C.
    pub inline_ptx: bool,
    pub uses_doubles: bool,
    pub law: Law,
}

/// How an operation simplifies when only some of its arguments are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Law {
    None,
    /// If the last argument is zero, the result is the first.
    ZeroLast,
    /// If either argument is zero, the result is the other.
    Sum,
    /// If either argument is zero, so is the result.
    Mask,
    /// As `Mask`, and if either is one, the result is the other.
    Product,
    Select,
    Pack,
    /// The result is this argument of the `Pack` that made the value.
    Half(usize),
}

impl Operation {
    pub const fn new(ptx: &'static str, opencl: &'static str, evaluate: fn(u64, u64, u64) -> u64) -> Self {
        Self { result: None, evaluate, ptx, opencl, inline_ptx: false, uses_doubles: false, law: Law::None }
    }

    pub const fn gives(self, result: Type) -> Self {
        Self { result: Some(result), ..self }
    }

    pub const fn inline_ptx(self) -> Self {
        Self { inline_ptx: true, ..self }
    }

    pub const fn on_doubles(self) -> Self {
        Self { uses_doubles: true, ..self }
    }

    pub const fn law(self, law: Law) -> Self {
        Self { law, ..self }
    }

    /// The PTX on the named result and arguments, the first of which has the type `ty`.
    pub fn ptx_on(&self, names: &[String], ty: Type) -> String {
        fill(self.ptx, names).replace("$u", &format!("u{}", ty.bits())).replace("$t", ty.untyped())
    }

    pub fn opencl_on(&self, names: &[String]) -> String {
        fill(self.opencl, names)
    }
}

fn fill(template: &str, names: &[String]) -> String {
    ["$r", "$a", "$b", "$c"]
        .iter()
        .zip(names)
        .fold(template.into(), |text, (hole, name)| text.replace(hole, name))
}

type Op = Operation;

pub(crate) const ADD: Op = Op::new("add.$u $r, $a, $b", "$a + $b", |a, b, _| a.wrapping_add(b)).law(Law::Sum);
pub(crate) const SUB: Op =
    Op::new("sub.$u $r, $a, $b", "$a - $b", |a, b, _| a.wrapping_sub(b)).law(Law::ZeroLast);
pub(crate) const MUL: Op =
    Op::new("mul.lo.$u $r, $a, $b", "$a * $b", |a, b, _| a.wrapping_mul(b)).law(Law::Product);
pub(crate) const DIV: Op = Op::new("div.$u $r, $a, $b", "$a / $b", |a, b, _| a / b);
pub(crate) const REM: Op = Op::new("rem.$u $r, $a, $b", "$a % $b", |a, b, _| a % b);
pub(crate) const AND: Op = Op::new("and.$t $r, $a, $b", "$a & $b", |a, b, _| a & b).law(Law::Mask);
pub(crate) const OR: Op = Op::new("or.$t $r, $a, $b", "$a | $b", |a, b, _| a | b).law(Law::Sum);
pub(crate) const XOR: Op = Op::new("xor.$t $r, $a, $b", "$a ^ $b", |a, b, _| a ^ b).law(Law::Sum);
pub(crate) const COMPLEMENT: Op = Op::new("not.$t $r, $a", "~$a", |a, _, _| !a);
pub(crate) const NOT: Op = Op::new("not.pred $r, $a", "!$a", |a, _, _| !a);
pub(crate) const SHIFT_LEFT: Op =
    Op::new("shl.$t $r, $a, $b", "$a << $b", |a, b, _| a << b).law(Law::ZeroLast);
pub(crate) const SHIFT_RIGHT: Op =
    Op::new("shr.$u $r, $a, $b", "$a >> $b", |a, b, _| a >> b).law(Law::ZeroLast);
pub(crate) const SHIFT_RIGHT_SIGNED: Op =
    Op::new("shr.s32 $r, $a, $b", "as_uint(as_int($a) >> $b)", |a, b, _| (a as i32 >> b) as u64)
        .law(Law::ZeroLast);
pub(crate) const SWAP_BYTES: Op =
    Op::new("prmt.b32 $r, $a, 0, 0x0123", "as_uint(as_uchar4($a).wzyx)", |a, _, _| {
        (a as u32).swap_bytes().into()
    })
    .inline_ptx();
pub(crate) const SUB_GOLDILOCKS: Op = Op::new(
    "{.reg .b32 m; .reg .b64 d, w; sub.cc.u64 d, $a, $b; subc.u32 m, 0, 0; cvt.u64.u32 w, m; sub.u64 $r, d, w;}",
    "$a - $b - ($a < $b ? 0xffffffffUL : 0UL)",
    |a, b, _| Scalar::new(a).sub_goldilocks(Scalar::new(b)).get(),
)
.inline_ptx()
.law(Law::ZeroLast);
pub(crate) const ADD_HIGH_GOLDILOCKS: Op = Op::new(
    "{.reg .b32 x, y, z, m; mov.b64 {x, y}, $a; mov.b64 {z, m}, $b; add.cc.u32 y, y, z; addc.u32 m, -1, 0; \
     sub.cc.u32 x, x, m; subc.u32 y, y, 0; mov.b64 $r, {x, y};}",
    "$a + ($b << 32) - ($a + ($b << 32) < $a ? 0UL : 0xffffffffUL)",
    |a, b, _| Scalar::new(a).add_high_goldilocks(Scalar::new(b)).get(),
)
.inline_ptx();
pub(crate) const MIN: Op = Op::new("min.$u $r, $a, $b", "min($a, $b)", |a, b, _| a.min(b));
pub(crate) const MAX: Op = Op::new("max.$u $r, $a, $b", "max($a, $b)", |a, b, _| a.max(b));

/// The low word of `(b, a) >> (c % 32)`.
pub(crate) const FUNNEL: Op =
    Op::new("shf.r.wrap.b32 $r, $a, $b, $c", "(uint)(upsample($b, $a) >> ($c & 31))", |a, b, c| {
        (b << 32 | a) >> (c % 32)
    })
    .inline_ptx()
    .law(Law::ZeroLast);

pub(crate) const MUL_HIGH: Op = Op::new("mul.hi.u64 $r, $a, $b", "mul_hi($a, $b)", |a, b, _| {
    ((u128::from(a) * u128::from(b)) >> 64) as u64
});
pub(crate) const MUL_WIDE: Op =
    Op::new("mul.wide.u32 $r, $a, $b", "(ulong)$a * $b", |a, b, _| a * b).gives(Type::U64).inline_ptx();
pub(crate) const MUL_WIDE_SIGNED: Op =
    Op::new("mul.wide.s32 $r, $a, $b", "as_ulong((long)as_int($a) * as_int($b))", |a, b, _| {
        Scalar::new(a).mul_low_signed(Scalar::new(b)).get()
    })
    .gives(Type::U64);

// As 64-bit shifts and masks, these would hide from NVIDIA's assembler that two halves share a
// register pair.
pub(crate) const PACK: Op = Op::new("mov.b64 $r, {$a, $b}", "upsample($b, $a)", |a, b, _| b << 32 | a)
    .gives(Type::U64)
    .inline_ptx()
    .law(Law::Pack);
pub(crate) const LOW: Op = Op::new("{.reg .b32 t; mov.b64 {$r, t}, $a;}", "(uint)$a", |a, _, _| a)
    .gives(Type::U32)
    .inline_ptx()
    .law(Law::Half(0));
pub(crate) const HIGH: Op =
    Op::new("{.reg .b32 t; mov.b64 {t, $r}, $a;}", "(uint)($a >> 32)", |a, _, _| a >> 32)
        .gives(Type::U32)
        .inline_ptx()
        .law(Law::Half(1));

pub(crate) const EQUAL: Op =
    Op::new("setp.eq.$u $r, $a, $b", "$a == $b", |a, b, _| (a == b).into()).gives(Type::Bool);
pub(crate) const LESS: Op =
    Op::new("setp.lt.$u $r, $a, $b", "$a < $b", |a, b, _| (a < b).into()).gives(Type::Bool);
pub(crate) const SELECT: Op =
    Op::new("selp.$t $r, $a, $b, $c", "$c ? $a : $b", |a, b, c| if c == 1 { a } else { b }).law(Law::Select);

// In PTX an explicit rounding mode also forbids fusing a multiply with an add.
pub(crate) const TO_DOUBLE: Op =
    Op::new("cvt.rn.f64.u32 $r, $a", "as_ulong((double)$a)", |a, _, _| Scalar::new(a).low_to_double().get())
        .gives(Type::U64)
        .on_doubles();
pub(crate) const DOUBLE_ADD: Op =
    Op::new("add.rn.f64 $r, $a, $b", "as_ulong(as_double($a) + as_double($b))", |a, b, _| {
        Scalar::new(a).float_add(Scalar::new(b)).get()
    })
    .on_doubles();
pub(crate) const DOUBLE_SUB: Op =
    Op::new("sub.rn.f64 $r, $a, $b", "as_ulong(as_double($a) - as_double($b))", |a, b, _| {
        Scalar::new(a).float_sub(Scalar::new(b)).get()
    })
    .on_doubles();
pub(crate) const DOUBLE_MUL: Op =
    Op::new("mul.rn.f64 $r, $a, $b", "as_ulong(as_double($a) * as_double($b))", |a, b, _| {
        Scalar::new(a).float_mul(Scalar::new(b)).get()
    })
    .on_doubles();
pub(crate) const DOUBLE_MUL_ADD: Op = Op::new(
    "fma.rn.f64 $r, $a, $b, $c",
    "as_ulong(fma(as_double($a), as_double($b), as_double($c)))",
    |a, b, c| Scalar::new(a).float_mul_add(Scalar::new(b), Scalar::new(c)).get(),
)
.on_doubles();
