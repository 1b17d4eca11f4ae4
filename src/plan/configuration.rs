//! What the configuration inside a plan adds to the values: the provider's settings, which
//! arguments wait for another resource, and what they refer to.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::block::parsed;
use super::{Plan, Resource};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Configuration {
    provider_config: BTreeMap<String, Provider>,
    root_module: Module,
}

#[derive(Deserialize)]
struct Provider {
    module_address: Option<String>,
    expressions: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module {
    resources: Vec<Declaration>,
    module_calls: BTreeMap<String, Call>,
    variables: BTreeMap<String, Variable>,
    outputs: BTreeMap<String, Output>,
}

#[derive(Deserialize)]
struct Output {
    expression: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    expressions: Option<Box<RawValue>>,
    module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Declaration {
    address: String,
    provider_config_key: String,
    expressions: Option<Box<RawValue>>,
}

/// The plan gives a variable's value in one place and its sensitivity in another.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Variable {
    value: Option<Box<RawValue>>,
    sensitive: bool,
}

impl Plan {
    /// An argument of the resource's provider, if it is a literal or a root variable that is not
    /// sensitive. Locals and the environment leave no trace in a plan.
    pub fn provider_setting(&self, resource: &Resource, name: &str) -> Option<String> {
        let configuration = &self.0.configuration;
        let (declaration, _) = configuration.find(resource)?;
        let provider = configuration.provider_config.get(&declaration.provider_config_key)?;
        let expression = &parsed(&provider.expressions)[name];
        if let Some(literal) = expression["constant_value"].as_str() {
            return Some(literal.into());
        }
        let [reference] = references(expression).collect::<Vec<_>>()[..] else { return None };
        let variable = reference.strip_prefix("var.")?;
        if provider.module_address.is_some()
            || configuration.root_module.variables.get(variable)?.sensitive
        {
            return None;
        }
        parsed(&self.0.variables.get(variable)?.value).as_str().map(Into::into)
    }
}

impl Configuration {
    /// The resource's block, and the module calls that lead to it from the root.
    fn find(&self, resource: &Resource) -> Option<(&Declaration, Vec<&Call>)> {
        let mut module = &self.root_module;
        let mut calls = Vec::new();
        for name in module_path(resource) {
            let call = module.module_calls.get(&name)?;
            module = &call.module;
            calls.push(call);
        }
        let address = format!("{}.{}", resource.kind, resource.name);
        Some((module.resources.iter().find(|block| block.address == address)?, calls))
    }

    /// Dotted paths of the arguments that may depend on something known only after apply. Any
    /// other unknown value was left for the provider to choose.
    pub(super) fn dependent_arguments(&self, resource: &Resource) -> BTreeSet<String> {
        let mut paths = BTreeSet::new();
        if let Some((declaration, calls)) = self.find(resource) {
            collect_dependent(&parsed(&declaration.expressions), "", &calls, &mut paths);
        }
        paths
    }

    /// What the argument at a dotted path refers to, as written.
    pub(super) fn references_at(&self, resource: &Resource, path: &str) -> Vec<String> {
        let Some((declaration, _)) = self.find(resource) else { return Vec::new() };
        let expressions = parsed(&declaration.expressions);
        let argument =
            path.split('.').fold(&expressions, |node, name| &node.get(0).unwrap_or(node)[name]);
        references(argument).map(Into::into).collect()
    }

    /// The addresses, without keys, that references lead to through variables and outputs.
    pub(super) fn follow(&self, from: &Resource, written: &[String]) -> BTreeSet<String> {
        let mut open: Vec<_> = written.iter().map(|it| (module_path(from), it.clone())).collect();
        let mut reached = BTreeSet::new();
        while let Some((mut path, reference)) = open.pop() {
            let reference = without_keys(&reference);
            let modules: String = path.iter().map(|name| format!("module.{name}.")).collect();
            if !reached.insert(format!("{modules}{reference}")) {
                continue;
            }
            let next = match reference.split('.').collect::<Vec<_>>()[..] {
                ["var", name, ..] => {
                    let call = self.call(&path);
                    path.pop();
                    call.map(|call| parsed(&call.expressions)[name].clone())
                }
                ["module", name, output, ..] => {
                    path.push(name.into());
                    let output = self.call(&path).and_then(|call| call.module.outputs.get(output));
                    output.map(|output| parsed(&output.expression))
                }
                _ => None,
            };
            open.extend(next.iter().flat_map(references).map(|it| (path.clone(), it.into())));
        }
        reached
    }

    fn call(&self, path: &[String]) -> Option<&Call> {
        let (name, outer) = path.split_last()?;
        let module = if outer.is_empty() { &self.root_module } else { &self.call(outer)?.module };
        module.module_calls.get(name)
    }
}

fn module_path(resource: &Resource) -> Vec<String> {
    without_keys(&resource.module_address).split('.').skip(1).step_by(2).map(Into::into).collect()
}

fn collect_dependent(node: &Value, path: &str, calls: &[&Call], paths: &mut BTreeSet<String>) {
    match node {
        Value::Array(blocks) => {
            blocks.iter().for_each(|block| collect_dependent(block, path, calls, paths));
        }
        Value::Object(_) if references(node).next().is_some() => {
            paths.extend(may_be_unknown(node, calls).then(|| path.into()));
        }
        Value::Object(arguments) if !arguments.contains_key("constant_value") => {
            for (name, argument) in arguments {
                collect_dependent(argument, &format!("{path}.{name}"), calls, paths);
            }
        }
        _ => {}
    }
}

/// Follows variables up through the module calls. Those of the root are always known.
fn may_be_unknown(expression: &Value, calls: &[&Call]) -> bool {
    let mut open: Vec<String> = references(expression).map(Into::into).collect();
    for call in calls.iter().rev().map(Some).chain([None]) {
        let mut variables = BTreeSet::new();
        for reference in &open {
            let mut parts = reference.split(['.', '[']);
            match (parts.next(), parts.next()) {
                (Some("var"), Some(name)) => drop(variables.insert(name)),
                (Some("count" | "path" | "terraform"), _) | (Some("each"), Some("key")) => {}
                _ => return true,
            }
        }
        let Some(call) = call.filter(|_| !variables.is_empty()) else { break };
        let arguments = parsed(&call.expressions);
        open = variables
            .iter()
            .flat_map(|name| references(&arguments[name]))
            .map(Into::into)
            .collect();
    }
    false
}

fn references(expression: &Value) -> impl Iterator<Item = &str> {
    expression["references"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// `module.a["x.y"].module.b[0]` as `module.a.module.b`.
pub(super) fn without_keys(address: &str) -> String {
    let (mut in_key, mut in_string) = (false, false);
    let mut plain = String::new();
    let mut chars = address.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '"' => in_string = !in_string,
            _ if in_string => {}
            '[' | ']' => in_key = c == '[',
            _ if in_key => {}
            _ => plain.push(c),
        }
    }
    plain
}
