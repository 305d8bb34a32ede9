// hashmill: NTTs, Merkle trees and memory-hard hashes on CUDA, OpenCL and CPU SIMD.
//
// This file is generated from the library's source. To write it again:
//     HASHMILL_WRITE_HEADER=1 cargo test -p hashmill-capi
//
// Results. A function that returns `int` gives HASHMILL_OK (0), a negative answer (above 0), or an error
// (below 0). So 0 always means "done, and the answer is yes". For any other, `hashmill_last_error` says why.
//
// Ownership. Each handle belongs to the caller, who frees it once with its `_free` function, after all calls
// on it have returned. Those functions accept NULL. Handles may be freed in any order, an engine before its
// trees and streams too. All other memory stays the caller's: the library neither keeps nor frees a pointer,
// unless the function says so. A string that a function returns is the library's.
//
// Threads. Any number of threads may use one handle at once. Nothing may change memory that a call is
// reading, or touch memory that it is writing. After `fork`, a child must not use its parent's handles.
//
// Pointers. A string ends in NUL. An array may be NULL if its length is 0, and lengths count elements. Other
// pointers may be NULL only where that is said. A NULL, a misaligned pointer, an impossible length and a
// panic inside the library are all errors. What the library cannot see is a host array that is shorter than
// its length says, or a handle that was freed.

#ifndef HASHMILL_H
#define HASHMILL_H

#include <stddef.h>
#include <stdint.h>

// Marks each function that can fail, so that ignoring its result is a warning.
#if defined(__GNUC__) || defined(__clang__)
#define HASHMILL_MUST_USE __attribute__((warn_unused_result))
#elif defined(__cplusplus) && __cplusplus >= 201703L
#define HASHMILL_MUST_USE [[nodiscard]]
#else
#define HASHMILL_MUST_USE
#endif

// Done, and the answer is yes.
#define HASHMILL_OK 0

// The hash, the password or the opening is wrong.
#define HASHMILL_MISMATCH 1

// The hash is right, but does not meet the target.
#define HASHMILL_LOW_DIFFICULTY 2

// The stored hash is weaker than the wanted setting.
#define HASHMILL_REHASH 3

// A pointer, length, name or value is wrong.
#define HASHMILL_ERROR_ARGUMENT -1

// An Argon2 item asks for more than the engine's limits allow.
#define HASHMILL_ERROR_LIMIT -2

// The host or a device is out of memory.
#define HASHMILL_ERROR_MEMORY -3

// A device or its driver is missing, has failed, or has given a wrong answer to a check.
#define HASHMILL_ERROR_DEVICE -4

// The engine's cancel flag was raised.
#define HASHMILL_ERROR_CANCELLED -5

// The system failed, as by giving no random numbers.
#define HASHMILL_ERROR_SYSTEM -6

// The library panicked, which is a bug in it.
#define HASHMILL_ERROR_PANIC -7

// Room for the PHC string and its NUL under any setting whose tag has at most 32 bytes.
#define HASHMILL_PHC_CAPACITY 128

// A layout: each row's cells lie side by side, as in C and Plonky3.
#define HASHMILL_ROW_MAJOR 0

// A layout: each column's do, as in RISC Zero.
#define HASHMILL_COLUMN_MAJOR 1

// An encoding of a 31-bit field: an element is a `uint32_t` with its value, from 0 to p - 1.
#define HASHMILL_CANONICAL 0

// An encoding of a 31-bit field: an element is its value times 2^32 modulo p, as provers keep it in memory.
#define HASHMILL_MONTGOMERY 1

// The only encoding of Goldilocks: an element is a `uint64_t` with its value, from 0 to p - 1.
#define HASHMILL_CANONICAL_64 2

// A kind of transform: from coefficients to the values at shift * w^i, where the order of w is the height.
#define HASHMILL_FORWARD 0

// From those values to coefficients.
#define HASHMILL_INVERSE 1

