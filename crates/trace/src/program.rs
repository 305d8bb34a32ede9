//! The recorded form of a kernel.

use crate::operand::{Operand, Register, Scope, Type};
use crate::operation::Operation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Global,
    /// Global memory that nothing writes during the launch.
    ReadOnly,
    /// Global memory, accessed with a hint.
    Hinted(Hint),
    /// Global memory that other groups may write during the launch. No load of it is ever merged
    /// with another, moved out of a loop or served by the compute unit's own cache.
    Volatile,
    Shared,
    Table(usize),
}

/// How an access should use the caches. Only NVIDIA's devices are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// The data will not be wanted again soon.
    Streaming,
    /// The data is not worth a place in a compute unit's own cache.
    SkipL1,
}

/// `base` is a 64-bit address in global memory, and a 32-bit byte offset in the other spaces.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub space: Space,
    pub base: Operand,
    pub displacement: u32,
    /// The scope that made the pointer. One into shared memory may have no register to tell.
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    Thread,
    Group,
    Groups,
    Parameter(usize),
}

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    Read(Register, Source),
    Compute(Register, Operation, Vec<Operand>),
    /// The only statement that may write a register twice.
    Copy(Register, Operand),
    Load(Vec<Register>, Address),
    Store(Address, Vec<Operand>),
    Prefetch(Address),
    AtomicAdd(Register, Address, Operand),
    Shuffle {
        to: Register,
        value: Operand,
        lane: Operand,
    },
    Barrier,
    WarpBarrier,
    If {
        condition: Operand,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    DoWhile {
        body: Vec<Statement>,
        again: Operand,
    },
}

impl Statement {
    /// The scopes of the values that the statement itself uses, leaving out the blocks inside it.
    pub fn scopes(&self) -> Vec<Scope> {
        let (address, mut operands) = match *self {
            Self::Read(..) | Self::Barrier | Self::WarpBarrier | Self::DoWhile { .. } => (None, Vec::new()),
            Self::Compute(_, _, ref arguments) => (None, arguments.clone()),
            Self::Copy(to, from) => (None, vec![Operand::Register(to), from]),
            Self::Load(_, address) | Self::Prefetch(address) => (Some(address), Vec::new()),
            Self::Store(address, ref values) => (Some(address), values.clone()),
            Self::AtomicAdd(_, address, value) => (Some(address), vec![value]),
            Self::Shuffle { value, lane, .. } => (None, vec![value, lane]),
            Self::If { condition, .. } => (None, vec![condition]),
        };
        operands.extend(address.map(|address| address.base));
        operands.into_iter().filter_map(Operand::scope).chain(address.map(|address| address.scope)).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Table {
    pub ty: Type,
    pub values: Vec<u64>,
}

/// What a launch must pass for one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParameterKind {
    /// A device buffer.
    Buffer,
    /// A `u32`.
    U32,
    /// A `u64`.
    U64,
}

/// A kernel, ready to be printed for either driver.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub(crate) name: String,
    pub(crate) group_size: u32,
    pub(crate) resident_groups: u32,
    pub(crate) parameters: Vec<ParameterKind>,
    pub(crate) registers: Vec<Type>,
    pub(crate) tables: Vec<Table>,
    pub(crate) shared_bytes: u32,
    pub(crate) shuffles: bool,
    pub(crate) doubles: bool,
    pub(crate) body: Vec<Statement>,
}

impl Program {
    /// Asks the compiler to use few enough registers for `groups` groups to share a compute unit.
    #[must_use]
    pub fn with_resident_groups(self, groups: u32) -> Self {
        Self { resident_groups: groups, ..self }
    }

    /// The registers that a thread may have on NVIDIA's GPUs, if the program has asked for more
    /// than the 128 or so that their OpenCL compiler settles on. That compiler only takes a limit as
    /// an option, and only for a kernel with no required group size.
    pub fn raised_register_limit(&self) -> Option<u32> {
        let limit = 65_536 / (self.resident_groups * self.group_size) / 8 * 8;
        (self.resident_groups > 1 && (129..256).contains(&limit)).then_some(limit)
    }

    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The groups that are meant to share a compute unit.
    pub fn resident_groups(&self) -> u32 {
        self.resident_groups
    }

    /// Threads in each group.
    pub fn group_size(&self) -> u32 {
        self.group_size
    }

    /// The parameters, in the order in which the kernel asked for them.
    pub fn parameters(&self) -> &[ParameterKind] {
        &self.parameters
    }

    /// Shared memory for each group, which a CUDA launch must provide.
    pub fn shared_bytes(&self) -> u32 {
        self.shared_bytes
    }
}

/// Threads that can shuffle values with each other: consecutive runs of this many.
pub const WARP: u32 = 32;
