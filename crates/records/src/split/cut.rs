//! What a scanner finds.

/// The outcome of looking at the bytes from a record's start on.
pub(super) enum Cut {
    /// The record goes on past them.
    More,
    /// This many bytes belong to no record. One may start after them.
    Gap(usize),
    /// The record has this many bytes, and one more byte ends it.
    End(usize),
}
