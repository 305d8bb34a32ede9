// A prover's operations, against the vectors. Each check runs on host memory, or on a caller's own stream.
#include "support.h"

static const char *const RISC0 = "risc0";

// Where the data is. Without a stream it is on the host.
typedef struct {
    hashmill_engine *engine;
    hashmill_stream *stream;
    gpu *gpu;
} place;

// Calls the host's form of a function or the stream's, whose other arguments are the same.
#define EITHER(name, ...) \
    (at->stream ? hashmill_queue_##name(at->stream, __VA_ARGS__) : hashmill_##name(at->engine, __VA_ARGS__))

static void *put(const place *at, const uint32_t *from, size_t count) {
    if (at->stream) return gpu_put(at->gpu, from, count);
    void *memory = count ? calloc(count, 4) : NULL;
    return from && count ? memcpy(memory, from, 4 * count) : memory;
}

// The caller frees the result, and not `memory`.
static uint32_t *take(const place *at, const void *memory, size_t count) {
    return at->stream ? gpu_take(at->gpu, (void *)memory, count) : (uint32_t *)memory;
}

static void *put_vector(const place *at, const char *line, const char *key, size_t *count) {
    words all = words_of(line, key);
    void *memory = put(at, all.at, *count = all.count);
    free(all.at);
    return memory;
}

static void expect(const place *at, void *memory, size_t count, const char *line, const char *key) {
    uint32_t *found = take(at, memory, count);
    CHECK(equals(found, line, key));
    free(found);
}

static hashmill_matrix put_matrix(const place *at, const char *line) {
    size_t count;
    return (hashmill_matrix){put_vector(at, line, "matrix", &count), number_of(line, "rows"), number_of(line, "cols"),
                             HASHMILL_COLUMN_MAJOR, HASHMILL_MONTGOMERY, 0};
}

static void check_permute(const place *at, const char *line) {
    size_t count;
    void *state = put_vector(at, line, "input", &count);
    OK(EITHER(permute, RISC0, state, count));
    expect(at, state, count, line, "output");
}

static void check_rows(const place *at, const char *line) {
    hashmill_matrix matrix = put_matrix(at, line);
    void *digests = put(at, NULL, 8 * matrix.rows);
    OK(EITHER(hash_rows, RISC0, &matrix, digests));
    expect(at, digests, 8 * matrix.rows, line, "digests");
    free(take(at, matrix.cells, matrix.rows * matrix.columns));
}

static void check_fold(const place *at, const char *line) {
    words sides[] = {words_of(line, "left"), words_of(line, "right")};
    uint32_t heap[4][8] = {0};
    for (int side = 0; side < 2; side++) memcpy(heap[2 + side], sides[side].at, 32), free(sides[side].at);
    void *children = put(at, heap[2], 16), *parent = put(at, NULL, 8);
    OK(EITHER(fold, RISC0, children, parent, 1));
    expect(at, parent, 8, line, "digest");
    free(take(at, children, 16));
    if (!at->stream) return;
    void *nodes = put(at, heap[0], 32);
    OK(hashmill_queue_build_tree(at->stream, RISC0, nodes, 4));
    uint32_t *found = take(at, nodes, 32);
    CHECK(equals(found + 8, line, "digest"));
    free(found);
}

// The row opens, and does not with one value changed.
static void check_opening(hashmill_tree *tree, size_t row, uint32_t *values, size_t columns, uint32_t encoding) {
    hashmill_digest root, path[32];
    size_t rows = hashmill_tree_rows(tree), depth = hashmill_tree_depth(tree);
    OK(hashmill_tree_root(tree, &root));
    OK(hashmill_tree_open(tree, &row, 1, path, depth));
    hashmill_opening opening = {row, values, columns, encoding, path, depth};
    OK(hashmill_verify_opening(RISC0, &root, rows, columns, &opening));
    REFUSED(hashmill_verify_opening(RISC0, &root, rows, columns + 1, &opening), "values in a row");
    values[0] += P;
    REFUSED(hashmill_verify_opening(RISC0, &root, rows, columns, &opening), "outside the field");
    values[0] = (values[0] + 1) % P;
    FAILS(hashmill_verify_opening(RISC0, &root, rows, columns, &opening), HASHMILL_MISMATCH, "root");
}

static void check_tree(const place *at, const char *line) {
    hashmill_matrix matrix = put_matrix(at, line);
    size_t slots = 2 * matrix.rows;
    void *heap = put(at, NULL, 8 * slots);
    hashmill_tree *tree;
    if (at->stream) OK(hashmill_queue_commit(at->stream, RISC0, &matrix, heap, slots));
    if (at->stream) OK(hashmill_stream_tree(at->stream, RISC0, heap, slots, matrix.rows, &tree));
    if (!at->stream) OK(hashmill_commit(at->engine, RISC0, &matrix, &tree));
    uint32_t *cells = take(at, matrix.cells, matrix.rows * matrix.columns), *row = malloc(4 * matrix.columns);

    hashmill_digest *nodes = malloc(slots * sizeof *nodes);
    OK(hashmill_tree_nodes(tree, nodes, slots));
    CHECK(equals(nodes + 1, line, "nodes"));
    for (size_t i = 0; i < matrix.columns; i++) row[i] = cells[i * matrix.rows + matrix.rows / 3];
    check_opening(tree, matrix.rows / 3, row, matrix.columns, HASHMILL_MONTGOMERY);
    hashmill_tree_free(tree);
    free(take(at, heap, 8 * slots)), free(nodes), free(row), free(cells);
}

static void check_scans(const place *at, const char *line) {
    size_t count;
    void *sums = put_vector(at, line, "input", &count), *products = put_vector(at, line, "input", &count);
    OK(EITHER(prefix_sum, RISC0, sums, count / 4));
    OK(EITHER(prefix_product, RISC0, products, count / 4));
    expect(at, sums, count, line, "sums");
    expect(at, products, count, line, "products");
}

static void check_division(const place *at, const char *line) {
    size_t count;
    void *coefficients = put_vector(at, line, "coeffs", &count), *remainder = put(at, NULL, 4);
    words z = words_of(line, "z");
    OK(EITHER(divide, RISC0, coefficients, count / 4, (hashmill_element *)z.at, remainder));
    expect(at, coefficients, count, line, "quotient");
    expect(at, remainder, 4, line, "remainder");
    free(z.at);
}

// Columns with gaps between them go to values and back in place, and on to an extension by rows.
static void check_transforms(const place *at, uint32_t seed) {
    enum { BITS = 5, ROWS = 1 << BITS, COLUMNS = 3, STRIDE = ROWS + 5, CELLS = ROWS * COLUMNS };
    uint32_t *coefficients = random_words(STRIDE * COLUMNS, seed);
    void *values = put(at, NULL, CELLS), *extension = put(at, NULL, 2 * CELLS);
    hashmill_matrix gapped = {put(at, coefficients, STRIDE * COLUMNS), ROWS, COLUMNS, HASHMILL_COLUMN_MAJOR,
                              HASHMILL_CANONICAL, STRIDE};
    hashmill_matrix dense = {values, ROWS, COLUMNS, HASHMILL_COLUMN_MAJOR, HASHMILL_CANONICAL, 0};
    hashmill_ntt forward = {RISC0, HASHMILL_FORWARD, .layout = HASHMILL_COLUMN_MAJOR};
    hashmill_ntt inverse = {RISC0, HASHMILL_INVERSE, .layout = HASHMILL_COLUMN_MAJOR};
    hashmill_ntt extend = {RISC0, HASHMILL_EXTENSION, 7, 2, HASHMILL_BIT_REVERSED, HASHMILL_ROW_MAJOR};
    OK(EITHER(transform, &forward, &gapped, values, CELLS));
    OK(EITHER(transform, &extend, &dense, extension, 2 * CELLS));
    hashmill_tree *tree = NULL;
    if (!at->stream) OK(hashmill_commit_extension(at->engine, RISC0, &dense, 2, 7, &tree));
    OK(EITHER(transform, &inverse, &dense, values, CELLS));

    uint32_t *back = take(at, values, CELLS), *extended = take(at, extension, 2 * CELLS);
    for (size_t column = 0; column < COLUMNS; column++) {
        const uint32_t *own = coefficients + column * STRIDE;
        CHECK(memcmp(back + column * ROWS, own, 4 * ROWS) == 0);
        for (size_t row = 0; row < 2 * ROWS; row++) {
            uint32_t x = times(7, power(root(BITS + 1), reversed(row, BITS + 1)));
            CHECK(extended[row * COLUMNS + column] == value_at(own, ROWS, x));
        }
    }
    if (tree) {
        uint32_t row[COLUMNS];
        OK(hashmill_tree_values(tree, &(size_t){41}, 1, row, COLUMNS));
        CHECK(memcmp(row, extended + 41 * COLUMNS, sizeof row) == 0);
        check_opening(tree, 41, row, COLUMNS, HASHMILL_CANONICAL);
    }
    hashmill_tree_free(tree);
    free(take(at, gapped.cells, STRIDE * COLUMNS)), free(back), free(extended), free(coefficients);
}

static void check_all(void *at, int thread) {
    static const struct {
        const char *file, *kind;
        void (*check)(const place *, const char *line);
    } KINDS[] = {{"poseidon2", ":\"permute\"", check_permute}, {"poseidon2", ":\"rows\"", check_rows},
                 {"poseidon2", ":\"fold\"", check_fold},       {"poseidon2", ":\"merkle\"", check_tree},
                 {"poly", ":\"prefix\"", check_scans},         {"poly", ":\"divide\"", check_division}};
    for (size_t kind = 0; kind < COUNT(KINDS); kind++) {
        vectors all = read_vectors(KINDS[kind].file, KINDS[kind].kind);
        for (size_t i = 0; i < all.count; i++) KINDS[kind].check(at, all.lines[i]);
        free_vectors(all);
    }
    check_transforms(at, (uint32_t)thread);
}

void test_prover(hashmill_engine *engine) {
    on_threads(check_all, &(place){.engine = engine});
    test_instances(engine);
    uint32_t values[] = {0, 1, P - 1};
    OK(hashmill_to_montgomery(RISC0, values, 3));
    CHECK(values[0] == 0 && values[1] == (1ull << 32) % P);
    OK(hashmill_to_canonical(RISC0, values, 3));
    CHECK(values[1] == 1 && values[2] == P - 1);
}

static void check_bad_memory(const place *at, const char *device) {
    hashmill_stream *none = at->stream;
    void *memory = put(at, NULL, 64);
    REFUSED(hashmill_queue_prefix_sum(at->stream, RISC0, NULL, 1), "`elements`: a buffer is not in the memory");
    REFUSED(hashmill_queue_prefix_sum(at->stream, RISC0, memory, 17), "its allocation ends after 256");
    REFUSED(hashmill_queue_fold(at->stream, RISC0, memory, memory, SIZE_MAX), "`children`");
    REFUSED(hashmill_queue_fold(at->stream, RISC0, memory, memory, 1), "overlaps");
    REFUSED(hashmill_queue_build_tree(at->stream, RISC0, memory, 6), "power of two");
    REFUSED(hashmill_stream_new(at->engine, "cuda:99", NULL, &none), "no GPU of this engine");
    CHECK(none == NULL);
    if (strncmp(device, "cuda", 4) == 0) {
        REFUSED(hashmill_queue_prefix_sum(at->stream, RISC0, &none, 1), "not in the memory");
        REFUSED(hashmill_queue_prefix_sum(at->stream, RISC0, (char *)memory + 4, 1), "aligned to 16");
        REFUSED(hashmill_stream_new(at->engine, device, (void *)2, &none), "cudaStreamPerThread");
        OK(hashmill_stream_new(at->engine, device, NULL, &none));
        OK(hashmill_queue_prefix_sum(none, RISC0, (char *)memory + 16, 15));
        hashmill_stream_free(none);
    } else {
        REFUSED(hashmill_stream_new(at->engine, device, NULL, &none), "no default queue");
    }
    free(take(at, memory, 64));
}

// The engine has one device.
void test_streams(hashmill_engine *engine) {
    char device[32];
    void *context;
    OK(hashmill_engine_devices(engine, device, sizeof device));
    OK(hashmill_engine_context(engine, device, &context));
    place at = {engine, NULL, gpu_open(device, context)};
    OK(hashmill_stream_new(engine, device, gpu_stream(at.gpu), &at.stream));
    on_threads(check_all, &at);
    check_queued_instances(at.stream, at.gpu);
    check_bad_memory(&at, device);
    OK(hashmill_stream_wait(at.stream));
    hashmill_stream_free(at.stream);
    gpu_close(at.gpu);
}
