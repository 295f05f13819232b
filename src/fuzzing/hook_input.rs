//! A hook reads the same from its input however large that is, and always reads all of it.

use serde_json::json;

use super::dice::Dice;
use crate::clients::Payload;

const FIELDS: [&str; 5] = [
    "hook_event_name",
    "session_id",
    "cwd",
    "prompt",
    "tool_name",
];

fn read(mut bytes: &[u8]) -> Option<(Vec<Option<String>>, Vec<String>)> {
    let input = Payload::read(&mut bytes);
    assert!(bytes.is_empty(), "the client's write would fail");
    let input = input.ok()?;
    let texts = [
        &input.hook_event_name,
        &input.session_id,
        &input.cwd,
        &input.prompt,
        &input.tool_name,
    ];
    let files = input.tool_argument("file_path").into_iter().collect();
    Some((
        texts.map(|text| text.get().map(str::to_owned)).to_vec(),
        files,
    ))
}

pub fn check(data: &[u8]) {
    let found = read(data);
    let is_rare = data.len() % 32 == 31;
    if is_rare && data.starts_with(b"{") {
        assert_eq!(
            read(&[data, &vec![b' '; 256 << 10]].concat()),
            found,
            "a long input reads otherwise"
        );
    }

    // Whatever a tool takes or gives, and whatever fields a later client adds, ours are still read.
    let mut dice = Dice(data);
    let texts = FIELDS.map(|_| Some(dice.text(4)).filter(|text| !text.is_empty()));
    let file = dice.one_in(2).then(|| dice.text(4));
    let tool_input = match (&file, dice.json(2)) {
        (Some(file), more) => json!({ "file_path": file, "more": more }),
        (None, any) => any,
    };
    let mut payload = json!({ "tool_response": dice.json(3), "tool_input": tool_input, dice.text(2): dice.json(2) });
    FIELDS
        .iter()
        .zip(&texts)
        .for_each(|(field, text)| payload[field] = json!(text));
    assert_eq!(
        read(payload.to_string().as_bytes()),
        Some((texts.to_vec(), Vec::from_iter(file))),
        "{payload}"
    );
}
