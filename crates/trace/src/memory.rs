//! Parameters, and pointers to global and shared memory.

use std::marker::PhantomData;

use hashmill_lanes::{Word32, Word64};

use crate::operand::{Operand, Type};
use crate::program::{Address, Hint, ParameterKind, Source, Space, Statement, Table};
use crate::recorder::{define, emit, read, register, scope, with_program};
use crate::value::{Bool, Integer, Recorded, U32, U64};

/// What a kernel can receive from its launch.
pub trait Parameter {
    /// Declares the kernel's next parameter.
    fn declare() -> Self;
}

/// The kernel's next parameter. A kernel that is to be launched gets its parameters from a typed
/// signature of the device layer, which calls this.
pub fn parameter<P: Parameter>() -> P {
    P::declare()
}

fn declare(kind: ParameterKind, ty: Type) -> Operand {
    let index = with_program(|program| {
        program.parameters.push(kind);
        program.parameters.len() - 1
    });
    read(ty, Source::Parameter(index))
}

impl Parameter for U32 {
    fn declare() -> Self {
        Self::from_operand(declare(ParameterKind::U32, Type::U32))
    }
}

impl Parameter for U64 {
    fn declare() -> Self {
        Self::from_operand(declare(ParameterKind::U64, Type::U64))
    }
}

impl<V> Parameter for Global<V> {
    fn declare() -> Self {
        let base = declare(ParameterKind::Buffer, Type::U64);
        Self(Address { space: Space::Global, base, displacement: 0, scope: scope() }, PhantomData)
    }
}

/// A number of elements by which a [`Global`] pointer can move.
pub trait Offset {
    /// The offset in bytes, for elements of `size` bytes. It is computed in 64 bits.
    fn bytes(self, size: u32) -> U64;
}

impl Offset for U64 {
    fn bytes(self, size: u32) -> U64 {
        self << size.ilog2()
    }
}

impl Offset for U32 {
    fn bytes(self, size: u32) -> U64 {
        self.widen().mul_low(u64::from(size).into())
    }
}

impl Offset for usize {
    fn bytes(self, size: u32) -> U64 {
        U64::from(self as u64).bytes(size)
    }
}

/// Larger constant offsets do not fit the displacement of a load instruction.
const DISPLACEMENT_LIMIT: u64 = 1 << 23;

impl Address {
    fn advanced<V: Integer>(self, bytes: V) -> Self {
        match bytes.operand().constant().map(|bytes| bytes.saturating_add(self.displacement.into())) {
            Some(total) if total < DISPLACEMENT_LIMIT => Self { displacement: total as u32, ..self },
            _ => Self { base: (V::from_operand(self.base) + bytes).operand(), ..self },
        }
    }

    fn load<V: Integer, const N: usize>(self) -> [V; N] {
        const { assert!(N.is_power_of_two()) };
        let registers = [(); N].map(|()| register(V::TYPE));
        for (piece, address) in registers.chunks(widest::<V>()).zip(self.pieces()) {
            emit(Statement::Load(piece.to_vec(), address));
        }
        registers.map(|register| V::from_operand(Operand::Register(register)))
    }

    fn store<V: Integer, const N: usize>(self, values: [V; N]) {
        const { assert!(N.is_power_of_two()) };
        for (piece, address) in values.map(V::operand).chunks(widest::<V>()).zip(self.pieces()) {
            emit(Statement::Store(address, piece.to_vec()));
        }
    }

    fn pieces(self) -> impl Iterator<Item = Self> {
        (0..).map(move |piece| Self { displacement: self.displacement + 16 * piece, ..self })
    }
}

/// Elements in one 16-byte access.
fn widest<V: Integer>() -> usize {
    16 / V::TYPE.bytes() as usize
}

