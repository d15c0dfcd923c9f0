//! Collapsed stacks: `root;caller;leaf count`.

use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;

use jvmprof_analysis::named_stacks::{NameId, NamedStack, NamedStacks};
use jvmprof_analysis::{Account, Profile, Tree, View};
use jvmprof_model::frame_format;

/// A block of this many typical lines is large enough to bypass the output's buffer, and small enough to stay in a cache.
const LINES_PER_BLOCK: usize = 128;

/// A stack and its counts.
type Line<const N: usize> = (NamedStack, [u64; N]);

struct LineFormat<'a> {
    paths: &'a Tree,
    /// The text of each name, by its index.
    texts: Vec<&'a [u8]>,
    root: &'a str,
    is_reversed: bool,
}

impl LineFormat<'_> {
    fn format<const N: usize>(&self, lines: &[Line<N>], block: &mut Vec<u8>) {
        let mut names = Vec::new();
        block.clear();
        for (stack, counts) in lines {
            names.clear();
            // `for_each` is faster than `extend`, which would check every part of the chained iterator for each name.
            stack.names(self.paths).for_each(|name| names.push(name));
            if !self.is_reversed {
                names.reverse();
            }
            block.extend(self.root.as_bytes());
            for &name in &names {
                block.extend_from_slice(self.texts[name as usize]);
                block.push(b';');
            }
            block.pop();
            counts.iter().for_each(|count| _ = write!(block, " {count}"));
            block.push(b'\n');
        }
    }
}

/// If the view allows it, a second thread formats every second block.
fn write_lines<const N: usize>(
    named: &NamedStacks,
    view: &View,
    root: &str,
    lines: &[Line<N>],
    out: &mut impl Write,
) -> io::Result<()> {
    let texts = (0..named.name_count()).map(|name| named.text(name as NameId).as_bytes()).collect();
    let format = &LineFormat { paths: named.paths(), texts, root, is_reversed: view.options.reverse };
    thread::scope(|scope| {
        let (sender, odd_blocks) = mpsc::sync_channel(2);
        let format_odd_blocks = move || {
            let mut block = Vec::new();
            lines.chunks(LINES_PER_BLOCK).skip(1).step_by(2).try_for_each(|lines| {
                format.format(lines, &mut block);
                let next = Vec::with_capacity(block.capacity());
                sender.send(std::mem::replace(&mut block, next))
            })
        };
        let has_helper = view.is_parallel
            && lines.len() > LINES_PER_BLOCK
            && thread::Builder::new().spawn_scoped(scope, format_odd_blocks).is_ok();
        let mut block = Vec::new();
        lines.chunks(LINES_PER_BLOCK).enumerate().try_for_each(move |(index, lines)| {
            if has_helper && index % 2 == 1 {
                return out.write_all(&odd_blocks.recv().map_err(io::Error::other)?);
            }
            format.format(lines, &mut block);
            out.write_all(&block)
        })
    })
}

pub fn write_collapsed(profile: &Profile, view: View, out: &mut impl Write) -> io::Result<()> {
    let accounts = view.accounts_for_scripts(profile);
    let mut named = NamedStacks::new(profile, view.clone());
    for account in &accounts {
        // Counts of different events do not add up, so each event is a tree of its own.
        let root = match accounts[..] {
            [_] => String::new(),
            _ => frame_format::escape(&format!("[event={}]", account.metric.name)) + ";",
        };
        let lines = named.rows(account).into_iter().map(|row| (row.stack, [named.count(row.amount)]));
        write_lines(&named, &view, &root, &Vec::from_iter(lines), out)?;
        // Filters do not hide this line, because the dropped samples might have passed them.
        let dropped = account.dropped();
        if dropped.samples > 0 {
            writeln!(out, "{root}[dropped] {}", named.count(dropped))?;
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
    let mut named = NamedStacks::new(profile, view.clone());
    let rows = named.paired_rows(accounts).into_iter();
    let lines = rows.map(|(stack, amounts)| (stack, amounts.map(|amount| named.count(amount))));
    write_lines(&named, &view, "", &Vec::from_iter(lines), out)?;
    match accounts.map(|account| named.count(account.dropped())) {
        [0, 0] => Ok(()),
        [base, new] => writeln!(out, "[dropped] {base} {new}"),
    }
}
