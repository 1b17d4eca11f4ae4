//! Pre- and post-workflow hooks.

use std::fs;

use super::kit::*;
use crate::world::{Setup, State, Step, World, delete, replace, resource, scenario, write};

/// The lines that hooks have added to the journal since it was last read.
fn journal(world: &World) -> Vec<String> {
    let path = world.state_dir().join("journal");
    let text = fs::read_to_string(&path).unwrap_or_default();
    fs::write(path, "").unwrap();
    text.lines().map(str::to_owned).collect()
}

const GENERATING: &str = r#"
repos:
- id: /.*/
  apply_requirements: []
  pre_workflow_hooks:
  - run: echo "pre $COMMAND_NAME $USER_NAME $PROJECT_NAME" >> @STATE@/journal
  - run: sh generate.sh && echo "1 project" > $OUTPUT_STATUS_FILE
    description: Generate
    commands: plan
  - run: test ! -e @STATE@/freeze
    commands: apply
  post_workflow_hooks:
  - run: echo "post $COMMAND_NAME $COMMAND_HAS_ERRORS" >> @STATE@/journal
"#;

const GENERATOR: &str = r#"set -e
printf 'version: 3\nprojects: [{name: live, dir: envs/prod}]\n' > atlantis.yaml
printf 'resource "terraform_data" "made" {\n  input = "%s-made"\n}\n' hook > envs/prod/made.tf
rm envs/prod/broken.tf
"#;

scenario!(a_hook_generates_the_repo_file_and_code on github, gitlab_postgres);
async fn a_hook_generates_the_repo_file_and_code(setup: Setup) {
    let files = [write("generate.sh", GENERATOR), write("envs/prod/broken.tf", "{")];
    let world = setup.rules(GENERATING).files(files).start().await;
    let mr = world.open("alice", [upgrade()]).await;
    assert_eq!(mr.reported().await, ["live"]);
    has(&mr.report("live").await, "hook-made");
    assert_eq!(mr.status("mangrove/pre_workflow_hook: Generate").await.description, "1 project");
    assert_eq!(journal(&world), ["pre plan alice ", "post plan false"]);

    // A base that moves is prepared again, and costs neither a plan nor the command's hooks.
    world.push_to_base([note("news")]).await;
    assert_eq!((journal(&world), world.plans().len()), (vec!["pre plan alice ".into()], 1));
    mr.say("bob", "plan -p live").await;
    assert_eq!(journal(&world), ["pre plan bob live", "post plan false"]);
    assert_eq!(world.plans().len(), 2);

    fs::write(world.state_dir().join("freeze"), "").unwrap();
    has(&mr.say("bob", "apply").await, "The pre-workflow hook `Pre workflow hook #2` failed");
    assert_eq!(journal(&world), ["pre apply bob ", "post apply true"]);
    fs::remove_file(world.state_dir().join("freeze")).unwrap();

    // The base moves unheard of, so the apply waits for the hooks to see it.
    world.without_webhooks(world.push_to_base([note("more")])).await;
    has(&mr.say("bob", "apply").await, "**Applied**");
    assert_eq!(journal(&world), ["pre plan alice ", "pre apply bob ", "post apply false"]);
    has(&world.state(PROD), "hook-made");
    assert_eq!(checks(&mr).await, GREEN);

    mr.push("alice", [replace("generate.sh", "set -e", "exit 1")]).await;
    has(&mr.overview().await, "The pre-workflow hook `Generate` failed");
    assert_eq!(checks(&mr).await, (State::Failure, State::Pending));
    assert_eq!(journal(&world), ["pre plan alice ", "post plan true"]);
    world.finish().await;
}

const LAX: &str = r#"
repos:
- id: /.*/
  pre_workflow_hooks:
  - run: echo "$HEAD_REPO_OWNER" >> @STATE@/journal; echo '# new' > envs/staging/new.tf; exit 1
"#;

scenario!(a_fork_s_hooks_wait_for_trust_and_a_failure_can_be_overlooked on github);
async fn a_fork_s_hooks_wait_for_trust_and_a_failure_can_be_overlooked(setup: Setup) {
    let setup = setup.flag("--allow-fork-prs").flag("--include-git-untracked-files");
    let world = setup.rules(LAX).flag("--fail-on-pre-workflow-hook-error=false").start().await;
    let mr = world.open_fork("rita", [note("idea")]).await;
    has(&mr.overview().await, "This comes from a fork");
    has(&mr.say("bob", "apply").await, "**Not applied:**");
    assert_eq!((checks(&mr).await, journal(&world)), (WAITING, vec![]));

    mr.say("bob", "plan").await;
    assert_eq!((mr.reported().await, journal(&world)), (vec![STAGING.into()], vec!["rita".into()]));
    assert_eq!(
        mr.status("mangrove/pre_workflow_hook: Pre workflow hook #0").await.state,
        State::Failure
    );
    world.finish().await;
}