// From the values at w^i to those at shift * v^i, where the order of v is `blowup` times that of w.
#define HASHMILL_EXTENSION 2

// An order: result i is in row i.
#define HASHMILL_NATURAL 0

// An order: result i is in the row whose number has the bits of i backward.
#define HASHMILL_BIT_REVERSED 1

// A flag that stops jobs from another thread. It cannot be lowered again.
typedef struct hashmill_cancel hashmill_cancel;

// Runs jobs on the CPU and on GPUs. It keeps compiled kernels and memory between jobs, so make one and
// share it.
typedef struct hashmill_engine hashmill_engine;

// One of the caller's own CUDA streams or OpenCL queues, for work on the caller's device memory. Keep it for
// as long as that stream: it remembers which scratch memory the stream may use again without waiting.
//
// Device memory is passed as a CUDA device pointer or a `cl_mem`. The driver is asked whether it is this
// device's and whether its allocation has the room. Digests and elements must be aligned to 16 bytes. The
// memory must stay until the work that was queued on it has ended.
//
// The `hashmill_queue_` functions copy nothing, and return without waiting. So they cannot report on the
// data, and take a word that is outside the field modulo p. The first use of a kernel does wait, while it is
// compiled and checked.
typedef struct hashmill_stream hashmill_stream;

// A Merkle tree with every layer, on the GPU that built it or else on the host.
//
// Its nodes are a heap of 2n digests, where n is the number of rows rounded up to a power of two. The root
// is in slot 1, the children of slot i are in 2i and 2i + 1, and the hash of row r is in slot n + r.
typedef struct hashmill_tree hashmill_tree;

// How to set up an engine. Each number that is 0 has its default.
typedef struct hashmill_options {
    // As for `hashmill_engine_new`.
    const char *devices;
    // The most CPU threads to use; all cores by default.
    size_t threads;
    // The most bytes to allocate on each device, and as the CPU's scratch memory.
    uint64_t max_memory;
    // The most bytes of memory that an Argon2 item may ask for; 4 GiB by default.
    uint64_t max_argon2_memory;
    // The most for that times its passes; 64 GiB by default.
    uint64_t max_argon2_work;
    // The most bytes in its tag; 1 MiB by default.
    uint64_t max_argon2_tag;
} hashmill_options;

// Some bytes of the caller's. All zeros means none.
typedef struct hashmill_bytes {
    const uint8_t *data;
    size_t length;
} hashmill_bytes;

// A setting of Argon2.
typedef struct hashmill_argon2_params {
    // RFC 9106's m.
    uint32_t memory_kib;
    // Its t.
    uint32_t passes;
    // Its p.
    uint32_t lanes;
    // 16, or 19 if this is 0.
    uint32_t version;
    // Bytes in the tag, or 32 if this is 0.
    uint32_t tag_length;
} hashmill_argon2_params;

// What "argon2d", "argon2i" and "argon2id" need beside their input.
typedef struct hashmill_argon2 {
    struct hashmill_argon2_params params;
    // At least 8 bytes.
    struct hashmill_bytes salt;
    // The pepper, or all zeros (NULL) for none. An empty one that is not NULL is an error.
    struct hashmill_bytes secret;
    struct hashmill_bytes associated_data;
} hashmill_argon2;

// One thing to hash.
typedef struct hashmill_item {
    // An algorithm's name or alias, in any letter case.
    const char *algo;
    struct hashmill_bytes input;
    // The block's height, which "cn/r" needs and the rest ignore.
    uint64_t height;
    // NULL for a proof of work.
    const struct hashmill_argon2 *argon2;
} hashmill_item;

// What a hash must meet, as pools write it. CryptoNight and Argon2 have 4 or 8 little-endian bytes, and
// Bastion has 32 with the most significant first. One of all zeros is an error, never a pass.
typedef struct hashmill_target {
    uint8_t bytes[32];
    size_t length;
} hashmill_target;

