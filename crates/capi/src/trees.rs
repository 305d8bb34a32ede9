//! Commitments to host memory, and their openings.

use std::any::Any;
use std::ffi::{c_char, c_int};

use hashmill::merkle::{Digest, ExtendedTree, MerkleHasher, Opening, SharedHasher, Tree};
use hashmill::poly::RootsOfUnity;
use hashmill::{Encoding, Field, Goldilocks, ShapeError};

use crate::engine::{engine_of, hashmill_engine};
use crate::instance::{
    WordField, describe_wrong_width, parse_hasher, parse_instance, parse_permutation, with_hasher,
};
use crate::matrix::{
    HASHMILL_CANONICAL_64, convert, encoding_of, hashmill_digest, hashmill_matrix, host_matrix,
};
use crate::pointers::{NewHandle, Output, array, free, one};
use crate::status::{Failure, Result, guard, guard_value};

/// A Merkle tree with every layer, on the GPU that built it or else on the host.
///
/// Its nodes are a heap of 2n digests, where n is the number of rows rounded up to a power of two. The root
/// is in slot 1, the children of slot i are in 2i and 2i + 1, and the hash of row r is in slot n + r.
pub struct hashmill_tree(pub(crate) AnyTree);

pub(crate) enum AnyTree {
    Plain(Tree<()>),
    Monty31Lde(ExtendedTree<SharedHasher<Field>>),
    GoldilocksLde(ExtendedTree<SharedHasher<Goldilocks>>),
}

/// Evaluates `$body` with the tree in a `AnyTree`.
macro_rules! with_tree {
    ($any_tree:expr, $tree:ident => $body:expr) => {
        match $any_tree {
            AnyTree::Plain($tree) => $body,
            AnyTree::Monty31Lde(lde) => {
                let $tree = lde.tree();
                $body
            }
            AnyTree::GoldilocksLde(lde) => {
                let $tree = lde.tree();
                $body
            }
        }
    };
}

impl AnyTree {
    fn get_depth(&self) -> usize {
        with_tree!(self, tree => tree.depth())
    }

    /// The LDE, which must be over the field type `F`.
    fn get_lde<F: WordField>(&self) -> Result<&ExtendedTree<SharedHasher<F>>> {
        let lde: &dyn Any = match self {
            Self::Plain(_) => {
                return Err(Failure::argument("only the tree of an extension keeps its matrix"));
            }
            Self::Monty31Lde(lde) => lde,
            Self::GoldilocksLde(lde) => lde,
        };
        lde.downcast_ref().ok_or_else(|| describe_wrong_width::<F::Word>("this tree"))
    }
}

/// The claim that a row of a committed matrix has these values.
#[repr(C)]
pub struct hashmill_opening {
    pub row: usize,
    pub values: *const u32,
    pub value_count: usize,
    /// That of the values.
    pub encoding: u32,
    /// The sibling at each level, starting beside the row's own hash.
    pub path: *const hashmill_digest,
    pub path_length: usize,
}

/// The same over Goldilocks.
#[repr(C)]
pub struct hashmill_opening64 {
    pub row: usize,
    pub values: *const u64,
    pub value_count: usize,
    pub path: *const hashmill_digest,
    pub path_length: usize,
}

unsafe fn get_tree<'a>(tree: *mut hashmill_tree) -> Result<&'a AnyTree> {
    // SAFETY: the caller answers for it.
    Ok(&unsafe { one(tree, "tree") }?.0)
}

/// Writes the hash of each row of `matrix` to `digests`.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_hash_rows(
    engine: *mut hashmill_engine,
    instance: *const c_char,
    matrix: *const hashmill_matrix,
    digests: *mut hashmill_digest,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (engine, instance) = unsafe { (engine_of(engine)?, parse_instance(instance)?) };
        with_hasher!(instance, hasher => {
            // SAFETY: the header's rules.
            let matrix = unsafe { host_matrix(&hasher, matrix) }?;
            // SAFETY: the header's rules.
            let digests = unsafe { Output::array(digests.cast(), matrix.rows(), "digests") }?;
            digests.fill(engine.hash_rows(hasher, &matrix)?);
        });
        Ok(())
    })
}

/// Writes `count` parents, each the hash of the next two of `children`.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_fold(
    engine: *mut hashmill_engine,
    instance: *const c_char,
    children: *const hashmill_digest,
    parents: *mut hashmill_digest,
    count: usize,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (engine, instance, children, parents) = unsafe {
            let children = array(children.cast(), count.saturating_mul(2), "children")?;
            let parents = Output::array(parents.cast(), count, "parents")?;
            (engine_of(engine)?, parse_instance(instance)?, children, parents)
        };
        parents.fill(with_hasher!(instance, hasher => engine.fold(hasher, children))?);
        Ok(())
    })
}

