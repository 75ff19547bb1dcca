//! The bearer token that a server asks for and a client presents.

use std::env;
use std::path::Path;

use spotwright_k8s::manifests::Text;
use subtle::ConstantTimeEq;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};

use crate::failure::Failure;

const VARIABLE: &str = "SPOTWRIGHT_TOKEN";

/// A secret. It has no `Debug` or `Display`, so that it cannot reach a log.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    /// From `file`, or else from the environment. Never from a flag, which `ps` would show.
    pub fn find(file: Option<&Path>) -> Result<Option<Self>, Failure> {
        let (place, text) = match (file, env::var_os(VARIABLE)) {
            (Some(file), _) => Text::read(file).map(|Text { name, text }| (name, text))?,
            (None, Some(value)) => (VARIABLE.into(), value.to_string_lossy().into_owned()),
            (None, None) => return Ok(None),
        };
        let secret = text.trim();
        // An empty token is most often a secret that failed to mount, and must not mean "no token".
        if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Failure::input(format!(
                "{place}: a token is one word of printable ASCII; make one with `openssl rand -hex 32`"
            )));
        }
        Ok(Some(Self(secret.into())))
    }

    pub fn present(&self, metadata: &mut MetadataMap) -> Result<(), Failure> {
        let mut value: AsciiMetadataValue =
            format!("Bearer {}", self.0).parse().map_err(Failure::input)?;
        value.set_sensitive(true);
        metadata.insert("authorization", value);
        Ok(())
    }

    /// Checks an `authorization` header, in the same time however much of the token it has right.
    pub fn is_in(&self, header: Option<&str>) -> bool {
        header.and_then(|header| header.split_once(' ')).is_some_and(|(scheme, secret)| {
            scheme.eq_ignore_ascii_case("bearer")
                && secret.trim().as_bytes().ct_eq(self.0.as_bytes()).into()
        })
    }
}
