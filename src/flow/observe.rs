//! Reads a merge request from its forge, and its code from git.

use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use tracing::warn;

use super::{App, blocking, commit, hooks};
use crate::config::CheckoutStrategy;
use crate::forge::{ForgeError, GitAccess};
use crate::gate::{Ledger, Observation, Origin, Problem, Sight, Summary};
use crate::git::{Credentials, Merge, Remote};
use crate::model::{
    CommitId, MergeRequest, MrState, Repo, RepoPath, Revision, RootId, SubjectKind, Workspace,
};
use crate::redact::added_literals;
use crate::roots::{self, Context, Survey, SurveyError, Tree};
use crate::runner::{Generated, Layered};
use crate::store::{ClaimedJob, Subject};

/// Git can trail a webhook by a moment, so the first failures are retried without a word.
const QUIET_ATTEMPTS: i64 = 3;
/// How long a merged MR keeps its locks while its merge does not show on the base: half a minute.
const MERGE_ATTEMPTS: i64 = 6;

/// What a ledger knows of roots that the code alone does not show.
pub(super) struct Known {
    workspaces: Vec<(RootId, Vec<Workspace>)>,
    requested: Vec<RootId>,
}

impl Known {
    pub fn of(ledger: Option<&Ledger>) -> Self {
        let entries = ledger.into_iter().flat_map(Ledger::affected);
        let requested = entries.filter(|entry| entry.origin == Origin::Requested);
        Self {
            workspaces: ledger.map(|ledger| ledger.summary.workspaces.clone()).unwrap_or_default(),
            requested: requested.map(|entry| entry.root.id.clone()).collect(),
        }
    }
}

pub(super) async fn observe(app: &Arc<App>, job: &ClaimedJob) -> Result<Observation> {
    observe_with(app, job, Vec::new()).await
}

/// `wanted` are places that a command names, and that may be roots though nobody declared them.
pub(super) async fn observe_with(
    app: &Arc<App>,
    job: &ClaimedJob,
    wanted: Vec<RootId>,
) -> Result<Observation> {
    let repo = &job.subject.repo;
    if !app.serves(repo) {
        return out_of_reach(app, &job.subject).await;
    }
    let number = match job.subject.kind {
        SubjectKind::MergeRequest(number) => number,
        SubjectKind::Call(_) => return observe_commit(app, job, wanted).await,
    };
    let mr = match app.forges.at(&repo.host)?.merge_request(repo, number).await {
        Err(ForgeError::NotFound(_)) if job.attempt > QUIET_ATTEMPTS => {
            return vanished(app, &job.subject).await;
        }
        read => read?,
    };
    let code = match &mr.state {
        MrState::Open if !app.rules.for_repo(repo).serves(&mr.base_branch) => {
            Some(Err(Problem::BaseNotServed))
        }
        MrState::Open => {
            Some(or_unreadable(app, job, read_code(app, &job.subject, &mr, wanted).await)?)
        }
        MrState::Merged { commit: Some(merge) } => match await_merge(app, job, &mr, merge).await {
            Err(error) if job.attempt <= MERGE_ATTEMPTS => return Err(error),
            Ok(()) | Err(_) => None,
        },
        MrState::Merged { commit: None } | MrState::Closed => None,
    };
    if let Some(Ok((sight, survey))) = &code
        && survey.roots.iter().all(|root| root.reasons.is_empty())
    {
        rule_out_merge(app, job, sight.revision.clone()).await?;
    }
    Ok(Observation { mr, code })
}

/// Its commit is fixed, and the forge has nothing to say about it.
async fn observe_commit(
    app: &Arc<App>,
    job: &ClaimedJob,
    wanted: Vec<RootId>,
) -> Result<Observation> {
    let ledger = app.store.begin().await?.ledger(job.subject.id).await?;
    let mut known = Known::of(ledger.as_ref());
    known.requested.extend(wanted);
    let Summary { mr, hooks, .. } = ledger.context("the call's commit is not known")?.summary;
    let code = match mr.state {
        MrState::Open => Some(or_unreadable(
            app,
            job,
            commit::read(app, &job.subject.repo, &mr, hooks.preparation, known).await,
        )?),
        MrState::Closed | MrState::Merged { .. } => None,
    };
    Ok(Observation { mr, code })
}

