//! What stands between a request and a page: the session's cookie, the checks against forged requests, and the
//! headers that confine what a browser does with the answer.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{ConnectInfo, NestedPath, Request};
use axum::http::header::{COOKIE, HOST, LOCATION, ORIGIN, SET_COOKIE, USER_AGENT};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use jiff::SignedDuration;
use sqlgate_admin::{AdminError, LONGEST_SESSION, Result, Visitor};
use sqlgate_gateway::settings::Secret;

use super::form::Form;
use super::visit::{Answer, Guest, Outcome, Visit, redirect};
use super::{Page, frame, show};
use crate::http::Hosts;
use crate::{App, Config};

const GUEST_BODY_BYTES: usize = 16 << 10;
const MEMBER_BODY_BYTES: usize = 32 << 20;
const MAX_FIELDS: usize = 20_000;

/// The end of a cookie's name, and how long a browser keeps it.
#[derive(Clone, Copy)]
struct Cookie(&'static str, SignedDuration);

const SESSION: Cookie = Cookie("", LONGEST_SESSION);
/// Tells a browser that has signed in before from a stranger's. It opens nothing.
const MARK: Cookie = Cookie("-browser", SignedDuration::from_hours(365 * 24));

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'self'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub(super) struct Console {
    app: App,
    hosts: Arc<Hosts>,
    /// Cookies ignore ports, so each store has its own, and two servers on one machine do not sign each other out.
    cookie_name: String,
    https: bool,
}

impl Console {
    pub fn new(app: &App, hosts: &Arc<Hosts>) -> Option<Console> {
        let [a, b, c, ..] = app.gateway().store()?.derive_key("cookie name");
        let https = app.config().base_url().starts_with("https:") || app.config().serving.behind_tls_proxy;
        // The prefix keeps a sibling domain from setting it.
        let cookie_name = format!("{}sqlgate-{a:02x}{b:02x}{c:02x}", if https { "__Host-" } else { "" });
        Some(Console { app: app.clone(), hosts: Arc::clone(hosts), cookie_name, https })
    }

    pub async fn answer(&self, page: Page, names: Vec<String>, request: Request) -> Response {
        let (request, body) = request.into_parts();
        let (base, cookie) = (self.base_path(&request), self.cookie(&request, SESSION));
        let mut guest = self.guest(&request, &base, cookie.clone(), names);
        let mut response = match page {
            Page::Open(page) => {
                let received = self.receive(&mut guest, &request, body, GUEST_BODY_BYTES).await;
                let outcome = async { received.map(|()| page(&mut guest))?.await }.await;
                self.respond(outcome, &base, &guest, None).await
            }
            Page::Members(page) => match guest.sign_in.resume(&guest.cookie, !is_background(&request)).await {
                Ok(Some(account)) => {
                    let mut visit = Visit { guest, admin: account.admin.clone(), account };
                    let received = self.receive(&mut visit, &request, body, MEMBER_BODY_BYTES).await;
                    let outcome = async { received.map(|()| page(&mut visit))?.await }.await;
                    return confined(self.respond(outcome, &base, &visit, Some(&visit)).await);
                }
                Ok(None) if is_background(&request) => StatusCode::UNAUTHORIZED.into_response(),
                Ok(None) => self.respond(redirect(sign_in_address(&guest)), &base, &guest, None).await,
                Err(error) => self.respond(Err(error), &base, &guest, None).await,
            },
        };
        // A stranger's forms need a cookie to tie their token to. A request that another site posts comes without
        // the cookie, and must not replace it.
        if cookie.is_none() && !guest.posted && !response.headers().contains_key(SET_COOKIE) {
            self.set_cookie(&mut response, SESSION, &guest.cookie);
        }
        confined(response)
    }

    fn guest(&self, request: &Parts, base: &str, cookie: Option<Secret>, names: Vec<String>) -> Guest {
        let mark = self.cookie(request, MARK).unwrap_or_else(|| Secret::generate(""));
        let visitor =
            Visitor { address: self.address(request), browser: header(request, USER_AGENT.as_str()).into(), mark };
        let (config, host, query) =
            (self.app.config(), header(request, HOST.as_str()), request.uri.query().unwrap_or_default());
        let posted = request.method == Method::POST;
        Guest {
            sign_in: self.app.administration().sign_in_service(visitor),
            form: Form::of_query(query, posted),
            cookie: cookie.unwrap_or_else(|| Secret::generate("")),
            base_url: match config.public_url {
                None if !host.is_empty() => format!("http{}://{host}{base}", if self.https { "s" } else { "" }),
                _ => config.base_url(),
            },
            path: request.uri.path().trim_start_matches('/').into(),
            query: query.into(),
            names,
            posted,
        }
    }

    /// Reads a posted form, if it came from a page of this console in this browser.
    async fn receive(&self, guest: &mut Guest, request: &Parts, body: Body, limit: usize) -> Result<()> {
        if !guest.posted {
            return Ok(());
        }
        let read = tokio::time::timeout(self.app.config().client_timeout, axum::body::to_bytes(body, limit)).await;
        let bytes =
            read.ok().and_then(Result::ok).filter(|bytes| bytes.split(|byte| *byte == b'&').count() <= MAX_FIELDS);
        let too_large = || {
            AdminError::invalid("form", format!("is larger than {} bytes, or did not all arrive", show::number(limit)))
        };
        guest.form.read(&bytes.ok_or_else(too_large)?);
        let origin = header(request, ORIGIN.as_str());
        let has_token = Secret::new(guest.form.raw("csrf")).hash() == Secret::new(guest.csrf_token()).hash();
        if has_token && (origin.is_empty() || self.hosts.is_own_origin(origin, request)) {
            return Ok(());
        }
        Err(AdminError::Forbidden(
            "this form is out of date or came from another site, so nothing was done. Go back, reload the page and \
             try again. The console needs cookies."
                .into(),
        ))
    }

    async fn respond(&self, outcome: Outcome, base: &str, guest: &Guest, visit: Option<&Visit>) -> Response {
        let go = |address: String| (StatusCode::SEE_OTHER, [(LOCATION, format!("{base}/{address}"))]).into_response();
        let (error, (title, content)) = match outcome {
            Ok(Answer::Page(title, content)) => (guest.form.error.clone(), (title, content)),
            Ok(Answer::Part(content)) => return axum::response::Html(content.to_string()).into_response(),
            Ok(Answer::Redirect(address)) => return go(address),
            Ok(Answer::Session(secret, address)) => {
                let mut response = go(address);
                self.set_cookie(&mut response, SESSION, &secret);
                self.set_cookie(&mut response, MARK, &guest.sign_in.visitor().mark);
                return response;
            }
            Ok(Answer::Raw(response)) => return response,
            Err(error) => (Some(error.clone()), frame::failure(&error)),
        };
        let page = frame::document(base, guest, visit, &title, content).await;
        (error.as_ref().map_or(StatusCode::OK, status), axum::response::Html(page.to_string())).into_response()
    }

    /// The console's path as the browser knows it, with no `/` at the end.
    fn base_path(&self, request: &Parts) -> String {
        let public = self.app.config().public_url.as_ref().map(url::Url::path);
        let nested = request.extensions.get::<NestedPath>().map(NestedPath::as_str);
        public.or(nested).unwrap_or_default().trim_end_matches('/').into()
    }

    /// Behind a proxy, the address that the proxy saw. A client can only put others before it.
    fn address(&self, request: &Parts) -> Option<IpAddr> {
        let forwarded = request.headers.get_all("x-forwarded-for").iter().next_back();
        let forwarded = forwarded.and_then(|list| list.to_str().ok()?.rsplit(',').next()?.trim().parse().ok());
        let peer = request.extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip());
        let Config { serving, public_url, .. } = self.app.config();
        // A server with its own TLS has a public URL too, and there the header is the client's.
        let proxied = serving.behind_tls_proxy || public_url.is_some() && serving.tls.is_none();
        forwarded.filter(|_| proxied).or(peer)
    }

    fn cookie(&self, request: &Parts, Cookie(suffix, _): Cookie) -> Option<Secret> {
        let lists = request.headers.get_all(COOKIE).iter().map(|list| String::from_utf8_lossy(list.as_bytes()));
        lists.into_iter().find_map(|list| {
            let mut cookies = list.split(';').filter_map(|cookie| cookie.trim().split_once('='));
            cookies
                .find(|(name, _)| name.strip_prefix(&self.cookie_name) == Some(suffix))
                .map(|(_, value)| Secret::new(value))
        })
    }

    /// `Lax`, so that the link to an approval opens signed in from a chat or a mail.
    fn set_cookie(&self, response: &mut Response, Cookie(suffix, life): Cookie, secret: &Secret) {
        let (name, seconds, secure) = (&self.cookie_name, life.as_secs(), if self.https { "; Secure" } else { "" });
        let cookie =
            format!("{name}{suffix}={}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", secret.expose());
        response.headers_mut().extend(HeaderValue::try_from(cookie).ok().map(|cookie| (SET_COOKIE, cookie)));
    }
}

fn header<'r>(request: &'r Parts, name: &str) -> &'r str {
    request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Whether the script asked of its own accord.
fn is_background(request: &Parts) -> bool {
    request.headers.contains_key("x-background")
}

fn sign_in_address(guest: &Guest) -> String {
    match guest.here(&[]).as_str() {
        "" => "sign-in".into(),
        here => format!("sign-in?next={}", show::encoded(here)),
    }
}

fn confined(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// A 401 would have to offer a way of HTTP authentication.
fn status(error: &AdminError) -> StatusCode {
    if let AdminError::Unauthenticated(_) = error { StatusCode::FORBIDDEN } else { crate::api::status_of(error) }
}
