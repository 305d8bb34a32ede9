//! Every kernel compiles for GPUs that it has never run on: by default one of each vendor.

use std::path::Path;
use std::process::Command;

use hashmill::device::testing;
use rayon::prelude::*;

/// Whether `tool` is on the path. Under CI it must be.
fn is_installed(tool: &str) -> bool {
    let is_installed = Command::new(tool).arg("--version").output().is_ok();
    if !is_installed {
        assert!(std::env::var_os("CI").is_none(), "{tool} is not on the path");
        testing::skipped(&format!("compiling with {tool}, which is not on the path"));
    }
    is_installed
}

/// The comma-separated targets in the environment `variable`, or else `default`.
fn get_targets(variable: &str, default: &str) -> Vec<String> {
    std::env::var(variable).unwrap_or(default.into()).split(',').map(String::from).collect()
}

/// Runs `tool` in a directory where `file` holds `source`, and returns its diagnostics.
fn compile(tool: &str, arguments: &[&str], file: &str, source: &str, kernel: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(file), source).unwrap();
    let output = Command::new(tool).args(arguments).arg(file).current_dir(&directory).output().unwrap();
    let diagnostics = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{kernel} with {arguments:?}: {diagnostics}");
    diagnostics
}

#[test]
#[ignore = "compiles every kernel, which takes minutes"]
fn ptx_assembles_for_nvidia_targets() {
    if is_installed("ptxas") {
        hashmill::programs().par_iter().for_each(|program| {
            for architecture in &get_targets("HASHMILL_TEST_NVIDIA_TARGETS", "sm_75") {
                compile(
                    "ptxas",
                    &["-arch", architecture, "-O1"],
                    "kernel.ptx",
                    &program.ptx(),
                    program.name(),
                );
            }
        });
    }
}

/// The number before `unit` in the `diagnostics` of ptxas.
fn parse_count(diagnostics: &str, unit: &str) -> u32 {
    diagnostics.split_once(unit).unwrap().0.split_whitespace().last().unwrap().parse().unwrap()
}

/// These GPUs are slow at FP64, and so select no kernel that uses it.
#[test]
#[ignore = "optimises every planned kernel for four GPUs, which takes minutes"]
fn planned_occupancy_fits_without_spills() {
    if !is_installed("ptxas") {
        return;
    }
    let gpus = testing::list_published_gpus();
    let mut problems = Vec::new();
    for (major, minor) in [(7, 5), (8, 6), (8, 9), (12, 0)] {
        let gpu = gpus.iter().find(|gpu| gpu.capability == Some((major, minor))).unwrap();
        let architecture = format!("sm_{major}{minor}");
        let programs = hashmill::plan_programs(gpu).unwrap();
        problems.par_extend(programs.par_iter().enumerate().filter_map(|(index, program)| {
            let (source, name) = (Some(program.ptx()).filter(|source| !source.contains(".f64"))?, program.name());
            let diagnostics = compile("ptxas", &["-arch", &architecture, "-v"], "kernel.ptx", &source, name);
            let [registers, spilled] = [" registers", " bytes spill stores"].map(|unit| parse_count(&diagnostics, unit));
            // ECHO's state needs a few more registers than two groups leave it, and one group would idle on its table.
 let max_spilled = if name == "chain_echo512" { 40 } else { 0 };
 let fitting = gpu.unit.count_resident_groups(program.group_size(), program.shared_bytes(), registers);
            (spilled > max_spilled || fitting < program.resident_groups() || diagnostics.contains("warning")).then(|| {
                let planned = program.resident_groups();
                format!("{name} ({index}) on {architecture}: {fitting} of {planned} groups of {}, {registers} registers, {spilled} bytes spilled", program.group_size())
            })
        }));
    }
    assert!(problems.is_empty(), "{problems:#?}");
}

/// `HASHMILL_TEST_ROCM` names the directory of ROCm's device libraries.
#[test]
#[ignore = "compiles every kernel, which takes minutes"]
fn opencl_c_compiles_for_amd_targets() {
    let Some(libraries) = std::env::var_os("HASHMILL_TEST_ROCM") else {
        assert!(std::env::var_os("CI").is_none(), "HASHMILL_TEST_ROCM is not set");
        return testing::skipped("compiling for AMD's GPUs, because HASHMILL_TEST_ROCM is not set");
    };
    let libraries = format!("--rocm-device-lib-path={}", Path::new(&libraries).display());
    if is_installed("clang-15") {
        hashmill::programs().par_iter().for_each(|program| {
            for target in get_targets("HASHMILL_TEST_AMD_TARGETS", "gfx1030") {
                let cpu = format!("-mcpu={target}");
                let arguments =
                    ["--target=amdgcn-amd-amdhsa", &cpu, &libraries, "-cl-std=CL1.2", "-O1", "-w", "-c"];
                compile("clang-15", &arguments, "kernel.cl", &program.opencl(), program.name());
            }
        });
    }
}
