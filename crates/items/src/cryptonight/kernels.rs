//! The GPU schedule: eight threads for each hash in a sweep, and one in the main loop.
//!
//! All state passes between launches in the records.

use std::array::from_fn;
use std::mem::offset_of;

use hashmill_device::{Buffer, Code, signature};
use hashmill_lanes::{Bits, Word, Word32, Word64, Words};
use hashmill_trace::{
    Global, Hint, Program, Shared, U32, U64, Variable, WARP, barrier, for_range, global_thread, thread, when,
};

use super::aes::table_round;
use super::interpreter::{Interpreter, REGISTERS};
use super::main_loop::{State, Unit, iteration};
use super::program::{self, Instruction};
use super::record::{LOOP_WORDS, Record};
use super::root;
use super::sweep::{self, STEP_BYTES, Sweep, Sweeper, TEXT_BLOCKS};
use crate::aes_tables::ROUND_TABLE;
use crate::algorithm::cryptonight::{Base, Rules, Tweak, Variant};

type Block = Words<U32>;

/// The settings that shape a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub group: u32,
    /// 0, or the bytes after which the pads of 32 hashes take turns.
    pub chunk: u32,
    pub unroll: u32,
    /// Copies of the round table in shared memory.
    pub table_copies: u32,
}

impl Shape {
    /// A copy for each bank takes 32 KiB, which is all that OpenCL guarantees. A kernel may need some words for each
    /// thread besides, for shuffles or for cn/r's registers, so a device with no more than that gets half the copies.
    pub fn table_copies(shared_memory: u32, group: u32) -> u32 {
        let needed = (ROUND_TABLE.len() as u32 * WARP + REGISTERS * group) * size_of::<u32>() as u32;
        if shared_memory > needed { WARP } else { WARP / 2 }
    }
}

signature! {
    /// Takes `count` hashes through some steps of a sweep, or through some iterations of the main loop.
    pub(super) struct Steps => StepsParameters {
        records: Buffer<u8>,
        pads: Buffer<u8>,
        count: u32,
        record_bytes: u32,
        /// Bytes in each pad.
        reach: u32,
        first: u32,
        end: u32,
    }
}

pub(crate) fn programs() -> Vec<Program> {
    let shape = Shape { group: 128, chunk: 0, unroll: 1, table_copies: WARP };
    let (mut seen, mut programs) = (Vec::new(), Vec::new());
    for variant in Variant::all() {
        let sweeps = variant.sweeps().concat().into_iter().map(|(sweep, _)| Ok(sweep));
        for kernel in sweeps.chain([Err(variant.rules())]) {
            if !seen.contains(&kernel) {
                seen.push(kernel);
                programs.push(
                    kernel.map_or_else(|rules| main_loop(rules, None, shape), |kind| sweep(kind, shape)),
                );
            }
        }
    }
    let rules = Rules { base: Base::Random, tweak: Tweak::None };
    programs.push(main_loop(rules, Some(&program::generate(0)), Shape { chunk: 256, unroll: 2, ..shape }));
    programs.push(sweep(Sweep::Absorb { mixes: true }, Shape { table_copies: WARP / 2, ..shape }));
    programs.into_iter().map(Code::program).collect()
}

/// The round table in shared memory, with a copy in each bank so that a warp never collides.
#[derive(Clone, Copy)]
struct Table {
    entries: Shared<U32>,
    /// Bytes from the start of an entry to this thread's copy.
    bank: U32,
    copies: u32,
}

impl Table {
    fn new(shape: Shape) -> Self {
        let (copies, len) = (shape.table_copies, ROUND_TABLE.len() as u32 * shape.table_copies);
        let entries = Shared::<U32>::new(len);
        for_range(thread(), U32::from(len), shape.group, |index| {
            entries.at(index).store(U32::entry(ROUND_TABLE.as_chunks::<1>().0, index / copies, 0));
        });
        barrier();
        Self { entries, bank: thread() % copies * 4, copies }
    }

    fn round(self, block: Block, key: Block) -> Block {
        let offset = |word: U32, byte: u32| match self.copies {
            WARP => word.line_offset(byte, self.bank),
            copies => (word >> (8 * byte) & 255) * (4 * copies) + self.bank,
        };
        table_round(block, key, |word, byte| self.entries.at_byte(offset(word, byte)).load())
    }
}

/// One hash's record and pad.
struct Place {
    record: Global<U32>,
    pad: Global<U32>,
    reach: U32,
    chunk: u32,
    /// Pads that take turns with this one, itself included.
    interleaved: U32,
}

