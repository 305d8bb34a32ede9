//! Poseidon2's kernels on one device: the choice of an arithmetic, and the bare permutation.

use std::sync::Arc;

use hashmill_device::{Buffer, Doubles, Kernel, Stream};
use hashmill_error::{Error, Result, SettingError, ShapeError};
use hashmill_runtime::{Gpu, KernelSpec, KernelStore, Runtime, Setting, Settings, Worker};

use super::cpu::CpuHasher;
use super::instance::{ArithmeticKind, Instance};
use super::kernels::{Form, Permute};
use crate::hasher::{CpuContext, DeviceMerkleHasher};
use crate::kernel_specs::{HashKernels, SELF_TEST_COUNT, generate_words};

/// The name under which tuning caches its choice. It holds for every instance.
pub(super) const TUNING_NAME: &str = "poseidon2";

/// The given `arithmetic` if `gpu` has it, or else the one that suits `gpu`.
fn resolve_arithmetic(gpu: &Gpu, arithmetic: Option<ArithmeticKind>) -> Result<ArithmeticKind> {
    Ok(match (arithmetic, gpu.properties().doubles) {
        (Some(ArithmeticKind::Fp64), Doubles::Missing) => {
            return Err(SettingError::NoFp64 { device: gpu.id() }.into());
        }
        (Some(chosen), _) => chosen,
        (None, Doubles::Fast) => ArithmeticKind::Fp64,
        (None, _) => ArithmeticKind::Integer,
    })
}

fn read_arithmetic(settings: &Settings) -> Option<ArithmeticKind> {
    settings
        .get(Setting::Fp64)
        .map(|fp64| if fp64 == 1 { ArithmeticKind::Fp64 } else { ArithmeticKind::Integer })
}

/// The arithmetic that the user or tuning has chosen for `gpu`, or else the one that suits it.
pub(crate) fn select_arithmetic(runtime: &Runtime, gpu: &Arc<Gpu>) -> Result<ArithmeticKind> {
    resolve_arithmetic(gpu, read_arithmetic(&runtime.settings(&Worker::Gpu(gpu.clone()), TUNING_NAME)))
}

/// One instance on one device, in one arithmetic.
#[derive(Clone)]
pub struct Poseidon2Kernels(pub(super) HashKernels<Form>);

impl Poseidon2Kernels {
    /// With the given `arithmetic`, or else the one that suits the device.
    pub fn new(gpu: Arc<Gpu>, instance: Instance, arithmetic: Option<ArithmeticKind>) -> Result<Self> {
        let arithmetic = resolve_arithmetic(&gpu, arithmetic)?;
        Ok(Self(HashKernels { gpu, source: Form { instance, arithmetic } }))
    }

    /// With the arithmetic that the user or tuning has chosen for `gpu`.
    pub fn from_runtime(runtime: &Runtime, gpu: &Arc<Gpu>, instance: Instance) -> Result<Self> {
        Self::new(gpu.clone(), instance, Some(select_arithmetic(runtime, gpu)?))
    }

    pub(super) fn from_settings(gpu: &Arc<Gpu>, instance: Instance, settings: &Settings) -> Result<Self> {
        Self::new(gpu.clone(), instance, read_arithmetic(settings))
    }

    /// The instance.
    pub fn instance(&self) -> Instance {
        self.0.source.instance
    }

    /// The arithmetic in use.
    pub fn arithmetic(&self) -> ArithmeticKind {
        self.0.source.arithmetic
    }

    /// The kernels that build trees.
    pub fn to_merkle_hasher(&self) -> Arc<dyn DeviceMerkleHasher<u32>> {
        Arc::new(self.0.clone())
    }

    /// Compiles and tests the kernel of [`permute`](Self::permute).
    pub fn prepare_permutation(&self) -> Result<()> {
        self.0.gpu.kernels(&PermuteSpec(self.0.source)).map(drop)
    }

    /// Queues permuting each run of [`width`](Instance::width) Montgomery words in place.
    pub fn permute(&self, stream: &Stream, states: &Buffer<u32>) -> Result<()> {
        launch_permute(stream, &*self.0.gpu.kernels(&PermuteSpec(self.0.source))?, self.instance(), states)
    }
}

#[allow(unsafe_code, reason = "launching a kernel")]
fn launch_permute(
    stream: &Stream,
    kernel: &Kernel<Permute>,
    instance: Instance,
    states: &Buffer<u32>,
) -> Result<()> {
    let count =
        ShapeError::ensure_multiple("the number of words in whole states", instance.width(), states.len())?;
    // SAFETY: the buffer holds `count` whole states of the kernel's instance.
    Ok(unsafe { kernel.launch(stream, count, &Permute { states: states.clone(), count }) }?)
}

#[derive(Clone, PartialEq)]
struct PermuteSpec(Form);

impl KernelSpec for PermuteSpec {
    type Kernels = Kernel<Permute>;
    type Error = Error;

    fn name(&self) -> String {
        format!("the permutation of {}", self.0.instance)
    }

    fn compile(&self, store: &KernelStore) -> Result<Self::Kernels> {
        Ok(self.0.trace_permute().load(store.device())?)
    }

    fn run_self_test(&self, kernel: &Self::Kernels, stream: &Stream) -> Result<bool> {
        let instance = self.0.instance;
        let mut states = generate_words(instance.field(), SELF_TEST_COUNT * instance.width());
        let on_device = stream.to_device(&states)?;
        launch_permute(stream, kernel, instance, &on_device)?;
        CpuHasher::new(instance, CpuContext::reference()).permute(&mut states);
        Ok(stream.to_host(&on_device)? == states)
    }
}

#[cfg(test)]
mod tests {
    use hashmill_device::{Device, testing};

    use super::*;
    use crate::kernel_specs::CompressSpec;
    use crate::poseidon2::spread::threads_each;

    /// Only NVIDIA's GPUs select this kernel. Others emulate its shuffles with barriers, and for so many
    /// of those PoCL's compiler takes minutes, so without a GPU it runs on Oclgrind.
    #[test]
    fn several_threads_give_a_node_its_known_answer() {
        for &id in testing::devices() {
            let store = KernelStore::new(Device::open(id, Default::default()).unwrap());
            let properties = store.device().properties();
            let is_slow = !properties.is_gpu && !properties.name.contains("Oclgrind");
            if is_slow || properties.doubles == Doubles::Missing {
                testing::skipped(&format!("several threads for a node on {id}"));
                continue;
            }
            let forms = [Instance::Risc0, Instance::KoalaBear16].map(|instance| {
                [ArithmeticKind::Integer, ArithmeticKind::Fp64]
                    .map(|arithmetic| Form { instance, arithmetic })
            });
            for &form in forms.as_flattened() {
                assert_eq!(
                    store.get(&CompressSpec(form, threads_each(form.instance.parameters()) as usize)).err(),
                    None
                );
            }
        }
    }
}
