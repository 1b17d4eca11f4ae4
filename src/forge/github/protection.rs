//! What a base branch demands of a pull request, and what the pull request has to show.

use serde::Deserialize;
use serde_json::json;

use super::api::Api;
use crate::forge::Result;
use crate::forge::transport::{Transport, found};
use crate::model::{MergeRequest, Repo};

#[derive(Default)]
pub struct Protection {
    pub required_checks: Vec<String>,
    /// Paths of workflow files.
    pub required_workflows: Vec<String>,
    pub review_decision: Option<String>,
    pub checks: Vec<Check>,
}

#[derive(Deserialize)]
#[serde(tag = "__typename", rename_all_fields = "camelCase")]
pub enum Check {
    StatusContext {
        context: String,
        state: String,
        is_required: bool,
    },
    CheckRun {
        database_id: Option<u64>,
        name: String,
        conclusion: Option<String>,
        is_required: bool,
        check_suite: Option<Suite>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Suite {
    pub conclusion: Option<String>,
    workflow_run: Option<WorkflowRun>,
}

impl Suite {
    pub fn workflow(&self) -> Option<&str> {
        Some(&self.workflow_run.as_ref()?.file.as_ref()?.path)
    }
}

#[derive(Deserialize)]
struct WorkflowRun {
    file: Option<File>,
}

#[derive(Deserialize)]
struct File {
    path: String,
}

impl Protection {
    pub async fn read(api: &Api, repo: &Repo, mr: &MergeRequest) -> Result<Self> {
        Self::demanded(api, repo, &mr.base_branch).await?.with_checks(api, repo, mr).await
    }

    /// Only what the branch `name` demands.
    pub async fn demanded(api: &Api, repo: &Repo, name: &str) -> Result<Self> {
        let branch: Branch = api.get(repo, &["branches", name]).await?;
        let classic = branch.protection.and_then(|rule| rule.required_status_checks);
        let required_checks = classic.map(|required| required.contexts).unwrap_or_default();
        let mut protection = Self { required_checks, ..Self::default() };

        // Older Enterprise Servers have no rulesets.
        let rules = found(api.list::<Rule>(repo, &["rules", "branches", name]).await)?;
        for rule in rules.into_iter().flatten().filter_map(|rule| rule.parameters) {
            let checks = rule.required_status_checks.into_iter().map(|check| check.context);
            protection.required_checks.extend(checks);
            protection.required_workflows.extend(rule.workflows.into_iter().map(|file| file.path));
        }
        Ok(protection)
    }

    async fn with_checks(mut self, api: &Api, repo: &Repo, mr: &MergeRequest) -> Result<Self> {
        let (owner, name) = repo.path.split_once('/').unwrap_or_default();
        let mut after = None;
        for _ in Transport::pages() {
            let variables = json!({
                "owner": owner, "name": name, "number": mr.number, "head": mr.head, "after": after,
                // Reading workflows takes one more permission, so it is done only when needed.
                "workflows": !self.required_workflows.is_empty(),
            });
            let Data { repository } =
                api.graphql(repo, include_str!("checks.graphql"), variables).await?;
            self.review_decision = repository.pull_request.review_decision;
            let Some(Rollup { contexts }) = repository.object.status_check_rollup else {
                return Ok(self);
            };
            self.checks.extend(contexts.nodes);
            if !contexts.page_info.has_next_page {
                return Ok(self);
            }
            after = contexts.page_info.end_cursor;
        }
        Err(api.endless_listing())
    }
}

#[derive(Deserialize)]
struct Branch {
    protection: Option<ClassicRule>,
}

#[derive(Deserialize)]
struct ClassicRule {
    required_status_checks: Option<ClassicChecks>,
}

#[derive(Deserialize)]
struct ClassicChecks {
    #[serde(default)]
    contexts: Vec<String>,
}

#[derive(Deserialize)]
struct Rule {
    parameters: Option<Parameters>,
}

#[derive(Deserialize)]
struct Parameters {
    #[serde(default)]
    required_status_checks: Vec<RequiredCheck>,
    #[serde(default)]
    workflows: Vec<File>,
}

#[derive(Deserialize)]
struct RequiredCheck {
    context: String,
}

#[derive(Deserialize)]
struct Data {
    repository: Repository,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Repository {
    pull_request: PullRequest,
    object: Commit,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullRequest {
    review_decision: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Commit {
    status_check_rollup: Option<Rollup>,
}

#[derive(Deserialize)]
struct Rollup {
    contexts: Contexts,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Contexts {
    page_info: PageInfo,
    nodes: Vec<Check>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageInfo {
    pub has_next_page: bool,
    pub end_cursor: Option<String>,
}
