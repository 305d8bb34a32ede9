#define _POSIX_C_SOURCE 200809L
#include "support.h"

#include <ctype.h>
#include <pthread.h>

void check(bool holds, const char *text, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: failed: %s\nthe last error was: %s\n", file, line, text, hashmill_last_error());
        _Exit(1);
    }
}

typedef struct {
    void (*work)(void *, int);
    void *context;
    int number;
    pthread_t thread;
} task;

static void *run_task(void *given) {
    task *own = given;
    own->work(own->context, own->number);
    return NULL;
}

void on_threads(void (*work)(void *, int), void *context) {
    task tasks[THREADS];
    pthread_attr_t small;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, STACK_BYTES) == 0);
    for (int i = 0; i < THREADS; i++) {
        tasks[i] = (task){.work = work, .context = context, .number = i};
        CHECK(pthread_create(&tasks[i].thread, &small, run_task, &tasks[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) CHECK(pthread_join(tasks[i].thread, NULL) == 0);
    pthread_attr_destroy(&small);
}

const char *vector_folder;

vectors read_vectors(const char *name, const char *wanted) {
    char path[4096], *line = NULL;
    snprintf(path, sizeof path, "%s/%s.jsonl", vector_folder, name);
    FILE *file = fopen(path, "r");
    CHECK(file != NULL);
    vectors all = {0};
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
        if (!strstr(line, wanted)) continue;
        all.lines = realloc(all.lines, ++all.count * sizeof *all.lines);
        all.lines[all.count - 1] = strdup(line);
    }
    free(line);
    fclose(file);
    CHECK(all.count > 0);
    return all;
}

void free_vectors(vectors all) {
    for (size_t i = 0; i < all.count; i++) free(all.lines[i]);
    free(all.lines);
}

// Where the value of `key` starts. The files have no spaces between tokens, and no escapes.
static const char *find(const char *line, const char *key) {
    char quoted[64];
    int length = snprintf(quoted, sizeof quoted, "\"%s\":", key);
    const char *found = strstr(line, quoted);
    return found ? found + length : NULL;
}

char *text_of(const char *line, const char *key) {
    const char *start = find(line, key);
    return start ? strndup(start + 1, strcspn(start + 1, "\"")) : NULL;
}

hashmill_bytes bytes_of(const char *line, const char *key) {
    const char *start = find(line, key);
    size_t length = start ? strcspn(start + 1, "\"") / 2 : 0;
    uint8_t *bytes = length ? malloc(length) : NULL;
    for (size_t i = 0; i < length; i++) CHECK(sscanf(start + 1 + 2 * i, "%2hhx", &bytes[i]) == 1);
    return (hashmill_bytes){bytes, length};
}

uint64_t number_of(const char *line, const char *key) {
    const char *start = find(line, key);
    return start ? strtoull(start, NULL, 10) : 0;
}

words words_of(const char *line, const char *key) {
    const char *next = find(line, key);
    CHECK(next != NULL);
    words all = {0};
    int depth = 0;
    do {
        if (isdigit((unsigned char)*next)) {
            all.at = realloc(all.at, ++all.count * sizeof *all.at);
            all.at[all.count - 1] = (uint32_t)((strtoull(next, NULL, 10) << 32) % P);
            next += strspn(next, "0123456789");
        }
        depth += (*next == '[') - (*next == ']');
        next++;
    } while (depth > 0);
    return all;
}

bool equals(const void *found, const char *line, const char *key) {
    words known = words_of(line, key);
    bool is_equal = known.count == 0 || memcmp(found, known.at, 4 * known.count) == 0;
    free(known.at);
    return is_equal;
}

uint32_t times(uint32_t a, uint32_t b) { return (uint32_t)((uint64_t)a * b % P); }

uint32_t power(uint32_t base, uint64_t exponent) {
    return exponent == 0 ? 1 : times(exponent % 2 ? base : 1, power(times(base, base), exponent / 2));
}

uint32_t root(unsigned bits) { return power(137, 1u << (27 - bits)); }

size_t reversed(size_t number, unsigned bits) {
    return bits == 0 ? 0 : (number & 1) << (bits - 1) | reversed(number >> 1, bits - 1);
}

uint32_t *random_words(size_t count, uint32_t seed) {
    uint32_t *all = malloc(4 * count);
    uint64_t state = seed;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        all[i] = (uint32_t)(state >> 32) % P;
    }
    return all;
}

uint32_t value_at(const uint32_t *coefficients, size_t count, uint32_t x) {
    uint32_t value = 0;
    while (count > 0) value = (times(value, x) + coefficients[--count]) % P;
    return value;
}
