//! Memory that is dropped while work on it is still queued.

use std::sync::Arc;

use hashmill_device::{Buffer, Code, Device, DeviceOptions, Kernel, Stream, testing};
use hashmill_trace::{U32, Variable, for_range};

const LEN: usize = 1 << 16;

/// Takes a while, and then writes a word that is not zero.
fn slow_writer(device: &Device) -> Kernel<(Buffer<u32>, u32)> {
    let code = Code::<(Buffer<u32>, u32)>::trace("slow_writer", 1, |(result, steps)| {
        let state = Variable::new(U32::from(1));
        for_range(U32::from(0), steps, 1, |step| state.set((state.get() * state.get()) ^ step));
        result.store(state.get() | 1);
    });
    code.load(device).unwrap()
}

fn write_slowly(kernel: &Kernel<(Buffer<u32>, u32)>, stream: &Stream, buffer: Buffer<u32>) {
    // SAFETY: the one thread writes the first word.
    unsafe { kernel.launch(stream, 1, &(buffer, 20_000_000)) }.unwrap();
}

#[test]
fn the_next_owner_of_dropped_memory_comes_after_the_work_on_it() {
    for &id in testing::devices() {
        // There is room for one buffer only, so the second has to be the same memory.
        let options = DeviceOptions { max_memory: Some(4 * LEN as u64), ..Default::default() };
        let device = Device::open(id, options).unwrap();
        let (kernel, first, second) =
            (slow_writer(&device), device.stream().unwrap(), device.stream().unwrap());
        write_slowly(&kernel, &first, device.allocate(LEN).unwrap());
        let next = second.to_device(&vec![0u32; LEN]).unwrap();
        first.synchronize().unwrap();
        assert_eq!(second.to_host(&next).unwrap()[0], 0, "{id}");
    }
}

#[test]
fn dropped_memory_is_used_again_unless_its_handle_was_given_out() {
    for stream in crate::streams() {
        let (device, idle_blocks) = (stream.device(), || stream.device().pooled_contents()[0].len());
        (0..10).for_each(|_| stream.clear(&stream.allocate::<u32>(LEN).unwrap()).unwrap());
        assert_eq!(idle_blocks(), 1);
        let exposed = stream.allocate::<u32>(LEN).unwrap().raw();
        assert_ne!(stream.allocate::<u32>(LEN).unwrap().raw(), exposed);
        device.trim();
        assert_eq!(idle_blocks(), 0);
    }
}

#[test]
fn the_owner_of_an_adopted_buffer_outlives_the_work_on_it() {
    /// Notes whether the write had happened by the time that it was dropped.
    struct Owner(Buffer<u32>, std::sync::mpsc::Sender<u32>);

    impl Drop for Owner {
        fn drop(&mut self) {
            self.1.send(self.0.device().stream().unwrap().to_host(&self.0).unwrap()[0]).unwrap();
        }
    }

    for stream in crate::streams() {
        let (device, (sender, dropped)) = (stream.device(), std::sync::mpsc::channel());
        let (kernel, owner) = (slow_writer(device), Arc::new(Owner(stream.to_device(&[0]).unwrap(), sender)));
        // SAFETY: the owner holds the memory.
        write_slowly(
            &kernel,
            &stream,
            unsafe { device.adopt_owned_buffer(owner.0.raw().0, 1, owner) }.unwrap(),
        );
        stream.synchronize().unwrap();
        assert_ne!(dropped.try_recv().unwrap(), 0);
    }
}
