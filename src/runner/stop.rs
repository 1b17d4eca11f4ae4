//! Stops a command. An engine gets one SIGINT, since a second makes it quit without saving state.

use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{processes, terragrunt};

/// Where in a command the engine is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Itself,
    /// Below Terragrunt or a shell.
    Within,
}

pub struct Stop {
    leader: Pid,
    depth: Depth,
    deadline: Instant,
    signalled: HashSet<Pid>,
}

impl Stop {
    pub fn new(leader: Pid, depth: Depth, grace: Duration) -> Self {
        Self { leader, depth, deadline: Instant::now() + grace, signalled: HashSet::new() }
    }

    /// To be called until the command ends, because a wrapper may start something new.
    pub fn press(&mut self) -> io::Result<()> {
        if Instant::now() > self.deadline {
            return Ok(kill_process_group(self.leader, Signal::KILL)?);
        }
        let members = self.members().map(|all| all.filter(|pid| takes_interrupt(*pid)).collect());
        for pid in members.unwrap_or_else(|| vec![self.leader]) {
            if self.signalled.insert(pid) {
                // Fails when it has just ended.
                let _ = kill_process(pid, Signal::INT);
            }
        }
        Ok(())
    }

    /// A shell quits at once, while the engine that it started is still saving its state.
    pub fn is_awaiting_others(&self) -> bool {
        Instant::now() < self.deadline && self.members().is_some_and(|mut all| all.next().is_some())
    }

    /// `None` when only the leader matters, or on a system without `/proc`.
    fn members(&self) -> Option<impl Iterator<Item = Pid> + use<>> {
        let leader = self.leader;
        let all = processes::all().filter(|_| self.depth == Depth::Within)?;
        Some(all.filter(move |pid| processes::group(*pid) == Some(leader)))
    }
}

/// Terragrunt passes a signal on only after 15 seconds, and does so even if the engine has had one.
/// Providers leave it to their engine.
pub fn takes_interrupt(pid: Pid) -> bool {
    let name = processes::name(pid).unwrap_or_default();
    !name.starts_with(terragrunt::PROGRAM) && !name.starts_with("terraform-provi")
}
