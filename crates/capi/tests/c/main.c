// suite VECTORS DEVICES PART...: runs those parts of the tests on one engine.
#include "support.h"

static const struct {
    const char *name;
    void (*test)(hashmill_engine *);
} PARTS[] = {{"items", test_items},
             {"search", test_search},
             {"prover", test_prover},
             {"streams", test_streams},
             {"misuse", test_misuse}};

int main(int count, char **arguments) {
    CHECK(count > 3);
    vector_folder = arguments[1];
    hashmill_engine *engine = hashmill_engine_new(arguments[2]);
    CHECK(engine != NULL);
    for (int i = 3; i < count; i++) {
        size_t part = 0;
        while (part < COUNT(PARTS) && strcmp(PARTS[part].name, arguments[i])) part++;
        CHECK(part < COUNT(PARTS));
        PARTS[part].test(engine);
        printf("ok: %s on %s\n", arguments[i], arguments[2]);
    }
    hashmill_engine_free(engine);
}
