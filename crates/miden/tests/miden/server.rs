//! The command `serve`, with Miden's own client on loopback.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use hashmill::device::{DeviceId, testing};
use miden_client::RemoteTransactionProver;
use miden_client::assembly::CodeBuilder;
use miden_protocol::MIN_PROOF_SECURITY_LEVEL;
use miden_protocol::account::auth::AuthScheme;
use miden_protocol::transaction::{TransactionInputs, TransactionVerifier};
use prost::Message;
use tokio::runtime::Runtime;
use tokio::task::JoinSet;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::mock_chain::execute_transfer;

/// Enough for a proof on a CPU's OpenCL driver.
const TIMEOUT_SECONDS: u64 = 1800;
const PRIVATE_VALUE: &str = "987654321987";

/// A transfer whose script asks the host to print a private value.
static TRANSFER: LazyLock<TransactionInputs> = LazyLock::new(|| {
    let source = format!(
        "const PRINT = event(\"miden::core::debug::print_stack\")
        @transaction_script
        pub proc main push.{PRIVATE_VALUE} emit.PRINT drop end"
    );
    let script = CodeBuilder::default().compile_tx_script(source.as_str()).unwrap();
    execute_transfer(AuthScheme::EcdsaK256Keccak, Some(script)).unwrap()
});

struct ServerProcess {
    child: Child,
    log: BufReader<ChildStderr>,
    url: String,
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        _ = (self.child.kill(), self.child.wait());
    }
}

impl ServerProcess {
    fn start(device: &str, options: &[&str]) -> Self {
        let mut child = Command::new(env!("CARGO_BIN_EXE_hashmill-miden"))
            .args(["serve", "--port", "0", "--device", device, "--timeout", &TIMEOUT_SECONDS.to_string()])
            .args(options)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap());
        let parse = |line: String| Some(line.strip_prefix("listening on ")?.split(' ').next()?.to_owned());
        let address = log.by_ref().lines().map(Result::unwrap).find_map(parse).unwrap();
        assert!(address.starts_with("127.0.0.1:"), "{address}");
        Self { child, log, url: format!("http://{address}") }
    }

    fn create_client(&self) -> RemoteTransactionProver {
        RemoteTransactionProver::new(&self.url).with_timeout(Duration::from_secs(TIMEOUT_SECONDS))
    }

    async fn connect(&self) -> Channel {
        Endpoint::new(self.url.clone()).unwrap().connect().await.unwrap()
    }

    fn terminate(&self) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill {}", self.child.id())]).status().unwrap().success()
        );
    }

    /// Waits for a successful exit, and returns all that it has printed since it began to listen.
    fn wait_for_output(&mut self) -> String {
        let mut output = String::new();
        self.log.by_ref().chain(self.child.stdout.take().unwrap()).read_to_string(&mut output).unwrap();
        assert!(self.child.wait().unwrap().success(), "{output}");
        output
    }
}

/// Sends a request whose first field, the transaction, has these `bytes`.
async fn send_bytes(channel: Channel, bytes: Vec<u8>) -> Result<Vec<u8>, Status> {
    let (mut client, path) =
        (tonic::client::Grpc::new(channel), "/miden.remote_prover.v1.ProverService/Prove");
    client.ready().await.unwrap();
    let response =
        client.unary(Request::new(bytes), path.parse().unwrap(), tonic_prost::ProstCodec::default()).await;
    response.map(tonic::Response::into_inner)
}

fn encode_transfer() -> Vec<u8> {
    miden_objects::proto::transaction::TransactionInputs::from(&*TRANSFER).encode_to_vec()
}

async fn check_health(channel: Channel) -> ServingStatus {
    HealthClient::new(channel).check(HealthCheckRequest::default()).await.unwrap().into_inner().status()
}

