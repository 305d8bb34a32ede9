//! Choosing an instruction set at run time.

use std::fmt;

use fearless_simd::Simd;

use crate::Lanes;
use crate::machine::{Machine, Portable, Task};
use crate::simd::{Isa, Vectors};

/// False where each temporary of an inlined function has its own place on the stack, as in Cargo's default `dev`
/// profile. A task's frame is then some 100 KiB in scalars, and would be up to 14 MiB in SIMD words.
pub const IS_OPTIMISED: bool = !cfg!(unoptimised);

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub struct Level(Kind);

#[derive(Clone, Copy, Debug)]
enum Kind {
    Scalar,
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
}

impl Level {
    /// The names of all levels, whether or not this CPU has them.
    pub const NAMES: [&str; 4] = ["scalar", "avx2", "avx512", "neon"];

    /// Plain integer instructions, which every CPU has.
    pub const SCALAR: Self = Self(Kind::Scalar);

    /// The levels that this CPU has, slowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let kinds = [
            Some(Kind::Scalar),
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx2().map(Kind::Avx2),
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx512().map(Kind::Avx512),
            #[cfg(target_arch = "aarch64")]
            fearless_simd::Level::new().as_neon().map(Kind::Neon),
        ];
        kinds.into_iter().flatten().map(Self)
    }

    /// The fastest level that this CPU has.
    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self::SCALAR)
    }

    /// One of [`NAMES`](Self::NAMES).
    pub fn name(self) -> &'static str {
        match self.0 {
            Kind::Scalar => "scalar",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Kind::Neon(_) => "neon",
        }
    }

    /// How many 32-bit lanes a word has at this level.
    pub fn lanes(self) -> usize {
        struct Count;
        impl Task for Count {
            type Output = usize;
            #[inline(always)]
            fn run<M: Machine>(self) -> usize {
                M::Word32::COUNT
            }
        }
        self.run(Count)
    }

    /// Whether field arithmetic is faster in 52-bit multiplications than in 32-bit ones. That holds on Intel's cores,
    /// which have two ports for AVX-512 and so gain from the fewer instructions, but not on AMD's, which have four.
    pub fn prefers_ifma(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        if let Kind::Avx512(_) = self.0 {
            // In a virtual machine the instruction takes microseconds.
            static IS_INTEL: std::sync::LazyLock<bool> =
                std::sync::LazyLock::new(|| std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Genu");
            return *IS_INTEL;
        }
        false
    }

    /// Runs `task` with this level's words, or with scalars unless the build [is optimised](IS_OPTIMISED).
    pub fn run<T: Task>(self, task: T) -> T::Output {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(isa) if IS_OPTIMISED => vectorized(isa, task),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(isa) if IS_OPTIMISED => vectorized(isa, task),
            #[cfg(target_arch = "aarch64")]
            Kind::Neon(isa) if IS_OPTIMISED => vectorized(isa, task),
            _ => task.run::<Portable>(),
        }
    }
}

#[inline(always)]
fn vectorized<I: Isa, T: Task>(isa: I, task: T) -> T::Output {
    Simd::vectorize(
        isa,
        #[inline(always)]
        || task.run::<Vectors<I>>(),
    )
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
