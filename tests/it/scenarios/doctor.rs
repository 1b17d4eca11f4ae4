//! `mangrove doctor` finds what is wrong with an installation, and `mangrove setup` mends it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use http::Method;
use serde_json::{Value, json};

use super::kit::{PROD, has, lacks, scale_prod};
use crate::world::{Engine, Hook, Setup, World, poll_until, scenario};

const SERVER: &str = "https://bot.test";
const EVENTS: &str = "https://bot.test/events";

fn guarded(setup: Setup) -> Setup {
    setup.require_status("mangrove/plan").require_status("mangrove/apply")
}

async fn run(world: &World, words: &[&str], code: i32) -> String {
    world.launch().option("--external-url", SERVER).errand(words).exits(code).await
}

scenario!(setup_mends_the_webhook_that_doctor_faults on github, gitlab, gitlab_signed);
async fn setup_mends_the_webhook_that_doctor_faults(setup: Setup) {
    let world = guarded(setup).build().await;
    let (sim, repo) = (world.sim(), world.repo());
    let other = Hook { url: "https://old.test/events".into(), is_active: true, ..Hook::default() };
    sim.change_hooks(|hooks| hooks.own.push(other.clone()));

    let found = run(&world, &["doctor"], 1).await;
    has(&found, &format!("FAILED       Webhook: none sends to {EVENTS}, though one sends to"));
    has(&found, "ok           Login: mangrove-bot\n");
    has(&found, "ok           Statuses: `main` requires");
    has(&found, "ok           Engine: OpenTofu 1.");
    assert_eq!(sim.calls("^(POST|PUT|PATCH|DELETE) /api/v"), 0);
    assert!(!world.server().data_dir().exists());

    has(&run(&world, &["setup", &repo], 0).await, "created a webhook");
    let sound = sim.hooks();
    assert_eq!((&sound[0], &*sound[1].url, sound[1].events.len()), (&other, EVENTS, 4));
    assert!(world.secrets().contains(&sound[1].secret));
    has(&run(&world, &["doctor", &repo], 0).await, "not checked  Last delivery: there was none");

    sim.change_hooks(|hooks| {
        hooks.own[1].events.truncate(1);
        (hooks.own[1].secret, hooks.own[1].answer) = (String::new(), Some(401));
    });
    let found = run(&world, &["doctor"], 1).await;
    assert_eq!(found.matches("FAILED       Webhook: the repository's does not send").count(), 3);
    has(&found, "has no secret");
    has(&found, "Last delivery: it was refused with 401");

    has(&run(&world, &["setup", &repo], 0).await, "updated the repository's webhook");
    sim.change_hooks(|hooks| hooks.own[1].answer = None);
    assert_eq!(sim.hooks(), sound);
    sim.change_hooks(|hooks| hooks.own[1].answer = Some(200));
    lacks(&run(&world, &["doctor"], 0).await, "not checked  ");
    world.finish().await;
}

scenario!(a_webhook_from_setup_drives_a_running_server on gitea);
async fn a_webhook_from_setup_drives_a_running_server(setup: Setup) {
    let world = guarded(setup).start().await;
    let launch = || world.launch().option("--external-url", &world.server().url(""));
    has(&launch().errand(&["doctor"]).exits(1).await, "FAILED       Webhook: none sends to");

    let mistaken = launch().option("--gitea-webhook-secret", "another-secret");
    mistaken.errand(&["setup", "acme/infra"]).exits(0).await;
    let hooks = async || world.ask_gitea(Method::GET, "/hooks", Value::Null).await;
    let edit = json!({"active": false, "events": ["push", "release"], "branch_filter": "x"});
    world.ask_gitea(Method::PATCH, &format!("/hooks/{}", hooks().await[1]["id"]), edit).await;
    let found = launch().errand(&["doctor"]).exits(1).await;
    for fault in ["is switched off", "only some branches", "\"Pull Request Reviewed\""] {
        has(&found, fault);
    }

    launch().errand(&["setup", "acme/infra"]).exits(0).await;
    let hooks = hooks().await;
    assert_eq!(hooks.as_array().unwrap().len(), 2);
    has(&hooks[1]["events"].to_string(), "release");
    let found = launch().errand(&["doctor"]).exits(0).await;
    has(&found, "has administrator access, the `read:organization` scope");
    has(&found, "requires `mangrove/plan` and `mangrove/apply`");
    has(&found, "not checked  Last delivery");

    // Only the new webhook can tell the server of this.
    world.without_webhooks(world.open("alice", [scale_prod(3, 4)])).await;
    poll_until("the plan", async || world.plans() == [PROD]).await;
    world.finish().await;
}

