//! The code that one transaction may call.

use std::collections::HashMap;
use std::sync::LazyLock;

use miden_core::Word;
use miden_processor::{LoadedMastForest, MastForestStore};
use miden_protocol::account::AccountCode;
use miden_tx::TransactionMastStore;

/// The kernel and the standard libraries. Loading them takes longer than a proof, so all transactions share them.
static LIBRARIES: LazyLock<TransactionMastStore> = LazyLock::new(TransactionMastStore::new);

/// The procedures of a transaction's accounts, and then those of the libraries.
pub(super) struct CodeStore(HashMap<Word, LoadedMastForest>);

impl CodeStore {
    pub fn new<'a>(accounts: impl Iterator<Item = &'a AccountCode>) -> Self {
        let mut procedures = HashMap::new();
        for forest in accounts.map(AccountCode::loaded_mast_forest) {
            procedures
                .extend(forest.mast_forest().local_procedure_digests().map(|root| (root, forest.clone())));
        }
        Self(procedures)
    }
}

impl MastForestStore for CodeStore {
    fn get(&self, root: &Word) -> Option<LoadedMastForest> {
        self.0.get(root).cloned().or_else(|| LIBRARIES.get(root))
    }
}
