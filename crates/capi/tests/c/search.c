// Searching, and cancelling.
#include <sched.h>
#include <stdatomic.h>

#include "support.h"

static const uint8_t BLOB[80] = {1, 2, 3};

static hashmill_job job_of(uint64_t first, uint64_t count, double difficulty) {
    hashmill_job job = {"bastion", {BLOB, sizeof BLOB}, .first_nonce = first, .nonce_count = count};
    OK(hashmill_target_from_difficulty(job.algo, difficulty, &job.target));
    return job;
}

// The hits are just the nonces that verify, up to the very last nonce.
static void check_hits(void *engine, int thread) {
    enum { NONCES = 300 };
    hashmill_job job = job_of((1ull << 32) - NONCES * (uint64_t)(thread + 1), NONCES, 2e-9);
    const hashmill_found *found;
    OK(hashmill_search(engine, &job, NULL, &found));
    size_t hits = 0;
    for (uint64_t nonce = job.first_nonce; nonce < job.first_nonce + NONCES; nonce++) {
        uint8_t blob[80];
        memcpy(blob, BLOB, 76);
        for (int byte = 0; byte < 4; byte++) blob[76 + byte] = (uint8_t)(nonce >> 8 * byte);
        hashmill_claim claim = {{job.algo, {blob, 80}, 0, NULL}, {NULL, 0}, &job.target};
        hashmill_share share;
        if (hashmill_verify(engine, &claim, 1, &share, NULL) != HASHMILL_OK) continue;
        CHECK(hits < found->hit_count && found->hits[hits].nonce == nonce);
        CHECK(memcmp(found->hits[hits++].hash, share.hash, 32) == 0);
    }
    CHECK(hits > 0 && hits == found->hit_count && found->hashes == NONCES);
    hashmill_found_free(found);
}

typedef struct {
    hashmill_engine *engine;
    hashmill_cancel *cancel;
    atomic_ullong hashes, hits;
} watch;

// Each report uses the engine, as a pool's callback would.
static void note(void *given, uint64_t first_nonce, const hashmill_found *found) {
    watch *own = given;
    uint8_t hash[32];
    OK(hashmill_hash(own->engine, "bastion", BLOB, 80, 0, hash));
    for (size_t i = 0; i < found->hit_count; i++) CHECK(found->hits[i].nonce - first_nonce < found->hashes);
    own->hits += found->hit_count;
    own->hashes += found->hashes;
}

// Thread 0 raises the flag once a hit has come. The others search every nonce, which only that can end.
static void search_until_cancelled(void *given, int thread) {
    watch *own = given;
    hashmill_job job = job_of(0, 1ull << 32, 1e-6);
    if (thread == 0) {
        while (own->hits == 0) sched_yield();
        OK(hashmill_cancel_raise(own->cancel));
    } else if (thread == 1) {
        const hashmill_found *found;
        OK(hashmill_search(own->engine, &job, own->cancel, &found));
        CHECK(found->hashes < job.nonce_count);
        hashmill_found_free(found);
    } else {
        OK(hashmill_search_with(own->engine, &job, own->cancel, note, own));
    }
}

void test_search(hashmill_engine *engine) {
    on_threads(check_hits, engine);
    watch shared = {engine, hashmill_cancel_new(), 0, 0};
    on_threads(search_until_cancelled, &shared);
    CHECK(shared.hashes > 0 && shared.hashes < 1ull << 32);

    uint8_t hash[32];
    hashmill_engine *cancelled = hashmill_engine_with_cancel(engine, shared.cancel);
    hashmill_cancel_free(shared.cancel);
    FAILS(hashmill_hash(cancelled, "bastion", BLOB, 80, 0, hash), HASHMILL_ERROR_CANCELLED, "cancelled");
    hashmill_engine_free(cancelled);
    OK(hashmill_hash(engine, "bastion", BLOB, 80, 0, hash));
}
