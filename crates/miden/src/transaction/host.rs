//! A host that prints nothing of a transaction's witness.

use std::sync::{Arc, LazyLock};

use miden_core::Word;
use miden_core::events::{EventId, EventName};
use miden_core_lib::handlers::debug::noop_debug_handlers;
use miden_processor::advice::AdviceMutation;
use miden_processor::event::EventError;
use miden_processor::{BaseHost, LoadedMastForest, ProcessorState, SyncHost};
use miden_protocol::assembly::debuginfo::{Location, SourceFile, SourceSpan};

static DEBUG_EVENTS: LazyLock<Vec<EventId>> =
    LazyLock::new(|| noop_debug_handlers().iter().map(|(name, _)| name.to_event_id()).collect());

/// Delegates everything to its host except the core library's debug events. With those, any script could make Miden's
/// own host print the stack and the memory to standard output.
pub(super) struct SilentHost<H>(pub H);

impl<H: BaseHost> BaseHost for SilentHost<H> {
    fn get_label_and_source_file(&self, location: &Location) -> (SourceSpan, Option<Arc<SourceFile>>) {
        self.0.get_label_and_source_file(location)
    }

    fn resolve_event(&self, event_id: EventId) -> Option<&EventName> {
        self.0.resolve_event(event_id)
    }
}

impl<H: SyncHost> SyncHost for SilentHost<H> {
    fn get_mast_forest(&self, node_digest: &Word) -> Option<LoadedMastForest> {
        self.0.get_mast_forest(node_digest)
    }

    fn on_event(&mut self, process: &ProcessorState<'_>) -> Result<Vec<AdviceMutation>, EventError> {
        let is_debug_event = DEBUG_EVENTS.contains(&EventId::from_felt(process.get_stack_item(0)));
        if is_debug_event { Ok(Vec::new()) } else { self.0.on_event(process) }
    }
}
