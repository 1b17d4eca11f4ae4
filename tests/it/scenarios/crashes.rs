//! Servers that stop, runs that die or never end, and webhooks that never come.

use std::fs::{self, File};

use super::kit::*;
use crate::world::{Setup, State, Step, poll_until, scenario};

const FAILED: (State, State) = (State::Success, State::Failure);

scenario!(a_stopping_server_lets_its_apply_finish_and_starts_no_other);
async fn a_stopping_server_lets_its_apply_finish_and_starts_no_other(setup: Setup) {
    let world = setup.rules(&no_requirements()).option("--parallel-pool-size", "1").start().await;
    let mr = world.open("alice", [upgrade()]).await;
    let hold = world.hold(Step::Apply, PROD);
    world.expect_queued(1);
    mr.say("alice", "apply").await;

    let finish = async {
        world.server().logs("waiting up to").await;
        assert_eq!(world.server().get("/readyz").await.0, 503);
        world.without_settling(hold.release()).await;
    };
    tokio::join!(world.stop_server(), finish);
    has(&mr.replies().await, "**Applied** `envs/prod`");
    assert_eq!(world.applies(), [PROD]);

    world.start_server().await;
    has(&mr.replies().await, "**Applied** `envs/staging`");
    world.finish().await;
}

scenario!(an_apply_is_interrupted_when_the_grace_runs_out on github, github_postgres);
async fn an_apply_is_interrupted_when_the_grace_runs_out(setup: Setup) {
    let world = setup.rules(&no_requirements()).option("--shutdown-grace", "0").start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    let hold = world.hold(Step::Apply, PROD);
    mr.say("alice", "apply").await;
    world.stop_server().await;
    hold.interrupted().await;
    hold.release().await;
    has(&mr.replies().await, "It was stopped");
    assert_eq!(checks(&mr).await, FAILED);
    world.finish().await;
}

scenario!(a_run_that_takes_too_long_is_interrupted);
async fn a_run_that_takes_too_long_is_interrupted(setup: Setup) {
    let world = setup.option("--plan-timeout", "2s").start().await;
    let hold = world.hold(Step::Plan, PROD);
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    poll_until("the plan to fail", async || checks(&mr).await.0 == State::Failure).await;
    hold.release().await;
    has(&mr.report(PROD).await, "`--plan-timeout`");
    world.finish().await;
}

scenario!(the_engine_of_a_run_that_died_is_interrupted_and_never_rerun);
async fn the_engine_of_a_run_that_died_is_interrupted_and_never_rerun(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    let hold = world.hold(Step::Apply, PROD);
    mr.say("alice", "apply").await;
    hold.kill_run();
    hold.interrupted().await;
    hold.release().await;
    has(&mr.replies().await, "Its process was interrupted");
    assert_eq!((world.applies().len(), checks(&mr).await), (1, FAILED));
    world.finish().await;
}

scenario!(a_missed_push_and_a_missed_close_are_made_up_for_at_start);
async fn a_missed_push_and_a_missed_close_are_made_up_for_at_start(setup: Setup) {
    let world = setup.start().await;
    let first = world.open("alice", [add(PROD, "first")]).await;
    let second = world.open("bob", [add(PROD, "second")]).await;
    world.stop_server().await;
    first.close().await;
    second.push("bob", [add(STAGING, "missed")]).await;

    world.start_server().await;
    has(&second.report(STAGING).await, "terraform_data.missed");
    assert_eq!(checks(&second).await, PLANNED);
    world.finish().await;
}

scenario!(a_missed_push_is_made_up_for_on_a_timer);
async fn a_missed_push_is_made_up_for_on_a_timer(setup: Setup) {
    let world = setup.option("--reconcile-interval", "2s").start().await;
    let mr = world.open("alice", [note("only")]).await;
    world.without_webhooks(mr.push("alice", [scale_prod(3, 4)])).await;
    poll_until("the plan", async || mr.reported().await == [PROD]).await;
    assert_eq!(world.plans(), [(PROD, mr.head())]);
    world.finish().await;
}

scenario!(neither_a_killed_fetch_nor_a_merge_during_one_misleads);
async fn neither_a_killed_fetch_nor_a_merge_during_one_misleads(setup: Setup) {
    let world = setup.start().await;
    let mr = world.open("alice", [note("only")]).await;
    let entries = |dir| fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    let mirror = entries(world.server().data_dir().join("mirrors")).find(|it| it.is_dir()).unwrap();
    for fetched in Vec::from_iter(entries(mirror.join("refs/fetched"))) {
        File::create(fetched.with_extension("lock")).unwrap();
    }
    mr.push("alice", [scale_prod(3, 4)]).await;
    assert_eq!(checks(&mr).await, PLANNED);

    let turn = File::open(mirror.join("fetch-turn")).unwrap();
    turn.lock().unwrap();
    let readings = || world.sim().calls(r"^GET .*/pulls/1$");
    let before = readings();
    world.without_settling(mr.say("alice", "apply")).await;
    poll_until("the MR to be read as open", async || readings() > before).await;
    world.without_settling(mr.merge()).await.unwrap();
    turn.unlock().unwrap();
    world.settle().await;
    assert_eq!(checks(&mr).await, PLANNED);
    has(&mr.replies().await, "is closed");
    world.finish().await;
}

scenario!(a_late_command_is_not_run_and_a_deleted_mr_frees_its_locks);
async fn a_late_command_is_not_run_and_a_deleted_mr_frees_its_locks(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let first = world.open("alice", [add(PROD, "first")]).await;
    let second = world.open("bob", [add(PROD, "second")]).await;
    world.execute_sql("UPDATE repos SET known_since = 0").await;
    world.without_webhooks(first.say("alice", "apply")).await;
    let hook = world.webhooks().pop().unwrap();
    let mut payload = hook.json();
    let earlier = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(11);
    payload["comment"]["created_at"] = earlier.to_string().into();
    assert_eq!(world.post_event(&hook.signed_for(payload.to_string())).await, 200);
    has(&first.replies().await, "never run late");
    assert!(world.applies().is_empty());

    world.sim().fail("/pulls/1", 404, usize::MAX);
    first.close().await;
    assert_eq!(checks(&second).await, PLANNED);
    world.finish().await;
}
