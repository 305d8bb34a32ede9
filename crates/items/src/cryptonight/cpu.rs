//! The CPU schedule. Several hashes take turns at one access each, and each asks for its next line
//! before its turn ends, so their waits for memory overlap.

// A closure can only carry an attribute as an argument.
use std::convert::identity as inlined;
use std::marker::PhantomData;
use std::ops::Range;

use hashmill_lanes::{Aes, AesTask, Quad, Scalar, prefetch};

use super::jit::Programs;
use super::main_loop::{State, Unit, first_access, iteration, second_access, third_access};
use super::record::Record;
use super::root;
use super::sweep::{self, Sweep, Sweeper, TEXT_BLOCKS};
use crate::algorithm::cryptonight::{Base, Rules, Tweak, Variant};

/// One step of a sweep.
type Step = [[u64; 2]; TEXT_BLOCKS];

/// Takes hashes from their first records to their last.
pub(super) struct Hashes<'a> {
    pub variant: Variant,
    pub records: &'a mut [Record],
    /// Empty unless the variant is cn/r.
    pub programs: Programs,
    pub pads: &'a mut [Step],
}

impl AesTask for Hashes<'_> {
    #[inline(always)]
    fn run<One: Aes + Quad<Word = Scalar<u32>>, Widest: Aes>(mut self) {
        for (stage, sweeps) in self.variant.sweeps().into_iter().enumerate() {
            if stage == 1 {
                self.main_loop::<One>();
            }
            let steps = (self.variant.reach() / sweep::STEP_BYTES) as usize;
            let pads = self.pads.chunks_mut(Widest::COUNT * steps);
            for (records, pads) in self.records.chunks_mut(Widest::COUNT).zip(pads) {
                for (sweep, steps) in sweeps.iter().cloned() {
                    match records.len() == Widest::COUNT {
                        true => any_sweep::<Widest>(sweep, steps, records, pads),
                        false => any_sweep::<One>(sweep, steps, records, pads),
                    }
                }
            }
        }
    }
}

/// One or two whole texts, at one step of their pads.
struct Texts<'a, A> {
    pads: &'a mut [Step],
    at: [usize; 2],
    aes: PhantomData<A>,
}

impl<A: Aes> Sweeper<TEXT_BLOCKS> for Texts<'_, A> {
    type Block = A;

    #[inline(always)]
    fn round(&self, block: A, key: A) -> A {
        block.round(key)
    }

    #[inline(always)]
    fn successors(&self, [a, b, c, d, e, f, g, h]: [A; TEXT_BLOCKS]) -> [A; TEXT_BLOCKS] {
        [b, c, d, e, f, g, h, a]
    }

    #[inline(always)]
    fn load(&self) -> [A; TEXT_BLOCKS] {
        gather(&self.pads[self.at[0]], &self.pads[self.at[1]])
    }

    #[inline(always)]
    fn store(&mut self, text: [A; TEXT_BLOCKS]) {
        for hash in 0..A::COUNT {
            scatter(&text, hash, &mut self.pads[self.at[hash]]);
        }
    }
}

#[inline(always)]
fn gather<A: Aes, const N: usize>(first: &[[u64; 2]; N], second: &[[u64; 2]; N]) -> [A; N] {
    let mut blocks = [A::load([first[0], second[0]]); N];
    for i in 1..N {
        blocks[i] = A::load([first[i], second[i]]);
    }
    blocks
}

#[inline(always)]
fn scatter<A: Aes>(text: &[A; TEXT_BLOCKS], hash: usize, to: &mut Step) {
    for (block, halves) in text.iter().zip(to) {
        *halves = block.store()[hash];
    }
}

/// With a constant sweep, each loop keeps only its own code.
#[inline(always)]
fn any_sweep<A: Aes>(sweep: Sweep, steps: Range<u32>, records: &mut [Record], pads: &mut [Step]) {
    macro_rules! each {
        ($($sweep:expr),+) => {$(if sweep == $sweep { run_sweep::<A>($sweep, steps, records, pads) } else)+ {}};
    }
    each!(
        Sweep::Fill,
        Sweep::Absorb { mixes: false },
        Sweep::Absorb { mixes: true },
        Sweep::Regenerate,
        Sweep::Stir(0),
        Sweep::Stir(1)
    );
}

