//! Why GitLab would not merge a merge request.

use serde::Deserialize;

use super::merge_request::Details;
use crate::forge::blockers::{
    BEHIND, CHANGES_REQUESTED, CONFLICT, DRAFT, Excused, HEAD_MOVED, NOT_APPROVED, NOT_OPEN,
    Outcome, PIPELINE, STILL_CHECKING,
};
use crate::model::MergeRequest;

#[derive(Deserialize)]
pub struct Job {
    id: u64,
    name: String,
    #[serde(rename = "ref")]
    on: Option<String>,
    status: String,
    #[serde(default)]
    allow_failure: bool,
}

pub fn is_computing(details: &Details) -> bool {
    let status = details.detailed_merge_status.as_str();
    matches!(status, "preparing" | "unchecked" | "checking" | "approvals_syncing")
}

/// What the merge request itself says. `None` when only its pipeline is in the way, and our own
/// statuses may be the reason. GitLab looks at the pipeline last, so all else has passed by then.
pub fn evident(details: &Details, mr: &MergeRequest) -> Option<Vec<String>> {
    let may_hold_ours = details.head_pipeline.is_none()
        || details.local_pipeline().is_some_and(|pipeline| pipeline.sha == mr.head);
    let blocker = match details.detailed_merge_status.as_str() {
        _ if details.sha.as_ref() != Some(&mr.head) => HEAD_MOVED,
        _ if is_computing(details) => STILL_CHECKING,
        "mergeable" => return Some(Vec::new()),
        "ci_must_pass" | "ci_still_running" if may_hold_ours => return None,
        "ci_must_pass" | "ci_still_running" => PIPELINE,
        "conflict" => CONFLICT,
        "need_rebase" => BEHIND,
        "draft_status" => DRAFT,
        "not_open" => NOT_OPEN,
        "not_approved" => NOT_APPROVED,
        "requested_changes" => CHANGES_REQUESTED,
        "discussions_not_resolved" => "it has unresolved threads",
        "merge_request_blocked" => "another merge request must merge first",
        other => return Some(vec![format!("GitLab calls it {other:?}")]),
    };
    Some(vec![blocker.into()])
}

/// The jobs that hold the pipeline up. It is overlooked only when an excused one accounts for it.
pub fn explain(jobs: &[Job], mr: &MergeRequest, excused: Excused) -> Vec<String> {
    let own_refs = format!("refs/merge-requests/{}/", mr.number);
    let belongs = |job: &&Job| {
        job.on.as_ref().is_none_or(|on| *on == mr.head_branch || on.starts_with(&own_refs))
    };
    let is_newest = |job: &&Job| {
        !jobs.iter().any(|other| other.id > job.id && other.name == job.name && other.on == job.on)
    };
    let mut blockers = Vec::new();
    let mut accounted_for = false;
    for job in jobs.iter().filter(belongs).filter(is_newest).filter(|job| !job.allow_failure) {
        let outcome = match job.status.as_str() {
            // A job that runs only on failure is skipped in every pipeline that passes.
            "success" | "skipped" => Outcome::Passed,
            "failed" | "canceled" | "canceling" => Outcome::Failed,
            _ => Outcome::Unfinished,
        };
        match outcome.blocker(&job.name) {
            Some(_) if excused(&job.name) => accounted_for = true,
            Some(blocker) if !blockers.contains(&blocker) => blockers.push(blocker),
            _ => {}
        }
    }
    if blockers.is_empty() && !accounted_for {
        blockers.push(PIPELINE.into());
    }
    blockers
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::merge_request::tests::{details, merge_request};
    use super::*;
    use crate::forge::tests::sha;

    fn mr() -> MergeRequest {
        merge_request(json!({})).unwrap()
    }

    #[test]
    fn the_merge_status_settles_all_but_the_pipeline() {
        for (status, mut changes, expected) in [
            ("mergeable", json!({}), Some("")),
            ("mergeable", json!({ "/sha": sha('b') }), Some(HEAD_MOVED)),
            ("checking", json!({}), Some(STILL_CHECKING)),
            ("conflict", json!({}), Some(CONFLICT)),
            ("novel", json!({}), Some("GitLab calls it \"novel\"")),
            ("ci_still_running", json!({}), None),
            ("ci_must_pass", json!({ "/head_pipeline/sha": sha('b') }), Some(PIPELINE)),
            ("ci_must_pass", json!({ "/head_pipeline/project_id": 6 }), Some(PIPELINE)),
        ] {
            changes["/detailed_merge_status"] = status.into();
            let found = evident(&details(changes), &mr()).map(|all| all.concat());
            assert_eq!(found.as_deref(), expected, "{status}");
        }
    }

    fn job(id: u64, name: &str, on: &str, status: &str) -> Job {
        let (name, status) = (name.into(), status.into());
        Job { id, name, on: Some(on.into()), status, allow_failure: false }
    }

    #[test]
    fn only_our_own_job_is_overlooked() {
        let ci = |id, status| job(id, "ci", "topic", status);
        for (mut jobs, expected) in [
            (vec![ci(2, "success")], ""),
            (vec![ci(2, "running")], "ci has not finished"),
            (vec![ci(2, "manual")], "ci has not finished"),
            (vec![Job { allow_failure: true, ..ci(2, "failed") }], ""),
            (vec![ci(3, "success"), ci(2, "failed")], ""),
            (vec![ci(2, "success"), ci(3, "failed")], "ci did not pass"),
            (vec![job(2, "ci", "refs/merge-requests/7/head", "failed")], "ci did not pass"),
            (vec![job(2, "ci", "refs/merge-requests/70/head", "failed")], ""),
            (vec![job(2, "apply", "topic", "success")], PIPELINE),
        ] {
            jobs.push(job(1, "apply", "topic", "pending"));
            let found = explain(&jobs, &mr(), &|name| name == "apply").join("; ");
            assert_eq!(found.replace("the required check ", ""), expected);
        }
    }
}
