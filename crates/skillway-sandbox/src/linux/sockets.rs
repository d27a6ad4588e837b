//! Sockets. A command gets TCP sockets that connect only where the gate admits, and Unix stream sockets within its
//! scratch folder.
//!
//! The supervisor creates each socket and keeps a copy until it is connected or listening. That lets it make those calls
//! itself without `pidfd_getfd`, which containers refuse.

use std::{
    collections::VecDeque,
    ffi::OsStr,
    net::{IpAddr, SocketAddr},
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use rustix::{
    io::{Errno, retry_on_intr},
    net::{self, AddressFamily, SocketAddrAny, SocketAddrUnix, SocketFlags, SocketType},
};

use super::question::{Answer, Question, errno, link_to};
use crate::supervisor::gate::Gate;

/// The supervisor is not told when a socket is closed unused, so it forgets the oldest.
const MOST_UNUSED: usize = 128;
const MOST_WAITING: usize = 128;

pub(super) struct Sockets {
    gate: Option<Arc<Gate>>,
    scratch: PathBuf,
    unused: VecDeque<Unused>,
    /// Each thread that waits for a connection holds a reference.
    waiting: Arc<()>,
}

struct Unused {
    socket: OwnedFd,
    family: AddressFamily,
    inode: u64,
}

impl Sockets {
    pub fn new(gate: Option<Arc<Gate>>, scratch: PathBuf) -> Self {
        Self { gate, scratch, unused: VecDeque::new(), waiting: Arc::default() }
    }

    pub fn create(&mut self, question: &Question) -> Result<Answer, Errno> {
        let flags =
            SocketFlags::from_bits_retain((question.int(1) & (libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)) as u32);
        let kind = question.int(1) & !(flags.bits() as i32);
        let family = match (question.int(0), kind, question.int(2)) {
            (libc::AF_UNIX, libc::SOCK_STREAM, 0) => AddressFamily::UNIX,
            (family @ (libc::AF_INET | libc::AF_INET6), libc::SOCK_STREAM, 0 | libc::IPPROTO_TCP)
                if self.gate.is_some() =>
            {
                AddressFamily::from_raw(family as u16)
            }
            _ => return Err(Errno::ACCESS),
        };
        let socket = net::socket_with(family, SocketType::STREAM, flags, None)?;
        let file = socket.try_clone().map_err(errno)?;
        if self.unused.len() == MOST_UNUSED {
            self.unused.pop_front();
        }
        self.unused.push_back(Unused { inode: rustix::fs::fstat(&socket)?.st_ino, socket, family });
        Ok(Answer::Descriptor { file, close_on_exec: flags.contains(SocketFlags::CLOEXEC) })
    }

    pub fn connect(&mut self, question: &Question) -> Result<Answer, Errno> {
        let index = self.find(question)?.ok_or(Errno::ISCONN)?;
        let raw = question.bytes(1, (question.int(2) as usize).min(size_of::<libc::sockaddr_un>()))?;
        let (address, pinned): (SocketAddrAny, _) = if self.unused[index].family == AddressFamily::UNIX {
            let name =
                raw.get(2..).and_then(|path| path.split(|byte| *byte == 0).next()).filter(|name| !name.is_empty());
            let file =
                question.locate(libc::AT_FDCWD, Path::new(OsStr::from_bytes(name.ok_or(Errno::ACCESS)?)), true)?;
            if !file.path.starts_with(&self.scratch) {
                return Err(Errno::ACCESS);
            }
            (SocketAddrUnix::new(link_to(&file.handle))?.into(), Some(file))
        } else {
            let admitted = |address: &SocketAddr| self.gate.as_ref().is_some_and(|gate| gate.admits(*address));
            (internet_address(&raw).filter(admitted).ok_or(Errno::ACCESS)?.into(), None)
        };
        if Arc::strong_count(&self.waiting) > MOST_WAITING {
            return Err(Errno::AGAIN);
        }
        let socket = self.unused.remove(index).ok_or(Errno::BADF)?.socket;
        let (question, waiting) = (question.clone(), self.waiting.clone());
        // Even a non-blocking socket gets a thread: the command could make it blocking and stall the supervisor.
        let connect = move || {
            let result = retry_on_intr(|| net::connect(&socket, &address));
            drop((socket, pinned, waiting));
            question.reply(result.map(|()| Answer::Done));
        };
        thread::Builder::new().spawn(connect).map(|_| Answer::Later).map_err(errno)
    }

    /// Only a socket with a file name may listen, and Landlock lets those be made only in the scratch folder.
    pub fn listen(&mut self, question: &Question) -> Result<Answer, Errno> {
        let index = self.find(question)?.ok_or(Errno::ACCESS)?;
        let socket = &self.unused[index].socket;
        if !SocketAddrUnix::try_from(net::getsockname(socket)?).is_ok_and(|name| name.path().is_some()) {
            return Err(Errno::ACCESS);
        }
        net::listen(socket, question.int(1))?;
        self.unused.remove(index);
        Ok(Answer::Done)
    }

    fn find(&self, question: &Question) -> Result<Option<usize>, Errno> {
        let inode = rustix::fs::stat(question.descriptor(question.int(0))).map_err(|_| Errno::BADF)?.st_ino;
        Ok(self.unused.iter().position(|unused| unused.inode == inode))
    }
}

fn internet_address(raw: &[u8]) -> Option<SocketAddr> {
    let address = match i32::from(u16::from_ne_bytes(*raw.first_chunk()?)) {
        libc::AF_INET => IpAddr::from(*raw.get(4..)?.first_chunk::<4>()?),
        libc::AF_INET6 => IpAddr::from(*raw.get(8..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(address, u16::from_be_bytes([raw[2], raw[3]]))).filter(|address| address.port() != 0)
}
