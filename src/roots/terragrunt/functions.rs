//! Terragrunt's names and functions.

use std::iter::successors;

use super::reader::{Frame, anchored, place};
use crate::model::{RepoPath, Workspace};
use crate::roots::code::{
    Access, Dialect, LINES, Module, Scope, Site, TOP, Value, absolute, from_glob, is_exact,
    parse_template,
};

/// A file can give a ref or a path. One that is larger than this is taken as unknown.
const LARGEST_FILE: usize = 64 * 1024;

impl Dialect for Frame<'_, '_, '_> {
    fn name(&mut self, name: &str, steps: &[Value]) -> Option<Value> {
        let step = |at: usize| steps.get(at).and_then(Value::exact).map(str::to_owned);
        match name {
            "dependency" => {
                if step(1).is_none_or(|attribute| attribute == "outputs") {
                    self.taken.push((step(0), step(2)));
                }
                Some(Value::wild())
            }
            "include" => {
                let is_plain = |at| matches!(step(at).as_deref(), Some("locals" | "inputs"));
                if !is_plain(0) && !is_plain(1) {
                    // The rest of an included file holds its dependencies, with all their outputs.
                    self.taken.push((None, None));
                }
                Some(self.exposed.clone())
            }
            _ => None,
        }
    }

    fn call(&mut self, function: &str, args: &[Value]) -> Option<Value> {
        self.path(function, args).or_else(|| self.read(function, args)).or_else(|| {
            match (function, args) {
                ("get_env", [name, default @ ..]) => Some(match name.exact() {
                    // The run has its own.
                    None | Some("PWD") => Value::wild(),
                    Some(name) => {
                        let set = (self.reader.env)(name).map(|text| Value::text(&text));
                        set.or(default.first().cloned()).unwrap_or_else(Value::tame)
                    }
                }),
                ("run_cmd" | "run_cmd...", _) => {
                    self.reader.facts.runs_commands = true;
                    self.reader.obscure(|| format!("{} uses run_cmd", self.file));
                    let words = Value::list(args.iter().cloned()).flattened().elements();
                    let from_here = words.map_texts(|word| anchored(word, &self.dir));
                    self.reader.facts.mentions.extend([words, from_here]);
                    Some(Value::wild())
                }
                ("get_working_dir", _) => Some(Value::wild()),
                _ => convert(function, args),
            }
        })
    }
}

