//! Evaluates one module's expressions, taking every branch, and notes the files that they read.

use std::collections::HashMap;

use super::expr::{Binding, For};
use super::text::TOP;
use super::{Block, Expr, Module, Value, functions};
use crate::model::{RepoPath, Workspace};

/// Bounds the stack, which a long chain of locals would overflow.
const MAX_DEPTH: usize = 200;

/// Where a module is evaluated.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub root: &'a RepoPath,
    pub module: &'a RepoPath,
    pub workspace: &'a Workspace,
}

/// A path that the engine opens, relative to the root.
#[derive(Clone)]
pub struct Read {
    pub path: Value,
    pub access: Access,
}

#[derive(Clone)]
pub enum Access {
    File,
    Directory,
    /// A file that is evaluated in its turn, with these variables.
    Template(Value),
}

/// The names and functions of a language that shares the engines' syntax. `None` leaves one to them.
pub trait Dialect {
    /// The value of a name. `steps` are the attributes that are about to be taken from it.
    fn name(&mut self, name: &str, steps: &[Value]) -> Option<Value>;
    fn call(&mut self, function: &str, args: &[Value]) -> Option<Value>;
}

pub struct Scope<'a> {
    dialect: Option<&'a mut dyn Dialect>,
    site: Site<'a>,
    module: &'a Module,
    variables: HashMap<&'a str, Value>,
    locals: HashMap<&'a str, Value>,
    bindings: Vec<(String, Value)>,
    depth: usize,
    pub reads: Vec<Read>,
}

impl<'a> Scope<'a> {
    /// `given` is the value that the caller, or the root's var files, give a variable.
    pub fn new(site: Site<'a>, module: &'a Module, given: impl Fn(&str) -> Option<Value>) -> Self {
        Self::start(None, site, module, given)
    }

    pub fn speaking(dialect: &'a mut dyn Dialect, site: Site<'a>, module: &'a Module) -> Self {
        Self::start(Some(dialect), site, module, |_| None)
    }

    fn start(
        dialect: Option<&'a mut dyn Dialect>,
        site: Site<'a>,
        module: &'a Module,
        given: impl Fn(&str) -> Option<Value>,
    ) -> Self {
        let mut scope = Self {
            dialect,
            site,
            module,
            variables: HashMap::new(),
            locals: HashMap::new(),
            bindings: Vec::new(),
            depth: 0,
            reads: Vec::new(),
        };
        for variable in module.blocks("variable") {
            let value = scope.variable(variable, given(variable.label()));
            scope.variables.insert(variable.label(), value);
        }
        for name in module.locals.keys() {
            scope.local(name);
        }
        scope
    }

    /// Evaluates with more names in sight.
    pub fn with<T>(&mut self, names: Vec<(String, Value)>, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.bindings.len();
        self.bindings.extend(names);
        let result = run(self);
        self.bindings.truncate(outer);
        result
    }

