//! Who may ask, and what a browser may do with the answer.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::App;
use super::problem::Problem;
use crate::model::Id;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types markdown";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

pub async fn guard(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let mut response = match admit(&request, &app.token) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    let challenge =
        (response.status() == StatusCode::UNAUTHORIZED).then_some(("www-authenticate", "Bearer"));
    for (name, value) in HEADERS.into_iter().chain(challenge) {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

fn admit(request: &Request, token: &str) -> Result<(), Problem> {
    let header = |name: HeaderName| {
        request
            .headers()
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let forbidden = |why| {
        Problem::new(
            StatusCode::FORBIDDEN,
            "forbidden",
            why,
            "use the address that `msg serve` printed",
        )
    };
    // A site can point its own name at this machine, but cannot make a browser call it localhost.
    let host = header(header::HOST).filter(|host| is_loopback(host));
    let host = host.ok_or_else(|| forbidden("the Host header does not name this machine"))?;
    // A proxy that forwards the port over HTTPS turns its own name into ours, and leaves that of any other site.
    let is_ours = |origin: &str| {
        ["http://", "https://"]
            .iter()
            .any(|scheme| origin.strip_prefix(scheme) == Some(host))
    };
    if !header(header::ORIGIN).is_none_or(is_ours) {
        return Err(forbidden("the request comes from another site's page"));
    }
    // The page's files hold no mail, and a browser fetches them with no header of ours.
    let path = request.uri().path();
    if !path.starts_with("/api/") {
        return Ok(());
    }
    let bearer = header(header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    let bearer = bearer
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token.trim().into());
    // Nor can a browser set a header on a stream.
    let query = request
        .uri()
        .query()
        .filter(|_| path == "/api/events")
        .unwrap_or_default();
    let given = bearer.or_else(|| {
        Some(
            form_urlencoded::parse(query.as_bytes())
                .find(|(key, _)| key == "token")?
                .1,
        )
    });
    // Hashes are compared, so that the time it takes tells nothing.
    match given.is_some_and(|given| Id::of(given.as_bytes()) == Id::of(token.as_bytes())) {
        true => Ok(()),
        false => Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "unauthorized",
            "the token is missing or wrong",
            "send `Authorization: Bearer TOKEN`, with the token that `msg serve` printed when it started",
        )),
    }
}

/// Any port will do, since a tunnel may arrive from another.
fn is_loopback(host: &str) -> bool {
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost", "[::1]"]
        .iter()
        .any(|ours| ours.eq_ignore_ascii_case(name))
}
