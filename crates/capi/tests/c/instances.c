// Goldilocks and the byte hashes, on host memory and on a caller's stream.
#include "support.h"

__extension__ typedef unsigned __int128 uint128;

enum { ROWS = 4, COLUMNS = 2, LENGTH = ROWS * COLUMNS };
static const uint64_t MODULUS = 0xffffffff00000001, SHIFT = (1ull << 50) + 3;
static const uint64_t VALUES[ROWS][COLUMNS] = {
    {0, 1}, {0xffffffff00000000, 1ull << 63}, {(1ull << 53) + 1, 1ull << 32}, {7, 0xfffffffeffffffff}};
static const hashmill_matrix MATRIX = {VALUES, ROWS, COLUMNS, HASHMILL_ROW_MAJOR, HASHMILL_CANONICAL_64, 0};
static const hashmill_ntt64 FORWARD = {"goldilocks8", HASHMILL_FORWARD, (1ull << 50) + 3, 0, 0, 0};
// From Python's hashlib, over the little-endian bytes of each row.
static const char SHA256_ROOT[] = "ff2d6410503e34bc6ae9e5f989e0754cc14d47cec63fcc568f9e591d428da682";

// a * b + c.
static uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t c) {
    return (uint64_t)(((uint128)a * b + c) % MODULUS);
}

// The value at x of the polynomial whose coefficients are that column of VALUES.
static uint64_t evaluate_column(size_t column, uint64_t x) {
    uint64_t value = 0;
    for (size_t row = ROWS; row-- > 0;) value = multiply_add(value, x, VALUES[row][column]);
    return value;
}

static void check_forward_transform(const void *output) {
    // Plonky3's root of order 4 is 2^48.
    uint64_t expected[LENGTH], x = SHIFT;
    for (size_t row = 0; row < ROWS; row++, x = multiply_add(x, 1ull << 48, 0)) {
        for (size_t column = 0; column < COLUMNS; column++) {
            expected[row * COLUMNS + column] = evaluate_column(column, x);
        }
    }
    CHECK(memcmp(output, expected, sizeof expected) == 0);
}

static hashmill_element create_point(void) {
    hashmill_element z;
    memcpy(&z, (uint64_t[]){SHIFT, 0}, sizeof z);
    return z;
}

static void check_remainder(const void *remainder) {
    CHECK(memcmp(remainder, (uint64_t[]){evaluate_column(0, SHIFT), evaluate_column(1, SHIFT)}, 16) == 0);
}

static void check_sha256_root(hashmill_tree *tree) {
    hashmill_digest digest;
    char hex[65];
    OK(hashmill_tree_root(tree, &digest));
    for (size_t i = 0; i < sizeof digest; i++) snprintf(hex + 2 * i, 3, "%02x", ((const uint8_t *)&digest)[i]);
    CHECK(strcmp(hex, SHA256_ROOT) == 0);
    hashmill_tree_free(tree);
}

static void check_lde_opening(hashmill_engine *engine, const char *instance) {
    hashmill_tree *tree;
    hashmill_digest digest, path[3];
    uint64_t values[COLUMNS];
    hashmill_opening64 opening = {5, values, COLUMNS, path, 3};
    OK(hashmill_commit_extension64(engine, instance, &MATRIX, 2, SHIFT, &tree));
    OK(hashmill_tree_root(tree, &digest));
    OK(hashmill_tree_open(tree, &opening.row, 1, path, 3));
    OK(hashmill_tree_values64(tree, &opening.row, 1, values, COLUMNS));
    OK(hashmill_verify_opening64(instance, &digest, 2 * ROWS, COLUMNS, &opening));
    values[1] ^= 1;
    CHECK(hashmill_verify_opening64(instance, &digest, 2 * ROWS, COLUMNS, &opening) == HASHMILL_MISMATCH);
    REFUSED(hashmill_tree_values(tree, &opening.row, 1, (uint32_t[COLUMNS]){0}, COLUMNS), "ends in 64");
    hashmill_tree_free(tree);
}