// An item, and what is said of it. It needs a hash, a target or both.
typedef struct hashmill_claim {
    struct hashmill_item item;
    // The claimed hash. With a target it may be all zeros (NULL), as in Bitcoin's Stratum.
    struct hashmill_bytes hash;
    // NULL if the hash need meet none.
    const struct hashmill_target *target;
} hashmill_claim;

// What a share really is, by which a pool spots a block.
typedef struct hashmill_share {
    uint8_t hash[32];
    // The highest difficulty that the hash meets, rounded down.
    double difficulty;
} hashmill_share;

// A password, which need not be text, and its pepper if there is one. The caller wipes both.
typedef struct hashmill_password {
    struct hashmill_bytes password;
    // NULL for none. A pepper of no bytes is an error, so that a key that failed to load is noticed.
    const struct hashmill_bytes *pepper;
} hashmill_password;

// What to search for.
typedef struct hashmill_job {
    // A proof of work.
    const char *algo;
    // Each nonce goes into a copy of this, little-endian: at byte 39, or 76 for Bastion.
    struct hashmill_bytes blob;
    // The block's height, which "cn/r" needs and the rest ignore.
    uint64_t height;
    struct hashmill_target target;
    // The first nonce, and how many to try. They end at 2^32 at the latest.
    uint64_t first_nonce;
    uint64_t nonce_count;
} hashmill_job;

// A nonce whose hash meets the target. The CPU has computed that hash again.
typedef struct hashmill_hit {
    uint32_t nonce;
    uint8_t hash[32];
} hashmill_hit;

// The outcome of a search, or of one range of it. The library owns `hits`.
typedef struct hashmill_found {
    // Every hit among the nonces tried, ascending.
    const struct hashmill_hit *hits;
    size_t hit_count;
    // How many nonces were tried.
    uint64_t hashes;
} hashmill_found;

// Told of each range of nonces that has been finished: `found->hashes` of them from `first_nonce` on.
// `found` lasts until this returns. It is called from the working threads, several at once and in no
// particular order. It may use the engine and raise the flag, but must not throw or `longjmp`.
typedef void (*hashmill_progress)(void *context, uint64_t first_nonce, const struct hashmill_found *found);

// A matrix over the field of an instance. Its `encoding` gives the width of its elements.
typedef struct hashmill_matrix {
    // Host memory; or for a function that takes a stream, a CUDA device pointer or a `cl_mem`.
    const void *cells;
    size_t rows;
    size_t columns;
    uint32_t layout;
    uint32_t encoding;
    // Elements from the start of one row to the next, or of one column if it is column-major. 0 means no gaps.
    size_t stride;
} hashmill_matrix;

// A digest of 32 bytes. Those of Poseidon2 are 8 Montgomery words, or over Goldilocks 4 canonical `uint64_t`.
// Those of a byte hash are its bytes in order. Use `memcpy` for the last two.
typedef struct hashmill_digest {
    uint32_t words[8];
} hashmill_digest;

// The claim that a row of a committed matrix has these values.
typedef struct hashmill_opening {
    size_t row;
    const uint32_t *values;
    size_t value_count;
    // That of the values.
    uint32_t encoding;
    // The sibling at each level, starting beside the row's own hash.
    const struct hashmill_digest *path;
    size_t path_length;
} hashmill_opening;

// The same over Goldilocks.
typedef struct hashmill_opening64 {
    size_t row;
    const uint64_t *values;
    size_t value_count;
    const struct hashmill_digest *path;
    size_t path_length;
} hashmill_opening64;

// A transform of each column of a matrix. The input's height is a power of two, and its rows are in natural
// order. The output has the input's encoding, and no gaps.
typedef struct hashmill_ntt {
    const char *instance;
    uint32_t kind;
    // Canonical. 0 means 1, or for an extension the instance's usual shift.
    uint32_t shift;
    // A power of two for an extension, and else 0.
    size_t blowup;
    // That of the output's rows.
    uint32_t order;
    // That of the output.
    uint32_t layout;
} hashmill_ntt;

