//! What a variable of the server's environment is to Mangrove.

use std::sync::LazyLock;

use clap::{Args, Command};
use regex::Regex;

use super::error::nearest;
use super::secrets::file_flag;
use super::{SETTING_PREFIXES, Settings};

/// Every name that a flag of the server has.
pub(super) static FLAGS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let command = Settings::augment_args(Command::new("server"));
    let names = command.get_arguments().flat_map(|flag| {
        let aliases = flag.get_all_aliases().unwrap_or_default();
        flag.get_long().into_iter().chain(aliases).map(String::from).chain(file_flag(flag))
    });
    names.collect()
});

/// What Kubernetes sets for each service of the namespace, besides addresses.
static SERVICE_LINK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"_SERVICE_(HOST|PORT(_\w+)?)$|_PORT_\d+_(TCP|UDP|SCTP)_(PROTO|PORT|ADDR)$")
        .expect("the pattern is valid")
});

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Variable {
    /// It has neither prefix.
    Plain,
    Flag,
    /// Kubernetes set it, for a service whose name starts as ours do.
    Injected,
    /// It may hold a flag's secret, so no run gets it. With the flag that it is nearest to.
    Misspelt(&'static str),
    /// Workflows written for Atlantis have variables of their own with its prefix.
    ForRuns,
}

impl Variable {
    pub fn of(name: &str, value: &str) -> Self {
        let Some(rest) = SETTING_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix))
        else {
            return Self::Plain;
        };
        let is_address = ["tcp://", "udp://", "sctp://"].iter().any(|it| value.starts_with(it));
        if is_address && name.contains("_PORT") || SERVICE_LINK.is_match(name) {
            return Self::Injected;
        }
        let flags = Vec::from_iter(FLAGS.iter().map(String::as_str));
        if flags.iter().any(|flag| variable_name("", flag) == rest) {
            return Self::Flag;
        }
        let [meant, whole] = [rest, name].map(|it| it.to_lowercase().replace('_', "-"));
        // ATLANTIS_URL, for ATLANTIS_ATLANTIS_URL.
        let near = flags.iter().copied().find(|flag| *flag == whole);
        let closest = || flags.iter().copied().min_by_key(|it| strsim::levenshtein(it, &meant));
        near.or_else(|| nearest(&meant, &flags))
            .or_else(|| closest().filter(|_| name.starts_with(SETTING_PREFIXES[0])))
            .map_or(Self::ForRuns, Self::Misspelt)
    }

    pub fn reaches_runs(self) -> bool {
        matches!(self, Self::Plain | Self::ForRuns)
    }

    /// What to tell the operator about the variable `name`.
    pub fn warning(self, name: &str) -> Option<String> {
        match self {
            Self::Plain | Self::Flag | Self::Injected => None,
            Self::ForRuns => Some(format!("{name} names no flag, so it is only passed on to runs")),
            Self::Misspelt(flag) => {
                let prefix = SETTING_PREFIXES.iter().find(|prefix| name.starts_with(**prefix))?;
                Some(format!(
                    "{name} names no flag; did you mean {}? If runs need it, set it under `env` in \
                     the server rules",
                    variable_name(prefix, flag)
                ))
            }
        }
    }
}

pub fn variable_name(prefix: &str, flag: &str) -> String {
    format!("{prefix}{}", flag.to_ascii_uppercase().replace('-', "_"))
}

#[cfg(test)]
mod tests {
    use super::Variable::{self, *};

    #[test]
    fn a_variable_is_a_flag_a_slip_or_none_of_our_business() {
        for (name, value, expected) in [
            ("AWS_REGION", "eu-west-1", Plain),
            ("MANGROVE_PORT", "80", Flag),
            ("ATLANTIS_ATLANTIS_URL", "https://a.test", Flag),
            ("ATLANTIS_GITLAB_TOKEN_FILE", "/run/token", Flag),
            ("ATLANTIS_REDIS_PASSWORD", "hunter2", Flag),
            ("ATLANTIS_PORT", "tcp://10.0.0.1:80", Injected),
            ("ATLANTIS_REDIS_PORT", "tcp://10.0.0.1:6379", Injected),
            ("ATLANTIS_PORT_80_TCP", "tcp://10.0.0.1:80", Injected),
            ("MANGROVE_PORT_80_TCP_ADDR", "10.0.0.1", Injected),
            ("ATLANTIS_SERVICE_HOST", "10.0.0.1", Injected),
            ("MANGROVE_DB_SERVICE_PORT_HTTP", "80", Injected),
            ("ATLANTIS_GH_TOKN", "hunter2", Misspelt("gh-token")),
            ("ATLANTIS_GH_TOKEN_PREVIOUS", "hunter2", Misspelt("gh-token")),
            ("ATLANTIS_gh_token", "hunter2", Misspelt("gh-token")),
            ("ATLANTIS_URL", "https://a.test", Misspelt("atlantis-url")),
            ("MANGROVE_REPOSITORY_ALLOWLIST", "*", Misspelt("repo-allowlist")),
            ("ATLANTIS_INFRACOST_ENABLED", "true", ForRuns),
        ] {
            let variable = Variable::of(name, value);
            assert_eq!(variable, expected, "{name}");
            assert_eq!(variable.reaches_runs(), matches!(expected, Plain | ForRuns), "{name}");
        }
    }
}
