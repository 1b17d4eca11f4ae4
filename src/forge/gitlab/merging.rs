//! Merging a merge request. The project decides between a merge commit and a fast-forward; a request
//! can only say whether to squash.

use std::borrow::Cow;

use gitlab::api::Endpoint;
use gitlab::api::common::path_escaped;
use gitlab::api::projects::Project;
use gitlab::api::projects::merge_requests::MergeMergeRequest;
use gitlab::api::projects::repository::branches::Branch;
use http::{Method, StatusCode};
use serde::Deserialize;

use super::api::{Api, built};
use crate::forge::merging::deleted;
use crate::forge::transport::found;
use crate::forge::{MergeAnswer, Result};
use crate::model::{BranchTip, CommitId, MergeMethod, MergeRequest, Repo};

#[derive(Deserialize)]
struct Ways {
    merge_method: Option<String>,
    squash_option: Option<String>,
}

impl Ways {
    /// GitLab would go its own way without a word.
    fn allow(&self, method: MergeMethod) -> bool {
        let fast_forwards = self.merge_method.as_deref() == Some("ff");
        match (method, self.squash_option.as_deref()) {
            (MergeMethod::Squash, squashing) => squashing != Some("never"),
            (_, Some("always")) => false,
            (MergeMethod::Merge, _) => !fast_forwards,
            (MergeMethod::Rebase, _) => fast_forwards,
        }
    }
}

pub async fn merge(
    api: &Api,
    repo: &Repo,
    mr: &MergeRequest,
    method: Option<MergeMethod>,
) -> Result<MergeAnswer> {
    let mut put = MergeMergeRequest::builder();
    put.project(repo.id).merge_request(mr.number.0).sha(mr.head.as_str());
    if let Some(method) = method {
        let get = built(Project::builder().project(repo.id).build())?;
        if !api.send(&get).await?.json::<Ways>()?.allow(method) {
            let reason = "the project's merge settings do not allow that method";
            return Ok(MergeAnswer::Declined(reason.into()));
        }
        put.squash(method == MergeMethod::Squash);
    }
    let reply = api.send(&built(put.build())?).await?;
    // Here a 401 is about the branch, not the token.
    if reply.status == StatusCode::UNAUTHORIZED {
        return Ok(MergeAnswer::Declined(
            "Mangrove's account may not merge into this branch".into(),
        ));
    }
    MergeAnswer::of(&reply)
}

pub async fn branch(api: &Api, repo: &Repo, name: &str) -> Result<Option<BranchTip>> {
    #[derive(Deserialize)]
    struct Described {
        default: bool,
        commit: Commit,
    }
    #[derive(Deserialize)]
    struct Commit {
        id: CommitId,
    }
    let get = built(Branch::builder().project(repo.id).branch(name).build())?;
    let branch = found(api.send(&get).await?.json::<Described>())?;
    Ok(branch.map(|it| BranchTip { commit: it.commit.id, is_default: it.default }))
}

pub async fn delete_branch(api: &Api, repo: &Repo, name: &str) -> Result<()> {
    deleted(&api.send(&DeleteBranch(repo, name)).await?)
}

/// The crate's own does not escape the name.
struct DeleteBranch<'a>(&'a Repo, &'a str);

impl Endpoint for DeleteBranch<'_> {
    fn method(&self) -> Method {
        Method::DELETE
    }

    fn endpoint(&self) -> Cow<'static, str> {
        format!("projects/{}/repository/branches/{}", self.0.id, path_escaped(self.1)).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_has_to_be_the_projects_own() {
        for (merge_method, squash_option, expected) in [
            ("merge", "default_off", [true, false, true]),
            ("rebase_merge", "never", [true, false, false]),
            ("ff", "default_on", [false, true, true]),
            ("ff", "always", [false, false, true]),
        ] {
            let [merge_method, squash_option] =
                [merge_method, squash_option].map(|it| Some(it.into()));
            let ways = Ways { merge_method, squash_option };
            let methods = [MergeMethod::Merge, MergeMethod::Rebase, MergeMethod::Squash];
            assert_eq!(methods.map(|method| ways.allow(method)), expected);
        }
    }
}