// The same over Goldilocks.
typedef struct hashmill_ntt64 {
    const char *instance;
    uint32_t kind;
    uint64_t shift;
    size_t blowup;
    uint32_t order;
    uint32_t layout;
} hashmill_ntt64;

// An element of an instance's extension, constant term first: 4 Montgomery words, or over Goldilocks the bytes of
// 2 canonical `uint64_t`.
typedef struct hashmill_element {
    uint32_t words[4];
} hashmill_element;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Why the last call on this thread that did not succeed did not, in UTF-8; "" if there was none. It is never
// NULL, and lasts until the next such call or the thread's end. It never quotes a password or a stored hash.
const char *hashmill_last_error(void);

// The status of that call, which a function that returns a handle or a size cannot give.
int hashmill_last_status(void);

// The library's version, such as "0.3.0".
const char *hashmill_version(void);

// A new engine, or NULL on failure. `devices` is "auto", "all", or a comma-separated list such as "cpu",
// "cpu:avx2", "cuda:0" or "opencl:1,cpu". A named device that is missing is a failure.
HASHMILL_MUST_USE struct hashmill_engine *hashmill_engine_new(const char *devices);

// A new engine, or NULL on failure.
HASHMILL_MUST_USE
struct hashmill_engine *hashmill_engine_with_options(const struct hashmill_options *options);

// Another handle of the same engine, or NULL on failure. Its jobs end in HASHMILL_ERROR_CANCELLED soon after
// `cancel` is raised, while those started through `engine` go on.
HASHMILL_MUST_USE
struct hashmill_engine *hashmill_engine_with_cancel(struct hashmill_engine *engine,
                                                    struct hashmill_cancel *cancel);

void hashmill_engine_free(struct hashmill_engine *engine);

// Writes the names of the devices that a large job would run on, with commas between them. Under "auto"
// and "all" this starts the driver.
HASHMILL_MUST_USE int hashmill_engine_devices(struct hashmill_engine *engine, char *text, size_t capacity);

// Writes a line for each device that has failed and whose work now goes to the others, or else "". The
// library prints no warnings, so this is how a service learns of it.
HASHMILL_MUST_USE int hashmill_engine_failures(struct hashmill_engine *engine, char *text, size_t capacity);

// Frees the memory that earlier jobs have left on the host and the devices.
HASHMILL_MUST_USE int hashmill_engine_release_memory(struct hashmill_engine *engine);

// A flag that is not raised.
HASHMILL_MUST_USE struct hashmill_cancel *hashmill_cancel_new(void);

// Raises the flag.
HASHMILL_MUST_USE int hashmill_cancel_raise(struct hashmill_cancel *cancel);

void hashmill_cancel_free(struct hashmill_cancel *cancel);

// The name of each algorithm in turn, and NULL after the last.
const char *hashmill_algorithm_name(size_t index);

// The hash of one input under a proof of work, such as "cn/r", "argon2/chukwa" or "bastion". Only "cn/r"
// uses the `height`. `hash` may be the input's own memory, and is left alone after a failure.
//
HASHMILL_MUST_USE
int hashmill_hash(struct hashmill_engine *engine,
                  const char *algo,
                  const uint8_t *input,
                  size_t length,
                  uint64_t height,
                  uint8_t hash[32]);

// The same for `count` inputs of `length` bytes each, which lie end to end. `hashes` gets 32 bytes for each,
// and must not overlap them. This is the fastest form of batch, and holds no pointers to pin.
HASHMILL_MUST_USE
int hashmill_hash_many(struct hashmill_engine *engine,
                       const char *algo,
                       const uint8_t *inputs,
                       size_t length,
                       size_t count,
                       uint64_t height,
                       uint8_t *hashes);

