//! The handler that splits what was typed into a search box, as `msg search` would.
//!
//! It finds no mail. Its answer has the parameters for `GET /messages`, which does.

use axum::http::StatusCode;
use serde_json::json;

use super::query::Query;
use super::response::{ApiResult, json_response};
use crate::env::now;
use crate::model::{Filter, SearchTerms};

pub async fn terms(mut query: Query) -> ApiResult {
    let text = query.text("q").unwrap_or_default();
    query.reject_unread()?;

    let terms = SearchTerms::parse(&text);
    // The filter is not needed, but its errors are those that `msg search` gives.
    terms.narrow(Filter::default(), now())?;

    let mut filters = json!({});
    for term in &terms.filters {
        filters[term.field.name()] = json!(term.value);
    }
    let answer = json!({ "q": terms.words(), "phrases": terms.phrases, "filters": filters });
    Ok(json_response(StatusCode::OK, &answer))
}
