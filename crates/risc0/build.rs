//! Hands the link flags to the build script of a prover, as `DEP_HASHMILL_RISC0_FLAGS`. Cargo applies a
//! script's flags only to its own package, so they cannot be set from here.

fn main() {
    let (flags, folder) = (include_str!("link/flags").trim(), std::env::var("CARGO_MANIFEST_DIR"));
    let folder = folder.expect("Cargo names the package's folder");
    println!("cargo::rerun-if-changed=link");
    println!("cargo::metadata=FLAGS={flags},{folder}/link/risc0-version.ld");
}
