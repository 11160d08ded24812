//! An identity provider whose tokens say whatever a test wants.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use jsonwebtoken::jwk::{Jwk, ThumbprintHash};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

/// An ES256 key.
#[derive(Clone)]
pub struct Signer {
    key: EncodingKey,
    public: Jwk,
}

impl Signer {
    /// A key that no provider has published.
    pub fn generate() -> Signer {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let key = EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref());
        let mut public = Jwk::from_encoding_key(&key, Algorithm::ES256).unwrap();
        public.common.key_id = public.thumbprint(ThumbprintHash::SHA256).ok();
        Signer { key, public }
    }

    /// A JWT of `claims`.
    pub fn sign(&self, claims: &Value) -> String {
        jsonwebtoken::encode(&self.header(Algorithm::ES256), claims, &self.key).unwrap()
    }

    /// The same, with the public key misused as a shared secret.
    pub fn sign_with_public_half(&self, claims: &Value) -> String {
        let secret = EncodingKey::from_secret(json!(self.public).to_string().as_bytes()).unwrap();
        jsonwebtoken::encode(&self.header(Algorithm::HS256), claims, &secret).unwrap()
    }

    fn header(&self, algorithm: Algorithm) -> Header {
        Header { kid: self.public.common.key_id.clone(), ..Header::new(algorithm) }
    }
}

struct State {
    signer: Signer,
    key_fetches: usize,
    down: bool,
}

/// Serves metadata and keys on loopback. Its token endpoint gives back the `code` as the ID token.
pub struct TestIssuer {
    url: String,
    state: Arc<Mutex<State>>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl TestIssuer {
    /// The `aud` of [`TestIssuer::claims`].
    pub const AUDIENCE: &str = "sqlgate-tests";

    /// Listens on a free port until it is dropped.
    pub async fn start() -> TestIssuer {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State { signer: Signer::generate(), key_fetches: 0, down: false }));
        let [authorize, token, keys] = ["authorize", "token", "keys"].map(|path| format!("{url}/{path}"));
        let metadata =
            json!({ "issuer": url, "authorization_endpoint": authorize, "token_endpoint": token, "jwks_uri": keys });
        let shared = Arc::clone(&state);
        let keys = move || {
            let mut state = shared.lock();
            state.key_fetches += 1;
            let set = Json(json!({ "keys": [{ "kty": "of the future" }, state.signer.public] }));
            std::future::ready(if state.down { Err(StatusCode::BAD_GATEWAY) } else { Ok(set) })
        };
        let token = async |Form(form): Form<HashMap<String, String>>| {
            Json(json!({ "id_token": form["code"], "access_token": "opaque" }))
        };
        let router = Router::new()
            .route("/.well-known/openid-configuration", get(Json(metadata)))
            .route("/keys", get(keys))
            .route("/token", post(token));
        let server = tokio::spawn(axum::serve(listener, router).into_future());
        TestIssuer { url, state, _server: AbortOnDropHandle::new(server) }
    }

    /// What its tokens have as `iss`.
    pub fn url(&self) -> String {
        self.url.clone()
    }

    /// Claims that are valid for an hour, of the subject `id-NAME` with the address `NAME@example.com`.
    pub fn claims(&self, name: &str) -> Value {
        json!({
            "iss": self.url,
            "aud": Self::AUDIENCE,
            "sub": format!("id-{name}"),
            "exp": jsonwebtoken::get_current_timestamp() + 3600,
            "email": format!("{name}@example.com"),
            "email_verified": true,
        })
    }

    /// A token of those claims with `changes` made to them. A null takes one away.
    pub fn token(&self, name: &str, changes: Value) -> String {
        let mut claims = self.claims(name);
        let all = claims.as_object_mut().unwrap();
        all.extend(changes.as_object().unwrap().clone());
        all.retain(|_, value| !value.is_null());
        self.signer().sign(&claims)
    }

    /// The key that it publishes now.
    pub fn signer(&self) -> Signer {
        self.state.lock().signer.clone()
    }

    /// Publishes a new key in place of the old.
    pub fn rotate(&self) {
        self.state.lock().signer = Signer::generate();
    }

    /// Whether a request for its keys fails.
    pub fn set_down(&self, down: bool) {
        self.state.lock().down = down;
    }

    /// How often its keys have been asked for.
    pub fn key_fetches(&self) -> usize {
        self.state.lock().key_fetches
    }
}
