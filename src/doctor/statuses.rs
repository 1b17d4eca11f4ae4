//! Whether the default branch waits for our statuses, and for none that will never come.

use globset::Glob;

use super::finding::{Finding, Level};
use crate::forge::admin::{MergeRules, Required};

const TOPIC: &str = "Statuses";
const PREDECESSOR: &str = "atlantis";

/// The statuses that the server sets on every head.
pub struct Posted<'a> {
    pub prefix: &'a str,
    pub has_policy_check: bool,
    /// Whether another bot is meant to serve the same repositories.
    pub has_company: bool,
    /// Whether a merge request that affects no root goes without them.
    pub is_silenced: bool,
}

pub fn judge(rules: &MergeRules, posted: &Posted) -> Vec<Finding> {
    let MergeRules { branch, required, place, .. } = rules;
    let name = |stage: &str| format!("{}/{stage}", posted.prefix);
    let (entries, are_globs) = match required {
        Required::Everything => {
            return vec![Finding::ok(
                TOPIC,
                format!("`{branch}` requires every status to succeed"),
            )];
        }
        Required::Names(names) => (names, false),
        Required::Globs(globs) => (globs, true),
    };
    let covers = |entry: &str, status: &str| match Glob::new(entry) {
        Ok(glob) if are_globs => glob.compile_matcher().is_match(status),
        _ => entry.eq_ignore_ascii_case(status),
    };

    let gates = ["plan", "apply"].map(name);
    let missing = gates.iter().filter(|gate| !entries.iter().any(|entry| covers(entry, gate)));
    let mut findings = vec![match quoted(missing) {
        None => {
            Finding::ok(TOPIC, format!("`{branch}` requires `{}` and `{}`", gates[0], gates[1]))
        }
        Some(missing) => Finding::warning(
            TOPIC,
            format!("`{branch}` can be merged into without waiting for {missing}"),
            format!("require that in {place}"),
        ),
    }];

    let policies = posted.has_policy_check.then(|| name("policy_check"));
    let is_posted = |entry: &str| gates.iter().chain(&policies).any(|it| covers(entry, it));
    let idle = |prefix: &str| {
        let is_under = |entry: &str| entry.to_lowercase().starts_with(&format!("{prefix}/"));
        quoted(entries.iter().filter(|entry| is_under(entry) && !is_posted(entry)))
    };
    let prefix = posted.prefix.to_lowercase();
    if let Some(idle) = idle(&prefix) {
        let text = format!("`{branch}` requires {idle}, which Mangrove does not set on every head");
        findings.push(Finding::new(
            Level::Failure,
            TOPIC,
            text,
            format!("remove that from {place}"),
        ));
    }
    if posted.is_silenced && entries.iter().any(|entry| is_posted(entry)) {
        findings.push(Finding::warning(
            TOPIC,
            format!("a merge request that affects no root gets no status, so it cannot merge into `{branch}`"),
            "drop the --silence-vcs-status flags, unless another server sets that status",
        ));
    }
    if let Some(idle) = idle(PREDECESSOR).filter(|_| prefix != PREDECESSOR) {
        findings.push(Finding::new(
            if posted.has_company { Level::Warning } else { Level::Failure },
            TOPIC,
            format!("`{branch}` requires {idle}, so nothing merges once Atlantis is gone"),
            format!("remove that from {place}, or set --vcs-status-name {PREDECESSOR}"),
        ));
    }
    findings
}

/// `None` when there are none.
fn quoted<'a>(names: impl Iterator<Item = &'a String>) -> Option<String> {
    names.map(|name| format!("`{name}`")).reduce(|all, next| format!("{all}, {next}"))
}
