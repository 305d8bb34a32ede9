//! Copying a device's results into the rows of a host matrix.

use hashmill_device::{Buffer, Pinned, Stream};
use hashmill_error::Result;
use hashmill_field::StorageWord;
use hashmill_runtime::Threads;

use crate::upload::STAGED_ELEMENTS;

/// Cells that one thread copies at a time.
const COPIED_CHUNK: usize = 1 << 15;

/// Copies `from`, which is runs of `len` cells end to end, to runs of `to` that start `stride` apart. The
/// bus fills one pinned buffer while the host's threads empty the other.
pub fn download<T: StorageWord>(
    stream: &Stream,
    threads: &Threads,
    from: &Buffer<T>,
    to: &mut [T],
    len: usize,
    stride: usize,
) -> Result<()> {
    // Without gaps the runs may as well be single cells, and a long run is a copy without gaps.
    let (len, stride) = if len == stride { (1, 1) } else { (len, stride) };
    if len > STAGED_ELEMENTS {
        let mut runs = (0..from.len()).step_by(len).zip(to.chunks_mut(stride));
        return runs.try_for_each(|(start, run)| {
            download(stream, threads, &from.view(start..start + len)?, run, 1, 1)
        });
    }
    let piece = (STAGED_ELEMENTS / len * len).min(from.len()).max(1);
    let fetch = |start: usize| -> Result<(Pinned<T>, usize)> {
        let (mut staging, cells) =
            (stream.device().pin_scratch(piece)?, from.view(start..from.len().min(start + piece))?);
        stream.download_pinned(&cells, &mut staging)?;
        Ok((staging, cells.len()))
    };
    let mut pieces = (0..from.len()).step_by(piece).map(fetch).peekable();
    let mut rest = to;
    while let Some(fetched) = pieces.next() {
        let (staging, cells) = fetched?;
        pieces.peek();
        let (words, own);
        (words, (own, rest)) =
            (&staging.get()?[..cells], rest.split_at_mut(rest.len().min(cells / len * stride)));
        threads.each_chunk(own, COPIED_CHUNK.div_ceil(len) * stride, |start, runs| match stride {
            1 => runs.copy_from_slice(&words[start..start + runs.len()]),
            _ => (runs.chunks_mut(stride).zip(words[start / stride * len..].chunks(len)))
                .for_each(|(run, words)| run[..len].copy_from_slice(words)),
        });
    }
    Ok(())
}
