//! The dimensions and strides of an array.

use hashmill::Layout;

use crate::error::{Result, bad_shape};

/// Where the cells of an array of one or two dimensions lie. One of one dimension is a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
    /// In cells.
    pub strides: [usize; 2],
    pub is_flat: bool,
}

impl Shape {
    /// From an array's lengths, and its strides in `unit`s to a cell.
    pub fn new(lengths: &[usize], strides: &[isize], unit: usize) -> Result<Self> {
        let (rows, columns) = match *lengths {
            [rows] => (rows, 1),
            [rows, columns] => (rows, columns),
            _ => {
                return Err(bad_shape(format!(
                    "an array must have 1 or 2 dimensions, not {}",
                    lengths.len()
                )));
            }
        };
        // A stride that is never taken may hold anything.
        let stride = |axis: usize, otherwise: usize| match lengths.get(axis) {
            Some(2..) if rows.min(columns) > 0 => usize::try_from(strides[axis])
                .ok()
                .filter(|stride| stride.is_multiple_of(unit))
                .map(|stride| stride / unit)
                .ok_or_else(|| bad_shape("an array's strides must be whole cells, and not negative")),
            _ => Ok(otherwise),
        };
        let across = stride(1, 1)?;
        let strides = [stride(0, columns.saturating_mul(across))?, across];
        Ok(Self { rows, columns, strides, is_flat: lengths.len() == 1 })
    }

    /// The same columns with another height, without gaps.
    pub fn dense(self, rows: usize, layout: Layout) -> Self {
        Self { rows, strides: layout.strides(rows, self.columns), ..self }
    }

    /// Its layout, if it has no gaps.
    pub fn dense_layout(self) -> Option<Layout> {
        let fits = |&layout: &Layout| self.strides == layout.strides(self.rows, self.columns);
        [Layout::RowMajor, Layout::ColumnMajor].into_iter().find(fits)
    }

    /// As Python gives them.
    pub fn lengths(self) -> Vec<usize> {
        if self.is_flat { vec![self.rows] } else { vec![self.rows, self.columns] }
    }

    pub fn cells(self) -> usize {
        self.rows.saturating_mul(self.columns)
    }

    /// Cells from the first to the last, those in the gaps included.
    pub fn span(self) -> usize {
        match self.cells() {
            0 => 0,
            _ => (self.rows - 1) * self.strides[0] + (self.columns - 1) * self.strides[1] + 1,
        }
    }
}
