//! Generates the remote prover's gRPC services from Miden's own descriptors.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "server")]
    miden_objects::EXTERN_PATHS
        .iter()
        .fold(tonic_prost_build::configure().build_client(false), |builder, (proto_path, rust_path)| {
            builder.extern_path(proto_path, rust_path)
        })
        .include_file("remote_prover.rs")
        .compile_fds(miden_node_proto_build::remote_prover_api_descriptor())?;
    Ok(())
}
