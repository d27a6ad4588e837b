//! The macOS sandbox: a Seatbelt profile made from the same policy. It is compiled on every Unix, so that it is tested.

use std::{
    ffi::OsString,
    fs,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{Error, access::Access, programs::SYSTEM_PREFIXES};

pub(crate) const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow file-read-metadata)
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.argmax" "kern.hostname" "kern.maxfilesperproc" "kern.usrstack64" "kern.version" "vm.loadavg"))
(allow ipc-posix-sem)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
"#;

const SYSTEM: [&str; 14] = [
    "/bin",
    "/sbin",
    "/System/Library",
    "/System/Cryptexes",
    "/System/Volumes/Preboot/Cryptexes",
    "/Library/Apple",
    "/Library/Developer/CommandLineTools",
    "/Library/Frameworks",
    "/Applications/Xcode.app",
    "/private/etc/localtime",
    "/private/etc/ssl/cert.pem",
    "/private/etc/ssl/openssl.cnf",
    "/private/var/db/timezone",
    "/private/var/select",
];
const PREFIX_PARTS: [&str; 9] =
    ["bin", "sbin", "lib", "libexec", "share", "opt", "Cellar", "etc/ca-certificates", "etc/openssl@3/openssl.cnf"];

/// The arguments of `sandbox-exec` up to the command. Paths travel as parameters, so none can add to the profile.
pub(crate) fn arguments(access: &Access, proxy_port: Option<u16>) -> Vec<OsString> {
    let mut profile = BASE.to_owned();
    let mut parameters = Vec::new();
    let mut add = |rule: &str, paths: &[PathBuf]| {
        for path in paths {
            let name = format!("P{}", parameters.len());
            profile += &format!("({rule} (subpath (param \"{name}\")))\n");
            let mut parameter = OsString::from(format!("-D{name}="));
            parameter.push(path);
            parameters.push(parameter);
        }
    };
    let prefixed = SYSTEM_PREFIXES.iter().flat_map(|prefix| PREFIX_PARTS.map(|part| Path::new(prefix).join(part)));
    let system: Vec<_> = SYSTEM.iter().map(PathBuf::from).chain(prefixed).collect();
    let scratch = std::slice::from_ref(&access.scratch);
    // The last rule that matches decides.
    add("allow file-read* file-map-executable", &system);
    add("allow file-read* file-map-executable", &access.read);
    add("allow file-read* file-map-executable file-write*", &access.write);
    add("deny file-read-data file-read-xattr file-write*", &access.never);
    add("allow file-read-data file-read* file-map-executable", &access.exempt);
    add("allow file-read-data file-read* file-map-executable file-write*", scratch);
    add("allow network-bind network-outbound", scratch);
    profile += "(allow system-socket (socket-domain AF_UNIX))\n";
    if let Some(port) = proxy_port {
        profile += &format!("(allow network-outbound (remote tcp \"localhost:{port}\"))\n");
        profile += "(allow mach-lookup (global-name \"com.apple.trustd.agent\"))\n";
    }
    parameters.extend(["-p".into(), profile.into(), "--".into()]);
    parameters
}

/// Tries to get out of a sandbox made by `sandbox_exec`, and fails if that works or if nothing runs in it.
pub(crate) fn probe(sandbox_exec: &Path) -> Result<(), Error> {
    const SCRIPT: &str = r#"echo > "$1/inside" && echo ran
        read -r line < "$2/secret" && echo read a file
        echo > "$2/written" && echo wrote a file
        (exec 3<> "/dev/tcp/127.0.0.1/$3") && echo opened a connection
        kill -0 "$4" && echo signalled a process"#;
    let (inside, outside) = (tempfile::tempdir()?, tempfile::tempdir()?);
    fs::write(outside.path().join("secret"), "secret\n")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let access = Access { scratch: inside.path().canonicalize()?, ..Access::default() };
    let output = Command::new(sandbox_exec)
        .args(arguments(&access, None))
        .args(["/bin/bash", "-c", SCRIPT, "probe"])
        .args([inside.path(), outside.path()])
        .args([listener.local_addr()?.port().to_string(), std::process::id().to_string()])
        .stdin(Stdio::null())
        .output()
        .map_err(|error| Error::Unavailable(format!("{} did not start: {error}", sandbox_exec.display())))?;
    match String::from_utf8_lossy(&output.stdout).lines().collect::<Vec<_>>().as_slice() {
        ["ran"] => Ok(()),
        ["ran", escapes @ ..] => Err(Error::Unavailable(format!("a probe got out: it {}", escapes.join(", ")))),
        _ => {
            Err(Error::Unavailable(format!("a probe did not run: {}", String::from_utf8_lossy(&output.stderr).trim())))
        }
    }
}

#[cfg(test)]
mod tests;
