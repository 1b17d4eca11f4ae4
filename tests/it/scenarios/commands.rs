//! Which comments are commands, who may give them, and that each is answered.

use insta::assert_snapshot;

use super::kit::*;
use crate::world::{Setup, Step, scenario};

scenario!(only_a_new_leading_command_is_obeyed on github, gitlab, gitea);
async fn only_a_new_leading_command_is_obeyed(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    for prose in
        ["apply this on Monday", "> mangrove apply", "```\nmangrove apply\n```", "ok\n\napply"]
    {
        assert_eq!(mr.say("alice", prose).await, "", "{prose}");
    }
    assert_eq!(mr.edit_comment("alice", "mangrove apply").await, "");
    has(&mr.say("rita", "mangrove apply").await, "need write access");
    has(&mr.say("rita", &format!("@{} help", world.bot())).await, "mangrove skip");
    let email =
        "mangrove help\r\n\r\nOn Monday, the bot wrote:\r\n> Try:\r\nmangrove apply\r\n-- \r\nA.";
    has(&mr.say("alice", email).await, "mangrove skip");
    assert!(world.applies().is_empty());

    has(&mr.say("alice", "`Atlantis Apply —dir “envs/prod”`\r\n").await, "**Applied**");
    world.finish().await;
}

scenario!(a_wrong_target_gets_a_reply_and_runs_nothing);
async fn a_wrong_target_gets_a_reply_and_runs_nothing(setup: Setup) {
    let world = setup.rules(&no_requirements()).start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    let statuses = mr.statuses().await.len();
    assert_snapshot!(mr.say("alice", "apply -d envs/prd").await, @"**Not applied:** `-d envs/prd` names no root. Choose from `-d envs/prod`, `-d envs/staging`.");
    assert_snapshot!(mr.say("alice", "mangrove apply -d").await, @r#"**Nothing was run.** "-d" has no value; write one after it. See `mangrove help`."#);
    assert_snapshot!(mr.say("alice", "apply -d envs/staging").await, @r"
    **Not applied:** `envs/staging`

    - This merge request does not affect it. To plan it anyway, comment `mangrove plan -d envs/staging`.
    ");
    has(&mr.say("alice", "plan -d modules/service").await, "names no root");
    has(&mr.say("alice", "mangrove plan -- -state=/tmp/x").await, "Nothing was run");
    assert_eq!((world.plans().len(), world.applies().len()), (1, 0));
    assert_eq!((mr.statuses().await.len(), checks(&mr).await), (statuses, PLANNED));
    world.finish().await;
}

scenario!(an_executable_name_is_the_only_trigger);
async fn an_executable_name_is_the_only_trigger(setup: Setup) {
    let world = setup
        .option("--executable-name", "tofubot")
        .option("--vcs-status-name", "tofubot")
        .start()
        .await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    has(&mr.report(PROD).await, "`tofubot apply -d envs/prod`");
    assert!(mr.statuses().await.iter().all(|status| status.name.starts_with("tofubot/")));
    for other in ["plan", "/plan", "atlantis plan"] {
        assert_eq!(mr.say("alice", other).await, "", "{other}");
    }
    has(&mr.say("alice", "tofubot plan").await, "**Planning**");
    world.finish().await;
}

scenario!(a_skip_needs_an_approval_and_lapses_with_the_inputs on github, gitlab);
async fn a_skip_needs_an_approval_and_lapses_with_the_inputs(setup: Setup) {
    let world = setup.start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    let skip = "mangrove skip -d envs/prod frozen until Monday";
    has(&mr.say("alice", skip).await, "**Not skipped:**");

    mr.approve("bob").await;
    has(&mr.say("alice", skip).await, "**Skipped**");
    mr.push("alice", [note("unrelated")]).await;
    assert_eq!(checks(&mr).await, GREEN);
    has(&mr.status("mangrove/apply").await.description, "1 skipped");
    has(&mr.status("mangrove/apply: envs/prod/default").await.description, "frozen until Monday");

    mr.push("alice", [scale_prod(4, 5)]).await;
    assert_eq!(checks(&mr).await, PLANNED);
    has(&mr.say("alice", skip).await, "was not given on these changes");
    assert!(world.applies().is_empty());
    world.finish().await;
}

scenario!(a_cancelled_plan_waits_for_a_push_or_a_comment);
async fn a_cancelled_plan_waits_for_a_push_or_a_comment(setup: Setup) {
    let world = setup.start().await;
    let hold = world.hold(Step::Plan, PROD);
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    has(&mr.say("alice", "cancel").await, "**Cancelled** the plan of `envs/prod`");
    hold.interrupted().await;
    hold.release().await;

    world.push_to_base([add(PROD, "newer")]).await;
    assert_eq!((world.plans().len(), checks(&mr).await), (1, WAITING));
    has(&mr.say("alice", "cancel").await, "Nothing to cancel");
    mr.say("alice", "plan").await;
    assert_eq!(checks(&mr).await, PLANNED);
    world.finish().await;
}

scenario!(a_root_outside_the_diff_can_be_planned_and_dropped);
async fn a_root_outside_the_diff_can_be_planned_and_dropped(setup: Setup) {
    let world = setup.start().await;
    let mr = world.open("alice", [note("only")]).await;
    has(&mr.say("alice", "plan").await, "No root is affected");
    mr.say("alice", "plan -d envs/prod").await;
    has(&mr.report(PROD).await, "a comment asked for it");
    assert_eq!(checks(&mr).await, PLANNED);

    mr.say("alice", "unlock").await;
    assert!(mr.statuses().await.iter().all(|status| status.state == GREEN.0));
    world.finish().await;
}
