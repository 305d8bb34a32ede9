//! What operations work on: registers and constants, each with a type.

/// Doubles travel as the bits of a `U64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    U32,
    U64,
}

impl Type {
    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::U32 => 32,
            Self::U64 => 64,
        }
    }

    /// PTX's name for the type, where the bits have no meaning.
    pub(crate) fn untyped(self) -> &'static str {
        match self {
            Self::Bool => "pred",
            Self::U32 => "b32",
            Self::U64 => "b64",
        }
    }

    pub(crate) fn bytes(self) -> u32 {
        self.bits() / 8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub(crate) id: u32,
    pub(crate) ty: Type,
    pub(crate) scope: Scope,
}

/// Names a kernel's body, one side of a branch or the body of a loop. No two are alike in a process,
/// so a value that has left the scope that made it is always noticed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scope(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Constant(u64, Type),
}

impl Operand {
    pub(crate) fn ty(self) -> Type {
        match self {
            Self::Register(Register { ty, .. }) | Self::Constant(_, ty) => ty,
        }
    }

    /// The scope that made it. A constant belongs to none.
    pub(crate) fn scope(self) -> Option<Scope> {
        match self {
            Self::Register(register) => Some(register.scope),
            Self::Constant(..) => None,
        }
    }

    pub(crate) fn constant(self) -> Option<u64> {
        match self {
            Self::Register(_) => None,
            Self::Constant(bits, _) => Some(bits),
        }
    }
}
