//! Which engine an `Mmcs` or a `Dft` uses, and when Plonky3's own code is the faster.

use hashmill::{Engine, Result};
use p3_field::{Field, PackedValue};

/// The engine that `with_engine` was given, or else [`Engine::global`]. That one is created on its first use, so a
/// verifier opens no device.
#[derive(Clone, Debug, Default)]
pub(crate) struct EngineChoice(Option<Engine>);

impl EngineChoice {
    pub fn new(engine: &Engine) -> Self {
        Self(Some(engine.clone()))
    }

    pub fn get(&self) -> Result<&Engine> {
        self.0.as_ref().map_or_else(|| Engine::global(), Ok)
    }

    /// The engine for one job. A named device gets a job of any size, and otherwise a small one stays on the CPU.
    pub fn select_for_job(&self, is_small: bool) -> Result<Engine> {
        let engine = self.get()?;
        Ok(engine
            .prefer_named_devices()
            .unwrap_or_else(|| if is_small { engine.on_cpu() } else { engine.clone() }))
    }
}

/// Whether Plonky3 should compute a BLAKE3 tree, a SHA-256 tree or a Goldilocks transform over `F` in place of `engine`.
/// Its code for those is faster than ours on AVX2, if the build has enabled its SIMD.
pub(crate) fn prefers_upstream<F: Field>(engine: &Engine) -> bool {
    F::Packing::WIDTH > 1 && is_avx2_only(engine, p3_maybe_rayon::prelude::current_num_threads())
}

/// Whether every job of `engine` runs on `thread_count` threads with AVX2. This starts no driver.
fn is_avx2_only(engine: &Engine, thread_count: usize) -> bool {
    engine.runtime().is_cpu_only()
        && engine.thread_count() == thread_count
        && engine.device_names() == ["cpu:avx2"]
}

#[cfg(test)]
mod tests {
    use hashmill::device::testing;

    use super::*;

    #[test]
    fn upstream_replaces_only_avx2_with_equal_threads() {
        let Ok(avx2) = Engine::on("cpu:avx2") else { return testing::skipped("AVX2, which this CPU lacks") };
        let thread_count = avx2.thread_count();
        assert!(is_avx2_only(&avx2, thread_count) && !is_avx2_only(&avx2, thread_count + 1));
        let lists = testing::devices().iter().map(|id| format!("{id},cpu:avx2")).collect::<Vec<_>>();
        for devices in lists.iter().map(String::as_str).chain(["cpu:scalar", "auto"]) {
            let engine = Engine::on(devices).expect("these devices exist");
            assert!(!is_avx2_only(&engine, thread_count), "{devices}");
        }
    }
}
