//! The GPU schedule: a group takes some lanes through a pass in two rounds, each in registers, with one
//! exchange through shared memory between them.
//!
//! With `a` stages in the first round and `b` in the second, a lane has 2^b threads of 2^a values each:
//!
//! ```text
//!   thread j holds, in the first round:   rows j, j + 2^b, j + 2 * 2^b, ...      (spread)
//!                   in the second:        rows j * 2^a, j * 2^a + 1, ...         (a run)
//! ```
//!
//! The exchange also lets threads change their order. In the second round neighbouring threads are in
//! neighbouring lanes. For loads and stores they may follow a lane's rows instead, if those are what lies
//! side by side in memory.
//!
//! A round is [`butterflies`] in a 31-bit field, and [`shifts`] in Goldilocks.

mod butterflies;
mod form;
mod shifts;

use hashmill_field::{Factor, FieldLanes, Fp, LaneWord, PrimeField, Unreduced};
use hashmill_lanes::{Word, Word32, Word64, reverse_bits, reverse_index};
use hashmill_trace::{
    Bool, Global, Hint, Integer, Shared, U32, U64, Variable, barrier, for_range, group, groups, thread, when,
};

use self::form::TilesParameters;
pub(super) use self::form::{MAX_STAGES, Shape, Tiles, Way, uses_shifts};
use super::lanes::{Numbering, SECTOR};

/// A thread's position in its group.
#[derive(Clone, Copy)]
struct Position {
    lane: U32,
    /// Which of the lane's threads it is.
    part: U32,
}

/// Where a lane is in the matrix.
#[derive(Clone, Copy)]
struct Lane {
    tile: U32,
    /// The low bits of its rows in the output: their own, or else the tile's number reversed.
    low_bits: U32,
    column: U32,
    /// An idle lane reads the last column, and writes nothing.
    is_busy: Bool,
}

/// Which rows of its lane a thread holds.
#[derive(Clone, Copy)]
enum Holding {
    Spread,
    Run,
}

type Values<F> = Vec<Unreduced<U32, F>>;
/// A thread's values, which may be computed only as they are taken.
type Results<F> = Box<dyn Iterator<Item = Unreduced<U32, F>>>;
type Traced<F> = FieldLanes<U32, F>;

struct Tile<F: PrimeField> {
    shape: Shape<F>,
    given: TilesParameters,
    elements: Shared<Traced<F>>,

    twiddles: Shared<Traced<F>>,
}

impl<F: PrimeField> Tile<F> {
    fn new(shape: Shape<F>, given: TilesParameters) -> Self {
        let (run, words) = shape.strips();
        let elements = Shared::new(shape.lanes / run * words);
        Self { shape, given, elements, twiddles: Shared::new(shape.lists() * shape.list_words()) }
    }

    /// This thread's position, when `run` neighbouring threads are in neighbouring lanes.
    fn position(&self, run: u32) -> Position {
        let (parts, run_bits) = (1 << self.shape.rounds()[1], run.ilog2());
        let lane = match run == self.shape.lanes {
            true => thread() & (run - 1),
            false => thread() >> (run * parts).ilog2() << run_bits | thread() & (run - 1),
        };
        Position { lane, part: thread() >> run_bits & (parts - 1) }
    }

    fn lane(&self, group: U32, lane: U32) -> Lane {
        let (TilesParameters { span, index_bits, chunks, set_bits, depth, columns, .. }, shape) =
            (self.given, self.shape);
        let (set, zero) = (group / chunks, U32::from(0));
        let (lane, set) =
            ((group - set * chunks) * shape.lanes + lane, set & ((U32::from(1) << set_bits) - 1));
        let has_indices = shape.spans_tiles || !shape.is_last;
        let (index, column) =
            if has_indices { Numbering { span, index_bits }.locate(lane) } else { (zero, lane) };
        let (slot, own_low_bits) = if shape.spans_tiles { (index, zero) } else { (set, index) };
        let (tile, low_bits) =
            if shape.way == Way::InOrder { (slot, own_low_bits) } else { (reverse_bits(slot, depth), slot) };
        Lane { tile, low_bits, column: column.min(columns - 1), is_busy: column.lt(columns) }
    }

