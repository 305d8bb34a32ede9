//! The GPU schedule: a group holds one tile in shared memory, so each element is read and written
//! once.
//!
//! It is a single-pass scan with decoupled look-back (Merrill and Garland, 2016), in which each group
//! looks back over a window of fixed length:
//!
//! ```text
//!  tile:       t - GROUP    t - GROUP + 1   ...   t - 1          t
//!  publishes:  total        total                 total          total
//!              running -+     |                     |            running
//!                       +-----+-------- join -------+--> before ----^
//! ```
//!
//! A group publishes its tile's total as soon as it knows it. The total before tile `t` is then the
//! running total at the end of tile `t - GROUP`, joined with the totals of the tiles between: one
//! value for each thread to fetch. With that the group publishes its own running total.
//!
//! No device promises that those other groups are running. So a group waits only so long, and then
//! leaves its tile untouched for a second launch. By then every tile's total is published, and
//! group `g` takes the leftovers among tiles `g`, `g + GROUP` and so on in order, so it needs
//! nothing from another group. Usually there are no leftovers, and that launch ends at once.
//!
//! A published word carries its own mark, so nothing depends on the order in which writes show.

use std::array::from_fn;

use hashmill_device::{Buffer, Code, DeviceProperties, signature};
use hashmill_field::{Element, Ext, Extension, ExtensionField, Fp, Goldilocks, LaneWord, PrimeField};
use hashmill_lanes::{Word32, Word64};
use hashmill_trace::{
    Bool, Global, Program, Shared, U32, U64, Variable, barrier, do_while, for_range, group, thread, when,
};

use super::arithmetic::Operation;

pub(super) const GROUP: u32 = 128;
/// Levels in a tree over a group's threads.
pub(super) const LEVELS: u32 = GROUP.ilog2();
/// Set in every published word.
const MARK: u32 = 1 << 31;

/// The number of [`Element`]s that one published total takes. The limbs of a 31-bit field have a spare bit for the
/// mark. Those of a wider field are published in halves.
pub(super) const fn get_published_len<F: PrimeField>() -> usize {
    F::Word::LIMBS
}

/// How much of the data a group holds.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    /// Elements for each thread. An odd number spreads the threads over shared memory's banks.
    pub run: u32,
    resident_groups: u32,
}

impl Tiling {
    /// One that takes under 32 KiB of shared memory, which every device has, and one that takes
    /// under 48 KiB.
    pub const ALL: [Self; 2] = [Self { run: 13, resident_groups: 7 }, Self { run: 21, resident_groups: 4 }];

    /// Large tiles spend less on looking back, but a compute unit must have space for several.
    pub fn of(properties: &DeviceProperties) -> Self {
        const MIN_GROUPS: u32 = 3;
        let large_bytes = (Self::ALL[1].len() * size_of::<Element>()) as u32;
        let has_space = properties.unit.count_resident_groups(GROUP, large_bytes, 1) >= MIN_GROUPS;
        Self::ALL[usize::from(properties.is_gpu && has_space)]
    }

    /// Elements in a tile.
    pub const fn len(self) -> usize {
        (GROUP * self.run) as usize
    }

    pub fn code<F: PrimeField>(self, extension: ExtensionField<F>, operation: Operation) -> Code<Scan> {
        let name = format!("poly_{operation:?}").to_lowercase();
        Code::trace(&name, GROUP, |parameters| {
            Scanner::new(extension, operation, self.run, parameters).launch()
        })
        .with_resident_groups(self.resident_groups)
    }
}

/// The kernels over BabyBear's extension that a device with these `properties` runs.
pub fn plan_programs(properties: &DeviceProperties) -> Vec<Program> {
    let trace =
        |operation| Tiling::of(properties).code(ExtensionField::BABY_BEAR_QUARTIC, operation).program();
    Operation::ALL.map(trace).into()
}

/// Every kernel, in each of its forms.
pub fn programs() -> Vec<Program> {
    let forms =
        Operation::ALL.into_iter().flat_map(|operation| Tiling::ALL.map(|tiling| (operation, tiling)));
    let list_programs = |(operation, tiling): (Operation, Tiling)| {
        let quartic = Extension::ALL.map(|extension| tiling.code(extension.into(), operation).program());
        quartic.into_iter().chain([tiling.code(Goldilocks.into(), operation).program()])
    };
    forms.flat_map(list_programs).collect()
}