static void check_narrow_byte_tree(hashmill_engine *engine) {
    uint32_t values[2][3] = {{1, 2, 3}, {4, 5, P - 1}};
    hashmill_matrix matrix = {values, 2, 3, HASHMILL_ROW_MAJOR, HASHMILL_CANONICAL, 0};
    hashmill_digest leaves[2], digest;
    hashmill_opening opening = {1, values[1], 3, HASHMILL_CANONICAL, leaves, 1};
    OK(hashmill_hash_rows(engine, "babybear-blake3", &matrix, leaves));
    OK(hashmill_fold(engine, "babybear-blake3", leaves, &digest, 1));
    OK(hashmill_verify_opening("babybear-blake3", &digest, 2, 3, &opening));
    CHECK(hashmill_verify_opening("babybear-keccak", &digest, 2, 3, &opening) == HASHMILL_MISMATCH);
    REFUSED(hashmill_verify_opening("goldilocks-blake3", &digest, 2, 3, &opening), "ends in 64");
    REFUSED(hashmill_hash_rows(engine, "goldilocks8", &matrix, leaves), "must be HASHMILL_CANONICAL_64");
}

static void check_bad_arguments(hashmill_engine *engine) {
    hashmill_tree *tree;
    uint32_t narrow[LENGTH] = {0};
    uint64_t wide[LENGTH] = {1, 2, 3, MODULUS};
    hashmill_matrix outside = {wide, ROWS, COLUMNS, HASHMILL_ROW_MAJOR, HASHMILL_CANONICAL_64, 0};
    CHECK(hashmill_commit(engine, "goldilocks12", &outside, &tree) < 0);
    CHECK(strstr(hashmill_last_error(), "row 1, column 1: 18446744069414584321 is outside") != NULL);
    REFUSED(hashmill_commit(engine, "babybear-sha256", &MATRIX, &tree), "32-bit elements");
    REFUSED(hashmill_commit_extension(engine, "goldilocks8", &MATRIX, 2, 0, &tree), "ends in 64");
    hashmill_ntt narrow_ntt = {.instance = "goldilocks8"};
    hashmill_ntt64 wide_ntt = {.instance = "risc0"};
    REFUSED(hashmill_transform(engine, &narrow_ntt, &MATRIX, narrow, LENGTH), "ends in 64");
    REFUSED(hashmill_transform64(engine, &wide_ntt, &MATRIX, wide, LENGTH), "without 64");
    REFUSED(hashmill_to_montgomery("goldilocks8", narrow, 1), "only canonical values");
    REFUSED(hashmill_permute(engine, "koalabear-keccak", narrow, LENGTH), "needs Poseidon2");
}

void test_instances(hashmill_engine *engine) {
    hashmill_tree *tree;
    OK(hashmill_commit(engine, "goldilocks-sha256", &MATRIX, &tree));
    check_sha256_root(tree);
    uint64_t output[LENGTH];
    OK(hashmill_transform64(engine, &FORWARD, &MATRIX, output, LENGTH));
    check_forward_transform(output);
    hashmill_element elements[ROWS], z = create_point(), remainder;
    memcpy(elements, VALUES, sizeof elements);
    OK(hashmill_divide(engine, "goldilocks12", elements, ROWS, &z, &remainder));
    check_remainder(&remainder);

    check_lde_opening(engine, "goldilocks8");
    check_lde_opening(engine, "goldilocks-keccak");
    check_narrow_byte_tree(engine);
    check_bad_arguments(engine);
}

void check_queued_instances(hashmill_stream *stream, gpu *device) {
    hashmill_matrix matrix = MATRIX;
    void *input = gpu_put(device, VALUES, 2 * LENGTH), *nodes = gpu_put(device, NULL, 8 * 2 * ROWS);
    void *output = gpu_put(device, NULL, 2 * LENGTH), *remainder = gpu_put(device, NULL, 4);
    matrix.cells = input;
    hashmill_tree *tree;
    OK(hashmill_queue_commit(stream, "goldilocks-sha256", &matrix, nodes, 2 * ROWS));
    OK(hashmill_stream_tree(stream, "goldilocks-sha256", nodes, 2 * ROWS, ROWS, &tree));
    check_sha256_root(tree);
    hashmill_element z = create_point();
    OK(hashmill_queue_transform64(stream, &FORWARD, &matrix, output, LENGTH));
    OK(hashmill_queue_divide(stream, "goldilocks8", input, ROWS, &z, remainder));
    uint32_t *values = gpu_take(device, output, 2 * LENGTH), *found = gpu_take(device, remainder, 4);
    check_forward_transform(values);
    check_remainder(found);
    free(values), free(found), free(gpu_take(device, input, 1)), free(gpu_take(device, nodes, 1));
}
