//! What workflows and hooks are told of the merge request, under Atlantis's names.

use anyhow::{Context, Result};

use super::facts::{self, Purpose};
use super::supervise::Supervisor;
use crate::config::{Requirement, Workflow};
use crate::gate::{Action, Stage, Task};
use crate::model::{MergeRequest, Repo, Source};
use crate::roots::Role;

pub(super) type Variables = Vec<(String, String)>;

impl Supervisor<'_> {
    pub fn workflow(&self, task: &Task) -> Result<Workflow> {
        let rules = self.app.rules.for_repo(&self.claimed.subject.repo);
        // A module is only checked, which is no stage of a workflow.
        let choice = task.root.config.workflow.as_ref().filter(|_| task.root.role != Role::Module);
        rules.workflows.steps_of(choice).context("the server's workflow has changed; plan again")
    }

    pub async fn variables(&self, task: &Task, workflow: &Workflow) -> Result<Variables> {
        let (app, subject) = (self.app, &self.claimed.subject);
        if workflow.is_builtin() && !matches!(task.action, Action::Hooks(_)) {
            return Ok(Variables::new());
        }
        let ledger = app.store.begin().await?.ledger(subject.id).await?;
        let ledger = ledger.context("the merge request was never read")?;
        let mr = MergeRequest { head: task.revision.head.clone(), ..ledger.mr().clone() };
        let entry = ledger.entries.get(&task.root.id);
        let planner = ledger.summary.hooks.planner.as_ref().unwrap_or(&mr.author.login);
        let user = match (&task.action, entry.map(|entry| (&entry.stage, &entry.chore))) {
            (Action::Hooks(call), _) => &call.occasion.user,
            (Action::Apply { .. }, Some((Stage::Applying(_, apply), _))) => &apply.order.by.login,
            (_, Some((_, Some(chore)))) if chore.run == task.run => &chore.order.by.login,
            _ => planner,
        };
        let mut args = task.engine_args().to_vec();
        if let Action::EditState(edit) = &task.action {
            args.extend(edit.operands().into_iter().map(str::to_owned));
        }
        let mut variables = of_request(&subject.repo, &mr, user, &args);
        if workflow.has_scripts() {
            let needs = [Requirement::Approved, Requirement::Mergeable];
            let facts = facts::gather(app, subject, &ledger, Purpose::Apply, &[], &needs).await?;
            let is_mergeable = facts.merge_blockers.as_ref().is_ok_and(Vec::is_empty);
            variables.extend([
                ("ATLANTIS_PR_APPROVED".into(), facts.has_approval(&mr.author).to_string()),
                ("ATLANTIS_PR_MERGEABLE".into(), is_mergeable.to_string()),
            ]);
        }
        Ok(variables)
    }
}

pub(super) fn of_request(repo: &Repo, mr: &MergeRequest, user: &str, args: &[String]) -> Variables {
    let split = |path: &str| {
        let (owner, name) = path.rsplit_once('/').unwrap_or_default();
        (owner.to_owned(), name.to_owned())
    };
    let (base_owner, base_name) = split(&repo.path);
    let (head_owner, head_name) = split(match mr.source {
        Source::SameRepo => &repo.path,
        Source::Fork => mr.head_repo.as_deref().unwrap_or_default(),
    });
    // A backslash before every character, so that no shell acts on one.
    let escaped = |arg: &String| String::from_iter(arg.chars().flat_map(|letter| ['\\', letter]));
    let variables = [
        ("BASE_BRANCH_NAME", mr.base_branch.clone()),
        ("BASE_REPO_NAME", base_name),
        ("BASE_REPO_OWNER", base_owner),
        ("HEAD_BRANCH_NAME", mr.head_branch.clone()),
        ("HEAD_COMMIT", mr.head.to_string()),
        ("HEAD_REPO_NAME", head_name),
        ("HEAD_REPO_OWNER", head_owner),
        ("PULL_AUTHOR", mr.author.login.clone()),
        ("PULL_NUM", mr.number.to_string()),
        ("PULL_URL", mr.url.clone()),
        ("USER_NAME", user.to_owned()),
        ("COMMENT_ARGS", Vec::from_iter(args.iter().map(escaped)).join(",")),
    ];
    variables.map(|(name, value)| (name.to_owned(), value)).into()
}
