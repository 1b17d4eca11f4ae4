//! Gives a merge queue's commits our statuses, and keeps them true until the queue is done.

use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::App;
use super::observe::observe;
use super::turn::Turn;
use super::workers::is_outage;
use crate::gate::Ledger;
use crate::model::{MergeGroup, Status};
use crate::report::reconcile_statuses;
use crate::store::{ClaimedJob, Message, Subject, Tx};

/// The queue's listing can trail its webhook. These take a quarter of a minute.
const ATTEMPTS: i64 = 6;

/// The job's subject is the group's last merge request.
pub(super) async fn check(app: &Arc<App>, job: &ClaimedJob, group: &MergeGroup) -> Result<()> {
    let subject = &job.subject;
    let members = app.forges.at(&subject.repo.host)?.group_members(&subject.repo, group).await;
    let members = members.map_err(anyhow::Error::from).and_then(|members| {
        members.ok_or_else(|| anyhow!("the merge queue does not list it; queue it again"))
    });
    let members = match members {
        Err(error) if job.attempt < ATTEMPTS || is_outage(&error) => return Err(error),
        members => members,
    };
    let mut turn = Turn::begin(app, job, &observe(app, job).await?).await?;
    match members {
        Ok(members) => turn.tx.save_merge_group(subject, group, &members).await?,
        // Once the queue has merged it, its commit may be the base's tip.
        Err(_) if !turn.ledger.is_open() || turn.ledger.is_ignored() => {}
        Err(error) => {
            let why = format!("what is in this group is not known: {error}");
            let statuses = app.reporter.failed_group([&turn.ledger].into_iter(), &why);
            send(&mut turn.tx, subject, group, statuses).await?;
        }
    }
    turn.commit().await
}

/// Part of every turn, once its ledger is saved.
pub(super) async fn publish(
    app: &App,
    tx: &mut Tx,
    subject: &Subject,
    ledger: &Ledger,
) -> Result<()> {
    if !ledger.is_open() || ledger.is_ignored() {
        tx.forget_merge_group(subject).await?;
    }
    for (group, members) in tx.merge_groups(subject.repo_id).await? {
        if members.iter().all(|member| member.number != ledger.mr().number) {
            continue;
        }
        let mut known = Vec::new();
        for member in &members {
            let id = tx.subject_for(&subject.repo, member.number).await?;
            known.push((member, tx.ledger(id).await?));
        }
        let wanted = app.reporter.group_statuses(&group, &known);
        let existing = tx.statuses_on(subject, &group.head).await?;
        send(tx, subject, &group, reconcile_statuses(wanted, existing)).await?;
    }
    Ok(())
}

async fn send(
    tx: &mut Tx,
    subject: &Subject,
    group: &MergeGroup,
    statuses: Vec<Status>,
) -> Result<()> {
    for status in statuses {
        let (commit, head_branch) = (group.head.clone(), group.base_branch.clone());
        tx.send(subject, &Message::Status { commit, head_branch, status }).await?;
    }
    Ok(())
}