#[test]
fn real_client_gets_proof_beside_bad_requests() {
    let (transfer, bytes) = (&*TRANSFER, encode_transfer());
    for device in testing::devices().iter().map(DeviceId::to_string) {
        let mut server =
            ServerProcess::start(&device, &["--max-request-bytes", &(2 * bytes.len()).to_string()]);
        Runtime::new().unwrap().block_on(async {
            let (client, channel) = (server.create_client(), server.connect().await);
            let send_bad_requests = async {
                for (request, expected) in [
                    (Vec::new(), Code::InvalidArgument),
                    (vec![0x78, 1], Code::InvalidArgument),
                    (bytes[..bytes.len() / 2].to_vec(), Code::Internal),
                    (vec![0; 2 * bytes.len() + 1], Code::OutOfRange),
                ] {
                    assert_eq!(send_bytes(channel.clone(), request).await.unwrap_err().code(), expected);
                }
                assert_eq!(check_health(channel.clone()).await, ServingStatus::Serving);
            };
            let (transaction, ()) = tokio::join!(client.prove(transfer), send_bad_requests);
            assert!(TransactionVerifier::new(MIN_PROOF_SECURITY_LEVEL).verify(&transaction.unwrap()).is_ok());
        });
        server.terminate();
        let output = server.wait_for_output();
        assert!(
            output.contains(&format!("proved on {device}")) && !output.contains(PRIVATE_VALUE),
            "{output}"
        );
    }
}

#[test]
fn long_transaction_is_refused() {
    let (bytes, server) = (encode_transfer(), ServerProcess::start("cpu", &["--max-cycles", "1000"]));
    let status = Runtime::new()
        .unwrap()
        .block_on(async { send_bytes(server.connect().await, bytes).await })
        .unwrap_err();
    assert!(status.code() == Code::InvalidArgument && status.message().contains("1000"), "{status}");
}

#[test]
fn full_queue_refuses_and_shutdown_finishes_the_rest() {
    let bytes = encode_transfer();
    for device in testing::devices().iter().map(DeviceId::to_string) {
        let mut server = ServerProcess::start(&device, &["--concurrency", "1", "--queue-capacity", "0"]);
        Runtime::new().unwrap().block_on(async {
            let channel = server.connect().await;
            let mut watch =
                HealthClient::new(channel.clone()).watch(HealthCheckRequest::default()).await.unwrap();
            let mut requests =
                JoinSet::from_iter([(); 2].map(|()| send_bytes(channel.clone(), bytes.clone())));
            let refused = requests.join_next().await.unwrap().unwrap();
            assert_eq!(refused.unwrap_err().code(), Code::ResourceExhausted);
            server.terminate();
            assert!(!requests.join_next().await.unwrap().unwrap().unwrap().is_empty());
            let mut last_status = None;
            while let Some(response) = watch.get_mut().message().await.unwrap() {
                last_status = Some(response.status());
            }
            assert_eq!(last_status, Some(ServingStatus::NotServing));
        });
        server.wait_for_output();
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "its 1,000 proofs need a GPU"]
#[allow(clippy::print_stdout, reason = "it reports the sizes")]
fn memory_stays_flat() {
    const CLIENT_COUNT: usize = 10;
    let bytes = encode_transfer();
    for device in testing::devices().iter().map(DeviceId::to_string) {
        let mut server = ServerProcess::start(&device, &[]);
        let process = procfs::process::Process::new(server.child.id() as i32).unwrap();
        let run_round = |_| {
            Runtime::new().unwrap().block_on(async {
                let channel = server.connect().await;
                for _ in 0..10 {
                    let requests = (0..CLIENT_COUNT).map(|_| send_bytes(channel.clone(), bytes.clone()));
                    assert!(JoinSet::from_iter(requests).join_all().await.iter().all(Result::is_ok));
                }
            });
            // A full pipe would block the server.
            assert_eq!(server.log.by_ref().lines().take(10 * CLIENT_COUNT).count(), 10 * CLIENT_COUNT);
            process.status().unwrap().vmrss.unwrap() >> 10
        };
        let mebibytes: Vec<u64> = (0..10).map(run_round).collect();
        println!("resident MiB after each 100 requests on {device}: {mebibytes:?}");
        let [early, late] = [&mebibytes[..3], &mebibytes[3..]].map(|sizes| *sizes.iter().max().unwrap());
        assert!(late < early + early / 4, "{mebibytes:?}");
    }
}
