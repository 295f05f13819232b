//! The answer of macOS's `KERN_PROCARGS2`: a count, the program's path, padding, the arguments, and the variables.

/// The arguments, and what follows them.
pub(super) fn parse(bytes: &[u8]) -> Option<(Vec<String>, Vec<String>)> {
    let (count, strings) = bytes.split_first_chunk()?;
    let after_path = strings
        .split(|byte| *byte == 0)
        .skip(1)
        .skip_while(|word| word.is_empty());
    let mut words = after_path.map(|word| String::from_utf8_lossy(word).into_owned());
    let arguments = words
        .by_ref()
        .take(i32::from_ne_bytes(*count).try_into().ok()?)
        .collect();
    Some((
        arguments,
        words.take_while(|word| !word.is_empty()).collect(),
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn arguments_keep_their_spaces_and_may_be_empty() {
        let strings =
            b"/My Tools/git\0\0\0\0/My Tools/git\0\0push\0HOME=/Users/a b\0\0\0stack_guard=\0";
        let (arguments, variables) =
            super::parse(&[&3i32.to_ne_bytes()[..], strings].concat()).unwrap();
        assert_eq!(arguments, ["/My Tools/git", "", "push"]);
        assert_eq!(variables, ["HOME=/Users/a b"]);
        assert_eq!(super::parse(b"\0\0"), None);
    }
}
