//! The memory that is available to a Linux process. The `sysinfo` crate would read only the cgroup at the mount's root, and no
//! resource limit.

use std::path::Path;

use procfs::process::StatM;
use procfs::{FromRead, Meminfo, ProcessCGroup, ProcessCGroups};
use rustix::process::{Resource, getrlimit};

/// The file names of one version of the cgroup memory controller, which `procfs` does not read.
struct Controller {
    mount: &'static str,
    limit: &'static str,
    usage: &'static str,
    /// Keys of `memory.stat`. The kernel evicts the page cache before it kills a process, so that counts as free.
    page_cache: [&'static str; 2],
}

const V1: Controller = Controller {
    mount: "sys/fs/cgroup/memory",
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    page_cache: ["total_inactive_file", "total_active_file"],
};
const V2: Controller = Controller {
    mount: "sys/fs/cgroup",
    limit: "memory.max",
    usage: "memory.current",
    page_cache: ["inactive_file", "active_file"],
};

/// Bytes that this process can still allocate: the minimum of what the system, each of its cgroups and its resource
/// limits have available.
pub fn available() -> u64 {
    let root = Path::new("/");
    let resource_limits = [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current);
    let process_bounds = [query_cgroups(root), query_resource_limits(root, resource_limits)];
    process_bounds.into_iter().flatten().fold(query_system(root), u64::min)
}

fn query_system(root: &Path) -> u64 {
    let reported = Meminfo::from_file(root.join("proc/meminfo")).ok().and_then(|info| info.mem_available);
    // `procfs` rejects a `meminfo` with fields missing, as gVisor's is.
    reported.unwrap_or_else(|| {
        let info = rustix::system::sysinfo();
        (info.freeram + info.bufferram) as u64 * u64::from(info.mem_unit)
    })
}

/// Bytes left under `limits`, which are those of the address space and of the data segment.
fn query_resource_limits(root: &Path, limits: [Option<u64>; 2]) -> Option<u64> {
    let pages = StatM::from_file(root.join("proc/self/statm")).ok()?;
    let usages = [pages.size, pages.data].map(|page_count| page_count * procfs::page_size());
    limits.into_iter().zip(usages).filter_map(|(limit, usage)| Some(limit?.saturating_sub(usage))).min()
}

fn query_cgroups(root: &Path) -> Option<u64> {
    let cgroups = ProcessCGroups::from_file(root.join("proc/self/cgroup")).ok()?;
    cgroups.0.iter().filter_map(|cgroup| query_hierarchy(root, cgroup)).min()
}

/// The limits of `cgroup` and of all its ancestors apply. A container sees only the innermost, at the mount's root.
fn query_hierarchy(root: &Path, cgroup: &ProcessCGroup) -> Option<u64> {
    let controller = match cgroup.hierarchy {
        0 => V2,
        _ => cgroup.controllers.iter().any(|name| name == "memory").then_some(V1)?,
    };
    let ancestors = Path::new(cgroup.pathname.trim_start_matches('/')).ancestors();
    ancestors.filter_map(|path| query_cgroup(&root.join(controller.mount).join(path), &controller)).min()
}

/// Bytes left in the cgroup at `directory`, or `None` if it has no limit.
fn query_cgroup(directory: &Path, controller: &Controller) -> Option<u64> {
    let read_text = |name| std::fs::read_to_string(directory.join(name)).ok();
    let read_number = |name| read_text(name)?.trim().parse::<u64>().ok();
    let (limit, usage) = (read_number(controller.limit)?, read_number(controller.usage)?);
    let statistics = read_text("memory.stat").unwrap_or_default();
    let cached: u64 = (statistics.lines().filter_map(|line| line.split_once(' ')))
        .filter(|(key, _)| controller.page_cache.contains(key))
        .filter_map(|(_, value)| value.parse::<u64>().ok())
        .sum();
    Some(limit.saturating_sub(usage.saturating_sub(cached)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_files(root: &Path, files: &[(&str, &str)]) {
        for (path, text) in files {
            let path = root.join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
    }

    #[test]
    fn smallest_cgroup_limit_applies() {
        let root = tempfile::tempdir().unwrap();
        assert_eq!(query_cgroups(root.path()), None);
        let nested_v2 = [
            ("proc/self/cgroup", "4:cpu,memory:/docker/abc\n0::/jobs/one\n"),
            ("sys/fs/cgroup/jobs/one/memory.max", "max\n"),
            ("sys/fs/cgroup/jobs/one/memory.current", "100\n"),
            ("sys/fs/cgroup/jobs/memory.max", "5000000\n"),
            ("sys/fs/cgroup/jobs/memory.current", "3000000\n"),
            ("sys/fs/cgroup/jobs/memory.stat", "anon 1\ninactive_file 700\nactive_file 30\n"),
        ];
        write_files(root.path(), &nested_v2);
        assert_eq!(query_cgroups(root.path()), Some(2_000_730));
        let container_v1 = [
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "1500000\n"),
            ("sys/fs/cgroup/memory/memory.usage_in_bytes", "500000\n"),
        ];
        write_files(root.path(), &container_v1);
        assert_eq!(query_cgroups(root.path()), Some(1_000_000));
    }

    #[test]
    fn smallest_resource_limit_applies() {
        let (root, page_size) = (tempfile::tempdir().unwrap(), procfs::page_size());
        write_files(root.path(), &[("proc/self/statm", "100 9 9 9 0 30 0\n")]);
        let query_pages = |limits: [Option<u64>; 2]| {
            let limits = limits.map(|limit| limit.map(|page_count| page_count * page_size));
            query_resource_limits(root.path(), limits).map(|bytes| bytes / page_size)
        };
        let limits = [[None, None], [Some(150), None], [Some(150), Some(40)], [Some(1), None]];
        assert_eq!(limits.map(query_pages), [None, Some(50), Some(10), Some(0)]);
    }

    #[test]
    fn system_memory_comes_from_meminfo_or_else_from_sysinfo() {
        let root = tempfile::tempdir().unwrap();
        let required_keys = "MemTotal MemFree Buffers Cached SwapCached Active Inactive SwapTotal SwapFree Dirty \
            Writeback Mapped Slab Committed_AS VmallocTotal VmallocUsed VmallocChunk";
        let complete: String = required_keys.split_whitespace().map(|key| format!("{key}: 9 kB\n")).collect();
        write_files(root.path(), &[("proc/meminfo", &format!("{complete}MemAvailable: 8 kB\n"))]);
        assert_eq!(query_system(root.path()), 8 << 10);

        write_files(root.path(), &[("proc/meminfo", "MemTotal: 9 kB\n")]);
        let info = rustix::system::sysinfo();
        assert!(
            (1 << 20..=info.totalram as u64 * u64::from(info.mem_unit)).contains(&query_system(root.path()))
        );
    }
}
