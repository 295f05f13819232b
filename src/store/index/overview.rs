//! Queries over everyone's mail, for the page.

use anyhow::Result;

use super::{Index, sql_limit};
use crate::event::{Id, Message, Name};

impl Index {
    /// The newest messages that somebody waits on, with who owes the answer.
    #[expect(dead_code)]
    pub fn unanswered(&self, limit: usize) -> Result<Vec<(Message, Name)>> {
        let sql = "SELECT id, name FROM deliveries INDEXED BY deliveries_open WHERE open ORDER BY clock DESC LIMIT ?";
        let rows: Vec<(Id, Name)> = self.rows(sql, [sql_limit(limit)], |row| row.try_into())?;
        rows.into_iter().map(|(id, name)| Ok((self.expect(&id)?, name))).collect()
    }
}