impl Place {
    /// A thread past the last hash gets that one's place, and false.
    fn new(hash: U64, shape: Shape, given: StepsParameters) -> (Self, hashmill_trace::Bool) {
        let StepsParameters { records, pads, count, record_bytes, reach, .. } = given;
        let (is_real, hash) = (hash.lt(count.widen()), hash.low().min(count - 1));
        let within = if shape.chunk == 0 { 0.into() } else { hash % WARP };
        let pad =
            pads.at((hash - within).widen().mul_low((reach / 4).widen())).at(within * (shape.chunk / 4));
        let (record, interleaved) = (
            records.at(hash.widen().mul_low((record_bytes / 4).widen())),
            (count - hash + within).min(WARP.into()),
        );
        (Self { record, pad, reach, chunk: shape.chunk, interleaved }, is_real)
    }

    fn field(&self, offset: usize) -> Global<U32> {
        self.record.at(offset / 4)
    }

    fn block(&self, offset: U32) -> Global<U32> {
        let offset = match self.chunk {
            0 => offset,
            chunk => (offset & !(chunk - 1)) * self.interleaved + (offset & (chunk - 1)),
        };
        self.pad.at(offset >> 2)
    }
}

/// One block of each text.
struct Slice {
    table: Table,
    loaded: Block,
    filled: Option<Block>,
}

impl Sweeper<1> for Slice {
    type Block = Block;

    fn round(&self, block: Block, key: Block) -> Block {
        self.table.round(block, key)
    }

    fn successors(&self, [Words(words)]: [Block; 1]) -> [Block; 1] {
        let next = thread() & (WARP - 8) | (thread() + 1) & 7;
        [Words(words.map(|word| word.shuffle(next)))]
    }

    fn load(&self) -> [Block; 1] {
        [self.loaded]
    }

    fn store(&mut self, [block]: [Block; 1]) {
        self.filled = Some(block);
    }
}

fn get(block: [Variable<U32>; 4]) -> Block {
    Words(block.map(Variable::get))
}

fn set(block: [Variable<U32>; 4], Words(words): Block) {
    block.iter().zip(words).for_each(|(to, word)| to.set(word));
}

pub(super) fn sweep(kind: Sweep, shape: Shape) -> Code<Steps> {
    /// Steps by which a prefetch leads its load, enough for a memory system that others saturate.
    const LEAD: u32 = 16;
    Code::trace("cryptonight_sweep", shape.group, |given @ StepsParameters { first, end, .. }| {
        let (place, is_real) = Place::new(global_thread() / TEXT_BLOCKS as u64, shape, given);
        let (table, index) = (Table::new(shape), thread() % TEXT_BLOCKS as u32);
        let text_at =
            |text: usize| place.field(offset_of!(Record, texts) + text * STEP_BYTES as usize).at(index * 4);
        let key = |text: usize, round: usize| {
            Words(place.field(offset_of!(Record, keys) + 160 * text + 16 * round).load_vector())
        };
        let keys = from_fn(|text| from_fn(|round| key(text, round)));
        let texts = [0, 1].map(|text| text_at(text).load_vector::<4>().map(Variable::new));
        let block_at = |step: U32| place.block(step.min(end - 1) * STEP_BYTES + index * 16);
        let absorbs = matches!(kind, Sweep::Absorb { .. });
        let load = |step| {
            Words(if absorbs { block_at(step).hinted(Hint::Streaming).load_vector() } else { [0.into(); 4] })
        };

        let ahead = load(first).0.map(Variable::new);
        for_range(first, end, 1, |step| {
            let (mut slice, mut now) =
                (Slice { table, loaded: get(ahead), filled: None }, texts.map(|text| [get(text)]));
            set(ahead, load(step + 1));
            if absorbs {
                block_at(step + LEAD).prefetch();
            }
            sweep::step(kind, &mut slice, &mut now, &keys);
            texts.into_iter().zip(now).for_each(|(text, [block])| set(text, block));
            if let Some(Words(words)) = slice.filled {
                when(is_real, || block_at(step).hinted(Hint::Streaming).store_vector(words));
            }
        });
        when(is_real, || (0..2).for_each(|text| text_at(text).store_vector(get(texts[text]).0)));
    })
}

struct Thread {
    place: Place,
    table: Table,
}

impl Thread {
    fn block(&self, address: U64, flip: u32) -> Global<U32> {
        self.place.block(address.low() & (self.place.reach - 16) ^ (16 * flip))
    }
}

impl Unit for Thread {
    type Word = U32;
    type Block = Block;

    fn load(&self, address: U64, flip: u32) -> Block {
        Words(self.block(address, flip).load_vector())
    }

    fn store(&mut self, address: U64, flip: u32, Words(words): Block) {
        self.block(address, flip).store_vector(words);
    }

