//! `import` and `state rm`, which write a state with no plan.

use super::kit::*;
use crate::world::{Edit, Setup, Step, scenario, write};

const IMPORT: &str = "atlantis import terraform_data.keyed[“a b”] ‘my id’";

fn keyed(dir: &str) -> Edit {
    let text = "resource \"terraform_data\" \"keyed\" {\n  for_each = toset([\"a b\"])\n}\n";
    write(&format!("{dir}/keyed.tf"), text)
}

scenario!(an_edit_needs_an_approval_and_counts_as_a_write);
async fn an_edit_needs_an_approval_and_counts_as_a_write(setup: Setup) {
    let setup = setup.rules(&rules(&["repo_locks: {mode: on_apply}"]));
    let world = setup.option("--allow-commands", "all").start().await;
    let other = world.open("carol", [scale_prod(3, 4)]).await;
    let mr = world.open("alice", [keyed(PROD)]).await;
    has(&mr.say("alice", IMPORT).await, "It needs an approval");

    mr.approve("bob").await;
    let hold = world.hold(Step::Import, PROD);
    assert_eq!(mr.say("alice", IMPORT).await, "");
    assert_eq!(checks(&mr).await, WAITING);
    has(&other.report(PROD).await, "another apply is running");
    has(&mr.say("alice", "apply").await, "An earlier `import` is queued or running");
    has(&mr.say("alice", "unlock").await, "**Not unlocked:**");
    hold.release().await;
    has(&mr.replies().await, "**Imported** `terraform_data.keyed[\"a b\"]` into `envs/prod`");
    has(&world.state(PROD), "\"my id\"");
    has(&mr.report(PROD).await, "1 to add");
    has(&other.report(PROD).await, "(preview)");

    other.approve("bob").await;
    let removal = "atlantis state rm terraform_data.keyed";
    has(&other.say("carol", removal).await, "Its lock is held by");
    has(&mr.say("alice", removal).await, "**Removed** from the state of `envs/prod`");
    lacks(&world.state(PROD), "my id");
    has(&mr.report(PROD).await, "2 to add");
    world.finish().await;
}

scenario!(an_edit_is_vetted_when_it_starts_and_never_tried_twice on github_terraform);
async fn an_edit_is_vetted_when_it_starts_and_never_tried_twice(setup: Setup) {
    let world = setup.option("--allow-commands", "all").start().await;
    let plan = world.hold(Step::Plan, PROD);
    let mr = world.open("alice", [keyed(PROD)]).await;
    mr.approve("bob").await;
    world.expect_queued(1);
    assert_eq!(mr.say("alice", IMPORT).await, "");
    mr.request_changes("bob").await;
    plan.release().await;
    has(&mr.replies().await, "**Not imported:** `envs/prod`\n\n- It needs an approval");
    assert_eq!((world.imports().len(), checks(&mr).await), (0, PLANNED));

    mr.approve("bob").await;
    let import = world.hold(Step::Import, PROD);
    mr.say("alice", IMPORT).await;
    import.kill_run();
    import.interrupted().await;
    import.release().await;
    has(&mr.replies().await, "**The `import` on `envs/prod` was interrupted.**");
    assert_eq!((world.imports().len(), world.plans().len(), checks(&mr).await), (1, 2, PLANNED));
    world.finish().await;
}

scenario!(an_edit_takes_one_root_whose_state_lasts);
async fn an_edit_takes_one_root_whose_state_lasts(setup: Setup) {
    let setup = setup.rules(&rules(&["import_requirements: []"])).flag("--disable-autoplan");
    let world = setup.option("--allow-commands", "import").start().await;
    let unit = "remote_state {\n  backend = \"local\"\n  config = { path = \"@STATE@/unit.tfstate\" }\n  \
        generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n}\n";
    let fleeting = write("fleeting/main.tf", "terraform {\n  backend \"local\" {}\n}\n");
    let edits = [fleeting, keyed("fleeting"), keyed("unit"), write("unit/terragrunt.hcl", unit)];
    let mr = world.open("alice", edits).await;
    has(&mr.overview().await, "This server plans only when asked");
    has(&mr.say("alice", IMPORT).await, "takes one root at a time. Choose from");
    has(&mr.say("alice", "/state rm -d unit a.b").await, "add `state` to `--allow-commands`");
    has(&mr.say("alice", &format!("{IMPORT} -d fleeting")).await, "temporary checkout");
    has(&mr.say("alice", &format!("{IMPORT} -d unit")).await, "**Imported**");
    has(&world.state("unit"), "\"my id\"");
    assert_eq!(world.imports(), ["unit"]);
    world.finish().await;
}