macro_rules! pointer {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<V>(Address, PhantomData<V>);

        impl<V: Integer> $name<V> {
            /// The element pointed to.
            pub fn load(self) -> V {
                self.load_vector::<1>()[0]
            }

            /// Replaces the element pointed to.
            pub fn store(self, value: V) {
                self.store_vector([value]);
            }

            /// The next `N` elements, a power of two. The pointer must be aligned to their total
            /// size, or to 16 bytes if that is less.
            pub fn load_vector<const N: usize>(self) -> [V; N] {
                self.0.load()
            }

            /// Replaces the next `N` elements, aligned as for [`load_vector`](Self::load_vector).
            pub fn store_vector<const N: usize>(self, values: [V; N]) {
                self.0.store(values);
            }

            /// The same address, as a pointer to another type.
            pub fn cast<W: Integer>(self) -> $name<W> {
                $name(self.0, PhantomData)
            }
        }

        impl $name<U32> {
            /// Adds `value` atomically, and returns what was there before.
            pub fn fetch_add(self, value: impl Into<U32>) -> U32 {
                let value = value.into().operand();
                U32::from_operand(define(Type::U32, |to| Statement::AtomicAdd(to, self.0, value)))
            }
        }
    };
}

pointer!(
    /// A pointer into a device buffer.
    Global
);
pointer!(
    /// A pointer into the memory that a group shares.
    Shared
);

impl<V: Integer> Global<V> {
    /// The pointer `offset` elements further on.
    pub fn at(self, offset: impl Offset) -> Self {
        Self(self.0.advanced(offset.bytes(V::TYPE.bytes())), PhantomData)
    }

    /// The pointer `count` times `stride` elements further on. That takes one instruction.
    pub fn stepped(self, stride: U32, count: u32) -> Self {
        Self(self.0.advanced(stride.bytes(count * V::TYPE.bytes())), PhantomData)
    }

    /// The same pointer, with a hint for its loads and stores.
    pub fn hinted(self, hint: Hint) -> Self {
        Self(Address { space: Space::Hinted(hint), ..self.0 }, PhantomData)
    }

    /// Starts bringing the 32 bytes around the pointer into the L2 cache, on NVIDIA's devices.
    pub fn prefetch(self) {
        emit(Statement::Prefetch(self.0));
    }

    /// The element pointed to, read afresh each time and past the compute unit's own cache, for
    /// reading what other groups write during the same launch.
    ///
    /// Nothing is promised of when another group's write shows, nor of the order in which two
    /// writes show, nor that both halves of a 64-bit element show together.
    pub fn load_volatile(self) -> V {
        Address { space: Space::Volatile, ..self.0 }.load::<V, 1>()[0]
    }

    /// Promises that nothing writes the elements read through this pointer during the launch.
    pub fn read_only(self) -> Self {
        Self(Address { space: Space::ReadOnly, ..self.0 }, PhantomData)
    }
}

impl Bool {
    /// `then` if this holds, else `otherwise`.
    pub fn select_pointer<V>(self, then: Global<V>, otherwise: Global<V>) -> Global<V> {
        let address = |Global(at, _)| U64::from_operand(at.base) + u64::from(at.displacement);
        let base = self.select(address(then), address(otherwise)).operand();
        Global(Address { space: Space::Global, base, displacement: 0, scope: scope() }, PhantomData)
    }
}

impl<V: Integer> Shared<V> {
    /// Room for `len` elements, aligned to 16 bytes and not initialised.
    pub fn new(len: u32) -> Self {
        let displacement = with_program(|program| {
            let start = program.shared_bytes;
            program.shared_bytes += (len * V::TYPE.bytes()).next_multiple_of(16);
            start
        });
        Self(
            Address { space: Space::Shared, base: U32::from(0).operand(), displacement, scope: scope() },
            PhantomData,
        )
    }

    /// The pointer `offset` bytes further on.
    pub fn at_byte(self, offset: U32) -> Self {
        Self(self.0.advanced(offset), PhantomData)
    }

    /// The pointer `offset` elements further on.
    pub fn at(self, offset: impl Into<U32>) -> Self {
        Self(self.0.advanced(offset.into() << V::TYPE.bytes().ilog2()), PhantomData)
    }
}

/// `values[start + column]`, from constant memory.
pub(crate) fn table_entry<V: Integer>(values: &[impl Copy + Into<u64>], start: U32, column: usize) -> V {
    let table = Table { ty: V::TYPE, values: values.iter().map(|&value| value.into()).collect() };
    let index = with_program(|program| {
        program.tables.iter().position(|known| *known == table).unwrap_or_else(|| {
            program.tables.push(table);
            program.tables.len() - 1
        })
    });
    let size = V::TYPE.bytes();
    let (base, displacement) = ((start * size).operand(), column as u32 * size);
    Address { space: Space::Table(index), base, displacement, scope: scope() }.load::<V, 1>()[0]
}
