//! The same kernel as text, as a cubin and as a fatbin, all made by NVIDIA's tools.

use sim_ptx::{Error, Module, image_len, ptx_in_image};

use crate::card::{Card, along_x, read_file};

fn images() -> [Vec<u8>; 3] {
    let text = [read_file("saxpy_image.ptx"), vec![0]].concat();
    [text, read_file("saxpy_image.cubin"), read_file("saxpy_image.fatbin")]
}

fn is_refused(image: &[u8], words: &str) -> bool {
    matches!(ptx_in_image(image), Err(Error::Image(message)) if message.contains(words))
}

#[test]
fn the_ptx_of_each_image_runs() {
    for image in images() {
        let kernel = Module::parse(&ptx_in_image(&image).unwrap()).unwrap().kernel("saxpy").unwrap();
        let mut card = Card::default();
        let (x, y) = (card.allocate(&[1.0_f32, 2.0, 3.0]), card.allocate(&[0.5_f32; 4]));
        card.launch(&kernel, along_x(2), along_x(2), &[3, 2.0_f32.to_bits().into(), x, y]).unwrap();
        assert_eq!(card.contents::<f32>(y), [2.5, 4.5, 6.5, 0.5]);
    }
}

#[test]
fn an_image_tells_its_own_length() {
    for image in images() {
        let followed = [&image[..], &[0xff; 64]].concat();
        // SAFETY: `followed` starts with a whole image.
        assert_eq!(unsafe { image_len(followed.as_ptr()) }, image.len());
    }
    // SAFETY: the text ends with a NUL.
    assert_eq!(unsafe { image_len(c"".as_ptr().cast()) }, 1);
}

#[test]
fn an_image_with_no_readable_ptx_is_refused() {
    let [_, _, mut fatbin] = images();
    // The first entry is a cubin with no line information, and the second is the PTX.
    let word = |at: usize| u32::from_le_bytes(*fatbin[at..].first_chunk().unwrap()) as usize;
    let (start, size) = (16 + word(20), word(24));
    assert!(is_refused(&fatbin[start..start + size], "machine code only"));
    // Set the second entry's flag for compression.
    fatbin[start + size + 41] |= 0x20;
    assert!(is_refused(&fatbin, "no uncompressed PTX"));
}

#[test]
fn a_truncated_image_is_refused() {
    let [_, cubin, fatbin] = images();
    // The table of segments, which ends a cubin, is not needed.
    assert!((4..cubin.len() - 512).all(|len| is_refused(&cubin[..len], "truncated")));
    assert!((4..fatbin.len()).all(|len| is_refused(&fatbin[..len], "truncated")));
}
