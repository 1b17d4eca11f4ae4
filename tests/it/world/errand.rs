//! Commands that a person runs with the server's settings, and what they do by hand beside them.

use http::Method;
use rustix::process::Signal;
use serde_json::Value;

use super::process::Daemon;
use super::settle::until;
use super::{World, client};

pub struct Errand<'a> {
    world: &'a World,
    daemon: Daemon,
}

impl<'a> Errand<'a> {
    pub(super) fn start(world: &'a World, command: &mut std::process::Command) -> Self {
        let log = world.server.dir.join("errands");
        Self { world, daemon: Daemon::spawn(command, &log, Signal::KILL) }
    }

    /// The rest of the first line that starts so.
    pub async fn line(&mut self, start: &str) -> String {
        let find = |log: String| {
            log.split_inclusive('\n')
                .find_map(|it| Some(it.strip_prefix(start)?.strip_suffix('\n')?.to_owned()))
        };
        until("a line of output", || {
            self.daemon.assert_alive();
            find(self.daemon.log()).is_some()
        })
        .await;
        find(self.daemon.log()).unwrap()
    }

    /// All that it printed, having exited with `code` and shown no secret.
    pub async fn exits(mut self, code: i32) -> String {
        until("the command to end", || self.daemon.exit().is_some()).await;
        let output = self.daemon.log();
        assert_eq!(self.daemon.exit().unwrap().code(), Some(code), "{output}");
        let shows = |secret: &String| output.contains(secret);
        assert!(!self.world.secrets().iter().any(shows), "a secret shows:\n{output}");
        output
    }
}

impl World {
    /// The status and body of a page on loopback.
    pub async fn browse(&self, url: &str) -> (u16, String) {
        assert!(url.starts_with("http://127.0.0.1:"), "{url} is not on loopback");
        let answer = client().get(url).send().await.unwrap();
        (answer.status().as_u16(), answer.text().await.unwrap())
    }

    /// Calls the real Gitea about the repository, as the bot.
    pub async fn ask_gitea(&self, method: Method, path: &str, body: Value) -> Value {
        let url = format!("{}/api/v1/repos/acme/infra{path}", self.forge.url());
        let request = client().request(method, url).bearer_auth(&self.secrets()[0]).json(&body);
        request.send().await.unwrap().error_for_status().unwrap().json().await.unwrap()
    }
}
