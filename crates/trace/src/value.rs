//! The values of a kernel, whose operators record themselves.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Not, Rem, Shl, Shr, Sub};

use hashmill_lanes::Word;

use crate::operand::{Operand, Type};
use crate::operation::{self, Operation};
use crate::program::Statement;
use crate::recorder::{compute, define, with_program};

/// The types here are not exported, which seals [`Value`].
pub trait Recorded: Copy {
    const TYPE: Type;
    fn from_operand(operand: Operand) -> Self;
    fn operand(self) -> Operand;
}

/// A value in a kernel: [`Bool`], [`U32`] or [`U64`].
pub trait Value: Recorded {}

/// [`U32`] or [`U64`].
pub trait Integer: Value + Word + From<<Self as Word>::Element> {
    /// Whether `self` is below `other`, unsigned.
    fn less(self, other: Self) -> Bool {
        apply(operation::LESS, [self, other])
    }

    /// The larger of the two, unsigned.
    fn maximum(self, other: Self) -> Self {
        apply(operation::MAX, [self, other])
    }
}

pub(crate) fn apply<A: Recorded, R: Recorded, const N: usize>(operation: Operation, arguments: [A; N]) -> R {
    R::from_operand(compute(operation, &arguments.map(A::operand)))
}

macro_rules! value {
    ($(#[$doc:meta])* $name:ident($host:ty), not by $not:ident: $($trait:ident $method:ident $operation:ident),+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name(Operand);

        impl Recorded for $name {
            const TYPE: Type = Type::$name;
            fn from_operand(operand: Operand) -> Self {
                Self(operand)
            }
            fn operand(self) -> Operand {
                self.0
            }
        }

        impl Value for $name {}

        impl From<$host> for $name {
            fn from(value: $host) -> Self {
                Self(Operand::Constant(value.into(), Type::$name))
            }
        }

        impl Not for $name {
            type Output = Self;
            fn not(self) -> Self {
                apply(operation::$not, [self])
            }
        }

        $(impl<T: Into<$name>> $trait<T> for $name {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                apply(operation::$operation, [self, other.into()])
            }
        })+
    };
}

macro_rules! integer {
    ($(#[$doc:meta])* $name:ident($host:ty)) => {
        value!($(#[$doc])* $name($host), not by COMPLEMENT:
            Add add ADD, Sub sub SUB, Mul mul MUL, Div div DIV, Rem rem REM,
            BitAnd bitand AND, BitOr bitor OR, BitXor bitxor XOR);

        impl Integer for $name {}

        impl<T: Into<U32>> Shl<T> for $name {
            type Output = Self;
            fn shl(self, bits: T) -> Self {
                Self(compute(operation::SHIFT_LEFT, &[self.0, bits.into().0]))
            }
        }

        impl<T: Into<U32>> Shr<T> for $name {
            type Output = Self;
            fn shr(self, bits: T) -> Self {
                Self(compute(operation::SHIFT_RIGHT, &[self.0, bits.into().0]))
            }
        }

        impl $name {
            /// `self == other`.
            pub fn eq(self, other: impl Into<Self>) -> Bool {
                apply(operation::EQUAL, [self, other.into()])
            }

            /// `self != other`.
            pub fn ne(self, other: impl Into<Self>) -> Bool {
                !self.eq(other)
            }

            /// `self < other`, unsigned.
            pub fn lt(self, other: impl Into<Self>) -> Bool {
                self.less(other.into())
            }

            /// `self >= other`, unsigned.
            pub fn ge(self, other: impl Into<Self>) -> Bool {
                !self.lt(other)
            }

            /// The larger of the two, unsigned.
            pub fn max(self, other: impl Into<Self>) -> Self {
                self.maximum(other.into())
            }
        }
    };
}

value!(
    /// A recorded condition.
    Bool(bool), not by NOT: BitAnd bitand AND, BitOr bitor OR, BitXor bitxor XOR
);
integer!(
    /// A recorded `u32`. Arithmetic wraps. Shift counts must be below 32, and divisors not zero.
    U32(u32)
);
integer!(
    /// A recorded `u64`. Arithmetic wraps. Shift counts must be below 64, and divisors not zero.
    U64(u64)
);

impl Bool {
    /// `then` if this holds, else `otherwise`.
    pub fn select<V: Integer>(self, then: V, otherwise: V) -> V {
        V::from_operand(compute(operation::SELECT, &[then.operand(), otherwise.operand(), self.0]))
    }
}

impl U32 {
    /// Whether its value is known while tracing.
    pub fn is_constant(self) -> bool {
        self.0.constant().is_some()
    }

    /// The value that `self` has in thread `lane` of this warp; `lane` is below
    /// [`WARP`](crate::WARP). Every thread of the group must make the call, since devices without
    /// warps go through shared memory and a barrier.
    pub fn shuffle(self, lane: impl Into<U32>) -> Self {
        let lane = lane.into().0;
        with_program(|program| program.shuffles = true);
        Self(define(Type::U32, |to| Statement::Shuffle { to, value: self.0, lane }))
    }
}

impl U64 {
    /// The high half of the 128-bit product.
    pub fn mul_high(self, other: Self) -> Self {
        apply(operation::MUL_HIGH, [self, other])
    }

    /// The low 32 bits.
    pub fn low(self) -> U32 {
        apply(operation::LOW, [self])
    }

    /// The high 32 bits.
    pub fn high(self) -> U32 {
        apply(operation::HIGH, [self])
    }
}
