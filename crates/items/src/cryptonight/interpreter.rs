//! cn/r's program as data on a device, for a batch that mixes heights.

use std::array::from_fn;

use hashmill_lanes::Bits;
use hashmill_trace::{Global, Shared, U32, thread};

use super::program::{Instruction, LONGEST, Opcode};

/// Words that a program can read.
pub(super) const REGISTERS: u32 = 9;
/// Loads of 16 bytes that bring a whole program.
const LOADS: usize = LONGEST.div_ceil(3);

/// A program as a record holds it after its end, three instructions to a load. The first word has
/// 10 bits for each: opcode, target and source. The other words are their constants.
pub(super) type Encoded = [[u32; 4]; LOADS];

/// Unused places get an opcode that does nothing.
pub(super) fn encode_program(program: &[Instruction]) -> Encoded {
    let encode = |index: usize| match program.get(index) {
        Some(each) => {
            (each.opcode as u32 | (each.target as u32) << 3 | (each.source as u32) << 5, each.constant)
        }
        None => (Opcode::ALL.len() as u32, 0),
    };
    from_fn(|load| {
        let [a, b, c] = from_fn(|i| encode(3 * load + i));
        [a.0 | b.0 << 10 | c.0 << 20, a.1, b.1, c.1]
    })
}

/// Runs the program in a thread's record. Every thread does every operation and keeps one, so a warp of
/// different programs stays together.
#[derive(Clone, Copy)]
pub(super) struct Interpreter {
    encoded: Global<U32>,
    /// The program's first register. They are in shared memory, since a thread's own cannot be picked by a number.
    registers: Shared<U32>,
    group: u32,
}

impl Interpreter {
    pub fn new(encoded: Global<U32>, group: u32) -> Self {
        Self { encoded: encoded.read_only(), registers: Shared::new(REGISTERS * group).at(thread()), group }
    }

    fn register(self, number: impl Into<U32>) -> Shared<U32> {
        self.registers.at(number.into() * self.group)
    }

    /// The four registers that the program writes.
    pub fn run(self, given: [U32; REGISTERS as usize]) -> [U32; 4] {
        (0..).zip(given).for_each(|(number, value)| self.register(number).store(value));
        // This loop is unrolled in the kernel, so the compiler can issue each load long before its use.
        for load in 0..LOADS {
            let [fields, constants @ ..] = self.encoded.at(load * 4).load_vector::<4>();
            (0..).zip(constants).for_each(|(i, constant)| self.execute(fields >> (10 * i), constant));
        }
        from_fn(|number| self.register(number as u32).load())
    }

    fn execute(self, fields: U32, constant: U32) {
        let (opcode, target, source) =
            (fields & 7, self.register(fields >> 3 & 3), self.register(fields >> 5 & 15));
        let (old, operand) = (target.load(), source.load());
        let results = Opcode::ALL.map(|opcode| opcode.apply(old, operand, constant, U32::rotate_right_by));
        target.store((0..).zip(results).fold(old, |rest, (i, result)| opcode.eq(i).select(result, rest)));
    }
}
