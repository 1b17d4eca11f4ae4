//! Terragrunt units, found and followed by reading their files. None of their code is run.

mod functions;
mod reader;
mod source;
mod wrapping;

use std::collections::BTreeSet;
use std::io;
use std::iter::successors;

use serde::{Deserialize, Serialize};

pub use self::source::OwnSource;

use self::reader::{Config, Reader, anchored, place};
use self::source::Source;
use super::code::{Access, Value};
use super::contents::Extent;
use super::invocation::{Invocation, Wrapping};
use super::library::Library;
use super::state::Backend;
use super::trace::{self as engine, Trace, Upstream};
use super::tree::UNIT_FILES;
use super::{Context, Outputs};
use crate::model::{Distribution, Repo, RepoPath, RootId, Workspace};

/// What a run has to know about a unit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    /// Its files of Terragrunt configuration.
    pub files: Vec<RepoPath>,
    /// Those of them that it reads as values, and that have dependencies of their own.
    pub dependent_files: Vec<RepoPath>,
    /// The directory of the working tree that the engine's code is copied from, if there is one.
    pub code: Option<RepoPath>,
    /// What `terraform_binary` asks for.
    pub engine: Option<Distribution>,
    /// Where it, or a unit whose outputs it reads, takes a commit of this repository as its source.
    pub own_sources: Vec<OwnSource>,
    pub dependencies: Vec<(RepoPath, Outputs)>,
    /// Whether its own files may hide more of those.
    pub is_opaque: bool,
}

#[derive(Default)]
pub struct Units {
    /// The directories that Terragrunt runs in.
    pub dirs: BTreeSet<RepoPath>,
    /// Directories whose `terragrunt.hcl` is only there for others to include.
    pub included: BTreeSet<RepoPath>,
    /// The local directories that units use as their source. These are modules, not roots.
    pub sources: BTreeSet<RepoPath>,
}

pub fn units(library: &mut Library, context: &Context) -> io::Result<Units> {
    let mut units = Units::default();
    let tree = library.tree;
    for dir in tree.unit_dirs().filter(|dir| !dir.segments().any(|name| name == ".terraform")) {
        let (sources, included) = glance(library, dir, context)?;
        for source in sources {
            let target = match source {
                Source::Local(path) => place(&path, dir),
                Source::Own(_, inside) => place(&inside, &RepoPath::top()),
                Source::Remote | Source::Unknown => None,
            };
            let target = target.and_then(|target| library.links.follow(&target).end);
            units.sources.extend(target.filter(|target| target != dir));
        }
        let included = included.iter().filter(|file| UNIT_FILES.contains(&file.name()));
        units.included.extend(included.filter_map(RepoPath::parent).filter(|other| other != dir));
        units.dirs.insert(dir.clone());
    }
    units.dirs.retain(|dir| !units.included.contains(dir));
    units.sources.retain(|dir| !units.dirs.contains(dir));
    Ok(units)
}

/// What [`super::trace::trace`] is to a plain root.
pub fn trace(
    library: &mut Library,
    run: &Invocation,
    named: &RepoPath,
    declared: Option<Distribution>,
    context: &Context,
) -> io::Result<Trace> {
    let env = |name: &str| run.env(name).map(str::to_owned);
    let mut reader = Reader::new(library, &env, run.dir);
    let config = unit_config(&mut reader);
    let (mut local, mut own_sources) = (Vec::new(), BTreeSet::new());
    for source in sources(&config, context.repo) {
        match source {
            Source::Local(path) => local.extend(local_source(&mut reader, &path)),
            Source::Own(own, _) => {
                if !own.is_pinned() {
                    reader
                        .obscure(|| "its source is a ref of this repository that may move".into());
                }
                own_sources.insert(own);
            }
            Source::Remote => {}
            Source::Unknown => reader.obscure(|| "its source cannot be resolved".into()),
        }
    }
    let wrapping = wrapping::of(&mut reader, &config, &local);
    let mut facts = reader.finish()?;

    let mut outer = run.clone();
    outer.wrapping = Wrapping {
        reads: facts.reads,
        mentions: Value::list(facts.mentions),
        generated: if local.is_empty() { wrapping.generated.clone() } else { Vec::new() },
        inputs: wrapping.inputs.clone(),
    };
    let mut trace = engine::trace(library, &outer, named, declared)?;
    for dir in &local {
        let mut inner = in_source(library, run, dir, &wrapping);
        // The unit's own code is copied there too, so its paths start there.
        let own = library.module(run.dir, declared.unwrap_or(Distribution::OpenTofu))?;
        inner.wrapping.generated.extend(own.blocks.iter().cloned());
        absorb(&mut trace, engine::trace(library, &inner, dir, declared)?, named);
        trace.modules.insert(dir.clone());
    }
    trace.footprint.opaque = facts.opaque.or(trace.footprint.opaque);
    // Such scripts tend to look upwards for their settings.
    for dir in successors(run.dir.parent(), RepoPath::parent).filter(|_| facts.runs_commands) {
        let route = library.links.follow(&dir);
        trace.footprint.add_route(library, route, Extent::Loose, &[named.clone()].into());
    }
    if let Some(kind) = config.last("remote_state", "backend") {
        // A deep merge adds to the included settings, so a setting that differs stays unknown.
        let blocks =
            config.all("remote_state").rev().take(if facts.merges_deeply { usize::MAX } else { 1 });
        let settings = Value::any(blocks.map(|body| body.attribute("config")));
        let workspace = Value::text(run.workspace.as_str());
        trace.backend = Some(Backend::new(kind.exact().unwrap_or("unknown"), settings, workspace));
    }

    if facts.has_unknown_dependency {
        trace.upstream.push(Upstream {
            address: "dependency".into(),
            backend: None,
            outputs: Outputs::Any,
        });
    }
    facts.dependencies.remove(run.dir);
    for dir in facts.dependencies.keys() {
        own_sources.extend(glance(library, dir, context)?.0.into_iter().filter_map(|source| {
            match source {
                Source::Own(own, _) => Some(own),
                _ => None,
            }
        }));
    }
    let dependencies = Vec::from_iter(facts.dependencies);
    trace.units =
        dependencies.iter().filter(|(dir, _)| facts.enabled.contains(dir)).cloned().collect();
    trace.unit = Some(Unit {
        files: Vec::from_iter(facts.files),
        dependent_files: Vec::from_iter(facts.dependent),
        code: match &local[..] {
            [only] => Some(only.clone()),
            _ => config.last("terraform", "source").is_none().then(|| run.dir.clone()),
        },
        engine: config.all("terraform_binary").next_back().and_then(engine_named),
        own_sources: Vec::from_iter(own_sources),
        dependencies,
        is_opaque: false,
    });
    Ok(trace)
}

