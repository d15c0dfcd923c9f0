//! A receiver of OTLP on loopback, which answers as it is told to.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Result;
use opentelemetry_proto::tonic::profiles::v1development::{Profile, ProfilesData};
use prost::Message;

#[derive(Clone)]
pub enum Answer {
    /// The status, further header lines, and the body.
    Http(u16, String, Vec<u8>),
    HangUp,
    Stall,
}

pub const OK: Answer = Answer::Http(200, String::new(), Vec::new());

#[derive(Clone)]
pub struct Request {
    pub time: Instant,
    pub line: String,
    pub headers: HashMap<String, String>,
    /// Unzipped.
    pub body: Vec<u8>,
}

impl Request {
    fn read(stream: &TcpStream) -> Result<Self> {
        let mut reader = BufReader::new(stream);
        let head: Vec<_> =
            (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let headers = head.iter().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> =
            headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let (mut sent, mut body) =
            (reader.take(headers.get("content-length").map_or(Ok(0), |len| len.parse())?), Vec::new());
        match headers.contains_key("content-encoding") {
            true => flate2::read::GzDecoder::new(sent).read_to_end(&mut body),
            false => sent.read_to_end(&mut body),
        }?;
        Ok(Self { time: Instant::now(), line: head.first().cloned().unwrap_or_default(), headers, body })
    }

    /// An export request has the same encoding as this message.
    pub fn export(&self) -> ProfilesData {
        ProfilesData::decode(&*self.body).expect("the body is a protobuf message")
    }

    pub fn profiles(&self) -> Vec<Profile> {
        let scopes = self.export().resource_profiles.into_iter().flat_map(|resource| resource.scope_profiles);
        scopes.flat_map(|scope| scope.profiles).collect()
    }

    pub fn total(&self) -> u64 {
        let samples = self.profiles().into_iter().flat_map(|profile| profile.samples);
        samples.flat_map(|sample| sample.values).sum::<i64>() as u64
    }

    pub fn has(&self, text: &str) -> bool {
        self.body.windows(text.len()).any(|bytes| bytes == text.as_bytes())
    }
}

pub struct Receiver {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Receiver {
    /// It gives the `answers` in turn, and the last one from then on.
    pub fn start(answers: &[Answer]) -> Result<Self> {
        let (listener, mut answers) = (TcpListener::bind("127.0.0.1:0")?, VecDeque::from(answers.to_vec()));
        let receiver = Self { url: format!("http://{}", listener.local_addr()?), requests: Arc::default() };
        let (requests, mut stalled) = (receiver.requests.clone(), Vec::new());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Ok(request) = Request::read(&stream) else { continue };
                requests.lock().unwrap().push(request);
                match if answers.len() > 1 { answers.pop_front().unwrap() } else { answers[0].clone() } {
                    Answer::Http(status, headers, body) => {
                        let head =
                            format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
                        _ = stream.write_all(&[head.as_bytes(), &body].concat());
                    }
                    Answer::HangUp => {}
                    Answer::Stall => stalled.push(stream),
                }
            }
        });
        Ok(receiver)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}