signature! {
    /// One launch over `len` elements in `tiles` tiles.
    pub(super) struct Scan => ScanParameters {
        elements: Buffer<Element>,
        len: usize,
        tiles: u32,
        /// Starts as zeros: an element whose first word says that there are leftovers, then each
        /// tile's descriptor, which is its total and its running total.
        descriptors: Buffer<Element>,
        /// Receives the total of all.
        result: Buffer<Element>,
        /// 1 in the launch for leftovers.
        is_second: u32,
        /// How often to poll for a value. With 0, every tile but the first is left over.
        max_polls: u32,
        /// The total before the first element. Division needs it to be zero unless all tiles are full.
        start: [u32; 4],
        z: [u32; 4],
        /// For a division, `z` to the length of `2^level` runs.
        shifts: [[u32; 4]; 2 * LEVELS as usize],
    }
}

type Traced<F> = Ext<Fp<U32, F>>;

/// Elements in shared memory.
#[derive(Clone, Copy)]
struct Slots<F: PrimeField>(Shared<U32>, ExtensionField<F>);

impl<F: PrimeField> Slots<F> {
    fn get(self, slot: impl Into<U32>) -> Traced<F> {
        self.1.unpack(self.0.at(slot.into() * 4).load_vector())
    }

    fn set(self, slot: impl Into<U32>, element: Traced<F>) {
        self.0.at(slot.into() * 4).store_vector(element.pack());
    }
}

fn select<F: PrimeField>(condition: Bool, then: Traced<F>, otherwise: Traced<F>) -> Traced<F> {
    then.field().unpack(from_fn(|i| condition.select(then.pack()[i], otherwise.pack()[i])))
}

fn assign(variables: [Variable<U32>; 4], words: [U32; 4]) {
    variables.iter().zip(words).for_each(|(variable, word)| variable.set(word));
}

struct Scanner<F: PrimeField> {
    given: ScanParameters,
    extension: ExtensionField<F>,
    z: Traced<F>,
    /// The given ones, where threads can pick among them.
    shifts: Slots<F>,
    run: u32,
    operation: Operation,
    identity: Traced<F>,
    /// The tile, in the order of the scan.
    tile: Slots<F>,
    /// Trees over the totals of the tile's runs, and over those of earlier tiles. A node takes the
    /// slot of its last leaf.
    runs: Slots<F>,
    earlier: Slots<F>,
    gave_up: Shared<U32>,
}

impl<F: PrimeField> Scanner<F> {
    fn new(extension: ExtensionField<F>, operation: Operation, run: u32, given: ScanParameters) -> Self {
        let slots = |len: u32| Slots(Shared::new(4 * len), extension);
        let scanner = Self {
            given,
            extension,
            z: extension.unpack(given.z),
            shifts: slots(2 * LEVELS),
            run,
            operation,
            identity: extension.splat(operation.identity(extension)),
            tile: slots(GROUP * run),
            runs: slots(GROUP),
            earlier: slots(GROUP),
            gave_up: Shared::new(1),
        };
        when(thread().eq(0) & scanner.divides(), || {
            (0u32..)
                .zip(given.shifts)
                .for_each(|(level, shift)| scanner.shifts.set(level, scanner.element(shift)));
        });
        scanner
    }

    fn element(&self, words: [U32; 4]) -> Traced<F> {
        self.extension.unpack(words)
    }

    fn divides(&self) -> bool {
        self.operation == Operation::Divide
    }

    fn join(&self, earlier: Traced<F>, later: Traced<F>, level: U32) -> Traced<F> {
        self.operation.join(earlier, later, self.shifts.get(level))
    }

    /// The number of words in one published total.
    const PUBLISHED_WORDS: usize = 4 * get_published_len::<F>();

    /// Where a tile's total is published. Its running total follows.
    fn descriptor(&self, number: U32) -> Global<U32> {
        self.given.descriptors.at(number.widen().mul_low((2 * Self::PUBLISHED_WORDS as u64).into())).at(4)
    }

