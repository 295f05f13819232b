//! Parsing the answer of macOS's `KERN_PROCARGS2`.
//!
//! The answer is the number of arguments, followed by strings that end in zero bytes: the program's
//! path, some empty strings as padding, the arguments, and the environment variables. The parser
//! makes no system call, so its test runs on Linux too.

/// What a process was started with.
#[derive(Debug, PartialEq)]
pub(super) struct ProcessArguments {
    pub arguments: Vec<String>,
    /// Each entry has the form `NAME=value`.
    pub variables: Vec<String>,
}

pub(super) fn parse(bytes: &[u8]) -> Option<ProcessArguments> {
    let (count_bytes, string_bytes) = bytes.split_first_chunk()?;
    let argument_count = usize::try_from(i32::from_ne_bytes(*count_bytes)).ok()?;

    let after_path = string_bytes.split(|byte| *byte == 0).skip(1);
    let after_padding = after_path.skip_while(|string| string.is_empty());
    let mut strings = after_padding.map(|string| String::from_utf8_lossy(string).into_owned());

    let arguments = strings.by_ref().take(argument_count).collect();
    let variables = strings.take_while(|string| !string.is_empty()).collect();
    Some(ProcessArguments {
        arguments,
        variables,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_keep_their_spaces_and_may_be_empty() {
        let mut answer = 3i32.to_ne_bytes().to_vec();
        answer.extend_from_slice(
            b"/My Tools/git\0\0\0\0/My Tools/git\0\0push\0HOME=/Users/a b\0\0\0stack_guard=\0",
        );

        let parsed = parse(&answer).unwrap();
        assert_eq!(parsed.arguments, ["/My Tools/git", "", "push"]);
        assert_eq!(parsed.variables, ["HOME=/Users/a b"]);
        assert_eq!(parse(b"\0\0"), None);
    }
}
