//! The HTTP client.

use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Url, redirect};

use crate::prometheus::{Error, Series, Values, parse_reply};

/// Well under the interval of any agent that asks once a minute.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Holds an instant query of some 100,000 series.
const MAX_MIB: usize = 32;
/// Read-only proxies often allow only GET, and common ones take request lines of 4 KiB.
const MAX_GET_BYTES: usize = 4000;

/// Clones share their connections. It has no `Debug`, since its URL may hold a password.
#[derive(Clone)]
pub struct Prometheus {
    client: Client,
    url: Url,
    token_file: Option<PathBuf>,
    timeout: Duration,
}

impl Prometheus {
    /// Makes no request. `url` may have a path prefix, parameters, and a user and password.
    ///
    /// The token is read for each query, so that it can be rotated.
    pub fn new(url: &str, token_file: Option<PathBuf>) -> Result<Self, Error> {
        let url = Url::parse(url.trim()).map_err(|error| Error::Url(error.to_string()))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Error::Url("it must start with http:// or https://".into()));
        }
        if let Some(path) = &token_file {
            token(path, std::fs::read(path))?;
        }
        #[expect(deprecated, reason = "ring is the provider that every other connection uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("spotwright/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none());
        if url.scheme() == "http" {
            // Plain HTTP needs no roots, and so works on a machine that has none.
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| unreachable(&url, &error))?;
        Ok(Self { client, url, token_file, timeout: TIMEOUT })
    }

    /// The same server, with another limit on a whole query than 10 seconds.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// The scheme, host and port: safe to log.
    pub fn address(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// An instant query, at the server's own time.
    pub async fn query(&self, query: &str) -> Result<Vec<Series>, Error> {
        self.ask("query", &[("query", query)]).await
    }

    /// The finite values of an instant query, by the values of `labels`. A label that a series lacks is empty.
    pub(crate) async fn values_by(&self, labels: &[&str], query: &str) -> Result<Values, Error> {
        let values = self.query(query).await?.into_iter().filter_map(|series| {
            let key = labels.iter().map(|name| series.label(name).unwrap_or_default().to_owned());
            Some((key.collect(), series.value()?))
        });
        Ok(values.collect())
    }

    /// A range query, both ends included. Prometheus refuses one of more than 11,000 steps.
    pub async fn query_range(
        &self,
        query: &str,
        start: DateTime<Utc>,
        end: DateTime<Utc>,
        step: Duration,
    ) -> Result<Vec<Series>, Error> {
        let (start, end, step) = (stamp(start), stamp(end), step.as_secs_f64().to_string());
        let parameters = [("query", query), ("start", &start), ("end", &end), ("step", &step)];
        self.ask("query_range", &parameters).await
    }

    async fn ask(&self, method: &str, parameters: &[(&str, &str)]) -> Result<Vec<Series>, Error> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/api/v1/{method}", self.url.path().trim_end_matches('/')));
        url.query_pairs_mut().extend_pairs(parameters);
        let mut request = if url.as_str().len() <= MAX_GET_BYTES {
            self.client.get(url)
        } else {
            let form = url.query().unwrap_or_default().to_owned();
            url.set_query(self.url.query());
            self.client
                .post(url)
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(form)
        };
        if let Some(path) = &self.token_file {
            request = request.bearer_auth(token(path, tokio::fs::read(path).await)?);
        }
        let failure = |error: reqwest::Error| match error.is_timeout() {
            true => Error::TimedOut(self.timeout),
            false => unreachable(&self.url, &error.without_url()),
        };
        let mut response = request.timeout(self.timeout).send().await.map_err(failure)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failure)? {
            if body.len() + chunk.len() > MAX_MIB << 20 {
                return Err(Error::TooLarge(MAX_MIB));
            }
            body.extend_from_slice(&chunk);
        }
        match (parse_reply(&spotwright_files::text::decode(&body)), response.status()) {
            (reply, status) if status.is_success() => reply,
            (Err(refusal @ Error::Refused(_)), _) => Err(refusal),
            (_, status) => Err(Error::Status(status.as_u16())),
        }
    }
}

fn stamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

fn token(path: &Path, read: std::io::Result<Vec<u8>>) -> Result<String, Error> {
    let refuse = |cause: String| Error::Token { path: path.display().to_string(), cause };
    let bytes = read.map_err(|error| refuse(error.to_string()))?;
    let text = spotwright_files::text::decode(&bytes);
    let token = text.trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(refuse("a token is one word of printable ASCII".into()));
    }
    Ok(token.into())
}

fn unreachable(url: &Url, error: &(dyn std::error::Error + 'static)) -> Error {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    Error::Unreachable { address: url.origin().ascii_serialization(), cause: root.to_string() }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;
    use tokio::task::JoinHandle;

    use super::*;

    const ONE: &str = r#"{"status":"success","data":{"resultType":"scalar","result":[1,"1"]}}"#;

    /// A server that gives one reply, and the head of the request that it got.
    async fn answering(status: u16, body: String) -> (String, JoinHandle<String>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let request = tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") {
                head.push(stream.read_u8().await.unwrap());
            }
            let reply =
                format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len());
            let _ = stream.write_all(reply.as_bytes()).await;
            String::from_utf8(head).unwrap()
        });
        (address, request)
    }

    fn client(url: &str) -> Prometheus {
        Prometheus::new(url, None).unwrap().with_timeout(Duration::from_secs(60))
    }

    #[tokio::test]
    async fn keeps_a_path_prefix_and_presents_the_current_token() {
        let (address, request) = answering(200, ONE.into()).await;
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "old").unwrap();
        let url = format!("http://{address}/prometheus/");
        let prometheus = Prometheus::new(&url, Some(file.path().into())).unwrap();
        std::fs::write(&file, "\u{feff}new\r\n").unwrap();
        assert_eq!(prometheus.query("a&b").await.unwrap()[0].value(), Some(1.0));
        let request = request.await.unwrap();
        assert!(request.starts_with("GET /prometheus/api/v1/query?query=a%26b "), "{request}");
        assert!(request.contains("authorization: Bearer new\r\n"), "{request}");
    }

    #[tokio::test]
    async fn advises_on_a_status_and_refuses_a_huge_reply() {
        let (address, _) = answering(401, "no".into()).await;
        let error = client(&format!("http://{address}")).query("up").await.unwrap_err();
        assert_eq!(error.to_string(), "Prometheus answered HTTP 401; check the bearer token");
        let (address, _) = answering(200, " ".repeat((MAX_MIB << 20) + 1)).await;
        let reply = client(&format!("http://{address}")).query("up").await;
        assert_eq!(reply, Err(Error::TooLarge(MAX_MIB)));
    }

    #[tokio::test]
    async fn gives_up_on_a_silent_server_and_never_shows_a_password() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let prometheus = client(&format!("http://me:secret@{}", listener.local_addr().unwrap()));
        let brief = Duration::from_millis(50);
        assert_eq!(prometheus.with_timeout(brief).query("up").await, Err(Error::TimedOut(brief)));
        drop(listener);
        let error = prometheus.query("up").await.unwrap_err().to_string();
        assert!(error.contains("cannot be reached") && !error.contains("secret"), "{error}");
    }

    #[test]
    fn refuses_what_is_no_http_url() {
        for url in ["prometheus:9090", "", "ftp://prometheus"] {
            assert!(matches!(Prometheus::new(url, None), Err(Error::Url(_))), "{url}");
        }
    }
}
