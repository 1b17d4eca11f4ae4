//! News that no webhook brings, and a forge that is slow, full or out of step.

use jiff::SignedDuration;

use super::kit::{PLANNED, PROD, STAGING, add, checks, has, lacks, note, scale_prod};
use crate::world::{Mr, Setup, Webhook, World, poll_until, resource, scenario, write};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const KNOWN_FOR_TWO_HOURS: &str = "UPDATE repos SET known_since = known_since - 7200000000";
const LISTING: &str = "GET .*/pulls$";

scenario!(a_sweep_plans_what_was_missed_and_runs_no_command_late on github, gitlab_postgres);
async fn a_sweep_plans_what_was_missed_and_runs_no_command_late(setup: Setup) {
    let world = setup.build().await;
    let old = world.open("alice", [add(STAGING, "old")]).await;
    old.say("alice", "mangrove plan").await;
    world.sim().backdate(old.number(), 24 * HOUR);
    world.start_server().await;
    let known = world.open("alice", [scale_prod(3, 4)]).await;
    known.approve("bob").await;

    world.stop_server().await;
    let lost_from = world.webhooks().len();
    old.say("bob", "Is this still wanted?").await;
    let missed = world.open("bob", [add(STAGING, "missed")]).await;
    for text in ["mangrove apply", "I will apply this later", "mangrove plna"] {
        known.say("alice", text).await;
    }
    world.next_second().await;
    known.edit_comment("alice", "mangrove unlock").await;
    known.delete_report(PROD).await;
    world.sim().backdate(known.number(), HOUR);
    world.execute_sql(KNOWN_FOR_TWO_HOURS).await;
    known.say("alice", "mangrove help").await;
    let lost = world.webhooks().split_off(lost_from);
    world.start_server().await;

    assert_eq!(checks(&missed).await, PLANNED);
    assert_eq!((old.comments().await.len(), old.statuses().await.len()), (2, 0));
    assert_eq!(known.reported().await, [PROD]);
    let replies = known.replies().await;
    assert_eq!(replies.matches("Nothing was run").count(), 2, "{replies}");
    has(&replies, "did not reach Mangrove in time");
    has(&replies, "was edited before");
    lacks(&replies, "mangrove help");

    // Only the comment that was left for its webhook runs when they all turn up.
    for webhook in lost {
        world.post_event(&webhook).await;
    }
    world.restart_server().await;
    let replies = known.replies().await;
    has(&replies, "cancel");
    lacks(&replies, "Nothing was run");
    assert_eq!((world.plans().len(), world.applies().len()), (2, 0));
    world.finish().await;
}

scenario!(commands_queue_up_to_a_limit_and_do_not_outwait_an_outage);
async fn commands_queue_up_to_a_limit_and_do_not_outwait_an_outage(setup: Setup) {
    let world = setup.option("--forge-timeout", "10m").start().await;
    let mr = world.open("alice", [note("only")]).await;
    world.sim().hang("/permission$", usize::MAX);
    let mut replies = String::new();
    for text in ["mangrove plan -d envs/prod", "Looks fine"].repeat(55) {
        replies += &world.without_settling(mr.say("alice", text)).await;
    }
    replies = awaited(&mr, replies, "**Too many commands.** 50 are waiting").await;

    world.kill_server().await;
    let a_century_passes =
        r#"UPDATE jobs SET job = REPLACE(job, '"received_at":"20', '"received_at":"19')"#;
    world.execute_sql(a_century_passes).await;
    world.sim().recover();
    world.start_server().await;
    replies += &mr.replies().await;
    assert_eq!(replies.matches("Too many commands").count(), 1);
    assert_eq!(replies.matches("waited through an outage").count(), 50);
    assert!(world.plans().is_empty());

    assert_eq!(world.post_event(&Webhook::new(vec![b' '; (25 << 20) + 1])).await, 413);
    has(&world.server().log(), "a webhook can be at most 25 MiB");
    world.finish().await;
}

scenario!(a_silent_lagging_or_fussy_forge_ends_up_with_the_right_comments);
async fn a_silent_lagging_or_fussy_forge_ends_up_with_the_right_comments(setup: Setup) {
    let world = setup.option("--forge-timeout", "2s").start().await;
    let sim = world.sim();
    sim.hang("POST .*/comments$", 1);
    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    assert_eq!(mr.comments().await.len(), 1);
    has(&world.server().log(), "timed out");

    sim.limit_comments(2000);
    let before = mr.head();
    let big = write("envs/prod/big.tf", &resource("big", &"é".repeat(2000)));
    world.without_webhooks(mr.push("alice", [big])).await;
    sim.set_head_ref(mr.number(), &before);
    world.without_settling(world.redeliver()).await;
    world.server().logs("but git gives").await;
    sim.set_head_ref(mr.number(), &mr.head());
    world.settle().await;
    assert_eq!(world.plans(), [(PROD, before), (PROD, mr.head())]);
    let summary = mr.report(PROD).await;
    for part in ["2 to add", "Full log", "mangrove apply", "refused the whole comment"] {
        has(&summary, part);
    }

    // The plan stays on show from its first write, so the approval outlives the comment.
    mr.approve("bob").await;
    world.next_second().await;
    mr.delete_report(PROD).await;
    assert_eq!(mr.report(PROD).await, summary);
    mr.say("alice", "mangrove apply").await;
    assert_eq!(world.applies(), [(PROD, mr.head())]);
    world.finish().await;
}