// Hashes `count` items, whose algorithms, lengths and settings mix freely. Hash `i` starts at byte
// `i * stride` of `hashes`, and zeros fill the rest of its `stride` bytes, or all if it failed.
//
// Every batch that has `results` goes like this. A bad item spoils no other. `results` is NULL, or gets a
// status for each item. The call returns the first error among those, or else the first negative answer, or
// else HASHMILL_OK; the message is that item's, and gives its index if there are several.
HASHMILL_MUST_USE
int hashmill_hash_items(struct hashmill_engine *engine,
                        const struct hashmill_item *items,
                        size_t count,
                        uint8_t *hashes,
                        size_t stride,
                        int *results);

// How many items of `algo` to pass at once to keep the running devices full, or 0 on failure. It asks the
// system how much memory is free, so keep the answer.
HASHMILL_MUST_USE size_t hashmill_preferred_batch(struct hashmill_engine *engine, const char *algo);

// The target for a difficulty, by the rule of the pools of `algo`. The difficulty is positive, and whole
// except for Bastion. After a failure `target` is all zeros.
HASHMILL_MUST_USE
int hashmill_target_from_difficulty(const char *algo,
                                    double difficulty,
                                    struct hashmill_target *target);

// Hashes `count` claims' items and judges each: HASHMILL_OK, HASHMILL_MISMATCH, HASHMILL_LOW_DIFFICULTY or
// an error. Hashes are compared in constant time. `results` is as in `hashmill_hash_items`. A `count` of 0 is
// an error.
//
// `shares` is NULL, or has room for `count`. Each is all zeros if its item is no proof of work, or got an
// error.
HASHMILL_MUST_USE
int hashmill_verify(struct hashmill_engine *engine,
                    const struct hashmill_claim *claims,
                    size_t count,
                    struct hashmill_share *shares,
                    int *results);

// Writes the PHC string of Argon2id under a fresh salt, or "" if that fails. With NULL `params` the setting
// is 64 MiB, 3 passes and 4 lanes.
//
// An empty password, a null that was exported as text, a disabled account's marker and a stored hash are
// errors, since anyone who reads or guesses such a value could log in with it.
HASHMILL_MUST_USE
int hashmill_hash_password(struct hashmill_engine *engine,
                           const struct hashmill_argon2_params *params,
                           const char *password,
                           size_t length,
                           char *phc,
                           size_t capacity);

// The same for `count` passwords. String `i` starts at byte `i * capacity` of `phcs`. `results` is as in
// `hashmill_hash_items`.
HASHMILL_MUST_USE
int hashmill_hash_passwords(struct hashmill_engine *engine,
                            const struct hashmill_argon2_params *params,
                            const struct hashmill_password *passwords,
                            size_t count,
                            char *phcs,
                            size_t capacity,
                            int *results);

// HASHMILL_OK if the password is that of the `stored` hash, else HASHMILL_MISMATCH or an error. That is a
// PHC string of Argon2, bare or as Django, Spring Security, Dovecot or OpenLDAP keeps it.
HASHMILL_MUST_USE
int hashmill_verify_password(struct hashmill_engine *engine,
                             const char *stored,
                             const char *password,
                             size_t length);

// The same for `count` pairs, of which there must be at least one. `results` is as in
// `hashmill_hash_items`.
HASHMILL_MUST_USE
int hashmill_verify_passwords(struct hashmill_engine *engine,
                              const char *const *stored,
                              const struct hashmill_password *passwords,
                              size_t count,
                              int *results);

// HASHMILL_REHASH if a hash under `params`, which may be NULL, would be stronger than the `stored` one in
// some respect and weaker in none; else HASHMILL_OK or an error. It hashes nothing.
HASHMILL_MUST_USE
int hashmill_audit_password(const char *stored,
                            const struct hashmill_argon2_params *params);

// Tries the job's nonces until done, or until `cancel`, which may be NULL, is raised. That is no error:
// `hashes` says how many were tried. The caller frees `*found`, which is NULL after a failure.
HASHMILL_MUST_USE
int hashmill_search(struct hashmill_engine *engine,
                    const struct hashmill_job *job,
                    struct hashmill_cancel *cancel,
                    const struct hashmill_found **found);

// Frees what `hashmill_search` gave.
void hashmill_found_free(const struct hashmill_found *found);

