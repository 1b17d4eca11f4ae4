//! The requests that merge a pull request or queue it.

use serde_json::{Value, json};

use super::{error, mergeable_state};
use crate::world::sim::model::Model;
use crate::world::sim::wire::Answer;

pub fn merge(model: &mut Model, number: u64, fields: &Value) -> Answer {
    let method = fields["merge_method"].as_str().unwrap_or("merge");
    if !model.is_pinned(number, fields["sha"].as_str()) {
        error(409, "Head branch was modified. Review and try the merge again.")
    } else if model.merging.queue.is_some() {
        error(405, "Changes must be made through the merge queue.")
    } else if method == "merge" && model.merging.forbids_merge_commits {
        error(405, "Merge commits are not allowed on this repository.")
    } else if !is_mergeable(model, number) {
        error(405, "Pull Request is not mergeable")
    } else {
        let sha = model.land_as_bot(number, method != "merge");
        Answer::ok(
            json!({"sha": sha, "merged": true, "message": "Pull Request successfully merged"}),
        )
    }
}

/// The mutation `enqueuePullRequest`.
pub fn enqueue(model: &mut Model, input: &Value) -> Answer {
    let id = input["pullRequestId"].as_str().and_then(|id| id.strip_prefix("PR_"));
    let number = id.and_then(|number| model.number(number)).expect("no such pull request");
    if !model.is_pinned(number, input["expectedHeadOid"].as_str()) || !is_mergeable(model, number) {
        let problem = json!({"type": "UNPROCESSABLE", "message": "Pull request is not mergeable"});
        return Answer::ok(json!({"data": {"enqueuePullRequest": null}, "errors": [problem]}));
    }
    model.enqueue(number);
    Answer::ok(json!({"data": {"enqueuePullRequest": {"clientMutationId": null}}}))
}

pub fn delete_branch(model: &mut Model, name: &str) -> Answer {
    match model.delete_branch(name) {
        true => Answer::new(204, Value::Null),
        false => error(422, "Reference does not exist"),
    }
}

fn is_mergeable(model: &Model, number: u64) -> bool {
    matches!(mergeable_state(model, model.pull(number)), "clean" | "unstable")
}
