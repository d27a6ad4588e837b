//! Which system calls are refused, and which go to the supervisor.

use libc::*;

use super::{
    bpf::{
        Program,
        Test::{HasAny, Is, Masked},
        Verdict::{Allow, Ask, Fail},
    },
    files::{ABI_SCOPES, ABI_TRUNCATE},
    metadata, processes, shared_memory,
};
use crate::Error;

/// `mseal`, the newest call that was reviewed. Later ones, such as `setxattrat`, appear not to exist.
const NEWEST_CALL: c_long = 462;
const SYS_STATMOUNT: c_long = 457;
const SYS_LISTMOUNT: c_long = 458;

#[rustfmt::skip]
const REFUSED: &[c_long] = &[
    // Other processes.
    SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_process_madvise, SYS_process_mrelease, SYS_kcmp,
    SYS_pidfd_getfd, SYS_perf_event_open, SYS_migrate_pages, SYS_move_pages,
    // Objects that have no path for Landlock to judge, and that would outlive the call.
    SYS_add_key, SYS_keyctl, SYS_request_key, SYS_mq_open, SYS_mq_unlink, SYS_msgget, SYS_msgctl, SYS_msgrcv, SYS_msgsnd,
    SYS_semget, SYS_semctl, SYS_semop, SYS_semtimedop, SYS_shmget, SYS_shmat, SYS_shmctl,
    // A watch reports the names of files in folders that cannot be listed.
    SYS_inotify_add_watch, SYS_fanotify_init, SYS_open_by_handle_at,
    // Ways to a larger part of the kernel. What needs a capability fails anyway.
    SYS_unshare, SYS_setns, SYS_bpf, SYS_userfaultfd, SYS_syslog, SYS_quotactl, SYS_quotactl_fd, SYS_open_tree,
];

/// Their arguments lie in memory, where a filter cannot see them, or their use cannot be measured. Programs fall back.
const ABSENT: &[c_long] =
    &[SYS_io_uring_setup, SYS_clone3, SYS_openat2, SYS_memfd_secret, SYS_STATMOUNT, SYS_LISTMOUNT];

#[rustfmt::skip]
const EXTENDED_ATTRIBUTES: &[c_long] = &[
    SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
    SYS_getxattr, SYS_lgetxattr, SYS_listxattr, SYS_llistxattr,
];

const SET_ID: i32 = (S_ISUID | S_ISGID) as i32;

pub(super) fn program(abi: i32, supervise_listings: bool) -> Result<Vec<sock_filter>, Error> {
    let architecture = match std::env::consts::ARCH {
        "x86_64" => 0xc000_003e,
        "aarch64" => 0xc000_00b7,
        other => return Err(Error::Unavailable(format!("there is no system call filter for {other}"))),
    };
    let mut program = Program::new(architecture, NEWEST_CALL);
    files(&mut program, abi, supervise_listings);
    sockets(&mut program);
    other_processes(&mut program, abi);
    program.always(REFUSED, Fail(EPERM));
    program.always(&[ABSENT, metadata::OBSOLETE].concat(), Fail(ENOSYS));
    Ok(program.allow_the_rest())
}

