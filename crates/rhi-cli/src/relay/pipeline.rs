//! Reading, copying and writing at once.
//!
//! Lanes circle between two threads. The reader fills a lane and starts its copies; the writer waits
//! for them, checks and writes the chunk, and hands the lane back.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::ProgressBar;

use super::chain::{Chain, Lane};
use crate::files::{Digest, Digester, Input, Output};

struct Chunk {
    lane: Lane,
    len: u64,
    /// Of the input, up to this chunk's end.
    digest: Digest,
}

/// Moves all of `input` to `output`, and returns the input's digest.
pub(super) fn run(input: Input, chain: &Chain, output: &mut Output, bar: &ProgressBar) -> Result<Digest> {
    let ((recycle, free), (send, sent)) = (mpsc::channel(), mpsc::channel());
    for lane in chain.lanes() {
        recycle.send(lane.clone())?;
    }
    let reads_return = input.size().is_some();
    let reader = thread::Builder::new().name("rhi-read".into()).spawn(move || read(input, &free, &send));
    let reader = reader.context("cannot start a thread")?;

    let written = check_and_write(sent, recycle, |bytes| {
        bar.inc(bytes.len() as u64);
        output.write(bytes)
    });
    match written {
        // The reader may be blocked for ever on a quiet pipe.
        Err(error) if !reads_return => Err(error),
        _ => written.and(reader.join().map_err(|_| anyhow!("the reading thread panicked"))?),
    }
}

/// Stops early if the writer has gone, which then has an error to report.
fn read(mut input: Input, free: &Receiver<Lane>, send: &Sender<Chunk>) -> Result<Digest> {
    let mut digester = Digester::default();
    for lane in free {
        let mut inlet = lane.inlet.map_mut::<u8>()?;
        let len = input.fill(&mut inlet)?;
        digester.add(&inlet[..len]);
        let ended = len < inlet.len();
        drop(inlet);

        lane.send(len as u64)?;
        if send.send(Chunk { lane, len: len as u64, digest: digester.digest() }).is_err() || ended {
            break;
        }
    }
    Ok(digester.digest())
}

/// Checks each chunk before it is written, since a pipe cannot take wrong bytes back.
fn check_and_write(
    sent: Receiver<Chunk>,
    recycle: Sender<Lane>,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut digester = Digester::default();
    for Chunk { lane, len, digest } in sent {
        let range = digest.bytes - len..digest.bytes;
        let outlet = lane.outlet.slice(..len).map::<u8>().with_context(|| format!("bytes {range:?}"))?;
        digester.add(&outlet);
        ensure!(digester.digest() == digest, "bytes {range:?} were changed on their way through the devices");
        write(&outlet)?;
        drop(outlet);
        // A reader that has reached the end needs no more lanes.
        let _ = recycle.send(lane);
    }
    Ok(())
}

#[cfg(all(test, feature = "cpu"))]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_chunk_is_named_and_never_written() {
        let chain = Chain::open(&["cpu".into(), "cpu+staged".into()]).unwrap();
        let ((recycle, _free), (send, sent)) = (mpsc::channel(), mpsc::channel());
        let mut digester = Digester::default();
        for (lane, bytes) in chain.lanes().iter().zip([b"one", b"two", b"six"]) {
            lane.inlet.upload(0, bytes).unwrap();
            lane.send(3).unwrap();
            digester.add(bytes);
            send.send(Chunk { lane: lane.clone(), len: 3, digest: digester.digest() }).unwrap();
        }
        drop(send);
        chain.lanes()[1].outlet.upload(1, b"o").unwrap();

        let mut written = Vec::new();
        let outcome = check_and_write(sent, recycle, |bytes| {
            written.extend_from_slice(bytes);
            Ok(())
        });
        assert!(outcome.unwrap_err().to_string().starts_with("bytes 3..6 were changed"));
        assert_eq!(written, b"one");
    }
}
