//! Merging a pull request, directly or through its base branch's queue.

use http::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::Api;
use crate::forge::merging::deleted;
use crate::forge::transport::found;
use crate::forge::{ForgeError, MergeAnswer, Result};
use crate::model::{BranchTip, CommitId, MergeMethod, MergeRequest, Repo};

/// The REST route for queueing would also merge the pull requests below this one in a stack.
const ENQUEUE: &str = "mutation Enqueue($input: EnqueuePullRequestInput!) {
  enqueuePullRequest(input: $input) { clientMutationId }
}";

#[derive(Deserialize)]
struct Data {
    repository: Repository,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Repository {
    merge_commit_allowed: bool,
    rebase_merge_allowed: bool,
    squash_merge_allowed: bool,
    pull_request: PullRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullRequest {
    id: String,
    is_merge_queue_enabled: bool,
    is_in_merge_queue: bool,
}

pub async fn merge(
    api: &Api,
    repo: &Repo,
    mr: &MergeRequest,
    method: Option<MergeMethod>,
) -> Result<MergeAnswer> {
    let (owner, name) = repo.path.split_once('/').unwrap_or_default();
    let variables = json!({ "owner": owner, "name": name, "number": mr.number });
    let Data { repository } = api.graphql(repo, include_str!("merging.graphql"), variables).await?;
    if repository.pull_request.is_merge_queue_enabled {
        return enqueue(api, repo, &repository.pull_request, &mr.head).await;
    }
    let methods = [
        (MergeMethod::Merge, repository.merge_commit_allowed),
        (MergeMethod::Rebase, repository.rebase_merge_allowed),
        (MergeMethod::Squash, repository.squash_merge_allowed),
    ];
    let methods = methods.into_iter().filter(|(it, allowed)| method.map_or(*allowed, |m| m == *it));
    let mut answer = MergeAnswer::Declined("the repository allows no way of merging".into());
    for (method, _) in methods {
        let route = ["pulls", &mr.number.to_string(), "merge"];
        let body = json!({ "sha": mr.head, "merge_method": method });
        answer = MergeAnswer::of(&api.ask(Method::PUT, repo, &route, Some(&body)).await?)?;
        if !matches!(&answer, MergeAnswer::Declined(reason) if is_about_the_method(reason)) {
            break;
        }
    }
    Ok(answer)
}

/// A branch's rules can forbid a method that its repository allows.
fn is_about_the_method(reason: &str) -> bool {
    reason.contains("are not allowed") || reason.contains("must not contain merge commits")
}

async fn enqueue(
    api: &Api,
    repo: &Repo,
    pull: &PullRequest,
    head: &CommitId,
) -> Result<MergeAnswer> {
    if pull.is_in_merge_queue {
        return Ok(MergeAnswer::Queued);
    }
    let variables = json!({ "input": { "pullRequestId": pull.id, "expectedHeadOid": head } });
    match api.graphql::<IgnoredAny>(repo, ENQUEUE, variables).await {
        Err(ForgeError::Rejected(reason)) => Ok(MergeAnswer::Declined(reason)),
        queued => queued.map(|_| MergeAnswer::Queued),
    }
}

pub async fn branch(api: &Api, repo: &Repo, name: &str) -> Result<Option<BranchTip>> {
    #[derive(Deserialize)]
    struct Described {
        default_branch: String,
    }
    #[derive(Deserialize)]
    struct Branch {
        commit: Commit,
    }
    #[derive(Deserialize)]
    struct Commit {
        sha: CommitId,
    }
    let is_default = api.get::<Described>(repo, &[]).await?.default_branch == name;
    let branch = found(api.get::<Branch>(repo, &["branches", name]).await)?;
    Ok(branch.map(|branch| BranchTip { commit: branch.commit.sha, is_default }))
}

pub async fn delete_branch(api: &Api, repo: &Repo, name: &str) -> Result<()> {
    let route = Vec::from_iter(["git", "refs", "heads"].into_iter().chain(name.split('/')));
    deleted(&api.ask(Method::DELETE, repo, &route, None).await?)
}
