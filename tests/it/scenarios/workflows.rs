//! Custom workflows, as teams have written them for Atlantis.

use std::fs;

use super::kit::*;
use crate::world::{
    Edit, Setup, State, Step, delete, files_of, fixture, resource, root, scenario, write,
};

/// A repo file whose projects are named after their directories and use the workflows given.
fn projects(list: &[(&str, &str)]) -> Edit {
    let project = |(dir, workflow): &(&str, &str)| {
        format!("- {{name: {dir}, dir: {dir}, workflow: {workflow}}}\n")
    };
    write(
        "atlantis.yaml",
        &format!("version: 3\nprojects:\n{}", String::from_iter(list.iter().map(project))),
    )
}

const TERRAGRUNT: &str = r#"
repos:
- id: /.*/
  workflow: terragrunt
  destroy_guard: true
workflows:
  terragrunt:
    plan:
      steps:
      - env:
          name: TG_TF_PATH
          command: 'echo "${ATLANTIS_TERRAFORM_DISTRIBUTION}${ATLANTIS_TERRAFORM_VERSION}"'
      - run:
          command: terragrunt plan -input=false $(printf '%s' $COMMENT_ARGS | sed 's/,/ /g' | tr -d '\\') -out $PLANFILE
          output: strip_refreshing
    apply:
      steps:
      - run: echo "$USER_NAME applies, approved=$ATLANTIS_PR_APPROVED"
      - run: terragrunt apply -input=false $PLANFILE
"#;

scenario!(a_terragrunt_workflow_gets_counts_guards_and_its_saved_plan on github);
async fn a_terragrunt_workflow_gets_counts_guards_and_its_saved_plan(setup: Setup) {
    const NETWORK: &str = "live/prod/network";
    let world = setup.rules(TERRAGRUNT).only_files([note("first")]).start().await;
    let others = ["live/prod/app", "live/prod/dns"].map(delete);
    let mr = world.open("alice", files_of(&fixture("terragrunt")).into_iter().chain(others)).await;
    let report = mr.report(NETWORK).await;
    for part in ["1 to add", "the workflow `terragrunt`", "Monthly cost", "**Guards passed:**"] {
        has(&report, part);
    }
    has(&report, "will be created");
    lacks(&report, "\x1b");

    mr.approve("bob").await;
    has(&mr.say("carol", "apply").await, "carol applies, approved=true");
    assert_eq!(world.applies(), [NETWORK]);
    has(&world.state("prod/network"), "10.0.0.0/16");
    assert_eq!(checks(&mr).await, GREEN);
    mr.merge().await.unwrap();

    // The command knows nothing of `-destroy`, and gets it all the same.
    let mr = world.open("alice", [delete(NETWORK)]).await;
    has(&mr.report(NETWORK).await, "1 to destroy (blocked by a guard)");
    world.finish().await;
}

const STEPS: &str = r#"
repos:
- id: /.*/
  allowed_overrides: [workflow]
  apply_requirements: []
  import_requirements: []
workflows:
  every-step:
    plan:
      steps:
      - env: {name: SIZE, value: 7}
      - multienv: {command: "printf 'TF_VAR_tier=\"a,b\",DB_PASSWORD=%s-sesame' open", output: show}
      - run: {command: 'echo hidden-$SIZE; rm junk.tf; echo kept > generated.txt', output: hide}
      - env: {name: TF_WORKSPACE, value: default}
      - init: {extra_args: [-backend-config, "path=@STATE@/$PROJECT_NAME.tfstate"]}
      - plan: {extra_args: ["-var 'size=${SIZE} GB'", -var-file, ../$PROJECT_NAME.tfvars]}
      - show
      - run:
          command: 'echo "${BASE_REPO_NAME^^} #$PULL_NUM $REPO_REL_DIR $WORKSPACE $DB_PASSWORD pin=$((1200+34))"; grep -c format_version $SHOWFILE'
          shell: bash
          shellArgs: -e -c
          output: [show, {filter_regex: '(pin=)\d+'}]
    apply:
      steps:
      - run: test ! -e junk.tf && cat generated.txt && rm -r .terraform
      - init
      - run: test -d .terraform
      - apply
    state_rm:
      steps:
      - init
      - run: printf '%s\n' "$USER_NAME removes $COMMENT_ARGS"
      - state_rm
  replans:
    apply:
      steps:
      - run: tofu plan -out $PLANFILE
      - apply
  piped:
    plan:
      steps:
      - init
      - run: tofu plan -no-color -out $PLANFILE 2>&1 | cat
  fails:
    plan:
      steps:
      - run: {command: 'echo no luck; exit 3', output: hide}
      - run: touch @STATE@/reached
"#;

const APP: &str = r#"terraform {
  backend "local" {}
}

variable "size" {}
variable "tier" {}
variable "zone" {}

resource "terraform_data" "app" {
  input = "${var.size}/${var.tier}/${var.zone}"
}
"#;

