//! Adding our entries keeps all of the user's, and removing them gives back the user's JSON.

use serde_json::{Value, json};

use super::dice::Dice;
use crate::setup::client_settings::{Added, Item, add, read, remove};

pub fn check(data: &[u8]) {
    let mut dice = Dice(data);
    let mut made = json!({ dice.text(1): dice.json(3) });
    for (outer, inner) in [("hooks", "Stop"), ("permissions", "allow")] {
        match dice.below(4) {
            0 => {}
            1 => made[outer] = json!({}),
            2 => {
                made[outer] =
                    json!({ inner: (0..dice.below(3)).map(|_| dice.json(2)).collect::<Value>() })
            }
            _ => made[outer] = json!({ inner: dice.json(1) }),
        }
    }
    let made = if dice.one_in(2) {
        format!("{made:#}")
    } else {
        made.to_string()
    };
    for allow_comments in [false, true] {
        round_trip(data, allow_comments);
        round_trip(made.as_bytes(), allow_comments);
    }
}

fn round_trip(original: &[u8], allow_comments: bool) {
    let group = json!({ "hooks": [{ "type": "command", "command": "/bin/hook-prompt", "args": ["\"é\"\\"] }] });
    let entries = [
        (["hooks", "Stop"], group),
        (["permissions", "allow"], json!("Bash(msg send *)")),
    ];
    let wanted = entries.clone().map(|(path, value)| Item::new(&path, value));
    let mut added = Added::default();
    let Ok(Some(after)) = add(Some(original), &wanted, allow_comments, &mut added) else {
        return;
    };
    let (theirs, both) = (read(original).unwrap(), read(after.as_bytes()).unwrap());
    let is_valid = |text: &str| {
        allow_comments
            || serde_json::from_str::<serde::de::IgnoredAny>(text.trim_start_matches('\u{feff}'))
                .is_ok()
    };
    assert!(is_valid(&after), "{after}");
    for ([outer, inner], value) in &entries {
        assert!(
            both[outer][inner].as_array().unwrap().contains(value),
            "{after}"
        );
    }
    assert_eq!(
        add(Some(after.as_bytes()), &wanted, allow_comments, &mut added).unwrap(),
        None,
        "{after}"
    );
    // Handlers of ours from an earlier install are replaced, and rightly do not come back.
    if theirs.to_string().contains("hook-prompt") {
        return;
    }
    assert!(keeps(&both, &theirs), "{after}");
    assert_eq!(
        remove(after.as_bytes(), &added)
            .unwrap()
            .unwrap()
            .as_bytes(),
        original,
        "{after}"
    );
    // Once the user has touched the file, our entries have to be picked out.
    let removed = remove(format!("{after}\n").as_bytes(), &added)
        .unwrap()
        .unwrap();
    assert!(is_valid(&removed), "{removed}");
    assert_eq!(read(removed.as_bytes()).unwrap(), theirs, "{removed}");
}

/// Whether `whole` is `part`, with more members and with more at the ends of arrays.
fn keeps(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => part
            .iter()
            .all(|(key, value)| whole.get(key).is_some_and(|it| keeps(it, value))),
        (Value::Array(whole), Value::Array(part)) => whole.starts_with(part),
        _ => whole == part,
    }
}
