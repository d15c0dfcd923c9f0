//! The address, and what the standard `OTEL_*` variables say. No error repeats a value: any may be a secret.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use percent_encoding::percent_decode_str;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri, header};

const PATH: &str = "v1development/profiles";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Settings {
    pub(crate) url: Uri,
    /// The variable that names the proxy, and its value.
    pub(crate) proxy: Option<(String, String)>,
    pub(crate) headers: HeaderMap,
    pub(crate) is_gzipped: bool,
    pub(crate) timeout: Duration,
    /// The variable and the path of each PEM file: the trusted authorities, the client certificate and the client key.
    pub(crate) pem_files: [Option<(String, String)>; 3],
    pub resource: BTreeMap<String, String>,
    /// The strings that must be removed from a receiver's messages before those are logged.
    pub(crate) secrets: Vec<String>,
}

struct Environment<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Environment<'_> {
    /// Returns a variable's name and value. An empty variable counts as unset.
    fn get(&self, name: &str) -> Option<(String, String)> {
        Some((name.into(), self.0(name)?.trim().to_owned())).filter(|(_, value)| !value.is_empty())
    }

    /// Looks up an exporter variable. The one for profiles takes precedence over the one for all signals.
    fn of_exporter(&self, suffix: &str) -> Option<(String, String)> {
        ["PROFILES_", ""].iter().find_map(|signal| self.get(&format!("OTEL_EXPORTER_OTLP_{signal}{suffix}")))
    }

    fn endpoint(&self) -> Result<String> {
        let (name, url) = self
            .of_exporter("ENDPOINT")
            .context("push needs an address; give push=URL, or set OTEL_EXPORTER_OTLP_ENDPOINT")?;
        if let Some((name, _)) =
            self.of_exporter("PROTOCOL").filter(|(_, protocol)| protocol.eq_ignore_ascii_case("grpc"))
        {
            bail!("{name} says that the endpoint speaks gRPC; give its HTTP address with push=URL");
        }
        Ok(if name.contains("PROFILES") { url } else { format!("{}/{PATH}", url.trim_end_matches('/')) })
    }

    /// The variable that names the proxy for `url`, and its value. The rules are curl's.
    fn proxy(&self, url: &Uri) -> Option<(String, String)> {
        let get = |name: &str| self.get(&name.to_lowercase()).or_else(|| self.get(&name.to_uppercase()));
        let host = url.host()?.trim_matches(['[', ']']).to_lowercase();
        let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        let covers_host = |entry: &str| {
            let domain = entry.trim().trim_start_matches('*').trim_start_matches('.').to_lowercase();
            entry.trim() == "*" || !domain.is_empty() && format!(".{host}").ends_with(&format!(".{domain}"))
        };
        let is_exempt = is_local || get("no_proxy").is_some_and(|(_, list)| list.split(',').any(covers_host));
        get(&format!("{}_proxy", url.scheme_str()?)).or_else(|| get("all_proxy")).filter(|_| !is_exempt)
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text.trim()).decode_utf8_lossy().into_owned()
}

fn pairs(variable: Option<(String, String)>) -> Result<Vec<(String, String)>> {
    let (name, list) = variable.unwrap_or_default();
    let pair = |item: &str| {
        let (key, value) = item.split_once('=').filter(|(key, _)| !key.trim().is_empty())?;
        Some((decoded(key), decoded(value)))
    };
    let pairs = list.split(',').filter(|item| !item.trim().is_empty()).map(pair);
    pairs.collect::<Option<_>>().with_context(|| format!("{name} is not a list of key=value"))
}

/// Parses an address, and adds `default_path` if it has no path. Any `user:password` is returned separately.
fn parse_url(text: &str, default_path: &str) -> Option<(Uri, Option<String>)> {
    let url: Uri = text.parse().ok()?;
    let scheme = url.scheme_str().filter(|scheme| ["http", "https"].contains(scheme))?;
    let authority = url.authority()?.as_str();
    let (user, host) =
        authority.rsplit_once('@').map_or((None, authority), |(user, host)| (Some(decoded(user)), host));
    let path =
        Some(url.path().trim_start_matches('/')).filter(|path| !path.is_empty()).unwrap_or(default_path);
    let query = url.query().map_or(String::new(), |query| format!("?{query}"));
    let has_good_port = url.port().is_some() || Some(host) == url.host();
    format!("{scheme}://{host}/{path}{query}").parse().ok().filter(|_| has_good_port).map(|url| (url, user))
}

