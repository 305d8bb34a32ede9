//! One device of a prover: loading its kernels, and lending sessions.

use std::sync::Arc;

use hashmill_device::{Device, DeviceId, Stream};
use hashmill_error::{Error, Result};
use hashmill_field::PrimeField;
use hashmill_runtime::{Gpu, KernelSpec, KernelStore, Runtime, Share, both, run_parallel};

use crate::commitment::TreeConfig;
use crate::config::FieldConfig;
use crate::constraints::{DomainSpec, Graph, GraphSpec, RowOrder};
use crate::fold::FoldSpec;
use crate::opening::{BarycentricSpec, ReduceSpec};
use crate::session::ProverSession;
use crate::workload::count_claimed_bytes;

/// A device that a [`Prover`](crate::Prover) has selected. Two are equal if they share their memory.
#[derive(Clone)]
pub struct ProverDevice<F: PrimeField> {
    pub(crate) runtime: Runtime,
    pub(crate) gpu: Arc<Gpu>,
    pub(crate) config: FieldConfig<F>,
}

impl<F: PrimeField> PartialEq for ProverDevice<F> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.gpu, &other.gpu)
    }
}

impl<F: PrimeField> ProverDevice<F> {
    /// Its name.
    pub fn id(&self) -> DeviceId {
        self.gpu.id()
    }

    /// The device itself, for making buffers.
    pub fn device(&self) -> &Device {
        self.gpu.device()
    }

    /// Waits until the device has `bytes` free beside its other jobs, and runs `stages` there.
    ///
    /// `stages` is run again if memory runs out. It holds up other jobs, so it must not wait for a rayon pool or start
    /// another job on the same engine.
    pub fn run_session<T>(
        &self,
        bytes: u64,
        mut stages: impl FnMut(ProverSession<'_, F>) -> Result<T>,
    ) -> Result<T> {
        let Self { runtime, gpu, config } = self;
        let bytes = count_claimed_bytes(bytes);
        gpu.fit(
            Share::of(bytes as f64 / gpu.properties().memory as f64),
            runtime.cancellation(),
            |budget, _permit| {
                if let Some(failure) = gpu.failure() {
                    return Err(failure.clone().into());
                }
                budget.claim(bytes)?;
                stages(ProverSession { runtime, gpu, stream: &*gpu.stream()?, config: *config })
            },
        )
    }

    /// [`run_session`](Self::run_session) on another thread, while the caller's thread runs `host_work` and a third
    /// loads the kernels that every proof with these `trees` needs. The session ends with its own work, so `host_work`
    /// may wait for anything.
    pub fn run_session_concurrently<T: Send, H>(
        &self,
        trees: &TreeConfig<F>,
        bytes: u64,
        stages: impl FnMut(ProverSession<'_, F>) -> Result<T> + Send,
        host_work: impl FnOnce() -> Result<H>,
    ) -> Result<(T, H)> {
        let (parent, subscriber) = (tracing::Span::current(), tracing::dispatcher::get_default(Clone::clone));
        let run = || {
            tracing::dispatcher::with_default(&subscriber, || {
                parent.in_scope(|| self.run_session(bytes, stages))
            })
        };
        // The session's thread is spawned first, since it usually takes longest.
        let ((host_result, loaded), session_result) =
            both(|| both(host_work, || self.load_stages(trees)), run);
        Ok((session_result?, loaded.and(host_result)?))
    }

    /// Compiles and tests the kernels that every proof with these `trees` needs.
    fn load_stages(&self, trees: &TreeConfig<F>) -> Result<()> {
        self.gpu.kernels(&StagesSpec(self.config))?;
        let hasher = trees.hasher.bind(&self.runtime, &self.gpu)?;
        if trees.is_lifted { hasher.prepare_lifted() } else { hasher.prepare() }
    }

    /// Compiles and tests the kernels of these graphs, on the engine's threads, ahead of their first use. `quotients` are
    /// for [`compute_quotient`](ProverSession::compute_quotient), and `fractions` for
    /// [`compute_logup_columns`](ProverSession::compute_logup_columns). It needs no session.
    pub fn load_constraints(&self, quotients: &[&Arc<Graph>], fractions: &[&Arc<Graph>]) -> Result<()> {
        let quotients = quotients.iter().map(|&graph| (graph, RowOrder::Coset));
        let graphs: Vec<_> =
            quotients.chain(fractions.iter().map(|&graph| (graph, RowOrder::Trace))).collect();
        let load = |&(graph, order): &(&Arc<Graph>, RowOrder)| {
            self.gpu.kernels(&GraphSpec::new(&self.runtime, self.config, graph, order)?).map(drop)
        };
        let thread_count = graphs.len().min(self.runtime.threads().count());
        run_parallel(thread_count, |first| graphs.iter().skip(first).step_by(thread_count).try_for_each(load))
            .into_iter()
            .collect()
    }
}

/// The kernels that do not depend on the AIR or the hash. As a spec they are loaded once for each device, and later
/// proofs start no threads for them.
#[derive(Clone, PartialEq)]
struct StagesSpec<F: PrimeField>(FieldConfig<F>);

impl<F: PrimeField> KernelSpec for StagesSpec<F> {
    type Kernels = ();
    type Error = Error;

    fn name(&self) -> String {
        "the stages of a proof".into()
    }

    fn compile(&self, store: &KernelStore) -> Result<()> {
        let loads: [&(dyn Fn() -> Result<()> + Sync); _] = [
            &|| store.get(&DomainSpec(self.0)).map(drop),
            &|| store.get(&BarycentricSpec(self.0)).map(drop),
            &|| store.get(&ReduceSpec(self.0)).map(drop),
            &|| store.get(&FoldSpec(self.0)).map(drop),
        ];
        run_parallel(loads.len(), |index| loads[index]()).into_iter().collect()
    }

    /// Each of its parts has passed its own.
    fn run_self_test(&self, (): &(), _: &Stream) -> Result<bool> {
        Ok(true)
    }
}
