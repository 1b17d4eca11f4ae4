//! Whose approval counts, and what it covers.

use insta::assert_snapshot;

use super::kit::*;
use crate::world::{Setup, State, resource, scenario, write};

const STALE: &str = "was not given on these changes";

scenario!(a_push_needs_a_fresh_approval on github, gitlab, gitea);
async fn a_push_needs_a_fresh_approval(setup: Setup) {
    let world = setup.start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    mr.approve("bob").await;
    mr.push("alice", [scale_prod(4, 5)]).await;

    assert_snapshot!(mr.say("alice", "/apply").await, @r"
    **Not applied:** `envs/prod`

    - The approval by `bob` was not given on these changes. Read them, and approve again.
    ");
    assert!(world.applies().is_empty());

    mr.approve("bob").await;
    has(&mr.say("alice", "/apply").await, "**Applied** `envs/prod`");
    assert_eq!(world.applies(), [(PROD, mr.head())]);
    world.finish().await;
}

scenario!(a_harmless_rebase_keeps_the_approval on github, gitlab, gitea);
async fn a_harmless_rebase_keeps_the_approval(setup: Setup) {
    let world = setup.start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    mr.approve("bob").await;
    world.push_to_base([note("unrelated")]).await;
    mr.rebase("alice").await;
    assert_eq!(checks(&mr).await, PLANNED);
    has(&mr.say("alice", "plan").await, "**Planning**");

    has(&mr.say("alice", "apply").await, "**Applied**");
    assert_eq!(checks(&mr).await, GREEN);

    let amended = world.push_to("amended", [scale_prod(3, 5)]).await;
    mr.force_push("alice", &amended).await;
    has(&mr.say("alice", "apply").await, STALE);
    world.finish().await;
}

scenario!(only_another_writers_latest_verdict_counts on github, gitlab, gitea);
async fn only_another_writers_latest_verdict_counts(setup: Setup) {
    let world = setup.start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    mr.approve("rita").await;
    assert_snapshot!(mr.say("alice", "apply").await, @r"
    **Not applied:** `envs/prod`

    - It needs an approval from someone with write access who is not the author. For a team of one, the server rule `self_approval` lets the author's own command count.
    ");

    mr.approve("bob").await;
    mr.request_changes("carol").await;
    has(&mr.say("alice", "apply").await, "Changes are requested by `carol`");
    assert!(world.applies().is_empty());

    mr.approve("carol").await;
    has(&mr.say("alice", "apply").await, "**Applied**");
    world.finish().await;
}

scenario!(the_authors_own_approval_does_not_count on gitlab);
async fn the_authors_own_approval_does_not_count(setup: Setup) {
    let world = setup.start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    mr.approve("alice").await;
    has(&mr.say("bob", "apply").await, "It needs an approval");
    world.finish().await;
}

scenario!(an_approval_from_before_the_plan_covers_nothing);
async fn an_approval_from_before_the_plan_covers_nothing(setup: Setup) {
    let world = setup.start().await;
    let mr = world.open_draft("alice", [scale_prod(3, 4)]).await;
    mr.approve("bob").await;
    mr.mark_ready().await;
    has(&mr.say("alice", "apply").await, STALE);
    world.finish().await;
}

scenario!(the_same_code_with_other_changes_needs_a_fresh_approval);
async fn the_same_code_with_other_changes_needs_a_fresh_approval(setup: Setup) {
    let world = setup.start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    mr.approve("bob").await;
    mr.say("alice", "apply").await;
    mr.push("alice", [scale_prod(4, 5)]).await;
    has(&mr.report(PROD).await, "0 to add, 1 to change");
    mr.approve("bob").await;

    std::fs::remove_file(world.state_dir().join("envs/prod.tfstate")).unwrap();
    mr.say("alice", "plan").await;
    has(&mr.report(PROD).await, "1 to add, 0 to change");
    has(&mr.say("alice", "apply").await, STALE);
    assert_eq!(world.applies().len(), 1);
    world.finish().await;
}

scenario!(an_opaque_root_loses_its_approval_to_any_push);
async fn an_opaque_root_loses_its_approval_to_any_push(setup: Setup) {
    let world = setup.start().await;
    let script = resource("run", "x")
        .replace("\n}", "\n  provisioner \"local-exec\" {\n    command = \"true\"\n  }\n}");
    let mr = world.open("alice", [write("envs/prod/run.tf", &script)]).await;
    mr.approve("bob").await;
    mr.push("alice", [write("scripts/anything.sh", "true")]).await;
    assert_eq!(world.plans().len(), 2);
    has(&mr.say("alice", "apply").await, STALE);

    mr.approve("bob").await;
    world.push_to_base([note("unrelated")]).await;
    mr.rebase("alice").await;
    assert_eq!(world.plans().len(), 3);
    has(&mr.say("alice", "apply").await, "**Applied**");
    world.finish().await;
}

scenario!(commit_scope_covers_the_code_whatever_the_plan_says on github, gitlab);
async fn commit_scope_covers_the_code_whatever_the_plan_says(setup: Setup) {
    let world = setup.rules(&rules(&["approval_scope: commit"])).start().await;
    let mr = world.open_draft("alice", [scale_prod(3, 4)]).await;
    mr.approve("bob").await;
    mr.mark_ready().await;
    mr.say("alice", "plan -d envs/staging").await;
    let results = mr.say("alice", "apply").await;
    has(&results, "**Applied** `envs/prod`");
    has(&results, "**Not applied:** `envs/staging`");

    mr.say("alice", "plan -d envs/prod -- -destroy").await;
    has(&mr.say("alice", "apply -d envs/prod").await, STALE);
    mr.push("alice", [scale_prod(4, 5)]).await;
    has(&mr.say("alice", "apply -d envs/prod").await, STALE);
    assert_eq!(world.applies(), [PROD]);
    world.finish().await;
}

scenario!(any_scope_takes_any_approval);
async fn any_scope_takes_any_approval(setup: Setup) {
    let world = setup.rules(&rules(&["approval_scope: any"])).start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    has(&mr.say("alice", "apply").await, "It needs an approval");
    mr.approve("bob").await;
    mr.push("alice", [scale_prod(4, 5)]).await;
    has(&mr.say("alice", "apply").await, "**Applied**");
    world.finish().await;
}

scenario!(one_person_can_run_it_with_their_own_token on github, gitlab, gitea);
async fn one_person_can_run_it_with_their_own_token(setup: Setup) {
    let world = setup.bot_is_alice().rules(&rules(&["self_approval: true"])).start().await;
    let mr = world.open("alice", [upgrade()]).await;
    has(&mr.say("bob", "apply").await, "It needs an approval");
    has(&mr.say("alice", "skip -d envs/staging retired").await, "**Skipped**");
    has(&mr.say("alice", "apply").await, "**Applied** `envs/prod`");
    assert_eq!(world.applies(), [PROD]);
    assert_eq!(checks(&mr).await, GREEN);
    world.finish().await;
}

scenario!(a_failed_lookup_is_a_refusal);
async fn a_failed_lookup_is_a_refusal(setup: Setup) {
    let world = setup.start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    mr.approve("bob").await;
    world.sim().fail("GET .*/reviews", 500, usize::MAX);
    has(&mr.say("alice", "apply").await, "could not be checked");
    assert!(world.applies().is_empty());

    world.sim().recover();
    has(&mr.say("alice", "apply").await, "**Applied**");
    world.finish().await;
}

scenario!(the_repo_file_cannot_drop_the_approval);
async fn the_repo_file_cannot_drop_the_approval(setup: Setup) {
    let world = setup.start().await;
    let lax = write("mangrove.yaml", "projects:\n- dir: envs/prod\n  apply_requirements: []\n");
    let mr = world.open("alice", [scale_prod(3, 4), lax]).await;
    has(&mr.overview().await, "allowed_overrides");
    has(&mr.say("alice", "apply").await, "**Not applied");
    assert_eq!(checks(&mr).await, (State::Failure, State::Pending));
    world.finish().await;
}

scenario!(mergeable_overlooks_only_our_apply_status on github, gitlab, gitea);
async fn mergeable_overlooks_only_our_apply_status(setup: Setup) {
    let setup = setup.require_status("mangrove/apply").require_status("ci/tests");
    let world = setup.rules(&rules(&["apply_requirements: [approved, mergeable]"])).start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    mr.set_status("ci/tests", State::Pending).await;
    let refusal = mr.say("alice", "apply").await;
    has(&refusal, "It needs an approval");
    has(&refusal, "ci/tests");

    mr.approve("bob").await;
    mr.set_status("ci/tests", State::Success).await;
    has(&mr.say("alice", "apply").await, "**Applied**");
    mr.merge().await.unwrap();
    world.finish().await;
}

scenario!(undiverged_wants_the_bases_changes_to_the_root);
async fn undiverged_wants_the_bases_changes_to_the_root(setup: Setup) {
    let setup = setup.option("--checkout-strategy", "branch");
    let world = setup.rules(&rules(&["apply_requirements: [undiverged]"])).start().await;
    let mr = world.open("alice", [upgrade()]).await;
    world.push_to_base([add(PROD, "newer")]).await;
    let results = mr.say("alice", "apply").await;
    has(&results, "`undiverged`");
    assert_eq!(world.applies(), [STAGING]);

    mr.rebase("alice").await;
    has(&mr.say("alice", "apply").await, "**Applied** `envs/prod`");
    has(&world.state(PROD), "newer");
    world.finish().await;
}

scenario!(other_arguments_need_a_fresh_approval);
async fn other_arguments_need_a_fresh_approval(setup: Setup) {
    let world = setup.start().await;
    let variable = write("envs/prod/role.tf", "variable \"role\" {\n  default = \"reader\"\n}\n");
    let mr = world.open("alice", [variable]).await;
    mr.approve("bob").await;
    mr.say("alice", "plan -- -var=role=admin").await;
    has(&mr.say("alice", "apply").await, STALE);
    world.finish().await;
}

scenario!(code_that_arrives_through_the_base_needs_a_fresh_approval);
async fn code_that_arrives_through_the_base_needs_a_fresh_approval(setup: Setup) {
    let world = setup.rules(&rules(&["approval_scope: commit"])).start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    mr.approve("bob").await;
    world.push_to("unreviewed", [add(PROD, "smuggled")]).await;
    mr.retarget("unreviewed").await;
    has(&mr.say("alice", "apply").await, STALE);

    mr.approve("bob").await;
    has(&mr.say("alice", "apply").await, "**Applied**");
    world.finish().await;
}
