//! Reading and writing arrays: NumPy's `.npy` and `.npz`, or raw integers.

mod header;
mod npy;
mod npz;
mod raw;

use std::io::{self, Read};
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use hashmill::{Cells, Encoding, IntegerType, Layout, Matrix, StorageWord};

pub use self::header::Shape;
use self::header::{Header, parse_dtype};
pub use self::npy::write_npy;
use crate::input::Input;

#[derive(Args)]
pub struct Format {
    /// Read raw integers, or a flat .npy array, in this many columns
    #[arg(long, value_name = "N")]
    cols: Option<NonZeroUsize>,
    /// The type of raw integers, as NumPy names it: uint32, int64, '>u4', ... [default: uint32, or uint64
    /// for Goldilocks]
    #[arg(long, requires = "cols", value_name = "TYPE", value_parser = parse_dtype)]
    dtype: Option<IntegerType>,
    /// Raw input holds one column after another
    #[arg(long, requires = "cols")]
    column_major: bool,
}

type Bytes = Box<dyn AsRef<[u8]>>;

/// A two-dimensional array of integers, mapped from its file where that is possible. They are read as words
/// of the type `W`.
pub struct Array<W> {
    pub input: Input,
    bytes: Bytes,
    header: Header,
    encoding: Encoding,
    word: PhantomData<W>,
}

impl Format {
    pub fn read<W: StorageWord>(&self, path: &Path, encoding: Encoding) -> Result<Array<W>> {
        let input = Input::open(path)?;
        let bytes = load(&input).with_context(|| format!("cannot read {}", input.name))?;
        let parsed = self.parse(bytes, size_of::<W>()).with_context(|| input.name.clone());
        let (bytes, header) = input.require_unchanged().and(parsed)?;
        Ok(Array { input, bytes, header, encoding, word: PhantomData })
    }

    fn parse(&self, mut bytes: Bytes, word_size: usize) -> Result<(Bytes, Header)> {
        if npz::is_archive((*bytes).as_ref()) {
            bytes = Box::new(npz::only_array((*bytes).as_ref())?);
        }
        let file = (*bytes).as_ref();
        let layout = if self.column_major { Layout::ColumnMajor } else { Layout::RowMajor };
        let header = match self.cols.map(usize::from) {
            columns if file.starts_with(npy::MAGIC) => {
                ensure!(self.dtype.is_none(), "this is a .npy file, which has its own type; drop --dtype");
                npy::Description::read(file, file.len() as u64)?.header(columns, layout)?
            }
            None if file.is_empty() => bail!("the file is empty"),
            _ if raw::is_table_of_numbers(file) => {
                bail!("this is text, such as CSV; read it with numpy.loadtxt and save it with numpy.save")
            }
            None => bail!("this is not a .npy file; for raw integers, give --cols and --dtype"),
            Some(columns) => raw::header(file, columns, self.dtype, word_size, layout)?,
        };
        // Narrower integers are most likely another field's, or halves of 64-bit values.
        let (IntegerType { size, signed, .. }, is_wide) = (header.integer, word_size == size_of::<u64>());
        ensure!(
            !is_wide || size == word_size,
            "it holds {}int{}, but Goldilocks needs 64-bit integers; convert it with astype('uint64')",
            if signed { "" } else { "u" },
            8 * size
        );
        Ok((bytes, header))
    }
}

#[allow(unsafe_code, reason = "mapping a file")]
fn load(input: &Input) -> io::Result<Bytes> {
    // Standard input may stand in the middle of its file, so it is read like a pipe.
    if input.size().is_none() || input.is_standard {
        let mut bytes = Vec::new();
        (&input.file).read_to_end(&mut bytes)?;
        return Ok(Box::new(bytes));
    }
    crate::signals::report_lost_pages(format!("{}, or its disk failed", input.change_message()));
    // SAFETY: another program could change the file under the map. That changes only integers, which
    // are checked as they are copied and never used as an index, and `with_matrix` reports it.
    Ok(Box::new(unsafe { memmap2::Mmap::map(&input.file) }?))
}

impl<W: StorageWord> Array<W> {
    pub fn shape(&self) -> Shape {
        self.header.shape
    }

    /// The result of `work` on the matrix, unless the file has changed by the time that it ends.
    pub fn with_matrix<T>(self, work: impl FnOnce(&Matrix<'_, W>) -> Result<T>) -> Result<T> {
        let Header { start, integer, shape: Shape { rows, columns, layout, .. } } = self.header;
        let cells = Cells::Host(&(*self.bytes).as_ref()[start..], integer);
        let result = work(&Matrix::new(cells, rows, columns, layout)?.encoded(self.encoding));
        self.input.require_unchanged()?;
        result.context(self.input.name)
    }
}
