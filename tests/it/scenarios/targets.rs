//! Targets that are patterns, or that nobody declared.

use super::kit::*;
use crate::world::{Setup, scenario, write};

const PROJECTS: &str = "version: 3\nprojects:\n- {name: app-prod, dir: envs/prod}\n";

scenario!(a_pattern_does_no_more_than_a_bare_command);
async fn a_pattern_does_no_more_than_a_bare_command(setup: Setup) {
    let world = setup
        .files([write("atlantis.yaml", PROJECTS)])
        .rules(&no_requirements())
        .flag("--enable-regexp-cmd")
        .flag("--disable-apply-all")
        .flag("--restrict-file-list")
        .option("--blocked-extra-args", "-refresh")
        .start()
        .await;
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    has(&mr.say("alice", "run apply").await, "`--disable-apply-all`");
    has(&mr.say("alice", "apply -p app-.*").await, "**Applied** `app-prod`");
    mr.say("alice", "plan -d envs/* -- -destroy").await;
    for pattern in ["-p app-.*", "-d envs/pro?"] {
        has(&mr.say("alice", &format!("apply {pattern}")).await, "never destroys a root");
    }
    has(&mr.say("alice", "plan -d envs/staging").await, "`--restrict-file-list`");
    has(&mr.say("alice", "plan -- -refresh=false").await, "blocked-extra-args");
    let version = mr.say("alice", "version -d envs/* --verbose").await;
    has(&version, "- `app-prod`: OpenTofu 1.");
    has(&version, &mr.status("mangrove/plan: app-prod").await.url);
    let help = mr.say("alice", "help").await;
    has(&help, "mangrove force-unlock");
    lacks(&help, "import");
    assert_eq!((world.plans().len(), world.applies().len()), (2, 1));
    world.finish().await;
}

scenario!(an_undeclared_directory_is_planned_for_as_long_as_that_is_asked);
async fn an_undeclared_directory_is_planned_for_as_long_as_that_is_asked(setup: Setup) {
    let setup = setup.files([write("atlantis.yaml", PROJECTS)]);
    let world = setup.option("--var-file-allowlist", "@STATE@").start().await;
    let vars = world.state_dir().join("shared.tfvars");
    std::fs::write(&vars, "").unwrap();
    let mr = world.open("alice", [add(STAGING, "extra")]).await;
    has(&mr.say("alice", "plan -d envs/prod -w blue").await, "names no root");
    mr.say("alice", &format!("plan -d envs/staging -- -var-file={}", vars.display())).await;
    world.push_to_base([note("newer")]).await;
    has(&mr.report(STAGING).await, "2 to add");

    mr.say("alice", "unlock").await;
    world.push_to_base([add(STAGING, "newest")]).await;
    assert_eq!((world.plans().len(), checks(&mr).await), (1, GREEN));
    world.finish().await;
}
