//! A real transaction, from Miden's testing crates.

use anyhow::Result;
use miden_protocol::account::auth::AuthScheme;
use miden_protocol::asset::FungibleAsset;
use miden_protocol::note::NoteType;
use miden_protocol::testing::account_id::ACCOUNT_ID_SENDER;
use miden_protocol::transaction::{TransactionInputs, TransactionScript};
use miden_testing::{Auth, MockChain};

/// A wallet that signs with `auth_scheme` receives a pay-to-ID note, and then runs any `script`.
pub fn execute_transfer(
    auth_scheme: AuthScheme,
    script: Option<TransactionScript>,
) -> Result<TransactionInputs> {
    let mut chain = MockChain::builder();
    let wallet = chain.add_existing_wallet(Auth::BasicAuth { auth_scheme })?.id();
    let note = chain.add_p2id_note(
        ACCOUNT_ID_SENDER.try_into()?,
        wallet,
        &[FungibleAsset::mock(250)],
        NoteType::Public,
    )?;
    let chain = chain.build()?;
    let transfer = chain.build_transaction(wallet).authenticated_input_note(note.id());
    let transfer =
        script.into_iter().fold(transfer, |transfer, script| transfer.tx_script(script)).build()?;
    Ok(tokio::runtime::Builder::new_current_thread().build()?.block_on(Box::pin(transfer.execute()))?.into())
}
