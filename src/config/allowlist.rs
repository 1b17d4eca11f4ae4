//! The repositories that Mangrove serves.

use std::str::FromStr;

use regex::{Regex, RegexBuilder};

use crate::model::{Host, Repo};

#[derive(Debug, Clone, Default)]
pub struct Allowlist {
    allowed: Vec<Regex>,
    denied: Vec<Regex>,
    /// The rules that allow, as they were written.
    written: Vec<String>,
}

impl Allowlist {
    pub fn allows(&self, repo: &Repo) -> bool {
        let names = repo.names();
        let any =
            |rules: &[Regex]| rules.iter().any(|rule| names.iter().any(|name| rule.is_match(name)));
        any(&self.allowed) && !any(&self.denied)
    }

    /// The paths on `host` that are named in full.
    pub fn paths_on(&self, host: &Host) -> Vec<&str> {
        let exact = self.written.iter().filter(|rule| !rule.contains('*'));
        let on_host = exact.filter_map(|rule| rule.split_once('/')).filter(|it| names(it.0, host));
        on_host.map(|(_, path)| path).collect()
    }

    /// Whether a rule with a `*` could match on `host`.
    pub fn has_pattern_on(&self, host: &Host) -> bool {
        let mut starts = self.written.iter().filter_map(|rule| Some(rule.split_once('*')?.0));
        starts.any(|start| match start.split_once('/') {
            Some((name, _)) => names(name, host),
            None => host.as_str().starts_with(&start.to_lowercase()),
        })
    }
}

fn names(name: &str, host: &Host) -> bool {
    name.eq_ignore_ascii_case(host.as_str()) || name.eq_ignore_ascii_case(host.without_port())
}

impl FromStr for Allowlist {
    type Err = String;

    /// Rules are separated by commas. `*` matches anything, slashes too, and `!` excludes.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut list = Self::default();
        for rule in text.split(',').map(str::trim).filter(|rule| !rule.is_empty()) {
            let (side, rule) = match rule.strip_prefix('!') {
                Some(rule) => (&mut list.denied, rule),
                None => {
                    list.written.push(rule.into());
                    (&mut list.allowed, rule)
                }
            };
            if rule.contains("://") || (!rule.contains('*') && rule.split('/').count() < 3) {
                return Err(format!(
                    "`{rule}` matches no repository; write `host/owner/name` or `host/owner/*`"
                ));
            }
            let pattern = rule.split('*').map(regex::escape).collect::<Vec<_>>().join(".*");
            let pattern = RegexBuilder::new(&format!("^{pattern}$")).case_insensitive(true).build();
            side.push(pattern.map_err(|error| error.to_string())?);
        }
        if list.allowed.is_empty() {
            return Err("it allows nothing; write `host/owner/name` or `host/owner/*`".into());
        }
        Ok(list)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_needs_a_rule_and_no_exclusion() {
        for (rules, host, path, allowed) in [
            ("git.example/acme/*", "git.example", "Acme/group/infra", true),
            ("git.example/acme/*", "git.example:8443", "acme/infra", true),
            ("git.example:1/*", "git.example:2", "acme/infra", false),
            ("git.example/acme/*", "git.example", "acme-evil/infra", false),
            ("git.example/acme/*-infra", "git.example", "other/net-infra", false),
            ("git.example/acme/infra", "git-example", "acme/infra", false),
            ("*, !git.example/acme/secret", "git.example:8443", "acme/secret", false),
        ] {
            let repo = Repo { host: host.parse().unwrap(), id: 1, path: path.into() };
            assert_eq!(
                rules.parse::<Allowlist>().unwrap().allows(&repo),
                allowed,
                "{rules} on {repo}"
            );
        }
    }

    #[test]
    fn a_host_is_searched_only_as_far_as_its_rules_need() {
        let host = "git.example:8443".parse().unwrap();
        for (rules, paths, has_pattern) in [
            ("Git.example/a/b, git.example:8443/a/b/c, other/d/e", &["a/b", "a/b/c"][..], false),
            ("git.example:1/*, other*, !git.example/*, !git.example/a/b", &[], false),
            ("git.example/acme/*", &[], true),
            ("*/acme/infra", &[], true),
        ] {
            let list: Allowlist = rules.parse().unwrap();
            assert_eq!(list.paths_on(&host), paths, "{rules}");
            assert_eq!(list.has_pattern_on(&host), has_pattern, "{rules}");
        }
    }

    #[test]
    fn rules_that_could_match_nothing_are_refused() {
        for rules in ["", "https://git.example/*", "acme/infra", "!git.example/*"] {
            assert!(rules.parse::<Allowlist>().is_err(), "{rules}");
        }
    }
}
