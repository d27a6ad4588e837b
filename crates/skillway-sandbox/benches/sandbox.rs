//! The time to start `/bin/true` and wait for it, with and without a sandbox: `cargo bench -p skillway-sandbox`.
//!
//! The contenders take turns, so that they share whatever else the machine is doing. `bwrap` must be on `PATH`.

use std::{
    env,
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};

use skillway_sandbox::{Ending, Job, Policy, run};
use tokio::process::Command;

const ROUNDS: usize = 500;
const NAMES: [&str; 5] =
    ["no sandbox", "Skillway", "Skillway, with a granted host", "Skillway, a process's first call", "bubblewrap"];

async fn skillway(folder: &Path, hosts: &[&str]) -> Duration {
    let network = hosts.iter().map(|host| host.parse().unwrap()).collect();
    let policy =
        Policy { read: vec![folder.into()], never: vec![folder.with_extension("state")], network, ..Policy::default() };
    let start = Instant::now();
    assert_eq!(run(Job::new("/bin/true", folder), &policy).await.unwrap().ending, Ending::Exited(0));
    start.elapsed()
}

async fn command(words: &[&str]) -> (Duration, String) {
    let start = Instant::now();
    let output = Command::new(words[0]).args(&words[1..]).stdin(Stdio::piped()).output().await.expect(words[0]);
    let elapsed = start.elapsed();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    (elapsed, String::from_utf8_lossy(&output.stdout).into_owned())
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if let [_, flag, folder] = &env::args().collect::<Vec<_>>()[..]
        && flag == "--first-call"
    {
        return print!("{}", skillway(folder.as_ref(), &[]).await.as_nanos());
    }
    let folder = tempfile::tempdir().unwrap();
    let (skill, this) = (folder.path().to_str().unwrap(), env::current_exe().unwrap());
    let bwrap = skillway_sandbox::find_program("bwrap").expect("bubblewrap is not installed");
    // The same view: system files and the skill to read, a scratch folder, no network and no other processes.
    let mut bubblewrap = vec![bwrap.to_str().unwrap()];
    bubblewrap.extend(
        "--ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64".split(' '),
    );
    bubblewrap.extend("--proc /proc --dev /dev --tmpfs /tmp --unshare-all --die-with-parent --new-session".split(' '));
    bubblewrap.extend(["--ro-bind", skill, skill, "/bin/true"]);

    let mut times = NAMES.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (contender, times) in times.iter_mut().enumerate() {
            // Lets the kernel finish clearing up after the last one.
            std::thread::sleep(Duration::from_millis(5));
            times.push(match contender {
                0 => command(&["/bin/true"]).await.0,
                1 => skillway(folder.path(), &[]).await,
                2 => skillway(folder.path(), &["example.com"]).await,
                3 => Duration::from_nanos(
                    command(&[this.to_str().unwrap(), "--first-call", skill]).await.1.parse().unwrap(),
                ),
                _ => command(&bubblewrap).await.0,
            });
        }
    }
    println!("| Start and wait for `/bin/true` | Minimum, ms | Median, ms |\n|---|---|---|");
    for (name, mut times) in NAMES.into_iter().zip(times) {
        times.sort();
        let [minimum, median] = [times[0], times[ROUNDS / 2]].map(|time| time.as_secs_f64() * 1000.0);
        println!("| {name} | {minimum:.2} | {median:.2} |");
    }
}
