//! The client's side of Firebird's Secure Remote Password exchange, for the plugins `Srp` and `Srp256`.

use aws_lc_rs::digest::{self, Algorithm, SHA1_FOR_LEGACY_USE_ONLY as SHA1};
use num_bigint::BigUint;

use super::split_length_prefixed;

const PRIME: &[u8] =
    b"E67D2E994B2F900C3F41F08F5BB2627ED0D49EE1FE767A52EFCD565CD6E768812C3E1E9CE8F0A8BEA6CB13CD29DDEBF7\
    A96D4A93B55D488DF099A15C89DCB0640738EB2CBDD9A8F7BAB561AB1B0DC1C6CDABF303264A08D1BCA932D1F1EE428B619D970F342ABA9A\
    65793B8B2F041AE5364350C16F735F56ECBCA87BD57B29E7";
const PRIME_BYTES: usize = 128;

/// The plugins that we speak, best first.
pub const PLUGINS: &str = "Srp256,Srp,Srp384,Srp512";

/// One exchange's key pair.
pub struct Srp {
    prime: BigUint,
    private: BigUint,
    public: BigUint,
}

/// What proves the password to the server, and the key that both sides then share.
pub struct Proof {
    pub hex: String,
    pub session_key: Vec<u8>,
}

impl Srp {
    pub fn new() -> Option<Self> {
        let mut random = [0; 32];
        aws_lc_rs::rand::fill(&mut random).ok()?;
        let prime = BigUint::parse_bytes(PRIME, 16)?;
        let private = BigUint::from_bytes_be(&random);
        let public = BigUint::from(2u8).modpow(&private, &prime);
        Some(Self { prime, private, public })
    }

    pub fn public_hex(&self) -> String {
        hex::encode_upper(self.public.to_bytes_be())
    }

    /// Answers a challenge, which is the salt and the server's key, each after its length. `None` if it is malformed.
    pub fn prove(&self, plugin: &str, user: &str, password: &str, challenge: &[u8]) -> Option<Proof> {
        let (salt, rest) = split_length_prefixed(challenge)?;
        let server = BigUint::parse_bytes(split_length_prefixed(rest)?.0, 16)?;
        let prime = &self.prime;
        let generator = BigUint::from(2u8);
        if &server % prime == BigUint::ZERO {
            return None;
        }
        let ours = self.public.to_bytes_be();
        let theirs = server.to_bytes_be();
        let multiplier = number(&[&prime.to_bytes_be(), &[0; PRIME_BYTES - 1], &[2]]);
        let scramble = number(&[&ours, &theirs]);
        let secret = number(&[salt, &hash(&SHA1, &[user.as_bytes(), b":", password.as_bytes()])]);
        let base = (server + prime - multiplier * generator.modpow(&secret, prime) % prime) % prime;
        let shared = base.modpow(&((&self.private + scramble * secret) % prime), prime);
        let session_key = hash(&SHA1, &[&shared.to_bytes_be()]);

        // RFC 2945 has an exclusive or here; Firebird has a power.
        let group = number(&[&prime.to_bytes_be()]).modpow(&number(&[&[2]]), prime).to_bytes_be();
        let name = number(&[user.as_bytes()]).to_bytes_be();
        let proof = hash(algorithm(plugin)?, &[&group, &name, salt, &ours, &theirs, &session_key]);
        Some(Proof { hex: hex::encode_upper(proof), session_key })
    }
}

/// The hash of a plugin's proof, if we speak that plugin.
pub fn algorithm(plugin: &str) -> Option<&'static Algorithm> {
    match plugin {
        "Srp" => Some(&SHA1),
        "Srp256" => Some(&digest::SHA256),
        "Srp384" => Some(&digest::SHA384),
        "Srp512" => Some(&digest::SHA512),
        _ => None,
    }
}

fn hash(algorithm: &'static Algorithm, parts: &[&[u8]]) -> Vec<u8> {
    let mut context = digest::Context::new(algorithm);
    parts.iter().for_each(|part| context.update(part));
    context.finish().as_ref().to_vec()
}

fn number(parts: &[&[u8]]) -> BigUint {
    BigUint::from_bytes_be(&hash(&SHA1, parts))
}