/// There are as many records as `A` holds states.
#[inline(always)]
fn run_sweep<A: Aes>(sweep: Sweep, steps: Range<u32>, records: &mut [Record], pads: &mut [Step]) {
    let last = A::COUNT - 1;
    let (first, second, offset) = (&records[0], &records[last], last * pads.len() / A::COUNT);
    let mut texts =
        [gather::<A, _>(&first.texts[0], &second.texts[0]), gather(&first.texts[1], &second.texts[1])];
    let keys = [gather(&first.keys[0], &second.keys[0]), gather(&first.keys[1], &second.keys[1])];
    for step in steps {
        let at = [step as usize, step as usize + offset];
        sweep::step(sweep, &mut Texts { pads, at, aes: PhantomData }, &mut texts, &keys);
    }
    for (hash, record) in records[..A::COUNT].iter_mut().enumerate() {
        scatter(&texts[0], hash, &mut record.texts[0]);
        scatter(&texts[1], hash, &mut record.texts[1]);
    }
}

/// Made only in [`Hashes::iterate`], which checks that `start` has `mask + 16` bytes to itself, a
/// power of two of at least 64.
struct Pad<B> {
    start: *mut u8,
    mask: u64,
    /// A lone hash is bound by the latency of its steps, and several by their number.
    is_alone: bool,
    block: PhantomData<B>,
}

#[allow(unsafe_code, reason = "a bounds check on each of up to 16 accesses an iteration")]
impl<B> Pad<B> {
    #[inline(always)]
    fn at(&self, address: Scalar<u64>, flip: u32) -> *mut [u64; 2] {
        self.start.wrapping_add((address.get() & self.mask ^ u64::from(flip % 4 * 16)) as usize).cast()
    }

    #[inline(always)]
    fn get(&self, address: Scalar<u64>, flip: u32) -> &[u64; 2] {
        // SAFETY: the offset is a multiple of 16 within the pad, which is aligned like a `Step`.
        unsafe { &*self.at(address, flip) }
    }

    #[inline(always)]
    fn get_mut(&mut self, address: Scalar<u64>, flip: u32) -> &mut [u64; 2] {
        // SAFETY: as above.
        unsafe { &mut *self.at(address, flip) }
    }
}

impl<B: Aes + Quad<Word = Scalar<u32>>> Unit for Pad<B> {
    type Word = Scalar<u32>;
    type Block = B;

    #[inline(always)]
    fn load(&self, address: Scalar<u64>, flip: u32) -> B {
        B::load([*self.get(address, flip); 2])
    }

    #[inline(always)]
    fn store(&mut self, address: Scalar<u64>, flip: u32, block: B) {
        *self.get_mut(address, flip) = block.store()[0];
    }

    #[inline(always)]
    fn aes(&self, block: B, key: B) -> B {
        block.round(key)
    }

    #[inline(always)]
    fn multiply(&self, a: Scalar<u64>, b: Scalar<u64>) -> [Scalar<u64>; 2] {
        let product = u128::from(a.get()) * u128::from(b.get());
        [Scalar::new((product >> 64) as u64), Scalar::new(product as u64)]
    }

    #[inline(always)]
    fn root(&self, x: Scalar<u64>) -> Scalar<u32> {
        Scalar::new(root::by_double(x.get()))
    }

    /// The instruction gives the remainder as well.
    #[inline(always)]
    fn divide(&self, dividend: Scalar<u64>, divisor: Scalar<u32>) -> Scalar<u64> {
        // Unless the divisor is hidden from it, LLVM works it out in 64 bits and masks it. A lone hash waits for
        // that extra step, since it lies between one root and the next.
        let (dividend, divisor) = (dividend.get(), u64::from(divisor.unpaired().get()));
        Scalar::new((dividend % divisor) << 32 | (dividend / divisor) & 0xffff_ffff)
    }

    #[inline(always)]
    fn heavy_division(&self, dividend: Scalar<u64>, v: Scalar<u32>) -> (Scalar<u64>, Scalar<u64>) {
        signed_division(dividend, v)
    }

