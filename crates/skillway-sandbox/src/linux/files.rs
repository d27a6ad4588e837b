//! The Landlock rules: which files a command can open.

use std::{
    collections::HashMap,
    fmt::Display,
    fs,
    os::{fd::OwnedFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};

use super::question::{Answer, Question, link_to};
use crate::{Error, access::Access, programs::SYSTEM_PREFIXES};

/// The first versions that govern `truncate`, TCP, and signals.
pub(super) const ABI_TRUNCATE: i32 = 3;
const ABI_NETWORK: i32 = 4;
pub(super) const ABI_SCOPES: i32 = 6;

/// Not all of a prefix: `/usr/local/etc` holds settings, and `/usr/src` is where containers keep their application.
const PREFIX_PARTS: [&str; 9] = ["bin", "sbin", "lib", "lib64", "libexec", "share", "include", "opt", "Cellar"];

/// Named one by one, because root owns `/etc/shadow` and every private key beside them.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/bin", "/sbin", "/lib", "/lib64", "/nix/store",
    "/etc/ld.so.cache", "/etc/localtime", "/etc/timezone", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf",
    "/etc/hosts", "/etc/services", "/etc/protocols", "/etc/mime.types", "/etc/locale.alias", "/etc/fonts",
    "/etc/os-release", "/etc/lsb-release", "/etc/debian_version", "/etc/redhat-release", "/etc/alpine-release",
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/crypto-policies",
    "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/openssl.cnf", "/var/cache/fontconfig",
    "/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime", "/sys/devices/system/cpu",
    "/dev/random", "/dev/urandom",
];
const SINKS: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

/// The kernel's Landlock version, or `SKILLWAY_LANDLOCK_ABI` if lower, which exercises what older kernels rely on.
pub(crate) fn landlock_abi() -> Result<i32, Error> {
    // SAFETY: with this flag and no attributes, the call only returns a number.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) } as i32;
    let cap = std::env::var("SKILLWAY_LANDLOCK_ABI").ok().and_then(|cap| cap.parse().ok());
    Some(abi.min(cap.unwrap_or(abi))).filter(|abi| *abi >= 1).ok_or_else(|| {
        Error::Unavailable(
            "Landlock is missing or turned off; it needs Linux 5.14 or later with `landlock` among its security \
             modules, and in a container a seccomp profile that allows it"
                .into(),
        )
    })
}

pub(super) struct Rules {
    pub ruleset: OwnedFd,
    /// Readable folders that contain a closed one. Landlock's leave to list a folder extends to all below it, so the
    /// supervisor opens these.
    pub listable: Vec<PathBuf>,
}

struct Builder<'a> {
    ruleset: RulesetCreated,
    abi: ABI,
    guarded: HashMap<(u64, u64), Guarded<'a>>,
    listable: Vec<PathBuf>,
}

#[derive(Clone, Copy)]
enum Guarded<'a> {
    Closed,
    Around(&'a Path),
}

impl Rules {
    pub fn new(access: &Access, abi: i32) -> Result<Self, Error> {
        let unavailable = |error: landlock::RulesetError| Error::Unavailable(format!("Landlock failed: {error}"));
        let version = ABI::from(abi.min(ABI_SCOPES));
        let mut builder = Builder {
            ruleset: empty_ruleset(abi, version).map_err(unavailable)?,
            abi: version,
            guarded: guarded(&access.never),
            listable: Vec::new(),
        };
        let read = AccessFs::from_read(version);
        let write = AccessFs::from_all(version) & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev);

