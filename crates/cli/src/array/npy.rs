//! NumPy's `.npy` format: a magic string, a version, a Python dictionary and then the cells.

use anyhow::{Context, Result, anyhow, bail, ensure};
use hashmill::{IntegerType, Layout};
use py_literal::Value;

use super::header::{Header, Shape, parse_dtype};
use crate::output_file::OutputFile;

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit on a header, which keeps a hostile one from exhausting the parser.
pub const LONGEST_HEADER: usize = 10_000;
/// An integer array's header has two pairs of brackets, and a record type has a few more.
const MOST_BRACKETS: usize = 8;

/// What a file says of itself.
pub struct Description {
    start: usize,
    integer: IntegerType,
    layout: Layout,
    shape: Vec<usize>,
}

impl Description {
    /// Reads the header at the start of a file of `size` bytes, and checks that size against it.
    pub fn read(head: &[u8], size: u64) -> Result<Self> {
        let (text_start, text_len) = match head.strip_prefix(MAGIC).context("it is not a .npy file")? {
            &[1, _, a, b, ..] => (10, u64::from(u16::from_le_bytes([a, b]))),
            &[2 | 3, _, a, b, c, d, ..] => (12, u64::from(u32::from_le_bytes([a, b, c, d]))),
            [0 | 4..=u8::MAX, ..] => bail!("its .npy version is not 1, 2 or 3"),
            _ => (1, size),
        };
        let start = text_start as u64 + text_len;
        ensure!(start <= size, "the file is truncated: it ends inside its .npy header");
        ensure!(
            start <= head.len().min(LONGEST_HEADER) as u64,
            "its .npy header of {start} bytes is longer than {LONGEST_HEADER}"
        );
        let text = String::from_utf8_lossy(&head[text_start..start as usize]);
        let description = Self::parse(&text, start as usize)?;
        description.require_cells(size - start)?;
        Ok(description)
    }

    fn parse(text: &str, start: usize) -> Result<Self> {
        const REMEDY: &str = "convert it with astype('uint32'), or astype('uint64') for Goldilocks";
        // The parser takes time that is exponential in the depth of brackets.
        ensure!(
            text.matches(['(', '[', '{']).count() <= MOST_BRACKETS,
            "it holds records, not integers; {REMEDY}"
        );
        let unreadable = || anyhow!("its .npy header cannot be read");
        let header: Value = without_long_suffixes(text.trim()).parse().map_err(|_| unreadable())?;
        let entry = |name: &str| {
            let is_named = |(key, _): &&(Value, Value)| key.as_string().is_some_and(|key| key == name);
            let found = header.as_dict().and_then(|entries| entries.iter().rfind(is_named));
            found.map(|(_, value)| value).ok_or_else(unreadable)
        };
        let descr = entry("descr")?;
        let integer = descr.as_string().and_then(|name| parse_dtype(name).ok());
        let integer = integer.ok_or_else(|| anyhow!("it holds {descr}, not integers; {REMEDY}"))?;
        let is_fortran = entry("fortran_order")?.as_boolean().ok_or_else(unreadable)?;
        let extent = |value: &Value| usize::try_from(value.as_integer()?).ok();
        let shape = entry("shape")?.as_tuple().and_then(|shape| shape.iter().map(extent).collect());
        let layout = if is_fortran { Layout::ColumnMajor } else { Layout::RowMajor };
        Ok(Self { start, integer, layout, shape: shape.ok_or_else(unreadable)? })
    }

    fn require_cells(&self, found: u64) -> Result<()> {
        let needed = (self.shape.iter())
            .fold(self.integer.size as u128, |bytes, &extent| bytes.saturating_mul(extent as u128));
        let (shape, found) = (self.shape_text(), u128::from(found));
        ensure!(
            found >= needed,
            "the file is truncated: shape {shape} needs {needed} bytes, and it has {found}"
        );
        ensure!(found == needed, "{} more bytes follow the array of shape {shape}", found - needed);
        Ok(())
    }

    fn shape_text(&self) -> String {
        format!("({})", self.shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", "))
    }

    /// The array as a matrix. A flat one is a single column, unless `columns` and `layout` fold it.
    pub fn header(&self, columns: Option<usize>, layout: Layout) -> Result<Header> {
        let is_flat = self.shape.len() == 1 && columns.is_none();
        let (rows, columns, layout) = match (&self.shape[..], columns) {
            (&[rows, columns], None) => (rows, columns, self.layout),
            ([_, _], Some(_)) => bail!("this is a .npy file, which has its own shape; drop --cols"),
            (&[len], columns) => {
                let columns = columns.unwrap_or(1);
                ensure!(len % columns == 0, "its {len} values are not whole rows of {columns}");
                (len / columns, columns, layout)
            }
            _ => bail!("its shape is {}, but two dimensions are needed: (rows, columns)", self.shape_text()),
        };
        Ok(Header {
            start: self.start,
            integer: self.integer,
            shape: Shape { rows, columns, layout, is_flat },
        })
    }
}

/// Python 2 wrote a shape as `(8L, 5L)`.
fn without_long_suffixes(text: &str) -> String {
    let before = [' '].into_iter().chain(text.chars());
    let is_kept = |&(before, this): &(char, char)| !(this == 'L' && before.is_ascii_digit());
    before.zip(text.chars()).filter(is_kept).map(|(_, this)| this).collect()
}

/// Writes an array of unsigned integers of `item_size` bytes. Its data is `words` in little-endian order, each
/// passed through `present`.
pub fn write_npy(
    output: &OutputFile,
    words: &[u32],
    item_size: usize,
    shape: Shape,
    present: impl Fn(u32) -> u32,
) -> Result<()> {
    // The cells start at byte 128, as NumPy aligns them. That leaves room for any two extents.
    const TEXT_LEN: usize = 118;
    let Shape { rows, columns, layout, is_flat } = shape;
    let order = if layout == Layout::ColumnMajor { "True" } else { "False" };
    let extents = if is_flat { format!("{rows},") } else { format!("{rows}, {columns}") };
    let byte_order = if item_size == 1 { '|' } else { '<' };
    let text =
        format!("{{'descr': '{byte_order}u{item_size}', 'fortran_order': {order}, 'shape': ({extents}), }}");
    output.write(|file| {
        file.write_all(&[MAGIC, &[1, 0, TEXT_LEN as u8, 0]].concat())?;
        writeln!(file, "{text:0$}", TEXT_LEN - 1)?;
        words.chunks(1 << 18).try_for_each(|words| {
            let bytes: Vec<[u8; 4]> = words.iter().map(|&word| present(word).to_le_bytes()).collect();
            file.write_all(bytes.as_flattened())
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mutated_header_is_refused_or_describes_the_file_s_size() {
        let sample = include_bytes!("../../../../samples/trace.npy");
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..5000 {
            let mut file = sample.to_vec();
            for _ in 0..random.usize(1..4) {
                let symbols = b"(),:'\\{}[ 0179L-<>=uib\x00\x01\x02\xff";
                file[random.usize(6..128)] = symbols[random.usize(..symbols.len())];
            }
            file.truncate(if random.usize(..8) == 0 { random.usize(..130) } else { usize::MAX });
            let description = Description::read(&file, file.len() as u64);
            if let Ok(Header { start, integer, shape }) =
                description.and_then(|found| found.header(None, Layout::RowMajor))
            {
                assert_eq!(start + shape.rows * shape.columns * integer.size, file.len());
                accepted += 1;
            }
        }
        assert!(accepted > 10);
    }
}
