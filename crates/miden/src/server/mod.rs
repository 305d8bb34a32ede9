//! A gRPC server with the protocol of Miden's remote prover, for transactions.

mod service;

#[allow(dead_code, missing_docs, clippy::all, reason = "generated from Miden's descriptors")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/remote_prover.rs"));
}

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::{Notify, Semaphore};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Status};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use self::generated::miden::remote_prover::v1 as proto;
use self::proto::prover_service_server::{self, ProverServiceServer};
use self::proto::worker_status_service_server::WorkerStatusServiceServer;
use self::service::{QueuePermit, Service};
use crate::transaction::TransactionProver;

/// The names that a health check may ask for: the whole server, and the prover.
const HEALTH_NAMES: [&str; 2] = ["", prover_service_server::SERVICE_NAME];

/// What a [`Server`] accepts. Start from `ServerLimits::default()`. The limit on cycles is among the execution options of
/// its prover.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ServerLimits {
    /// The requests that are executed and proved at a time. The default is the number of CPU threads.
    pub concurrency: NonZeroUsize,
    /// The requests that may wait beside those. One more gets `RESOURCE_EXHAUSTED`. The default is 64.
    pub queue_capacity: usize,
    /// A larger request gets `OUT_OF_RANGE`. The default is 16 MiB.
    pub max_request_bytes: usize,
    /// The time from a request's arrival to its response. The default is 60 seconds.
    pub timeout: Duration,
}

impl Default for ServerLimits {
    fn default() -> Self {
        Self {
            concurrency: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            queue_capacity: 64,
            max_request_bytes: 16 << 20,
            timeout: Duration::from_secs(60),
        }
    }
}

/// Proves transactions for Miden's `RemoteTransactionProver`, and answers gRPC health checks. It keeps no state between
/// requests, and logs nothing of their contents.
#[derive(Clone, Debug)]
pub struct Server {
    prover: TransactionProver,
    limits: ServerLimits,
}

async fn report_health(health: &HealthReporter, status: ServingStatus) {
    for name in HEALTH_NAMES {
        health.set_service_status(name, status).await;
    }
}

impl Server {
    /// A server that has not started.
    pub fn new(prover: TransactionProver, limits: ServerLimits) -> Self {
        Self { prover, limits }
    }

    /// Answers the connections of `listener` until `shutdown` completes. It then accepts no more, and finishes the
    /// requests that it has, for at most the timeout.
    pub async fn serve(
        self,
        listener: TcpListener,
        shutdown: impl Future<Output = ()>,
    ) -> Result<(), tonic::transport::Error> {
        let ServerLimits { concurrency, queue_capacity, max_request_bytes, timeout } = self.limits;
        let create_semaphore = |count: usize| Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS)));
        let (mut health, health_service) = tonic_health::server::health_reporter();
        report_health(&health, ServingStatus::Serving).await;
        let service = Arc::new(Service {
            prover: Arc::new(self.prover),
            workers: create_semaphore(concurrency.get()),
            health: health.clone(),
        });

        // A request is admitted before its body is read, so the queue bounds the memory of all connections.
        let queue = create_semaphore(concurrency.get().saturating_add(queue_capacity));
        let admit = move |mut request: Request<()>| {
            let permit = queue
                .clone()
                .try_acquire_owned()
                .map_err(|_| Status::resource_exhausted("the proof queue is full"))?;
            request.extensions_mut().insert(QueuePermit::new(permit));
            Ok(request)
        };
        let prover_service =
            ProverServiceServer::from_arc(service.clone()).max_decoding_message_size(max_request_bytes);

        let is_draining = Notify::new();
        let begin_draining = async {
            shutdown.await;
            report_health(&health, ServingStatus::NotServing).await;
            // This ends the streams of those who watch the health, which would otherwise never finish.
            for name in HEALTH_NAMES {
                health.clear_service_status(name).await;
            }
            is_draining.notify_one();
        };
        let serving = tonic::transport::Server::builder()
            .timeout(timeout)
            .add_service(InterceptedService::new(prover_service, admit))
            .add_service(WorkerStatusServiceServer::from_arc(service))
            .add_service(health_service)
            .serve_with_incoming_shutdown(
                TcpIncoming::from(listener).with_nodelay(Some(true)),
                begin_draining,
            );
        tokio::select! {
            result = serving => result,
            () = async { is_draining.notified().await; tokio::time::sleep(timeout).await } => Ok(()),
        }
    }
}
