//! Puts every file under `starters/` into the crate, with its mode, for `new` to write out.

use std::fmt::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=starters");
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with('.') && name != "__pycache__"
    };
    let mut table = String::from("&[\n");
    for entry in
        walkdir::WalkDir::new("starters").follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
    {
        let entry = entry?;
        if entry.file_type().is_file() {
            let (name, is_program) =
                (entry.path().strip_prefix("starters")?, entry.metadata()?.permissions().mode() & 0o100 != 0);
            let bytes = format!(r#"include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/starters/", {name:?}))"#);
            writeln!(table, "Starter {{ name: {name:?}, is_program: {is_program}, bytes: {bytes} }},")?;
        }
    }
    Ok(std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("starters.rs"), table + "]")?)
}