    fn low(&self) -> U32 {
        if self.shape.is_last { 0.into() } else { self.given.low }
    }

    /// The element of `lane` in row `position` of its tile, and the distance to the next row's.
    fn input(&self, lane: Lane, position: U32) -> (Global<Traced<F>>, U32) {
        let low_bits = if self.shape.way == Way::InOrder { lane.low_bits } else { 0.into() };
        let row = (lane.tile << self.shape.stages | position) << self.low() | low_bits;
        (
            element(self.given.from.cast(), self.given.from_strides, row, lane.column),
            self.given.from_strides[0] << self.low(),
        )
    }

    /// Asks for what a later group will load, so that memory is kept busy while this one computes. Of each
    /// eight neighbouring threads, which share their sectors, each asks for other rows. A prefetch
    /// fetches a whole cache line, so of the groups that share one, only the first asks.
    fn prefetch(&self, at: Position) {
        let ([first, second], later) = (self.shape.rounds(), group() + self.given.lead);
        let sharing = if self.shape.runs[0] == self.shape.lanes {
            (Shape::<F>::LINE / self.shape.lanes).max(1)
        } else {
            1
        };
        when((group() & (sharing - 1)).eq(0) & later.lt(groups()) & (1 << first >= SECTOR), || {
            let (start, step) =
                self.input(self.lane(later, at.lane), at.part | (thread() & (SECTOR - 1)) << second);
            (0..1 << first)
                .step_by(SECTOR as usize)
                .for_each(|i| start.stepped(step << second, i).prefetch());
        });
    }

    fn load(&self, lane: Lane, at: Position) -> Values<F> {
        let ([first, second], (start, step)) = (self.shape.rounds(), self.input(lane, at.part));
        let load = |i| start.stepped(step << second, i).hinted(Hint::SkipL1).load();
        (0..1 << first).map(|i| Unreduced::from_word(self.shape.field, load(i))).collect()
    }

    /// Reports a word outside the field, and multiplies the input by the entry's factor. Listed twiddles
    /// take that over: those of shifts for all values, and those of butterflies for the second half.
    fn enter(&self, lane: Lane, values: &mut Values<F>) {
        let (field, factor) =
            (self.shape.field, Factor(self.given.entry.map(F::Word::truncate_lanes::<U32>)));
        let largest =
            values.iter().fold(Traced::<F>::splat(0.into()), |largest, value| largest.maximum(value.word()));
        when(lane.is_busy & !largest.less(Word::splat(field.modulus())), || {
            self.given.outside.store(1.into())
        });
        let scaled = match uses_shifts(field) {
            _ if self.shape.spans_tiles => values.len(),
            true if self.shape.has_short_list => values.len(),
            true => 0,
            false => values.len().div_ceil(2),
        };
        values[..scaled].iter_mut().for_each(|each| *each = (*each * factor).into());
    }

    /// Stores value `i` at `i << step_bits` rows after `first_row`.
    fn store(
        &self,
        lane: Lane,
        first_row: U32,
        step_bits: U32,
        values: impl IntoIterator<Item = Unreduced<U32, F>>,
    ) {
        let start = element(self.given.to.cast::<Traced<F>>(), self.given.to_strides, first_row, lane.column);
        let hint = if uses_shifts(self.shape.field) { Hint::Streaming } else { Hint::SkipL1 };
        let stores = (0..).zip(values).map(|(i, value)| {
            let word = if self.shape.is_final { value.reduce().word() } else { value.word() };
            (word, start.stepped(self.given.to_strides[0] << step_bits, i).hinted(hint))
        });
        // Shifts compute each value as it is taken, which must be outside the branch.
        if uses_shifts(self.shape.field) {
            stores.for_each(|(word, element)| when(lane.is_busy, || element.store(word)));
        } else {
            when(lane.is_busy, || stores.for_each(|(word, element)| element.store(word)));
        }
    }