fn or_unreadable<T>(
    app: &App,
    job: &ClaimedJob,
    read: Result<Result<T, Problem>>,
) -> Result<Result<T, Problem>> {
    read.or_else(|error| {
        if job.attempt <= QUIET_ATTEMPTS {
            return Err(error);
        }
        warn!("{error:#}");
        Ok(Err(Problem::Unreadable(app.store.secrets().redact(&format!("{error:#}")))))
    })
}

/// One that was deleted counts as closed, since nobody could unlock it. That takes the word of its
/// repository: without that, we may only have lost access for a while.
async fn vanished(app: &App, subject: &Subject) -> Result<Observation> {
    let (repo, number) = (&subject.repo, subject.number()?);
    let last = out_of_reach(app, subject).await?;
    match app.forges.at(&repo.host)?.open_merge_requests(repo).await {
        Err(ForgeError::NotFound(_)) => Ok(last),
        listing => {
            let is_listed = listing?.open.iter().any(|listed| listed.number == number);
            ensure!(!is_listed, "the forge lists the merge request, but does not find it");
            let state =
                if last.mr.state == MrState::Open { MrState::Closed } else { last.mr.state };
            Ok(Observation { mr: MergeRequest { state, ..last.mr }, code: None })
        }
    }
}

/// Nothing more of it is run, and its locks can still expire.
async fn out_of_reach(app: &App, subject: &Subject) -> Result<Observation> {
    let ledger = app.store.begin().await?.ledger(subject.id).await?;
    let mr = ledger.context("the merge request cannot be found")?.summary.mr;
    Ok(Observation { mr, code: Some(Err(Problem::OutOfReach)) })
}

/// An MR that was merged since the forge called it open seems to change nothing, and would turn
/// green. The forge can be a moment late in saying so.
async fn rule_out_merge(app: &App, job: &ClaimedJob, revision: Revision) -> Result<()> {
    let (repo, number) = (&job.subject.repo, job.subject.number()?);
    let mirror = app.data.mirror(repo);
    if blocking(move || mirror.contains(&revision.base, &revision.head)).await? {
        let mr = app.forges.at(&repo.host)?.merge_request(repo, number).await?;
        ensure!(
            mr.state == MrState::Open && job.attempt > QUIET_ATTEMPTS,
            "the base branch already holds the head, so it may just have been merged"
        );
    }
    Ok(())
}

pub(super) async fn remote(app: &App, repo: &Repo) -> Result<Remote> {
    let GitAccess { base, url, username, password } =
        app.forges.at(&repo.host)?.git_access(repo).await?;
    Ok(Remote { url, credentials: Credentials { base, username, password } })
}

async fn read_code(
    app: &Arc<App>,
    subject: &Subject,
    mr: &MergeRequest,
    wanted: Vec<RootId>,
) -> Result<Result<(Sight, Survey), Problem>> {
    let repo = &subject.repo;
    let ledger = app.store.begin().await?.ledger(subject.id).await?;
    let last = ledger.as_ref().and_then(|ledger| ledger.summary.sight.clone().ok());
    let preparation = ledger.as_ref().and_then(|ledger| ledger.summary.hooks.preparation.clone());
    let mut known = Known::of(ledger.as_ref());
    known.requested.extend(wanted);
    let remote = remote(app, repo).await?;
    let head_ref = app.forges.at(&repo.host)?.head_ref(mr.number);
    let (app, repo, mr) = (app.clone(), repo.clone(), mr.clone());
    blocking(move || {
        let mirror = app.data.mirror(&repo);
        let fetched = mirror.fetch(&remote, [&head_ref, &branch_ref(&mr)]);
        let [head, base] = fetched.with_context(|| {
            format!("The fetch from {} failed; check that the server reaches it and that its token may read the code", remote.url)
        })?;
        ensure!(head == mr.head, "The forge names {} as the head, but git gives {}", mr.head.short(), head.short());

        let fork_point = mirror.merge_base(&base, &head)?;
        let diff = mirror.diff(&fork_point, &head)?;
        let (commit, before) = match app.settings.checkout_strategy {
            CheckoutStrategy::Branch => (head.clone(), &fork_point),
            CheckoutStrategy::Merge => match mirror.merge(&base, &head)? {
                Merge::Clean(commit) => (commit, &base),
                Merge::Conflict(files) => return Ok(Err(Problem::Conflict(files))),
            },
        };
        // Git carries an edit along when the base has moved the file, so it can land on another path.
        let mut changed = diff.paths;
        if commit != head {
            changed.extend(mirror.diff(&base, &commit)?.paths);
            changed.sort();
            changed.dedup();
        }
        let tree = mirror.tree_id(before)?;
        let before = Revision { head: before.clone(), base: before.clone(), commit: before.clone(), tree, generated: None };
        let revision = Revision { tree: mirror.tree_id(&commit)?, head, base, commit, generated: None };
        let revision = match hooks::prepared(&app, &repo, preparation.as_ref(), revision)? {
            Ok(revision) => revision,
            Err(problem) => return Ok(Err(problem)),
        };
        let generated = hooks::generated(&app, &revision)?;
        if app.settings.hooks.include_git_untracked_files {
            changed.extend(generated.iter().flat_map(|generated| generated.untracked.clone()));
        }
        let commits = [&revision.commit, &before.commit];
        let survey = survey(&app, &repo, &mr.base_branch, commits, generated.as_ref(), &changed, &known)?;
        let literals = match last.filter(|last| last.diff == diff.digest) {
            Some(last) => last.literals,
            None => added_literals(&mirror.patch(&fork_point, &revision.head)?),
        };
        Ok(survey.map(|survey| (Sight { revision, before, diff: diff.digest, literals }, survey)))
    })
    .await
}

