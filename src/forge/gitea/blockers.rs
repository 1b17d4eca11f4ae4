//! Why Gitea would not merge a pull request. Its `mergeable` speaks only of conflicts and drafts,
//! so the branch's rule is worked out here.

use std::collections::BTreeMap;

use globset::Glob;
use serde::Deserialize;

use super::access::needs_admin;
use super::api::Api;
use super::pull::{Pull, Submitted};
use crate::forge::Result;
use crate::forge::blockers::{
    BEHIND, CHANGES_REQUESTED, DRAFT, Excused, HEAD_MOVED, NOT_APPROVED, NOT_OPEN, Outcome,
};
use crate::model::{MergeRequest, Repo};

const UNMERGEABLE: &str = "it conflicts with the base branch, or Gitea is still checking";
const REVIEW_REQUESTED: &str = "a requested review is outstanding";

/// What the pull request itself says.
pub fn evident(pull: &Pull, mr: &MergeRequest) -> Option<&'static str> {
    [
        (!pull.is_open(), NOT_OPEN),
        (pull.head.sha != mr.head, HEAD_MOVED),
        (pull.draft, DRAFT),
        (!pull.mergeable, UNMERGEABLE),
    ]
    .into_iter()
    .find_map(|(applies, blocker)| applies.then_some(blocker))
}

#[derive(Deserialize)]
pub struct Protection {
    rule_name: String,
    required_approvals: usize,
    #[serde(default)]
    ignore_stale_approvals: bool,
    block_on_rejected_reviews: bool,
    block_on_official_review_requests: bool,
    block_on_outdated_branch: bool,
    pub enable_status_check: bool,
    pub status_check_contexts: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Reported {
    id: u64,
    context: String,
    status: String,
}

impl Protection {
    pub async fn read(api: &Api, repo: &Repo, branch: &str) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Branch {
            protected: bool,
            effective_branch_protection_name: String,
        }
        let url = api.repo_route(repo, &["branches", branch]);
        let Branch { protected, effective_branch_protection_name: name } =
            api.get(url).await?.json()?;
        if !protected {
            return Ok(None);
        }
        let hidden = || needs_admin(repo, "a branch's rules");
        if name.is_empty() {
            return Err(hidden());
        }
        let rules: Vec<Self> =
            api.get(api.repo_route(repo, &["branch_protections"])).await?.json()?;
        rules.into_iter().find(|rule| rule.rule_name == name).map(Some).ok_or_else(hidden)
    }

    pub fn unmet_by(&self, pull: &Pull, reviews: &[Submitted]) -> Vec<String> {
        let official = |state: &'static str| {
            reviews.iter().filter(move |it| it.official && !it.dismissed && it.state == state)
        };
        let approvals =
            official("APPROVED").filter(|it| !(it.stale && self.ignore_stale_approvals));
        let any = |state| official(state).next().is_some();
        [
            (approvals.count() < self.required_approvals, NOT_APPROVED),
            (self.block_on_rejected_reviews && any("REQUEST_CHANGES"), CHANGES_REQUESTED),
            (self.block_on_official_review_requests && any("REQUEST_REVIEW"), REVIEW_REQUESTED),
            (self.block_on_outdated_branch && pull.is_behind(), BEHIND),
        ]
        .into_iter()
        .filter(|(applies, _)| *applies)
        .map(|(_, blocker)| blocker.into())
        .collect()
    }

    pub fn unmet_checks(&self, mut history: Vec<Reported>, excused: Excused) -> Vec<String> {
        if !self.enable_status_check {
            return Vec::new();
        }
        history.sort_by_key(|status| status.id);
        let latest: BTreeMap<_, _> =
            history.iter().map(|it| (it.context.as_str(), outcome(&it.status))).collect();

        let mut patterns: Vec<_> =
            self.status_check_contexts.iter().flatten().map(String::as_str).collect();
        if patterns.is_empty() {
            patterns.push("*");
        }
        let mut required = BTreeMap::new();
        for pattern in patterns {
            let glob = Glob::new(pattern).ok().map(|glob| glob.compile_matcher());
            let matches = |name: &str| glob.as_ref().map_or(name == pattern, |g| g.is_match(name));
            let matching: Vec<_> = latest.iter().filter(|(name, _)| matches(name)).collect();
            if matching.is_empty() {
                required.insert(pattern, Outcome::Unreported);
            }
            required.extend(matching);
        }
        required
            .into_iter()
            .filter(|(name, _)| !excused(name))
            .filter_map(|(name, outcome)| outcome.blocker(name))
            .collect()
    }
}

