//! The command `serve`.

use std::net::{IpAddr, Ipv4Addr};
use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use anyhow::{Context, Result};
use hashmill_miden::{Engine, Server, ServerLimits, TransactionProver};
use tokio::net::TcpListener;

use crate::prove::limit_cycles;

#[derive(clap::Args)]
pub struct Arguments {
    /// The address to listen on. Requests hold private data and are not encrypted
    #[arg(long, value_name = "ADDRESS", default_value_t = Ipv4Addr::LOCALHOST.into())]
    host: IpAddr,
    /// The port, or 0 for any free one
    #[arg(long, default_value_t = 50051)]
    port: u16,
    /// The requests that are executed and proved at a time
    #[arg(long, value_name = "COUNT", default_value_t = ServerLimits::default().concurrency)]
    concurrency: NonZeroUsize,
    /// The requests that may wait beside those
    #[arg(long, value_name = "COUNT", default_value_t = ServerLimits::default().queue_capacity)]
    queue_capacity: usize,
    /// The size of the largest request
    #[arg(long, value_name = "BYTES", default_value_t = ServerLimits::default().max_request_bytes)]
    max_request_bytes: usize,
    /// The most cycles that a transaction may run for
    #[arg(long, value_name = "COUNT", default_value_t = 1 << 20)]
    max_cycles: u32,
    /// The time from a request's arrival to its response [default: 60]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<NonZeroU64>,
}

/// A future that completes on SIGINT or SIGTERM, which from now on do not end the process.
#[cfg(unix)]
fn listen_for_shutdown() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => (),
            _ = terminate.recv() => (),
        }
    })
}

/// A future that completes on Ctrl-C.
#[cfg(not(unix))]
fn listen_for_shutdown() -> Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}

pub fn run_command(
    create_engine: impl FnOnce() -> hashmill::Result<Engine>,
    arguments: &Arguments,
) -> Result<()> {
    // This precedes any driver. One that uses LLVM sets a handler that restores the previous one and raises the signal
    // again, so the previous one must not be the default, which ends the process.
    let runtime = tokio::runtime::Runtime::new()?;
    let shutdown = {
        let _context = runtime.enter();
        listen_for_shutdown()?
    };
    let engine = create_engine()?;
    let &Arguments { host, port, concurrency, queue_capacity, max_request_bytes, max_cycles, timeout } =
        arguments;
    let mut limits = ServerLimits::default();
    (limits.concurrency, limits.queue_capacity) = (concurrency, queue_capacity);
    limits.max_request_bytes = max_request_bytes;
    limits.timeout = timeout.map_or(limits.timeout, |seconds| Duration::from_secs(seconds.get()));
    let prover =
        TransactionProver::default().with_engine(&engine).with_execution_options(limit_cycles(max_cycles)?);
    // A panic's message may quote a witness.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(
            "a thread panicked at {}",
            panic.location().map(ToString::to_string).unwrap_or_default()
        );
    }));
    prover.prover().prepare_devices()?;
    runtime.block_on(async {
        let listener = TcpListener::bind((host, port))
            .await
            .with_context(|| format!("listening on port {port} of {host}"))?;
        eprintln!("listening on {} with {}", listener.local_addr()?, engine.device_names().join(", "));
        Ok(Server::new(prover, limits).serve(listener, shutdown).await?)
    })
}
