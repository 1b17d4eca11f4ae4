//! Plans and applies through the API pass the same gate as those asked for in a comment.

use insta::assert_snapshot;
use serde_json::{Value, json};

use super::kit::*;
use crate::world::{API_SECRET, Setup, Step, World, resource, root, scenario, write};

fn with_api(setup: Setup) -> Setup {
    setup.option("--api-secret", API_SECRET)
}

/// A line for each root: its directory, how far it got, and the start of any failure.
fn summary(answer: &Value) -> String {
    let line = |result: &Value| {
        let verb = if result["Command"] == 0 { "apply" } else { "plan" };
        let failure = result["Failure"].as_str().unwrap().lines().next().unwrap_or("ok");
        format!("{} {verb}: {failure}", result["RepoRelDir"].as_str().unwrap())
    };
    Vec::from_iter(answer["ProjectResults"].as_array().unwrap().iter().map(line)).join("\n")
}

async fn locks(world: &World) -> Vec<String> {
    let locks = world.api("GET /api/locks").await.json(200)["Locks"].take();
    let holder = |lock: &Value| format!("{} {}", lock["PullID"], lock["ProjectRepoPath"]);
    locks.as_array().into_iter().flatten().map(|lock| holder(lock).replace('"', "")).collect()
}

scenario!(a_call_on_a_merge_request_needs_what_a_comment_needs);
async fn a_call_on_a_merge_request_needs_what_a_comment_needs(setup: Setup) {
    let setup = with_api(setup).flag("--allow-fork-prs").rules(&rules(&["self_approval: true"]));
    let world = setup.start().await;
    let mr = world.open_on("alice", "larger", [scale_prod(3, 5)]).await;
    let on = |reference: &str| world.call_for(reference, &[PROD], json!({ "PR": mr.number() }));

    has(&world.call("apply", on("main")).await.with(400), "is not the head of merge request 1");
    has(&summary(&world.call("apply", on("larger")).await.json(500)), "It needs an approval");
    has(&mr.replies().await, "**Not applied:**");

    mr.approve("bob").await;
    world.next_second().await;
    mr.push("alice", [scale_prod(5, 7)]).await;
    has(&summary(&world.call("apply", on("larger")).await.json(500)), "not given on these changes");
    mr.replies().await;
    assert!(world.applies().is_empty());

    mr.approve("bob").await;
    let answer = world.call("apply", on(&mr.head())).await.json(200);
    has(answer["ProjectResults"][0]["ApplySuccess"].as_str().unwrap(), "Apply complete!");
    has(&mr.replies().await, "asked for by `API`");
    assert_eq!(checks(&mr).await, GREEN);
    assert_eq!(locks(&world).await, ["1 envs/prod"]);

    // Without its number, the same commit is a stranger to that lock and to those statuses.
    let (plans, statuses) = (world.plans().len(), mr.statuses().await);
    let bare = world.call("apply", world.call_for("larger", &[PROD, STAGING], json!({}))).await;
    assert_snapshot!(summary(&bare.json(500)), @"
    envs/prod plan: Its lock is held by [`acme/infra#1`](http://[host]/acme/infra/pull/1). Wait until that merges, or comment `mangrove unlock` there.
    envs/staging plan: ok
    ");
    assert_eq!((world.plans().len(), mr.statuses().await), (plans + 1, statuses));
    assert_eq!(locks(&world).await, ["1 envs/prod"]);

    let fork = world.open_fork("rita", [add(STAGING, "theirs")]).await;
    for (reference, more, status) in [
        (fork.head(), json!({ "PR": fork.number() }), 403),
        (fork.head(), json!({ "base_branch": "main" }), 400),
        (format!("refs/pull/{}/head", fork.number()), json!({}), 400),
        ("main".into(), json!({ "PR": 99 }), 400),
        ("main".into(), json!({ "Type": "Gitlab" }), 400),
        ("main".into(), json!({ "Projects": ["unknown"] }), 400),
    ] {
        world.call("plan", world.call_for(&reference, &[STAGING], more)).await.with(status);
    }
    assert_eq!((world.plans().len(), world.applies().len()), (plans + 1, 1));
    world.finish().await;
}

scenario!(only_a_merged_commit_is_applied_without_a_review on gitlab, gitea_postgres);
async fn only_a_merged_commit_is_applied_without_a_review(setup: Setup) {
    let app = root("app", &resource("leak", API_SECRET));
    let setup = with_api(setup).default_branch("trunk").only_files([app]);
    let world = setup.option("--repo-allowlist", "@HOST@/*/infra").start().await;
    let on = |reference: &str| world.call_for(reference, &["app"], json!({}));
    let elsewhere = world.call_for("trunk", &["app"], json!({ "Repository": "acme/other" }));
    has(&world.call("plan", elsewhere).await.with(403), "not in --repo-allowlist");

    // The name of a tag says nothing of where its commit is.
    let merged = world.push_to_base([note("merged")]).await;
    world.release("trunk", [add("app", "unreviewed")]);
    let refused = world.call("apply", on("refs/tags/trunk")).await.json(500);
    has(&summary(&refused), "app apply: It needs a review");
    // What was reviewed is where a branch ended, and not each commit on its way.
    let mr = world.open("alice", [note("draft")]).await;
    let draft = mr.head();
    mr.push("alice", [note("final")]).await;
    mr.merge().await.unwrap();
    has(&summary(&world.call("apply", on(&draft)).await.json(500)), "It needs a review");
    assert!(world.applies().is_empty());

    let plan = world.call("plan", on("trunk")).await.json(200);
    lacks(&plan.to_string(), API_SECRET);
    has(plan["ProjectResults"][0]["PlanSuccess"]["TerraformOutput"].as_str().unwrap(), "1 to add");
    assert_eq!(summary(&world.call("apply", on(&merged)).await.json(200)), "app apply: ok");
    assert_eq!(Vec::from_iter(world.applies().into_iter().map(|it| it.commit)), [merged.as_str()]);
    assert!(world.statuses(&merged).await.is_empty() && locks(&world).await.is_empty());
    world.finish().await;
}

scenario!(a_call_outlives_its_caller_and_the_server_and_keeps_order_and_guards);
async fn a_call_outlives_its_caller_and_the_server_and_keeps_order_and_guards(setup: Setup) {
    let guarded =
        rules(&["destroy_guard: {addresses: [terraform_data.kept]}", "branch: /main|live/"]);
    let files = shape("chained").into_iter().chain([add("network", "kept")]);
    let world = with_api(setup).rules(&guarded).only_files(files).start().await;
    world.push_to("live", [note("live")]).await;

    let hold = world.hold(Step::Plan, "network");
    let call = world.calling("apply", world.call_for("live", &["cluster", "network"], json!({})));
    tokio::select! {
        answer = call.send() => panic!("answered early: {answer:?}"),
        () = hold.reached() => {}
    }
    assert_eq!(locks(&world).await.len(), 2);
    world.kill_server().await;
    world.start_server().await;
    hold.release().await;
    assert_eq!(world.applies(), ["cluster", "network"]);
    has(&world.state("cluster"), "10.0.0.0/16");
    assert!(locks(&world).await.is_empty());

    // One root that cannot go on keeps the others from being applied.
    let broken = write("addons/broken.tf", "resource {");
    world.push_to_base([write("network/kept.tf", ""), add("cluster", "more"), broken]).await;
    let all = world.call_for("main", &["network", "cluster", "addons"], json!({}));
    let answer = world.call("apply", all).await.json(500);
    assert_snapshot!(summary(&answer), @"
    network plan: It is blocked by `destroy_guard`, and a guard can be waived only in a merge request.
    cluster plan: ok
    addons plan: The plan failed in init.
    ");
    let mut results = answer["ProjectResults"].clone();
    assert_eq!(results[2]["Error"], json!({}));
    results[1]["PlanSuccess"]["TerraformOutput"].take();
    assert_snapshot!(results[1], @r#"{"ApplySuccess":"","Command":1,"Error":null,"Failure":"","ImportSuccess":null,"LogURL":"http://[host]/jobs/[run]","PlanSuccess":{"ApplyCmd":"mangrove apply -d cluster","LockURL":"http://[host]/lock?id=acme%2Finfra%2Fcluster%2Fdefault%2F","MergedAgain":false,"RePlanCmd":"mangrove plan -d cluster","TerraformOutput":null},"PolicyCheckResults":null,"ProjectName":"","RepoRelDir":"cluster","SilencePRComments":null,"StateRmSuccess":null,"SubCommand":"","VersionSuccess":"","Workspace":"default"}"#);
    assert_eq!(world.applies().len(), 2);
    world.finish().await;
}

scenario!(a_call_waits_for_the_hooks_that_write_its_repo_file_and_obeys_them);
async fn a_call_waits_for_the_hooks_that_write_its_repo_file_and_obeys_them(setup: Setup) {
    let hooks = r#"repos:
- id: /.*/
  plan_requirements: [approved]
  pre_workflow_hooks:
  - run: 'echo "{version: 3, projects: [{name: made, dir: envs/prod}]}" > atlantis.yaml'
    commands: plan
  - run: exit 1
    commands: apply
  post_workflow_hooks:
  - run: echo "$COMMAND_NAME $PULL_NUM" >> @STATE@/hooked
    commands: apply
"#;
    let setup = with_api(setup).flag("--fail-on-pre-workflow-hook-error");
    let world = setup.rules(hooks).start().await;
    let made = || world.call_for("main", &[], json!({ "Projects": ["made"] }));
    assert_eq!(summary(&world.call("plan", made()).await.json(200)), "envs/prod plan: ok");
    world.release("unmerged", [note("unmerged")]);
    let unmerged = world.call_for("unmerged", &[PROD], json!({}));
    has(&world.call("plan", unmerged).await.with(500), "It needs a review");
    has(&world.call("apply", made()).await.with(500), "hook");
    assert_eq!((world.plans().len(), world.applies().len()), (1, 0));
    assert_eq!(std::fs::read_to_string(world.state_dir().join("hooked")).unwrap(), "apply 0\n");
    world.finish().await;
}