// Like `hashmill_search`, but passes hits to `progress` as they come, along with `context`. No call of it
// outlasts this one.
HASHMILL_MUST_USE
int hashmill_search_with(struct hashmill_engine *engine,
                         const struct hashmill_job *job,
                         struct hashmill_cancel *cancel,
                         hashmill_progress progress,
                         void *context);

// Turns canonical values of a 31-bit field into Montgomery words, in place.
//
// An `instance` names a field, its extension and roots of unity, and a tree's hash. It is one of Poseidon2's:
// "risc0", "babybear16", "babybear24", "koalabear16", "koalabear24", "goldilocks8" or "goldilocks12". Or it is
// "babybear", "koalabear" or "goldilocks", and then "-keccak", "-keccak256", "-blake3", "-sha256" or
// "-sha256-compress". Where a signature has a field's values as `uint32_t`, Goldilocks needs the function whose
// name ends in 64. In host memory, a value outside the field is always an error.
HASHMILL_MUST_USE
int hashmill_to_montgomery(const char *instance,
                           uint32_t *words,
                           size_t count);

// Turns Montgomery words into canonical values, in place.
HASHMILL_MUST_USE int hashmill_to_canonical(const char *instance, uint32_t *words, size_t count);

// Writes the hash of each row of `matrix` to `digests`.
HASHMILL_MUST_USE
int hashmill_hash_rows(struct hashmill_engine *engine,
                       const char *instance,
                       const struct hashmill_matrix *matrix,
                       struct hashmill_digest *digests);

// Writes `count` parents, each the hash of the next two of `children`.
HASHMILL_MUST_USE
int hashmill_fold(struct hashmill_engine *engine,
                  const char *instance,
                  const struct hashmill_digest *children,
                  struct hashmill_digest *parents,
                  size_t count);

// Permutes in place each state among `word_count` Montgomery words. A state has 16 or 24, by the instance,
// which must be Poseidon2 over a 31-bit field.
HASHMILL_MUST_USE
int hashmill_permute(struct hashmill_engine *engine,
                     const char *instance,
                     uint32_t *states,
                     size_t word_count);

// The tree over the rows of `matrix`, which it does not keep. For "risc0" their number is a power of two.
// The caller frees `*tree`, which is NULL after a failure.
HASHMILL_MUST_USE
int hashmill_commit(struct hashmill_engine *engine,
                    const char *instance,
                    const struct hashmill_matrix *matrix,
                    struct hashmill_tree **tree);

// Extends each column to `blowup` times its height, and commits to that in bit-reversed order, as Plonky3's
// PCS does. `shift` is the coset's, canonical, or 0 for the instance's usual one. The tree keeps the
// extension.
HASHMILL_MUST_USE
int hashmill_commit_extension(struct hashmill_engine *engine,
                              const char *instance,
                              const struct hashmill_matrix *matrix,
                              size_t blowup,
                              uint32_t shift,
                              struct hashmill_tree **tree);

// The same over Goldilocks.
HASHMILL_MUST_USE
int hashmill_commit_extension64(struct hashmill_engine *engine,
                                const char *instance,
                                const struct hashmill_matrix *matrix,
                                size_t blowup,
                                uint64_t shift,
                                struct hashmill_tree **tree);

void hashmill_tree_free(struct hashmill_tree *tree);

// The commitment.
HASHMILL_MUST_USE int hashmill_tree_root(struct hashmill_tree *tree, struct hashmill_digest *root);

// How many rows it commits to, or 0 on failure.
HASHMILL_MUST_USE size_t hashmill_tree_rows(struct hashmill_tree *tree);

// The length of a path: the logarithm of n. It is 0 for one row, and on failure.
HASHMILL_MUST_USE size_t hashmill_tree_depth(struct hashmill_tree *tree);

// Writes the whole heap, whose `length` must be 2n.
HASHMILL_MUST_USE
int hashmill_tree_nodes(struct hashmill_tree *tree,
                        struct hashmill_digest *nodes,
                        size_t length);

