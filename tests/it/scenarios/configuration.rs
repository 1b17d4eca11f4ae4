//! Settings, rules and repo files that were written for Atlantis.

use std::fs;
use std::os::unix::fs::symlink;

use super::kit::*;
use crate::world::{Proposal, Setup, Step, poll_until, scenario, write};

scenario!(flags_that_set_nothing_are_accounted_for);
async fn flags_that_set_nothing_are_accounted_for(setup: Setup) {
    let setup =
        setup.option("--redis-password", "the-redis-password").option("--log-level", "INFO");
    let setup = setup.env("ATLANTIS_LOCKING_DB_TYPE", "boltdb").env("ATLANTIS_CHECKOUT_DEPTH", "1");
    let setup = setup.env("ATLANTIS_ENABLE_EXTERNAL_STORES", "false");
    let setup = setup.env("ATLANTIS_SERVICE_HOST", "10.0.0.1").env("ATLANTIS_TEAM", "platform");
    let world = setup.env("ATLANTIS_GH_TOKN", "a-stray-token").build().await;
    let secret = &world.secrets()[0];
    for (launch, expected) in [
        (world.launch().env("ATLANTIS_LOCKING_DB_TYPE", "redis"), "set --database-url"),
        (world.launch().option("--bitbucket-token", secret), "--bitbucket-token is not supported"),
        (world.launch().file("--config", "a.yaml", "azuredevops-user: a"), "keep Atlantis"),
    ] {
        has(&launch.refusal().await, expected);
    }

    world.add_witness(r#"env | grep ^ATLANTIS_ >>"$home/testimony""#);
    world.start_server().await;
    let log = world.server().log();
    has(&log, "WARN --redis-password has no effect");
    has(&log, "INFO --checkout-depth is not needed");
    has(&log, "WARN ATLANTIS_GH_TOKN names no flag; did you mean ATLANTIS_GH_TOKEN?");
    has(&log, "WARN ATLANTIS_TEAM names no flag, so it is only passed on to runs");
    lacks(&log, "SERVICE_HOST");
    world.open("alice", [scale_prod(3, 4)]).await;
    has(&world.testimony(), "ATLANTIS_TEAM=platform");
    let arguments = fs::read_to_string(format!("/proc/{}/cmdline", world.server().pid())).unwrap();
    for text in [log, arguments, world.testimony()] {
        lacks(&text, "the-redis-password");
        lacks(&text, "a-stray-token");
    }
    world.finish().await;
}

scenario!(an_unserved_base_is_ignored_and_never_green);
async fn an_unserved_base_is_ignored_and_never_green(setup: Setup) {
    let rules = rules(&["branch: /^(main|develop)$/", "repo_config_file: ci/bot.yaml"]);
    let file =
        "projects:\n- {dir: envs/p*, branch: /main/}\n- {dir: envs/staging, branch: /develop/}\n";
    let world = setup.rules(&rules).files([write("ci/bot.yaml", file)]).start().await;
    for branch in ["develop", "scratch"] {
        world.push_to(branch, [note(branch)]).await;
    }
    let to_scratch = Proposal { base: Some("scratch"), ..Proposal::default() };
    let ignored = world.propose("alice", to_scratch, [add(PROD, "ignored")]).await;
    assert!(ignored.statuses().await.is_empty() && ignored.comments().await.is_empty());
    has(&ignored.say("alice", "plan").await, "does not serve merge requests into `scratch`");
    assert!(ignored.statuses().await.is_empty() && world.plans().is_empty());

    let idle = write("ci/bot.yaml", &format!("{file}emoji_reaction: eyes\n"));
    let mr = world.open("alice", [upgrade(), idle]).await;
    assert_eq!((mr.reported().await, checks(&mr).await), (vec![PROD.into()], PLANNED));
    has(&mr.overview().await, "`emoji_reaction` has no effect");

    mr.retarget("scratch").await;
    assert!(mr.statuses().await.iter().all(|status| status.state == WAITING.0));
    has(&mr.report(PROD).await, "The base branch is not served, so its plan and its lock are gone");

    mr.retarget("develop").await;
    assert_eq!(world.plans(), [PROD, STAGING]);
    assert_eq!(checks(&mr).await, PLANNED);
    world.finish().await;
}

scenario!(roots_take_turns_and_plans_and_tokens_come_from_files);
async fn roots_take_turns_and_plans_and_tokens_come_from_files(setup: Setup) {
    let setup = setup.rules(&no_requirements()).flag("--parallel-plan=false");
    let setup = setup.files([write("mangrove.yaml", "parallel_apply: false")]);
    let setup = setup.without_option("--gh-token").option("--gh-token-file", "token");
    let world = setup.option("--share-plan-dir", "~/plans").build().await;
    let home = world.server().data_dir().with_file_name("");
    fs::write(home.join("token.1"), &world.secrets()[0]).unwrap();
    symlink("token.1", home.join("token")).unwrap();
    world.start_server().await;
    let saved = || {
        let folder = fs::read_dir(home.join("plans")).unwrap().next().unwrap().unwrap();
        fs::read_dir(folder.path()).unwrap().count()
    };

    let hold = world.hold(Step::Plan, PROD);
    world.expect_queued(1);
    let mr = world.open("alice", [upgrade()]).await;
    assert!(world.plans().iter().all(|plan| *plan == PROD));
    hold.release().await;
    assert_eq!((checks(&mr).await, saved()), (PLANNED, 2));

    fs::write(home.join("token.2"), world.sim().rotate_token() + "\n").unwrap();
    fs::remove_file(home.join("token")).unwrap();
    symlink("token.2", home.join("token")).unwrap();
    let hold = world.hold(Step::Apply, PROD);
    world.expect_queued(1);
    mr.say("alice", "apply").await;
    assert!(world.applies().iter().all(|apply| *apply == PROD));
    hold.release().await;
    mr.replies().await;
    assert_eq!(checks(&mr).await, GREEN);
    poll_until("the applied plans to be removed", async || saved() == 0).await;
    world.finish().await;
}
