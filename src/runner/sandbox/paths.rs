//! Turns "all but these paths" into grants, since Landlock can only allow.
//!
//! A grant covers all that is below it. So a directory above a hidden path gets none, and each of
//! its other entries gets its own. That *freezes* the directory: a run can use what is in it, but
//! cannot list it, add to it or remove from it.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// The server runs programs and reads settings from these, so not even root's runs may change them.
const SYSTEM: [&str; 9] =
    ["/bin", "/boot", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    All,
}

/// Paths with no link above them.
#[derive(Serialize, Deserialize)]
pub struct Hidden(BTreeSet<PathBuf>);

impl Hidden {
    /// Takes in the links on the way to each path too, so that no run can point them elsewhere.
    pub fn resolve(paths: &[PathBuf]) -> Self {
        let place = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let mut hidden = BTreeSet::new();
        for path in paths {
            hidden.extend(path.canonicalize().ok().or_else(|| place(path)));
            hidden.extend(path.ancestors().filter(|step| step.is_symlink()).filter_map(place));
        }
        // A secret that came through a pipe is gone, and a frozen /proc would lack new processes.
        hidden.retain(|path| !path.starts_with("/proc"));
        Self(hidden)
    }

    pub fn freezes(&self, directory: &Path) -> bool {
        let directory = directory.canonicalize().unwrap_or_else(|_| directory.to_owned());
        self.0.iter().any(|path| path.starts_with(&directory))
    }

    pub fn frozen(&self) -> impl Iterator<Item = &Path> {
        let above: BTreeSet<&Path> = self.0.iter().flat_map(|path| path.ancestors()).collect();
        above.into_iter().filter(|dir| !self.0.iter().any(|path| dir.starts_with(path)))
    }

    pub fn all_else(&self) -> Vec<(PathBuf, Access)> {
        let above: BTreeSet<&Path> = self.0.iter().flat_map(|path| path.ancestors()).collect();
        // A grant goes to the file itself, whichever hard link or bind mount names it.
        let identity = |about: &Metadata| (about.dev(), about.ino());
        let withheld: BTreeSet<_> = above
            .iter()
            .filter_map(|path| Some(identity(&path.symlink_metadata().ok()?)))
            .collect();
        let entries =
            self.frozen().flat_map(|dir| fs::read_dir(dir).into_iter().flatten().flatten());
        let grant = |entry: fs::DirEntry| {
            let (path, about) = (entry.path(), entry.metadata().ok()?);
            let is_withheld =
                above.contains(path.as_path()) || withheld.contains(&identity(&about));
            let is_system = SYSTEM.iter().any(|system| path.starts_with(system));
            let access = if is_system { Access::Read } else { Access::All };
            (!is_withheld && !about.is_symlink()).then_some((path, access))
        };
        entries.filter_map(grant).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn all_is_granted_but_the_hidden_files_by_whatever_name() {
        let temp = tempfile::tempdir().unwrap();
        let top = temp.path().canonicalize().unwrap();
        let at = |path: &str| top.join(path);
        for file in ["mount/..v1/token", "mount/..v1/cloud", "data/store/db", "data/notes", "x/y"] {
            fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            fs::write(at(file), "").unwrap();
        }
        symlink("..v1", at("mount/..data")).unwrap();
        symlink("..data/token", at("mount/token")).unwrap();
        fs::hard_link(at("mount/..v1/token"), at("second-name")).unwrap();
        fs::create_dir_all(at("links/other")).unwrap();
        symlink("../data", at("links/data")).unwrap();

        let paths = ["mount/token", "links/data/store", "data/store/db", "data/not-yet"];
        let hidden = Hidden::resolve(&paths.map(at));
        let grants = hidden.all_else();
        let mut below: Vec<_> =
            grants.iter().filter_map(|(path, _)| path.strip_prefix(&top).ok()?.to_str()).collect();
        below.sort_unstable();
        assert_eq!(below, ["data/notes", "links/other", "mount/..v1/cloud", "x"]);
        assert!(!grants.iter().any(|(path, _)| top.starts_with(path)));
        assert!(grants.contains(&("/usr".into(), Access::Read)));
        let confinement = super::super::Confinement {
            hidden: Hidden::resolve(&[at("data/store")]),
            mirror: at("x"),
            engines: at("x"),
        };
        let explain = |file| {
            confinement.explain(&format!("open\n{}: permission\ndenied", at(file).display()))
        };
        assert_eq!(["data/a.tfstate", "x/a.tfstate"].map(explain), [Some(at("data")), None]);
        assert!(hidden.freezes(&at("links")) && !hidden.freezes(&at("x")));
    }
}
