use super::*;

/// The profile's lines, with each parameter's value written in its place.
fn rules(access: &Access, proxy_port: Option<u16>) -> Vec<String> {
    let arguments: Vec<_> = arguments(access, proxy_port).into_iter().map(|a| a.into_string().unwrap()).collect();
    let [parameters @ .., flag, profile, end] = &arguments[..] else { panic!("{arguments:?}") };
    assert_eq!([flag, end], ["-p", "--"]);
    assert_eq!(profile.matches('(').count(), profile.matches(')').count());
    let fill = |profile: String, parameter: &String| {
        let (name, value) = parameter.strip_prefix("-D").unwrap().split_once('=').unwrap();
        profile.replace(&format!("(param \"{name}\")"), value)
    };
    parameters.iter().fold(profile.clone(), fill).lines().map(str::to_owned).collect()
}

#[test]
fn the_closed_folder_is_denied_after_the_grants_and_before_the_exemptions() {
    let access = Access {
        read: vec!["/w".into()],
        write: vec!["/w/out".into()],
        never: vec!["/w/state".into()],
        exempt: vec!["/w/state/release".into()],
        scratch: "/w/scratch".into(),
    };
    let rules = rules(&access, None);
    assert_eq!(rules[..2], ["(version 1)", "(deny default)"]);
    assert_eq!(
        rules.iter().filter(|rule| rule.contains("subpath /w")).collect::<Vec<_>>(),
        [
            "(allow file-read* file-map-executable (subpath /w))",
            "(allow file-read* file-map-executable file-write* (subpath /w/out))",
            "(deny file-read-data file-read-xattr file-write* (subpath /w/state))",
            "(allow file-read-data file-read* file-map-executable (subpath /w/state/release))",
            "(allow file-read-data file-read* file-map-executable file-write* (subpath /w/scratch))",
            "(allow network-bind network-outbound (subpath /w/scratch))",
        ]
    );
}

#[test]
fn the_proxy_is_the_only_remote_address() {
    let remote =
        |port| rules(&Access::default(), port).into_iter().filter(|r| r.contains("remote")).collect::<Vec<_>>();
    assert_eq!(remote(None), [""; 0]);
    assert_eq!(remote(Some(4000)), ["(allow network-outbound (remote tcp \"localhost:4000\"))"]);
}

#[test]
fn a_path_cannot_add_to_the_profile() {
    let access = Access { read: vec!["/x\")) (allow default) ((\"".into()], ..Access::default() };
    let arguments = arguments(&access, None);
    assert!(!arguments[arguments.len() - 2].to_string_lossy().contains("allow default"));
}

#[test]
fn the_probe_refuses_a_sandbox_that_confines_nothing_or_runs_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let fake = folder.path().join("sandbox-exec");
    let script = "#!/bin/sh\nwhile [ \"$1\" != -- ]; do shift; done; shift; exec \"$@\"\n";
    let write =
        Command::new("sh").args(["-c", "printf %s \"$1\" > \"$0\"; chmod +x \"$0\""]).arg(&fake).arg(script).status();
    assert!(write.unwrap().success());
    let escapes = "a probe got out: it read a file, wrote a file, opened a connection, signalled a process";
    assert_eq!(probe(&fake), Err(Error::Unavailable(escapes.into())));
    assert!(probe("false".as_ref()).is_err() && probe(&folder.path().join("missing")).is_err());
}
