// caller VECTORS: calls RISC Zero's entry points by their own names, as its prover does.
#include "../support.h"

typedef struct {
    int code;
    char *message;
} RustError;

RustError sppark_poseidon2_fold(void *d_out, const void *d_in, size_t num_hashes);
RustError sppark_poseidon2_rows(void *d_out, const void *d_in, uint32_t count, uint32_t col_size);
RustError sppark_calc_prefix_operation(void *in_elems, uint32_t count, int op);
RustError supra_poly_divide(void *d_inout, size_t len, uint32_t *remainder, const uint32_t *pow);
RustError sppark_batch_iNTT(void *d_inout, uint32_t lg, uint32_t poly_count);
RustError sppark_batch_NTT(void *d_inout, uint32_t lg, uint32_t poly_count);
RustError sppark_batch_zk_shift(void *d_inout, uint32_t lg, uint32_t poly_count);
RustError sppark_batch_expand(void *d_out, void *d_in, uint32_t lg, uint32_t lg_blowup, uint32_t poly_count);

enum { INVALID_VALUE = -1, NO_DEVICE = -100 };

// Whether the call gave that code, with a message just if it failed. Like the prover, this always frees it.
static bool gives(RustError outcome, int code) {
    bool is_right = outcome.code == code && (code ? strstr(outcome.message, "hashmill") != NULL : !outcome.message);
    if (!is_right) fprintf(stderr, "code %d: %s\n", outcome.code, outcome.message ? outcome.message : "");
    free(outcome.message);
    return is_right;
}

// `on` is NULL for host memory.
static void check_scans(gpu *on) {
    vectors all = read_vectors("poly", ":\"prefix\"");
    for (size_t i = 0; i < 2 * all.count; i++) {
        int multiplies = i % 2;
        words input = words_of(all.lines[i / 2], "input");
        void *memory = on ? gpu_put(on, input.at, input.count) : input.at;
        CHECK(gives(sppark_calc_prefix_operation(memory, (uint32_t)input.count / 4, multiplies), 0));
        uint32_t *found = on ? gpu_take(on, memory, input.count) : NULL;
        CHECK(equals(on ? found : input.at, all.lines[i / 2], multiplies ? "products" : "sums"));
        free(found), free(input.at);
    }
    free_vectors(all);
}

static void check_trees(gpu *on) {
    vectors all = read_vectors("poseidon2", ":\"merkle\"");
    for (size_t i = 0; i < all.count; i++) {
        words matrix = words_of(all.lines[i], "matrix");
        uint32_t rows = (uint32_t)number_of(all.lines[i], "rows");
        void *cells = gpu_put(on, matrix.at, matrix.count);
        hashmill_digest *heap = gpu_put(on, NULL, 16 * rows);
        CHECK(gives(sppark_poseidon2_rows(heap + rows, cells, rows, (uint32_t)matrix.count / rows), 0));
        for (size_t n = rows / 2; n > 0; n /= 2) CHECK(gives(sppark_poseidon2_fold(heap + n, heap + 2 * n, n), 0));
        uint32_t *nodes = gpu_take(on, heap, 16 * rows);
        CHECK(equals(nodes + 8, all.lines[i], "nodes"));
        free(nodes), free(gpu_take(on, cells, 1)), free(matrix.at);
    }
    free_vectors(all);
}

static void check_division(gpu *on) {
    vectors all = read_vectors("poly", ":\"divide\"");
    for (size_t i = 0; i < all.count; i++) {
        words input = words_of(all.lines[i], "coeffs"), z = words_of(all.lines[i], "z");
        void *memory = gpu_put(on, input.at, input.count);
        // The remainder is aligned only to 4 bytes.
        _Alignas(16) uint32_t host[5];
        CHECK(gives(supra_poly_divide(memory, input.count / 4, host + 1, z.at), 0));
        uint32_t *found = gpu_take(on, memory, input.count);
        CHECK(equals(found, all.lines[i], "quotient") && equals(host + 1, all.lines[i], "remainder"));
        CHECK(equals(found + input.count - 4, all.lines[i], "remainder"));
        free(found), free(z.at), free(input.at);
    }
    free_vectors(all);
}