scenario!(every_form_of_step_runs on gitlab);
async fn every_form_of_step_runs(setup: Setup) {
    let files = [
        projects(&[
            ("app", "every-step"),
            ("sly", "replans"),
            ("bad", "fails"),
            ("piped", "piped"),
        ]),
        write("app/main.tf", APP),
        write("app/junk.tf", "locals {}\n"),
        write("app.tfvars", "zone = \"a\"\n"),
    ];
    let world =
        setup.option("--allow-commands", "all").rules(STEPS).only_files(files).start().await;
    let others = ["sly", "bad"].map(|dir| root(dir, &resource("a", "a")));
    let others = others.into_iter().chain([root("piped", "output \"a\" {\n  value = var.a\n}\n")]);
    let mr = world.open("alice", others.chain([write("app.tfvars", "zone = \"b\"\n")])).await;

    let report = mr.report("app").await;
    has(&report, "7 GB/a,b/b");
    has(
        &report,
        "Set TF_VAR_tier, DB_PASSWORD\n\nINFRA #1 app default (redacted) pin=<redacted>\n1",
    );
    lacks(&report, "hidden-7");
    has(&mr.report("bad").await, "no luck\n[The command exited with 3.]");
    has(&mr.report("piped").await, "failed in a step of the workflow");
    assert!(!world.state_dir().join("reached").exists());
    assert_eq!(world.stored_copies("open-sesame").await, [""; 0]);

    has(&mr.say("alice", "apply -p app").await, "kept");
    has(&world.state("app"), "7 GB/a,b/b");
    has(&mr.say("alice", "apply -p sly").await, "does not hold the plan that was shown");
    assert_eq!(world.applies(), ["app"]);

    let reply = mr.say("bob", "mangrove state rm terraform_data.app -p app").await;
    has(&reply, r"bob removes \t\e\r");
    lacks(&world.state("app"), "7 GB");
    has(&mr.say("bob", "mangrove state rm a.b -p bad").await, "the state to write is not known");
    world.finish().await;
}

const UNSEEN: &str = r#"
repos:
- id: /.*/
  allowed_overrides: [workflow, custom_policy_check]
  allow_custom_workflows: true
  apply_requirements: []
"#;

const OWN_WORKFLOWS: &str = r#"version: 3
projects:
- {name: free, dir: free, workflow: text}
- {name: guarded, dir: free, workspace: b, workflow: text, destroy_guard: true}
- {name: judged, dir: free, workspace: c, workflow: text, policy_check: true, custom_policy_check: true}
workflows:
  text:
    plan:
      steps:
      - run: echo "No changes. Your infrastructure matches the configuration." | tee $PLANFILE
    policy_check:
      steps:
      - run: echo "2 tests, 1 failure"
    apply:
      steps:
      - run: cp $PLANFILE @STATE@/$PROJECT_NAME.tfstate
"#;

scenario!(a_plan_that_cannot_be_read_is_text_and_passes_no_guard on github);
async fn a_plan_that_cannot_be_read_is_text_and_passes_no_guard(setup: Setup) {
    let world = setup.rules(UNSEEN).only_files([note("first")]).start().await;
    let mr = world
        .open("alice", [write("atlantis.yaml", OWN_WORKFLOWS), write("free/run.txt", "")])
        .await;
    let report = mr.report("free").await;
    has(&report, "planned, as text only");
    has(&report, "Your infrastructure matches");
    has(&mr.report("guarded").await, "no plan to `$PLANFILE` that Mangrove can read");
    has(&mr.report("judged").await, "2 tests, 1 failure");
    assert_eq!(checks(&mr).await, PLANNED);

    let reply = mr.say("alice", "apply").await;
    has(&reply, "blocked by `destroy_guard`");
    has(&reply, "blocked by `Custom`");
    has(&world.state("free"), "No changes.");
    assert_eq!(fs::read_dir(world.state_dir()).unwrap().count(), 1);
    world.finish().await;
}

const SLOW: &str = r#"
repos:
- {id: /.*/, apply_requirements: []}
workflows:
  default:
    apply:
      steps:
      - run: |
          tofu apply $PLANFILE
          touch @STATE@/went-on
"#;

scenario!(a_cancel_reaches_the_engine_inside_a_command on github);
async fn a_cancel_reaches_the_engine_inside_a_command(setup: Setup) {
    let world = setup.rules(SLOW).start().await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    let hold = world.hold(Step::Apply, PROD);
    mr.say("alice", "apply").await;
    hold.reached().await;
    let replies = mr.say("alice", "cancel").await;
    hold.interrupted().await;
    hold.release().await;
    has(&(replies + &mr.replies().await), "Interrupt received.");
    assert_eq!(mr.status("mangrove/apply").await.state, State::Failure);
    assert!(!world.state_dir().join("went-on").exists());
    world.finish().await;
}
