//! What happens on a comment.

use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use tracing::info;

use super::admission::occasion;
use super::observe::observe;
use super::turn::{Turn, observed, run_ids};
use super::waive::waive;
use super::{App, apply, facts};
use crate::command::{self, Command, Parsed, Target, Triggers};
use crate::config::Requirement;
use crate::gate::{
    Facts, Ledger, Moment, Observation, Occasion, Order, Stage, Unmet, may_force_unlock, may_skip,
};
use crate::model::{Comment, LockId, MergeWish, RootId, Via};
use crate::report::{Answer, Post, Verb};
use crate::store::{ClaimedJob, Message};

/// A command from a writer, with the merge request as it is now.
pub(super) struct Request<'a> {
    pub app: &'a Arc<App>,
    pub job: &'a ClaimedJob,
    pub order: Order,
    pub occasion: Occasion,
    pub observation: Observation,
    /// The ledger as the command will find it.
    pub ledger: Ledger,
}

pub(super) async fn handle(
    app: &Arc<App>,
    job: &ClaimedJob,
    comment: &Comment,
    received_at: Timestamp,
) -> Result<()> {
    let (repo, reporter) = (&job.subject.repo, &app.reporter);
    let forge = app.forges.at(&repo.host)?;
    let triggers = Triggers::new(&forge.login().await?, app.settings.executable_name.as_deref());
    let command = match command::parse(&comment.body, &triggers) {
        Parsed::Ignore => return reply(app, job, None).await,
        Parsed::Reply(mistake) => {
            return reply(app, job, Some(reporter.mistake(comment.id, &mistake))).await;
        }
        Parsed::Run(command) => command,
    };
    let (verb, target) = match &command {
        Command::Help => return reply(app, job, Some(reporter.help(comment.id))).await,
        Command::Plan { target, .. } => (Verb::Plan, target),
        Command::Apply { target, .. } => (Verb::Apply, target),
        Command::Skip { target, .. } => (Verb::Skip, target),
        Command::Unlock { target } => (Verb::Unlock, target),
        Command::Cancel { target } => (Verb::Cancel, target),
        Command::ForceUnlock { target, .. } => (Verb::ForceUnlock, target),
        Command::Waive { target, .. } => (Verb::Waive, target),
    };
    info!(user = comment.author.login, %target, "{verb:?}");
    if !forge.can_write(repo, &comment.author).await? {
        return reply(app, job, Some(reporter.no_write_access(comment.id, &comment.author.login)))
            .await;
    }

    // Letting go of things has to work at once, whatever state the forge or the code is in.
    let lets_go = matches!(verb, Verb::Unlock | Verb::Cancel);
    let stored = app.store.begin().await?.ledger(job.subject.id).await?;
    let observation = match stored.as_ref().filter(|_| lets_go) {
        Some(ledger) => Observation { mr: ledger.mr().clone(), code: None },
        None => observe(app, job).await?,
    };
    let moment = Moment { by_forge: comment.written_at, by_us: received_at };
    let merge = if let Command::Apply { merge, .. } = command { merge } else { MergeWish::Default };
    let order = Order { via: Via::Comment(comment.id), by: comment.author.clone(), moment, merge };
    let (occasion, ledger) = (occasion(&command, target, &order), observed(stored, &observation));
    let request = Request { app, job, order, occasion, ledger, observation };
    if !lets_go && !request.passes_hooks(verb).await? {
        return Ok(());
    }

    let obstacles = request.ledger.obstacles();
    if !obstacles.is_empty() && !lets_go {
        return request.refuse(Answer::Stopped(verb, obstacles)).await;
    }
    let roots = match request.ledger.select(target, request.observation.roots()) {
        Ok(roots) => roots,
        Err(no_match) => {
            return request.refuse(Answer::NoMatch(verb, target.clone(), no_match)).await;
        }
    };
    match &command {
        Command::Plan { args, .. } => request.plan(target, &roots, args).await,
        Command::Apply { .. } => apply::order(&request, target, &roots).await,
        Command::Skip { reason, .. } => request.skip(&roots, reason).await,
        Command::Unlock { .. } => request.unlock(&roots).await,
        Command::Cancel { .. } => request.cancel(&roots).await,
        Command::ForceUnlock { id, .. } => request.force_unlock(&roots, id).await,
        Command::Waive { guard, change, .. } => {
            waive(&request, &roots, guard.as_deref(), *change).await
        }
        Command::Help => reply(app, job, Some(reporter.help(comment.id))).await,
    }
}

/// Tells the author of a command that it was not run, since every command gets an answer.
pub(super) async fn give_up(
    app: &App,
    job: &ClaimedJob,
    comment: &Comment,
    cause: &str,
) -> Result<()> {
    let triggers = Triggers::new("", app.settings.executable_name.as_deref());
    let is_prose = command::parse(&comment.body, &triggers) == Parsed::Ignore;
    let may_be_ours = !is_prose || comment.body.trim_start().starts_with('@');
    reply(app, job, may_be_ours.then(|| app.reporter.fault(comment.id, cause))).await
}

/// Ends a job that does not touch the ledger.
async fn reply(app: &App, job: &ClaimedJob, post: Option<Post>) -> Result<()> {
    let mut tx = app.store.begin().await?;
    if let Some(post) = post {
        tx.send(&job.subject, &Message::Comment(post)).await?;
    }
    tx.complete(job).await?;
    tx.commit().await
}

