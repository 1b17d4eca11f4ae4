//! One lock per state, with a queue.

use insta::assert_snapshot;

use super::kit::*;
use crate::world::{Setup, Step, scenario, write};

scenario!(the_second_mr_previews_and_takes_its_turn on github, gitlab_postgres, gitea);
async fn the_second_mr_previews_and_takes_its_turn(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let first = world.open("alice", [add(PROD, "first")]).await;
    let second = world.open("bob", [add(PROD, "second")]).await;
    has(&second.report(PROD).await, "as number 1 in the queue");
    has(&second.status("mangrove/apply").await.description, "waiting for");
    assert!(world.plans()[1].args.contains(&"-lock=false".into()));
    assert_eq!(checks(&second).await, WAITING);
    has(&second.say("bob", "apply").await, "Its lock is held by");

    first.say("alice", "apply").await;
    assert_eq!(checks(&second).await, WAITING);
    first.merge().await.unwrap();
    has(&second.report(PROD).await, "1 to add, 0 to change, 0 to destroy\n");
    assert_eq!(checks(&second).await, PLANNED);
    has(&second.say("bob", "apply").await, "**Applied**");
    world.finish().await;
}

scenario!(closing_and_unlock_pass_the_lock_on_in_order on github, github_postgres);
async fn closing_and_unlock_pass_the_lock_on_in_order(setup: Setup) {
    let world = setup.start().await;
    let first = world.open("alice", [add(PROD, "first")]).await;
    let second = world.open("bob", [add(PROD, "second")]).await;
    let third = world.open("carol", [add(PROD, "third")]).await;
    has(&third.report(PROD).await, "as number 2 in the queue");

    first.close().await;
    assert_eq!(checks(&second).await, PLANNED);
    has(&third.report(PROD).await, "as number 1 in the queue");

    assert_snapshot!(second.say("bob", "unlock").await, @"**Unlocked** `envs/prod`. Unapplied plans are dropped; a push or `mangrove plan` makes new ones.");
    assert_eq!((checks(&second).await, checks(&third).await), (WAITING, PLANNED));
    world.push_to_base([note("unrelated")]).await;
    has(&second.report(PROD).await, "not planned (unlocked)");

    first.reopen().await;
    second.push("bob", [note("again")]).await;
    has(&first.report(PROD).await, "as number 1 in the queue");
    has(&second.report(PROD).await, "as number 2 in the queue");
    world.finish().await;
}

scenario!(a_name_does_not_dodge_the_lock);
async fn a_name_does_not_dodge_the_lock(setup: Setup) {
    let world = setup.start().await;
    world.open("alice", [add(PROD, "first")]).await;
    let renamed = write("mangrove.yaml", "projects:\n- {name: other, dir: envs/prod}\n");
    let second = world.open("bob", [add(PROD, "second"), renamed]).await;
    has(&second.report("other").await, "Waiting for the lock");
    world.finish().await;
}

scenario!(of_two_mrs_that_want_each_others_lock_the_newer_yields on github, github_postgres);
async fn of_two_mrs_that_want_each_others_lock_the_newer_yields(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let older = world.open("alice", [add(PROD, "a")]).await;
    let newer = world.open("bob", [add(STAGING, "b")]).await;
    newer.push("bob", [add(PROD, "b")]).await;
    older.push("alice", [add(STAGING, "a")]).await;

    assert_eq!((checks(&older).await, checks(&newer).await), (PLANNED, WAITING));
    has(&newer.report(STAGING).await, "(preview)");
    has(&newer.say("bob", "apply").await, "**Not applied:** `envs/prod`, `envs/staging`");

    older.say("alice", "apply").await;
    older.merge().await.unwrap();
    newer.say("bob", "apply").await;
    assert_eq!(checks(&newer).await, GREEN);
    world.finish().await;
}

scenario!(applied_locks_in_a_circle_tell_both_mrs_the_way_out);
async fn applied_locks_in_a_circle_tell_both_mrs_the_way_out(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let older = world.open("alice", [add(PROD, "a")]).await;
    let newer = world.open("bob", [add(STAGING, "b")]).await;
    older.say("alice", "apply").await;
    newer.say("bob", "apply").await;
    older.push("alice", [add(STAGING, "a")]).await;
    newer.push("bob", [add(PROD, "b")]).await;

    for report in [older.report(STAGING).await, newer.report(PROD).await] {
        has(&report, "`mangrove unlock -d envs/prod` on [`acme/infra#1`]");
        has(&report, "`mangrove unlock -d envs/staging` on [`acme/infra#2`]");
    }
    has(&newer.say("bob", "unlock -d envs/staging").await, "is not merged");
    assert_eq!(checks(&older).await, PLANNED);
    lacks(&newer.report(PROD).await, "Deadlock");
    world.finish().await;
}

scenario!(a_running_apply_keeps_its_lock_through_unlock_and_close);
async fn a_running_apply_keeps_its_lock_through_unlock_and_close(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let first = world.open("alice", [add(PROD, "first")]).await;
    let second = world.open("bob", [add(PROD, "second")]).await;
    let hold = world.hold(Step::Apply, PROD);
    first.say("alice", "apply").await;
    hold.reached().await;

    has(&first.say("alice", "unlock").await, "whose state is being written");
    first.close().await;
    has(&first.replies().await, "Closed without merging");
    has(&second.report(PROD).await, "another apply is running");
    assert_eq!(checks(&second).await, WAITING);

    hold.release().await;
    has(&first.replies().await, "**Applied**");
    has(&second.report(PROD).await, "**Destroys** `terraform_data.first`");
    assert_eq!(checks(&second).await, PLANNED);
    world.finish().await;
}

scenario!(closing_cancels_a_running_plan_and_leaves_no_lock on github, gitlab);
async fn closing_cancels_a_running_plan_and_leaves_no_lock(setup: Setup) {
    let world = setup.start().await;
    let hold = world.hold(Step::Plan, PROD);
    let first = world.open("alice", [add(PROD, "first")]).await;
    first.close().await;
    hold.interrupted().await;
    hold.release().await;
    assert_ne!(checks(&first).await.0, WAITING.0);
    has(&first.say("alice", "plan").await, "is closed");

    let second = world.open("bob", [add(PROD, "second")]).await;
    assert_eq!(checks(&second).await, PLANNED);
    world.finish().await;
}

scenario!(locks_can_wait_for_the_apply);
async fn locks_can_wait_for_the_apply(setup: Setup) {
    let on_apply = rules(&["apply_requirements: []", "repo_locks: {mode: on_apply}"]);
    let world = setup.rules(&on_apply).start().await;
    let first = world.open("alice", [add(PROD, "first")]).await;
    let second = world.open("bob", [add(PROD, "second")]).await;
    assert_eq!((checks(&first).await, checks(&second).await), (PLANNED, PLANNED));

    second.say("bob", "apply").await;
    second.push("bob", [add(PROD, "more")]).await;
    has(&first.say("alice", "apply").await, "Its lock is held by");
    has(&first.report(PROD).await, "as number 1 in the queue");
    assert_eq!(world.applies().len(), 1);

    let third = world.open("carol", [add(PROD, "third")]).await;
    has(&third.report(PROD).await, "as number 2 in the queue");
    let plans = world.plans().len();
    second.close().await;
    has(&second.replies().await, "Closed without merging");
    assert_eq!(world.plans().len(), plans + 2, "each that waited is planned once more");
    assert_eq!((checks(&first).await, checks(&third).await), (PLANNED, PLANNED));
    world.finish().await;
}
