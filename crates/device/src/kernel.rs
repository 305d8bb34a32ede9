//! Compiling and launching traced programs.

use std::fmt;
use std::marker::PhantomData;

use hashmill_trace::Program;

use crate::driver::{Handle, Held, Launch, Resource};
use crate::error::require;
use crate::fault::Fault;
use crate::sync::Mutex;
use crate::timeline::Usage;
use crate::{ArgumentError, Arguments, Cache, Device, Error, Result, Signature, Stream};

/// A traced kernel whose launches pass an `S`.
pub struct Code<S> {
    program: Program,
    is_cached: bool,
    signature: PhantomData<fn(&S)>,
}

/// [`Code`] compiled for one device.
pub struct Kernel<S> {
    _module: Held,
    /// OpenCL keeps arguments in the kernel object, so launches take turns.
    function: Mutex<Handle>,
    usage: Usage,
    name: String,
    group_size: u32,
    shared_bytes: u32,
    device: Device,
    signature: PhantomData<fn(&S)>,
}

impl<S: Signature> Code<S> {
    /// Records what `kernel` does with its parameters in one thread of a group of `group_size`.
    /// `name` must be an identifier.
    ///
    /// # Panics
    ///
    /// If `kernel` declares parameters beyond its signature's, since no launch would pass those.
    pub fn trace(name: &str, group_size: u32, kernel: impl FnOnce(S::Parameters)) -> Self {
        let declared = Program::trace(name, group_size, || drop(S::declare()));
        let program = Program::trace(name, group_size, || kernel(S::declare()));
        assert_eq!(program.parameters(), declared.parameters(), "{name} has parameters of its own");
        Self { program, is_cached: true, signature: PhantomData }
    }

    /// Asks the compiler to use few enough registers for `groups` groups to share a compute unit.
    #[must_use]
    pub fn with_resident_groups(self, groups: u32) -> Self {
        Self { program: self.program.with_resident_groups(groups), ..self }
    }

    /// Keeps it out of the cache, for code that no later process will want.
    #[must_use]
    pub fn uncached(self) -> Self {
        Self { is_cached: false, ..self }
    }

    /// The program without its type, for printing.
    pub fn program(self) -> Program {
        self.program
    }

    /// Compiles it, or takes it from the cache.
    pub fn load(&self, device: &Device) -> Result<Kernel<S>> {
        let cache = if self.is_cached { &device.0.cache } else { &Cache::NONE };
        let (module, function) = load(device, cache, &device.properties().unit.fit_program(&self.program))?;
        Ok(Kernel {
            _module: Held::own(&device.0.driver, Resource::Module, module),
            function: Mutex::new(function),
            usage: Usage::default(),
            name: self.program.name().into(),
            group_size: self.program.group_size(),
            shared_bytes: self.program.shared_bytes(),
            device: device.clone(),
            signature: PhantomData,
        })
    }
}

/// The driver's module and function.
fn load(device: &Device, cache: &Cache, program: &Program) -> Result<(Handle, Handle)> {
    if device.0.faults.strikes(Fault::Compile) {
        return Err(Error::Compile { log: "an injected fault".into() });
    }
    let (driver, properties) = (device.driver(), device.properties());
    let (source, options) = (driver.source(program), driver.options(program));
    let model = format!("{} {} {:?}", properties.id.backend, properties.name, properties.capability);
    let key = ["program", &source, &options, &model, &properties.driver];
    // SAFETY: the binary is this driver's own output. Only this function writes under such a key, the
    // cache uses no entry that another user can modify, and its checksum shows that the entry is intact.
    let load = |binary: &[u8]| unsafe { driver.load(binary, program) };
    if let Some(loaded) = cache.read(&key).and_then(|binary| load(&binary).ok()) {
        return Ok(loaded);
    }
    tracing::debug!("compiling {} for {}", program.name(), properties.id);
    let binary = driver.compile(&source, &options)?;
    cache.write(&key, &binary);
    // A kernel that needs more than the device has may only be refused now. That is no failure of the
    // device, which can still run others.
    load(&binary).map_err(|error| match error {
        Error::Driver { .. } => Error::Compile { log: error.to_string() },
        other => other,
    })
}

impl<S: Signature> Kernel<S> {
    /// Queues the kernel on `threads` threads, rounded up to whole groups.
    ///
    /// # Safety
    ///
    /// With these arguments and that many threads, the kernel must keep inside its buffers and
    /// align its accesses. On a CPU device a stray write lands in this process.
    pub unsafe fn launch(&self, stream: &Stream, threads: usize, values: &S) -> Result<()> {
        let (device, mut arguments) = (stream.device(), Arguments::default());
        values.append(&mut arguments);
        device.require_same(&self.device, "kernel")?;
        arguments.buffers.iter().try_for_each(|(on, _)| device.require_same(on, "buffer"))?;
        let groups = threads.div_ceil(self.group_size as usize);
        require(groups <= i32::MAX as usize, ArgumentError::TooManyThreads { threads })?;
        if groups == 0 {
            return Ok(());
        }
        device.0.faults.before_launch()?;
        let usages = arguments.buffers.iter().map(|(_, usage)| *usage).chain([&self.usage]);
        stream.queue(usages, |driver| {
            let function = self.function.lock();
            let launch = Launch {
                function: *function,
                groups: groups as u32,
                group_size: self.group_size,
                shared_bytes: self.shared_bytes,
                arguments: &arguments.values,
            };
            // SAFETY: the handles are live, the signature gives arguments of the right kinds, the lock
            // is held, and the caller answers for the rest.
            unsafe { driver.launch(stream.raw(), launch) }
        })
    }
}

impl<S> Drop for Kernel<S> {
    fn drop(&mut self) {
        // CUDA's documents promise no wait before code is taken from queued work.
        self.usage.finish().iter().for_each(|mark| drop(mark.wait()));
    }
}

impl<S> fmt::Debug for Kernel<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.name, self.device.properties().id)
    }
}
