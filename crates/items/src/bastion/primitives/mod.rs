//! The hash functions. All but HEFTY1 map 64 bytes to 64 bytes, held as 16 little-endian words.
//!
//! Where a function is defined by tables, its rounds take that layer as an argument: a GPU looks it
//! up in shared memory, and a CPU computes it on all bytes of a register at once.

mod aes;
mod constants;
mod echo;
mod fugue;
mod hamsi;
pub(super) mod hefty1;
mod luffa;
mod shabal;
mod skein;
mod whirlpool;
pub(super) mod words;

use hashmill_lanes::{AesUnit, Level, Machine, Task};
use hashmill_trace::{Shared, U32};

use crate::chain::{Band, Primitive, WORDS};

/// A 512-bit hash function of Bastion's chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Function {
    /// Luffa-512.
    Luffa,
    /// Fugue-512.
    Fugue,
    /// Skein-512-512.
    Skein,
    /// Whirlpool, in its final version.
    Whirlpool,
    /// ECHO-512.
    Echo,
    /// Shabal-512.
    Shabal,
    /// Hamsi-512.
    Hamsi,
}

/// Replaces each `$state` of `$band` by `$new`. Each use is a function of its own, with its own
/// stack frame.
macro_rules! map_band {
    ($level:ident, $band:ident, |$state:ident, $unit:pat_param| $new:expr) => {{
        #[allow(dead_code, reason = "only some functions use the AES unit")]
        struct Map<'a>(&'a mut Band, AesUnit);

        impl Task for Map<'_> {
            type Output = ();

            #[inline(always)]
            fn run<M: Machine>(self) {
                let Self(band, $unit) = self;
                band.map::<M::Word32>(
                    #[inline(always)]
                    |$state| $new,
                );
            }
        }

        $level.run(Map($band.0, $band.1))
    }};
}

impl Function {
    #[allow(
        clippy::redundant_closure,
        reason = "a function passed by name is called through a shim that may not be inlined"
    )]
    fn on_unit(self, level: Level, band: &mut Band, unit: AesUnit) {
        let band = (band, unit);
        match self {
            Self::Luffa => map_band!(level, band, |state, _| luffa::hash(state)),
            Self::Skein => map_band!(level, band, |state, _| skein::hash(state)),
            Self::Shabal => map_band!(level, band, |state, _| shabal::hash(state)),
            Self::Fugue => map_band!(level, band, |state, unit| fugue::hash(
                state,
                #[inline(always)]
                |columns| fugue::smix_on_lanes(columns, unit)
            )),
            Self::Whirlpool => map_band!(level, band, |state, _| whirlpool::hash(
                state,
                #[inline(always)]
                |rows| whirlpool::round_on_lanes(rows)
            )),
            Self::Echo => map_band!(level, band, |state, unit| echo::hash(
                state,
                #[inline(always)]
                |block, key| echo::sub_word_on_lanes(block, key, unit)
            )),
            Self::Hamsi => map_band!(level, band, |state, _| hamsi::hash(
                state,
                #[inline(always)]
                |group, bits| hamsi::expand_on_lanes(group, bits)
            )),
        }
    }
}

#[allow(unsafe_code, reason = "vouching for kernels")]
// SAFETY: each function reads only its own table, at offsets that are bytes or nibbles of its state.
unsafe impl Primitive for Function {
    fn name(self) -> &'static str {
        match self {
            Self::Luffa => "luffa512",
            Self::Fugue => "fugue512",
            Self::Skein => "skein512",
            Self::Whirlpool => "whirlpool",
            Self::Echo => "echo512",
            Self::Shabal => "shabal512",
            Self::Hamsi => "hamsi512",
        }
    }

    fn run(self, level: Level, band: &mut Band) {
        self.on_unit(level, band, AesUnit::best());
    }

    fn table(self) -> Vec<u32> {
        match self {
            Self::Fugue => fugue::table(),
            Self::Whirlpool => whirlpool::table(),
            Self::Echo => echo::table(),
            Self::Hamsi => hamsi::table(),
            Self::Luffa | Self::Skein | Self::Shabal => Vec::new(),
        }
    }

    fn groups_per_unit(self) -> usize {
        // One group of Whirlpool saturates shared memory, and leaves the logic unit half idle.
        if self == Self::Whirlpool { 1 } else { 2 }
    }

    fn trace(self, state: &[U32; WORDS], table: Shared<U32>) -> [U32; WORDS] {
        match self {
            Self::Luffa => luffa::hash(state),
            Self::Skein => skein::hash(state),
            Self::Shabal => shabal::hash(state),
            Self::Fugue => fugue::hash(state, |columns| fugue::smix_by_table(table, columns)),
            Self::Whirlpool => whirlpool::hash(state, |rows| whirlpool::round_by_table(table, rows)),
            Self::Echo => echo::hash(state, |block, key| echo::sub_word_by_table(table, block, key)),
            Self::Hamsi => hamsi::hash(state, |group, bits| hamsi::expand_by_table(table, group, bits)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_aes_unit_gives_the_same_states() {
        let mut random = fastrand::Rng::with_seed(1);
        let states: Vec<[u32; WORDS]> = (0..20).map(|_| std::array::from_fn(|_| random.u32(..))).collect();
        for function in [Function::Fugue, Function::Echo] {
            let run = |level, unit| {
                let mut band = Band::from_iter(states.iter().copied());
                function.on_unit(level, &mut band, unit);
                band.states().collect::<Vec<_>>()
            };
            for (level, unit) in
                Level::available().flat_map(|level| AesUnit::available().map(move |unit| (level, unit)))
            {
                assert_eq!(
                    run(level, unit),
                    run(Level::SCALAR, unit),
                    "{function:?} on {level} with {unit:?}"
                );
            }
        }
    }
}
