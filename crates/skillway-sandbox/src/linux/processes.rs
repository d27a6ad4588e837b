//! The command's processes: who they are, what they may do to one another, and how they end.

use std::{collections::HashSet, fs, io, os::unix::fs::DirEntryExt, thread, time::Duration};

use libc::c_long;
use rustix::{
    io::Errno,
    process::{Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, set_child_subreaper, wait},
};

use super::question::{Answer, Question};

/// Calls whose first argument is the process to act on.
pub(super) const TUNING: &[c_long] = &[
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];
pub(super) const SIGNALLING: &[c_long] =
    &[libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo];

pub(super) struct Process {
    pub id: i32,
    parent: i32,
    group: i32,
    pub threads: u64,
}

impl Process {
    fn read(id: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        // The name comes before the last bracket, and may hold any bytes.
        let fields: Vec<_> =
            str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?.split_whitespace().collect();
        let field = |index: usize| fields.get(index)?.parse::<i32>().ok();
        Some(Self { id, parent: field(1)?, group: field(2)?, threads: field(17)? as u64 })
    }

    /// Whether it descends from the supervisor; none if an ancestor ended while that was being traced.
    fn is_member(&self, known: &[Process]) -> Option<bool> {
        let (supervisor, mut ancestor) = (getpid().as_raw_pid(), self.parent);
        while ancestor != supervisor && !known.iter().any(|member| member.id == ancestor) {
            if ancestor <= 1 {
                return Some(false);
            }
            ancestor = Self::read(ancestor)?.parent;
        }
        Some(true)
    }
}

/// The supervisor's descendants. Dropping this ends them all.
pub(super) struct Family {
    /// Other processes, each with the inode of its folder, which tells it from a later one of the same number.
    strangers: HashSet<(i32, u64)>,
}

impl Family {
    /// Makes the supervisor the parent of every process that detaches.
    pub fn adopt_orphans() -> io::Result<Self> {
        set_child_subreaper(Some(getpid()))?;
        Ok(Self { strangers: HashSet::new() })
    }

    pub fn members(&mut self) -> Vec<Process> {
        let (mut members, mut strangers) = (Vec::new(), HashSet::new());
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let Some(id) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
            if self.strangers.contains(&(id, entry.ino())) {
                strangers.insert((id, entry.ino()));
            } else if let Some(process) = Process::read(id) {
                match process.is_member(&members) {
                    Some(true) => members.push(process),
                    Some(false) => drop(strangers.insert((id, entry.ino()))),
                    None => {}
                }
            }
        }
        self.strangers = strangers;
        members
    }
}

impl Drop for Family {
    /// Kills the supervisor's own children, whose numbers cannot be reused before it reaps them, until none is left.
    /// Their groups go too, which stops a process that forks and exits faster than it can be found. It cannot change
    /// groups meanwhile, because that waits for an answer from the supervisor.
    fn drop(&mut self) {
        let supervisor = getpid().as_raw_pid();
        let any_child = WaitOptions::NOHANG | WaitOptions::from_bits_retain(libc::__WALL as u32);
        loop {
            let mut waits = std::iter::repeat_with(|| wait(any_child)).take(4096);
            if waits.find(|result| !matches!(result, Ok(Some(_)))).is_some_and(|last| matches!(last, Err(Errno::CHILD)))
            {
                return;
            }
            for child in self.members().iter().filter(|member| member.parent == supervisor) {
                let _ = Pid::from_raw(child.id).map(|id| kill_process(id, Signal::KILL));
                let _ = Pid::from_raw(child.group)
                    .filter(|_| child.group > 1)
                    .map(|group| kill_process_group(group, Signal::KILL));
            }
            thread::sleep(Duration::from_micros(500));
        }
    }
}

/// Lets a call that names a process go on if that process is the command's own.
pub(super) fn permit(question: &Question) -> Result<Answer, Errno> {
    const IOPRIO_WHO_PROCESS: i32 = 1;
    let target = match (question.call(), question.int(0)) {
        (libc::SYS_setsid | libc::SYS_setpgid, _) => 0,
        (libc::SYS_setpriority, 0) | (libc::SYS_ioprio_set, IOPRIO_WHO_PROCESS) => question.int(1),
        (libc::SYS_setpriority | libc::SYS_ioprio_set, _) | (libc::SYS_kill, -1) => return Err(Errno::PERM),
        (libc::SYS_kill, group @ ..0) => return permit_group(group.saturating_neg()),
        (_, target) => target,
    };
    if target == 0 {
        return Ok(Answer::Proceed);
    }
    // A second try follows a parent that ended during the first.
    let member = (0..3).find_map(|_| Process::read(target)?.is_member(&[])).ok_or(Errno::SRCH)?;
    if member { Ok(Answer::Proceed) } else { Err(Errno::PERM) }
}

/// A group lies within one session, and the command's sessions hold nobody else, so one member speaks for all.
fn permit_group(group: i32) -> Result<Answer, Errno> {
    let ids =
        fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|e| e.file_name().to_str()?.parse().ok());
    let mut in_group = ids.filter_map(Process::read).filter(|process| process.group == group);
    if in_group.find_map(|process| process.is_member(&[])).ok_or(Errno::SRCH)? {
        Ok(Answer::Proceed)
    } else {
        Err(Errno::PERM)
    }
}
