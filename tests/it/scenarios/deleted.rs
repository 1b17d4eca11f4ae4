//! A deleted root is destroyed only on purpose, and a moved one never.

use insta::assert_snapshot;

use super::kit::*;
use crate::world::{Setup, World, delete, rename, replace, resource, root, scenario, write};

/// Both roots, applied and merged. No approval is required, except where one always is.
async fn running(setup: Setup) -> World {
    let world = setup.rules(&no_requirements()).start().await;
    let mr = world.open("alice", [upgrade()]).await;
    mr.say("alice", "apply").await;
    mr.merge().await.unwrap();
    world
}

scenario!(a_deleted_root_is_destroyed_by_name_and_with_an_approval on github, github_terraform);
async fn a_deleted_root_is_destroyed_by_name_and_with_an_approval(setup: Setup) {
    let world = running(setup).await;
    let mr = world.open("alice", [delete(STAGING), scale_prod(3, 4)]).await;
    let report = mr.report(STAGING).await;
    has(&report, "**Destroys** `module.service.terraform_data.service`");
    assert_snapshot!(report[report.find("**Next").unwrap()..], @"**Next:** get an approval, then comment `mangrove apply -d envs/staging`. That destroys the root, which a bare `apply` never does. To leave its resources running, comment `mangrove skip -d envs/staging REASON` instead.");

    has(&mr.say("alice", "apply -d envs/staging").await, "It needs an approval");
    mr.approve("bob").await;
    has(&mr.say("alice", "apply").await, "never destroys a root");
    has(&world.state(STAGING), "service:2.0");
    assert_eq!(checks(&mr).await, PLANNED);

    has(&mr.say("alice", "apply -d envs/staging").await, "**Applied**");
    lacks(&world.state(STAGING), "service:2.0");
    assert_eq!(checks(&mr).await, GREEN);
    world.finish().await;
}

scenario!(a_deleted_roots_resources_can_be_left_running);
async fn a_deleted_roots_resources_can_be_left_running(setup: Setup) {
    let world = running(setup).await;
    let mr = world.open("alice", [delete(STAGING)]).await;
    let skip = "skip -d envs/staging another team takes it over";
    has(&mr.say("alice", skip).await, "**Not skipped:**");
    mr.approve("bob").await;
    mr.say("alice", skip).await;
    has(&world.state(STAGING), "service:2.0");
    assert_eq!(checks(&mr).await, GREEN);
    world.finish().await;
}

scenario!(a_root_that_was_added_applied_and_removed_is_destroyed_as_applied);
async fn a_root_that_was_added_applied_and_removed_is_destroyed_as_applied(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let mr =
        world.open("alice", [root("envs/new", &resource("short_lived", "1")), note("why")]).await;
    mr.say("alice", "apply").await;
    let applied = mr.head();
    mr.push("alice", [delete("envs/new")]).await;
    has(&mr.report("envs/new").await, "**Destroys** `terraform_data.short_lived`");
    assert_eq!(checks(&mr).await, PLANNED);

    mr.approve("bob").await;
    mr.say("alice", "apply -d envs/new").await;
    assert_eq!(world.applies()[1], ("envs/new", applied));
    lacks(&world.state("envs/new"), "short_lived");
    assert_eq!(checks(&mr).await, GREEN);
    world.finish().await;
}

scenario!(a_moved_root_is_not_destroyed_and_a_shared_state_is_warned_of);
async fn a_moved_root_is_not_destroyed_and_a_shared_state_is_warned_of(setup: Setup) {
    let world = running(setup).await;
    let mr = world.open("alice", [rename("envs/staging/main.tf", "envs/preview/main.tf")]).await;
    assert_eq!(mr.reported().await, ["envs/preview"]);
    assert_eq!(checks(&mr).await, GREEN);

    mr.push("alice", [replace("envs/prod/main.tf", "prod.tfstate", "staging.tfstate")]).await;
    has(&mr.report(PROD).await, "**`envs/preview` has the same state.**");
    world.finish().await;
}

scenario!(deleting_a_root_that_never_ran_needs_nothing);
async fn deleting_a_root_that_never_ran_needs_nothing(setup: Setup) {
    let world = setup.start().await;
    let mr = world.open("alice", [delete(STAGING)]).await;
    has(&mr.report(STAGING).await, "no changes");
    assert_eq!(checks(&mr).await, GREEN);
    world.finish().await;
}

scenario!(a_root_that_is_hidden_after_an_apply_is_not_offered_for_destruction);
async fn a_root_that_is_hidden_after_an_apply_is_not_offered_for_destruction(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    mr.say("alice", "apply").await;
    mr.say("alice", "plan -d envs/prod -- -destroy").await;
    has(&mr.say("alice", "apply").await, "never destroys a root");

    mr.push("alice", [write("mangrove.yaml", "autodiscover:\n  ignore_paths: [envs/prod]\n")])
        .await;
    has(&mr.say("alice", "apply -d envs/prod").await, "though its code is still there");
    assert_eq!((world.plans().len(), checks(&mr).await), (2, WAITING));
    world.finish().await;
}

scenario!(a_move_that_cannot_be_told_is_warned_of_and_a_wrong_destroy_is_not_green);
async fn a_move_that_cannot_be_told_is_warned_of_and_a_wrong_destroy_is_not_green(setup: Setup) {
    let backend = "terraform {\n  backend \"local\" {\n    path = \"@STATE@/${md5(\"a\")}.tfstate\"\n  }\n}\n";
    let world = setup.rules(&no_requirements()).start().await;
    let mr = world.open("alice", [write("old/main.tf", backend), add("old", "kept")]).await;
    mr.say("alice", "apply").await;
    // Both roots are planned on one state at once, and one of them loses the race for its lock.
    let (lost, error) =
        (world.state_dir().join("lost"), "resource temporarily unavailable a.lock.info:");
    world.before_engine(
        "plan",
        &format!("! mkdir {lost:?} 2>/dev/null || {{ echo {error}; exit 1; }}"),
    );
    mr.push("alice", [rename("old", "new")]).await;
    has(&mr.report("old").await, "**This root may only have moved** to `new`");
    has(&mr.report("new").await, "no changes");

    mr.approve("bob").await;
    mr.say("alice", "apply -d old").await;
    has(&mr.report("new").await, "1 to add");
    assert_eq!(checks(&mr).await, PLANNED);
    world.finish().await;
}
