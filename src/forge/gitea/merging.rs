//! Merging a pull request.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::Api;
use crate::forge::merging::deleted;
use crate::forge::transport::found;
use crate::forge::{MergeAnswer, Result};
use crate::model::{BranchTip, CommitId, MergeMethod, MergeRequest, Repo};

/// Each style of merging, with the repository's setting that allows it.
const STYLES: [(&str, &str); 5] = [
    ("merge", "allow_merge_commits"),
    ("rebase", "allow_rebase"),
    ("squash", "allow_squash_merge"),
    ("rebase-merge", "allow_rebase_explicit"),
    ("fast-forward-only", "allow_fast_forward_only_merge"),
];

pub async fn merge(
    api: &Api,
    repo: &Repo,
    mr: &MergeRequest,
    method: Option<MergeMethod>,
) -> Result<MergeAnswer> {
    let style = match method {
        Some(method) => json!(method),
        None => json!(usual_style(&api.get(api.repo_route(repo, &[])).await?.json()?)),
    };
    let url = api.repo_route(repo, &["pulls", &mr.number.to_string(), "merge"]);
    let body = json!({ "Do": style, "head_commit_id": mr.head });
    MergeAnswer::of(&api.ask(Method::POST, url, &body).await?)
}

/// A repository's default style need not be one that it allows.
fn usual_style(repository: &Value) -> &'static str {
    let allowed = STYLES.into_iter().filter(|(_, setting)| repository[setting] == true);
    let usual = allowed.min_by_key(|(style, _)| repository["default_merge_style"] != *style);
    usual.map_or("merge", |(style, _)| style)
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
        id: CommitId,
    }
    let Described { default_branch } = api.get(api.repo_route(repo, &[])).await?.json()?;
    let branch = found(api.get(api.repo_route(repo, &["branches", name])).await?.json::<Branch>())?;
    Ok(branch.map(|it| BranchTip { commit: it.commit.id, is_default: default_branch == name }))
}

pub async fn delete_branch(api: &Api, repo: &Repo, name: &str) -> Result<()> {
    deleted(&api.ask(Method::DELETE, api.repo_route(repo, &["branches", name]), &json!({})).await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_style_is_used_where_it_is_allowed() {
        for (default, expected) in [("squash", "squash"), ("merge", "rebase")] {
            let repository = json!({
                "default_merge_style": default,
                "allow_merge_commits": false, "allow_rebase": true, "allow_squash_merge": true,
            });
            assert_eq!(usual_style(&repository), expected);
        }
    }
}
