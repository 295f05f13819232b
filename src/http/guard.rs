//! Decides who may make a request, and what a browser may do with the response.
//!
//! Every request must name this machine as its host, and must not come from another site's page.
//! A request to the API must also have the token. Every response, a refusal included, gets headers
//! that keep the page from loading anything from elsewhere, and other sites from embedding it.

use std::borrow::Cow;

use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, HOST, HeaderName, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::app::AppState;
use super::response::ApiError;
use crate::model::Id;

const CONTENT_SECURITY_POLICY: &str = "\
    default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types markdown";

const SECURITY_HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", CONTENT_SECURITY_POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

const LOOPBACK_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// The middleware around every route.
pub async fn guard(app: AppState, request: Request, next: Next) -> Response {
    let mut response = match check_request(&request, &app.token) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };

    let is_unauthorized = response.status() == StatusCode::UNAUTHORIZED;
    let headers = response.headers_mut();
    for (name, value) in SECURITY_HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    if is_unauthorized {
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

fn check_request(request: &Request, token: &str) -> Result<(), ApiError> {
    // Another site can point its own name at this machine, but it cannot make a browser send
    // "localhost" as the host.
    let host = header(request, HOST).unwrap_or_default();
    if !is_loopback(host) {
        return Err(forbidden("the Host header does not name this machine"));
    }

    if let Some(origin) = header(request, ORIGIN)
        && !is_origin_of(origin, host)
    {
        return Err(forbidden("the request comes from another site's page"));
    }

    // The page's files need no token. They hold no mail, and a browser adds no header of ours when
    // it fetches them.
    let is_api = request.uri().path().starts_with("/api/");
    if is_api && !has_token(request, token) {
        return Err(ApiError::new(
            StatusCode::UNAUTHORIZED,
            "unauthorized",
            "the token is missing or wrong",
            "send `Authorization: Bearer TOKEN`, with the token that `msg serve` printed when it \
             started",
        ));
    }
    Ok(())
}

fn forbidden(reason: &str) -> ApiError {
    ApiError::new(
        StatusCode::FORBIDDEN,
        "forbidden",
        reason,
        "use the address that `msg serve` printed",
    )
}

/// A header that is not ASCII reads as empty and not as absent, so that it fails its check.
fn header(request: &Request, name: HeaderName) -> Option<&str> {
    let value = request.headers().get(name)?;
    Some(value.to_str().unwrap_or_default())
}

/// Any port is accepted, because a tunnel may forward another port to ours.
fn is_loopback(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => host,
    };
    LOOPBACK_NAMES
        .iter()
        .any(|loopback| loopback.eq_ignore_ascii_case(name))
}

/// HTTPS is accepted for a proxy that forwards our port. Such a proxy rewrites its own name in the
/// origin to our host, and leaves the name of any other site as it is.
fn is_origin_of(origin: &str, host: &str) -> bool {
    origin.strip_prefix("http://") == Some(host) || origin.strip_prefix("https://") == Some(host)
}

fn has_token(request: &Request, token: &str) -> bool {
    let given = match bearer_token(request) {
        Some(bearer) => Some(Cow::Borrowed(bearer)),
        None => stream_token(request),
    };
    // Hashes are compared, so that the time taken tells nothing about the token.
    given.is_some_and(|given| Id::of(given.as_bytes()) == Id::of(token.as_bytes()))
}

fn bearer_token(request: &Request) -> Option<&str> {
    let (scheme, token) = header(request, AUTHORIZATION)?.split_once(' ')?;
    if !scheme.eq_ignore_ascii_case("bearer") {
        return None;
    }
    Some(token.trim())
}

/// A browser cannot set a header on a live stream, so that route alone takes the token in its
/// query string.
fn stream_token(request: &Request) -> Option<Cow<'_, str>> {
    if request.uri().path() != "/api/events" {
        return None;
    }
    let mut pairs = form_urlencoded::parse(request.uri().query()?.as_bytes());
    let (_, token) = pairs.find(|(key, _)| key == "token")?;
    Some(token)
}