scenario!(polling_needs_no_webhook on github, github_app, gitea);
async fn polling_needs_no_webhook(setup: Setup) {
    a_merge_request_is_seen_through_by_polling(setup, "acme").await;
}

scenario!(polling_reaches_into_subgroups on gitlab);
async fn polling_reaches_into_subgroups(setup: Setup) {
    a_merge_request_is_seen_through_by_polling(setup, "acme/platform").await;
}

async fn a_merge_request_is_seen_through_by_polling(setup: Setup, owner: &str) {
    let allowlist = format!("@HOST@/*/infra,@HOST@/{owner}/named,@HOST@/{owner}/absent");
    let world = polling(setup, &allowlist).await;
    world.add_repo("named", [note("named")]).await;
    world.add_repo("unnamed", [note("unnamed")]).await;
    world.start_server().await;
    world.server().logs("repositories=2").await;
    has(&world.server().log(), "/absent, which --repo-allowlist names");

    let mr = world.open("alice", [scale_prod(3, 4)]).await;
    assert_eq!(world.post_event(world.webhooks().last().unwrap()).await, 401);
    shown(&mr, "replicas = 4").await;
    mr.push("alice", [scale_prod(4, 5)]).await;
    shown(&mr, "replicas = 5").await;
    world.push_to_base([add(PROD, "moved")]).await;
    shown(&mr, "terraform_data.moved").await;
    world.next_second().await;
    mr.approve("bob").await;

    world.stop_server().await;
    mr.say("alice", "mangrove apply").await;
    world.start_server().await;
    awaited(&mr, String::new(), "Applied").await;
    world.restart_server().await;
    assert_eq!(mr.replies().await, "");
    assert_eq!(world.applies(), [(PROD, mr.head())]);

    mr.close().await;
    awaited(&mr, String::new(), "Closed without merging").await;
    world.finish().await;
}

scenario!(polling_is_free_while_all_is_quiet_and_obeys_the_rate_limit);
async fn polling_is_free_while_all_is_quiet_and_obeys_the_rate_limit(setup: Setup) {
    let world = polling(setup, "@HOST@/acme/infra").await;
    let sim = world.sim();
    world.start_server().await;
    world.server().logs("repositories=1").await;
    assert_eq!(sim.calls("/user/repos"), 0);

    world.stop_server().await;
    let mr = world.open("alice", [note("only")]).await;
    mr.say("alice", "mangrove plan -d envs/prod").await;
    sim.backdate(mr.number(), HOUR);
    world.execute_sql(KNOWN_FOR_TWO_HOURS).await;
    world.start_server().await;
    has(&mr.replies().await, "did not reach Mangrove in time");
    assert!(world.plans().is_empty());

    poll_until("two rounds that cost nothing", async || {
        let (spent, rounds) = (sim.quota_spent(), sim.calls(LISTING));
        poll_until("two rounds", async || sim.calls(LISTING) > rounds + 2).await;
        sim.quota_spent() == spent
    })
    .await;

    // Again and again: a round that is told of it in a good answer pauses without being refused.
    poll_until("a refusal", async || {
        sim.leave_quota(0, 3);
        sim.quota_refusals() > 0
    })
    .await;
    let reply = world.without_settling(mr.say("alice", "mangrove help")).await;
    awaited(&mr, reply, "cancel").await;
    assert!(sim.quota_refusals() <= 2, "{} refusals", sim.quota_refusals());

    sim.leave_quota(100, 600);
    world.server().logs("little of the rate limit is left").await;
    world.finish().await;
}

/// A world with no webhooks and no secret for them. Its server is yet to start.
async fn polling(setup: Setup, allowlist: &str) -> World {
    let secrets = ["--gh-webhook-secret", "--gitlab-webhook-secret", "--gitea-webhook-secret"];
    let setup = secrets.into_iter().fold(setup, Setup::without_option);
    let world = setup.option("--poll", "300ms").option("--repo-allowlist", allowlist).build().await;
    world.wall_off();
    world
}

async fn shown(mr: &Mr<'_>, part: &str) {
    poll_until(part, async || mr.comments().await.iter().any(|it| it.body.contains(part))).await;
}

/// Adds to `replies` until they hold `part`.
async fn awaited(mr: &Mr<'_>, mut replies: String, part: &str) -> String {
    poll_until(part, async || {
        replies += &mr.replies().await;
        replies.contains(part)
    })
    .await;
    replies
}