impl Settings {
    /// Without `url`, the environment variables must give the address. They may also override any attribute of
    /// `resource`.
    pub fn new(
        url: Option<&str>,
        mut resource: BTreeMap<String, String>,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self> {
        let environment = Environment(variable);
        // The specification has the endpoint of one signal used as it is.
        let default_path = if url.is_some() { PATH } else { "" };
        let url = url.map_or_else(|| environment.endpoint(), |url| Ok(url.into()))?;
        let (url, user) = parse_url(&url, default_path)
            .context("the address for push is not an http:// or https:// URL")?;
        let login = user.map(|user| base64::prelude::BASE64_STANDARD.encode(user));

        let listed = environment.of_exporter("HEADERS");
        let (name, mut headers) = (listed.clone().unwrap_or_default().0, HeaderMap::new());
        let login = login.map(|login| (header::AUTHORIZATION.to_string(), format!("Basic {login}")));
        let mut secrets: Vec<String> = url.query().map(Into::into).into_iter().collect();
        for (key, value) in login.into_iter().chain(pairs(listed)?) {
            let header = HeaderName::try_from(key).ok().zip(HeaderValue::try_from(&value).ok());
            let (key, text) = header
                .with_context(|| format!("{name} has a character that is not allowed in an HTTP header"))?;
            headers.insert(key, text);
            secrets.extend(value.split_whitespace().map(Into::into));
        }

        let mut attributes = pairs(environment.get("OTEL_RESOURCE_ATTRIBUTES"))?;
        attributes
            .extend(environment.get("OTEL_SERVICE_NAME").map(|(_, name)| ("service.name".into(), name)));
        secrets.extend(attributes.iter().map(|(_, value)| value.clone()).filter(|value| !value.is_empty()));
        resource.extend(attributes);

        let (name, compression) = environment.of_exporter("COMPRESSION").unwrap_or_default();
        let compression = compression.to_lowercase();
        ensure!(["", "gzip", "none"].contains(&&*compression), "{name} must be gzip or none");
        let timeout = environment.of_exporter("TIMEOUT").map(|(name, millis)| {
            let millis =
                millis.parse::<u32>().map_err(|_| anyhow!("{name} must be a number of milliseconds"))?;
            // 0 stands for no limit.
            anyhow::Ok(Duration::from_millis(if millis == 0 { u32::MAX } else { millis }.into()))
        });
        Ok(Self {
            proxy: environment.proxy(&url),
            url,
            headers,
            is_gzipped: compression != "none",
            timeout: timeout.transpose()?.unwrap_or(DEFAULT_TIMEOUT),
            pem_files: ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"]
                .map(|suffix| environment.of_exporter(suffix)),
            resource,
            secrets,
        })
    }

    /// The scheme and the host of the address, which are safe to log.
    pub fn receiver(&self) -> String {
        format!(
            "{}://{}",
            self.url.scheme_str().unwrap_or_default(),
            self.url.authority().map_or("", |host| host.as_str())
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(url: Option<&str>, variables: &[(&str, &str)]) -> Result<Settings> {
        let variable = |name: &str| {
            variables
                .iter()
                .find(|(key, _)| name.ends_with(key) && !name.replace(key, "").contains("PROFILES"))
                .map(|(_, value)| value.to_string())
        };
        Settings::new(url, BTreeMap::from([("service.name".into(), "unknown".into())]), &variable)
    }

    #[test]
    fn an_address_gets_the_path_that_the_specification_gives_it() {
        for (url, variables, expected) in [
            (Some("HTTP://a:1"), &[][..], "http://a:1/v1development/profiles"),
            (Some("https://u:p@a/own?k=v"), &[("ENDPOINT", "http://b")], "https://a/own?k=v"),
            (None, &[("ENDPOINT", "http://[::1]:2/base/")], "http://[::1]:2/base/v1development/profiles"),
            (None, &[("ENDPOINT", "http://b"), ("PROFILES_ENDPOINT", "http://c/own")], "http://c/own"),
            (None, &[("PROFILES_ENDPOINT", "http://c:1")], "http://c:1/"),
        ] {
            assert_eq!(settings(url, variables).unwrap().url.to_string(), expected);
        }
    }

    #[test]
    fn a_proxy_serves_its_own_scheme_and_no_exempt_domain() {
        let [secure, plain, exempt] =
            [("HTTPS_PROXY", "s"), ("HTTP_PROXY", "p"), ("NO_PROXY", "other, cluster.local")];
        for (url, variables, expected) in [
            ("http://a.example", &[secure][..], None),
            ("https://a.example", &[secure, plain], Some("s")),
            ("http://a.example", &[secure, plain, exempt], Some("p")),
            ("http://otel.svc.Cluster.local:4318", &[plain, exempt], None),
            ("http://mycluster.local", &[plain, exempt], Some("p")),
            ("http://[::1]:4318", &[plain], None),
        ] {
            let proxy = settings(Some(url), variables).unwrap().proxy;
            assert_eq!(proxy.as_ref().map(|(_, address)| &**address), expected, "{url}");
        }
    }

    #[test]
    fn lists_may_have_blanks_and_escapes() {
        let variables = [
            ("HEADERS", " A = b%20c ,, d=e=f,"),
            ("ATTRIBUTES", "service.name=x, z=1%2C2"),
            ("SERVICE_NAME", "shop"),
        ];
        let settings = settings(Some("http://u:p@a"), &variables).unwrap();
        assert_eq!(
            ["a", "d", "authorization"].map(|key| settings.headers[key].to_str().unwrap()),
            ["b c", "e=f", "Basic dTpw"]
        );
        assert_eq!(Vec::from_iter(settings.resource.values()), ["shop", "1,2"]);
    }

    #[test]
    fn an_error_names_the_variable_and_not_its_value() {
        for (url, variable, expected) in [
            (None, ("HEADERS", "a=secret"), "needs an address"),
            (Some("http://a:secret"), ("", ""), "not an http"),
            (Some("http://a"), ("HEADERS", "secret"), "OTEL_EXPORTER_OTLP_HEADERS"),
            (Some("http://a"), ("HEADERS", "a=secret%0Ab: c"), "OTEL_EXPORTER_OTLP_HEADERS"),
            (Some("http://a"), ("COMPRESSION", "secret"), "gzip or none"),
            (Some("http://a"), ("TIMEOUT", "secret"), "milliseconds"),
        ] {
            let error = format!("{:#}", settings(url, &[variable]).err().unwrap());
            assert!(error.contains(expected) && !error.contains("secret"), "{error}");
        }
    }
}
