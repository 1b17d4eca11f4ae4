//! Runs a GraphQL query over the part of GitHub's schema that tells how a pull request can be merged.

use std::collections::BTreeMap;
use std::iter::Peekable;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::review_decision;
use crate::world::sim::model::{Check, Model};
use crate::world::sim::wire::{Answer, Request};

type Tokens<'a> = Peekable<std::vec::IntoIter<&'a str>>;
type Result<T> = std::result::Result<T, String>;

/// A field, or with the name `...` a fragment on the type in its argument `on`.
struct Field {
    name: String,
    arguments: BTreeMap<String, Value>,
    children: Vec<Field>,
}

enum Node<'a> {
    Scalar(Value),
    List(Vec<Node<'a>>),
    Query,
    User(u64),
    Organization,
    Teams(Vec<&'static str>),
    Team(&'static str),
    Repository,
    PullRequest(u64),
    Commit(String),
    Rollup(Vec<&'a Check>),
    Contexts { page: Vec<&'a Check>, end: usize, more: bool },
    PageInfo { end: usize, more: bool },
    Status(&'a Check),
    Queue(&'a [(u64, String)]),
    Queued(usize, &'a (u64, String)),
}

/// Errors come with status 200.
pub fn answer(model: &mut Model, request: &Request) -> Answer {
    let request = request.json();
    let token = Regex::new(r#""[^"]*"|\.\.\.|[$@]?\w+|[{}():]"#).unwrap();
    let query = request["query"].as_str().unwrap_or_default();
    if query.starts_with("mutation") && query.contains("enqueuePullRequest(input: $input)") {
        return super::merging::enqueue(model, &request["variables"]["input"]);
    }
    let tokens = token.find_iter(query).map(|token| token.as_str());
    let mut tokens =
        tokens.skip_while(|token| *token != "{").collect::<Vec<_>>().into_iter().peekable();
    let fields = selection(&mut tokens, &request["variables"]);
    match fields.and_then(|fields| select(model, Node::Query, &fields)) {
        Ok(data) => Answer::ok(json!({"data": data})),
        Err(message) => {
            model.violations.push(format!("GraphQL: {message}"));
            Answer::ok(json!({"errors": [{"message": message}]}))
        }
    }
}

fn next<'a>(tokens: &mut Tokens<'a>) -> Result<&'a str> {
    tokens.next().ok_or_else(|| "the query ends early".into())
}

fn selection(tokens: &mut Tokens, variables: &Value) -> Result<Vec<Field>> {
    let mut fields = Vec::new();
    if tokens.next_if_eq(&"{").is_none() {
        return Ok(fields);
    }
    while tokens.next_if_eq(&"}").is_none() {
        let name = next(tokens)?.to_owned();
        let arguments = match name.as_str() {
            "..." => BTreeMap::from([(next(tokens)?.into(), next(tokens)?.into())]),
            _ => arguments(tokens, variables)?,
        };
        let included = tokens.next_if_eq(&"@include").is_none()
            || self::arguments(tokens, variables)?.get("if") == Some(&json!(true));
        let field = Field { name, arguments, children: selection(tokens, variables)? };
        fields.extend(included.then_some(field));
    }
    Ok(fields)
}

fn arguments(tokens: &mut Tokens, variables: &Value) -> Result<BTreeMap<String, Value>> {
    let mut arguments = BTreeMap::new();
    if tokens.next_if_eq(&"(").is_some() {
        while tokens.next_if_eq(&")").is_none() {
            let (name, _colon, value) = (next(tokens)?, next(tokens)?, next(tokens)?);
            let value = match value.strip_prefix('$') {
                Some(variable) => variables[variable].clone(),
                None => serde_json::from_str(value).unwrap_or_else(|_| value.into()),
            };
            arguments.insert(name.into(), value);
        }
    }
    Ok(arguments)
}

fn select(model: &Model, node: Node, fields: &[Field]) -> Result<Value> {
    match node {
        Node::Scalar(value) => Ok(value),
        Node::List(nodes) => nodes.into_iter().map(|node| select(model, node, fields)).collect(),
        node => object(model, &node, fields).map(Value::Object),
    }
}

fn object(model: &Model, node: &Node, fields: &[Field]) -> Result<Map<String, Value>> {
    let mut data = Map::new();
    for field in fields {
        match (field.arguments.get("on").and_then(Value::as_str), node) {
            (Some("Commit"), Node::Commit(_))
            | (Some("Organization"), Node::Organization)
            | (Some("StatusContext"), Node::Status(_)) => {
                data.extend(object(model, node, &field.children)?);
            }
            (Some("CheckRun"), Node::Status(_)) => {}
            _ => {
                let child = resolve(model, node, field);
                let child =
                    child.ok_or(format!("no field {} {:?}", field.name, field.arguments))?;
                data.insert(field.name.clone(), select(model, child, &field.children)?);
            }
        }
    }
    Ok(data)
}

fn resolve<'a>(model: &'a Model, node: &Node<'a>, field: &Field) -> Option<Node<'a>> {
    let text = |name: &str| field.arguments.get(name)?.as_str();
    let pull = |name: &str| model.number(&field.arguments.get(name)?.as_u64()?.to_string());
    let queue = model.merging.queue.as_deref();
    Some(match (node, field.name.as_str()) {
        (Node::Query, "repository")
            if format!("{}/{}", text("owner")?, text("name")?) == model.repo =>
        {
            Node::Repository
        }
        (Node::Query, "user") => Node::User(model.user(text("login")?)?.id),
        (Node::User(id), "databaseId") => Node::Scalar(json!(id)),
        (Node::Query, "repositoryOwner") if text("login")? == "acme" => Node::Organization,
        (Node::Organization, "__typename") => Node::Scalar("Organization".into()),
        (Node::Organization, "teams") => {
            let logins = field.arguments.get("userLogins")?.as_array()?;
            Node::Teams(Vec::from_iter(logins.contains(&json!("carol")).then_some("platform")))
        }
        (Node::Teams(teams), "nodes") => {
            Node::List(teams.iter().copied().map(Node::Team).collect())
        }
        (Node::Teams(teams), "pageInfo") => Node::PageInfo { end: teams.len(), more: false },
        (Node::Team(slug), "slug") => Node::Scalar(json!(slug)),
        (Node::Repository, "pullRequest") => Node::PullRequest(pull("number")?),
        (Node::Repository, "object") if model.has_commit(text("oid")?) => {
            Node::Commit(text("oid")?.into())
        }
        (Node::PullRequest(number), "reviewDecision") => {
            Node::Scalar(review_decision(model, model.pull(*number)).into())
        }
        (Node::Repository, "mergeCommitAllowed") => {
            Node::Scalar(json!(!model.merging.forbids_merge_commits))
        }
        (Node::Repository, "rebaseMergeAllowed" | "squashMergeAllowed") => {
            Node::Scalar(true.into())
        }
        (Node::Repository, "mergeQueue") if text("branch")? == model.default_branch => {
            queue.map_or(Node::Scalar(Value::Null), Node::Queue)
        }
        (Node::Queue(_), "id") => Node::Scalar("MQ_1".into()),
        (Node::Queue(queue), "entries") if field.arguments.contains_key("first") => {
            Node::Queue(queue)
        }
        (&Node::Queue(queue), "nodes") => {
            Node::List((1..).zip(queue).map(|(position, it)| Node::Queued(position, it)).collect())
        }
        (Node::Queued(position, _), "position") => Node::Scalar(json!(position)),
        (Node::Queued(_, (_, commit)), "headCommit") => Node::Commit(commit.clone()),
        (Node::Queued(_, (number, _)), "pullRequest") => Node::PullRequest(*number),
        (Node::Commit(commit), "oid") => Node::Scalar(json!(commit)),
        (Node::PullRequest(number), "id") => Node::Scalar(format!("PR_{number}").into()),
        (Node::PullRequest(number), "number") => Node::Scalar(json!(number)),
        (Node::PullRequest(number), "headRefOid") => {
            Node::Scalar(model.pull(*number).head().into())
        }
        (Node::PullRequest(_), "isMergeQueueEnabled") => Node::Scalar(queue.is_some().into()),
        (Node::PullRequest(number), "isInMergeQueue") => {
            Node::Scalar(queue.unwrap_or_default().iter().any(|(it, _)| it == number).into())
        }
        (Node::Commit(commit), "statusCheckRollup") => {
            let checks = model.latest_checks(|check| check.commit == *commit);
            if checks.is_empty() { Node::Scalar(Value::Null) } else { Node::Rollup(checks) }
        }
        (Node::Rollup(checks), "contexts") => {
            let size = field.arguments.get("first")?.as_u64().filter(|size| *size <= 100)?;
            let start = text("after").map_or(Some(0), |cursor| cursor.parse().ok())?;
            let end = checks.len().min(start + size as usize);
            Node::Contexts { page: checks.get(start..end)?.to_vec(), end, more: end < checks.len() }
        }
        (Node::Contexts { page, .. }, "nodes") => {
            Node::List(page.iter().map(|it| Node::Status(it)).collect())
        }
        (&Node::Contexts { end, more, .. }, "pageInfo") => Node::PageInfo { end, more },
        (Node::PageInfo { end, .. }, "endCursor") => Node::Scalar(end.to_string().into()),
        (Node::PageInfo { more, .. }, "hasNextPage") => Node::Scalar(json!(more)),
        (Node::Status(_), "__typename") => Node::Scalar("StatusContext".into()),
        (Node::Status(check), "context") => Node::Scalar(json!(check.name)),
        (Node::Status(check), "state") => Node::Scalar(check.state.to_uppercase().into()),
        (Node::Status(check), "isRequired") => {
            let required = model.protection(&model.pull(pull("pullRequestNumber")?).base).statuses;
            Node::Scalar(required.iter().any(|name| name.eq_ignore_ascii_case(&check.name)).into())
        }
        _ => return None,
    })
}
