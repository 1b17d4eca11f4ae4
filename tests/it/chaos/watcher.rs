//! Fills the record from the forge, the engine's wrapper and the state files. Each of them keeps
//! its past, so a late look misses nothing and only makes the times less exact.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use serde_json::Value;

use super::record::{Green, Post, Record, Run, State, Timed, marks_in};
use super::script::{ROOTS, Root};
use crate::world::{Webhook, World};

pub struct Watcher<'a> {
    world: &'a World,
    start: Instant,
    /// What is new happened after this.
    last_look: Duration,
    webhooks_read: usize,
    lines_read: usize,
    pub record: Record,
}

impl<'a> Watcher<'a> {
    pub fn new(world: &'a World, mut record: Record) -> Self {
        world.add_witness(include_str!("witness.sh"));
        let zero = Duration::ZERO;
        let empty = Timed { earliest: zero, latest: zero, what: State::default() };
        record.states = ROOTS.map(|root| (root, vec![empty.clone()])).into();
        let start = Instant::now();
        Self { world, start, last_look: zero, webhooks_read: 0, lines_read: 0, record }
    }

    pub fn now(&self) -> Duration {
        self.start.elapsed()
    }

    /// Reads effects before their causes, so that no cause is missing from the record.
    pub fn look(&mut self) {
        let earliest = std::mem::replace(&mut self.last_look, self.start.elapsed());
        let greens = self.new_greens();
        let mut states: Vec<_> = ROOTS.into_iter().filter_map(|it| self.state_file(it)).collect();
        let testimony = self.world.testimony();
        let webhooks = self.world.webhooks_since(self.webhooks_read);
        self.webhooks_read += webhooks.len();

        let span = Timed { earliest, latest: self.now(), what: () };
        let record = &mut self.record;
        record.greens.extend(greens.into_iter().map(|green| span.of(green)));
        record.posts.extend(webhooks.iter().filter_map(post_in).map(|post| span.of(post)));
        let lines = testimony.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        for line in lines.skip(self.lines_read) {
            self.lines_read += 1;
            let fields: Vec<_> = line.split('|').collect();
            let [step, root, head, file, company, code, state] = fields[..] else {
                panic!("the witness wrote {line:?}")
            };
            let run = Run {
                mr: record.head(head).mr,
                root: ROOTS.into_iter().find(|known| *known == root).unwrap(),
                file: file.into(),
                code: marks_in(code),
                state: marks_in(state),
                overlaps: company == "overlaps",
            };
            if step == "apply" {
                states.push((run.root, state_in(state)));
                record.applies.push(span.of(run));
            } else {
                record.plans.push(span.of(run));
            }
        }
        states.sort_by_key(|(_, state)| state.serial);
        for (root, state) in states {
            let known = record.states.get_mut(root).unwrap();
            if known.last().unwrap().serial < state.serial {
                known.push(span.of(state));
            }
        }
    }

    fn new_greens(&self) -> Vec<Green> {
        let mut greens = Vec::new();
        for commit in self.record.heads.iter().map(|head| &head.commit) {
            for (stage, root) in ["plan", "apply"].into_iter().flat_map(|stage| {
                ROOTS.map(Some).into_iter().chain([None]).map(move |root| (stage, root))
            }) {
                let suffix = root.map(|root| format!(": {root}/default")).unwrap_or_default();
                let name = format!("mangrove/{stage}{suffix}");
                let history = self.world.sim().status_history(commit, &name);
                let is_same =
                    |it: &&Timed<Green>| (&it.commit, it.stage, it.root) == (commit, stage, root);
                let known = self.record.greens.iter().filter(is_same).count();
                let new = history.iter().filter(|word| *word == "success").skip(known);
                greens.extend(new.map(|_| Green { commit: commit.clone(), stage, root }));
            }
        }
        greens
    }

    /// `None` while it is being written.
    fn state_file(&self, root: Root) -> Option<(Root, State)> {
        let text = self.world.state(root);
        serde_json::from_str::<Value>(&text).ok().map(|_| (root, state_in(&text)))
    }
}

impl Timed<()> {
    fn of<T>(&self, what: T) -> Timed<T> {
        Timed { earliest: self.earliest, latest: self.latest, what }
    }
}

fn state_in(text: &str) -> State {
    static SERIAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""serial": *(\d+)"#).unwrap());
    let serial = SERIAL.captures(text).map_or(0, |found| found[1].parse().unwrap());
    State { serial, marks: marks_in(text) }
}

/// In GitHub's words or in GitLab's.
fn post_in(webhook: &Webhook) -> Option<Post> {
    let json = webhook.json();
    let either = |github, gitlab| json.pointer(github).or(json.pointer(gitlab));
    let body = either("/comment/body", "/object_attributes/note")?.as_str()?;
    let (marker, text) = body.strip_prefix("<!-- mangrove:")?.split_once(" -->")?;
    Some(Post {
        mr: either("/issue/number", "/merge_request/iid")?.as_u64()? as usize,
        id: either("/comment/id", "/object_attributes/id")?.as_u64()?,
        marker: marker.into(),
        text: text.trim().into(),
    })
}
