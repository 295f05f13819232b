//! The fuzz target for editing a client's JSON settings.
//!
//! Adding our entries keeps all of the user's, and removing ours gives back the user's JSON. Each
//! input is tried as a settings file itself, and as the choices for a file that is valid.

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::dice::Dice;
use crate::setup::client_settings::{Added, Item, add, read, remove};

/// The paths of the two lists that we add to.
const HOOKS: [&str; 2] = ["hooks", "Stop"];
const PERMISSIONS: [&str; 2] = ["permissions", "allow"];

pub fn check(data: &[u8]) {
    let generated = generate_settings(&mut Dice::new(data));
    for allow_comments in [false, true] {
        check_round_trip(data, allow_comments);
        check_round_trip(generated.as_bytes(), allow_comments);
    }
}

/// Valid JSON in which each of our lists is missing, present, or something other than a list.
fn generate_settings(dice: &mut Dice) -> String {
    let mut settings = json!({ dice.text(1): dice.json(3) });
    for [section, key] in [HOOKS, PERMISSIONS] {
        settings[section] = match dice.below(4) {
            0 => continue,
            1 => json!({}),
            2 => {
                let list: Value = (0..dice.below(3)).map(|_| dice.json(2)).collect();
                json!({ key: list })
            }
            _ => json!({ key: dice.json(1) }),
        };
    }

    let is_indented = dice.one_in(2);
    if is_indented {
        format!("{settings:#}")
    } else {
        settings.to_string()
    }
}

fn check_round_trip(original: &[u8], allow_comments: bool) {
    let handler = json!({ "type": "command", "command": "/bin/hook-prompt", "args": ["\"é\"\\"] });
    let entries = [
        (HOOKS, json!({ "hooks": [handler] })),
        (PERMISSIONS, json!("Bash(msg send *)")),
    ];
    let items = entries
        .clone()
        .map(|(path, value)| Item::element(&path, value));

    let mut added = Added::default();
    let Ok(Some(edited)) = add(Some(original), &items, allow_comments, &mut added) else {
        return;
    };
    let original_json = read(original).unwrap();
    let edited_json = read(edited.as_bytes()).unwrap();
    assert!(allow_comments || is_strict_json(&edited), "{edited}");
    for ([section, key], value) in &entries {
        let list = edited_json[section][key].as_array().unwrap();
        assert!(list.contains(value), "{edited}");
    }

    let second_edit = add(Some(edited.as_bytes()), &items, allow_comments, &mut added).unwrap();
    assert_eq!(second_edit, None, "{edited}");

    // Handlers of ours from an earlier install are replaced, and rightly do not come back.
    if original_json.to_string().contains("hook-prompt") {
        return;
    }
    assert!(extends(&edited_json, &original_json), "{edited}");

    let restored = remove(edited.as_bytes(), &added).unwrap().unwrap();
    assert_eq!(restored.as_bytes(), original, "{edited}");

    // Once the user has touched the file, our entries have to be picked out.
    let touched = format!("{edited}\n");
    let cleaned = remove(touched.as_bytes(), &added).unwrap().unwrap();
    assert!(allow_comments || is_strict_json(&cleaned), "{cleaned}");
    assert_eq!(
        read(cleaned.as_bytes()).unwrap(),
        original_json,
        "{cleaned}"
    );
}

/// Whether the text is JSON without comments. A byte order mark is allowed.
fn is_strict_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text.trim_start_matches('\u{feff}')).is_ok()
}

/// Whether `whole` is `part` with nothing but more members, and more items at the ends of arrays.
fn extends(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => part
            .iter()
            .all(|(key, value)| whole.get(key).is_some_and(|member| extends(member, value))),
        (Value::Array(whole), Value::Array(part)) => whole.starts_with(part),
        _ => whole == part,
    }
}
