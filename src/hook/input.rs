//! The client's payload. Only the fields that we use are kept, so a huge tool result costs no memory.

use std::fmt;
use std::io::{self, BufReader, Read};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::limits;

/// Nearly every payload fits, and parsing from memory is several times quicker.
const FIRST_READ: usize = 256 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Input {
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
    pub tool_input: ToolInput,
}

impl Input {
    /// No input at all reads as `{}`. All of it is consumed, so that the client's write never fails.
    pub fn read(mut source: impl Read) -> Result<Self> {
        let mut start = Vec::with_capacity(8 << 10);
        source.by_ref().take(FIRST_READ as u64).read_to_end(&mut start)?;
        let is_whole = start.len() < FIRST_READ;
        let start = start.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&start).trim_ascii_start();
        let parsed = match (is_whole, start.first()) {
            (true, None) => Ok(Self::default()),
            (_, Some(first)) if *first != b'{' => Err(serde::de::Error::custom("it is not an object")),
            (true, _) => serde_json::from_slice(start),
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
                Ok(Text(String::from_utf8_lossy(&bytes[..bytes.len().min(limits::BODY)]).into_owned()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Text, A::Error> {
                IgnoredAny.visit_seq(items).map(|_| Text::default())
            }
        }
        deserializer.deserialize_option(Lenient)
    }
}

/// The parts of a tool's input that can name a file. Each tool has a shape of its own, so any is accepted.
#[derive(Default)]
pub struct ToolInput(Vec<(String, String)>);

impl ToolInput {
    /// The files that an editing tool is about to change.
    pub fn files(&self) -> Vec<&str> {
        const PATCH_LINES: [&str; 4] = ["*** Update File: ", "*** Add File: ", "*** Delete File: ", "*** Move to: "];
        let mut files = Vec::new();
        for (key, text) in &self.0 {
            match key.as_str() {
                "command" => files
                    .extend(text.lines().filter_map(|line| PATCH_LINES.iter().find_map(|it| line.strip_prefix(it)))),
                _ => files.push(text.as_str()),
            }
        }
        files
    }
}

impl<'de> Deserialize<'de> for ToolInput {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Fields {
            file_path: Option<Raw>,
            notebook_path: Option<Raw>,
            command: Option<Raw>,
        }
        type Raw = Box<serde_json::value::RawValue>;
        struct AnyShape;
        impl<'de> Visitor<'de> for AnyShape {
            type Value = Fields;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a tool's input")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Fields, A::Error> {
                Fields::deserialize(serde::de::value::MapAccessDeserializer::new(map))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Fields, A::Error> {
                IgnoredAny.visit_seq(items).map(|_| Fields::default())
            }

            fn visit_bool<E>(self, _: bool) -> Result<Fields, E> {
                Ok(Fields::default())
            }
            fn visit_i64<E>(self, _: i64) -> Result<Fields, E> {
                Ok(Fields::default())
            }
            fn visit_u64<E>(self, _: u64) -> Result<Fields, E> {
                Ok(Fields::default())
            }
            fn visit_f64<E>(self, _: f64) -> Result<Fields, E> {
                Ok(Fields::default())
            }
            fn visit_str<E>(self, _: &str) -> Result<Fields, E> {
                Ok(Fields::default())
            }

            fn visit_unit<E>(self) -> Result<Fields, E> {
                Ok(Fields::default())
            }
        }
        let fields = deserializer.deserialize_any(AnyShape)?;
        let named =
            [("file_path", fields.file_path), ("notebook_path", fields.notebook_path), ("command", fields.command)];
        let text =
            |(key, raw): (&str, Option<Raw>)| Some((key.to_owned(), serde_json::from_str::<Text>(raw?.get()).ok()?.0));
        Ok(Self(named.into_iter().filter_map(text).collect()))
    }
}
