// Hashes, verdicts and passwords, against the vectors.
#include "support.h"

// One vector as a claim. `argon2` is where its parameters are kept, if it has any.
static hashmill_claim read_claim(const char *line, hashmill_argon2 *argon2) {
    hashmill_bytes hash = bytes_of(line, "hash");
    *argon2 = (hashmill_argon2){{(uint32_t)number_of(line, "m"), (uint32_t)number_of(line, "t"),
                                 (uint32_t)number_of(line, "p"), (uint32_t)number_of(line, "version"),
                                 (uint32_t)hash.length},
                                bytes_of(line, "salt"),
                                bytes_of(line, "secret"),
                                bytes_of(line, "ad")};
    hashmill_item item = {text_of(line, "algo"), bytes_of(line, "input"), number_of(line, "height"),
                          argon2->params.passes ? argon2 : NULL};
    return (hashmill_claim){item, hash, NULL};
}

static void free_claim(const hashmill_claim *claim, const hashmill_argon2 *argon2) {
    const void *parts[] = {claim->item.algo,  claim->item.input.data, claim->hash.data,
                           argon2->salt.data, argon2->secret.data,    argon2->associated_data.data};
    for (size_t i = 0; i < COUNT(parts); i++) free((void *)parts[i]);
}

// This thread's share of one file: each proof of work alone, all as one batch, and a few as claims.
static void check_file(hashmill_engine *engine, const char *name, int thread) {
    enum { MOST = 64 };
    vectors all = read_vectors(name, "");
    hashmill_claim claims[MOST];
    hashmill_item items[MOST];
    hashmill_argon2 argon2[MOST];
    size_t count = 0, stride = 0;
    for (size_t i = (size_t)thread; i < all.count; i += THREADS, count++) {
        CHECK(count < MOST);
        claims[count] = read_claim(all.lines[i], &argon2[count]);
        hashmill_item item = items[count] = claims[count].item;
        if (claims[count].hash.length > stride) stride = claims[count].hash.length;
        if (item.argon2) continue;
        uint8_t hash[32];
        OK(hashmill_hash(engine, item.algo, item.input.data, item.input.length, item.height, hash));
        CHECK(memcmp(hash, claims[count].hash.data, 32) == 0);
    }

    CHECK(count >= 3);
    uint8_t *hashes = malloc(count * stride);
    int results[MOST];
    OK(hashmill_hash_items(engine, items, count, hashes, stride, results));
    for (size_t i = 0; i < count; i++) {
        CHECK(results[i] == HASHMILL_OK && !memcmp(hashes + i * stride, claims[i].hash.data, claims[i].hash.length));
    }
    ((uint8_t *)claims[1].hash.data)[3] ^= 1;
    FAILS(hashmill_verify(engine, claims, 3, NULL, results), HASHMILL_MISMATCH, "item 1");
    CHECK(results[0] == HASHMILL_OK && results[1] == HASHMILL_MISMATCH && results[2] == HASHMILL_OK);

    for (size_t i = 0; i < count; i++) free_claim(&claims[i], &argon2[i]);
    free(hashes);
    free_vectors(all);
}

static void check_stored_hashes(hashmill_engine *engine, int thread) {
    vectors all = read_vectors("argon2-phc", "");
    for (size_t i = (size_t)thread; i < all.count; i += THREADS) {
        char *phc = text_of(all.lines[i], "phc"), *password = text_of(all.lines[i], "password"), django[2048];
        OK(hashmill_verify_password(engine, phc, password, strlen(password)));
        snprintf(django, sizeof django, "argon2%s", phc);
        OK(hashmill_verify_password(engine, django, password, strlen(password)));
        // With its NUL, it is another password.
        FAILS(hashmill_verify_password(engine, phc, password, strlen(password) + 1), HASHMILL_MISMATCH, "match");
        free(phc);
        free(password);
    }
    free_vectors(all);
}

static void check_vectors(void *engine, int thread) {
    const char *names[] = {"argon2", "cryptonight", "bastion"};
    for (size_t i = 0; i < COUNT(names); i++) check_file(engine, names[i], thread);
    check_stored_hashes(engine, thread);
}

