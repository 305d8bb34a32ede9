//! Cutting a stream into the texts of its records. Only this step cannot be spread over the cores, so
//! it copies nothing but the record that a read leaves unfinished, and reuses its buffers.

mod cut;
mod json;
mod rows;
mod scanner;
mod splitter;
mod texts;

pub(crate) use scanner::Scanner;
pub use splitter::Splitter;
pub use texts::{Place, Text, Texts};