scenario!(doctor_names_every_fault_at_once);
async fn doctor_names_every_fault_at_once(setup: Setup) {
    let setup = setup.installed(&[Engine::Terraform]).require_status("atlantis/apply");
    let world = setup.rules("repos: [{id: /.*/, aproval_scope: any}]").build().await;
    run(&world, &["setup", "acme/infra"], 0).await;
    world.sim().start_queue();

    let launch = world.launch().option("--gh-user", "someone").option("--sandbox", "off");
    let found = launch.errand(&["doctor", "acme/infra", "acme/nowhere"]).exits(1).await;
    for finding in [
        "FAILED       Server rules: ",
        "FAILED       Engine: the default one is unusable: --default-tf-distribution asks for",
        "warning      Sandbox: it is off",
        "FAILED       Login: it is mangrove-bot and not someone",
        "FAILED       Webhook: the repository's does not send \"Merge groups\"",
        "not checked  Webhook: the repository's sends to https://bot.test/events, and no setting",
        "warning      Statuses: `main` can be merged into without waiting for `mangrove/plan`, `",
        "FAILED       Statuses: `main` requires `atlantis/apply`",
        "FAILED       Repository: ",
    ] {
        has(&found, finding);
    }
    run(&world, &["setup", "acme/infra"], 0).await;
    assert!(world.sim().hooks()[0].events.contains(&"merge_group".into()));

    world.sim().fail("/hooks$", 502, 1);
    has(&run(&world, &["doctor"], 1).await, "not checked  Webhook: ");
    let revoked = world.launch().option("--gh-token", "revoked-token").errand(&["doctor"]);
    has(&revoked.exits(1).await, "401 Unauthorized; check --gh-token");
    has(&run(&world, &["doctor", &world.secrets()[0]], 1).await, "look for a stray space");
    world.finish().await;
}

scenario!(setup_creates_an_app_that_doctor_accepts on github_app);
async fn setup_creates_an_app_that_doctor_accepts(setup: Setup) {
    let world = guarded(setup).option("--external-url", SERVER).build().await;
    let sim = world.sim();
    sim.change_hooks(|hooks| hooks.app.url = "https://old.test/events".into());
    has(
        &run(&world, &["doctor"], 1).await,
        "FAILED       Rights: lacks the permission Issues: read",
    );
    has(&run(&world, &["setup", "acme/infra"], 1).await, "all its repositories");
    assert_eq!(sim.app_hook().url, "https://old.test/events");

    let bare = || {
        let launch = world.launch().without("--gh-app-id").without("--gh-app-key-file");
        launch.without("--gh-webhook-secret")
    };
    let dir = world.state_dir().join("app");
    let create = ["setup", "--gh-org", "acme", "--new-app", dir.to_str().unwrap()];
    let mut errand = bare().errand(&create);
    let start = errand.line("Open ").await;
    assert_eq!(world.browse(start.split('?').next().unwrap()).await.0, 403);
    let back = sim.confirm_app(&world.browse(&start).await.1);
    assert_eq!(world.browse(&format!("{back}0")).await.0, 403);
    assert_eq!(sim.calls("conversions"), 0);
    has(&world.browse(&back).await.1, "/installations/new");
    let secret = sim.app_hook().secret;
    lacks(&errand.exits(0).await, &secret);

    let [key, settings] = ["app.pem", "app.yaml"].map(|name| dir.join(name));
    for file in [&key, &settings] {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    }
    has(&bare().errand(&create).exits(1).await, "app.pem exists, and is never overwritten");
    let with_app = || bare().option("--config", settings.to_str().unwrap());
    sim.change_hooks(|hooks| (hooks.app.secret, hooks.app.answer) = (String::new(), Some(200)));
    with_app().errand(&["setup", "acme/infra"]).exits(0).await;
    assert_eq!(sim.app_hook().secret, secret);
    let found = with_app().errand(&["doctor"]).exits(0).await;
    has(&found, &format!("the App's is set to send every needed event to {EVENTS}"));
    has(&found, "lacks the permission Contents: write, which automerge needs");
    world.finish().await;
}