    fn aes(&self, block: Block, key: Block) -> Block {
        self.table.round(block, key)
    }

    fn multiply(&self, a: U64, b: U64) -> [U64; 2] {
        [a.mul_high(b), a * b]
    }

    fn root(&self, x: U64) -> U32 {
        root::by_singles(x, U32::single_inverse_root)
    }
}

/// Without a `program`, cn/r reads one from each record. The number of iterations must be
/// a multiple of the shape's `unroll`.
pub(super) fn main_loop(rules: Rules, program: Option<&[Instruction]>, shape: Shape) -> Code<Steps> {
    Code::trace("cryptonight_loop", shape.group, |given @ StepsParameters { first, end, .. }| {
        let (place, is_real) = Place::new(global_thread(), shape, given);
        let saved = place.field(offset_of!(Record, main_loop)).cast::<U64>();
        let is_interpreted = rules.base == Base::Random && program.is_none();
        let interpreter =
            is_interpreted.then(|| Interpreter::new(place.field(size_of::<Record>()), shape.group));
        let run_program = |mut registers| {
            program::run(program.unwrap_or_default(), &mut registers, U32::rotate_right_by);
            interpreter.map_or(from_fn(|i| registers[i]), |interpreter| interpreter.run(registers))
        };
        let mut unit = Thread { place, table: Table::new(shape) };
        when(is_real, || {
            let words: [Variable<U64>; LOOP_WORDS] = from_fn(|i| Variable::new(saved.at(i).load()));
            for_range(first, end, shape.unroll, |_| {
                let mut state = State::<Block>::from_words(words.map(Variable::get));
                for _ in 0..shape.unroll {
                    iteration(&mut unit, rules, &mut state, run_program);
                }
                words.iter().zip(state.to_words()).for_each(|(to, word)| to.set(word));
            });
            words.iter().enumerate().for_each(|(i, word)| saved.at(i).store(word.get()));
        });
    })
}

#[cfg(test)]
mod tests {
    use hashmill_lanes::{Aes, AesTask, Level, Quad, Scalar};

    use super::super::main_loop::{conceal, heavy_division};
    use super::*;
    use hashmill_device::{Device, DeviceOptions, testing};

    const CASES: usize = 4096;

    /// Runs `kernel` on four words for each case, on every device.
    #[allow(unsafe_code, reason = "launching a kernel")]
    fn check_devices(inputs: &[[u64; 4]], expected: &[[u64; 4]], kernel: impl Fn([U64; 4]) -> [U64; 4]) {
        let code = Code::<Buffer<[u64; 4]>>::trace("edges", 64, |cases| {
            let case = cases.cast::<U64>().at(global_thread() * 4);
            case.store_vector(kernel(case.load_vector()));
        });
        for &id in testing::devices() {
            let device = Device::open(id, DeviceOptions::default()).unwrap();
            let stream = device.stream().unwrap();
            let cases = stream.to_device(&inputs[..CASES]).unwrap();
            // SAFETY: each thread has a case of its own.
            unsafe { code.load(&device).unwrap().launch(&stream, CASES, &cases) }.unwrap();
            assert!(stream.to_host(&cases).unwrap() == expected, "{id}");
        }
    }

    /// The sweeps of cn-heavy need the most shared memory, since they shuffle as well.
    #[test]
    #[allow(unsafe_code, reason = "launching a kernel")]
    fn a_sweep_that_shuffles_fits_any_device_s_shared_memory() {
        assert_eq!([32 << 10, 48 << 10].map(|bytes| Shape::table_copies(bytes, 128)), [WARP / 2, WARP]);
        for &id in testing::devices() {
            let device = Device::open(id, DeviceOptions::default()).unwrap();
            let (stream, record) = (device.stream().unwrap(), Record::new(b"blob"));
            let stirred = |table_copies| {
                let code = sweep(Sweep::Stir(0), Shape { group: 32, chunk: 0, unroll: 1, table_copies });
                let records = stream.to_device(&[record]).unwrap().cast().unwrap();
                let (pads, record_bytes) = (records.clone(), size_of::<Record>() as u32);
                let steps = Steps { records, pads, count: 1, record_bytes, reach: 0, first: 0, end: 3 };
                // SAFETY: stirring touches only the one record.
                unsafe { code.load(&device).unwrap().launch(&stream, TEXT_BLOCKS, &steps) }.unwrap();
                stream.to_host(&steps.records).unwrap()
            };
            let found = stirred(Shape::table_copies(device.properties().shared_memory, 32));
            assert!(found == stirred(1) && found != bytemuck::bytes_of(&record), "{id}");
        }
    }

