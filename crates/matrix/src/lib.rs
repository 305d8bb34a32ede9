//! Matrices of field elements on the host and on a device, and the transfers between the two.
//!
//! This crate is a part of `hashmill`, which exports the items that applications need.

mod device_matrix;
mod download;
mod gather;
mod reader;
mod storage;
mod tile_stream;
mod upload;
mod view;

pub use device_matrix::{DeviceMatrix, MatrixArgument, locate_element};
pub use download::download;
pub use gather::{copy_rows, gather_rows, programs};
pub use reader::{Reader, Runs};
pub use storage::{Cells, IntegerType, Source};
pub use tile_stream::TileStream;
pub use upload::STAGED_ELEMENTS;
pub use view::{Layout, Matrix, Tile, ensure_words_in_field};