    #[inline(always)]
    fn urgent(&self, [low, high]: [Scalar<u64>; 2]) -> [Scalar<u64>; 2] {
        if self.is_alone { [low.unpaired(), high.unpaired()] } else { [low, high] }
    }
}

/// [`heavy_division`](super::main_loop::heavy_division) by the CPU's signed instruction.
#[inline(always)]
pub(super) fn signed_division(dividend: Scalar<u64>, v: Scalar<u32>) -> (Scalar<u64>, Scalar<u64>) {
    let v = i64::from(v.get() as i32);
    (Scalar::new(v as u64), Scalar::new((dividend.get() as i64).wrapping_div(v | 5) as u64))
}

impl Hashes<'_> {
    #[inline(always)]
    fn main_loop<B: Aes + Quad<Word = Scalar<u32>>>(&mut self) {
        // With constant rules, each loop keeps only its own code.
        macro_rules! each {
            ($($base:ident $tweak:ident,)+) => {
                match self.variant.rules() {
                    $(Rules { base: Base::$base, tweak: Tweak::$tweak } => self.iterate::<B>(Rules { base: Base::$base, tweak: Tweak::$tweak }),)+
                    rules => unreachable!("no variant has {rules:?}"),
                }
            };
        }
        each!(Zero None, One None, One Rto, Two None, Two Reverse, Random None, Conceal None, Heavy None, Heavy Xhv, Tube Rto,)
    }

    #[inline(always)]
    fn iterate<B: Aes + Quad<Word = Scalar<u32>>>(&mut self, rules: Rules) {
        let (reach, iterations) = (self.variant.reach() as usize, self.variant.iterations());
        let start = |record: &Record| State::<B>::from_words(record.main_loop.map(Scalar::new));
        let mut states: Vec<_> = self.records.iter().map(start).collect();
        assert!(reach.is_power_of_two() && reach >= 64 && size_of_val(self.pads) == reach * states.len());
        let mut pads = Pad {
            start: self.pads.as_mut_ptr().cast(),
            mask: reach as u64 - 16,
            is_alone: true,
            block: PhantomData,
        };
        macro_rules! turn {
            ($hash:ident, $state:ident, $part:ident $(, first $before:expr)? $(, then $after:expr)?) => {
                for ($hash, $state) in states.iter_mut().enumerate() {
                    let mut pad = Pad { start: pads.start.wrapping_add($hash * reach), is_alone: false, ..pads };
                    $($before;)?
                    $part(&mut pad, rules, $state);
                    prefetch(pad.get($state.address, 0));
                    $($after;)?
                }
            };
        }
        let programs = match &mut self.programs {
            Programs::Shared(program) if rules.base == Base::Random => {
                for (hash, state) in states.iter().enumerate() {
                    program.set(hash, state.registers(), 0..9);
                }
                for _ in 0..iterations {
                    turn!(hash, state, first_access);
                    program.run();
                    turn!(
                        hash, state, second_access,
                        first state.set_registers(program.results(hash)),
                        then program.set(hash, state.registers(), 4..9)
                    );
                }
                return;
            }
            Programs::Shared(_) => &[][..],
            Programs::Own(programs) => &programs[..],
        };
        if let [mut state] = states[..] {
            // Copied out of the vector, the state stays in registers.
            for _ in 0..iterations {
                iteration(
                    &mut pads,
                    rules,
                    &mut state,
                    #[inline(always)]
                    |registers| programs[0].run(registers),
                );
            }
            return;
        }
        // cn/r's program may run at any time between one second access and the next. Half the hashes
        // have it in each turn, so that there is as much work to cover either wait.
        let run_program = inlined(
            #[inline(always)]
            move |hash: usize, state: &mut State<B>, parity: usize| {
                if rules.base == Base::Random && hash % 2 == parity {
                    state.set_registers(programs[hash].run(state.registers()));
                }
            },
        );
        for (hash, state) in states.iter_mut().enumerate() {
            run_program(hash, state, 0);
        }
        for _ in 0..iterations {
            turn!(hash, state, first_access, then run_program(hash, state, 1));
            turn!(hash, state, second_access, then run_program(hash, state, 0));
            if rules.is_heavy() {
                turn!(hash, state, third_access);
            }
        }
    }
}