fn engine_named(binary: &Value) -> Option<Distribution> {
    let program = binary.exact()?.rsplit('/').next()?;
    let engines = [Distribution::OpenTofu, Distribution::Terraform];
    engines.into_iter().find(|engine| engine.program() == program)
}

fn unit_config(reader: &mut Reader) -> Config {
    reader.config_file(reader.unit).map(|file| reader.config(&file)).unwrap_or_default()
}

/// A unit's sources, and the files that it includes.
fn glance(
    library: &mut Library,
    dir: &RepoPath,
    context: &Context,
) -> io::Result<(Vec<Source>, BTreeSet<RepoPath>)> {
    let id = RootId { dir: dir.clone(), workspace: Workspace::default(), name: None };
    let rules = context.rules.env(&id);
    let env = |name: &str| rules.get(name).or(context.environment.get(name)).cloned();
    let mut reader = Reader::new(library, &env, dir);
    let sources = sources(&unit_config(&mut reader), context.repo);
    Ok((sources, reader.finish()?.included))
}

fn sources(config: &Config, repo: &Repo) -> Vec<Source> {
    match config.last("terraform", "source") {
        None => Vec::new(),
        Some(source) if source.is_null() => vec![Source::Unknown],
        Some(source) => source.texts().map(|text| Source::of(text, repo)).collect(),
    }
}

/// `None` for the unit's own directory, and for one that cannot be followed.
fn local_source(reader: &mut Reader, path: &str) -> Option<RepoPath> {
    let unit = reader.unit;
    let named = reader.open(&Value::text(path), unit, Access::File).pop();
    let dir = named.and_then(|named| reader.library.links.follow(&named).end);
    let dir = dir.filter(|dir| !reader.library.links.is_submodule(dir));
    if dir.is_none() {
        reader.obscure(|| "its source cannot be followed".into());
    }
    dir.filter(|dir| dir != unit)
}

/// The engine runs in a copy of the source, into which the unit's own files are copied.
fn in_source<'a>(
    library: &Library,
    run: &Invocation<'a>,
    source: &'a RepoPath,
    wrapping: &Wrapping,
) -> Invocation<'a> {
    let names = library.tree.files(source).map(|file| file.path.name());
    let automatic = names.filter(|name| name.trim_end_matches(".json").ends_with(".auto.tfvars"));
    let given = run.var_files.iter().flat_map(|file| [file.clone(), anchored(file, run.dir)]);
    let mut inner = run.clone();
    inner.var_files = automatic.map(str::to_owned).chain(given).collect();
    (inner.dir, inner.wrapping) = (source, wrapping.clone());
    inner
}

fn absorb(trace: &mut Trace, source: Trace, unit: &RepoPath) {
    let footprint = &mut trace.footprint;
    for (region, chain) in source.footprint.regions {
        let through = || chain.iter().chain([unit]).cloned().collect();
        footprint.regions.entry(region).or_insert_with(through);
    }
    footprint.digests.extend(source.footprint.digests);
    footprint.opaque = footprint.opaque.take().or(source.footprint.opaque);
    trace.modules.extend(source.modules);
    trace.upstream.extend(source.upstream);
    trace.uses_workspace |= source.uses_workspace;
    trace.backend = trace.backend.take().or(source.backend);
}