impl Request<'_> {
    /// Opens the turn, with the ledger ready to be judged.
    pub async fn turn(&self) -> Result<Turn<'_>> {
        let mut turn = Turn::begin(self.app, self.job, &self.observation).await?;
        let rules = self.app.rules.for_repo(&self.job.subject.repo).workflows;
        turn.ledger.note_command(&self.occasion, &rules);
        turn.settle().await?;
        Ok(turn)
    }

    pub async fn answer(&self, mut turn: Turn<'_>, answer: Answer) -> Result<()> {
        turn.answer = Some((self.order.via, answer));
        turn.commit().await
    }

    async fn refuse(&self, answer: Answer) -> Result<()> {
        self.answer(self.turn().await?, answer).await
    }

    async fn plan(&self, target: &Target, roots: &[RootId], args: &[String]) -> Result<()> {
        let mut turn = self.turn().await?;
        if let Some(refusal) = self.trust_fork(&mut turn).await? {
            return self.answer(turn, refusal).await;
        }
        let (mut asked, mut refused) = (Vec::new(), Vec::new());
        for id in roots {
            let skipped =
                turn.ledger.get(id).is_some_and(|entry| matches!(entry.stage, Stage::Skipped(_)));
            let known = turn.ledger.get(id).map(|entry| &entry.root);
            let root = known
                .or_else(|| self.observation.roots().iter().find(|root| root.id == *id))
                .cloned();
            let outcome = match &root {
                Some(_) if skipped && *target == Target::All => Err(Unmet::Skipped),
                Some(root) => turn.ledger.request_plan(root, args),
                None => Err(Unmet::NotAffected),
            };
            match outcome {
                Ok(notice) => {
                    turn.notices.extend(notice);
                    asked.push(id.clone());
                }
                Err(why) => refused.push((id.clone(), vec![why])),
            }
        }
        let answer = if roots.is_empty() {
            Answer::NothingToDo(Verb::Plan)
        } else {
            Answer::Planning { roots: asked, refused }
        };
        self.answer(turn, answer).await
    }

    async fn skip(&self, roots: &[RootId], reason: &str) -> Result<()> {
        let [id] = roots else { return self.refuse(Answer::NothingToDo(Verb::Skip)).await };
        let facts = self.approvals().await?;
        let mut turn = self.turn().await?;
        let unmet = match turn.ledger.get(id) {
            Some(entry) => may_skip(&turn.ledger, entry, &self.order, &facts),
            None => vec![Unmet::NotAffected],
        };
        if !unmet.is_empty() {
            return self.answer(turn, Answer::Refused(Verb::Skip, vec![(id.clone(), unmet)])).await;
        }
        turn.ledger.skip(id, &self.order.by, reason);
        self.answer(turn, Answer::Skipped(id.clone())).await
    }

    /// Its result is its answer.
    async fn force_unlock(&self, roots: &[RootId], lock: &LockId) -> Result<()> {
        let [id] = roots else { return self.refuse(Answer::NothingToDo(Verb::ForceUnlock)).await };
        let (subject, facts) = (self.job.subject.id, self.approvals().await?);
        let mut turn = self.turn().await?;
        let unmet = match turn.ledger.get(id) {
            Some(entry) => {
                let other = turn.tx.other_user_of(&entry.root.state, subject).await?;
                may_force_unlock(&turn.ledger, entry, &self.order, &facts, other)
            }
            None => vec![Unmet::NotAffected],
        };
        if !unmet.is_empty() {
            let refused = vec![(id.clone(), unmet)];
            return self.answer(turn, Answer::Refused(Verb::ForceUnlock, refused)).await;
        }
        let run = run_ids()?.next();
        let task = run.and_then(|run| turn.ledger.force_unlock(id, lock, &self.order, run));
        turn.tx.queue_run(subject, &task.context("the root cannot be run")?).await?;
        turn.commit().await
    }

    async fn approvals(&self) -> Result<Facts> {
        let needs = [Requirement::Approved];
        facts::gather(self.app, &self.job.subject, &self.ledger, &[], &needs).await
    }

    async fn unlock(&self, roots: &[RootId]) -> Result<()> {
        let mut turn = self.turn().await?;
        let mut unlocked = Vec::new();
        for id in roots {
            if let Some((how, notice)) =
                turn.ledger.entries.get_mut(id).and_then(|entry| entry.unlock())
            {
                turn.notices.extend(notice);
                unlocked.push((id.clone(), how));
            }
        }
        let answer = if unlocked.is_empty() {
            Answer::NothingToDo(Verb::Unlock)
        } else {
            Answer::Unlocked(unlocked)
        };
        self.answer(turn, answer).await
    }

    async fn cancel(&self, roots: &[RootId]) -> Result<()> {
        let mut turn = self.turn().await?;
        let cancel = |id: &RootId| Some((id.clone(), turn.ledger.entries.get_mut(id)?.cancel()?));
        let cancelled: Vec<_> = roots.iter().filter_map(cancel).collect();
        let answer = if cancelled.is_empty() {
            Answer::NothingToDo(Verb::Cancel)
        } else {
            Answer::Cancelled(cancelled)
        };
        self.answer(turn, answer).await
    }
}
