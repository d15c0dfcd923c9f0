//! Collapsed stacks: `root;caller;leaf count`.

use std::io::{self, Write};

use jvmprof_analysis::named_stacks::{NameId, NamedStack, NamedStacks};
use jvmprof_analysis::{Account, Profile, View};
use jvmprof_model::frame_format;

struct Lines<'a> {
    named: NamedStacks<'a>,
    is_reversed: bool,
    names: Vec<NameId>,
    line: Vec<u8>,
}

impl<'a> Lines<'a> {
    fn new(profile: &'a Profile, view: View<'a>) -> Self {
        Self {
            is_reversed: view.options.reverse,
            named: NamedStacks::new(profile, view),
            names: Vec::new(),
            line: Vec::new(),
        }
    }

    fn write(
        &mut self,
        root: &str,
        stack: NamedStack,
        counts: &[u64],
        out: &mut impl Write,
    ) -> io::Result<()> {
        self.names.clear();
        // `for_each` is faster than `extend`, which would check every part of the chained iterator for each name.
        self.named.names(stack).for_each(|name| self.names.push(name));
        if !self.is_reversed {
            self.names.reverse();
        }
        self.line.clear();
        self.line.extend(root.as_bytes());
        for &name in &self.names {
            self.line.extend_from_slice(self.named.text(name).as_bytes());
            self.line.push(b';');
        }
        self.line.pop();
        counts.iter().try_for_each(|count| write!(self.line, " {count}"))?;
        self.line.push(b'\n');
        out.write_all(&self.line)
    }
}

pub fn write_collapsed(profile: &Profile, view: View, out: &mut impl Write) -> io::Result<()> {
    let accounts = view.accounts_for_scripts(profile);
    let mut lines = Lines::new(profile, view);
    for account in &accounts {
        // Counts of different events do not add up, so each event is a tree of its own.
        let root = match accounts[..] {
            [_] => String::new(),
            _ => frame_format::escape(&format!("[event={}]", account.metric.name)) + ";",
        };
        for row in lines.named.rows(account) {
            lines.write(&root, row.stack, &[lines.named.count(row.amount)], out)?;
        }
        // Filters do not hide this line, because the dropped samples might have passed them.
        let dropped = account.dropped();
        if dropped.samples > 0 {
            writeln!(out, "{root}[dropped] {}", lines.named.count(dropped))?;
        }
    }
    Ok(())
}

/// Writes each stack of either account with both of its counts, as FlameGraph's `difffolded.pl` does.
pub fn write_collapsed_pair(
    profile: &Profile,
    accounts: [&Account; 2],
    view: View,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut lines = Lines::new(profile, view);
    for (stack, amounts) in lines.named.paired_rows(accounts) {
        lines.write("", stack, &amounts.map(|amount| lines.named.count(amount)), out)?;
    }
    match accounts.map(|account| lines.named.count(account.dropped())) {
        [0, 0] => Ok(()),
        [base, new] => writeln!(out, "[dropped] {base} {new}"),
    }
}
