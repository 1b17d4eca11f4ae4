//! Where a forge is.

use anyhow::{Context, bail, ensure};
use secrecy::SecretString;
use url::Url;

use super::GitAccess;
use crate::model::{Host, Repo};

#[derive(Debug, Clone)]
pub struct Address {
    /// The forge's front page, ending in a slash.
    pub web: Url,
    pub host: Host,
    /// The flag that this came from.
    pub flag: &'static str,
}

impl Address {
    /// Reads a host, a host and port, or a whole URL. Errors do not repeat `text`, which may hold
    /// a password.
    pub fn parse(flag: &'static str, text: &str) -> anyhow::Result<Self> {
        let unusable = || format!("{flag} must look like HOST, HOST:PORT or https://HOST/PATH");
        let text = text.trim();
        let scheme = if text.contains("://") { "" } else { "https://" };
        let web = Url::parse(&format!("{scheme}{text}")).with_context(unusable)?;
        ensure!(
            web.username().is_empty() && web.password().is_none(),
            "{flag} must not hold a user or password; remove them"
        );
        let is_web = matches!(web.scheme(), "http" | "https");
        if !is_web || web.query().is_some() || web.fragment().is_some() {
            bail!(unusable());
        }
        let host = web.authority().parse().with_context(unusable)?;
        Ok(Self { web: under(&web, [""]), host, flag })
    }

    pub fn clone_url(&self, repo: &Repo) -> Url {
        under(&self.web, format!("{}.git", repo.path).split('/'))
    }

    pub fn git_access(&self, repo: &Repo, username: &str, password: SecretString) -> GitAccess {
        let url = self.clone_url(repo);
        GitAccess { base: self.web.clone(), url, username: username.into(), password }
    }
}

/// Appends path segments, escaping each, so that a branch or a login cannot change the route.
pub fn under<'a>(base: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// A repository's route in GitHub's API, and in Gitea's, which copies it.
pub fn repo_route(api: &Url, repo: &Repo, rest: &[&str]) -> Url {
    under(api, ["repos"].into_iter().chain(repo.path.split('/')).chain(rest.iter().copied()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::tests::repo;

    #[test]
    fn hosts_ports_and_urls_are_accepted() {
        for (text, web, host) in [
            ("git.example", "https://git.example/", "git.example"),
            (" Git.Example:8443\n", "https://git.example:8443/", "git.example:8443"),
            ("git.example:443", "https://git.example/", "git.example"),
            ("git.example/lab", "https://git.example/lab/", "git.example"),
            ("http://127.0.0.1:3000/a/b/", "http://127.0.0.1:3000/a/b/", "127.0.0.1:3000"),
            ("http://[::1]:3000", "http://[::1]:3000/", "[::1]:3000"),
        ] {
            let address = Address::parse("--flag", text).unwrap();
            assert_eq!((address.web.as_str(), address.host.as_str()), (web, host));
        }
    }

    #[test]
    fn anything_else_names_the_flag_and_no_password() {
        for text in ["", "ssh://h", "h:port", "h?x", "h#x", "a b", "https://me:hunter2@h"] {
            let message = format!("{:#}", Address::parse("--flag", text).unwrap_err());
            assert!(message.starts_with("--flag must") && !message.contains("hunter2"), "{text}");
        }
    }

    #[test]
    fn routes_keep_the_prefix_and_escape_their_parts() {
        let address = Address::parse("--flag", "git.example/lab").unwrap();
        let access = address.git_access(&repo("git.example", 1, "a/b/c"), "me", "token".into());
        assert_eq!(access.url.as_str(), "https://git.example/lab/a/b/c.git");

        let route = repo_route(&address.web, &repo("git.example", 1, "a/b"), &["x/y#1?%"]);
        assert_eq!(route.as_str(), "https://git.example/lab/repos/a/b/x%2Fy%231%3F%25");
    }
}
