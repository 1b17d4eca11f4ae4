//! The requests that merge a merge request and delete its branch.

use serde_json::{Value, json};

use super::{Params, detailed_merge_status, json};
use crate::world::sim::model::Model;
use crate::world::sim::wire::Answer;

pub fn merge(model: &mut Model, number: u64, params: &Params) -> Answer {
    // After a change, nothing merges until the checks in the background have been asked for.
    let is_checked = std::mem::replace(&mut model.pull_mut(number).examined, true);
    if !is_checked || detailed_merge_status(model, model.pull(number)) != "mergeable" {
        return Answer::error(405, "405 Method Not Allowed");
    }
    if !model.is_pinned(number, params.get("sha").map(String::as_str)) {
        return Answer::error(409, "SHA does not match HEAD of source branch");
    }
    model.land_as_bot(number, params.get("squash").is_some_and(|squash| squash == "true"));
    Answer::ok(json::merge_request(model, model.pull(number), "not_open"))
}

pub fn branch(model: &Model, name: &str) -> Option<Answer> {
    let (id, default) = (model.tips.get(name)?, name == model.default_branch);
    Some(Answer::ok(json!({"name": name, "default": default, "commit": {"id": id}})))
}

pub fn delete_branch(model: &mut Model, name: &str) -> Option<Answer> {
    model.delete_branch(name).then(|| Answer::new(204, Value::Null))
}