    fn publish(to: Global<U32>, total: Traced<F>) {
        let limbs = total.pack();
        if get_published_len::<F>() == 1 {
            return to.store_vector(limbs.map(|limb| limb | MARK));
        }
        to.store_vector(limbs.map(|limb| limb & 0xffff | MARK));
        to.at(4).store_vector(limbs.map(|limb| limb >> 16 | MARK));
    }

    /// The limbs of a published total, and whether a part of it has not arrived yet.
    fn read_published(from: Global<U32>) -> ([U32; 4], Bool) {
        let pairs = (0..Self::PUBLISHED_WORDS / 2).map(|index| from.cast::<U64>().at(index).load_volatile());
        let words: Vec<U32> = pairs.flat_map(|pair| [pair.low(), pair.high()]).collect();
        let limbs = from_fn(|index| match words.get(index + 4) {
            Some(&high) => words[index] & !MARK | high << 16,
            None => words[index] & !MARK,
        });
        (limbs, words[1..].iter().fold(words[0], |all, &word| all & word).lt(MARK))
    }

    fn launch(&self) {
        let end = Variable::new(group() + 1);
        when(self.given.is_second.ne(0), || {
            end.set(self.given.descriptors.load().eq(0).select(0.into(), self.given.tiles))
        });
        for_range(group(), end.get(), GROUP, |number| {
            let is_open = Variable::new(Bool::from(true));
            when(self.given.is_second.ne(0), || {
                is_open.set(self.descriptor(number).at(Self::PUBLISHED_WORDS).load().eq(0))
            });
            when(is_open.get(), || self.scan_tile(number));
        });
    }

    fn scan_tile(&self, number: U32) {
        let position = if self.divides() { self.given.tiles - 1 - number } else { number };
        let tile_len = GROUP * self.run;
        let first = position.widen().mul_low(u64::from(tile_len).into());
        let (elements, left) = (self.given.elements.at(first * 4), self.given.len - first);
        let count = left.lt(u64::from(tile_len)).select(left.low(), tile_len.into());
        let (root, is_leader) = (GROUP - 1, thread().eq(0));

        self.load(elements, count);
        when(is_leader, || self.gave_up.store(0.into()));
        barrier();
        self.reduce(self.runs, self.total_run(), 0);
        when(is_leader, || Self::publish(self.descriptor(number), self.runs.get(root)));
        self.reduce(self.earlier, self.fetch(number), LEVELS);

        let is_known = self.gave_up.load().eq(0);
        when(is_leader & !is_known, || self.given.descriptors.store(1.into()));
        when(is_leader & is_known, || {
            let before = self.earlier.get(root);
            let after = self.join(before, self.runs.get(root), LEVELS.into());
            Self::publish(self.descriptor(number).at(Self::PUBLISHED_WORDS), after);
            when((number + 1).eq(self.given.tiles), || self.given.result.store_vector(after.pack()));
            self.runs.set(root, before);
        });
        barrier();
        self.distribute();
        self.finish_run(self.runs.get(thread()));
        barrier();
        for (offset, slot) in self.shares() {
            when(is_known & offset.lt(count), || {
                elements.at(offset * 4).store_vector(self.tile.get(slot).pack())
            });
        }
        barrier();
    }

    /// The elements that this thread moves, each beside its neighbour's, and their slots.
    fn shares(&self) -> Vec<(U32, U32)> {
        let (own, mirrored) = (thread(), U32::from(GROUP - 1) - thread());
        let slot =
            |row| if self.divides() { mirrored + (self.run - 1 - row) * GROUP } else { own + row * GROUP };
        (0..self.run).map(|row| (own + row * GROUP, slot(row))).collect()
    }

    /// Fills the tile with `count` elements, taken modulo p, and then the identity.
    fn load(&self, elements: Global<U32>, count: U32) {
        // No branch stands between the loads, so all are in flight together.
        let shares = self.shares();
        let load = |&(offset, _): &(U32, U32)| elements.at(offset.min(count - 1) * 4).load_vector();
        for (element, (offset, slot)) in
            shares.iter().map(load).collect::<Vec<[U32; 4]>>().into_iter().zip(shares)
        {
            let unreduced = self.element(element);
            let element = unreduced.field().build(|index| {
                Fp::from_any_word(self.extension.base(), unreduced.coefficients()[index].word())
            });
            self.tile.set(slot, select(offset.lt(count), element, self.identity));
        }
    }

