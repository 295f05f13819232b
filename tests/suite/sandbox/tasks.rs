//! Giving tasks, and reading the board.

use serde_json::Value;

use super::Place;

impl Place {
    /// The id that `msg assign ARGUMENTS` gives.
    #[track_caller]
    pub fn assign(&self, arguments: &str) -> String {
        self.json(&format!("assign {arguments}"))["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// The board's row for the task whose id starts so.
    #[track_caller]
    pub fn task(&self, id: &str) -> Value {
        let board = self.json("board");
        let row = board
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["id"].as_str().unwrap().starts_with(id));
        row.unwrap_or_else(|| panic!("no {id} in {board}")).clone()
    }

    /// A task's state and holder: `working bob`, or `ready -`.
    #[track_caller]
    pub fn standing(&self, id: &str) -> String {
        let task = self.task(id);
        format!(
            "{} {}",
            task["state"].as_str().unwrap(),
            task["holder"].as_str().unwrap_or("-")
        )
    }

    /// The id of the first message that waits for a name.
    #[track_caller]
    pub fn pending_id(&self, name: &str) -> String {
        self.json(&format!("inbox --peek --as {name}"))[0]["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}
