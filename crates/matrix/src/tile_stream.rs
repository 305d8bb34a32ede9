//! Presenting the tiles of any matrix on a device, one after another.

use hashmill_device::{Buffer, Event, Stream};
use hashmill_error::Result;
use hashmill_field::StorageWord;
use hashmill_runtime::{Gpu, Runtime};

use crate::storage::Cells;
use crate::upload::{STAGED_ELEMENTS, Uploader};
use crate::view::{Matrix, Tile};

/// Two device buffers that hold tiles alternately, so that one tile is uploaded while kernels read the one before.
///
/// ```text
///   host threads   | stage 0 | stage 1 | stage 2 |
///   bus              | copy 0  | copy 1  | copy 2  |
///   kernels                    | tile 0  | tile 1  | tile 2  |
/// ```
pub struct TileStream<'a, T: StorageWord> {
    runtime: &'a Runtime,
    stream: &'a Stream,
    uploader: Uploader<'a, T>,
    max_tile_len: usize,
    /// Each is allocated on first use. Its event follows the last kernel that reads it.
    buffers: [Option<(Buffer<T>, Event)>; 2],
}

impl<'a, T: StorageWord> TileStream<'a, T> {
    /// For host tiles of up to `max_tile_len` elements, which kernels on `stream` will read.
    pub fn new(runtime: &'a Runtime, gpu: &'a Gpu, stream: &'a Stream, max_tile_len: usize) -> Result<Self> {
        let uploader = Uploader::new(gpu, runtime.threads(), max_tile_len.clamp(1, STAGED_ELEMENTS))?;
        Ok(Self { runtime, stream, uploader, max_tile_len, buffers: [None, None] })
    }

    /// Calls `queue_kernels` with `tile` of `matrix` on the device. A tile that is there already is not copied.
    pub fn process(
        &mut self,
        matrix: &Matrix<'_, T>,
        tile: &Tile,
        queue_kernels: impl FnOnce(&Matrix<'_, T>) -> Result<()>,
    ) -> Result<()> {
        self.runtime.cancellation().check()?;
        let (rows, columns) = (tile.rows.len(), tile.columns.len());
        if let Cells::Device(buffer) = matrix.cells() {
            let buffer = buffer.view(matrix.runs(tile).start.min(buffer.len())..)?;
            return queue_kernels(
                &Matrix::strided(&buffer, rows, columns, matrix.strides())?.encoded(matrix.encoding()),
            );
        }
        self.buffers.swap(0, 1);
        let (buffer, last_read) = self.buffers[0].take().unzip();
        let buffer = buffer.map_or_else(|| self.stream.device().allocate(self.max_tile_len), Ok)?;
        let elements = buffer.view(..rows * columns)?;
        self.stream.wait(&self.uploader.upload(matrix, tile, &elements, last_read.as_ref())?)?;
        queue_kernels(&Matrix::new(&elements, rows, columns, matrix.layout())?.encoded(matrix.encoding()))?;
        self.buffers[0] = Some((buffer, self.stream.record()?));
        Ok(())
    }
}