    /// Where a thread's values are in shared memory. A row of padding follows each `2^padding_bits` rows.
    fn positions(
        &self,
        at: Position,
        holding: Holding,
        padding_bits: u32,
    ) -> impl Iterator<Item = Shared<Traced<F>>> {
        let ([first, second], (run, words)) = (self.shape.rounds(), self.shape.strips());
        let strip = (at.lane >> run.ilog2()) * words + (at.lane & (run - 1));
        let (row, apart) = match holding {
            Holding::Spread => (at.part, 1 << second),
            Holding::Run => ((at.part << first) + (at.part << first >> padding_bits), 1),
        };
        let start = self.elements.at(strip + row * run);
        (0..1u32 << first).map(move |i| start.at((i * apart + ((i * apart) >> padding_bits)) * run))
    }

    fn exchange(
        &self,
        values: impl IntoIterator<Item = Unreduced<U32, F>>,
        from: (Position, Holding),
        to: (Position, Holding),
        padding_bits: u32,
    ) -> Values<F> {
        self.positions(from.0, from.1, padding_bits)
            .zip(values)
            .for_each(|(position, value)| position.store(value.word()));
        barrier();
        self.positions(to.0, to.1, padding_bits)
            .map(|position| Unreduced::from_word(self.shape.field, position.load()))
            .collect()
    }

    fn table_entry(&self, network: usize, position: U32) -> Fp<U32, F> {
        Fp::from_word(
            self.shape.field,
            self.given.tables[network].cast::<Traced<F>>().read_only().at(position).load(),
        )
    }

    /// Multiplies coefficient `k` by the unshift's `k`th power. The thread's first is `2^depth * part` after
    /// the lane's first, and it holds every `2^second`th of the lane's, in bit-reversed order.
    fn unshift(&self, mut values: Values<F>, lane: Lane, part: U32) -> Values<F> {
        let ([first, second], field, depth) = (self.shape.rounds(), self.shape.field, self.given.depth);
        let exponent = reverse_bits(lane.tile, depth) | reverse_bits(part, second.into()) << depth;
        let [power, square] = [
            Fp::<U32, F>::constant(field, 1.into()).word(),
            F::Word::truncate_lanes::<U32>(self.given.unshift),
        ]
        .map(Variable::new);
        let get = |variable: Variable<Traced<F>>| Fp::<U32, F>::from_word(field, variable.get());
        for_range(U32::from(0), depth + second, 1, |bit| {
            power.set((exponent >> bit & 1).eq(1).select((get(power) * get(square)).word(), power.get()));
            square.set((get(square) * get(square)).word());
        });
        let (mut power, step) = (get(power), get(square));
        for i in (0..1 << first).map(|k| reverse_index(k, first)) {
            values[i] = (values[i].reduce() * power).into();
            power = power * step;
        }
        values
    }

    fn run_first_round(&self, mut values: Values<F>, tile: U32) -> Results<F> {
        match self.shape.spans_tiles {
            _ if uses_shifts(self.shape.field) => return self.run_first_shifts(0, &values, tile, 0.into()),
            true => self.derived_round(&mut values, tile, 0, self.shape.rounds()[0]),
            false => self.listed_round(self.twiddles, &mut values, 1.into(), 0),
        }
        Box::new(values.into_iter())
    }

    /// On run `part` of `tile`.
    fn run_second_round(&self, mut values: Values<F>, tile: U32, part: U32) -> Results<F> {
        let (shape, [first, second]) = (self.shape, self.shape.rounds());
        match shape.spans_tiles || shape.has_short_list {
            _ if uses_shifts(shape.field) => return self.run_second_shifts(0, &values, tile, part),
            true => self.derived_round(&mut values, tile << second | part, first - second, shape.stages),
            false => self.listed_round(self.twiddles, &mut values, part + (1 << second), first - second),
        }
        Box::new(values.into_iter())
    }

