//! Cutting a transform into passes. The CPU and the devices run the same ones, with tiles of their own size.

use hashmill_field::{PrimeField, RootsOfUnity};

use super::transform::{Kind, Order, Transform};
use super::twiddles::Direction;
use hashmill_matrix::Layout;

/// All the stages of one transform.
#[derive(Clone, Copy, Debug)]
pub(super) struct Network<F: PrimeField> {
    pub direction: Direction<F>,
    /// Canonical.
    pub shift: F::Word,
    pub log_rows: u32,
}

impl<F: PrimeField> Network<F> {
    /// The word of the shift's part in the twiddles of the last stage before `end`.
    pub fn shift_before(self, end: u32) -> F::Word {
        let field = self.direction.roots.field();
        field.encode(field.pow(self.shift, 1 << (self.log_rows - end)))
    }
}

/// What becomes of a tile after its stages.
#[derive(Clone, Copy, Debug)]
pub(super) enum Exit<F: PrimeField> {
    /// It goes to the rows that it came from.
    InOrder,
    /// It goes to the rows with the bits of those reversed.
    Reversed,
    /// The bridge: with its rows reversed, it goes through as many stages of each coset of this network.
    Cosets(Network<F>),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Pass<F: PrimeField> {
    pub network: Network<F>,
    /// Stages that earlier passes have done.
    pub depth: u32,
    pub stages: u32,
    /// In the first pass, which takes any word: the canonical factor for the input.
    pub entry: Option<F::Word>,
    /// In the last pass of an inverse on a coset: coefficient `k` is multiplied by this to the power `k`.
    pub unshift: Option<F::Word>,
    pub exit: Exit<F>,
}

impl<F: PrimeField> Pass<F> {
    pub fn field(&self) -> F {
        self.network.direction.roots.field()
    }

    /// Stages that later passes of this network will do.
    pub fn low(&self) -> u32 {
        self.network.log_rows - self.depth - self.stages
    }

    /// How many times as tall as its input its output is.
    pub fn cosets(&self) -> usize {
        if let Exit::Cosets(forward) = self.exit {
            1 << (forward.log_rows - self.network.log_rows)
        } else {
            1
        }
    }

    /// Whether its output is the transform's, and so must be below p. Other passes leave words below 2p.
    pub fn is_final(&self) -> bool {
        if let Exit::Cosets(_) = self.exit { self.depth == 0 } else { self.low() == 0 }
    }
}

/// Where a pass reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Location {
    Input,
    /// Scratch as tall as the input.
    Short,
    /// Scratch as tall as the output.
    Tall,
    Output,
}

/// Limits on the stages in one pass.
#[derive(Clone, Copy, Debug)]
pub(super) struct Depths {
    pub most: u32,
    /// Two passes of more than this are slower than three smaller ones.
    pub good: u32,
    pub bridge: u32,
    /// For a last pass whose rows are side by side in memory, so that a tile needs few lanes.
    pub contiguous: u32,
}

impl Depths {
    /// The stages of each pass of a forward or inverse transform.
    fn sizes(self, stages: u32, ends_contiguous: bool) -> Vec<u32> {
        let count = if stages <= self.most { 1 } else { stages.div_ceil(self.good) };
        let before = stages.saturating_sub(self.contiguous);
        match before.div_ceil(self.good) {
            // A long last pass is slower than the others, so it is taken only where it saves one.
            others if ends_contiguous && self.contiguous > self.most && others + 1 < count => {
                split(before, others).chain([stages - before]).collect()
            }
            _ => split(stages, count).collect(),
        }
    }
}

pub(super) struct Plan<F: PrimeField> {
    pub steps: Vec<(Pass<F>, Location, Location)>,
    /// That of the scratch memory, which is the input's. Only the last pass changes the layout.
    layout: Layout,
    rows: [usize; 2],
}

/// `stages` in `count` parts that are as equal as can be, the larger first.
fn split(stages: u32, count: u32) -> impl Iterator<Item = u32> {
    (0..count).map(move |part| (stages + count - 1 - part) / count)
}

/// Passes of these sizes, one after another from `depth` on.
fn passes<F: PrimeField>(
    network: Network<F>,
    mut depth: u32,
    sizes: impl Iterator<Item = u32>,
) -> impl Iterator<Item = Pass<F>> {
    sizes.map(move |stages| {
        depth += stages;
        Pass { network, depth: depth - stages, stages, entry: None, unshift: None, exit: Exit::InOrder }
    })
}

