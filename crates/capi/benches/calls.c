// calls DEVICES [goldilocks]: how long the smallest calls take, and how fast large jobs run. The second argument
// selects only the jobs over Goldilocks. Build it with
//     cc -O2 calls.c ../tests/c/{support,gpu}.c $(pkg-config --cflags --libs hashmill)
//
// A small call's whole time, the library's work included, bounds what the C interface adds to it.
#define _POSIX_C_SOURCE 200809L
#include <time.h>

#include "../tests/c/support.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Prints the median time of `call`. `after` runs between two calls, and is not timed.
#define TIME(name, runs, call, after)                            \
    do {                                                         \
        double times[runs];                                      \
        for (int run = 0; run < (runs); run++) {                 \
            double start = now();                                \
            OK(call);                                            \
            times[run] = now() - start;                          \
            after;                                               \
        }                                                        \
        qsort(times, runs, sizeof *times, ascending);            \
        printf("%-56s %10.2f us\n", name, 1e6 * times[(runs) / 2]); \
    } while (0)

static void small_calls(void) {
    hashmill_engine *engine = hashmill_engine_new("cpu");
    uint8_t header[80] = {0}, hash[32];
    hashmill_element element = {{1, 2, 3, 4}};
    hashmill_digest pair[2] = {0};
    hashmill_claim claim = {{"bastion", {header, 80}, 0, NULL}, {hash, 32}, NULL};
    TIME("hashmill_hash, Bastion", 1001, hashmill_hash(engine, "bastion", header, 80, 0, hash), );
    TIME("hashmill_verify, Bastion", 1001, hashmill_verify(engine, &claim, 1, NULL, NULL), );
    TIME("hashmill_hash_many, no items", 1001, hashmill_hash_many(engine, "bastion", header, 80, 0, 0, hash), );
    TIME("hashmill_fold, one pair", 1001, hashmill_fold(engine, "risc0", pair, pair, 1), );
    TIME("hashmill_prefix_sum, one element", 1001, hashmill_prefix_sum(engine, "risc0", &element, 1), );
    hashmill_engine_free(engine);
}