/// Permutes in place each state among `word_count` Montgomery words. A state has 16 or 24, by the instance,
/// which must be Poseidon2 over a 31-bit field.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_permute(
    engine: *mut hashmill_engine,
    instance: *const c_char,
    states: *mut u32,
    word_count: usize,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (engine, instance, input, output) = unsafe {
            let (input, output) =
                (array(states, word_count, "states")?, Output::array(states, word_count, "states")?);
            (engine_of(engine)?, parse_permutation(instance)?, input, output)
        };
        output.fill(engine.permute(instance, input)?);
        Ok(())
    })
}

/// The tree over the rows of `matrix`, which it does not keep. For "risc0" their number is a power of two.
/// The caller frees `*tree`, which is NULL after a failure.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_commit(
    engine: *mut hashmill_engine,
    instance: *const c_char,
    matrix: *const hashmill_matrix,
    tree: *mut *mut hashmill_tree,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (handle, engine, instance) =
            unsafe { (NewHandle::at(tree, "tree")?, engine_of(engine)?, parse_instance(instance)?) };
        let tree = with_hasher!(instance, hasher => {
            // SAFETY: the header's rules.
            let matrix = unsafe { host_matrix(&hasher, matrix) }?;
            engine.commit(hasher, &matrix)?.with_instance(())
        });
        handle.set(hashmill_tree(AnyTree::Plain(tree)));
        Ok(())
    })
}

/// Extends each column to `blowup` times its height, and commits to that in bit-reversed order, as Plonky3's
/// PCS does. `shift` is the coset's, canonical, or 0 for the instance's usual one. The tree keeps the
/// extension.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_commit_extension(
    engine: *mut hashmill_engine,
    instance: *const c_char,
    matrix: *const hashmill_matrix,
    blowup: usize,
    shift: u32,
    tree: *mut *mut hashmill_tree,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { commit_lde(engine, instance, matrix, (blowup, shift), tree, AnyTree::Monty31Lde) })
}

/// The same over Goldilocks.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_commit_extension64(
    engine: *mut hashmill_engine,
    instance: *const c_char,
    matrix: *const hashmill_matrix,
    blowup: usize,
    shift: u64,
    tree: *mut *mut hashmill_tree,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { commit_lde(engine, instance, matrix, (blowup, shift), tree, AnyTree::GoldilocksLde) })
}

unsafe fn commit_lde<F: WordField>(
    engine: *mut hashmill_engine,
    instance: *const c_char,
    matrix: *const hashmill_matrix,
    (blowup, shift): (usize, F::Word),
    tree: *mut *mut hashmill_tree,
    wrap: fn(ExtendedTree<SharedHasher<F>>) -> AnyTree,
) -> Result<()> {
    // SAFETY: the caller answers for all three.
    let (handle, engine, hasher) =
        unsafe { (NewHandle::at(tree, "tree")?, engine_of(engine)?, parse_hasher::<F>(instance)?) };
    // SAFETY: the caller answers for it.
    let matrix = unsafe { host_matrix(&hasher, matrix) }?;
    let lde = engine.commit_extension(hasher, &matrix, blowup, (shift != 0.into()).then_some(shift))?;
    handle.set(hashmill_tree(wrap(lde)));
    Ok(())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_tree_free(tree: *mut hashmill_tree) {
    // SAFETY: the header's rules.
    unsafe { free(tree) }
}

/// The commitment.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_tree_root(tree: *mut hashmill_tree, root: *mut hashmill_digest) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        Output::one(root.cast(), "root")?.set(with_tree!(get_tree(tree)?, tree => tree.root()));
        Ok(())
    })
}

/// How many rows it commits to, or 0 on failure.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_tree_rows(tree: *mut hashmill_tree) -> usize {
    // SAFETY: the header's rules.
    guard_value(0, || Ok(with_tree!(unsafe { get_tree(tree) }?, tree => tree.rows())))
}

/// The length of a path: the logarithm of n. It is 0 for one row, and on failure.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_tree_depth(tree: *mut hashmill_tree) -> usize {
    // SAFETY: the header's rules.
    guard_value(0, || unsafe { get_tree(tree) }.map(AnyTree::get_depth))
}

/// Writes the whole heap, whose `length` must be 2n.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_tree_nodes(
    tree: *mut hashmill_tree,
    nodes: *mut hashmill_digest,
    length: usize,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (tree, nodes) = unsafe { (get_tree(tree)?, Output::array(nodes.cast(), length, "nodes")?) };
        ShapeError::ensure_equal("the number of this tree's slots", 2 << tree.get_depth(), length)?;
        nodes.fill(with_tree!(tree, tree => tree.nodes())?.iter().copied());
        Ok(())
    })
}