        let prefixes = SYSTEM_PREFIXES.iter().map(Path::new).filter(|prefix| prefix.exists());
        let prefixed = prefixes.flat_map(|prefix| PREFIX_PARTS.map(|part| prefix.join(part)));
        for path in prefixed.chain(SYSTEM.iter().map(PathBuf::from)) {
            builder.allow_system(&path, read)?;
        }
        for path in SINKS {
            builder.allow_system(Path::new(path), read | AccessFs::WriteFile)?;
        }
        for path in access.read.iter().chain(&access.exempt) {
            builder.allow(path, read)?;
        }
        for path in &access.write {
            builder.allow(path, write & !AccessFs::MakeSock)?;
        }
        builder.allow(&access.scratch, write)?;
        let ruleset =
            Option::from(builder.ruleset).ok_or_else(|| Error::Unavailable("Landlock is not in force".into()))?;
        Ok(Self { ruleset, listable: builder.listable })
    }
}

fn empty_ruleset(abi: i32, version: ABI) -> Result<RulesetCreated, landlock::RulesetError> {
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(version))?;
    if abi >= ABI_NETWORK {
        ruleset = ruleset.handle_access(AccessNet::from_all(version))?;
    }
    if abi >= ABI_SCOPES {
        ruleset = ruleset.scope(Scope::from_all(version))?;
    }
    ruleset.create()
}

impl Builder<'_> {
    /// Follows links, which only the administrator can have made, and skips what this machine lacks.
    fn allow_system(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> Result<(), Error> {
        match rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
            Ok(file) => self.add(path, file, rights),
            Err(_) => Ok(()),
        }
    }

    /// The path had no links when it was checked. One that has appeared since is another command's doing.
    fn allow(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> Result<(), Error> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        match rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Ok(file) => self.add(path, file, rights),
            Err(rustix::io::Errno::NOENT) => Ok(()),
            Err(error) => Err(refusal(path, error)),
        }
    }

    fn add(&mut self, path: &Path, file: OwnedFd, mut rights: BitFlags<AccessFs>) -> Result<(), Error> {
        let status = rustix::fs::fstat(&file).map_err(|error| refusal(path, error))?;
        match self.guarded.get(&(status.st_dev, status.st_ino)).copied() {
            Some(Guarded::Closed) => return Ok(()),
            Some(Guarded::Around(real)) => return self.allow_entries(real),
            None if !FileType::from_raw_mode(status.st_mode).is_dir() => rights &= AccessFs::from_file(self.abi),
            None => {}
        }
        (&mut self.ruleset).add_rule(PathBeneath::new(file, rights)).map(drop).map_err(|error| refusal(path, error))
    }

    /// Landlock cannot take a folder out of a rule, so a folder around a closed one is made readable entry by entry.
    fn allow_entries(&mut self, folder: &Path) -> Result<(), Error> {
        self.listable.push(folder.to_owned());
        for entry in fs::read_dir(folder).map_err(|error| refusal(folder, error))?.flatten() {
            if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                self.allow(&entry.path(), AccessFs::from_read(self.abi))?;
            }
        }
        Ok(())
    }
}

/// The closed paths and the folders around them, by device and inode, since a link or a mount can give them other names.
fn guarded(never: &[PathBuf]) -> HashMap<(u64, u64), Guarded<'_>> {
    let around = never.iter().flat_map(|path| path.ancestors().skip(1)).map(|path| (path, Guarded::Around(path)));
    let closed = never.iter().map(|path| (path.as_path(), Guarded::Closed));
    let identity = |path| fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()));
    around.chain(closed).filter_map(|(path, guard)| Some((identity(path)?, guard))).collect()
}

fn refusal(path: &Path, error: impl Display) -> Error {
    Error::Unenforceable { path: path.to_owned(), reason: error.to_string() }
}

/// Opens the folder that an `openat` asks for, if it is one of `listable`. Landlock still judges what is opened in it.
pub(super) fn open_listing(question: &Question, listable: &[PathBuf]) -> Option<Answer> {
    let flags = question.int(2);
    let folder = question.locate(question.int(0), &question.path(1).ok()?, flags & libc::O_NOFOLLOW == 0).ok()?;
    listable.contains(&folder.path).then_some(())?;
    let open = rustix::fs::open(link_to(&folder.handle), OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    Some(Answer::Descriptor { file: open, close_on_exec: flags & libc::O_CLOEXEC != 0 })
}
