//! One program for several hashes, each in a lane of AVX2's registers.
//!
//! A program is one long chain, of which a CPU overlaps barely two. This way all hashes wait for one.
#![allow(unsafe_code, reason = "calling generated code")]

use std::mem::offset_of;
use std::ops::Range;

use hashmill_lanes::{Level, Scalar};
use memmap2::Mmap;

use super::memory::{RETURN, Registers, executable};
use crate::cryptonight::program::{Instruction, LONGEST, Opcode, generate};

/// Lanes in a machine register. Two sets of four registers are stepped together for more.
const LANES: usize = 8;
const MOST_HASHES: usize = 2 * LANES;

/// What the code reads and writes, at rdi.
#[repr(C, align(32))]
struct Frame {
    registers: [[u32; MOST_HASHES]; 9],
    /// That of each instruction.
    constants: [u32; LONGEST],
    /// 31 and 32, for rotations.
    counts: [u32; 2],
}

/// A program and its hashes' registers.
pub struct Shared {
    frame: Frame,
    code: Mmap,
}

#[derive(Clone, Copy)]
enum Operand {
    Register(u8),
    /// A byte offset in the frame.
    Memory(usize),
}

/// An instruction's opcode map, its implied prefix and its opcode.
#[derive(Clone, Copy)]
struct Vex(u8, u8, u8);

const LOAD: Vex = Vex(1, 2, 0x6f);
const STORE: Vex = Vex(1, 2, 0x7f);
const BROADCAST: Vex = Vex(2, 1, 0x58);
const MUL: Vex = Vex(2, 1, 0x40);
const ADD: Vex = Vex(1, 1, 0xfe);
const SUB: Vex = Vex(1, 1, 0xfa);
const AND: Vex = Vex(1, 1, 0xdb);
const OR: Vex = Vex(1, 1, 0xeb);
const XOR: Vex = Vex(1, 1, 0xef);
const SHIFT_RIGHT: Vex = Vex(2, 1, 0x45);
const SHIFT_LEFT: Vex = Vex(2, 1, 0x47);
const ZERO_UPPER: [u8; 3] = [0xc5, 0xf8, 0x77];

/// Machine registers past the two sets.
const SPARE: [u8; 2] = [8, 9];
const THIRTY_ONE: u8 = 10;
const THIRTY_TWO: u8 = 11;

struct Assembler(Vec<u8>);

impl Assembler {
    /// `target = first op second`, on 256 bits. An instruction of two operands takes 0 for `first`.
    fn emit(&mut self, Vex(map, prefix, opcode): Vex, target: u8, first: u8, second: Operand) {
        const RDI: u8 = 7;
        let (mode, other, offset) = match second {
            Operand::Register(other) => (0xc0, other, None),
            Operand::Memory(offset) => (0x80, RDI, Some((offset as u32).to_le_bytes())),
        };
        let extensions = !(target >> 3 << 7 | other >> 3 << 5) & 0xe0;
        self.0.extend([0xc4, extensions | map, (!first & 15) << 3 | 4 | prefix, opcode]);
        self.0.extend([mode | (target & 7) << 3 | other & 7].iter().chain(offset.iter().flatten()));
    }

    /// A shift by 32 gives zero, so a count of 0 is right too.
    fn rotate(&mut self, [along, against]: [Vex; 2], target: u8, count: Operand) {
        let [near, far] = SPARE;
        self.emit(AND, near, THIRTY_ONE, count);
        self.emit(SUB, far, THIRTY_TWO, Operand::Register(near));
        self.emit(along, near, target, Operand::Register(near));
        self.emit(against, far, target, Operand::Register(far));
        self.emit(OR, target, near, Operand::Register(far));
    }

    fn translate(&mut self, index: usize, instruction: &Instruction, set: usize) {
        let target = machine(set, instruction.target);
        let source = match instruction.source {
            source @ ..4 => Operand::Register(machine(set, source)),
            source => in_frame(set, source),
        };
        match instruction.opcode {
            Opcode::Mul => self.emit(MUL, target, target, source),
            Opcode::Add => {
                self.emit(BROADCAST, SPARE[0], 0, Operand::Memory(offset_of!(Frame, constants) + 4 * index));
                self.emit(ADD, SPARE[0], SPARE[0], source);
                self.emit(ADD, target, target, Operand::Register(SPARE[0]));
            }
            Opcode::Sub => self.emit(SUB, target, target, source),
            Opcode::RotateRight => self.rotate([SHIFT_RIGHT, SHIFT_LEFT], target, source),
            Opcode::RotateLeft => self.rotate([SHIFT_LEFT, SHIFT_RIGHT], target, source),
            Opcode::Xor => self.emit(XOR, target, target, source),
        }
    }

