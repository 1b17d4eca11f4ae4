//! One start of the binary by hand, to see what it says.

use std::fs;

use rustix::process::Signal;

use super::World;
use super::errand::Errand;
use super::process::Daemon;
use super::settle::until;

const LISTENING: &str = "listening on http://";

pub struct Launch<'a> {
    world: &'a World,
    args: Vec<String>,
    env: Vec<(String, String)>,
}

impl World {
    /// Starts from the options and variables of the world's own server.
    pub fn launch(&self) -> Launch<'_> {
        Launch { world: self, args: self.server.args(), env: Vec::new() }
    }
}

impl<'a> Launch<'a> {
    pub fn option(self, name: &str, value: &str) -> Self {
        let mut launch = self.without(name);
        launch.args.extend([name.into(), value.into()]);
        launch
    }

    pub fn without(mut self, option: &str) -> Self {
        if let Some(index) = self.args.iter().position(|arg| arg == option) {
            self.args.drain(index..index + 2);
        }
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Writes the file `name` in the working directory, and gives it as `option`.
    pub fn file(self, option: &str, name: &str, text: &str) -> Self {
        fs::write(self.world.server.dir.join(name), text).unwrap();
        self.option(option, name)
    }

    /// Starts another command than `server` with these settings.
    pub fn errand(self, words: &[&str]) -> Errand<'a> {
        Errand::start(self.world, self.world.server.subcommand(words, &self.args).envs(self.env))
    }

    /// The error with which it exits.
    pub async fn refusal(self) -> String {
        let (log, code) = self.run().await;
        assert!(matches!(code, Some(1 | 2)), "it was not refused ({code:?}):\n{log}");
        log[log.find("error: ").unwrap_or(0)..].trim().into()
    }

    /// Its log, up to when it listens. Then it is ended.
    pub async fn log(self) -> String {
        let (log, code) = self.run().await;
        assert!(code.is_none() && log.contains(LISTENING), "it did not start:\n{log}");
        log
    }

    /// Serves HTTPS until the result is dropped. The world's own client and webhooks cannot reach it.
    pub async fn serve_https(self) -> impl Sized {
        let server = &self.world.server;
        let mut command = server.command(&self.args);
        let mut daemon =
            Daemon::spawn(command.envs(self.env), &server.dir.join("log"), Signal::KILL);
        until("the server to listen", || {
            daemon.assert_alive();
            daemon.log().contains("listening on https://")
        })
        .await;
        daemon
    }

    async fn run(self) -> (String, Option<i32>) {
        let server = &self.world.server;
        let mut command = server.command(&self.args);
        let mut daemon =
            Daemon::spawn(command.envs(self.env), &server.dir.join("log"), Signal::KILL);
        until("the server to listen or exit", || {
            daemon.exit().is_some() || daemon.log().contains(LISTENING)
        })
        .await;
        let log = daemon.log();
        assert!(!self.world.secrets().iter().any(|it| log.contains(it)), "a secret shows:\n{log}");
        (log, daemon.exit().and_then(|status| status.code()))
    }
}
