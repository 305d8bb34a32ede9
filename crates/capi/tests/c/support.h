// What the test programs share: checks, the vectors' files, threads, and BabyBear written plainly.
#pragma once

#include <hashmill.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == HASHMILL_OK)
// The call gives that status, and its message holds that text.
#define FAILS(call, status, text) CHECK((call) == (status) && strstr(hashmill_last_error(), (text)))
#define REFUSED(call, text) FAILS(call, HASHMILL_ERROR_ARGUMENT, text)

void check(bool holds, const char *text, const char *file, int line);

// Runs `work` on several threads at once, giving each its number. Their stacks are the smallest that the manual
// allows.
enum { THREADS = 4, STACK_BYTES = 512 << 10 };
void on_threads(void (*work)(void *context, int thread), void *context);

// The lines of a file of vectors that hold `wanted`. There is at least one.
typedef struct {
    char **lines;
    size_t count;
} vectors;
extern const char *vector_folder;
vectors read_vectors(const char *name, const char *wanted);
void free_vectors(vectors all);

// The value of a key of one line. An absent key gives nothing, or 0. Each is allocated at its exact size, so
// that the sanitiser sees a step past its end, and the caller frees it.
typedef struct {
    uint32_t *at;
    size_t count;
} words;
char *text_of(const char *line, const char *key);
hashmill_bytes bytes_of(const char *line, const char *key);
uint64_t number_of(const char *line, const char *key);
// The numbers of an array of any depth, turned into Montgomery words.
words words_of(const char *line, const char *key);
// Whether `found` starts with those words.
bool equals(const void *found, const char *line, const char *key);

enum { P = 2013265921 };
uint32_t times(uint32_t a, uint32_t b);
uint32_t power(uint32_t base, uint64_t exponent);
// RISC Zero's root of unity of order 2^bits.
uint32_t root(unsigned bits);
size_t reversed(size_t number, unsigned bits);
uint32_t *random_words(size_t count, uint32_t seed);
// The value at x of the polynomial with these coefficients, by Horner's rule.
uint32_t value_at(const uint32_t *coefficients, size_t count, uint32_t x);

// A stream and memory that are made with the driver's own functions, as a caller's are.
typedef struct gpu gpu;
// `context` is that of `hashmill_engine_context`.
gpu *gpu_open(const char *device, void *context);
void gpu_close(gpu *);
void *gpu_stream(gpu *);
// Memory that starts as `count` words from the host, or as anything if they are NULL.
void *gpu_put(gpu *, const void *from, size_t count);
// Waits for the stream, and gives a copy of the first `count` words. The memory is freed.
uint32_t *gpu_take(gpu *, void *memory, size_t count);

void test_items(hashmill_engine *);
void test_search(hashmill_engine *);
void test_prover(hashmill_engine *);
void test_instances(hashmill_engine *);
void check_queued_instances(hashmill_stream *, gpu *);
void test_streams(hashmill_engine *);
void test_misuse(hashmill_engine *);
