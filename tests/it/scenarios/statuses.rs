//! A green status is true.

use insta::assert_snapshot;

use super::kit::*;
use crate::world::{Mr, Setup, State, Step, poll_until, replace, scenario, write};

async fn listing(mr: &Mr<'_>) -> String {
    mr.statuses().await.iter().map(|status| format!("{status}\n")).collect()
}

scenario!(with_no_affected_root_both_succeed_in_silence on github, gitlab, gitea);
async fn with_no_affected_root_both_succeed_in_silence(setup: Setup) {
    let world = setup.require_status("mangrove/apply").start().await;
    let mr = world.open("alice", [note("only"), write(".tflint.hcl", "")]).await;
    assert_eq!(checks(&mr).await, GREEN);
    assert!(mr.comments().await.is_empty());
    mr.merge().await.unwrap();
    world.finish().await;
}

scenario!(apply_is_pending_until_every_root_is_done);
async fn apply_is_pending_until_every_root_is_done(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let mr = world.open("alice", [upgrade()]).await;
    mr.say("alice", "apply -d envs/staging").await;
    assert_snapshot!(listing(&mr).await, @r"
    mangrove/apply [Pending] 1 of 2 roots applied or unchanged
    mangrove/apply: envs/prod/default [Pending] Not applied yet
    mangrove/apply: envs/staging/default [Success] Applied
    mangrove/plan [Success] 2 roots planned
    mangrove/plan: envs/prod/default [Success] 1 to add, 0 to change, 0 to destroy
    mangrove/plan: envs/staging/default [Success] 1 to add, 0 to change, 0 to destroy
    ");
    let link = mr.status("mangrove/apply: envs/staging/default").await.url;
    has(&world.server().get(&link).await.1, "Apply complete!");

    mr.say("alice", "apply -d envs/prod").await;
    assert_eq!(checks(&mr).await, GREEN);
    has(&mr.say("alice", "apply").await, "Nothing to apply");

    mr.push("alice", [replace("envs/prod/main.tf", "module ", "# The service.\nmodule ")]).await;
    has(&mr.report(PROD).await, "no changes");
    assert_eq!((world.applies().len(), checks(&mr).await), (2, GREEN));
    world.finish().await;
}

scenario!(a_failed_root_hides_no_other_and_keeps_apply_pending);
async fn a_failed_root_hides_no_other_and_keeps_apply_pending(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let broken = replace("envs/prod/main.tf", "replicas = 3", "replicas = var.missing");
    let mr = world.open("alice", [upgrade(), broken]).await;
    let results = mr.say("alice", "apply").await;
    has(&results, "Its plan failed");
    assert_eq!(world.applies(), [STAGING]);
    assert_eq!(checks(&mr).await, (State::Failure, State::Pending));
    world.finish().await;
}

scenario!(a_commit_that_heads_two_mrs_gets_the_worse_status);
async fn a_commit_that_heads_two_mrs_gets_the_worse_status(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let first = world.open("alice", [scale_prod(3, 4)]).await;
    let twin = world.open_at("bob", &first.head()).await;
    first.say("alice", "apply").await;
    assert_eq!(checks(&first).await, WAITING);

    twin.close().await;
    assert_eq!(checks(&first).await, GREEN);
    world.finish().await;
}

scenario!(no_pipeline_is_left_open on gitlab);
async fn no_pipeline_is_left_open(setup: Setup) {
    let world = setup.start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    let first = mr.head();
    mr.push("alice", [scale_prod(4, 5)]).await;
    mr.close().await;
    for commit in [first, mr.head()] {
        assert_eq!(world.sim().pipelines(&commit), ["change-1: canceled"]);
    }
    world.finish().await;
}

scenario!(a_status_whose_last_update_never_went_out_is_still_ended);
async fn a_status_whose_last_update_never_went_out_is_still_ended(setup: Setup) {
    let world = setup.start().await;
    let hold = world.hold(Step::Plan, PROD);
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    assert_eq!(mr.status("mangrove/plan").await.description, "Planning 1 root");

    world.sim().fail("^POST .*/statuses/", 503, usize::MAX);
    let taken_in = || poll_until("the inbox", async || world.server().backlog().await.inbox == 0);
    world.without_settling(mr.say("alice", "cancel")).await;
    taken_in().await;
    world.without_settling(mr.close()).await;
    taken_in().await;
    world.sim().recover();
    hold.release().await;
    mr.replies().await;
    assert_eq!(mr.status("mangrove/plan").await.description, "The merge request was closed");
    world.finish().await;
}

scenario!(a_new_pipeline_does_not_open_the_way_to_a_merge on gitlab);
async fn a_new_pipeline_does_not_open_the_way_to_a_merge(setup: Setup) {
    let world = setup.require_status("mangrove/apply").rules(&no_requirements()).start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    world.sim().run_pipeline(mr.number());
    mr.set_status("ci/tests", State::Success).await;
    assert!(mr.merge().await.is_err());

    mr.say("alice", "apply").await;
    assert!(world.sim().pipelines(&mr.head()).iter().all(|it| it.ends_with(": success")));
    mr.merge().await.unwrap();
    world.finish().await;
}
