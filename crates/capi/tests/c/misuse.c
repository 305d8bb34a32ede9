// Null pointers, bad lengths and bad values give a status and a message.
#include <math.h>

#include "support.h"

static void check_engines(hashmill_engine *engine) {
    char text[4] = "xyz";
    CHECK(!hashmill_engine_new(NULL) && strstr(hashmill_last_error(), "`devices` is NULL"));
    CHECK(!hashmill_engine_new("abacus") && hashmill_last_status() == HASHMILL_ERROR_ARGUMENT);
    CHECK(!hashmill_engine_new("cuda:99") && hashmill_last_status() == HASHMILL_ERROR_DEVICE);
    CHECK(!hashmill_engine_with_options(NULL) && !hashmill_engine_with_cancel(engine, NULL));
    REFUSED(hashmill_engine_devices(engine, text, 2), "`capacity`");
    CHECK(text[0] == 0 && text[2] == 'z');
    OK(hashmill_engine_failures(engine, text, 1));
    OK(hashmill_engine_release_memory(engine));
    REFUSED(hashmill_engine_release_memory(NULL), "`engine` is NULL");
    REFUSED(hashmill_cancel_raise(NULL), "`cancel` is NULL");
    REFUSED(hashmill_stream_wait(NULL), "`stream` is NULL");
    REFUSED(hashmill_queue_fold(NULL, "risc0", text, text, 1), "`stream` is NULL");
    REFUSED(hashmill_risc0_calls("sppark_init", &(uint64_t){0}), "does not stand in");
    hashmill_engine_free(NULL), hashmill_cancel_free(NULL), hashmill_found_free(NULL);
    hashmill_tree_free(NULL), hashmill_stream_free(NULL);

    size_t names = 0;
    while (hashmill_algorithm_name(names)) CHECK(hashmill_preferred_batch(engine, hashmill_algorithm_name(names++)));
    CHECK(names > 20 && !hashmill_preferred_batch(engine, "md5") && strchr(hashmill_version(), '.'));
}

static void check_hashes(hashmill_engine *engine) {
    uint8_t blob[160] = {0}, hash[64];
    REFUSED(hashmill_hash(NULL, "cn/0", blob, 80, 0, hash), "`engine` is NULL");
    REFUSED(hashmill_hash(engine, NULL, blob, 80, 0, hash), "`algo` is NULL");
    REFUSED(hashmill_hash(engine, "\xff", blob, 80, 0, hash), "UTF-8");
    REFUSED(hashmill_hash(engine, "md5", blob, 80, 0, hash), "unknown algorithm");
    REFUSED(hashmill_hash(engine, "argon2id", blob, 80, 0, hash), "salt");
    REFUSED(hashmill_hash(engine, "cn/0", NULL, 80, 0, hash), "`input` is NULL");
    REFUSED(hashmill_hash(engine, "cn/0", blob, SIZE_MAX, 0, hash), "impossible length");
    REFUSED(hashmill_hash(engine, "cn/0", blob, 80, 0, NULL), "`hash` is NULL");
    REFUSED(hashmill_hash(engine, "bastion", blob, 79, 0, hash), "80 bytes");
    REFUSED(hashmill_hash_many(engine, "bastion", blob, 79, 2, 0, hash), "80 bytes");
    REFUSED(hashmill_hash_many(engine, "bastion", blob, 80, 2, 0, blob + 96), "overlaps");
    REFUSED(hashmill_hash_many(engine, "cn/0", blob, 0, SIZE_MAX / 16, 0, hash), "impossible length");
    OK(hashmill_hash_many(engine, "bastion", NULL, 80, 0, 0, NULL));

    int results[2] = {0};
    hashmill_item items[] = {{NULL, {blob, 80}, 0, NULL}, {"bastion", {blob, 80}, 0, NULL}};
    REFUSED(hashmill_hash_items(NULL, items, 2, hash, 32, results), "`engine` is NULL");
    CHECK(results[0] == HASHMILL_ERROR_ARGUMENT && results[1] == HASHMILL_ERROR_ARGUMENT);
    REFUSED(hashmill_hash_items(engine, items, 2, hash, 32, results), "item 0: `algo` is NULL");
    CHECK(results[1] == HASHMILL_OK && !memcmp(hash, blob, 32) && memcmp(hash + 32, blob, 32));
    REFUSED(hashmill_hash_items(engine, items + 1, 1, hash, 31, NULL), "stride");
    REFUSED(hashmill_hash_items(engine, items, SIZE_MAX, hash, 32, results), "impossible length");
    REFUSED(hashmill_hash_items(engine, (void *)((char *)items + 1), 1, hash, 32, NULL), "aligned");
    items[1].argon2 = &(hashmill_argon2){0};
    REFUSED(hashmill_hash_items(engine, items + 1, 1, hash, 32, NULL), "must be NULL");
}