// Writes the path of each of `count` rows, one after another, in one trip to the GPU. `length` must be
// `count` times the depth.
HASHMILL_MUST_USE
int hashmill_tree_open(struct hashmill_tree *tree,
                       const size_t *rows,
                       size_t count,
                       struct hashmill_digest *paths,
                       size_t length);

// Writes `count` rows of the extension that a tree of `hashmill_commit_extension` keeps, in the encoding of
// the matrix that it was made from. `length` must be `count` times the columns.
HASHMILL_MUST_USE
int hashmill_tree_values(struct hashmill_tree *tree,
                         const size_t *rows,
                         size_t count,
                         uint32_t *values,
                         size_t length);

// The same for a tree of `hashmill_commit_extension64`.
HASHMILL_MUST_USE
int hashmill_tree_values64(struct hashmill_tree *tree,
                           const size_t *rows,
                           size_t count,
                           uint64_t *values,
                           size_t length);

// HASHMILL_OK if the opening leads to `root`, else HASHMILL_MISMATCH or an error. The hash does not tell a
// row from a padded one, or a leaf from a node. So the verifier must know `rows` and `columns` for itself,
// and not take them from the prover.
HASHMILL_MUST_USE
int hashmill_verify_opening(const char *instance,
                            const struct hashmill_digest *root,
                            size_t rows,
                            size_t columns,
                            const struct hashmill_opening *opening);

// The same over Goldilocks.
HASHMILL_MUST_USE
int hashmill_verify_opening64(const char *instance,
                              const struct hashmill_digest *root,
                              size_t rows,
                              size_t columns,
                              const struct hashmill_opening64 *opening);

// Fills the `length` cells of `output`. If it overlaps the input, that costs a copy.
HASHMILL_MUST_USE
int hashmill_transform(struct hashmill_engine *engine,
                       const struct hashmill_ntt *ntt,
                       const struct hashmill_matrix *input,
                       uint32_t *output,
                       size_t length);

// The same over Goldilocks.
HASHMILL_MUST_USE
int hashmill_transform64(struct hashmill_engine *engine,
                         const struct hashmill_ntt64 *ntt,
                         const struct hashmill_matrix *input,
                         uint64_t *output,
                         size_t length);

// Replaces each element with the sum of it and all before it. A value outside the field leaves them
// unchanged. After another error some may have been replaced. Both hold for the next two functions too.
HASHMILL_MUST_USE
int hashmill_prefix_sum(struct hashmill_engine *engine,
                        const char *instance,
                        struct hashmill_element *elements,
                        size_t count);

// Replaces each element with the product of it and all before it.
HASHMILL_MUST_USE
int hashmill_prefix_product(struct hashmill_engine *engine,
                            const char *instance,
                            struct hashmill_element *elements,
                            size_t count);

// Divides the polynomial whose coefficients are `elements`, constant term first, by x - z. The quotient
// replaces it, with a zero in the last slot. `remainder` is written after that.
HASHMILL_MUST_USE
int hashmill_divide(struct hashmill_engine *engine,
                    const char *instance,
                    struct hashmill_element *elements,
                    size_t count,
                    const struct hashmill_element *z,
                    struct hashmill_element *remainder);

// Gives the `cl_context` or `CUcontext` of one of the engine's devices, such as "opencl:0". It lasts as long
// as the engine. Queues and memory of OpenCL must be made in it. CUDA's is the primary context, which the
// runtime API uses by itself.
HASHMILL_MUST_USE
int hashmill_engine_context(struct hashmill_engine *engine,
                            const char *device,
                            void **context);

// Wraps `native`: a `cudaStream_t`, which may be NULL for the default stream, or an in-order
// `cl_command_queue`. It stays the caller's, and must outlive `*stream`. `cudaStreamPerThread` is refused,
// since it is not one stream. The caller frees `*stream`, which is NULL after a failure.
HASHMILL_MUST_USE
int hashmill_stream_new(struct hashmill_engine *engine,
                        const char *device,
                        void *native,
                        struct hashmill_stream **stream);

