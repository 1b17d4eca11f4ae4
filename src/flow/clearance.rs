//! Looks up what `plan_requirements` and the lists of teams need to know before a plan starts.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::App;
use super::access::Access;
use super::facts::{self, Purpose};
use super::turn::Turn;
use crate::gate::{Denial, Entry, Facts, Ledger, Observation};
use crate::model::RootId;
use crate::store::{ClaimedJob, Subject};

pub(super) struct Findings {
    facts: Facts,
    /// Why the author may not plan.
    author: BTreeMap<RootId, Denial>,
}

impl Findings {
    /// `None` where every plan may start.
    pub async fn look_up(
        app: &Arc<App>,
        subject: &Subject,
        ledger: &Ledger,
    ) -> Result<Option<Self>> {
        if !may_hold_back(app, subject, ledger) {
            return Ok(None);
        }
        let author = Access::denials_of_author(app, subject, ledger).await?;
        let entries: Vec<&Entry> = ledger.affected().collect();
        let needs = entries.iter().flat_map(|entry| &entry.root.config.plan_requirements);
        let needs = Vec::from_iter(needs.copied());
        let facts = facts::gather(app, subject, ledger, Purpose::Plan, &entries, &needs).await?;
        Ok(Some(Self { facts, author }))
    }

    pub fn judge(mut self, turn: &mut Turn<'_>) {
        // An approval can be given on a head before we have seen it.
        self.facts.history.foresee(turn.sightings());
        turn.ledger.clear_plans(&self.facts, |root| self.author.get(root).cloned());
    }
}

fn may_hold_back(app: &App, subject: &Subject, ledger: &Ledger) -> bool {
    app.vets_authors(subject) || ledger.has_plan_requirements()
}

/// Begins a turn in which every plan that is due can start, or is told why not.
pub(super) async fn begin<'a>(
    app: &'a Arc<App>,
    job: &'a ClaimedJob,
    observation: &Observation,
) -> Result<Turn<'a>> {
    let mut turn = Turn::begin(app, job, observation).await?;
    if !may_hold_back(app, &job.subject, &turn.ledger) {
        return Ok(turn);
    }
    turn.settle().await?;
    if !turn.ledger.lacks_clearance() && turn.ledger.unmet_for_plans().next().is_none() {
        return Ok(turn);
    }
    // No transaction spans a call to the forge, so this one is rolled back.
    let ledger = turn.ledger.clone();
    drop(turn);
    let findings = Findings::look_up(app, &job.subject, &ledger).await?;
    let mut turn = Turn::begin(app, job, observation).await?;
    findings.into_iter().for_each(|findings| findings.judge(&mut turn));
    Ok(turn)
}