    #[test]
    fn the_root_is_exact_on_devices() {
        let inputs: Vec<[u64; 4]> = bytemuck::pod_collect_to_vec(&root::tests::edges(4 * CASES));
        let expected: Vec<_> = inputs.iter().map(|case| case.map(|x| root::tests::exact(x).into())).collect();
        check_devices(&inputs, &expected, |case| {
            case.map(|x| root::by_singles(x, U32::single_inverse_root).widen())
        });
    }

    #[test]
    fn heavy_division_is_exact_at_its_edges() {
        let mut random = fastrand::Rng::with_seed(2);
        let dividends = [i64::MIN, i64::MIN + 1, -1, 0, 1, i64::MAX];
        let divisors = [-1, -2, -5, -6, 0, 5, i32::MIN, i32::MAX];
        let pairs: Vec<(i64, i32)> = (0..CASES)
            .map(|i| {
                (
                    *dividends.get(i % 8).unwrap_or(&random.i64(..)),
                    *divisors.get(i / 8 % 12).unwrap_or(&random.i32(..)),
                )
            })
            .collect();
        let inputs: Vec<_> = pairs.iter().map(|&(n, v)| [n as u64, v as u32 as u64, 0, 0]).collect();
        let wanted = |&(n, v): &(i64, i32)| {
            [
                v as u64,
                n.wrapping_div((v | 5).into()) as u64,
                (i128::from(n as u64).wrapping_mul(i128::from(v as u64)) >> 64) as u64,
                0,
            ]
        };
        let expected: Vec<_> = pairs.iter().map(wanted).collect();
        for (&(n, v), expected) in pairs.iter().zip(&expected) {
            for divide in [heavy_division, super::super::cpu::signed_division] {
                let (extended, quotient) = divide(Scalar::new(n as u64), Scalar::new(v as u32));
                assert_eq!([extended.get(), quotient.get()], expected[..2]);
            }
        }
        check_devices(&inputs, &expected, |[n, v, _, zero]| {
            let (extended, quotient) = heavy_division(n, v.low());
            [extended, quotient, n.mul_high(extended), zero]
        });
    }

    fn conceal_halves<B: Quad>(
        [a, b, c, d]: [<B::Word as Word32>::Wide; 4],
    ) -> [<B::Word as Word32>::Wide; 4] {
        let mut sums = B::from_halves([c, d]);
        let ([a, b], [c, d]) = (conceal(B::from_halves([a, b]), &mut sums).halves(), sums.halves());
        [a, b, c, d]
    }

    struct OnCpu<'a>(&'a [[u64; 4]], &'a [[u64; 4]]);

    impl AesTask for OnCpu<'_> {
        fn run<One: Aes + Quad<Word = Scalar<u32>>, Widest: Aes>(self) {
            assert!(
                self.0
                    .iter()
                    .map(|case| conceal_halves::<One>(case.map(Scalar::new)).map(Scalar::get))
                    .eq(self.1.iter().copied())
            );
        }
    }

    #[test]
    fn conceal_s_floats_are_exact_at_their_edges() {
        let mut random = fastrand::Rng::with_seed(3);
        let normal = |x: f32| f32::from_bits(x.to_bits() & 0x807f_ffff | 0x4000_0000);
        let (mut inputs, mut expected) = (Vec::new(), Vec::new());
        for _ in 0..CASES {
            let words = [(); 4].map(|()| {
                *[0, -1, 3, i32::MIN, i32::MAX, (1 << 24) + 1]
                    .get(random.usize(..9))
                    .unwrap_or(&random.i32(..))
            });
            let sums = [(); 4].map(|()| {
                *[0.0, -3.0, 3.999_999_8, -3.999_999_8]
                    .get(random.usize(..8))
                    .unwrap_or(&(random.i32(..) as f32 / 4096.0))
            });
            let changed: [i32; 4] = from_fn(|i| words[i] ^ (normal(sums[i]) * 536_870_880.0) as i32);
            let next: [f32; 4] = from_fn(|i| words[i] as f32 + sums[i]).map(|y| normal(y * (y * y)));
            let next: [f32; 4] = from_fn(|i| sums[i] + next[i]);
            inputs.push(bytemuck::cast([words, bytemuck::cast(sums)]));
            expected.push(bytemuck::cast([changed, bytemuck::cast(next)]));
        }
        OnCpu(&inputs, &expected).run::<super::super::aes::SoftBlock, super::super::aes::SoftBlock>();
        Level::best().run_with_aes(OnCpu(&inputs, &expected));
        check_devices(&inputs, &expected, conceal_halves::<Block>);
    }
}
