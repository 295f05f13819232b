//! The JSON that a client gives a hook on standard input.
//!
//! One type has the members of all clients. A payload of usual size is parsed from memory. A larger
//! payload is streamed, and only the members that we use are kept, so a huge tool result costs no
//! memory.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, BufReader, Read};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::limits;

/// A payload below this size is parsed from memory, which is several times quicker than streaming.
/// Nearly every payload fits.
const IN_MEMORY_BYTES: usize = 256 << 10;

const INITIAL_BUFFER_BYTES: usize = 8 << 10;
const STREAM_BUFFER_BYTES: usize = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The arguments in which the clients' tools name what they act on.
const TARGET_ARGUMENTS: [&str; 5] = ["file_path", "filePath", "notebook_path", "path", "url"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Payload {
    pub hook_event_name: Text,
    pub session_id: Text,
    pub session_title: Text,
    pub transcript_path: Text,
    pub cwd: Text,
    pub source: Text,
    pub reason: Text,
    pub prompt: Text,
    #[serde(alias = "agentId")]
    pub agent_id: Text,
    pub notification_type: Text,
    pub message: Text,
    pub permission_mode: Text,
    pub tool_name: Text,
    #[serde(alias = "prompt_response")]
    pub last_assistant_message: Text,
    pub submitted_prompt: Text,

    pub error_context: Text,

    // Only our own scripts send these four members.
    pub joins_turn: bool,
    pub client_pid: Option<u32>,
    pub hides_notes: bool,
    /// Whether a person typed the prompt.
    pub typed: Option<bool>,

    // These three members show that the caller is a foreign client.
    #[serde(rename = "sessionId")]
    pub camel_case_session: Text,
    pub conversation_id: Option<IgnoredAny>,
    pub timestamp: Option<IgnoredAny>,

    /// The whole payload. It is empty if the payload was too large to parse from memory.
    #[serde(skip)]
    pub raw_json: String,
    /// Each tool's input has a shape of its own, so the input is parsed only on demand.
    tool_input: Option<Box<RawValue>>,
    /// This is a word in some clients, and an object in others.
    error: Option<Box<RawValue>>,
}

impl Payload {
    /// Reads a payload. Empty input reads as `{}`. All input is consumed, even if it is invalid, so
    /// that the client's write never fails.
    pub fn read(mut source: impl Read) -> Result<Self> {
        let mut buffer = Vec::with_capacity(INITIAL_BUFFER_BYTES);
        source
            .by_ref()
            .take(IN_MEMORY_BYTES as u64)
            .read_to_end(&mut buffer)?;

        let start = buffer.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&buffer);
        let start = start.trim_ascii_start();

        let parsed = if buffer.len() < IN_MEMORY_BYTES {
            Self::parse_in_memory(start)
        } else {
            let parsed = Self::parse_stream(start, source.by_ref());
            io::copy(&mut source.take(limits::HOOK_INPUT), &mut io::sink())?;
            parsed
        };
        parsed.context("the input is not a hook's JSON")
    }

    fn parse_in_memory(json: &[u8]) -> serde_json::Result<Self> {
        if json.is_empty() {
            return Ok(Self::default());
        }
        require_object(json)?;

        let mut payload: Self = serde_json::from_slice(json)?;
        payload.raw_json = String::from_utf8_lossy(json).into_owned();
        Ok(payload)
    }

    fn parse_stream(start: &[u8], rest: impl Read) -> serde_json::Result<Self> {
        require_object(start)?;

        let stream = start.chain(rest.take(limits::HOOK_INPUT));
        serde_json::from_reader(BufReader::with_capacity(STREAM_BUFFER_BYTES, stream))
    }

    /// Returns the tool's argument of this name, if the argument is a string.
    pub fn tool_argument(&self, key: &str) -> Option<String> {
        let input = self.tool_input.as_ref()?;
        let arguments: HashMap<String, &RawValue> = serde_json::from_str(input.get()).ok()?;
        parse_string(arguments.get(key)?)
    }

    /// Returns as paths those of the named arguments that the tool has.
    pub fn tool_paths(&self, keys: &[&str]) -> Vec<PathBuf> {
        keys.iter()
            .filter_map(|key| self.tool_argument(key))
            .map(PathBuf::from)
            .collect()
    }

    /// The tool call as a person would name it, if the payload is about a single call.
    pub fn describe_tool_call(&self) -> Option<String> {
        let tool = self.tool_name.get()?;
        let input = self.tool_input.as_ref().map_or("{}", |input| input.get());
        Some(describe_call(tool, input))
    }

    /// Returns the error, if the client gives it as a string.
    pub fn error_kind(&self) -> Option<String> {
        parse_string(self.error.as_ref()?)
    }

    /// Returns the tool's whole input, if the input is a single string.
    pub fn tool_text(&self) -> Option<String> {
        parse_string(self.tool_input.as_ref()?)
    }
}

/// A shell command as it is, and any other call as its tool and its file or address.
pub(super) fn describe_call(tool: &str, input_json: &str) -> String {
    let arguments: HashMap<String, &RawValue> =
        serde_json::from_str(input_json).unwrap_or_default();
    if let Some(command) = arguments.get("command").copied().and_then(parse_string) {
        return command;
    }

    for key in TARGET_ARGUMENTS {
        if let Some(target) = arguments.get(key).copied().and_then(parse_string) {
            return format!("{tool} {target}");
        }
    }
    tool.to_owned()
}

/// Rejects JSON that starts as anything but an object. Serde would fill a struct from an array too.
fn require_object(json: &[u8]) -> serde_json::Result<()> {
    match json.first() {
        Some(b'{') | None => Ok(()),
        Some(_) => Err(serde::de::Error::custom("it is not an object")),
    }
}

fn parse_string(json: &RawValue) -> Option<String> {
    let text: Text = serde_json::from_str(json.get()).ok()?;
    Some(text.0)
}

/// A string that may be missing, null, or cut in the middle of a surrogate pair, as a string from
/// JavaScript can be.
#[derive(Default)]
pub struct Text(String);

impl Text {
    /// Returns `None` if the string is missing, null or empty.
    pub fn get(&self) -> Option<&str> {
        if self.0.is_empty() {
            None
        } else {
            Some(&self.0)
        }
    }

    pub fn is(&self, text: &str) -> bool {
        self.0 == text
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.contains(&self.0.as_str())
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_option(TextVisitor)
    }
}

/// Reads a string as bytes, because serde rejects half a surrogate pair in a `String`. It keeps no
/// more bytes than a message's body may have, and reads null or an array as empty.
struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Text;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_none<E>(self) -> Result<Text, E> {
        Ok(Text::default())
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Text, D::Error> {
        deserializer.deserialize_bytes(self)
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text, E> {
        let kept = &bytes[..bytes.len().min(limits::BODY)];
        Ok(Text(String::from_utf8_lossy(kept).into_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Text, A::Error> {
        IgnoredAny.visit_seq(items)?;
        Ok(Text::default())
    }
}
