//! What an Atlantis that ran here has left, and that no run should read.

use std::fs;
use std::path::{Path, PathBuf};

/// Its checkouts hold plans in clear and the forge token, as `--write-git-creds` left that too.
pub fn find(data_dir: &Path, home: Option<&Path>, secrets: &[String]) -> Vec<PathBuf> {
    let dirs = [data_dir.to_owned()].into_iter().chain(home.map(|home| home.join(".atlantis")));
    let was_its =
        |dir: &PathBuf| ["atlantis.db", "plugin-cache"].iter().any(|it| dir.join(it).exists());
    let files =
        dirs.filter(was_its).flat_map(|dir| ["atlantis.db", "repos"].map(|it| dir.join(it)));
    let holds_a_secret = |path: &PathBuf| {
        let text = fs::read_to_string(path).unwrap_or_default();
        secrets.iter().any(|secret| !secret.is_empty() && text.contains(&format!(":{secret}@")))
    };
    let logins = home.map(|home| home.join(".git-credentials")).filter(holds_a_secret);
    let mut found = Vec::from_iter(files.filter(|path| path.exists()).chain(logins));
    found.sort();
    found.dedup();
    found
}

/// `None` when there are none.
pub fn describe(found: &[PathBuf]) -> Option<String> {
    let list = found.iter().map(|path| path.display().to_string());
    let list = list.reduce(|all, next| format!("{all}, {next}"))?;
    Some(format!("Atlantis left secrets in {list}, which only the sandbox keeps from runs"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_atlantis_s_own_is_named() {
        let home = tempfile::tempdir().unwrap();
        let (home, secrets) = (home.path(), ["token".to_owned()]);
        let put = |name: &str, text: &str| {
            fs::create_dir_all(home.join(name).parent().unwrap()).unwrap();
            fs::write(home.join(name), text).unwrap();
        };
        put("repos/mine", "");
        put(".git-credentials", "https://me:other@git.test");
        assert_eq!(find(home, Some(home), &secrets), [] as [PathBuf; 0]);

        put(".atlantis/atlantis.db", "");
        put(".atlantis/repos/acme/infra/1/default/default.tfplan", "");
        put(".git-credentials", "https://bot:token@git.test");
        let expected = [".atlantis/atlantis.db", ".atlantis/repos", ".git-credentials"];
        assert_eq!(
            find(&home.join(".atlantis"), Some(home), &secrets),
            expected.map(|it| home.join(it))
        );
    }
}
