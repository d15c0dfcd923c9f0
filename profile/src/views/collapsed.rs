//! Collapsed stacks: `root;caller;leaf count`.

use std::io::{self, Write};

use jvmprof_options::Shape;

use super::shaped::Shaped;
use crate::{Profile, spelling};

pub fn write_collapsed(profile: &Profile, shape: &Shape, out: &mut impl Write) -> io::Result<()> {
    let mut shaped = Shaped::new(profile, shape);
    for account in profile.accounts() {
        // Counts of different events do not add up, so each event is a tree of its own.
        let root = match profile.accounts() {
            [_] => String::new(),
            _ => spelling::as_frame(&format!("[event={}]", account.metric.name)) + ";",
        };
        for row in shaped.rows(account) {
            let mut names = shaped.names(&row);
            if !shape.reverse {
                names.reverse();
            }
            let frames: Vec<_> = names.into_iter().map(|name| shaped.text(name)).collect();
            writeln!(out, "{root}{} {}", frames.join(";"), shaped.count(row.amount))?;
        }
        // No filter hides this line: the lost samples might have passed it.
        let dropped = account.dropped();
        if dropped.samples > 0 {
            writeln!(out, "{root}[dropped] {}", shaped.count(dropped))?;
        }
    }
    Ok(())
}
