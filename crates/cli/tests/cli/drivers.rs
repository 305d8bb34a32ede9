//! Machines whose CUDA driver is a stub, too old or not a driver at all, or whose GPU is too old.

use std::path::Path;
use std::process::Command;

use crate::commit::{ROOT, SAMPLE};
use crate::support::{finish, program};

/// Builds a library from `source`, as the file `name` in `folder`.
fn build(folder: &Path, name: &str, source: &str) {
    std::fs::write(folder.join("cuda.rs"), source).unwrap();
    let built = Command::new("rustc")
        .args(["--crate-type", "cdylib", "cuda.rs", "-o", name])
        .current_dir(folder)
        .output();
    assert!(built.unwrap().status.success());
}

/// Checks how the program copes with a driver made from `source`. A toolkit's stub lies beside it, under
/// the name that linkers use, and must not hide it.
fn check(source: &str, reason: &str) {
    let folder = tempfile::tempdir().unwrap();
    build(folder.path(), "libcuda.so.1", source);
    build(folder.path(), "libcuda.so", &driver(34, 12_000));
    let run = |arguments, input| finish(program(arguments).env("LD_LIBRARY_PATH", folder.path()), input);
    let listed = run("devices", b"").success();
    assert!(listed.contains(reason), "{listed}");
    assert_eq!(run("commit --device all", SAMPLE).success(), ROOT);
    run("commit --device cuda:0", SAMPLE).fails_with(reason);
}

fn driver(status: u32, version: u32) -> String {
    format!(
        "#[no_mangle] pub extern \"C\" fn cuInit(_: u32) -> u32 {{ {status} }}
         #[no_mangle] pub extern \"C\" fn cuDriverGetVersion(v: &mut i32) -> u32 {{ *v = {version}; {status} }}"
    )
}

#[test]
fn a_stub_driver_is_named() {
    check(&driver(34, 12_000), "the toolkit's stub");
}

#[test]
fn an_old_driver_gets_both_versions_named() {
    check(&driver(0, 10_020), "the driver supports CUDA 10.2, and 11.0 is needed");
}

#[test]
fn a_library_without_the_driver_s_functions_is_no_crash() {
    check("", "named like the driver is not one");
}

#[test]
fn a_status_from_a_future_driver_is_given_by_number() {
    check(&driver(123_456, 99_000), "the driver did not start (status 123456)");
}

#[test]
fn a_gpu_below_the_minimum_is_listed_with_the_reason_and_never_used() {
    // Every attribute is 5, and so are both parts of the compute capability.
    let gpu = r#"
        #[no_mangle] pub extern "C" fn cuDeviceGetCount(count: &mut i32) -> u32 { *count = 1; 0 }
        #[no_mangle] pub extern "C" fn cuDeviceGet() -> u32 { 0 }
        #[no_mangle] pub extern "C" fn cuDeviceGetName() -> u32 { 0 }
        #[no_mangle] pub extern "C" fn cuDeviceTotalMem_v2() -> u32 { 0 }
        #[no_mangle] pub extern "C" fn cuDeviceGetAttribute(value: &mut i32) -> u32 { *value = 5; 0 }"#;
    check(&(driver(0, 12_000) + gpu), "its compute capability is 5.5, and 6.1 is needed");
}
