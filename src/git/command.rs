//! Runs git so that neither the operator's settings nor a repository can change what it does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{LazyLock, OnceLock};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

/// `merge-tree --write-tree`, which merges without a checkout, came with this version.
const OLDEST: (u32, u32) = (2, 38);

const SETTINGS: [&str; 8] = [
    "core.hooksPath=/dev/null",
    "core.autocrlf=false",
    "credential.helper=",
    "commit.gpgSign=false",
    "gc.auto=0",
    "maintenance.auto=false",
    // Give up on a transfer that has stalled.
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=120",
];

static ENVIRONMENT: OnceLock<BTreeMap<String, String>> = OnceLock::new();

/// Looked up once, so that a run cannot put another in an earlier directory of `PATH`.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut places = std::env::split_paths(&path).map(|directory| directory.join("git"));
    places.find(|git| git.is_absolute() && git.is_file()).unwrap_or_else(|| "git".into())
});

/// A login for every repository under `base`.
pub struct Credentials {
    pub base: Url,
    pub username: String,
    pub password: SecretString,
}

impl Credentials {
    /// The forms in which the login could turn up in a log.
    pub fn secrets(&self) -> [String; 2] {
        let password = self.password.expose_secret();
        [password.to_owned(), STANDARD.encode(format!("{}:{password}", self.username))]
    }

    /// Variables that make any git process log in, also for SSH addresses of the same host.
    /// Unlike a URL or a file, they leave nothing behind and show in no process list.
    pub fn environment(&self) -> Vec<(String, String)> {
        let (base, host) = (&self.base, self.base.host_str().unwrap_or_default());
        let [_, basic] = self.secrets();
        let settings = [
            (format!("http.{base}.extraHeader"), format!("Authorization: Basic {basic}")),
            (format!("url.{base}.insteadOf"), format!("ssh://git@{host}/")),
            (format!("url.{base}.insteadOf"), format!("git@{host}:")),
        ];
        let mut variables = vec![("GIT_CONFIG_COUNT".to_owned(), settings.len().to_string())];
        for (index, (key, value)) in settings.into_iter().enumerate() {
            variables.push((format!("GIT_CONFIG_KEY_{index}"), key));
            variables.push((format!("GIT_CONFIG_VALUE_{index}"), value));
        }
        variables
    }
}

/// From now on git gets only these variables. Nor does it read the files in the home directory:
/// a run can write those, and they can name programs to start.
pub fn isolate(mut environment: BTreeMap<String, String>) {
    environment.retain(|name, _| !["HOME", "XDG_CONFIG_HOME"].contains(&name.as_str()));
    ENVIRONMENT.get_or_init(|| environment);
}

pub(super) fn git(directory: &Path) -> Command {
    let mut command = Command::new(&*PROGRAM);
    if let Some(environment) = ENVIRONMENT.get() {
        command.env_clear().envs(environment);
    }
    command.arg("-C").arg(directory);
    for setting in SETTINGS {
        command.args(["-c", setting]);
    }
    for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
        command.env_remove(inherited);
    }
    // Git does not read SSL_CERT_FILE, and everything else here does.
    if let (None, Some(file)) =
        (std::env::var_os("GIT_SSL_CAINFO"), std::env::var_os("SSL_CERT_FILE"))
    {
        command.env("GIT_SSL_CAINFO", file);
    }
    command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_NO_REPLACE_OBJECTS", "1"), ("LC_ALL", "C")]);
    command.stdin(Stdio::null());
    command
}

pub(super) trait Run {
    /// Standard output, if git exits with 0.
    fn bytes(&mut self) -> Result<Vec<u8>>;

    /// For commands that answer a question with exit code 0 or 1: the answer, and the output.
    fn ask(&mut self) -> Result<(bool, Vec<u8>)>;

    fn line(&mut self) -> Result<String> {
        Ok(String::from_utf8(self.bytes()?)?.trim_end().to_owned())
    }
}

impl Run for Command {
    fn bytes(&mut self) -> Result<Vec<u8>> {
        let output = self.output().context("git could not be started")?;
        ensure!(output.status.success(), complaint(&output));
        Ok(output.stdout)
    }

    fn ask(&mut self) -> Result<(bool, Vec<u8>)> {
        let output = self.output().context("git could not be started")?;
        match output.status.code() {
            Some(code @ (0 | 1)) => Ok((code == 0, output.stdout)),
            _ => bail!(complaint(&output)),
        }
    }
}

fn complaint(output: &Output) -> String {
    format!("git says: {}", String::from_utf8_lossy(&output.stderr).trim())
}

/// Returns what git calls itself.
pub fn check_version() -> Result<String> {
    let advice = || format!("install git {}.{} or newer and put it on PATH", OLDEST.0, OLDEST.1);
    let line = git(Path::new("/")).arg("version").line().with_context(advice)?;
    let mut numbers = line.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
    let version = numbers.next().zip(numbers.next());
    ensure!(version.is_some_and(|version| version >= OLDEST), "{line} is too old; {}", advice());
    Ok(line)
}
