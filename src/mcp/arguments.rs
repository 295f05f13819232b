//! The list of tools, and the arguments that each one takes.
//!
//! The schemas that a client is given are made from these types. The doc comment of a field becomes
//! that argument's description, so a model reads it, and pays for it, in every request.

use std::time::Duration;

use anyhow::Result;
use rmcp::model::{Tool, ToolAnnotations};
use schemars::{JsonSchema, schema_for};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::error::ErrorKind::Invalid;
use crate::server::parse_object;

const MAX_WAIT_SECONDS: f64 = 3600.0;

/// The arguments of `send` that a model is told of.
///
/// `Outgoing` parses them, and takes a few more.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Send {
    /// Names, groups, all or human
    to: String,
    body: String,
    subject: Option<String>,
    #[schemars(extend("enum" = ["notification", "request", "command", "status"]))]
    r#type: Option<String>,
    #[schemars(extend("enum" = ["low", "normal", "high", "urgent"]))]
    priority: Option<String>,
    task: Option<String>,
    ack: Option<bool>,
    /// Accept an unknown name
    new: Option<bool>,
    /// Makes a retry safe
    key: Option<String>,
    /// Paths
    attach: Option<Vec<String>>,
    /// Seconds; many clients allow 50
    wait: Option<f64>,
}

/// As [`Send`], for `assign`.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Assign {
    to: Option<String>,
    body: Option<String>,
    task: Option<String>,
    /// Only one gets it
    one: Option<bool>,
    /// Finish first: T1,T2
    after: Option<String>,
    /// Such as 2h
    due: Option<String>,
    key: Option<String>,
    /// retry|forward|retract task `id`, or handover agent `id`
    action: Option<String>,
    id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    pub id: String,
    pub body: String,
    pub failed: Option<bool>,
    /// Give it up
    pub release: Option<bool>,
    /// Keep it open
    pub open: Option<bool>,
    pub key: Option<String>,
    #[serde(default)]
    pub attach: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ack {
    pub id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Inbox {
    /// Seconds to wait if there is none
    #[schemars(with = "Option<f64>")]
    pub wait: Option<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Show {
    pub id: String,

    pub thread: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {
    pub text: Option<String>,
    pub phase: Option<String>,
    #[schemars(range(min = 0, max = 1))]
    pub progress: Option<f64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reserve {
    /// Such as src/**
    pub patterns: Vec<String>,
    /// Such as 30m
    pub ttl: Option<String>,
    /// End these, or all of yours
    pub release: bool,
}

#[derive(JsonSchema)]
struct NoArguments {}

pub fn tools() -> Vec<Tool> {
    vec![
        tool::<Send>(
            "send",
            "Send mail. With `wait`, it is a request, and returns the answers.",
        ),
        tool::<Assign>("assign", "Give a task. A reply closes it."),
        tool::<NoArguments>("board", "List the tasks and their states.").annotate(read_only()),
        tool::<Reply>("reply", "Answer a message. Only this closes a task."),
        tool::<Ack>("ack", "Say that you have it, or are on it."),
        tool::<Inbox>("inbox", "Show your unread mail and mark it read."),
        tool::<Show>("show", "Show a message and its receipts."),
        tool::<NoArguments>("who", "List everyone's state, status and reserved files.")
            .annotate(read_only()),
        tool::<Status>(
            "status",
            "Say what you are doing, for `who`. No arguments clears it.",
        ),
        tool::<Reserve>("reserve", "Reserve files that you will edit."),
    ]
}

fn tool<T: JsonSchema>(name: &'static str, description: &'static str) -> Tool {
    // Without these annotations, a client that runs unattended refuses the tool.
    let annotations = ToolAnnotations::new().destructive(false).open_world(false);
    Tool::new(name, description, compact_schema::<T>()).annotate(annotations)
}

fn read_only() -> ToolAnnotations {
    ToolAnnotations::new().read_only(true)
}

/// A model pays for the schemas in every request, so they keep only what it needs.
fn compact_schema<T: JsonSchema>() -> Map<String, Value> {
    let mut schema = std::mem::take(schema_for!(T).ensure_object());
    schema.retain(|key, _| ["type", "properties", "required"].contains(&key.as_str()));

    let properties = schema.entry("properties").or_insert(json!({}));
    if let Some(properties) = properties.as_object_mut() {
        for property in properties.values_mut().filter_map(Value::as_object_mut) {
            compact_property(property);
        }
    }
    schema
}

fn compact_property(property: &mut Map<String, Value>) {
    property.retain(|key, _| key != "default" && key != "format");

    // An optional argument's type is a list, such as `["string", "null"]`. The first entry is kept.
    if let Some(kind) = property["type"].get(0).cloned() {
        property["type"] = kind;
    }
}

pub fn parse_arguments<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    parse_object(arguments, "the tool's schema lists its arguments")
}

/// The time-out that a `wait` argument asks for. It is zero if there is no such argument.
pub fn parse_wait(wait: Option<Value>) -> Result<Duration> {
    let Some(wait) = wait else {
        return Ok(Duration::ZERO);
    };
    if let Some(seconds) = wait.as_f64()
        && (0.0..=MAX_WAIT_SECONDS).contains(&seconds)
    {
        return Ok(Duration::from_secs_f64(seconds));
    }
    Err(Invalid.error(
        format!("`wait` is a number of seconds from 0 to {MAX_WAIT_SECONDS}"),
        "nothing was done",
    ))
}