/// Writes the path of each of `count` rows, one after another, in one trip to the GPU. `length` must be
/// `count` times the depth.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_tree_open(
    tree: *mut hashmill_tree,
    rows: *const usize,
    count: usize,
    paths: *mut hashmill_digest,
    length: usize,
) -> c_int {
    guard(|| {
        // SAFETY: the header's rules.
        let (tree, rows, paths) = unsafe {
            (get_tree(tree)?, array(rows, count, "rows")?, Output::array(paths.cast(), length, "paths")?)
        };
        ShapeError::ensure_equal("the number of digests in these paths", count * tree.get_depth(), length)?;
        paths.fill(
            with_tree!(tree, tree => tree.open_many(rows))?.into_iter().flat_map(|opening| opening.path),
        );
        Ok(())
    })
}

/// Writes `count` rows of the extension that a tree of `hashmill_commit_extension` keeps, in the encoding of
/// the matrix that it was made from. `length` must be `count` times the columns.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_tree_values(
    tree: *mut hashmill_tree,
    rows: *const usize,
    count: usize,
    values: *mut u32,
    length: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { read_lde_rows::<Field>(tree, (rows, count), (values, length)) })
}

/// The same for a tree of `hashmill_commit_extension64`.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_tree_values64(
    tree: *mut hashmill_tree,
    rows: *const usize,
    count: usize,
    values: *mut u64,
    length: usize,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe { read_lde_rows::<Goldilocks>(tree, (rows, count), (values, length)) })
}

unsafe fn read_lde_rows<F: WordField>(
    tree: *mut hashmill_tree,
    (rows, count): (*const usize, usize),
    (values, length): (*mut F::Word, usize),
) -> Result<()> {
    // SAFETY: the caller answers for all three.
    let (tree, rows, values) =
        unsafe { (get_tree(tree)?, array(rows, count, "rows")?, Output::array(values, length, "values")?) };
    let lde = tree.get_lde::<F>()?;
    let needed = count.saturating_mul(lde.matrix()?.columns());
    ShapeError::ensure_equal("the number of values in these rows", needed, length)?;
    values.fill(lde.rows(rows)?.into_iter().flatten());
    Ok(())
}

/// HASHMILL_OK if the opening leads to `root`, else HASHMILL_MISMATCH or an error. The hash does not tell a
/// row from a padded one, or a leaf from a node. So the verifier must know `rows` and `columns` for itself,
/// and not take them from the prover.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_verify_opening(
    instance: *const c_char,
    root: *const hashmill_digest,
    rows: usize,
    columns: usize,
    opening: *const hashmill_opening,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let hashmill_opening { row, values, value_count, encoding, path, path_length } =
            *one(opening, "opening")?;
        let claim = Claim::<Field> { row, values, value_count, encoding, path, path_length };
        claim.verify(instance, root, rows, columns)
    })
}

/// The same over Goldilocks.
#[must_use]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hashmill_verify_opening64(
    instance: *const c_char,
    root: *const hashmill_digest,
    rows: usize,
    columns: usize,
    opening: *const hashmill_opening64,
) -> c_int {
    // SAFETY: the header's rules.
    guard(|| unsafe {
        let hashmill_opening64 { row, values, value_count, path, path_length } = *one(opening, "opening")?;
        let encoding = HASHMILL_CANONICAL_64;
        let claim = Claim::<Goldilocks> { row, values, value_count, encoding, path, path_length };
        claim.verify(instance, root, rows, columns)
    })
}

/// An opening of either width.
struct Claim<F: WordField> {
    row: usize,
    values: *const F::Word,
    value_count: usize,
    encoding: u32,
    path: *const hashmill_digest,
    path_length: usize,
}

impl<F: WordField> Claim<F> {
    unsafe fn verify(
        self,
        instance: *const c_char,
        root: *const hashmill_digest,
        rows: usize,
        columns: usize,
    ) -> Result<()> {
        // SAFETY: the caller answers for both.
        let (hasher, &root) = unsafe { (parse_hasher::<F>(instance)?, one::<Digest>(root.cast(), "root")?) };
        // The prover chose these lengths, so they are checked before anything of that size is copied.
        ShapeError::ensure_equal("the number of values in a row", columns, self.value_count)?;
        ShapeError::ensure_within(
            "the number of digests in a path",
            0,
            usize::BITS as usize,
            self.path_length,
        )?;
        // SAFETY: the caller answers for both.
        let (values, path) = unsafe {
            (array(self.values, columns, "values")?, array(self.path.cast(), self.path_length, "path")?)
        };
        let mut values = values.to_vec();
        if encoding_of::<F::Word>(self.encoding)? == Encoding::Montgomery {
            convert(hasher.roots().field(), &mut values, F::decode)?;
        }
        Ok(Opening { row: self.row, path: path.to_vec() }.verify(hasher, root, rows, columns, &values)?)
    }
}
