//! Runs the operator's script that says who may give which command.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tracing::warn;

use super::variables::{self, Variables};
use crate::command::Target;
use crate::config::TeamAuthz;
use crate::gate::{Lookup, Ruling};
use crate::model::{MergeRequest, Repo, RootId, User, Verb, Workspace};

const TIMEOUT: Duration = Duration::from_secs(30);
const MOST_OUTPUT: u64 = 1 << 20;

pub(super) struct Inquiry<'a> {
    pub script: &'a TeamAuthz,
    /// The operator's variables, which hold none of our secrets.
    pub environment: &'a BTreeMap<String, String>,
    pub repo: &'a Repo,
    pub user: &'a User,
    pub verb: Verb,
    pub teams: Vec<String>,
}

/// The script is asked about the repository, and then about each root.
pub(super) enum Check<'a> {
    Repository(&'a Target),
    Root { mr: &'a MergeRequest, root: &'a RootId, args: &'a [String], checkout: Option<&'a Path> },
}

impl Inquiry<'_> {
    pub async fn ruling(&self, check: &Check<'_>) -> Lookup<Ruling> {
        self.run(check, TIMEOUT).await.map_err(|error| format!("`team_authz` {error:#}"))
    }

    async fn run(&self, check: &Check<'_>, timeout: Duration) -> Result<Ruling> {
        let TeamAuthz { command, args } = self.script;
        // The shell reads the operator's words. The forge's are only ever its arguments.
        let line = format!(r#"{} {} "$@""#, command.trim_end(), args.join(" "));
        let mut child = Command::new("sh")
            .args(["-c", &line, "sh", self.verb.permission().word(), &self.repo.path])
            .args(&self.teams)
            .env_clear()
            .envs(self.environment)
            .envs(self.variables(check))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .context("could not be started")?;
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let ended = async {
            let (output, errors) =
                tokio::try_join!(read(child.stdout.take()), read(child.stderr.take()))?;
            anyhow::Ok((child.wait().await?, output, errors))
        };
        let ended = tokio::time::timeout(timeout, ended).await;
        if let (Some(group), Err(_) | Ok(Err(_))) = (group, &ended) {
            // Fails when it has just ended.
            let _ = kill_process_group(group, Signal::KILL);
        }
        let (status, output, errors) =
            ended.ok().with_context(|| format!("took over {timeout:?}"))??;
        if !status.success() {
            warn!("team_authz failed: {}", errors.trim_end().lines().last().unwrap_or_default());
        }
        ensure!(status.success(), "ended with {status}");
        Ok(match output.trim_end().lines().last().unwrap_or_default().trim() {
            "pass" => Ruling::Pass,
            reason => Ruling::Refuse(reason.into()),
        })
    }

    fn variables(&self, check: &Check<'_>) -> Variables {
        let (owner, name) = self.repo.path.rsplit_once('/').unwrap_or_default();
        let own = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        let (kind, project, workspace, more) = match check {
            Check::Repository(Target::All) => ("pre_flight", None, None, Vec::new()),
            Check::Repository(Target::Name(name)) => ("pre_flight", Some(name), None, Vec::new()),
            Check::Repository(Target::Place { workspace, .. }) => {
                ("pre_flight", None, workspace.as_ref(), Vec::new())
            }
            Check::Root { mr, root, args, checkout } => {
                let checkout = checkout.map(Path::to_string_lossy).unwrap_or_default();
                let mut more = variables::of_request(self.repo, mr, &self.user.login, args);
                more.extend(
                    [("REPO_ROOT", &*checkout), ("REPO_REL_PATH", root.dir.as_str())].map(own),
                );
                ("project", root.name.as_ref(), Some(&root.workspace), more)
            }
        };
        let always = [
            ("BASE_REPO_NAME", name),
            ("BASE_REPO_OWNER", owner),
            ("CHECK_TYPE", kind),
            ("COMMAND_NAME", self.verb.permission().word()),
            ("PROJECT_NAME", project.map_or("", String::as_str)),
            ("USER_NAME", &self.user.login),
            ("WORKSPACE", workspace.map_or("", Workspace::as_str)),
        ];
        always.map(own).into_iter().chain(more).collect()
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<String> {
    let mut bytes = Vec::new();
    let mut pipe = pipe.context("has no output")?.take(MOST_OUTPUT);
    pipe.read_to_end(&mut bytes).await?;
    ensure!(pipe.limit() > 0, "printed too much");
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::testing::user;

    #[tokio::test]
    async fn only_a_clean_exit_after_the_word_pass_lets_anyone_through() {
        let refusal = |reason: &str| Ok(Ruling::Refuse(reason.into()));
        let told = "own|two words|apply|a/b/c|o/x; echo pass|$(echo pass)|`echo pass`|a/b|pre_flight|app|-";
        for (body, expected) in [
            ("echo checking; echo pass; echo; echo noise >&2", Ok(Ruling::Pass)),
            ("echo pass; echo but no", refusal("but no")),
            ("echo passed", refusal("passed")),
            ("echo pass >&2", refusal("")),
            (
                r#"printf '%s|' "$@" "$USER_NAME" "$BASE_REPO_OWNER" "$CHECK_TYPE" "$PROJECT_NAME"; echo "-$CARGO_PKG_NAME""#,
                refusal(told),
            ),
            ("echo pass; exit 3", Err("ended with exit status: 3")),
            ("yes pass", Err("printed too much")),
            ("echo pass; sleep 600", Err("took over 1s")),
        ] {
            let args = ["own", "'two words'"].map(String::from).into();
            let inquiry = Inquiry {
                script: &TeamAuthz { command: format!("check() {{ {body}; }}; check\n"), args },
                environment: &[("PATH".into(), "/usr/bin:/bin".into())].into(),
                repo: &Repo { host: "h".parse().unwrap(), id: 1, path: "a/b/c".into() },
                user: &user("`echo pass`"),
                verb: Verb::Skip,
                teams: vec!["o/x; echo pass".into(), "$(echo pass)".into()],
            };
            let timeout = if body.contains("sleep") { Duration::from_secs(1) } else { TIMEOUT };
            let ruling =
                inquiry.run(&Check::Repository(&Target::Name("app".into())), timeout).await;
            assert_eq!(
                ruling.map_err(|it| it.to_string()),
                expected.map_err(String::from),
                "{body}"
            );
        }
    }
}