fn files(program: &mut Program, abi: i32, supervise_listings: bool) {
    let mut open = |call, flags: u32, listings: bool| {
        let set_id = [HasAny(flags, O_CREAT | (O_TMPFILE & !O_DIRECTORY)), HasAny(flags + 1, SET_ID)];
        // How `sem_open` and `shm_open` open their files.
        let shared =
            [Masked { argument: flags, mask: O_ACCMODE | O_DIRECTORY, is: O_RDWR }, HasAny(flags, O_EXCL | O_NOFOLLOW)];
        let truncating =
            [0, O_ACCMODE].map(|mode| [Masked { argument: flags, mask: O_ACCMODE | O_TRUNC, is: mode | O_TRUNC }]);
        let listing = [Masked { argument: flags, mask: O_ACCMODE | O_DIRECTORY | O_PATH, is: O_DIRECTORY }];
        let mut cases = vec![(&set_id[..], Fail(EPERM)), (&shared[..], Ask)];
        cases.extend(truncating.iter().filter(|_| abi < ABI_TRUNCATE).map(|test| (&test[..], Fail(EACCES))));
        cases.extend(listings.then_some((&listing[..], Ask)));
        program.cases(call, &cases, Allow);
    };
    open(SYS_openat, 2, supervise_listings);
    #[cfg(target_arch = "x86_64")]
    {
        open(SYS_open, 1, false);
        for call in [SYS_creat, SYS_mknod] {
            program.cases(call, &[(&[HasAny(1, SET_ID)], Fail(EPERM))], Allow);
        }
    }
    program.cases(SYS_mknodat, &[(&[HasAny(2, SET_ID)], Fail(EPERM))], Allow);
    if abi < ABI_TRUNCATE {
        program.always(&[SYS_truncate], Fail(EACCES));
    }
    program.always(&[metadata::CALLS, shared_memory::CALLS].concat(), Ask);
    program.always(EXTENDED_ATTRIBUTES, Fail(EOPNOTSUPP));
    // Other modes reserve space without growing the file, which the limit on file size misses.
    program.cases(SYS_fallocate, &[(&[Is(1, 0)], Allow)], Fail(EOPNOTSUPP));
    // Many others change a file that is open only for reading, or type on a terminal.
    let harmless =
        [TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIOCLEX, FIONCLEX, TIOCOUTQ].map(|code| [Is(1, code as i32)]);
    program.cases(SYS_ioctl, &harmless.each_ref().map(|test| (&test[..], Allow)), Fail(ENOTTY));
}

fn sockets(program: &mut Program) {
    program.always(&[SYS_socket, SYS_connect, SYS_listen], Ask);
    // One of a pair of datagram sockets can still send to any address.
    let pair = |kind| [Is(0, AF_UNIX), Masked { argument: 1, mask: 0xf, is: kind }];
    program.cases(SYS_socketpair, &[(&pair(SOCK_STREAM), Allow), (&pair(SOCK_SEQPACKET), Allow)], Fail(EACCES));
    // TCP Fast Open connects without `connect`.
    for (call, flags) in [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)] {
        program.cases(call, &[(&[HasAny(flags, MSG_FASTOPEN)], Fail(EOPNOTSUPP))], Allow);
    }
    // A source route sends packets by way of a host that was not granted.
    let routes = [(SOL_IP, IP_OPTIONS), (SOL_IPV6, IPV6_RTHDR), (SOL_IPV6, IPV6_2292PKTOPTIONS)];
    let routes = routes.map(|(level, option)| [Is(1, level), Is(2, option)]);
    program.cases(SYS_setsockopt, &routes.each_ref().map(|tests| (&tests[..], Fail(EPERM))), Allow);
}

fn other_processes(program: &mut Program, abi: i32) {
    const F_SETOWN_EX: i32 = 15;
    const NAMESPACES: i32 =
        CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
    program.cases(SYS_clone, &[(&[HasAny(0, NAMESPACES)], Fail(EPERM))], Allow);
    // It would hide the process from the supervisor. No core is dumped in any case.
    program.cases(SYS_prctl, &[(&[Is(0, PR_SET_DUMPABLE)], Fail(0))], Allow);
    for call in processes::TUNING {
        program.cases(*call, &[(&[Is(0, 0)], Allow)], Ask);
    }
    program.always(&[SYS_setpriority, SYS_ioprio_set, SYS_setsid, SYS_setpgid], Ask);

    // A lease stalls whoever opens the file next, and a descriptor's owner is sent signals.
    let mut commands = vec![[Is(1, F_SETLEASE)]];
    if abi < ABI_SCOPES {
        commands.extend([[Is(1, F_SETOWN)], [Is(1, F_SETOWN_EX)]]);
        program.always(processes::SIGNALLING, Ask);
        program.always(&[SYS_pidfd_send_signal], Fail(ENOSYS));
    }
    program.cases(SYS_fcntl, &commands.iter().map(|test| (&test[..], Fail(EPERM))).collect::<Vec<_>>(), Allow);
}
