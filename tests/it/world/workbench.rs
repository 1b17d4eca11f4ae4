//! The clone in which people commit.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::edit::{Edits, Placeholders};
use super::forge::Branch;
use super::process::{output, try_output};

pub struct Workbench {
    dir: PathBuf,
    placeholders: Placeholders,
    /// Numbers the messages, so that equal edits in the same second are different commits.
    commits: AtomicUsize,
    pushes: Mutex<Vec<(Branch, String)>>,
}

impl Workbench {
    pub fn new(dir: &Path, placeholders: Placeholders) -> Self {
        fs::create_dir(dir).unwrap();
        git(dir, &["init"]);
        Self { dir: dir.into(), placeholders, commits: 1.into(), pushes: Mutex::default() }
    }

    pub fn commit(&self, user: &str, parent: Option<&str>, edits: impl Edits) -> String {
        let number = self.commits.fetch_add(1, Ordering::Relaxed);
        match parent {
            Some(parent) => git(&self.dir, &["switch", "--detach", parent]),
            None => git(&self.dir, &["switch", "--orphan", &format!("first-{number}")]),
        };
        edits.into_iter().for_each(|edit| edit.apply(&self.dir, &self.placeholders));
        git(&self.dir, &["add", "--all", "--force"]);
        let author = format!("{user} <{user}@example.test>");
        let message = format!("Change {number}");
        git(&self.dir, &["commit", "--allow-empty", "--author", &author, "-m", &message]);
        git(&self.dir, &["rev-parse", "HEAD"])
    }

    /// Always yields new commits. In a conflict, `head`'s side wins.
    pub fn rebase(&self, head: &str, onto: &str) -> String {
        let number = self.commits.fetch_add(1, Ordering::Relaxed);
        let committer = format!("committer.name=Rebase {number}");
        git(&self.dir, &["-c", &committer, "rebase", "--force-rebase", "-Xtheirs", onto, head]);
        git(&self.dir, &["rev-parse", "HEAD"])
    }

    pub fn fetch(&self, remote: &str, branch: &str) -> String {
        git(&self.dir, &["fetch", remote, &format!("refs/heads/{branch}")]);
        git(&self.dir, &["rev-parse", "FETCH_HEAD"])
    }

    pub fn finds(&self, remote: &str, branch: &str) -> bool {
        !git(&self.dir, &["ls-remote", remote, &format!("refs/heads/{branch}")]).is_empty()
    }

    pub fn parents(&self, commit: &str) -> Vec<String> {
        git(&self.dir, &["rev-parse", &format!("{commit}^@")]).lines().map(Into::into).collect()
    }

    pub fn push(&self, remote: &str, branch: &Branch, commit: &str) {
        git(&self.dir, &["push", remote, &format!("+{commit}:refs/heads/{}", branch.name)]);
        self.pushes.lock().unwrap().push((branch.clone(), commit.into()));
    }

    pub fn tag(&self, remote: &str, name: &str, commit: &str) {
        git(&self.dir, &["push", remote, &format!("{commit}:refs/tags/{name}")]);
    }

    pub fn last_pushed(&self, branch: &Branch) -> Option<String> {
        let pushes = self.pushes.lock().unwrap();
        pushes.iter().rfind(|(to, _)| to == branch).map(|(_, commit)| commit.clone())
    }

    /// Every commit that was ever pushed as the head of a branch.
    pub fn heads(&self) -> BTreeSet<String> {
        self.pushes.lock().unwrap().iter().map(|(_, commit)| commit.clone()).collect()
    }
}

/// Git without the configuration of whoever runs the tests.
pub fn git_command(dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(dir).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_TERMINAL_PROMPT", "0");
    git.args(["-c", "user.name=Forge", "-c", "user.email=forge@example.test"]);
    git.args(["-c", "maintenance.auto=false", "-c", "init.templateDir="]);
    git
}

pub fn git(dir: &Path, args: &[&str]) -> String {
    output(git_command(dir).args(args))
}

pub fn try_git(dir: &Path, args: &[&str]) -> Result<String, String> {
    try_output(git_command(dir).args(args))
}
