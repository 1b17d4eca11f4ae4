//! What is applied is merged, and nothing else is.

use insta::assert_snapshot;

use super::kit::*;
use crate::world::{Setup, State, Step, World, poll_until, scenario, write};

fn merging(setup: Setup) -> Setup {
    let keys = ["apply_requirements: []", "delete_source_branch_on_merge: true"];
    setup.rules(&rules(&keys)).require_status("mangrove/apply")
}

scenario!(an_applied_merge_request_is_merged_and_its_branch_deleted on github, gitlab, gitea);
async fn an_applied_merge_request_is_merged_and_its_branch_deleted(setup: Setup) {
    let world = merging(setup).flag("--automerge").start().await;
    let mr = world.open_on("alice", "scale/prod", [scale_prod(3, 4)]).await;
    let replies = mr.say("alice", "apply").await;
    has(&replies, &format!("**Merged** commit `{:.7}` into `main`", mr.head()));
    has(&replies, "The branch `scale/prod` is deleted.");
    assert_eq!(world.parents_of_base()[1], mr.head());
    assert!(!world.has_branch("scale/prod"));

    // It gets the lock that the merge freed.
    let mr = world.open("alice", [scale_prod(4, 5)]).await;
    has(&mr.say("alice", "apply --auto-merge-method squash").await, "**Merged**");
    assert_eq!(world.parents_of_base().len(), 1);
    world.finish().await;
}

scenario!(a_later_push_a_label_and_a_refusal_each_stop_the_merge);
async fn a_later_push_a_label_and_a_refusal_each_stop_the_merge(setup: Setup) {
    let setup = merging(setup).require_status("ci").option("--disable-automerge-label", "hold");
    let world = setup.files([write("mangrove.yaml", "automerge: true\n")]).start().await;
    let merges = || world.sim().calls("^PUT .*/merge$");
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    let hold = world.hold(Step::Apply, PROD);
    mr.say("alice", "apply").await;
    mr.push("alice", [note("unseen")]).await;
    mr.set_status("ci", State::Success).await;
    hold.release().await;
    has(&mr.replies().await, "**Not merged:** its head or its base branch changed after `apply`");
    assert_eq!(checks(&mr).await, GREEN);

    mr.push("alice", [scale_prod(4, 5)]).await;
    mr.label("hold").await;
    has(&mr.say("alice", "apply").await, "**Not merged:** it has the label `hold`.");
    mr.unlabel("hold").await;
    assert_eq!(merges(), 0);

    mr.push("alice", [scale_prod(5, 6)]).await;
    mr.set_status("ci", State::Failure).await;
    let replies = mr.say("alice", "apply").await;
    assert_snapshot!(replies[replies.find("**Not merged").unwrap()..], @"
    **Not merged:** Pull Request is not mergeable.

    - the required check ci did not pass

    Every root is settled, and Mangrove does not try again. Merge it yourself once nothing is in the way.
    ");
    mr.set_status("ci", State::Success).await;
    world.restart_server().await;
    assert_eq!(merges(), 1);
    world.finish().await;
}

scenario!(a_merge_waits_for_its_statuses_outlasts_a_refusal_and_is_made_once);
async fn a_merge_waits_for_its_statuses_outlasts_a_refusal_and_is_made_once(setup: Setup) {
    let world = merging(setup).flag("--automerge").start().await;
    let (sim, mr) = (world.sim(), world.open("alice", [scale_prod(3, 4)]).await);
    let hold = world.hold(Step::Apply, PROD);
    mr.say("alice", "apply").await;
    sim.forbid_merge_commits();
    sim.fail("^POST .*/statuses/", 503, usize::MAX);
    let before = sim.calls("^POST .*/statuses/");
    world.without_settling(hold.release()).await;
    poll_until("the statuses' retries", async || sim.calls("^POST .*/statuses/") >= before + 8)
        .await;
    assert_eq!(sim.calls("^PUT .*/merge$"), 0);

    sim.recover();
    sim.fail("^PUT .*/merge$", 405, 1);
    sim.fail_after_effect("^PUT .*/merge$", 502, 1);
    world.settle().await;
    has(&mr.replies().await, "The branch `change-1` is deleted.");
    assert_eq!((sim.calls("^PUT .*/merge$"), world.parents_of_base().len()), (2, 1));
    world.finish().await;
}

async fn listing(world: &World, commit: &str) -> String {
    world.settle().await;
    world.statuses(commit).await.iter().map(|status| format!("{status}\n")).collect()
}

scenario!(a_merge_group_is_green_only_when_all_in_it_are_settled on github_app_postgres);
async fn a_merge_group_is_green_only_when_all_in_it_are_settled(setup: Setup) {
    let world = merging(setup).flag("--automerge").flag("--enable-policy-checks").start().await;
    let sim = world.sim();
    sim.start_queue();
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    let docs = world.open("bob", [note("docs")]).await;
    sim.enqueue(mr.number());
    let group = sim.enqueue(docs.number());
    assert_snapshot!(listing(&world, &group).await, @"
    mangrove/apply [Failure] #1: 0 of 1 root applied or unchanged
    mangrove/plan [Success] #1: 1 root planned
    mangrove/policy_check [Success] #1: No guard blocks a plan
    ");

    sim.start_queue();
    has(&mr.say("alice", "apply").await, "to the merge queue of `main`");
    let [(_, own_group)] = &sim.queue()[..] else { panic!("it is not queued once") };
    for group in [own_group, &group] {
        has(&listing(&world, group).await, "mangrove/apply [Success] #1: 1 of 1 root applied");
    }
    sim.merge_first_in_queue();
    world.settle().await;
    has(&mr.replies().await, "The branch `change-1` is deleted.");

    let unknown = world.without_webhooks(world.open("bob", [note("unknown")])).await;
    world.without_webhooks(async { sim.enqueue(unknown.number()) }).await;
    let group = sim.enqueue(docs.number());
    has(&listing(&world, &group).await, "mangrove/apply [Failure] #3 is not known");
    world.finish().await;
}
