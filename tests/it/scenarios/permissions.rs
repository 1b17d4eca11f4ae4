//! Who may give which command, and what has to hold before anything is planned.

use super::kit::*;
use crate::world::{Setup, Step, scenario};

scenario!(teams_labels_and_approvals_decide_what_is_planned on github, gitlab, gitea);
async fn teams_labels_and_approvals_decide_what_is_planned(setup: Setup) {
    let world = setup
        .rules(&rules(&["plan_requirements: [approved, mergeable]"]))
        .require_status("mangrove/plan")
        .option("--gh-team-allowlist", "platform:plan, *:unlock")
        .option("--gitlab-group-allowlist", "acme/platform:plan, *:unlock")
        .option("--disable-autoplan-label", "hold")
        .option("--disable-unlock-label", "hold")
        .option("--emoji-reaction", "eyes")
        .flag("--discard-approval-on-plan")
        .start()
        .await;
    world.form_team().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    has(&mr.overview().await, "It needs an approval");
    has(&mr.overview().await, "and `alice` is not one");
    mr.label("hold").await;
    has(&mr.overview().await, "The label `hold` turns autoplan off");
    has(&mr.say("alice", "unlock").await, "The label `hold` keeps");
    mr.unlabel("hold").await;
    lacks(&mr.overview().await, "`hold`");

    mr.approve("bob").await;
    lacks(&mr.overview().await, "It needs an approval");
    has(&mr.say("alice", "plan").await, "**Nothing was run.** `plan` is for members of");
    has(&mr.say("carol", "apply").await, "grants `apply` to nobody");
    assert_eq!((world.plans().len(), checks(&mr).await), (0, WAITING));

    has(&mr.say("carol", "plan").await, "**Planning**");
    assert_eq!(checks(&mr).await, PLANNED);
    has(&mr.say("carol", "plan").await, "It needs an approval");
    assert_eq!(mr.reactions().await[..2], ["unlock :eyes:", "plan :eyes:"]);
    world.finish().await;
}

scenario!(an_approval_lets_a_plan_start_and_covers_only_its_code);
async fn an_approval_lets_a_plan_start_and_covers_only_its_code(setup: Setup) {
    let setup = setup.rules(&rules(&["plan_requirements: [approved, undiverged]"]));
    let world = setup.flag("--silence-fork-pr-errors").start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    assert_eq!((world.plans().len(), checks(&mr).await), (0, WAITING));
    mr.approve("bob").await;
    assert_eq!(checks(&mr).await, PLANNED);

    world.next_second().await;
    world.push_to_base([add(PROD, "newer")]).await;
    has(&mr.report(PROD).await, "was not given on these changes");
    has(&mr.report(PROD).await, "(`undiverged`)");
    mr.approve("bob").await;
    lacks(&mr.report(PROD).await, "was not given on these changes");
    assert_eq!((world.plans().len(), checks(&mr).await), (1, WAITING));

    let fork = world.open_fork("rita", [add(STAGING, "forked")]).await;
    fork.say("bob", "plan").await;
    assert_eq!((fork.comments().await.len(), checks(&fork).await), (1, WAITING));
    world.finish().await;
}

/// Only the team may touch `envs/prod`, and nobody anything once `closed` exists.
const AUTHZ: &str = r#"
[ -e "$1/closed" ] && echo "closed for the day" && exit
env | grep -q dummy-webhook-secret && exit 1
[ "$CHECK_TYPE" = pre_flight ] && echo pass && exit
[ -f "$REPO_ROOT/$REPO_REL_PATH/main.tf" ] && [ "$PULL_NUM$WORKSPACE" = 1default ] || exit 1
[ "$REPO_REL_PATH" = envs/prod ] && [ "$4" != acme/platform ] && echo "$USER_NAME cannot $2" && exit
echo pass"#;

fn with_script(setup: Setup) -> Setup {
    let script = "team_authz: {command: authz, args: ['@STATE@']}\n";
    let setup = setup.rules(&(no_requirements() + script)).forge_from_variables("ATLANTIS_");
    setup.option("--gitlab-group-allowlist", "acme/platform:*")
}

scenario!(a_script_is_told_a_person_s_teams on gitlab, gitea);
async fn a_script_is_told_a_person_s_teams(setup: Setup) {
    let world = with_script(setup).flag("--disable-autoplan").start().await;
    world.install("authz", AUTHZ);
    world.form_team().await;
    world.show_teams().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    has(&mr.say("alice", "version").await, "It says: alice cannot version");
    has(&mr.say("carol", "version").await, "`envs/prod`: no plan");
    world.finish().await;
}

scenario!(a_script_rules_on_each_root_and_again_before_an_apply);
async fn a_script_rules_on_each_root_and_again_before_an_apply(setup: Setup) {
    let world = with_script(setup).option("--parallel-pool-size", "1").start().await;
    world.install("authz", AUTHZ);
    let mr = world.open("alice", [upgrade()]).await;
    has(&mr.overview().await, "alice cannot plan");
    assert_eq!(world.plans(), [STAGING]);
    mr.say("carol", "plan -d envs/prod").await;
    has(&mr.say("alice", "skip -d envs/prod for now").await, "alice cannot apply");

    let hold = world.hold(Step::Apply, STAGING);
    has(
        &mr.say("alice", "apply").await,
        "**Not applied:** `envs/prod`\n\n- The server rule `team_authz`",
    );
    world.expect_queued(1);
    assert_eq!(mr.say("carol", "apply -d envs/prod").await, "");
    std::fs::write(world.state_dir().join("closed"), "").unwrap();
    hold.release().await;
    has(&mr.replies().await, "It says: closed for the day");
    assert_eq!(world.applies(), [STAGING]);
    world.finish().await;
}