// The prover's four steps take f at w^i to f at 3 v^i.
static void check_extension(gpu *on, uint32_t seed) {
    enum { BITS = 6, ROWS = 1 << BITS, COLUMNS = 3, CELLS = ROWS * COLUMNS };
    uint32_t *coefficients = random_words(CELLS, seed), values[CELLS];
    for (size_t i = 0; i < CELLS; i++) values[i] = value_at(coefficients + i / ROWS * ROWS, ROWS, power(root(BITS), i));
    void *small = gpu_put(on, values, CELLS), *tall = gpu_put(on, NULL, 4 * CELLS);
    CHECK(gives(sppark_batch_iNTT(small, BITS, COLUMNS), 0));
    CHECK(gives(sppark_batch_zk_shift(small, BITS, COLUMNS), 0));
    CHECK(gives(sppark_batch_expand(tall, small, BITS, 2, COLUMNS), 0));
    CHECK(gives(sppark_batch_NTT(tall, BITS + 2, COLUMNS), 0));
    CHECK(gives(sppark_batch_NTT(tall, 27, 1), INVALID_VALUE));
    uint32_t *found = gpu_take(on, tall, 4 * CELLS);
    for (size_t i = 0; i < 4 * CELLS; i++) {
        uint32_t x = times(3, power(root(BITS + 2), i));
        CHECK(found[i] == value_at(coefficients + i / (4 * ROWS) * ROWS, ROWS, x));
    }
    free(found), free(gpu_take(on, small, 1)), free(coefficients);
}

// `context` is NULL if there is no GPU.
static void check_all(void *context, int thread) {
    // Host memory is never taken for the GPU's.
    uint32_t host[32] = {0};
    int refusal = context ? INVALID_VALUE : NO_DEVICE;
    CHECK(gives(sppark_poseidon2_fold(host, host + 8, 1), refusal));
    CHECK(gives(sppark_poseidon2_rows(host, host + 8, 1, 1), refusal));
    CHECK(gives(supra_poly_divide(host, 1, host + 4, host + 8), refusal));
    CHECK(gives(sppark_batch_iNTT(host, 1, 1), refusal) && gives(sppark_batch_NTT(host, 1, 1), refusal));
    CHECK(gives(sppark_batch_zk_shift(host, 1, 1), refusal));
    CHECK(gives(sppark_batch_expand(host, host + 8, 1, 1, 1), refusal));

    CHECK(gives(sppark_batch_NTT(NULL, 0, 5), 0) && gives(sppark_batch_expand(NULL, NULL, 0, 2, 5), 0));
    CHECK(gives(sppark_batch_iNTT(host, 28, 1), INVALID_VALUE));
    CHECK(gives(sppark_batch_expand(host, host, 1, UINT32_MAX, 1), INVALID_VALUE));
    CHECK(gives(supra_poly_divide(host, 1, NULL, host), INVALID_VALUE));
    CHECK(gives(sppark_calc_prefix_operation(NULL, 1, 0), INVALID_VALUE));
    CHECK(gives(sppark_calc_prefix_operation(host, 1, 2), INVALID_VALUE));
    check_scans(NULL);
    if (!context) return;
    gpu *on = gpu_open("cuda:0", context);
    check_scans(on);
    check_trees(on);
    check_division(on);
    check_extension(on, (uint32_t)thread);
    gpu_close(on);
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    vector_folder = arguments[1];
    void *context = NULL;
    hashmill_engine *engine = hashmill_engine_new("cuda:0");
    if (engine) OK(hashmill_engine_context(engine, "cuda:0", &context));
    if (!engine) printf("skipped: RISC Zero's entry points on a GPU, because %s\n", hashmill_last_error());
    on_threads(check_all, context);
    uint64_t calls;
    OK(hashmill_risc0_calls("sppark_poseidon2_fold", &calls));
    CHECK(calls >= THREADS);
    hashmill_engine_free(engine);
    puts("ok: RISC Zero's entry points");
}
