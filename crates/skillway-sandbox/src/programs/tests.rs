use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

struct Home(PathBuf, #[expect(dead_code, reason = "removes the folder")] tempfile::TempDir);

impl Home {
    /// Each file is written as `PATH=CONTENT` or `PATH`, and is executable.
    fn with(files: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        for file in files {
            let (path, content) = file.split_once('=').unwrap_or((file, ""));
            let path = home.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, content).unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
        Self(home, folder)
    }

    fn tools(&self, first_on_path: &str) -> Tools {
        Tools::discover(&|name| match name {
            "HOME" => Some(self.0.display().to_string()),
            "PATH" => Some(format!(".:{}", self.0.join(first_on_path).display())),
            _ => None,
        })
    }

    /// Where the sandbox's `PATH` finds `name`, and what becomes readable in the home folder.
    fn resolve(&self, first_on_path: &str, name: &str) -> (String, Vec<String>) {
        let tools = self.tools(first_on_path);
        assert_eq!(find_in(&tools.search, name), find_in(&tools.path, name));
        let inside = |path: &PathBuf| Some(path.strip_prefix(&self.0).ok()?.display().to_string());
        let found = find_in(&tools.path, name).as_ref().and_then(inside).unwrap_or("system".into());
        (found, tools.readable.iter().filter_map(inside).collect())
    }
}

#[test]
fn a_pyenv_shim_leads_to_the_global_version() {
    let home = Home::with(&[
        ".pyenv/shims/python3",
        ".pyenv/version=3.12\n",
        ".pyenv/versions/3.12.9/bin/python3",
        ".pyenv/versions/3.12.10/bin/python3",
        ".pyenv/versions/3.12.10/lib/python3.12/os.py",
    ]);
    let version = ".pyenv/versions/3.12.10";
    let readable = ["bin", "bin/python3", "lib"].map(|part| format!("{version}/{part}"));
    assert_eq!(home.resolve(".pyenv/shims", "python3"), (format!("{version}/bin/python3"), readable.into()));
}

#[test]
fn a_shim_that_leads_nowhere_is_never_run() {
    let home = Home::with(&[".pyenv/shims/python3", ".pyenv/version=system\n"]);
    assert_eq!(home.resolve(".pyenv/shims", "python3"), ("system".into(), vec![]));
}

#[test]
fn asdf_and_mise_shims_lead_to_the_global_version() {
    let home = Home::with(&[".tool-versions=ruby 3\nnodejs 22.1.0 # new\n", ".asdf/installs/nodejs/22.1.0/bin/node"]);
    assert_eq!(home.resolve(".asdf/shims", "node").0, ".asdf/installs/nodejs/22.1.0/bin/node");
    let home = Home::with(&[".config/mise/config.toml=[tools]\nnode = \"22\"\n", "mise/installs/node/22.1.0/bin/node"]);
    assert_eq!(home.resolve("mise/shims", "node").0, "mise/installs/node/22.1.0/bin/node");
}

#[test]
fn nvm_opens_only_its_installations_code() {
    let home =
        Home::with(&[".nvm/v22/bin/node", ".nvm/v22/include/node/node.h", ".nvm/v22/lib/x", ".nvm/v22/etc/npmrc"]);
    assert_eq!(home.resolve(".nvm/v22/bin", "node").1, [".nvm/v22/bin", ".nvm/v22/bin/node", ".nvm/v22/lib"]);
}

#[test]
fn a_virtual_environment_opens_its_base_but_not_the_project_around_it() {
    let home =
        Home::with(&["uv/bin/python3.13", "uv/lib/python3.13/os.py", "app/pyvenv.cfg", "app/bin/pip", "app/.env"]);
    symlink(home.0.join("uv/bin/python3.13"), home.0.join("app/bin/python3")).unwrap();
    assert_eq!(
        home.resolve("app/bin", "python3").1,
        ["app/bin", "app/pyvenv.cfg", "uv/bin", "uv/bin/python3.13", "uv/lib"]
    );
}

#[test]
fn a_lone_program_in_the_home_folder_opens_only_itself() {
    let home = Home::with(&["bin/node", "bin/private-script", "lib/notes"]);
    assert_eq!(home.resolve("bin", "node"), ("bin/node".into(), vec!["bin/node".into()]));
    assert!(home.tools("bin").search.iter().all(|folder| folder.is_absolute()));
}
