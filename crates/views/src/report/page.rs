//! Puts the page's markup, style, script and data into one file.

use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use prost::encoding::encode_varint;
use serde::Serialize;

const MARKUP: &str = include_str!("../../../../report/src/page.html");
const STYLE: &str = include_str!("../../../../report/src/page.css");
const SCRIPT: &str = include_str!("../../../../report/dist/page.js");

/// Long lists of numbers, each encoded as varints: first its length and then its values.
#[derive(Default)]
pub(super) struct Columns {
    bytes: Vec<u8>,
    count: usize,
}

impl Columns {
    /// Returns the column's index.
    pub fn add(&mut self, values: impl IntoIterator<Item = u64, IntoIter: ExactSizeIterator>) -> usize {
        let values = values.into_iter();
        encode_varint(values.len() as u64, &mut self.bytes);
        values.for_each(|value| encode_varint(value, &mut self.bytes));
        self.count += 1;
        self.count - 1
    }
}

fn packed(bytes: &[u8]) -> io::Result<String> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::new(4));
    gzip.write_all(bytes).and_then(|()| gzip.finish()).map(|bytes| STANDARD.encode(bytes))
}

pub(super) fn write(
    data: &impl Serialize,
    columns: &Columns,
    bulk: &impl Serialize,
    out: &mut impl Write,
) -> io::Result<()> {
    // With `<` escaped, no name in the data can close the script element.
    let data = serde_json::to_string(data)?.replace('<', "\\u003c");
    let (columns, bulk) = (packed(&columns.bytes)?, packed(&serde_json::to_vec(bulk)?)?);
    // The markup comes first, so that its note about incomplete files shows wherever the file is cut.
    writeln!(out, "{MARKUP}<style>\n{STYLE}</style>")?;
    writeln!(out, r#"<script type="application/json" id="data">{data}</script>"#)?;
    writeln!(out, r#"<script type="text/plain" id="columns">{columns}</script>"#)?;
    writeln!(out, r#"<script type="text/plain" id="bulk">{bulk}</script>"#)?;
    writeln!(out, "<script>\n{SCRIPT}</script>")
}