fn all_passes<F: PrimeField>(
    transform: &Transform<F>,
    log_rows: u32,
    layouts: [Layout; 2],
    depths: Depths,
) -> Vec<Pass<F>> {
    let Transform { roots, kind, shift, order } = *transform;
    let network = |is_inverse, shift, log_rows| Network {
        direction: Direction::new(roots, is_inverse),
        shift,
        log_rows,
    };
    let (field, inverse) = (roots.field(), network(true, 1.into(), log_rows));
    let whole = depths
        .sizes(log_rows, order == Order::BitReversed && layouts == [Layout::ColumnMajor; 2])
        .into_iter();
    let mut all: Vec<Pass<F>> = match kind {
        Kind::Forward => passes(network(false, shift, log_rows), 0, whole).collect(),
        Kind::Inverse => passes(inverse, 0, whole).collect(),
        Kind::Extension { blowup } => {
            let (log_blowup, others) =
                (blowup.ilog2(), log_rows.saturating_sub(depths.bridge).div_ceil(depths.most));
            // The bridge does the most arithmetic for its traffic, so it gets the smallest part.
            let bridged = (log_rows / (others + 1)).min(depths.bridge);
            let forward = network(false, shift, log_rows + log_blowup);
            let mut all: Vec<_> =
                passes(inverse, 0, split(log_rows - bridged, others).chain([bridged])).collect();
            all[others as usize].exit = Exit::Cosets(forward);
            // The bridge cannot reverse its own output, so a pass of no stages may have to.
            let after = others.max((order == Order::Natural).into());
            all.extend(passes(forward, log_blowup + bridged, split(log_rows - bridged, after)));
            all
        }
    };
    let last = all.len() - 1;
    all[0].entry =
        Some(if kind == Kind::Forward { 1.into() } else { field.inverse((1u32 << log_rows).into()) });
    all[last].unshift = (kind == Kind::Inverse && shift != 1.into()).then(|| field.inverse(shift));
    if order == Order::Natural {
        all[last].exit = Exit::Reversed;
    }
    all
}

impl<F: PrimeField> Plan<F> {
    /// For a transform that has been checked against `rows`. `layouts` are the input's and the output's.
    pub fn new(transform: &Transform<F>, rows: usize, layouts: [Layout; 2], depths: Depths) -> Self {
        let all = all_passes(transform, rows.ilog2(), layouts, depths);
        let (last, cosets) = (all.len() - 1, all.iter().map(Pass::cosets).product::<usize>());
        // The output can hold the work in between, unless the last pass moves elements to other tiles' locations.
        let stays = transform.order == Order::BitReversed && layouts[0] == layouts[1];
        let (mut from, mut is_before_bridge) =
            (Location::Input, matches!(transform.kind, Kind::Extension { .. }));
        let step = |(index, pass): (usize, Pass<F>)| {
            is_before_bridge &= !matches!(pass.exit, Exit::Cosets(_));
            let to = match () {
                () if is_before_bridge => Location::Short,
                () if index == last || stays => Location::Output,
                () => Location::Tall,
            };
            (pass, std::mem::replace(&mut from, to), to)
        };
        Self {
            steps: all.into_iter().enumerate().map(step).collect(),
            layout: layouts[0],
            rows: [rows, rows * cosets],
        }
    }

    /// The strides of scratch memory for `columns` columns, and its elements, which are none if it is unused.
    pub fn scratch(&self, location: Location, columns: usize) -> ([usize; 2], usize) {
        /// Wide rows are padded to whole cache lines of this many elements, so that no access straddles two.
        const LINE: usize = 32;
        let rows = self.rows[usize::from(location == Location::Tall)];
        let pitch = if columns >= 8 * LINE { columns.next_multiple_of(LINE) } else { columns };
        let (strides, elements) = match self.layout {
            Layout::RowMajor => ([pitch, 1], rows * pitch),
            Layout::ColumnMajor => ([1, rows], rows * columns),
        };
        (strides, if self.steps.iter().any(|step| step.2 == location) { elements } else { 0 })
    }

    /// Elements of both scratch locations together.
    pub fn scratch_len(&self, columns: usize) -> usize {
        self.scratch(Location::Short, columns).1 + self.scratch(Location::Tall, columns).1
    }
}
