//! What expires, what is collected, and what happens without a disk or a database.

use std::fs;

use super::kit::*;
use crate::world::{Setup, State, Step, World, poll_until, scenario};

scenario!(idle_plans_and_locks_expire_and_an_applied_lock_stays);
async fn idle_plans_and_locks_expire_and_an_applied_lock_stays(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let first = world.open("alice", [upgrade()]).await;
    first.say("alice", "apply -d envs/prod").await;
    let second = world.open("bob", [add(PROD, "waits"), add(STAGING, "waits")]).await;

    let hold = world.hold(Step::Plan, STAGING);
    world.change_rules(&rules(&["plan_ttl: 1s"])).await;
    poll_until("the plan to expire", async || first.report(STAGING).await.contains("expired"))
        .await;
    world.settle().await;
    has(&first.replies().await, "**Expired:** the plan of `envs/staging`");
    has(&first.say("alice", "apply").await, "older than the server rule `plan_ttl`");
    has(&second.report(STAGING).await, "(preview)");

    world.change_rules(&rules(&["lock_ttl: 1s"])).await;
    hold.reached().await;
    has(&first.replies().await, "**Expired:** the lock on `envs/staging` and");
    assert_eq!(checks(&first).await, WAITING);
    has(&second.report(PROD).await, "**Waiting for the lock**");

    // This one expires with no restart and no event.
    hold.release().await;
    let expired = async || second.report(STAGING).await.contains("`lock_ttl`");
    poll_until("the lock to expire", expired).await;
    world.settle().await;
    has(&second.replies().await, "**Expired:** the lock on `envs/staging` and");
    world.finish().await;
}

scenario!(what_no_open_mr_needs_is_collected_past_the_budget on github, github_postgres);
async fn what_no_open_mr_needs_is_collected_past_the_budget(setup: Setup) {
    let world =
        setup.option("--disk-budget", "1").option("--reconcile-interval", "2s").start().await;
    let data = world.server().data_dir();
    let counts =
        || ["runs", "work", "mirrors"].map(|it| fs::read_dir(data.join(it)).unwrap().count());
    let is_gone = async |url: &str| world.server().get(url).await.0 == 404;
    let closed = world.open("alice", [add(STAGING, "closed")]).await;
    let open = world.open("alice", [add(PROD, "open")]).await;
    let old = closed.status("mangrove/plan").await.url;
    let kept = open.status("mangrove/plan").await.url;
    let hold = world.hold(Step::Plan, PROD);
    open.say("alice", "plan").await;

    for folder in ["runs", "work"] {
        fs::create_dir_all(data.join(folder).join("7-0123456789abcdef/providers")).unwrap();
        fs::create_dir_all(data.join(folder).join("not-ours")).unwrap();
    }
    fs::create_dir_all(data.join("not-yet/repo/errored.tfstate")).unwrap();
    fs::rename(data.join("not-yet"), data.join("work/8-0123456789abcdef")).unwrap();
    closed.close().await;
    poll_until("a collection", async || is_gone(&old).await && counts() == [2, 3, 1]).await;
    assert!(!is_gone(&kept).await);
    hold.release().await;
    assert_eq!(checks(&open).await, PLANNED);

    open.close().await;
    poll_until("the rest to go", async || is_gone(&kept).await && counts() == [1, 2, 0]).await;
    open.reopen().await;
    assert_eq!(checks(&open).await, PLANNED);
    world.finish().await;
}

/// A webhook that is worth storing, and the server's answer to it.
async fn knock(world: &World) -> (u16, String) {
    let hooks = world.webhooks();
    let opening =
        hooks.iter().find(|hook| String::from_utf8_lossy(&hook.body).contains("\"opened\""));
    world.server().post(opening.unwrap()).await
}

scenario!(a_lost_database_gives_503_and_the_apply_under_way_is_reported_truly on github_postgres);
async fn a_lost_database_gives_503_and_the_apply_under_way_is_reported_truly(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    let hold = world.hold(Step::Apply, PROD);
    mr.say("alice", "apply").await;

    world.postgres().crash();
    world.without_settling(hold.release()).await;
    let ((code, text), (ready, _)) = tokio::join!(knock(&world), world.server().get("/readyz"));
    assert_eq!((code, ready), (503, 503));
    has(&text, "cannot use its database");
    poll_until("the apply", async || !world.state(PROD).is_empty()).await;
    assert_eq!(checks(&mr).await.1, State::Pending);

    world.postgres().resume().await;
    poll_until("the result", async || checks(&mr).await == GREEN).await;
    has(&mr.replies().await, "**Applied** `envs/prod`");
    assert_eq!(world.applies(), [PROD]);
    world.finish().await;
}

scenario!(a_full_disk_gives_503_and_no_false_result);
async fn a_full_disk_gives_503_and_no_false_result(setup: Setup) {
    let world = setup.rules(&no_requirements()).build().await;
    let disk = world.start_server_on_a_small_disk().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    let hold = world.hold(Step::Apply, PROD);
    mr.say("alice", "apply").await;

    disk.fill_up_to(0);
    world.without_settling(hold.release()).await;
    poll_until("the apply", async || !world.state(PROD).is_empty()).await;
    // The database's log has room for a few more, from before.
    poll_until("a refusal", async || knock(&world).await.0 != 200).await;
    for (code, text) in [knock(&world).await, world.server().get("/readyz").await] {
        assert_eq!(code, 503);
        has(&text, "disk is full");
    }
    assert_eq!(checks(&mr).await.1, State::Pending);

    disk.fill_up_to(4_000_000);
    poll_until("the result", async || checks(&mr).await == GREEN).await;
    has(&mr.replies().await, "**Applied** `envs/prod`");
    mr.push("alice", [scale_prod(4, 5)]).await;
    has(&mr.report(PROD).await, "the server's disk is full");
    assert_eq!(checks(&mr).await, (State::Failure, State::Pending));

    disk.fill_up_to(u64::MAX);
    mr.say("alice", "plan").await;
    assert_eq!((checks(&mr).await, world.applies().len()), (PLANNED, 1));
    world.finish().await;
}