// A target that could not be made lets no share through.
static void check_targets(hashmill_engine *engine) {
    uint8_t blob[80] = {0};
    hashmill_job job = {"cn-pico", {blob, 80}, .first_nonce = 5, .nonce_count = UINT64_MAX};
    hashmill_claim claim = {{job.algo, job.blob, 0, NULL}, {NULL, 0}, &job.target};
    double bad[] = {0, -1, 1.5, NAN, INFINITY, 1e30};
    for (size_t i = 0; i < COUNT(bad); i++) {
        OK(hashmill_target_from_difficulty(job.algo, 1, &job.target));
        REFUSED(hashmill_target_from_difficulty(job.algo, bad[i], &job.target), "difficulty");
        REFUSED(hashmill_verify(engine, &claim, 1, NULL, NULL), "target");
    }
    job.target.length = 33;
    REFUSED(hashmill_verify(engine, &claim, 1, NULL, NULL), "at most 32");

    const hashmill_found *found;
    OK(hashmill_target_from_difficulty(job.algo, 1, &job.target));
    REFUSED(hashmill_search(engine, &job, NULL, &found), "pass 2^32");
    CHECK(found == NULL);
    REFUSED(hashmill_search(engine, &job, NULL, NULL), "`found` is NULL");
    REFUSED(hashmill_search(engine, NULL, NULL, &found), "`job` is NULL");
    REFUSED(hashmill_search_with(engine, &job, NULL, NULL, NULL), "`progress` is NULL");
}

static void check_passwords(hashmill_engine *engine) {
    char phc[HASHMILL_PHC_CAPACITY];
    hashmill_argon2_params params = {.memory_kib = 2048, .passes = 1, .lanes = 1};
    OK(hashmill_hash_password(engine, &params, "pw", 2, phc, sizeof phc));
    hashmill_engine *small = hashmill_engine_with_options(
        &(hashmill_options){.devices = "cpu", .threads = 1, .max_argon2_memory = 1 << 20});
    FAILS(hashmill_verify_password(small, phc, "pw", 2), HASHMILL_ERROR_LIMIT, "over the limit");
    hashmill_engine_free(small);
    REFUSED(hashmill_verify_password(engine, NULL, "pw", 2), "`stored` is NULL");
    REFUSED(hashmill_verify_password(engine, phc, NULL, 2), "`password` is NULL");
    REFUSED(hashmill_verify_password(engine, "$2b$12$abcdefghijklmnopqrstuvwxyz", "pw", 2), "bcrypt");
    REFUSED(hashmill_hash_password(engine, &params, "pw", 2, phc, 40), "`capacity`");
    CHECK(phc[0] == 0);
    REFUSED(hashmill_hash_password(engine, &params, "pw", 2, NULL, 40), "`phc` is NULL");
    params.version = 18;
    REFUSED(hashmill_hash_password(engine, &params, "pw", 2, phc, sizeof phc), "version");
}

static void check_empty_verifications(hashmill_engine *engine) {
    REFUSED(hashmill_verify(engine, NULL, 0, NULL, NULL), "no claim");
    REFUSED(hashmill_verify_passwords(engine, NULL, NULL, 0, NULL), "no claim");
}

