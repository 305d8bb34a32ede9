//! cn/r's random program: how a height gives one, and what it does.

use hashmill_lanes::{Scalar, Word32};

use super::record::blake256;

/// The most instructions in a program.
pub(super) const LONGEST: usize = 70;
const SHORTEST: usize = 60;
/// The cycles that a program should take, on a CPU and on a chip made for it.
const LATENCY: usize = 45;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Opcode {
    Mul,
    Add,
    Sub,
    RotateRight,
    RotateLeft,
    Xor,
}

impl Opcode {
    pub const ALL: [Self; 6] =
        [Self::Mul, Self::Add, Self::Sub, Self::RotateRight, Self::RotateLeft, Self::Xor];

    fn rotates(self) -> bool {
        matches!(self, Self::RotateRight | Self::RotateLeft)
    }

    /// Its latency on the model of a chip made for it.
    fn depth(self) -> usize {
        if self == Self::Mul { 3 } else { 1 }
    }

    /// `rotate_right` takes its count modulo 32.
    #[inline(always)]
    pub fn apply<W: Word32>(self, target: W, source: W, constant: W, rotate_right: impl Fn(W, W) -> W) -> W {
        match self {
            Self::Mul => target * source,
            Self::Add => target + source + constant,
            Self::Sub => target - source,
            Self::RotateRight => rotate_right(target, source),
            Self::RotateLeft => rotate_right(target, W::splat(0) - source),
            Self::Xor => target ^ source,
        }
    }
}

/// Targets are registers 0 to 3, and sources 0 to 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Instruction {
    pub opcode: Opcode,
    pub target: usize,
    pub source: usize,
    pub constant: u32,
}

#[inline(always)]
pub(super) fn run<W: Word32>(
    program: &[Instruction],
    registers: &mut [W; 9],
    rotate_right: impl Fn(W, W) -> W,
) {
    for &Instruction { opcode, target, source, constant } in program {
        registers[target] =
            opcode.apply(registers[target], registers[source], W::splat(constant), &rotate_right);
    }
}

pub(super) fn interpret(program: &[Instruction], registers: &mut [Scalar<u32>; 9]) {
    run(program, registers, |word, bits| Scalar::new(word.get().rotate_right(bits.get())));
}

/// A buffer that is replaced by its own hash whenever a read would run past its end.
struct Bytes {
    buffer: [u8; 32],
    used: usize,
}

impl Bytes {
    fn take<const N: usize>(&mut self) -> [u8; N] {
        if self.used + N > self.buffer.len() {
            (self.buffer, self.used) = (blake256(&self.buffer), 0);
        }
        self.used += N;
        std::array::from_fn(|i| self.buffer[self.used - N + i])
    }

    /// An instruction without its constant.
    fn draw(&mut self) -> Instruction {
        let [byte] = self.take();
        let opcode = match byte & 7 {
            0..=2 => Opcode::Mul,
            3 => Opcode::Add,
            4 => Opcode::Sub,
            5 if self.take::<1>()[0] < 128 => Opcode::RotateRight,
            5 => Opcode::RotateLeft,
            _ => Opcode::Xor,
        };
        let (target, source) = (usize::from(byte >> 3 & 3), usize::from(byte >> 5));
        let is_trivial = source == target && matches!(opcode, Opcode::Add | Opcode::Sub | Opcode::Xor);
        Instruction { opcode, target, source: if is_trivial { 8 } else { source }, constant: 0 }
    }
}

#[derive(Clone, Copy, Default)]
struct Register {
    ready: usize,
    depth: usize,
    /// Tells its value from others: its number at first, then that of the instruction that wrote it.
    tag: usize,
    /// Its last operation, and the tag of that operation's source.
    last: Option<(Opcode, usize)>,
}

/// A program, as it is being scheduled on a model CPU with three units.
struct Schedule {
    program: Vec<Instruction>,
    registers: [Register; 9],
    busy: [[bool; 3]; LATENCY + 1],
    rotations: usize,
    failures: usize,
}

