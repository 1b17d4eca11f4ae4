//! What is left running when a run process dies: an engine, or the providers of one.

use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgid, getsid, kill_process};

use super::processes;

const POLL: Duration = Duration::from_millis(100);

/// Interrupts the engine once, so that it saves its state, and then ends whatever remains. Until
/// this returns, the run's directory and its lock are still in use.
pub async fn wind_up(session: Pid, work: &Path, grace: Duration) {
    // Each command leads a process group, and what it starts joins that.
    let leaders = || strays(session, work).filter(|pid| getpgid(Some(*pid)) == Ok(*pid));
    // A signal fails when its process has just ended.
    leaders().for_each(|pid| _ = kill_process(pid, Signal::INT));
    let deadline = Instant::now() + grace;
    while leaders().next().is_some() && Instant::now() < deadline {
        tokio::time::sleep(POLL).await;
    }
    strays(session, work).for_each(|pid| _ = kill_process(pid, Signal::KILL));
}

/// A session's id can be reused after a reboot, so only those that work in `work` count.
fn strays(session: Pid, work: &Path) -> impl Iterator<Item = Pid> {
    let is_ours =
        move |pid: &Pid| processes::works_in(*pid, work) && getsid(Some(*pid)) == Ok(session);
    processes::all().into_iter().flatten().filter(is_ours)
}
