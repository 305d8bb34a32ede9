//! One hash's program, on the general registers.
#![allow(unsafe_code, reason = "calling generated code")]

use hashmill_lanes::{Scalar, Word32};
use memmap2::Mmap;

use super::memory::{RETURN, Registers, executable};
use crate::cryptonight::program::{Instruction, Opcode, generate, interpret};

/// The machine's numbers for the program's registers: r8d to r12d, eax, edx, esi and edi.
const MACHINE: [u8; 9] = [8, 9, 10, 11, 12, 0, 2, 6, 7];

/// One height's program, compiled if this machine allows it.
pub struct Runnable {
    program: Vec<Instruction>,
    code: Option<Mmap>,
}

/// An instruction on two machine registers, or on one and an extension of its opcode.
fn encode(opcode: &[u8], register: u8, other: u8) -> Vec<u8> {
    let (prefix, operands) =
        (0x40 | (register >> 3) << 2 | other >> 3, 0xc0 | (register & 7) << 3 | other & 7);
    [&[prefix], opcode, &[operands]].concat()
}

/// `lea target, [target + source + constant]`, for a target from r8d on.
fn encode_sum(target: u8, source: u8, constant: u32) -> Vec<u8> {
    let (prefix, operands) = (0x45 | (source >> 3) << 1, 0x84 | (target & 7) << 3);
    [[prefix, 0x8d, operands, (source & 7) << 3 | target & 7], constant.to_le_bytes()].concat()
}

/// Code that works on the [`MACHINE`]'s registers, and on ecx for the count of a rotation.
fn assemble(program: &[Instruction]) -> Vec<u8> {
    const ECX: u8 = 1;
    let translate = |&Instruction { opcode, target, source, constant }: &Instruction| {
        let (target, source) = (MACHINE[target], MACHINE[source]);
        let rotate = |direction| [encode(&[0x8b], ECX, source), encode(&[0xd3], direction, target)].concat();
        match opcode {
            Opcode::Mul => encode(&[0x0f, 0xaf], target, source),
            Opcode::Add => encode_sum(target, source, constant),
            Opcode::Sub => encode(&[0x2b], target, source),
            Opcode::RotateRight => rotate(1),
            Opcode::RotateLeft => rotate(0),
            Opcode::Xor => encode(&[0x33], target, source),
        }
    };
    program.iter().flat_map(translate).chain([RETURN]).collect()
}

impl Runnable {
    pub fn new(height: u64, may_compile: bool) -> Self {
        let program = generate(height);
        Self { code: may_compile.then(|| executable(&assemble(&program))).flatten(), program }
    }

    /// The first four registers after the program.
    #[inline(always)]
    pub fn run(&self, [r0, r1, r2, r3, r4, r5, r6, r7, r8]: Registers) -> [Scalar<u32>; 4] {
        // Packed on either path, so that the two meet in registers.
        let (low, high) = match &self.code {
            #[cfg(target_arch = "x86_64")]
            Some(code) => {
                let (a, b, c, d);
                // SAFETY: `assemble` wrote this code. It touches no memory but the return address, and
                // writes only the flags and the registers named as outputs.
                unsafe {
                    std::arch::asm!(
                        "call rcx", inout("rcx") code.as_ptr() => _,
                        inout("r8d") r0.get() => a, inout("r9d") r1.get() => b,
                        inout("r10d") r2.get() => c, inout("r11d") r3.get() => d,
                        in("r12d") r4.get(), in("eax") r5.get(), in("edx") r6.get(),
                        in("esi") r7.get(), in("edi") r8.get(),
                        options(pure, readonly),
                    );
                }
                (Word32::pack(Scalar::new(a), Scalar::new(b)), Word32::pack(Scalar::new(c), Scalar::new(d)))
            }
            _ => self.interpret([r0, r1, r2, r3, r4, r5, r6, r7, r8]),
        };
        let (low, high) = (low.unpaired(), high.unpaired());
        [Word32::low(low), Word32::high(low), Word32::low(high), Word32::high(high)]
    }

    #[inline(never)]
    #[cfg_attr(target_arch = "x86_64", cold)]
    fn interpret(&self, mut registers: Registers) -> (Scalar<u64>, Scalar<u64>) {
        interpret(&self.program, &mut registers);
        (Word32::pack(registers[0], registers[1]), Word32::pack(registers[2], registers[3]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cryptonight::program::LONGEST;

    #[test]
    fn compiled_programs_equal_interpreted_ones() {
        let mut random = fastrand::Rng::with_seed(1);
        for height in (0..500).chain(u64::MAX - 250..=u64::MAX) {
            let (compiled, registers) =
                (Runnable::new(height, true), [(); 9].map(|()| Scalar::new(random.u32(..))));
            // Without code, both sides below would be the interpreter.
            assert_eq!(compiled.code.is_some(), cfg!(target_arch = "x86_64"));
            assert!((60..=LONGEST).contains(&compiled.program.len()));
            assert_eq!(compiled.run(registers), Runnable::new(height, false).run(registers), "{height}");
        }
    }
}
