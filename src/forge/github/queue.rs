//! Merge groups. A webhook names only a group's last pull request, but those ahead of it in the
//! queue are in its commit too, and can be merged on its statuses alone.

use serde::Deserialize;
use serde_json::json;

use super::api::Api;
use crate::forge::webhook::parse;
use crate::forge::{Event, Result, WebhookError};
use crate::model::{CommitId, GroupMember, MergeGroup, MrNumber, Repo};

pub fn event(json: &[u8], repo: Repo) -> Result<Event, WebhookError> {
    #[derive(Deserialize)]
    struct Payload {
        merge_group: Group,
    }
    #[derive(Deserialize)]
    struct Group {
        head_sha: CommitId,
        head_ref: String,
        base_ref: String,
    }
    let Group { head_sha: head, head_ref, base_ref } = parse::<Payload>(json)?.merge_group;
    let number = last_number(&head_ref)
        .ok_or_else(|| WebhookError::Malformed(format!("{head_ref:?} names no pull request")))?;
    let base_branch = base_ref.strip_prefix("refs/heads/").unwrap_or(&base_ref).into();
    Ok(Event::Grouped { repo, number, group: MergeGroup { head, base_branch } })
}

/// From `refs/heads/gh-readonly-queue/BASE/pr-NUMBER-COMMIT`.
fn last_number(head_ref: &str) -> Option<MrNumber> {
    let (number, _) = head_ref.rsplit('/').next()?.strip_prefix("pr-")?.split_once('-')?;
    number.parse().ok().map(MrNumber)
}

#[derive(Deserialize)]
struct Data {
    repository: Repository,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Repository {
    merge_queue: Option<Queue>,
}

#[derive(Deserialize)]
struct Queue {
    entries: Entries,
}

#[derive(Deserialize)]
struct Entries {
    nodes: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    position: u64,
    /// Null until its group is built.
    head_commit: Option<Commit>,
    pull_request: PullRequest,
}

#[derive(Deserialize)]
struct Commit {
    oid: CommitId,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullRequest {
    number: MrNumber,
    head_ref_oid: CommitId,
}

/// A queue builds at most 100 groups at a time, so one page holds them all.
pub async fn members(
    api: &Api,
    repo: &Repo,
    group: &MergeGroup,
) -> Result<Option<Vec<GroupMember>>> {
    let (owner, name) = repo.path.split_once('/').unwrap_or_default();
    let variables = json!({ "owner": owner, "name": name, "branch": group.base_branch });
    let Data { repository } = api.graphql(repo, include_str!("queue.graphql"), variables).await?;
    Ok(repository.merge_queue.and_then(|queue| up_to(queue.entries.nodes, &group.head)))
}

fn up_to(mut entries: Vec<Entry>, head: &CommitId) -> Option<Vec<GroupMember>> {
    entries.sort_by_key(|entry| entry.position);
    let is_last = |entry: &Entry| entry.head_commit.as_ref().is_some_and(|it| it.oid == *head);
    entries.truncate(entries.iter().position(is_last)? + 1);
    let pulls = entries.into_iter().map(|entry| entry.pull_request);
    Some(pulls.map(|pull| GroupMember { number: pull.number, head: pull.head_ref_oid }).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::tests::{decode, sha};

    #[test]
    fn the_number_is_in_the_last_part_of_the_ref() {
        for (rest, expected) in
            [("main/pr-7-ab", Some(7)), ("pr-1-x/pr-7-ab", Some(7)), ("x", None)]
        {
            let found = last_number(&format!("refs/heads/gh-readonly-queue/{rest}"));
            assert_eq!(found, expected.map(MrNumber));
        }
    }

    #[test]
    fn a_group_holds_all_that_is_ahead_of_it() {
        let entry = |position: u64, head: Option<char>| {
            decode(json!({
                "position": position, "headCommit": head.map(|it| json!({ "oid": sha(it) })),
                "pullRequest": { "number": position * 10, "headRefOid": sha('f') },
            }))
        };
        let numbers = |head| {
            let entries = vec![entry(2, Some('b')), entry(3, None), entry(1, Some('a'))];
            up_to(entries, &sha(head)).map(|all| Vec::from_iter(all.iter().map(|it| it.number.0)))
        };
        assert_eq!(['a', 'b', 'c'].map(numbers), [Some(vec![10]), Some(vec![10, 20]), None]);
    }
}