const HELD: &str = r#"
repos:
- id: /.*/
  apply_requirements: []
  pre_workflow_hooks: [{run: tofu apply, commands: apply}]
"#;

scenario!(a_cancel_overtakes_a_command_that_waits_for_its_hook on github);
async fn a_cancel_overtakes_a_command_that_waits_for_its_hook(setup: Setup) {
    let world = setup.rules(HELD).start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    let hold = world.hold(Step::Apply, ".");
    mr.say("alice", "apply").await;
    hold.reached().await;
    world.kill_server().await;
    world.start_server().await;
    let replies = mr.say("alice", "cancel").await;
    hold.interrupted().await;
    hold.release().await;
    has(&(replies + &mr.replies().await), "took it back while it waited");
    assert_eq!(world.applies(), ["."]);
    world.finish().await;
}

/// Each plan leaves its estimate in a directory, and a hook reports them together.
const ESTIMATING: &str = r#"
repos:
- id: /.*/
  workflow: estimated
  pre_workflow_hooks:
  - run: rm -rf @STATE@/$BASE_REPO_OWNER-$BASE_REPO_NAME-$PULL_NUM
  - run: mkdir -p @STATE@/$BASE_REPO_OWNER-$BASE_REPO_NAME-$PULL_NUM
  post_workflow_hooks:
  - run: |
      cat @STATE@/$BASE_REPO_OWNER-$BASE_REPO_NAME-$PULL_NUM/*-infracost.json >> @STATE@/journal
      ls envs/*/default.tfplan >> @STATE@/journal
      grep -o 'open-[a-z]*' envs/prod/default.json | head -1 > $OUTPUT_STATUS_FILE
workflows:
  estimated:
    plan:
      steps:
      - env:
          name: INFRACOST_OUTPUT
          command: 'echo "@STATE@/$BASE_REPO_OWNER-$BASE_REPO_NAME-$PULL_NUM/$WORKSPACE-$(echo $REPO_REL_DIR | tr / -)-infracost.json"'
      - init
      - plan
      - show
      - run: echo $REPO_REL_DIR $(grep -o -m1 '"create"' $SHOWFILE | head -1) > $INFRACOST_OUTPUT
"#;

scenario!(a_post_workflow_hook_reports_what_every_plan_left on github);
async fn a_post_workflow_hook_reports_what_every_plan_left(setup: Setup) {
    let secret = "variable \"word\" {\n  sensitive = true\n  default   = \"open-sesame\"\n}\n";
    let world = setup.rules(ESTIMATING).files([write("envs/prod/word.tf", secret)]).start().await;
    let mr = world.open("alice", [upgrade()]).await;
    let estimates = [r#"envs/prod "create""#, r#"envs/staging "create""#];
    assert_eq!(
        journal(&world),
        [estimates, ["envs/prod/default.tfplan", "envs/staging/default.tfplan"]].concat()
    );
    assert_eq!(
        mr.status("mangrove/post_workflow_hook: Post workflow hook #0").await.description,
        "(redacted)"
    );
    assert_eq!(checks(&mr).await, PLANNED);
    world.finish().await;
}

scenario!(a_queued_apply_waits_for_the_hooks_to_see_a_moved_base on github);
async fn a_queued_apply_waits_for_the_hooks_to_see_a_moved_base(setup: Setup) {
    let hook =
        "pre_workflow_hooks: [{run: 'cat size.txt > envs/staging/size.txt', commands: plan}]";
    let setup =
        setup.rules(&rules(&["apply_requirements: []", hook])).files([write("size.txt", "1")]);
    let world = setup.option("--parallel-pool-size", "1").start().await;
    let mr = world.open("alice", [upgrade()]).await;
    let hold = world.hold(Step::Apply, PROD);
    world.expect_queued(1);
    mr.say("alice", "apply").await;
    hold.reached().await;

    // Only the hook can tell that this changes what `envs/staging` is planned from.
    world.without_webhooks(world.push_to_base([write("size.txt", "2")])).await;
    hold.release().await;
    has(&mr.replies().await, "**Not applied:** `envs/staging`");
    assert_eq!(world.applies(), [PROD]);
    assert_eq!(world.plans(), [PROD, STAGING, STAGING]);
    world.finish().await;
}

scenario!(a_deleted_root_whose_backend_was_generated_is_not_taken_for_empty on github);
async fn a_deleted_root_whose_backend_was_generated_is_not_taken_for_empty(setup: Setup) {
    let files = [
        write("atlantis.yaml", "version: 3\nprojects: [dir: old]"),
        write("old/main.tf", &resource("a", "a")),
    ];
    let world =
        setup.rules(&rules(&["pre_workflow_hooks: [run: true]"])).files(files).start().await;
    let mr = world.open("alice", [delete("old"), write("atlantis.yaml", "version: 3")]).await;
    has(&mr.report("old").await, "its state cannot be found");
    assert_eq!(checks(&mr).await, (State::Failure, State::Pending));
    world.finish().await;
}
