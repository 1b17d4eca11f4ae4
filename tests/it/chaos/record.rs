//! What could be seen from outside the server, and when.
//!
//! Every edit gives a resource a value that was never used before, its *mark*. So the marks in a
//! checkout, a comment or a state file tell whose code it is, and which version of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Deref;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::script::{Act, MrNumber, Root};
use crate::world::Status;

pub type Mark = u32;
pub type Marks = BTreeSet<Mark>;

pub fn marks_in(text: &str) -> Marks {
    static MARK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"mark-(\d+)").unwrap());
    MARK.captures_iter(text).map(|found| found[1].parse().unwrap()).collect()
}

/// Something that happened at an unknown instant between two others. An oracle objects only to
/// what is wrong at every such instant, so a slow machine can blunt it but cannot mislead it.
#[derive(Debug, Clone)]
pub struct Timed<T> {
    pub earliest: Duration,
    pub latest: Duration,
    pub what: T,
}

impl<T> Timed<T> {
    pub fn may_precede<U>(&self, other: &Timed<U>) -> bool {
        self.earliest <= other.latest
    }

    pub fn precedes<U>(&self, other: &Timed<U>) -> bool {
        !other.may_precede(self)
    }
}

impl<T> Deref for Timed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.what
    }
}

#[derive(Default)]
pub struct Record {
    /// How far apart two events can be and still have the same time on the forge.
    pub tick: Duration,
    /// Whether a pending status can change its description, which on GitLab it cannot.
    pub rewords_statuses: bool,
    pub deeds: Vec<Timed<Deed>>,
    /// Of all MRs, oldest first.
    pub heads: Vec<Head>,
    /// Every version of every comment of the bot.
    pub posts: Vec<Timed<Post>>,
    pub greens: Vec<Timed<Green>>,
    pub plans: Vec<Timed<Run>>,
    pub applies: Vec<Timed<Run>>,
    /// The versions of each state file, oldest first.
    pub states: BTreeMap<Root, Vec<Timed<State>>>,
    pub killed_runs: usize,
    pub end: End,
}

#[derive(Debug, Clone)]
pub struct Deed {
    pub act: Act,
    /// The MR's head afterwards.
    pub head: Option<Head>,
    /// The id of the comment, if it is one.
    pub comment: Option<u64>,
    /// Whether the server has acknowledged its webhooks.
    pub is_heard: bool,
}

#[derive(Debug, Clone)]
pub struct Head {
    pub mr: MrNumber,
    pub commit: String,
    /// The MR's own mark in each root that it changes.
    pub marks: BTreeMap<Root, Mark>,
}

#[derive(Clone)]
pub struct Post {
    pub mr: MrNumber,
    pub id: u64,
    /// Such as `root KEY`, `reply COMMAND` or `result COMMAND-KEY`.
    pub marker: String,
    pub text: String,
}

#[derive(Debug, Clone)]
pub struct Green {
    pub commit: String,
    pub stage: &'static str,
    /// `None` for the status that speaks for all roots.
    pub root: Option<Root>,
}

/// A plan that the engine saved, or was given to apply.
#[derive(Debug, Clone)]
pub struct Run {
    pub mr: MrNumber,
    pub root: Root,
    /// The plan file's checksum.
    pub file: String,
    pub code: Marks,
    pub state: Marks,
    /// Whether another apply of the root was still running.
    pub overlaps: bool,
}

#[derive(Debug, Clone, Default)]
pub struct State {
    pub serial: u64,
    pub marks: Marks,
}

/// How things stood once the faults had stopped and the server had settled.
#[derive(Default)]
pub struct End {
    pub open: BTreeSet<MrNumber>,
    /// The marks on the base branch.
    pub base: BTreeMap<Root, Marks>,
    pub statuses: BTreeMap<String, Vec<Status>>,
    /// What a new MR for every root was told, after all the others had been closed.
    pub newcomer: String,
}

impl Record {
    pub fn heads_of(&self, mr: MrNumber) -> impl Iterator<Item = &Head> {
        self.heads.iter().filter(move |head| head.mr == mr)
    }

    pub fn head(&self, commit: &str) -> &Head {
        let head = self.heads.iter().find(|head| head.commit == commit);
        head.unwrap_or_else(|| panic!("{commit} was never the head of an MR"))
    }

    /// The last version of each comment.
    pub fn comments(&self, mr: MrNumber) -> impl Iterator<Item = &Post> {
        let posts = self.posts.iter().filter(|post| post.mr == mr);
        posts.map(|post| (post.id, &post.what)).collect::<BTreeMap<_, _>>().into_values()
    }

    pub fn answers(&self, command: &Deed) -> impl Iterator<Item = &Timed<Post>> {
        let id = command.comment.map(|id| id.to_string());
        self.posts.iter().filter(move |post| post.marker.split([' ', '-']).nth(1) == id.as_deref())
    }
}

impl Post {
    pub fn heading(&self) -> &str {
        self.text.lines().next().unwrap_or_default()
    }

    pub fn is_report_on(&self, root: Root) -> bool {
        self.heading().starts_with(&format!("### `{root}`"))
    }
}

impl fmt::Debug for Post {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { mr, marker, text, .. } = self;
        write!(f, "[{marker}] on #{mr}: {} {:?}", self.heading(), marks_in(text))
    }
}

/// As one timeline.
impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn lines<T: fmt::Debug>(kind: &str, all: &[Timed<T>]) -> Vec<(Duration, String)> {
            all.iter().map(|it| (it.latest, format!("{kind:7} {:?}", it.what))).collect()
        }
        let mut timeline = [
            lines("person", &self.deeds),
            lines("plan", &self.plans),
            lines("apply", &self.applies),
            self.states.iter().flat_map(|(root, states)| lines(root, states)).collect(),
            lines("comment", &self.posts),
            lines("status", &self.greens),
        ]
        .concat();
        timeline.sort_by_key(|(time, _)| *time);
        timeline
            .iter()
            .try_for_each(|(time, line)| writeln!(f, "{:7.3} {line}", time.as_secs_f32()))
    }
}
