//! What happens on `approve_policies`.

use std::collections::BTreeMap;

use anyhow::Result;

use super::comment::Request;
use crate::command::WaiverChange;
use crate::config::Guard;
use crate::gate::{Entry, Lookup, Petition};
use crate::model::{RootId, Verb};
use crate::report::Answer;

pub(super) async fn waive(
    request: &Request<'_>,
    roots: &[RootId],
    only: Option<&str>,
    change: WaiverChange,
) -> Result<()> {
    let named = |entry: &Entry| -> Vec<Guard> {
        let guards = entry.root.config.guards.iter();
        guards.filter(|guard| only.is_none_or(|name| guard.is_called(name))).cloned().collect()
    };
    let guards =
        Vec::from_iter(roots.iter().filter_map(|id| request.ledger.get(id)).flat_map(named));
    let teams = memberships(request, &guards).await?;

    let mut turn = request.turn().await?;
    let history = turn.tx.history(request.job.subject.id).await?;
    let author = &request.observation.mr.author;
    let petition = Petition { order: &request.order, author, teams: &teams, history: &history };
    let mut results = Vec::new();
    for id in roots {
        let Some(entry) = turn.ledger.entries.get_mut(id) else { continue };
        for guard in named(entry) {
            let result = match change {
                WaiverChange::Give => entry.waive(&guard, &petition),
                WaiverChange::Withdraw => entry.withdraw_waivers(&guard, &petition),
            };
            results.extend(result.map(|result| (id.clone(), guard, result)));
        }
    }
    let answer =
        if results.is_empty() { Answer::NothingToDo(Verb::Waive) } else { Answer::Waived(results) };
    request.answer(turn, answer).await
}

/// Asks about each team once, and only where the commenter is not an owner by name.
async fn memberships(
    request: &Request<'_>,
    guards: &[Guard],
) -> Result<BTreeMap<String, Lookup<bool>>> {
    let (repo, user) = (&request.job.subject.repo, &request.order.by);
    let (forge, mut found) = (request.app.forges.at(&repo.host)?, BTreeMap::new());
    for guard in guards.iter().filter(|guard| !guard.owners.has_user(&user.login)) {
        for team in &guard.owners.teams {
            if !found.contains_key(team) {
                let is_member = forge.is_in_team(repo, team, user).await;
                found.insert(team.clone(), is_member.map_err(|error| error.to_string()));
            }
        }
    }
    Ok(found)
}