static void check_flat_batches(hashmill_engine *engine) {
    enum { HEADERS = 100 };
    uint8_t *headers = (uint8_t *)random_words(20 * HEADERS, 1), hashes[HEADERS][32];
    OK(hashmill_hash_many(engine, "bastion", headers, 80, HEADERS, 0, hashes[0]));
    for (size_t i = 0; i < HEADERS; i++) {
        uint8_t *header = headers + 80 * i;
        OK(hashmill_hash(engine, "Bastion", header, 80, 0, header));
        CHECK(memcmp(header, hashes[i], 32) == 0);
    }
    OK(hashmill_hash_many(engine, "cn-pico", NULL, 0, 2, 0, hashes[0]));
    OK(hashmill_hash(engine, "cn-pico", NULL, 0, 0, hashes[2]));
    CHECK(!memcmp(hashes[0], hashes[2], 32) && !memcmp(hashes[1], hashes[2], 32));
    CHECK(hashmill_preferred_batch(engine, "cn-pico") > 0);
    free(headers);
}

// A share meets the difficulty that it is said to have reached, and not one that is well above that.
static void check_shares(hashmill_engine *engine, const char *algo, double easy) {
    uint8_t blob[80] = {7};
    hashmill_target any, reached, hard;
    hashmill_share shares[4];
    int results[4];
    OK(hashmill_target_from_difficulty(algo, easy, &any));
    hashmill_claim claim = {{algo, {blob, sizeof blob}, 0, NULL}, {NULL, 0}, &any};
    OK(hashmill_verify(engine, &claim, 1, shares, NULL));
    hashmill_share share = shares[0];
    OK(hashmill_target_from_difficulty(algo, share.difficulty, &reached));
    OK(hashmill_target_from_difficulty(algo, 2 * share.difficulty, &hard));

    hashmill_claim claims[] = {{claim.item, {share.hash, 32}, &reached},
                               {claim.item, {share.hash, 32}, &hard},
                               {claim.item, {blob, 32}, &reached},
                               {claim.item, {NULL, 0}, NULL}};
    REFUSED(hashmill_verify(engine, claims, 4, shares, results), "item 3: a hash of");
    int known[] = {HASHMILL_OK, HASHMILL_LOW_DIFFICULTY, HASHMILL_MISMATCH, HASHMILL_ERROR_ARGUMENT};
    CHECK(!memcmp(results, known, sizeof known) && !memcmp(shares[2].hash, share.hash, 32));
    CHECK(shares[3].difficulty == 0);
}

static void check_new_passwords(hashmill_engine *engine) {
    hashmill_argon2_params weak = {.memory_kib = 64, .passes = 1, .lanes = 1};
    hashmill_bytes word = {(const uint8_t *)"h\0rse", 5}, pepper = {(const uint8_t *)"pepper", 6};
    hashmill_password passwords[] = {{word, NULL}, {word, &pepper}, {{NULL, 5}, NULL}, {pepper, NULL}};
    char phcs[4][HASHMILL_PHC_CAPACITY];
    int results[4];
    REFUSED(hashmill_hash_passwords(engine, &weak, passwords, 4, phcs[0], sizeof *phcs, results), "item 2");
    CHECK(!results[0] && !results[1] && results[2] && !results[3] && !phcs[2][0]);
    CHECK(strncmp(phcs[0], "$argon2id$v=19$m=64,t=1,p=1$", 28) == 0);

    const char *stored[] = {phcs[0], phcs[1], "hunter2", phcs[3]};
    passwords[2] = passwords[0];
    REFUSED(hashmill_verify_passwords(engine, stored, passwords, 4, results), "item 2: malformed");
    CHECK(!results[0] && !results[1] && results[2] < 0 && !results[3] && !strstr(hashmill_last_error(), "hunter2"));
    CHECK(hashmill_verify_password(engine, phcs[1], "h\0rse", 5) == HASHMILL_MISMATCH);

    OK(hashmill_audit_password(phcs[0], &weak));
    FAILS(hashmill_audit_password(phcs[0], NULL), HASHMILL_REHASH, "weaker");
    OK(hashmill_hash_password(engine, NULL, "horse", 5, phcs[0], sizeof *phcs));
    CHECK(strstr(phcs[0], "$m=65536,t=3,p=4$") != NULL);
    OK(hashmill_audit_password(phcs[0], &weak));
    OK(hashmill_verify_password(engine, phcs[0], "horse", 5));
}

void test_items(hashmill_engine *engine) {
    on_threads(check_vectors, engine);
    check_flat_batches(engine);
    check_shares(engine, "argon2/ninja", 1);
    check_shares(engine, "bastion", 1e-12);
    check_new_passwords(engine);
}
