//! Buffers, pinned memory, streams and the program cache.

use hashmill_device::{Buffer, Cache, Carver, Code, Device, DeviceOptions, Error, Strided, testing};

use crate::streams;

#[test]
fn a_clear_far_into_a_buffer_touches_just_its_range() {
    const START: usize = (1 << 30) - 3;
    for stream in streams() {
        for len in [6, (40 << 20) + 5] {
            let whole: Buffer<u8> = stream.device().allocate(START + len).unwrap();
            let tail = whole.view(START..).unwrap();
            stream.upload(&vec![7; len], &tail).unwrap();
            stream.clear(&tail.view(1..len - 1).unwrap()).unwrap();
            let found = stream.to_host(&tail).unwrap();
            assert_eq!([found[0], found[len - 1]], [7, 7]);
            assert!(found[1..len - 1].iter().all(|&byte| byte == 0));
        }
    }
}

#[test]
fn clearing_and_copying_reach_past_4_gib() {
    const LEN: usize = 5 << 30;
    for stream in streams() {
        let (device, name) = (stream.device(), stream.device().properties().id);
        let allocate = || device.properties().is_gpu.then(|| device.allocate::<u8>(LEN).ok()).flatten();
        let (Some(source), Some(copy)) = (allocate(), allocate()) else {
            testing::skipped(&format!("clearing 5 GiB on {name}, which needs a GPU with 10 GiB"));
            continue;
        };
        let places = [0, 1, (1 << 30) + 1, 1 << 31, 1 << 32, LEN - 2, LEN - 1];
        let byte = |buffer: &Buffer<u8>, place: usize| buffer.view(place..place + 1).unwrap();
        let read = |buffer: &Buffer<u8>| places.map(|place| stream.to_host(&byte(buffer, place)).unwrap()[0]);
        places.iter().for_each(|&place| stream.upload(&[7], &byte(&source, place)).unwrap());
        stream.copy(&source, &copy).unwrap();
        assert_eq!(read(&copy), [7; 7], "{name}");
        stream.clear(&source.view(1..LEN - 1).unwrap()).unwrap();
        assert_eq!(read(&source), [7, 0, 0, 0, 0, 0, 7], "{name}");
        stream.clear(&copy).unwrap();
        assert_eq!(read(&copy), [0; 7], "{name}");
    }
}

#[test]
fn views_share_one_allocation() {
    for stream in streams() {
        let whole: Buffer<u8> = stream.device().allocate(600).unwrap();
        stream.clear(&whole).unwrap();
        let mut carver = Carver::new(whole.clone());
        let (bytes, words) = (carver.take::<u8>(3).unwrap(), carver.take::<u64>(2).unwrap());
        assert_eq!(words.raw().1, Carver::ALIGNMENT);
        assert!(carver.take::<u32>(100).is_err() && !bytes.overlaps(&words) && whole.overlaps(&words));
        assert!(whole.view(1..5).unwrap().cast::<u32>().is_err() && whole.view(..601).is_err());
        stream.upload(&[7, 8], &words).unwrap();
        stream.copy(&words.view(1..).unwrap(), &whole.cast().unwrap().view(..1).unwrap()).unwrap();
        let found = stream.to_host(&whole.cast::<u64>().unwrap()).unwrap();
        assert_eq!([found[0], found[1], found[32], found[33], found[34]], [8, 0, 7, 8, 0]);
        assert_eq!(stream.to_host(&stream.to_device::<u32>(&[]).unwrap()).unwrap(), []);
    }
}

#[test]
fn pinned_copies_are_ordered_across_streams() {
    for first in streams() {
        let device = first.device();
        let (second, buffer) = (device.stream().unwrap(), device.allocate::<u32>(7).unwrap());
        let mut pinned = device.pin::<u32>(20).unwrap();
        pinned.get_mut().unwrap().iter_mut().zip(0..).for_each(|(word, index)| *word = index);
        let (start, target) = (first.record().unwrap(), buffer.view(1..).unwrap());
        let runs = Strided { start: 3, len: 2, count: 3, stride: 7 };
        first.upload_pinned(&pinned, runs, &target).unwrap();
        second.wait(&first.record().unwrap()).unwrap();
        second.download_pinned(&target, &mut pinned).unwrap();
        assert_eq!(pinned.get().unwrap()[..7], [3, 4, 10, 11, 17, 18, 6]);
        assert!(
            second.record().unwrap().since(&start).unwrap().as_secs() < 600 && start.has_happened().unwrap()
        );
        assert!(first.upload_pinned(&pinned, Strided { start: 5, ..runs }, &target).is_err());
    }
}

#[test]
fn running_out_of_memory_gives_the_need_and_what_is_free() {
    for &id in testing::devices() {
        let device =
            Device::open(id, DeviceOptions { max_memory: Some(1000), ..Default::default() }).unwrap();
        let held = device.allocate::<u32>(100).unwrap();
        assert_eq!(
            device.allocate::<u32>(200).unwrap_err(),
            Error::OutOfMemory { device: id, needed: 800, free: 600 }
        );
        drop(held);
        assert_eq!(device.allocate::<u32>(200).unwrap().len(), 200);
        assert!(device.allocate::<u64>(usize::MAX).unwrap_err().is_out_of_memory());
    }
}

#[test]
fn the_cache_serves_the_same_source_and_rebuilds_a_cut_entry() {
    for &id in testing::devices() {
        let folder = tempfile::tempdir().unwrap();
        let device =
            Device::open(id, DeviceOptions { cache: Cache::at(folder.path()), max_memory: None }).unwrap();
        let run = |value: u32| {
            let code = Code::<Buffer<u32>>::trace("fixed", 1, |result| result.store(value.into()));
            let (stream, result) = (device.stream().unwrap(), device.allocate::<u32>(1).unwrap());
            // SAFETY: the one thread writes the one word.
            unsafe { code.load(&device).unwrap().launch(&stream, 1, &result) }.unwrap();
            assert_eq!(stream.to_host(&result).unwrap(), [value]);
            std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>()
        };
        let entry = run(1).remove(0);
        let (whole, written) =
            (std::fs::read(&entry).unwrap(), entry.metadata().unwrap().modified().unwrap());
        assert_eq!((run(1).len(), entry.metadata().unwrap().modified().unwrap()), (1, written));
        assert_eq!(run(2).len(), 2);
        std::fs::write(&entry, &whole[..whole.len() / 2]).unwrap();
        assert_eq!(run(1).len(), 2);
        assert!(entry.metadata().unwrap().len() > whole.len() as u64 / 2);
    }
}

#[test]
fn the_driver_says_whether_adopted_memory_has_the_room() {
    for stream in streams() {
        let (device, own) = (stream.device(), stream.to_device(&[5u32; 1 << 19]).unwrap());
        // SAFETY: the handle is null or that of `own`, which outlives everything here.
        let adopt = |raw, len| unsafe { device.adopt_checked_buffer::<u32>(raw, len) };
        assert_eq!(stream.to_host(&adopt(own.raw().0, 3).unwrap()).unwrap(), [5; 3]);
        assert!(adopt(0, 0).unwrap().is_empty());
        let refusal = |raw, len| adopt(raw, len).unwrap_err().to_string();
        assert!(refusal(own.raw().0, 1 << 20).contains("its allocation ends"));
        assert!(refusal(own.raw().0, usize::MAX).contains("its allocation ends"));
        assert!(refusal(0, 1).contains("not in the memory"));
    }
}
