//! The links of a chain, and taking a band through them.

use hashmill_lanes::Level;
use hashmill_trace::{Shared, U32};

use super::band::Band;
use super::state::{Side, WORDS};

/// A function from one state to the next. Both ways to run it should call the same generic code.
///
/// # Safety
///
/// What [`trace`](Self::trace) records runs as a kernel, and on a CPU device that is in this process. It
/// must touch no memory but its `table`, within the words that [`table`](Self::table) gives, and shared
/// memory of its own.
#[allow(unsafe_code, reason = "an implementation vouches for a kernel")]
pub unsafe trait Primitive: Copy + Eq + Send + Sync + 'static {
    /// An identifier, which names its kernel.
    fn name(self) -> &'static str;

    /// Applies it to every state of `band`, usually through [`Band::map`].
    fn run(self, level: Level, band: &mut Band);

    /// What each GPU group needs in shared memory.
    fn table(self) -> Vec<u32> {
        Vec::new()
    }

    /// Groups to launch for each compute unit of a GPU. Few are best, since that leaves room for
    /// another stream's kernel, which may be limited by another part of the unit.
    fn groups_per_unit(self) -> usize {
        2
    }

    /// Records what it does to one state. `table` holds [`table`](Self::table). Some threads of a
    /// group may be idle, so it must not use barriers or shuffles.
    fn trace(self, state: &[U32; WORDS], table: Shared<U32>) -> [U32; WORDS];
}

/// One link of a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<P: 'static> {
    /// Applies a primitive to every state.
    Run(P),
    /// Sends each state down one of two sides.
    Fork {
        /// The bits of the state's first word to test.
        mask: u32,
        /// The primitives for states with any of those bits set.
        set: &'static [P],
        /// The primitives for the rest.
        clear: &'static [P],
    },
}

/// The name by which splitting and merging is reported, beside the primitives' names.
pub(crate) const SPLIT: &str = "split";

/// Told the name of each stage as it ends on a CPU, or as it is queued on a GPU.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(&'static str);

/// Each primitive of `steps` once, in the order of first use.
pub(crate) fn primitives<P: Primitive>(steps: &[Step<P>]) -> Vec<P> {
    let mut found = Vec::new();
    for step in steps {
        let used = match *step {
            Step::Run(primitive) => vec![primitive],
            Step::Fork { set, clear, .. } => [set, clear].concat(),
        };
        for primitive in used {
            if !found.contains(&primitive) {
                found.push(primitive);
            }
        }
    }
    found
}

impl Band {
    /// Takes every state through `steps`.
    pub fn run<P: Primitive>(&mut self, level: Level, steps: &[Step<P>]) {
        self.run_observed(level, steps, &mut |_| {});
    }

    pub(crate) fn run_observed<P: Primitive>(
        &mut self,
        level: Level,
        steps: &[Step<P>],
        ended: Observer<'_>,
    ) {
        let mut parts = [Self::default(), Self::default()];
        for step in steps {
            match *step {
                Step::Run(primitive) => {
                    primitive.run(level, self);
                    ended(primitive.name());
                }
                Step::Fork { mask, set, clear } => {
                    self.split(mask, Side::Set, &mut parts[0]);
                    self.split(mask, Side::Clear, &mut parts[1]);
                    for (part, primitives) in parts.iter_mut().zip([set, clear]) {
                        ended(SPLIT);
                        for primitive in primitives {
                            primitive.run(level, part);
                            ended(primitive.name());
                        }
                        self.merge(part);
                    }
                    ended(SPLIT);
                }
            }
        }
    }
}