    /// The members of a block, with `each` standing for this key and value.
    pub fn members<'b>(&mut self, block: &'b Block, each: (Value, Value)) -> Vec<(&'b str, Value)> {
        self.with(vec![("each".to_owned(), iterator(each))], |scope| {
            let members = block.members.iter().filter(|(name, _)| name != "for_each");
            members.map(|(name, expr)| (name.as_str(), scope.eval(expr))).collect()
        })
    }

    pub fn eval(&mut self, expr: &Expr) -> Value {
        if self.depth == MAX_DEPTH {
            // What was not evaluated may read anything.
            self.reads.push(Read { path: Value::wild(), access: Access::File });
            return Value::wild();
        }
        self.depth += 1;
        let value = match expr {
            Expr::Known(value) => value.clone(),
            Expr::Name(name) => {
                self.bound(name).or_else(|| self.foreign(name, &[])).unwrap_or_else(Value::wild)
            }
            Expr::Get(target, steps) => self.get(target, steps),
            Expr::Concat(parts) => Value::concat(&self.all(parts)),
            Expr::List(items) => Value::list(self.all(items)),
            Expr::Map(pairs) => {
                Value::map(pairs.iter().map(|(key, value)| (self.eval(key), self.eval(value))))
            }
            Expr::Call(name, args) => self.call(name, args),
            Expr::Choice(parts) => Value::any(self.all(&parts[..]).into_iter().skip(1)),
            Expr::For(each) => self.repeat(each),
            Expr::Derived(sources) => Value::blur(&self.all(sources)),
        };
        self.depth -= 1;
        value
    }

    fn all(&mut self, exprs: &[Expr]) -> Vec<Value> {
        exprs.iter().map(|expr| self.eval(expr)).collect()
    }

    fn bound(&self, name: &str) -> Option<Value> {
        self.bindings.iter().rfind(|(bound, _)| bound == name).map(|(_, value)| value.clone())
    }

    fn foreign(&mut self, name: &str, steps: &[Value]) -> Option<Value> {
        self.dialect.as_mut()?.name(name, steps)
    }

    fn variable(&mut self, block: &Block, given: Option<Value>) -> Value {
        let default = block.get("default").map(|expr| self.eval(expr));
        let replaces_null = block.get("nullable").and_then(Expr::literal) == Some("false");
        let value = match given {
            Some(given) if replaces_null && given.exact().is_none() => {
                Value::any(default.into_iter().chain([given]))
            }
            // With no value at all the plan fails, unless a comment gives one.
            given => given.or(default).unwrap_or_else(Value::tame),
        };
        let mut fillers = Vec::new();
        if let Some(constraint) = block.get("type") {
            optional_defaults(constraint, &mut fillers);
        }
        if fillers.is_empty() {
            return value;
        }
        let fillers: Vec<_> = fillers.into_iter().map(|expr| self.eval(expr)).collect();
        Value::any([value, Value::blur(&fillers)])
    }

    fn local(&mut self, name: &str) -> Value {
        if let Some(known) = self.locals.get(name) {
            return known.clone();
        }
        let Some((name, expr)) = self.module.locals.get_key_value(name) else {
            return Value::wild();
        };
        // A local that refers to itself finds this.
        self.locals.insert(name, Value::wild());
        let outer = std::mem::take(&mut self.bindings);
        let value = self.eval(expr);
        self.bindings = outer;
        self.locals.insert(name, value.clone());
        value
    }

    fn get(&mut self, target: &Expr, steps: &[Expr]) -> Value {
        let steps = self.all(steps);
        let (start, rest) = match (target, steps.split_first()) {
            (Expr::Name(name), Some((first, rest))) if self.bound(name).is_none() => {
                if let Some(value) = self.foreign(name, &steps) {
                    return steps.iter().fold(value, |value, step| value.get(step));
                }
                let names: Vec<_> = steps.iter().filter_map(Value::exact).collect();
                if is_generated(name, &names) {
                    return Value::default();
                }
                (first.exact().map_or_else(Value::wild, |first| self.global(name, first)), rest)
            }
            _ => (self.eval(target), &steps[..]),
        };
        rest.iter().fold(start, |value, step| value.get(step))
    }

    fn global(&mut self, name: &str, attribute: &str) -> Value {
        match (name, attribute) {
            ("var", _) => self.variables.get(attribute).cloned().unwrap_or_else(Value::wild),
            ("local", _) => self.local(attribute),
            ("path", "module") => Value::text(&self.site.module.relative_to(self.site.root)),
            ("path", "root") => Value::text("."),
            ("path", "cwd") => Value::text(&absolute(self.site.root)),
            ("terraform" | "tofu", "workspace") => Value::text(self.site.workspace.as_str()),
            ("count", "index") => Value::tame(),
            _ => Value::wild(),
        }
    }

    fn call(&mut self, name: &str, args: &[Expr]) -> Value {
        // A list as a value has no order, so this is done on the list as written.
        if let ("join", [separator, Expr::List(items)]) = (name, args) {
            let separator = self.eval(separator);
            let parts = self.all(items).into_iter().flat_map(|item| [separator.clone(), item]);
            return Value::concat(&parts.skip(1).collect::<Vec<_>>());
        }
        let args = self.all(args);
        if let Some(result) = self.dialect.as_mut().and_then(|dialect| dialect.call(name, &args)) {
            return result;
        }
        match functions::read(name, &args) {
            Some((read, result)) => {
                self.reads.push(read);
                result
            }
            None => functions::call(name, &args, self.site.root),
        }
    }

    fn repeat(&mut self, For { over, binding, body }: &For) -> Value {
        let over = self.eval(over);
        let names = match binding {
            Binding::Iterator(name) => {
                vec![(name.clone(), iterator((over.keys(), over.elements())))]
            }
            Binding::Names { key, value } => {
                let key = key.iter().map(|name| (name.clone(), over.keys()));
                key.chain([(value.clone(), over.elements())]).collect()
            }
        };
        self.with(names, |scope| scope.eval(body))
    }
}

fn iterator((key, value): (Value, Value)) -> Value {
    Value::map([(Value::text("key"), key), (Value::text("value"), value)])
}

/// An archive is written by the run, from sources that are followed where it is declared.
fn is_generated(name: &str, attributes: &[&str]) -> bool {
    matches!(
        (name, attributes),
        ("data", ["archive_file", .., "output_path"]) | ("archive_file", [.., "output_path"])
    )
}

/// The second arguments of `optional(...)` in a type.
fn optional_defaults<'e>(constraint: &'e Expr, found: &mut Vec<&'e Expr>) {
    match constraint {
        Expr::Call(name, args) => {
            found.extend(args.get(1).filter(|_| name == "optional"));
            args.iter().take(1).for_each(|inner| optional_defaults(inner, found));
        }
        Expr::List(items) => items.iter().for_each(|inner| optional_defaults(inner, found)),
        Expr::Map(pairs) => pairs.iter().for_each(|(_, inner)| optional_defaults(inner, found)),
        _ => {}
    }
}

pub fn absolute(path: &RepoPath) -> String {
    if path.is_top() { TOP.to_owned() } else { format!("{TOP}/{path}") }
}