impl Schedule {
    fn new() -> Self {
        let registers =
            std::array::from_fn(|i| Register { tag: if i < 4 { i } else { 255 }, ..Register::default() });
        Self { program: Vec::new(), registers, busy: [[false; 3]; LATENCY + 1], rotations: 0, failures: 0 }
    }

    /// The first cycle from `earliest` on with a unit for `opcode`, and that unit.
    fn slot(&self, opcode: Opcode, earliest: usize) -> (usize, usize) {
        let units: &[usize] = if opcode == Opcode::Mul { &[0] } else { &[2, 1, 0] };
        let is_free = |&(cycle, unit): &(usize, usize)| {
            !self.busy[cycle][unit]
                && (opcode != Opcode::Add || !self.busy[cycle + 1][unit])
                && (!opcode.rotates() || cycle >= 2 * self.rotations)
        };
        let mut slots = (earliest..LATENCY).flat_map(|cycle| units.iter().map(move |&unit| (cycle, unit)));
        slots.find(is_free).unwrap_or((earliest.max(LATENCY), 0))
    }

    fn offer(&mut self, mut drawn: Instruction, bytes: &mut Bytes) {
        let (opcode, target, source) =
            (drawn.opcode, self.registers[drawn.target], self.registers[drawn.source]);
        let is_redundant = target.last.is_some_and(|last| {
            (opcode.rotates() && last.0.rotates()) || (opcode != Opcode::Mul && last == (opcode, source.tag))
        });
        let (cycle, unit) = self.slot(opcode, target.ready.max(source.ready));
        if is_redundant || cycle > target.ready + 7 {
            return;
        }
        let ready = cycle + if opcode == Opcode::Add || opcode.rotates() { 2 } else { opcode.depth() };
        if ready > LATENCY {
            self.failures += 1;
            return;
        }
        self.rotations += usize::from(opcode.rotates());
        self.busy[cycle][unit] = true;
        if opcode == Opcode::Add {
            self.busy[cycle + 1][unit] = true;
            drawn.constant = u32::from_le_bytes(bytes.take());
        }
        let (depth, last) = (target.depth.max(source.depth) + opcode.depth(), Some((opcode, source.tag)));
        self.registers[drawn.target] = Register { ready, depth, tag: self.program.len(), last };
        self.program.push(drawn);
    }

    /// Lengthens the program until a chip with units to spare is slow on it too.
    fn deepen(&mut self) {
        for opcode in [Opcode::RotateRight, Opcode::Mul, Opcode::Mul].into_iter().cycle() {
            let depths: [usize; 4] = std::array::from_fn(|i| self.registers[i].depth);
            if self.program.len() >= LONGEST || depths.iter().any(|&depth| depth >= LATENCY) {
                return;
            }
            let target = (0..4).min_by_key(|&i| depths[i]).unwrap_or(0);
            let source = (0..4).rev().max_by_key(|&i| depths[i]).unwrap_or(0);
            self.registers[target].depth = depths[source] + opcode.depth();
            self.program.push(Instruction { opcode, target, source, constant: 0 });
        }
    }
}

pub(super) fn generate(height: u64) -> Vec<Instruction> {
    let mut bytes = Bytes { buffer: [0; 32], used: 32 };
    bytes.buffer[..8].copy_from_slice(&height.to_le_bytes());
    bytes.buffer[20] = 0xda;
    loop {
        let mut schedule = Schedule::new();
        for _ in 0..256 {
            let has_room = schedule.registers[..4].iter().any(|register| register.ready < LATENCY);
            if !has_room || schedule.program.len() >= SHORTEST || schedule.failures >= 64 {
                break;
            }
            schedule.offer(bytes.draw(), &mut bytes);
        }
        schedule.deepen();
        if schedule.program.len() >= SHORTEST
            && schedule.program.iter().any(|instruction| instruction.source == 8)
        {
            return schedule.program;
        }
    }
}