impl Frame<'_, '_, '_> {
    fn path(&mut self, function: &str, args: &[Value]) -> Option<Value> {
        let top = RepoPath::top();
        let between = |from: &RepoPath, to: &RepoPath| {
            let path = to.relative_to(from);
            Value::text(path.strip_prefix("./").unwrap_or(&path))
        };
        let label = args.first().and_then(Value::exact);
        let includes = self.includes.iter().filter(|(name, _)| {
            self.includes.len() == 1 || label.is_none_or(|label| label == name)
        });
        let mut parents: Vec<_> = includes.filter_map(|(_, file)| file.parent()).collect();
        if parents.is_empty() {
            parents.push(self.dir.clone());
        }
        let parents = parents.iter();
        Some(match function {
            "get_repo_root" => Value::text(TOP),
            "get_terragrunt_dir" => Value::text(&absolute(&self.dir)),
            "get_original_terragrunt_dir" => Value::text(&absolute(self.reader.unit)),
            "get_path_from_repo_root" => between(&top, &self.dir),
            "get_path_to_repo_root" => between(&self.dir, &top),
            "get_parent_terragrunt_dir" => {
                Value::any(parents.map(|dir| Value::text(&absolute(dir))))
            }
            "path_relative_to_include" => Value::any(parents.map(|dir| between(dir, &self.dir))),
            "path_relative_from_include" => Value::any(parents.map(|dir| between(&self.dir, dir))),
            "find_in_parent_folders" => {
                let name = args.first().cloned().unwrap_or_else(|| Value::text("terragrunt.hcl"));
                let found = name.texts().map(|name| self.find_above(name).or(args.get(1).cloned()));
                Value::any(found.flatten())
            }
            _ => return None,
        })
    }

    /// Each place on the way is an input, since a file that appears there would win.
    fn find_above(&mut self, name: &str) -> Option<Value> {
        if !is_exact(name) {
            return Some(Value::wild());
        }
        for dir in successors(self.dir.parent(), RepoPath::parent) {
            let path = dir.join(name.trim_start_matches('/'))?;
            let library = &self.reader.library;
            let end = library.links.follow(&path).end;
            let exists = end.is_none_or(|end| library.tree.has(&end));
            let found = Value::text(&absolute(&path));
            self.reader.open(&found, &dir, if exists { Access::File } else { Access::Directory });
            if exists {
                return Some(found);
            }
        }
        None
    }

    fn read(&mut self, function: &str, args: &[Value]) -> Option<Value> {
        let (path, rest) = args.split_first()?;
        let is_known = path.texts().all(|text| place(text, &self.dir).is_some());
        let unknown = (!is_known).then(Value::wild);
        let results: Vec<Value> = match function {
            "read_terragrunt_config" => {
                let files = self.reader.configs_at(path, &self.dir, &self.file);
                let default = rest.first().filter(|_| files.len() < path.texts().count()).cloned();
                files.iter().map(|file| self.reader.config(file).value()).chain(default).collect()
            }
            "file" => {
                let files = self.open(path, Access::File);
                files.iter().filter_map(|file| self.text(file)).collect()
            }
            // The template is followed later as the engines would. Here only its result counts.
            "templatefile" => {
                let variables = rest.first().cloned().unwrap_or_default();
                let files = self.open(path, Access::Template(variables.clone()));
                let texts: Vec<_> = files.iter().filter_map(|file| self.text(file)).collect();
                texts.iter().map(|text| self.render(text, &variables)).collect()
            }
            "read_tfvars_file" | "sops_decrypt_file" => {
                self.open(path, Access::File);
                vec![Value::wild()]
            }
            "mark_as_read" => {
                self.open(path, Access::Directory);
                return Some(path.clone());
            }
            "mark_glob_as_read" => {
                let pattern = args.last()?.map_texts(from_glob);
                self.open(&pattern, Access::Directory);
                return Some(Value::list([pattern.map_texts(|text| anchored(text, &self.dir))]));
            }
            _ => return None,
        };
        Some(Value::any(results.into_iter().chain(unknown)))
    }

    /// `None` when there is no such file.
    fn text(&mut self, path: &RepoPath) -> Option<Value> {
        let library = &self.reader.library;
        let Some(file) = library.file(path) else {
            let end = library.links.follow(path).end;
            return end.is_none_or(|end| library.links.is_submodule(&end)).then(Value::wild);
        };
        let bytes =
            library.tree.read(file).map_err(|error| self.reader.error = Some(error)).ok()?;
        let text = String::from_utf8(bytes).ok().filter(|text| text.len() <= LARGEST_FILE);
        Some(text.filter(|text| is_exact(text)).map_or_else(Value::wild, |text| Value::text(&text)))
    }

    fn render(&mut self, template: &Value, variables: &Value) -> Value {
        let template = template.exact().and_then(parse_template);
        let Some(template) = template else { return Value::wild() };
        let (nothing, workspace) = (Module::default(), Workspace::default());
        let site = Site { root: &self.dir, module: &self.dir, workspace: &workspace };
        let keys = variables.keys();
        let names = keys.texts().map(|name| (name.to_owned(), variables.attribute(name)));
        Scope::speaking(&mut Texts, site, &nothing)
            .with(names.collect(), |scope| scope.eval(&template))
    }
}

/// What a template has besides the engines' functions.
struct Texts;

impl Dialect for Texts {
    fn name(&mut self, _: &str, _: &[Value]) -> Option<Value> {
        None
    }

    fn call(&mut self, function: &str, args: &[Value]) -> Option<Value> {
        convert(function, args)
    }
}

/// The functions that settings and generated files are made with, where their result is certain.
fn convert(function: &str, args: &[Value]) -> Option<Value> {
    if function == LINES {
        return Some(Value::concat(args));
    }
    let [subject] = args else { return None };
    Some(match function {
        "jsondecode" => decoded(&serde_json::from_str(subject.exact()?).ok()?),
        "yamldecode" => decoded(&serde_saphyr::from_str(subject.exact()?).ok()?),
        _ => return None,
    })
}

fn decoded(data: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match data {
        Json::Null => Value::default(),
        Json::String(text) => Value::text(text),
        Json::Array(items) => Value::list(items.iter().map(decoded)),
        Json::Object(pairs) => {
            Value::map(pairs.iter().map(|(key, value)| (Value::text(key), decoded(value))))
        }
        Json::Bool(_) | Json::Number(_) => Value::text(&data.to_string()),
    }
}
