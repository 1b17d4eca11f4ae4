//! Stops a command. An engine gets one SIGINT, since a second makes it quit without saving state.

use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::processes;

pub struct Stop {
    leader: Pid,
    is_wrapper: bool,
    deadline: Instant,
    signalled: HashSet<Pid>,
}

impl Stop {
    pub fn new(leader: Pid, is_wrapper: bool, grace: Duration) -> Self {
        Self { leader, is_wrapper, deadline: Instant::now() + grace, signalled: HashSet::new() }
    }

    /// To be called until the command ends, because a wrapper may start something new.
    pub fn press(&mut self) -> io::Result<()> {
        if Instant::now() > self.deadline {
            return Ok(kill_process_group(self.leader, Signal::KILL)?);
        }
        // Terragrunt passes a signal on only after 15 seconds, and does so even if the engine has
        // had one. So it gets none, unless its children cannot be found.
        let children = self.is_wrapper.then(|| children(self.leader)).flatten();
        for pid in children.unwrap_or_else(|| vec![self.leader]) {
            if self.signalled.insert(pid) {
                // Fails when it has just ended.
                let _ = kill_process(pid, Signal::INT);
            }
        }
        Ok(())
    }
}

/// `None` on a system without `/proc`.
fn children(parent: Pid) -> Option<Vec<Pid>> {
    Some(processes::all()?.filter(|pid| processes::parent(*pid) == Some(parent)).collect())
}
