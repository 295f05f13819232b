//! The `words!` macro, for enums that are written as one lowercase word.
//!
//! One list of variants gives the serde form, `as_str`, `Display` and `FromStr`, so JSON, flags and
//! settings cannot disagree about a spelling.

/// Defines an enum whose values are single words.
///
/// The literal after the enum's name is the noun for the error about an unknown word. Each
/// variant's word must be its name in lowercase, because serde uses that spelling. A second word,
/// after `|`, is accepted only by `FromStr`. Variants compare in the order of the list.
macro_rules! words {
    (
        $(#[$enum_doc:meta])*
        $name:ident, $noun:literal:
        $(
            $(#[$variant_doc:meta])*
            $variant:ident = $word:literal $(| $alias:literal)?,
        )+
    ) => {
        $(#[$enum_doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "lowercase")]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
        }

        impl $name {
            /// The word that JSON and the command line use.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = anyhow::Error;

            fn from_str(text: &str) -> anyhow::Result<Self> {
                match text.trim().to_ascii_lowercase().as_str() {
                    $($word $(| $alias)? => Ok(Self::$variant),)+
                    _ => Err($crate::model::words::unknown_word_error(text, $noun, &[$($word),+])),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }
    };
}
pub(super) use words;

pub(super) fn unknown_word_error(text: &str, noun: &str, known: &[&str]) -> anyhow::Error {
    crate::error::ErrorKind::Invalid.error(
        format!("{text:?} is not a {noun}"),
        format!("use one of: {}", known.join(", ")),
    )
}
