//! Exit statuses.

/// How a command that ran to its end came out. The values are the exit statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Success = 0,
    Negative = 1,
    Failure = 2,
}
