//! The server's side of a run process.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::process::{Child, Command};

use super::session::{APPLY_GRACE, PLAN_GRACE};
use super::stop::Depth;
use super::{RunDir, Spec, WorkDir, strays};
use crate::gate::{Outcome, Task};

const POLL: Duration = Duration::from_millis(100);

pub struct Process {
    dir: RunDir,
    /// `None` when an earlier server started it.
    child: Option<Child>,
}

impl Process {
    pub fn launch(
        dir: RunDir,
        spec: &Spec,
        environment: &BTreeMap<String, String>,
    ) -> Result<Self> {
        dir.write_spec(spec)?;
        // This name stays good when an upgrade replaces the binary under a running server.
        let own = Path::new("/proc/self/exe");
        let program = if own.exists() { own.to_owned() } else { std::env::current_exe()? };
        let temp_dir = spec.confinement.as_ref().map(|it| it.temp_dir(&spec.work)).transpose()?;
        let child = Command::new(program)
            .arg0("mangrove")
            .arg("run")
            // Not an argument: anyone can read those, and a run's id is the key to its log.
            .current_dir(dir.path())
            .env_clear()
            .envs(environment)
            .envs(temp_dir.map(|path| ("TMPDIR", path)))
            .stdin(dir.pulse()?)
            .stdout(Stdio::null())
            .stderr(File::options().create(true).append(true).open(dir.log())?)
            .spawn()
            .context("the run process could not be started")?;
        Ok(Self { dir, child: Some(child) })
    }

    /// Picks up a run that an earlier server launched, or may have.
    pub fn adopt(dir: RunDir) -> Self {
        Self { dir, child: None }
    }

    /// Waits for the process and its engine to end. `None` means that it left no result.
    pub async fn wait(&mut self, task: &Task, work: &WorkDir) -> Result<Option<Outcome>> {
        match &mut self.child {
            Some(child) => drop(child.wait().await?),
            None => {
                while self.dir.is_alive()? {
                    tokio::time::sleep(POLL).await;
                }
            }
        }
        let outcome = self.dir.outcome()?;
        if let (None, Some(session)) = (&outcome, self.dir.session()) {
            let grace = if task.writes_state() { APPLY_GRACE } else { PLAN_GRACE };
            let is_wrapped = task.root.unit.is_some() || task.root.config.workflow.is_some();
            let depth = if is_wrapped { Depth::Within } else { Depth::Itself };
            strays::wind_up(session, &work.0, depth, grace).await;
        }
        Ok(outcome)
    }
}
