//! Which elements the lanes of a pass work on.
//!
//! A lane takes one column of one tile through the pass. Lanes that run together should touch
//! neighbouring words, and should be in one tile, so that they share its twiddles. Before the last pass
//! both are easy, since the low bits of a row act like further columns. In the last pass of a narrow
//! matrix a tile has too few columns, so the lanes span tiles instead, each with twiddles of its own.

use std::ops::Div;

use hashmill_error::{Result, ShapeError};
use hashmill_field::PrimeField;
use hashmill_lanes::{Bits, Word32};

use super::plan::{Exit, Pass};

/// Words in the smallest chunk of memory that a GPU moves.
pub(super) const SECTOR: u32 = 8;

/// The strides of what a pass reads and of what it writes: from row to row, and from column to column.
pub(super) type Strides = [[usize; 2]; 2];

pub(super) fn is_row_major([down, across]: [usize; 2]) -> bool {
    across <= down
}

/// How lanes are numbered: through `span` columns, then through `2^index_bits` *indices*, and then through
/// further runs of `span` columns. An index is the low bits of a row, or else names a tile.
#[derive(Clone, Copy)]
pub(super) struct Numbering<W> {
    pub span: W,
    pub index_bits: W,
}

impl<W: Word32 + Bits + Div<Output = W>> Numbering<W> {
    /// The index and the column of `lane`. A lane whose column is past the last has nothing to do.
    pub fn locate(self, lane: W) -> (W, W) {
        let (run, one) = (lane / self.span, W::splat(1));
        let index = run & (one.shift_left_by(self.index_bits) - one);
        (index, lane - run * self.span + run.shift_right_by(self.index_bits) * self.span)
    }
}

/// The most cosets that one group of lanes takes a bridge's tile through. A larger blow-up is shared among
/// several, each of which does the inverse stages again.
pub(super) const MAX_COSETS: usize = 16;

/// Whether the rows that `pass` writes are neighbours only if their tiles differ.
fn scatters(pass: &Pass<impl PrimeField>, to: [usize; 2]) -> bool {
    !matches!(pass.exit, Exit::InOrder) && !is_row_major(to)
}

/// The lanes of one pass.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lanes {
    pub spans_tiles: bool,
    pub span: u32,
    pub index_bits: u32,
    /// Lanes in each tile, or in all if they span tiles.
    pub count: usize,
    /// How many such sets of lanes there are.
    pub tiles: usize,
    /// Cosets for each group of lanes, and how many times that many there are.
    pub cosets: [usize; 2],
}

impl Lanes {
    /// For groups of `together` lanes.
    pub fn new(
        pass: &Pass<impl PrimeField>,
        columns: usize,
        [from, to]: Strides,
        together: usize,
    ) -> Result<Self> {
        /// A group may waste one lane in this many before spanning tiles is the better way.
        const TOLERATED_WASTE: usize = 4;
        let sector = SECTOR as usize;

        let is_wasteful = TOLERATED_WASTE * (columns.next_multiple_of(together) - columns) > columns;
        let scatters = scatters(pass, to);
        // Groups of one sector's width would write nothing but parts of sectors.
        let splits_sectors =
            !matches!(pass.exit, Exit::InOrder) && together == sector && !to[0].is_multiple_of(sector);
        let spans_tiles = pass.low() == 0 && pass.depth > 0 && (is_wasteful || scatters || splits_sectors);
        Self::numbered(pass, columns, [from, to], spans_tiles)
    }

    /// The lanes of a pass for which that choice is made. Only a last pass can span tiles.
    pub fn numbered(
        pass: &Pass<impl PrimeField>,
        columns: usize,
        [from, to]: Strides,
        spans_tiles: bool,
    ) -> Result<Self> {
        let (sector, scatters) = (SECTOR as usize, scatters(pass, to));
        let index_bits = if spans_tiles { pass.depth } else { pass.low() };
        // Where rows are padded, lanes skip the padding, so that groups start at aligned words.
        let padded = columns.next_multiple_of(sector);
        let span = match index_bits {
            _ if !is_row_major(from) || scatters => 1,
            0 => 1,
            _ if padded - columns < columns / sector && from[0].is_multiple_of(sector) => padded,
            _ => columns,
        };
        let count = columns.next_multiple_of(span) << index_bits;
        ShapeError::ensure_within(
            "the number of lanes in one pass of a transform",
            0,
            i32::MAX as usize,
            count,
        )?;
        let (tiles, each) = (if spans_tiles { 1 } else { 1 << pass.depth }, pass.cosets().min(MAX_COSETS));
        Ok(Self {
            spans_tiles,
            span: span as u32,
            index_bits,
            count,
            tiles,
            cosets: [each, pass.cosets() / each],
        })
    }
}
