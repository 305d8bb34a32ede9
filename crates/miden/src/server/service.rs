//! The handlers of the server's requests.

use std::sync::Arc;

use miden_objects::{BuildUnchecked, DecodeMessage};
use miden_protocol::transaction::TransactionInputs;
use miden_prover::ProverError;
use miden_tx::TransactionProverError;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::{Request, Response, Status};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use super::proto::prover_service_server::ProverService;
use super::proto::worker_status_service_server::WorkerStatusService;
use super::proto::{
    ProofType, ProveRequest, ProveResponse, WorkerStatusRequest, WorkerStatusResponse, prove_request,
    prove_response,
};
use super::report_health;
use crate::report::describe_error;
use crate::transaction::TransactionProver;

/// The release of Miden's remote prover whose protocol this is. Its proxy compares that with its own.
const PROTOCOL_VERSION: &str = "0.18.2";

/// A request's share of the queue, from its arrival until its work has ended.
pub(super) type QueuePermit = Arc<OwnedSemaphorePermit>;

pub(super) struct Service {
    pub prover: Arc<TransactionProver>,
    /// A permit for each request that may run at a time.
    pub workers: Arc<Semaphore>,
    pub health: HealthReporter,
}

fn prove_transaction(prover: &TransactionProver, request: ProveRequest) -> Result<ProveResponse, Status> {
    let Some(prove_request::Request::Transaction(message)) = request.request else {
        return Err(Status::invalid_argument(
            "the request has no transaction, and this server proves nothing else",
        ));
    };
    let decoded = message.decode_fields().map_err(describe_error);
    let inputs: TransactionInputs = decoded
        .and_then(|fields| fields.build_unchecked().map_err(describe_error))
        .map_err(Status::invalid_argument)?;
    let transaction = prover.prove(inputs).map_err(|error| match error {
        TransactionProverError::TransactionProofGenerationFailed(ProverError::VmProofGeneration(_)) => {
            Status::internal(describe_error(error))
        }
        _ => Status::invalid_argument(describe_error(error)),
    })?;
    Ok(ProveResponse { proof: Some(prove_response::Proof::Transaction(transaction.into())) })
}

impl Service {
    /// Whether the engine requires a device and has lost them all.
    fn has_lost_devices(&self) -> bool {
        let engine = self.prover.prover().get_engine();
        engine.is_ok_and(|engine| {
            engine.get_required_device().is_some() && engine.failures().len() == engine.devices().len()
        })
    }
}

#[tonic::async_trait]
impl ProverService for Service {
    async fn prove(&self, request: Request<ProveRequest>) -> Result<Response<ProveResponse>, Status> {
        let (_, mut extensions, request) = request.into_parts();
        // The work keeps both permits, since it goes on if the client disconnects.
        let permits = (extensions.remove::<QueuePermit>(), self.workers.clone().acquire_owned().await);
        let prover = self.prover.clone();
        let work = tokio::task::spawn_blocking(move || {
            let _permits = permits;
            prove_transaction(&prover, request)
        });
        let result =
            work.await.unwrap_or_else(|_| Err(Status::internal("the prover panicked on this request")));
        if let Err(status) = &result {
            // The message may quote the witness, so it goes to the client alone.
            tracing::warn!("a request failed with the status {:?}", status.code());
            if self.has_lost_devices() {
                report_health(&self.health, ServingStatus::NotServing).await;
            }
        }
        result.map(Response::new)
    }
}

#[tonic::async_trait]
impl WorkerStatusService for Service {
    async fn status(
        &self,
        _: Request<WorkerStatusRequest>,
    ) -> Result<Response<WorkerStatusResponse>, Status> {
        if self.has_lost_devices() {
            return Err(Status::unavailable("every device has failed"));
        }
        let supported_proof_type = ProofType::Transaction.into();
        Ok(Response::new(WorkerStatusResponse { version: PROTOCOL_VERSION.into(), supported_proof_type }))
    }
}
