//! Lets in only the user's own browser: the server has no other authority than their credentials.

use std::{net::IpAddr, sync::Arc};

use anyhow::Result;
use axum::extract::{Query, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use cookie::{Cookie, SameSite};
use http::{HeaderValue, StatusCode, header, uri::Authority};
use parking_lot::Mutex;
use serde::Deserialize;
use subtle::ConstantTimeEq;

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub(super) struct Guard {
    secret: String,
    single_use: Mutex<Option<String>>,
    /// Cookies know no ports, so two servers need two names.
    cookie_name: String,
}

#[derive(Deserialize)]
struct Params {
    token: String,
}

impl Guard {
    pub(super) fn new(port: u16) -> Result<Self> {
        Ok(Self {
            secret: random()?,
            single_use: Mutex::default(),
            cookie_name: format!("jobferry-{port}"),
        })
    }

    pub(super) fn secret(&self) -> &str {
        &self.secret
    }

    pub(super) fn single_use_token(&self) -> Result<String> {
        Ok(self.single_use.lock().insert(random()?).clone())
    }

    /// Gives the cookie to set, if the request has come with a token.
    fn admit(&self, request: &Request) -> Result<Option<HeaderValue>, (StatusCode, &'static str)> {
        let header = |name| request.headers().get(name).map(|it| it.to_str().unwrap_or_default());
        // Another site's name can be made to resolve to loopback.
        let host = header(header::HOST).filter(|host| is_loopback(host)).ok_or((
            StatusCode::FORBIDDEN,
            "This page is served only as localhost or by a loopback address.",
        ))?;
        let is_own = header(header::ORIGIN).map_or(request.method().is_safe(), |origin| {
            origin.strip_prefix("http://") == Some(host)
        });
        if !is_own {
            return Err((
                StatusCode::FORBIDDEN,
                "This request does not come from jobferry's own page.",
            ));
        }

        if let Ok(Query(Params { token })) = Query::try_from_uri(request.uri())
            && (is_same(&token, &self.secret)
                || self.single_use.lock().take_if(|it| is_same(&token, it)).is_some())
        {
            let cookie = Cookie::build((&self.cookie_name, &self.secret));
            let cookie = cookie.path("/").http_only(true).same_site(SameSite::Strict);
            return Ok(cookie.to_string().try_into().ok());
        }
        // Another server on this host may have set a cookie that is not ASCII.
        let cookies =
            request.headers().get(header::COOKIE).map(|it| String::from_utf8_lossy(it.as_bytes()));
        Cookie::split_parse(cookies.unwrap_or_default())
            .flatten()
            .any(|it| it.name() == self.cookie_name && is_same(it.value(), &self.secret))
            .then_some(None)
            .ok_or((
                StatusCode::UNAUTHORIZED,
                "Open the URL that `jobferry ui` has printed. Each run prints a new one.",
            ))
    }
}

pub(super) async fn check(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match guard.admit(&request) {
        Ok(cookie) => {
            let mut response = next.run(request).await;
            response.headers_mut().extend(cookie.map(|it| (header::SET_COOKIE, it)));
            response
        }
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// With any port, since a tunnel may have another.
fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

fn is_same(given: &str, secret: &str) -> bool {
    given.as_bytes().ct_eq(secret.as_bytes()).into()
}

fn random() -> Result<String> {
    Ok(format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_browsers_token_works_once_and_the_printed_one_always() {
        let guard = Guard::new(80).unwrap();
        let lets_in = |token: &str| {
            let request = Request::get(format!("/?token={token}")).header("host", "localhost");
            guard.admit(&request.body(().into()).unwrap()).is_ok()
        };
        let (once, always) = (guard.single_use_token().unwrap(), guard.secret());
        assert_eq!(
            ["", &once, &once, always, always].map(lets_in),
            [false, true, false, true, true]
        );
    }

    #[test]
    fn only_a_name_that_nobody_else_can_resolve_is_loopback() {
        for host in ["localhost", "localhost:9", "127.0.0.1:9", "127.1.2.3", "[::1]:9"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in
            ["", "example.com", "localhost.example.com", "127.0.0.1.example.com:9", "0.0.0.0"]
        {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
