//! The CPU's AES instructions, where it has them.
//!
//! As with the SIMD words, the types here are handed to a task only after detection.

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod block;
mod task;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "aarch64")]
use self::arm as native;
pub use self::task::{Aes, AesTask};
#[cfg(target_arch = "x86_64")]
use self::x86 as native;
use crate::{AesUnit, Level};

impl Level {
    /// Runs `task` with AES instructions, or gives it back if there are none. The scalar level
    /// uses them only on a CPU that has no higher level.
    pub fn run_with_aes<T: AesTask>(self, task: T) -> Option<T> {
        if self.lanes() == 1 && Self::best().lanes() > 1 {
            return Some(task);
        }
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        return native::run(AesUnit::best(), task);
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        Some(task)
    }
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
impl Aes for block::Block {
    const COUNT: usize = 1;

    #[inline(always)]
    fn load([halves, _]: [[u64; 2]; 2]) -> Self {
        Self::new(halves)
    }

    #[inline(always)]
    fn store(self) -> [[u64; 2]; 2] {
        [fearless_simd::SimdBase::to_array(self.0); 2]
    }

    #[inline(always)]
    fn round(self, key: Self) -> Self {
        native::round(self, key)
    }
}
