//! Cutting a host matrix into tiles that pass through a device's memory.

use std::ops::Range;

use hashmill_field::PrimeField;
use hashmill_hash::MerkleHasher;
use hashmill_matrix::STAGED_ELEMENTS;

/// Rows that keep a large GPU ahead of its bus. A wider matrix is cut between columns as well.
const PREFERRED_ROWS: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tiling {
    /// A power of two, so that a range of a tree's rows is the base of a subtree.
    tile_rows: usize,
    /// A multiple of `block_columns`, unless a tile spans all columns.
    tile_columns: usize,
    columns: usize,
    block_columns: usize,
    element_size: usize,
}

impl Tiling {
    /// The tiling whose two buffers fit in `limit` bytes, or else the smallest.
    pub fn for_hasher<F: PrimeField>(
        hasher: &dyn MerkleHasher<Field = F>,
        rows: usize,
        columns: usize,
        limit: u64,
    ) -> Self {
        Self::new(rows, columns, hasher.block_columns(), size_of::<F::Word>(), limit)
    }

    fn new(rows: usize, columns: usize, block_columns: usize, element_size: usize, limit: u64) -> Self {
        let len = STAGED_ELEMENTS.min((limit / 2 / element_size as u64).try_into().unwrap_or(usize::MAX));
        let min_columns = columns.clamp(1, 2 * block_columns);
        let tile_rows = (len / columns.max(1)).max(PREFERRED_ROWS.min(len / min_columns)).max(1);
        let tile_rows = (1 << tile_rows.ilog2()).min(rows.next_power_of_two());
        let tile_columns = match len / tile_rows {
            max_columns if max_columns >= columns => columns.max(1),
            max_columns => (max_columns / block_columns).saturating_sub(1).max(1) * block_columns,
        };
        Self { tile_rows, tile_columns, columns, block_columns, element_size }
    }

    /// One tile, for a matrix that needs no copy.
    pub fn whole(rows: usize, columns: usize) -> Self {
        Self {
            tile_rows: rows.next_power_of_two(),
            tile_columns: columns.max(1),
            columns,
            block_columns: 1,
            element_size: 0,
        }
    }

    /// The number of elements in the largest tile.
    pub fn max_tile_len(self) -> usize {
        self.tile_rows * self.columns.min(self.tile_columns + self.block_columns)
    }

    /// The bytes of the two tiles that are on a device at a time.
    pub fn bytes(self) -> u64 {
        (2 * self.max_tile_len() * self.element_size) as u64
    }

    pub fn split_rows(self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        rows.clone().step_by(self.tile_rows).map(move |start| start..rows.end.min(start + self.tile_rows))
    }

    /// At least one range. A remainder of less than a block stays with the range before it, as a hasher requires.
    pub fn split_columns(self) -> impl Iterator<Item = Range<usize>> {
        let Self { columns, tile_columns, block_columns, .. } = self;
        let count = (columns / block_columns * block_columns).div_ceil(tile_columns).max(1);
        (1..=count)
            .map(move |end| (end - 1) * tile_columns..if end == count { columns } else { end * tile_columns })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_cover_the_matrix_and_fit_their_memory() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let [rows, columns, limit] = [20, 14, 34].map(|bits| {
                let bits = random.u32(..=bits);
                random.usize(..=1 << bits)
            });
            let (block, size) = [(8, 4), (16, 4), (34, 4), (17, 8)][random.usize(..4)];
            let tiling = Tiling::new(rows, columns, block, size, limit as u64);
            assert!(tiling.bytes() as usize <= limit.max(2 * size * 2 * block), "{tiling:?} in {limit}");
            assert_eq!(tiling.split_rows(0..rows).map(|range| range.len()).sum::<usize>(), rows);
            let mut end = 0;
            for range in tiling.split_columns() {
                assert!(range.start == end && end % block == 0 && range.len() >= block.min(columns));
                assert!(tiling.tile_rows * range.len() <= tiling.max_tile_len());
                end = range.end;
            }
            assert_eq!(end, columns);
        }
    }
}