fn outcome(status: &str) -> Outcome {
    match status {
        "success" | "skipped" => Outcome::Passed,
        "pending" => Outcome::Unfinished,
        _ => Outcome::Failed,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::pull::tests::{pull, review};
    use super::*;
    use crate::forge::tests::{patched, sha};

    fn rule(changes: Value) -> Protection {
        let strict = json!({
            "rule_name": "main", "required_approvals": 1, "ignore_stale_approvals": true,
            "block_on_rejected_reviews": true, "block_on_official_review_requests": true,
            "block_on_outdated_branch": true, "enable_status_check": true,
        });
        patched(strict, changes)
    }

    #[test]
    fn the_pull_request_itself_can_block() {
        let mr = MergeRequest::from(pull(json!({})));
        for (changes, expected) in [
            (json!({}), None),
            (json!({ "/mergeable": false }), Some(UNMERGEABLE)),
            (json!({ "/mergeable": false, "/draft": true }), Some(DRAFT)),
            (json!({ "/state": "closed" }), Some(NOT_OPEN)),
            (json!({ "/head/sha": sha('b') }), Some(HEAD_MOVED)),
        ] {
            assert_eq!(evident(&pull(changes), &mr), expected);
        }
    }

    #[test]
    fn the_rule_counts_official_reviews() {
        let rule = rule(json!({}));
        for (changes, expected) in [
            (json!({}), &[][..]),
            (json!({ "/official": false }), &[NOT_APPROVED]),
            (json!({ "/dismissed": true }), &[NOT_APPROVED]),
            (json!({ "/stale": true }), &[NOT_APPROVED]),
            (json!({ "/state": "REQUEST_CHANGES" }), &[NOT_APPROVED, CHANGES_REQUESTED]),
            (json!({ "/state": "REQUEST_REVIEW" }), &[NOT_APPROVED, REVIEW_REQUESTED]),
        ] {
            assert_eq!(rule.unmet_by(&pull(json!({})), &[review(changes)]), expected);
        }
        let behind = pull(json!({ "/base/sha": sha('1') }));
        assert_eq!(rule.unmet_by(&behind, &[review(json!({}))]), [BEHIND]);
    }

    #[test]
    fn required_contexts_are_globs() {
        for (patterns, history, expected) in [
            (&["our/apply"][..], &[("other", "failure")][..], ""),
            (&["our/*"], &[("our/apply", "pending"), ("our/plan", "success")], ""),
            (&["ci*"], &[("ci/a", "success"), ("ci/b/c", "pending")], "ci/b/c has not finished"),
            (&["ci/*"], &[("cd", "success")], "ci/* has not reported"),
            (&["ci"], &[("ci", "failure"), ("ci", "success")], ""),
            (&["ci", "c*"], &[("ci", "success"), ("ci", "warning")], "ci did not pass"),
            (&[], &[("any", "error")], "any did not pass"),
        ] {
            let history = (1..).zip(history).map(|(id, (context, status))| Reported {
                id,
                context: context.to_string(),
                status: status.to_string(),
            });
            let found = rule(json!({ "/status_check_contexts": patterns }))
                .unmet_checks(history.collect(), &|name| name == "our/apply");
            assert_eq!(found.join("; ").replace("the required check ", ""), expected);
        }
    }
}
