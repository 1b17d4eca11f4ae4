//! Applies that are cut short while the real engine is at work, and the state locks that they leave.

use std::fs;

use rustix::process::{Pid, Signal, getsid, kill_process};

use super::kit::*;
use crate::world::{Edit, HttpBackend, Mr, Setup, World, poll_until, scenario, write};

/// A root whose apply notes the ids of its engine and its provisioner, and then never ends.
fn endless() -> Edit {
    let code = r#"terraform {
  backend "http" {}
}

resource "terraform_data" "endless" {
  provisioner "local-exec" {
    command = "sleep 600 & echo $PPID $! > @STATE@/pids; wait"
  }
}
"#;
    write("app/main.tf", code)
}

/// Returns the engine and its provisioner's child.
async fn start_apply(world: &World, mr: &Mr<'_>) -> [Pid; 2] {
    let file = world.state_dir().join("pids");
    world.without_settling(mr.say("alice", "apply")).await;
    poll_until("the provisioner", async || fs::read(&file).is_ok_and(|it| it.ends_with(b"\n")))
        .await;
    let text = fs::read_to_string(&file).unwrap();
    fs::remove_file(file).unwrap();
    let mut pids = text.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap());
    [pids.next().unwrap(), pids.next().unwrap()]
}

async fn ends(process: Pid) {
    let cwd = format!("/proc/{}/cwd", process.as_raw_nonzero());
    poll_until("a child to end", async || fs::read_link(&cwd).is_err()).await;
}

scenario!(an_apply_that_died_names_its_state_lock_and_force_unlock_clears_it on github, github_terraform);
async fn an_apply_that_died_names_its_state_lock_and_force_unlock_clears_it(setup: Setup) {
    let backend = HttpBackend::start();
    let world = setup.rules(&(backend.rules() + "    apply_requirements: []\n")).start().await;
    let mr = world.open("alice", [endless()]).await;
    let [engine, child] = start_apply(&world, &mr).await;
    let id = backend.lock_ids().remove(0);
    let command = format!("mangrove force-unlock -d app {id}");

    world.without_settling(mr.say("alice", &command)).await;
    poll_until("a refusal", async || mr.replies().await.contains("It is being applied.")).await;

    // As when the machine is lost.
    world.kill_server().await;
    kill_process(getsid(Some(engine)).unwrap(), Signal::KILL).unwrap();
    kill_process(engine, Signal::KILL).unwrap();
    world.start_server().await;
    ends(child).await;
    let result = mr.replies().await;
    has(&result, "**The apply of `app` was interrupted.**");
    has(&result, &format!("clear it with `{command}`"));

    has(&mr.say("alice", &command).await, "It needs an approval");
    mr.approve("bob").await;
    let wrong = mr.say("alice", "force-unlock -d app 12345").await;
    has(&wrong, "the lock on `app` is not that one");
    assert_eq!(backend.lock_ids(), [id]);

    has(&mr.say("alice", &command).await, "**Cleared the state lock** of `app`");
    assert!(backend.lock_ids().is_empty());
    has(&mr.say("alice", &command).await, "the state of `app` is not locked");
    assert_eq!(world.applies().len(), 1);
    world.finish().await;
}

scenario!(a_cancelled_or_killed_engine_leaves_no_child);
async fn a_cancelled_or_killed_engine_leaves_no_child(setup: Setup) {
    let backend = HttpBackend::start();
    let world = setup.rules(&(backend.rules() + "    apply_requirements: []\n")).start().await;
    let mr = world.open("alice", [endless()]).await;
    let [_, child] = start_apply(&world, &mr).await;
    has(&mr.say("alice", "cancel").await, "The state is not locked.");
    ends(child).await;
    has(&backend.states()["app"], "tainted");

    mr.say("alice", "plan").await;
    let [engine, child] = start_apply(&world, &mr).await;
    kill_process(engine, Signal::KILL).unwrap();
    ends(child).await;
    world.settle().await;
    let id = backend.lock_ids().remove(0);
    has(&mr.replies().await, &format!("force-unlock -d app {id}"));

    // This plan waits for the lock, and must not keep its clearing waiting.
    world.without_settling(mr.say("alice", "plan")).await;
    poll_until("the plan", async || world.plans().len() == 3).await;
    world.without_settling(mr.approve("bob")).await;
    let replies = mr.say("alice", &format!("force-unlock -d app {id}")).await;
    has(&replies, "**Cleared the state lock**");
    assert_eq!(checks(&mr).await, PLANNED);
    world.finish().await;
}
