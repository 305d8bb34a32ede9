//! NumPy's `.npz` format: a ZIP archive of `.npy` files.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;

use super::npy::{Description, LONGEST_HEADER};

const DAMAGED: &str = "this .npz archive is truncated or damaged";

/// Starts as a ZIP file does: with a member, or with the closing record if it has none.
pub fn is_archive(bytes: &[u8]) -> bool {
    // Raw words may start with the first signature too, but hardly name a member as well.
    let names_array = || bytes.windows(4).skip(30).take(1024).any(|name| name == b".npy");
    let has_closing_record = bytes.last_chunk::<22>().is_some_and(|end| end.starts_with(b"PK\x05\x06"));
    bytes.starts_with(b"PK\x03\x04") && (has_closing_record || names_array())
        || bytes.len() == 22 && has_closing_record
}

/// The `.npy` file in an archive of one array.
pub fn only_array(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).context(DAMAGED)?;
    ensure!(
        archive.len() == 1,
        "this .npz archive holds {} arrays; save the one that is meant with numpy.save",
        archive.len()
    );
    let mut member = archive.by_index(0).context(DAMAGED)?;
    let (size, mut array) = (member.size(), Vec::new());
    // The header is checked first, so that no more is unpacked than the array's shape calls for.
    member.by_ref().take(LONGEST_HEADER as u64).read_to_end(&mut array).context(DAMAGED)?;
    Description::read(&array, size).context("in this .npz archive")?;
    let rest = size.saturating_sub(array.len() as u64);
    array.try_reserve_exact(rest.try_into()?).context("the array does not fit in memory")?;
    // The checksum is compared on the read that finds the end, hence the one byte more.
    member.take(rest + 1).read_to_end(&mut array).context(DAMAGED)?;
    Ok(array)
}