    /// Scans this thread's run from slot `first` on, and returns the new total. `result` picks what
    /// a slot is to hold, if anything new, from the totals before and after it.
    fn sweep(
        &self,
        total: Traced<F>,
        first: u32,
        result: fn(Traced<F>, Traced<F>) -> Option<Traced<F>>,
    ) -> Traced<F> {
        let total = total.pack().map(Variable::new);
        self.each_slot(first, |slot| {
            let before = self.element(total.map(Variable::get));
            let after = self.operation.join(before, self.tile.get(slot), self.z);
            result(before, after).into_iter().for_each(|result| self.tile.set(slot, result));
            assign(total, after.pack());
        });
        self.element(total.map(Variable::get))
    }

    fn each_slot(&self, first: u32, visit: impl FnOnce(U32)) {
        let start = thread() * self.run;
        for_range(U32::from(first), self.run.into(), 1, |step| visit(start + step));
    }

    /// The total of this thread's run. A product leaves the run's own prefixes in its slots.
    fn total_run(&self) -> Traced<F> {
        let first = self.tile.get(thread() * self.run);
        match self.operation {
            Operation::Product => self.sweep(first, 1, |_, after| Some(after)),
            _ => self.sweep(first, 1, |_, _| None),
        }
    }

    /// Writes the results of this thread's run, given the total before it.
    fn finish_run(&self, before: Traced<F>) {
        match self.operation {
            Operation::Sum => _ = self.sweep(before, 0, |_, after| Some(after)),
            Operation::Divide => _ = self.sweep(before, 0, |before, _| Some(before)),
            // With one factor fixed, a quarter of each product's work is done once.
            Operation::Product => self.each_slot(0, |slot| self.tile.set(slot, self.tile.get(slot) * before)),
        }
    }

    /// Has the first threads each visit the slots of two siblings at `level`, and waits for all.
    fn each_pair(level: U32, visit: impl FnOnce(U32, U32)) {
        when(thread().lt(U32::from(GROUP / 2) >> level), || {
            let left = ((thread() * 2 + 1) << level) - 1;
            visit(left, left + (U32::from(1) << level));
        });
        barrier();
    }

    /// Builds a tree over each thread's `total`, which is that of `2^first_level` runs.
    fn reduce(&self, tree: Slots<F>, total: Traced<F>, first_level: u32) {
        tree.set(thread(), total);
        barrier();
        for_range(U32::from(0), LEVELS.into(), 1, |level| {
            Self::each_pair(level, |left, right| {
                tree.set(right, self.join(tree.get(left), tree.get(right), level + first_level));
            });
        });
    }

    /// Passes the total before the tile down from the root, until each run has the one before it.
    fn distribute(&self) {
        for_range(U32::from(0), LEVELS.into(), 1, |step| {
            let level = U32::from(LEVELS - 1) - step;
            Self::each_pair(level, |left, right| {
                let before = self.runs.get(right);
                self.runs.set(right, self.join(before, self.runs.get(left), level));
                self.runs.set(left, before);
            });
        });
    }

    /// This thread's part of the total before tile `number`.
    fn fetch(&self, number: U32) -> Traced<F> {
        let ahead = number + thread();
        let found = select(ahead.eq(GROUP - 1), self.element(self.given.start), self.identity)
            .pack()
            .map(Variable::new);
        when(ahead.ge(GROUP), || {
            let descriptor = self
                .descriptor(ahead - GROUP)
                .at(thread().eq(0).select(U32::from(Self::PUBLISHED_WORDS as u32), 0.into()));
            let (polls, is_missing) = (Variable::new(U32::from(0)), Variable::new(Bool::from(true)));
            do_while(|| {
                let (limbs, is_incomplete) = Self::read_published(descriptor);
                assign(found, limbs);
                is_missing.set(is_incomplete);
                polls.set(polls.get() + 1);
                is_missing.get() & polls.get().lt(self.given.max_polls)
            });
            when(is_missing.get() | self.given.max_polls.eq(0), || self.gave_up.store(1.into()));
        });
        self.element(found.map(Variable::get))
    }
}