    fn transfer(&mut self, direction: Vex, sets: usize) {
        for (set, register) in (0..4 * sets).map(|index| (index / 4, index % 4)) {
            self.emit(direction, machine(set, register), 0, in_frame(set, register));
        }
    }
}

fn machine(set: usize, register: usize) -> u8 {
    (4 * set + register) as u8
}

fn in_frame(set: usize, register: usize) -> Operand {
    Operand::Memory(offset_of!(Frame, registers) + 4 * (register * MOST_HASHES + set * LANES))
}

fn assemble(program: &[Instruction], sets: usize) -> Vec<u8> {
    let mut code = Assembler(Vec::new());
    code.emit(BROADCAST, THIRTY_ONE, 0, Operand::Memory(offset_of!(Frame, counts)));
    code.emit(BROADCAST, THIRTY_TWO, 0, Operand::Memory(offset_of!(Frame, counts) + 4));
    code.transfer(LOAD, sets);
    for (index, instruction) in program.iter().enumerate() {
        (0..sets).for_each(|set| code.translate(index, instruction, set));
    }
    code.transfer(STORE, sets);
    [&code.0[..], &ZERO_UPPER, &[RETURN]].concat()
}

impl Shared {
    /// `None` if it cannot be compiled, for this level or for so many hashes.
    pub fn new(height: u64, hashes: usize, level: Level) -> Option<Self> {
        // On x86-64, every level but the scalar one has AVX2.
        let program = (level.lanes() > 1 && hashes <= MOST_HASHES).then(|| generate(height))?;
        let constants = std::array::from_fn(|index| program.get(index).map_or(0, |each| each.constant));
        let frame = Frame { registers: [[0; MOST_HASHES]; 9], constants, counts: [31, 32] };
        Some(Self { frame, code: executable(&assemble(&program, hashes.div_ceil(LANES)))? })
    }

    /// Sets `which` of one hash's registers. The first four carry over from run to run.
    #[inline(always)]
    pub fn set(&mut self, hash: usize, registers: Registers, which: Range<usize>) {
        for index in which {
            self.frame.registers[index][hash % MOST_HASHES] = registers[index].get();
        }
    }

    #[inline(always)]
    pub fn results(&self, hash: usize) -> [Scalar<u32>; 4] {
        std::array::from_fn(|index| Scalar::new(self.frame.registers[index][hash % MOST_HASHES]))
    }

    #[inline(always)]
    pub fn run(&mut self) {
        let (_code, _frame) = (self.code.as_ptr(), &raw mut self.frame);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: `assemble` wrote this code for a CPU that has its instructions. It writes only the
        // frame, and vector registers, which this convention leaves to the caller to save.
        unsafe {
            std::mem::transmute::<*const u8, extern "sysv64" fn(*mut Frame)>(_code)(_frame);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cryptonight::program::interpret;

    #[test]
    fn each_lane_equals_the_interpreted_program() {
        let mut random = fastrand::Rng::with_seed(1);
        for height in 0..300 {
            let hashes = 1 + height as usize % MOST_HASHES;
            let Some(mut shared) = Shared::new(height, hashes, Level::best()) else {
                return hashmill_device::testing::skipped("cn/r across lanes, which needs AVX2");
            };
            let mut registers: Vec<Registers> =
                (0..hashes).map(|_| [(); 9].map(|()| Scalar::new(random.u32(..)))).collect();
            registers.iter().enumerate().for_each(|(hash, &registers)| shared.set(hash, registers, 0..9));
            shared.run();
            for (hash, registers) in registers.iter_mut().enumerate() {
                interpret(&generate(height), registers);
                assert_eq!(shared.results(hash), registers[..4], "{height}");
            }
        }
    }
}
