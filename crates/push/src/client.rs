//! Makes one export request, and interprets the response as the OTLP specification says.

use std::io::Write;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use ureq::http::header;
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Proxy};

use crate::Settings;

const RETRYABLE: [u16; 4] = [429, 502, 503, 504];
const MAX_RESPONSE_BYTES: u64 = 64 << 10;
const MAX_QUOTE_CHARS: usize = 200;

#[derive(Message)]
struct Response {
    #[prost(message, optional, tag = "1")]
    partial_success: Option<Status>,
}

/// Either a partial success, whose number counts the rejected profiles, or a `google.rpc.Status`. The two have the same
/// fields.
#[derive(Message)]
struct Status {
    #[prost(int64, tag = "1")]
    number: i64,
    #[prost(string, tag = "2")]
    text: String,
}

pub(crate) enum Outcome {
    /// The profile was accepted, possibly with a warning from the receiver.
    Accepted(Option<String>),
    PartlyAccepted(String),
    Refused(String),
    /// The request may be retried, after the delay that the receiver asks for if there is one.
    Retry(String, Option<Duration>),
}

pub struct Client {
    pub settings: Settings,
    agent: Agent,
}

fn read_pem(file: &Option<(String, String)>) -> Result<Option<Vec<PemItem<'static>>>> {
    let read = |(variable, path): &(String, String)| {
        let items = || anyhow::Ok(parse_pem(&std::fs::read(path)?).collect::<Result<Vec<_>, _>>()?);
        let items = items().with_context(|| format!("cannot read the file that {variable} names"))?;
        Some(items)
            .filter(|items| !items.is_empty())
            .with_context(|| format!("{variable} does not name a PEM file"))
    };
    file.as_ref().map(read).transpose()
}

fn tls(files: &[Option<(String, String)>; 3]) -> Result<TlsConfig> {
    let certificates = |items: Vec<PemItem<'static>>| -> Vec<Certificate<'static>> {
        items
            .into_iter()
            .filter_map(|item| if let PemItem::Certificate(it) = item { Some(it) } else { None })
            .collect()
    };
    let key = |items: Vec<PemItem<'static>>| -> Option<PrivateKey<'static>> {
        items.into_iter().find_map(|item| if let PemItem::PrivateKey(it) = item { Some(it) } else { None })
    };
    let roots = read_pem(&files[0])?.map_or(RootCerts::PlatformVerifier, |items| certificates(items).into());
    let (chain, key) = (read_pem(&files[1])?.map(certificates), read_pem(&files[2])?.and_then(key));
    anyhow::ensure!(
        chain.is_some() == key.is_some(),
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY go together; set both or neither"
    );
    let own = chain.zip(key).map(|(chain, key)| ClientCert::new_with_certs(&chain, key));
    #[allow(
        deprecated,
        reason = "the other provider takes minutes to build, and adds megabytes to the agent"
    )]
    let ciphers = rustls::crypto::ring::default_provider().into();
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(ciphers)
        .root_certs(roots)
        .client_cert(own)
        .build())
}

fn retry_after(text: &str) -> Option<Duration> {
    let until =
        || Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    text.trim().parse().ok().map(Duration::from_secs).or_else(until)
}

impl Client {
    pub fn new(settings: Settings) -> Result<Self> {
        let proxy = settings.proxy.as_ref().map(|(name, address)| {
            Proxy::new(address).map_err(|_| anyhow::anyhow!("{name} is not the address of a proxy"))
        });
        let config = Agent::config_builder()
            .http_status_as_error(false)
            // A redirect could take the headers to another host.
            .max_redirects(0)
            // A receiver that has closed an idle connection would cost a retry.
            .max_idle_connections(0)
            .proxy(proxy.transpose()?)
            .timeout_global(Some(settings.timeout))
            .user_agent(concat!("jvmprof/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls(&settings.pem_files)?);
        Ok(Self { agent: config.build().into(), settings })
    }

    /// The body of the request for an encoded profile.
    pub fn body(&self, profile: Vec<u8>) -> std::io::Result<Vec<u8>> {
        if !self.settings.is_gzipped {
            return Ok(profile);
        }
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(&profile).and_then(|()| gzip.finish())
    }

    /// Quotes a receiver's message with the secrets removed, because a receiver may echo the request.
    fn redacted(&self, text: &str) -> String {
        let text =
            self.settings.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
        if text.is_empty() { text } else { format!(" ({text:.MAX_QUOTE_CHARS$})") }
    }

    pub(crate) fn send(&self, body: &[u8]) -> Outcome {
        let mut request = self.agent.post(&self.settings.url).content_type("application/x-protobuf");
        if self.settings.is_gzipped {
            request = request.header(header::CONTENT_ENCODING, "gzip");
        }
        request.headers_mut().into_iter().for_each(|headers| headers.extend(self.settings.headers.clone()));
        let mut response = match request.send(body) {
            Ok(response) => response,
            Err(error) => {
                return Outcome::Retry(format!("no answer{}", self.redacted(&error.to_string())), None);
            }
        };
        let (status, answer) =
            (response.status(), response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_vec());
        let answer = answer.unwrap_or_default();
        if status.is_success() {
            let Status { number, text } =
                Response::decode(&*answer).unwrap_or_default().partial_success.unwrap_or_default();
            return match number {
                1.. => Outcome::PartlyAccepted(format!(
                    "the receiver rejected part of a profile{}",
                    self.redacted(&text)
                )),
                _ => Outcome::Accepted(
                    (!text.is_empty()).then(|| format!("the receiver warns{}", self.redacted(&text))),
                ),
            };
        }
        // Some receivers, such as Pyroscope, give the reason as plain text.
        let reason = Status::decode(&*answer).ok().map(|status| status.text).filter(|text| !text.is_empty());
        let reason = reason.unwrap_or_else(|| String::from_utf8_lossy(&answer).trim().into());
        let cause = format!("{status}{}", self.redacted(&reason));
        let wait =
            response.headers().get(header::RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?));
        if RETRYABLE.contains(&status.as_u16()) {
            Outcome::Retry(cause, wait)
        } else {
            Outcome::Refused(cause)
        }
    }
}