static void check_only_real_passwords_are_hashed(hashmill_engine *engine) {
    hashmill_argon2_params params = {.memory_kib = 8, .passes = 1, .lanes = 1};
    char stored[HASHMILL_PHC_CAPACITY], phc[HASHMILL_PHC_CAPACITY];
    OK(hashmill_hash_password(engine, &params, "horse", 5, stored, sizeof stored));
    const struct {
        const char *value, *cause;
    } cases[] = {{"", "empty"}, {"NULL", "null"}, {"!", "disabled"}, {stored, "stored hash"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *value = cases[i].value;
        REFUSED(hashmill_hash_password(engine, &params, value, strlen(value), phc, sizeof phc), cases[i].cause);
        CHECK(phc[0] == 0);
    }
    REFUSED(hashmill_hash_password(engine, &params, NULL, 0, phc, sizeof phc), "empty");
}

static void check_empty_peppers(hashmill_engine *engine) {
    hashmill_argon2_params params = {.memory_kib = 8, .passes = 1, .lanes = 1};
    hashmill_bytes text = {(const uint8_t *)"password", 8}, empty = {text.data, 0}, unset = {0};
    hashmill_password passwords[] = {{text, &empty}, {text, &text}, {text, &unset}};
    char phcs[3][HASHMILL_PHC_CAPACITY];
    int results[3], expected[] = {HASHMILL_ERROR_ARGUMENT, HASHMILL_OK, HASHMILL_ERROR_ARGUMENT};
    REFUSED(hashmill_hash_passwords(engine, &params, passwords, 3, phcs[0], sizeof *phcs, results), "pepper");
    CHECK(!memcmp(results, expected, sizeof expected) && !phcs[0][0] && !phcs[2][0]);
    const char *stored[] = {phcs[1], phcs[1], phcs[1]};
    REFUSED(hashmill_verify_passwords(engine, stored, passwords, 3, results), "pepper");
    CHECK(!memcmp(results, expected, sizeof expected));

    hashmill_argon2 argon2 = {.params = params, .salt = text, .secret = empty};
    hashmill_item item = {"argon2id", text, 0, &argon2};
    REFUSED(hashmill_hash_items(engine, &item, 1, (uint8_t[32]){0}, 32, NULL), "pepper");
}

static void check_matrices(hashmill_engine *engine) {
    uint32_t cells[8] = {1, 2, 3, 4, 5, P, 7, 8};
    hashmill_tree *tree;
    hashmill_digest digests[8];
    const struct {
        hashmill_matrix matrix;
        const char *cause;
    } bad[] = {{{cells, 4, 2, 0, 0, 0}, "row 2, column 1"},       {{NULL, 4, 2, 0, 0, 0}, "`cells` is NULL"},
               {{cells, 3, 1, 0, 0, 0}, "power of two"},          {{cells, SIZE_MAX, 9, 0, 0, 0}, "impossible"},
               {{cells, 2, 2, 0, 0, 1}, "stride"},                {{cells, 2, 2, 0, 0, SIZE_MAX}, "impossible"},
               {{cells, 2, 2, 5, 0, 0}, "no layout 5"},           {{cells, 2, 2, 0, 5, 0}, "no encoding 5"},
               {{(char *)cells + 1, 1, 1, 0, 0, 0}, "aligned to 4"}};
    for (size_t i = 0; i < COUNT(bad); i++) {
        REFUSED(hashmill_commit(engine, "risc0", &bad[i].matrix, &tree), bad[i].cause);
        CHECK(tree == NULL);
    }
    hashmill_matrix vast = {NULL, (size_t)1 << 44, 0, 0, 0, 0};
    FAILS(hashmill_commit(engine, "risc0", &vast, &tree), HASHMILL_ERROR_MEMORY, "out of memory");
    hashmill_matrix good = {cells, 4, 1, 0, 0, 0};
    REFUSED(hashmill_commit(engine, "goldilocks", &good, &tree), "choose from");
    REFUSED(hashmill_commit(engine, "risc0", NULL, &tree), "`matrix` is NULL");
    REFUSED(hashmill_commit(engine, "risc0", &good, NULL), "`tree` is NULL");
    REFUSED(hashmill_transform(engine, &(hashmill_ntt){.instance = "risc0"}, &good, cells, 5), "must be 4, not 5");
    REFUSED(hashmill_transform(engine, &(hashmill_ntt){"risc0", .blowup = 2}, &good, cells, 8), "`blowup`");
    REFUSED(hashmill_to_montgomery("risc0", cells, 8), "outside the field");
    REFUSED(hashmill_prefix_sum(engine, "risc0", NULL, 1), "`elements` is NULL");
    REFUSED(hashmill_divide(engine, "risc0", NULL, 0, NULL, NULL), "`z` is NULL");
    REFUSED(hashmill_fold(engine, "risc0", digests, digests, SIZE_MAX / 2 + 2), "impossible length");

    // A tree outlives its engine.
    hashmill_engine *brief = hashmill_engine_new("cpu");
    OK(hashmill_commit(brief, "koalabear16", &good, &tree));
    hashmill_engine_free(brief);
    OK(hashmill_tree_nodes(tree, digests, 8));
    REFUSED(hashmill_tree_nodes(tree, digests, 7), "must be 8, not 7");
    REFUSED(hashmill_tree_open(tree, &(size_t){4}, 1, digests, 2), "no row 4");
    REFUSED(hashmill_tree_open(tree, &(size_t){0}, 1, digests, 1), "must be 2, not 1");
    REFUSED(hashmill_tree_values(tree, &(size_t){0}, 1, cells, 1), "extension");
    REFUSED(hashmill_tree_root(NULL, digests), "`tree` is NULL");
    REFUSED(hashmill_verify_opening("risc0", digests, 4, 1, NULL), "`opening` is NULL");
    hashmill_tree_free(tree);
}

// Each thread sees its own message, however many the others make meanwhile.
static void check_own_message(void *engine, int thread) {
    char name[] = {'n', 'o', (char)('0' + thread), 0};
    CHECK(hashmill_last_error()[0] == 0);
    for (int i = 0; i < 1000; i++) REFUSED(hashmill_hash(engine, name, NULL, 0, 0, (uint8_t[32]){0}), name);
}

void test_misuse(hashmill_engine *engine) {
    check_engines(engine);
    check_hashes(engine);
    check_targets(engine);
    check_passwords(engine);
    check_empty_verifications(engine);
    check_only_real_passwords_are_hashed(engine);
    check_empty_peppers(engine);
    check_matrices(engine);
    on_threads(check_own_message, engine);
}
