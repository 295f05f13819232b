//! Each tool's arguments. The schemas that a client is given are made from these types and their doc comments.

use rmcp::model::{Tool, ToolAnnotations};
use schemars::{JsonSchema, schema_for};
use serde::Deserialize;
use serde_json::Value;

/// The arguments of `send` that a model is told of. `Outgoing` reads them, and takes a few more.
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
    to: String,
    body: String,
    task: Option<String>,
    /// Only one free recipient gets it
    one: Option<bool>,
    /// Labels or ids to finish first, with commas between
    after: Option<String>,
    /// Such as 2h
    due: Option<String>,
    key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    pub id: String,
    pub body: String,
    pub failed: Option<bool>,
    /// Hand a `one` task to the next instead
    pub release: Option<bool>,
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
    /// Show its conversation instead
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
    /// End these instead, or with no patterns all of yours
    pub release: bool,
}

#[derive(JsonSchema)]
struct Nothing {}

pub fn tools() -> Vec<Tool> {
    vec![
        tool::<Send>(
            "send",
            "Send mail. With `wait`, it is a request, and returns the answers.",
        ),
        tool::<Assign>(
            "assign",
            "Give a task. It is followed up until a reply closes it.",
        ),
        tool::<Nothing>("board", "List the tasks and their states.").annotate(only_reads()),
        tool::<Reply>("reply", "Answer a message. Only this closes a task."),
        tool::<Ack>("ack", "Say that you have it, or are on it."),
        tool::<Inbox>("inbox", "Show your unread mail and mark it read."),
        tool::<Show>("show", "Show a message and its receipts."),
        tool::<Nothing>("who", "List everyone's state, status and reserved files.")
            .annotate(only_reads()),
        tool::<Status>(
            "status",
            "Say what you are doing, for `who`. No arguments clears it.",
        ),
        tool::<Reserve>("reserve", "Reserve files that you will edit."),
    ]
}

/// A model pays for the schemas in every request, so they keep only what it needs.
fn tool<T: JsonSchema>(name: &'static str, description: &'static str) -> Tool {
    let mut schema = std::mem::take(schema_for!(T).ensure_object());
    schema.retain(|key, _| ["type", "properties", "required"].contains(&key.as_str()));
    let properties = schema
        .entry("properties")
        .or_insert(Value::Object(Default::default()));
    for property in properties
        .as_object_mut()
        .into_iter()
        .flat_map(|all| all.values_mut())
        .filter_map(Value::as_object_mut)
    {
        property.retain(|key, _| key != "default" && key != "format");
        // An optional argument's type is a list, whose second entry is "null".
        if let Some(kind) = property["type"].get(0).cloned() {
            property["type"] = kind;
        }
    }
    // Without these, a client that runs unattended refuses the tool.
    Tool::new(name, description, schema)
        .annotate(ToolAnnotations::new().destructive(false).open_world(false))
}

fn only_reads() -> ToolAnnotations {
    ToolAnnotations::new().read_only(true)
}
