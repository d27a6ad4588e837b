//! Measures what the kernel cannot limit for a group of processes without cgroups.

use std::{
    collections::HashSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::processes::Process;
use crate::{Limit, Limits, policy::bytes, supervisor::scratch};

/// Threads use up process numbers too.
const THREADS_PER_PROCESS: u64 = 16;

pub(super) fn passed_limit(members: &[Process], scratch: &Path, limits: &Limits) -> Option<Limit> {
    let threads: u64 = members.iter().map(|member| member.threads).sum();
    if members.len() > limits.processes as usize || threads > u64::from(limits.processes) * THREADS_PER_PROCESS {
        return Some(Limit::Processes);
    }
    let tasks: Vec<_> = members.iter().filter_map(live_task).collect();
    let (in_memory, on_disk) = nameless_files(&tasks);
    let resident = |task: &Path| sum_fields(&task.join("status"), &["RssAnon:", "RssShmem:", "VmSwap:"]);
    // Forked workers share most of their pages. The slower, proportional count says whether the limit is really passed.
    let proportional = |task: &Path| {
        sum_fields(&task.join("smaps_rollup"), &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]).or_else(|| resident(task))
    };
    let over = |count: &dyn Fn(&Path) -> Option<u64>| {
        tasks.iter().filter_map(|task| count(task)).sum::<u64>() + in_memory > bytes(limits.memory_mb)
    };
    if over(&resident) && over(&proportional) {
        return Some(Limit::Memory);
    }
    (scratch::size(scratch).saturating_add(on_disk) > bytes(limits.scratch_mb)).then_some(Limit::Scratch)
}

/// A thread through which the process can be seen. Its own folder shows nothing once its first thread has exited.
fn live_task(process: &Process) -> Option<PathBuf> {
    let folder = PathBuf::from(format!("/proc/{}", process.id));
    let is_live =
        |task: &PathBuf| !fs::read_link(task.join("exe")).is_err_and(|e| e.kind() == std::io::ErrorKind::NotFound);
    if is_live(&folder) {
        return Some(folder);
    }
    fs::read_dir(folder.join("task")).ok()?.flatten().map(|task| task.path()).find(is_live)
}

/// The bytes in open files that no folder lists: those from `memfd_create`, and deleted ones.
fn nameless_files(tasks: &[PathBuf]) -> (u64, u64) {
    let (mut seen, mut in_memory, mut on_disk) = (HashSet::new(), 0, 0);
    // The supervisor holds the files of the private `/dev/shm`.
    let supervisor = PathBuf::from("/proc/self");
    for link in
        tasks.iter().chain([&supervisor]).filter_map(|task| fs::read_dir(task.join("fd")).ok()).flatten().flatten()
    {
        let Ok(file) = fs::metadata(link.path()) else { continue };
        if file.is_file() && file.nlink() == 0 && seen.insert((file.dev(), file.ino())) {
            let is_memory = fs::read_link(link.path()).is_ok_and(|name| name.to_string_lossy().starts_with("/memfd:"));
            *(if is_memory { &mut in_memory } else { &mut on_disk }) += file.blocks() * 512;
        }
    }
    (in_memory, on_disk)
}

/// The sum, in bytes, of the named lines of a file such as `status`.
fn sum_fields(file: &Path, names: &[&str]) -> Option<u64> {
    let text = fs::read(file).ok()?;
    let value = |line: &str| -> Option<u64> {
        names.iter().find_map(|name| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
    };
    Some(String::from_utf8_lossy(&text).lines().filter_map(value).sum::<u64>() * 1024)
}
