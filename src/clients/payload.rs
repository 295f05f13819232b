//! The JSON that a client gives a hook. Only the fields that we use are kept, so a huge tool result costs no memory.

use std::collections::HashMap;
use std::fmt;
use std::io::{self, BufReader, Read};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::limits;

/// Nearly every payload fits, and parsing from memory is several times quicker.
const FIRST_READ: usize = 256 << 10;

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
    pub agent_id: Text,
    pub notification_type: Text,
    pub tool_name: Text,
    #[serde(alias = "prompt_response")]
    pub last_assistant_message: Text,
    pub submitted_prompt: Text,
    /// What only our own scripts say.
    pub client_pid: Option<u32>,
    pub hides_notes: bool,
    pub typed: Option<bool>,
    /// Members by which a foreign client gives itself away.
    #[serde(rename = "sessionId")]
    pub camel_case_session: Text,
    pub conversation_id: Option<IgnoredAny>,
    pub timestamp: Option<IgnoredAny>,
    /// All of it, unless it is huge.
    #[serde(skip)]
    pub whole: String,
    /// Each tool has a shape of its own, so it is parsed only when asked for.
    tool_input: Option<Box<RawValue>>,
}

impl Payload {
    /// One of the tool's arguments, if it has such a string.
    pub fn tool_argument(&self, key: &str) -> Option<String> {
        let arguments: HashMap<String, &RawValue> =
            serde_json::from_str(self.tool_input.as_ref()?.get()).ok()?;
        serde_json::from_str::<Text>(arguments.get(key)?.get())
            .ok()
            .map(|text| text.0)
    }

    /// The tool's input, if it is one string.
    pub fn tool_text(&self) -> Option<String> {
        serde_json::from_str::<Text>(self.tool_input.as_ref()?.get())
            .ok()
            .map(|text| text.0)
    }

    /// No input at all reads as `{}`. All of it is consumed, so that the client's write never fails.
    pub fn read(mut source: impl Read) -> Result<Self> {
        let mut start = Vec::with_capacity(8 << 10);
        source
            .by_ref()
            .take(FIRST_READ as u64)
            .read_to_end(&mut start)?;
        let is_whole = start.len() < FIRST_READ;
        let start = start
            .strip_prefix(b"\xef\xbb\xbf")
            .unwrap_or(&start)
            .trim_ascii_start();
        let parsed = match (is_whole, start.first()) {
            (true, None) => Ok(Self::default()),
            (_, Some(first)) if *first != b'{' => {
                Err(serde::de::Error::custom("it is not an object"))
            }
            (true, _) => serde_json::from_slice(start).map(|it| Self {
                whole: String::from_utf8_lossy(start).into_owned(),
                ..it
            }),
            (false, _) => serde_json::from_reader(BufReader::with_capacity(
                1 << 16,
                start.chain(source.by_ref().take(limits::HOOK_INPUT)),
            )),
        };
        if !is_whole {
            io::copy(&mut source.take(limits::HOOK_INPUT), &mut io::sink())?;
        }
        parsed.context("the input is not a hook's JSON")
    }
}

/// A string that may be missing, null, or cut in the middle of a surrogate pair, as JavaScript's can be.
#[derive(Default)]
pub struct Text(String);

impl Text {
    pub fn get(&self) -> Option<&str> {
        Some(self.0.as_str()).filter(|text| !text.is_empty())
    }

    pub fn is(&self, text: &str) -> bool {
        self.0 == text
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Lenient;
        impl<'de> Visitor<'de> for Lenient {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_none<E>(self) -> Result<Text, E> {
                Ok(Text::default())
            }

            fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Text, D::Error> {
                deserializer.deserialize_bytes(self)
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text, E> {
                Ok(Text(
                    String::from_utf8_lossy(&bytes[..bytes.len().min(limits::BODY)]).into_owned(),
                ))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Text, A::Error> {
                IgnoredAny.visit_seq(items).map(|_| Text::default())
            }
        }
        deserializer.deserialize_option(Lenient)
    }
}
