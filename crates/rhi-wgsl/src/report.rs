//! What a [checked](crate::CompileDesc::checked) kernel tells the host, and the messages that are made of that.
//!
//! A *record* is the number of a [`Site`] plus 1, the invocation's global id, and the site's values. The report starts with the record
//! of the first fault. Then comes the number of words that `print` has asked for, and then its records.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::Sender;

use rhi_core::backend::Report;

use crate::fault::{Span, fault, line_of};
use crate::types::{Number, Scalar};

/// The words of a record before its values.
pub(crate) const HEAD: u32 = 4;
/// The place of the count of printed words. A fault has two values.
pub(crate) const PRINTED: u32 = HEAD + 2;
/// The words of a report, in a kernel that prints.
pub(crate) const WORDS: u32 = 1 << 16;

/// A place in the source that can make a record.
pub(crate) enum Site {
    /// Its values are an index of this type into `base`, and the length of that.
    Index { access: Span, base: Span, ty: Scalar },
    /// Its values are the other invocation's local index, and whether that one wrote.
    Race { access: Span, variable: String, writes: bool },
    /// It has the components of each argument. One of 64 bits takes two words.
    Print { call: Span, arguments: Vec<(Scalar, u32)> },
}

/// `text` is the source, and `file` its name.
pub(crate) fn reader(sites: Vec<Site>, file: &str, text: String, output: Option<Sender<String>>) -> Report {
    let words = if sites.iter().any(|site| matches!(site, Site::Print { .. })) { WORDS } else { PRINTED };
    let reader = Reader { sites, file: file.into(), text, output };
    Report { words, read: Arc::new(move |words| reader.read(words)) }
}

struct Reader {
    sites: Vec<Site>,
    file: String,
    text: String,
    output: Option<Sender<String>>,
}

impl Reader {
    /// The site of the record that `words` start with, its invocation, and the words after that.
    fn record<'w>(&self, words: &'w [u32]) -> Option<(&Site, &'w [u32], &'w [u32])> {
        let (head, rest) = words.split_at_checked(HEAD as usize)?;
        Some((self.sites.get((head[0] as usize).checked_sub(1)?)?, &head[1..], rest))
    }

    fn read(&self, words: &[u32]) -> rhi_core::Result<()> {
        if let Some((&asked, records)) = words[PRINTED as usize..].split_first() {
            self.print(asked, records);
        }
        let fault = match self.record(words) {
            Some((&Site::Index { access, base, ty }, id, &[index, length, ..])) => fault!(
                Kernel,
                access,
                "the index {} is out of range for `{}`, whose length is {length}, in the invocation {id:?}",
                Number { ty, bits: index.into() },
                self.text.get(base.start as usize..base.end as usize).unwrap_or_default()
            ),
            Some((Site::Race { access, variable, writes }, id, &[other, wrote, ..])) => fault!(
                Kernel,
                *access,
                "a race on `{variable}`: the invocation {id:?} {} what the one with the local index {other} has {}, with no \
                 workgroupBarrier between",
                if *writes { "writes" } else { "reads" },
                if wrote != 0 { "written" } else { "read" }
            ),
            _ => return Ok(()),
        };
        Err(fault.render(&self.file, &self.text))
    }

    fn print(&self, asked: u32, mut records: &[u32]) {
        let room = records.len();
        while let Some((line, rest)) = self.line(records) {
            self.write(line);
            records = rest;
        }
        if asked as usize > room {
            self.write(format!(
                "{}: the dispatch has printed over {room} words, and the rest is left out",
                self.file
            ));
        }
    }

    /// `None` at the end of the records, or at one that had no room.
    fn line<'w>(&self, records: &'w [u32]) -> Option<(String, &'w [u32])> {
        let (Site::Print { call, arguments }, id, mut rest) = self.record(records)? else { return None };
        let mut line = format!("{}:{} {id:?}:", self.file, line_of(&self.text, *call));
        for &(ty, width) in arguments {
            let component = |_| {
                let bits = rest
                    .split_off(..ty.size().div_ceil(4) as usize)?
                    .iter()
                    .rfold(0, |bits, &word| bits << 32 | u64::from(word));
                Some(if ty == Scalar::Bool {
                    (bits != 0).to_string()
                } else {
                    Number { ty, bits }.to_string()
                })
            };
            let components = (0..width).map(component).collect::<Option<Vec<_>>>()?.join(", ");
            line += &if width == 1 { format!(" {components}") } else { format!(" ({components})") };
        }
        Some((line, rest))
    }

    /// A line that nobody takes is dropped.
    fn write(&self, line: String) {
        match &self.output {
            Some(sender) => _ = sender.send(line),
            None => _ = writeln!(io::stderr(), "{line}"),
        }
    }
}