static void queued_calls(hashmill_engine *engine, const char *device, hashmill_matrix large) {
    void *context;
    hashmill_stream *stream;
    if (hashmill_engine_context(engine, device, &context) != HASHMILL_OK) return;
    gpu *on = gpu_open(device, context);
    OK(hashmill_stream_new(engine, device, gpu_stream(on), &stream));
    void *from = gpu_put(on, (uint32_t[16]){0}, 16), *to = gpu_put(on, NULL, 16);
    hashmill_matrix matrix = {from, 2, 8, HASHMILL_COLUMN_MAJOR, HASHMILL_MONTGOMERY, 0};
    hashmill_ntt ntt = {"risc0", HASHMILL_FORWARD, 0, 0, HASHMILL_BIT_REVERSED, HASHMILL_COLUMN_MAJOR};
#define QUEUE(name, ...) \
    TIME("hashmill_queue_" #name, 1001, hashmill_queue_##name(stream, __VA_ARGS__), OK(hashmill_stream_wait(stream)))
    QUEUE(fold, "risc0", from, to, 1);
    QUEUE(hash_rows, "risc0", &matrix, to);
    QUEUE(transform, &ntt, &matrix, to, 16);
    QUEUE(prefix_product, "risc0", from, 4);
    free(gpu_take(on, from, 1)), free(gpu_take(on, to, 1));

    large.cells = from = gpu_put(on, large.cells, large.rows * large.columns);
    to = gpu_put(on, NULL, 8 * large.rows);
    TIME("hashmill_queue_hash_rows, 2^22 x 64", 21,
         hashmill_queue_hash_rows(stream, "risc0", &large, to) || hashmill_stream_wait(stream), );
    hashmill_stream_free(stream);
    free(gpu_take(on, from, 1)), free(gpu_take(on, to, 1));
    gpu_close(on);
}

// Each line names the case of `hashmill bench` that does the same work.
static void time_goldilocks(hashmill_engine *engine, const char *device) {
    // Pairs of 31-bit words are values of Goldilocks.
    size_t word_count = (size_t)2 * 64 << 22;
    uint32_t *values = random_words(word_count, 2);
    hashmill_matrix wide = {values, 1 << 22, 64, HASHMILL_COLUMN_MAJOR, HASHMILL_CANONICAL_64, 0}, narrow = wide;
    narrow.columns = 32;
    hashmill_tree *tree;
    TIME("commit: goldilocks/poseidon2-12/commit/22x64", 11, hashmill_commit(engine, "goldilocks12", &wide, &tree),
         hashmill_tree_free(tree));
    TIME("commit: bytes/blake3/commit/22", 11, hashmill_commit(engine, "goldilocks-blake3", &narrow, &tree),
         hashmill_tree_free(tree));

    void *context;
    if (hashmill_engine_context(engine, device, &context) == HASHMILL_OK) {
        hashmill_stream *stream;
        gpu *on = gpu_open(device, context);
        OK(hashmill_stream_new(engine, device, gpu_stream(on), &stream));
        void *input = gpu_put(on, values, word_count), *output = gpu_put(on, NULL, word_count / 2);
        wide.cells = narrow.cells = input;
        hashmill_matrix trace = {input, 1 << 20, 64, HASHMILL_COLUMN_MAJOR, HASHMILL_CANONICAL_64, 0};
        hashmill_ntt64 lde = {"goldilocks8", HASHMILL_EXTENSION, 0, 2, HASHMILL_BIT_REVERSED, HASHMILL_COLUMN_MAJOR};
#define TIME_TO_COMPLETION(name, call) TIME(name, 21, call || hashmill_stream_wait(stream), )
        TIME_TO_COMPLETION("queue: goldilocks/poseidon2-12/rows/22x64",
                           hashmill_queue_hash_rows(stream, "goldilocks12", &wide, output));
        TIME_TO_COMPLETION("queue: bytes/keccak/rows-column-major/22",
                           hashmill_queue_hash_rows(stream, "goldilocks-keccak", &narrow, output));
        TIME_TO_COMPLETION("queue: goldilocks/lde/20x64/column-major",
                           hashmill_queue_transform64(stream, &lde, &trace, output, 64 << 21));
        hashmill_stream_free(stream);
        free(gpu_take(on, input, 1)), free(gpu_take(on, output, 1));
        gpu_close(on);
    }
    free(values);
}

// Ever longer searches warm the device up, until one lasts a second.
static void search_rate(hashmill_engine *engine, const char *algo, double difficulty) {
    uint8_t blob[80] = {1};
    hashmill_job job = {algo, {blob, sizeof blob}, .nonce_count = 1024};
    OK(hashmill_target_from_difficulty(algo, difficulty, &job.target));
    for (int run = 0;; run++, job.nonce_count *= 4) {
        const hashmill_found *found;
        double start = now();
        OK(hashmill_search(engine, &job, NULL, &found));
        double seconds = now() - start;
        hashmill_found_free(found);
        if (run < 2 || (seconds < 1 && job.nonce_count < 1ull << 32)) continue;
        printf("hashmill_search, %-39s %10.0f H/s\n", algo, (double)job.nonce_count / seconds);
        return;
    }
}

int main(int count, char **arguments) {
    CHECK(count == 2 || (count == 3 && strcmp(arguments[2], "goldilocks") == 0));
    hashmill_engine *engine = hashmill_engine_new(arguments[1]);
    CHECK(engine != NULL);
    time_goldilocks(engine, arguments[1]);
    if (count == 3) {
        hashmill_engine_free(engine);
        return 0;
    }
    hashmill_matrix matrix = {random_words(64 << 22, 1), 1 << 22, 64, HASHMILL_COLUMN_MAJOR, HASHMILL_MONTGOMERY, 0};
    small_calls();
    queued_calls(engine, arguments[1], matrix);
    search_rate(engine, "bastion", 1000);
    search_rate(engine, "argon2/ninja", 1e12);

    hashmill_tree *tree;
    TIME("hashmill_commit, 2^22 x 64", 21, hashmill_commit(engine, "risc0", &matrix, &tree), hashmill_tree_free(tree));
    free((void *)matrix.cells);
    hashmill_engine_free(engine);
}
