//! What the server's children inherit.

use std::collections::BTreeMap;

use tracing::warn;

use crate::config::Variable;

/// These would move a run to another workspace or share its files with other runs.
const DECIDED_PER_RUN: [&str; 6] = [
    "TF_WORKSPACE",
    "TF_DATA_DIR",
    "TF_PLUGIN_CACHE_DIR",
    "TG_CONFIG",
    "TG_DOWNLOAD_DIR",
    "TG_WORKING_DIR",
];

/// A shorter secret can be part of another value by chance, as `mangrove` is of a `PATH`.
const UNMISTAKABLE: usize = 16;

/// The server's environment without Mangrove's own settings, or its secrets under any other name.
pub fn operator_environment(secrets: &[String]) -> BTreeMap<String, String> {
    let mut variables: BTreeMap<String, String> = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .filter(|(name, value)| Variable::of(name, value).reaches_runs())
        .collect();
    for name in DECIDED_PER_RUN.into_iter().filter(|name| variables.remove(*name).is_some()) {
        warn!("runs do not get {name}, since each has a workspace and directories of its own");
    }
    let is_secret = |value: &str| secrets.iter().any(|secret| holds(value, secret));
    for (name, _) in variables.extract_if(.., |_, value| is_secret(value)) {
        warn!(
            "runs do not get {name}, which holds one of Mangrove's own secrets; if they need it, \
             give it another value, or set it under `env` in the server rules"
        );
    }
    variables
}

fn holds(value: &str, secret: &str) -> bool {
    match secret.trim() {
        "" => false,
        secret if secret.len() < UNMISTAKABLE => value.trim() == secret,
        secret => value.contains(secret),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_secret_is_found_inside_a_value_and_a_short_one_only_whole() {
        for (value, secret, expected) in [
            ("https://bot:0123456789abcdef@git.test", "0123456789abcdef\n", true),
            ("mangrove\n", "mangrove", true),
            ("/opt/mangrove/bin", "mangrove", false),
            ("", " ", false),
        ] {
            assert_eq!(holds(value, secret), expected, "{value}");
        }
    }
}
