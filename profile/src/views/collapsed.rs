//! Collapsed stacks: `root;caller;leaf count`.

use std::io::{self, Write};

use jvmprof_options::Shape;

use super::shaped::Shaped;
use crate::Profile;

pub fn write_collapsed(profile: &Profile, shape: &Shape, out: &mut impl Write) -> io::Result<()> {
    let mut shaped = Shaped::new(profile, shape);
    for row in shaped.rows() {
        let mut names = shaped.names(&row);
        if !shape.reverse {
            names.reverse();
        }
        let frames: Vec<_> = names.into_iter().map(|name| shaped.text(name)).collect();
        writeln!(out, "{} {}", frames.join(";"), shaped.count(row.amount))?;
    }
    // No filter hides this line: the lost samples might have passed it.
    let dropped = profile.dropped();
    if dropped.samples > 0 {
        writeln!(out, "[dropped] {}", shaped.count(dropped))?;
    }
    Ok(())
}