// Waits for all work on the stream. The driver's own wait does as well.
HASHMILL_MUST_USE int hashmill_stream_wait(struct hashmill_stream *stream);

// Waits for the stream, and lets go of it.
void hashmill_stream_free(struct hashmill_stream *stream);

// Writes the hash of each row of `matrix` to `digests`. As in every hash, the two must not overlap.
HASHMILL_MUST_USE
int hashmill_queue_hash_rows(struct hashmill_stream *stream,
                             const char *instance,
                             const struct hashmill_matrix *matrix,
                             void *digests);

// Writes `count` parents, each the hash of the next two of `children`.
HASHMILL_MUST_USE
int hashmill_queue_fold(struct hashmill_stream *stream,
                        const char *instance,
                        const void *children,
                        void *parents,
                        size_t count);

// As `hashmill_permute`.
HASHMILL_MUST_USE
int hashmill_queue_permute(struct hashmill_stream *stream,
                           const char *instance,
                           void *states,
                           size_t word_count);

// Builds the heap of `hashmill_tree` over the rows of `matrix`, in the 2n digests of `nodes`. `length` must
// be 2n. Slot 0 is left alone.
HASHMILL_MUST_USE
int hashmill_queue_commit(struct hashmill_stream *stream,
                          const char *instance,
                          const struct hashmill_matrix *matrix,
                          void *nodes,
                          size_t length);

// Completes a heap whose second half already holds the leaves. `length` is a power of two.
HASHMILL_MUST_USE
int hashmill_queue_build_tree(struct hashmill_stream *stream,
                              const char *instance,
                              void *nodes,
                              size_t length);

// Waits for the stream, and gives the tree of `rows` rows that is in `nodes`, for its root and its openings.
// The tree borrows `nodes`, which must stay unchanged until the caller frees `*tree`.
HASHMILL_MUST_USE
int hashmill_stream_tree(struct hashmill_stream *stream,
                         const char *instance,
                         const void *nodes,
                         size_t length,
                         size_t rows,
                         struct hashmill_tree **tree);

// As `hashmill_transform`. The output must not overlap the input, except that a forward or inverse transform
// may be in place, in one layout and without gaps.
HASHMILL_MUST_USE
int hashmill_queue_transform(struct hashmill_stream *stream,
                             const struct hashmill_ntt *ntt,
                             const struct hashmill_matrix *input,
                             void *output,
                             size_t length);

// The same over Goldilocks.
HASHMILL_MUST_USE
int hashmill_queue_transform64(struct hashmill_stream *stream,
                               const struct hashmill_ntt64 *ntt,
                               const struct hashmill_matrix *input,
                               void *output,
                               size_t length);

// As `hashmill_prefix_sum`.
HASHMILL_MUST_USE
int hashmill_queue_prefix_sum(struct hashmill_stream *stream,
                              const char *instance,
                              void *elements,
                              size_t count);

// As `hashmill_prefix_product`.
HASHMILL_MUST_USE
int hashmill_queue_prefix_product(struct hashmill_stream *stream,
                                  const char *instance,
                                  void *elements,
                                  size_t count);

// As `hashmill_divide`. `z` is on the host, and is read at once. `remainder` is one element on the device,
// outside the polynomial.
HASHMILL_MUST_USE
int hashmill_queue_divide(struct hashmill_stream *stream,
                          const char *instance,
                          void *elements,
                          size_t count,
                          const struct hashmill_element *z,
                          void *remainder);

// Gives how many of this process's calls to one of RISC Zero's entry points, such as
// "sppark_poseidon2_fold", have come to hashmill. After a proof, none means that the prover was linked
// without the flags of `pkg-config --libs hashmill-risc0`.
HASHMILL_MUST_USE int hashmill_risc0_calls(const char *name, uint64_t *count);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* HASHMILL_H */