    fn pass(&self) {
        let (shape, [first, second]) = (self.shape, self.shape.rounds());
        let (loader, across) = (self.position(shape.runs[0]), self.position(shape.lanes));
        let loaded = self.lane(group(), loader.lane);
        let lane = if shape.runs[0] == shape.lanes { loaded } else { self.lane(group(), across.lane) };
        let by_shifts = uses_shifts(shape.field);
        let fetched = (!shape.spans_tiles && !by_shifts).then(|| self.fetch_twiddles(0, lane.tile));
        let base = (!shape.spans_tiles && by_shifts).then(|| self.fetch_base(0, lane.tile, thread()));
        let mut values = self.load(loaded, loader);
        self.prefetch(loader);
        if let Some(fetched) = fetched {
            self.list_twiddles(self.twiddles, fetched);
        }
        let first_coset = ((group() / self.given.chunks) >> self.given.set_bits) * self.given.cosets;
        if by_shifts {
            self.list_powers(base, first_coset);
        }
        if shape.has_second_list {
            self.list_twiddles(self.list(1.into()), self.fetch_twiddles(1, first_coset));
        }
        barrier();
        if shape.is_first {
            self.enter(loaded, &mut values);
        }
        let results = self.run_first_round(values, loaded.tile);

        // The run that a thread ends the inverse with is, reversed, the spread rows that another would start
        // a coset with. So in a bridge each takes the other's run, and the padding follows the top bits.
        let (part, padding_bits) = match shape.way {
            Way::Cosets => (
                reverse_bits(across.part, second.into()),
                shape.stages - (Shape::<F>::LINE / shape.lanes).max(1).ilog2().min(second),
            ),
            _ => (across.part, first),
        };
        let values = self.exchange(
            results,
            (loader, Holding::Spread),
            (Position { part, ..across }, Holding::Run),
            padding_bits,
        );
        let mut results = self.run_second_round(values, lane.tile, part);
        if shape.unshifts {
            results = Box::new(self.unshift(results.collect(), lane, part).into_iter());
        }
        let to_natural = |values: Values<F>| {
            (0..1 << first).map(|i| values[reverse_index(i, first)]).collect::<Values<F>>()
        };
        match shape.way {
            Way::InOrder => self.store_in_order(results, lane, across),
            Way::Reversed => {
                let first_row = reverse_bits(part, second.into()) << self.given.depth | lane.low_bits;
                self.store(lane, first_row, self.given.depth + second, to_natural(results.collect()));
            }
            Way::Cosets => self.extend(to_natural(results.collect()), lane, across, first_coset),
        }
    }

    /// Takes the `coefficients` through the first stages of each of this group's cosets.
    fn extend(&self, coefficients: Values<F>, lane: Lane, at: Position, first_coset: U32) {
        let (shape, depth) = (self.shape, self.given.depth);
        for_range(U32::from(0), self.given.cosets, 1, |iteration| {
            let coset = first_coset + iteration;
            let results = match uses_shifts(shape.field) {
                true => self.extend_by_shifts(&coefficients, at, coset, iteration),
                false => self.extend_by_butterflies(coefficients, at, coset, iteration),
            };
            self.store(
                lane,
                (coset << shape.stages | at.part << shape.rounds()[0]) << depth | lane.low_bits,
                depth,
                results,
            );
        });
    }

    fn store_in_order(&self, values: Results<F>, lane: Lane, across: Position) {
        let ([first, second], low) = (self.shape.rounds(), self.low());
        let first_row =
            |lane: Lane, position: U32| (lane.tile << self.shape.stages | position) << low | lane.low_bits;
        if self.shape.runs[1] == self.shape.lanes {
            return self.store(lane, first_row(lane, across.part << first), low, values);
        }
        // Each thread writes the positions that it has read, so no barrier is needed before that.
        let storer = self.position(self.shape.runs[1]);
        let values = self.exchange(values, (across, Holding::Run), (storer, Holding::Spread), first);
        let lane = self.lane(group(), storer.lane);
        self.store(lane, first_row(lane, storer.part), low + second, values);
    }
}

fn element<V: Integer>(matrix: Global<V>, [down, across]: [U32; 2], row: U32, column: U32) -> Global<V> {
    let offset: U64 = row.widen().mul_low(down.widen()) + column.widen().mul_low(across.widen());
    matrix.at(offset)
}