/// The roots of `commit`, and which of them `changed` affects. It blocks.
pub(super) fn survey(
    app: &App,
    repo: &Repo,
    base_branch: &str,
    [commit, before]: [&CommitId; 2],
    generated: Option<&Generated>,
    changed: &[RepoPath],
    known: &Known,
) -> Result<Result<Survey, Problem>> {
    let mirror = app.data.mirror(repo);
    let mut entries = mirror.list(commit)?;
    let blobs = mirror.blobs()?.reading_ahead(&entries)?;
    let blobs = Layered(generated, &blobs);
    generated.inspect(|generated| generated.lay_over(&mut entries));
    let (tree, base) = (Tree::new(entries, &blobs), Tree::new(mirror.list(before)?, &blobs));
    let context = Context {
        repo,
        rules: &app.rules.for_repo(repo),
        base_branch: Some(base_branch),
        environment: &app.environment,
        workspaces: &known.workspaces,
        requested: &known.requested,
    };
    match roots::survey(&tree, &base, changed, &context) {
        Ok(survey) => Ok(Ok(survey)),
        Err(SurveyError::Config(error)) => Ok(Err(Problem::RepoFile(error.to_string()))),
        Err(SurveyError::Cycle(roots)) => Ok(Err(Problem::Cycle(roots))),
        Err(SurveyError::Read(error)) => Err(error.into()),
    }
}

/// Brings back a plan's commit, when the mirror is another server's or was lost.
pub(super) async fn restore(app: &App, repo: &Repo, revision: &Revision) -> Result<()> {
    let (mirror, remote, revision) =
        (app.data.mirror(repo), remote(app, repo).await?, revision.clone());
    blocking(move || {
        mirror.fetch(&remote, [revision.head.as_str(), revision.base.as_str()])?;
        if revision.commit != revision.head {
            mirror.merge(&revision.base, &revision.head)?;
        }
        Ok(())
    })
    .await
}

/// Whoever gets a lock next must plan on a base that holds this merge, or would offer to undo it.
async fn await_merge(
    app: &Arc<App>,
    job: &ClaimedJob,
    mr: &MergeRequest,
    merge: &CommitId,
) -> Result<()> {
    let subject = &job.subject;
    let ledger = app.store.begin().await?.ledger(subject.id).await?;
    if ledger.is_none_or(|ledger| ledger.claims(subject.id).is_empty()) {
        return Ok(());
    }
    let (mirror, remote) = (app.data.mirror(&subject.repo), remote(app, &subject.repo).await?);
    let (branch, merge) = (branch_ref(mr), merge.clone());
    blocking(move || {
        let [base] = mirror.fetch(&remote, [&branch])?;
        ensure!(
            mirror.contains(&base, &merge)?,
            "{branch} does not hold the merge {} yet",
            merge.short()
        );
        Ok(())
    })
    .await
}

pub(super) fn branch_ref(mr: &MergeRequest) -> String {
    format!("refs/heads/{}", mr.base_branch)
}
