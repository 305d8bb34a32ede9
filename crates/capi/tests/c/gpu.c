// The few calls of CUDA's and OpenCL's drivers that a caller with its own buffers would make. They are looked
// up at run time, so the tests need neither toolkit.
#include <dlfcn.h>

#include "support.h"

struct gpu {
    bool is_cuda;
    void *library, *context, *stream;
};

typedef void (*function)(void);

static function look_up(gpu *on, const char *name) {
    union {
        void *data;
        function code;
    } symbol = {dlsym(on->library, name)};
    CHECK(symbol.data != NULL);
    return symbol.code;
}

// The driver's function of that name, result and parameters.
#define DRIVER(result, name, ...) ((result(*)(__VA_ARGS__))look_up(on, #name))

enum { CU_STREAM_NON_BLOCKING = 1, CL_MEM_READ_WRITE = 1, CL_MEM_COPY_HOST_PTR = 32, CL_CONTEXT_DEVICES = 0x1081 };

gpu *gpu_open(const char *device, void *context) {
    gpu *on = calloc(1, sizeof *on);
    on->is_cuda = strncmp(device, "cuda", 4) == 0;
    on->context = context;
    on->library = dlopen(on->is_cuda ? "libcuda.so.1" : "libOpenCL.so.1", RTLD_NOW);
    CHECK(on->library != NULL);
    if (on->is_cuda) {
        OK(DRIVER(int, cuCtxSetCurrent, void *)(context));
        OK(DRIVER(int, cuStreamCreate, void **, unsigned)(&on->stream, CU_STREAM_NON_BLOCKING));
        return on;
    }
    void *id;
    OK(DRIVER(int, clGetContextInfo, void *, unsigned, size_t, void *, size_t *)(context, CL_CONTEXT_DEVICES,
                                                                                 sizeof id, &id, NULL));
    on->stream = DRIVER(void *, clCreateCommandQueue, void *, void *, uint64_t, int *)(context, id, 0, NULL);
    CHECK(on->stream != NULL);
    return on;
}

void gpu_close(gpu *on) {
    if (on->is_cuda) OK(DRIVER(int, cuStreamDestroy_v2, void *)(on->stream));
    if (!on->is_cuda) OK(DRIVER(int, clReleaseCommandQueue, void *)(on->stream));
    free(on);
}

void *gpu_stream(gpu *on) { return on->stream; }

void *gpu_put(gpu *on, const void *from, size_t count) {
    void *memory = NULL;
    if (count == 0) return NULL;
    if (on->is_cuda) {
        OK(DRIVER(int, cuCtxSetCurrent, void *)(on->context));
        OK(DRIVER(int, cuMemAlloc_v2, void **, size_t)(&memory, 4 * count));
        if (from) {
            OK(DRIVER(int, cuMemcpyHtoDAsync_v2, void *, const void *, size_t, void *)(memory, from, 4 * count,
                                                                                       on->stream));
        }
        return memory;
    }
    uint64_t flags = CL_MEM_READ_WRITE | (from ? CL_MEM_COPY_HOST_PTR : 0);
    memory = DRIVER(void *, clCreateBuffer, void *, uint64_t, size_t, const void *, int *)(on->context, flags,
                                                                                           4 * count, from, NULL);
    CHECK(memory != NULL);
    return memory;
}

uint32_t *gpu_take(gpu *on, void *memory, size_t count) {
    if (count == 0) return NULL;
    uint32_t *copy = malloc(4 * count);
    if (on->is_cuda) {
        OK(DRIVER(int, cuMemcpyDtoHAsync_v2, void *, void *, size_t, void *)(copy, memory, 4 * count, on->stream));
        OK(DRIVER(int, cuStreamSynchronize, void *)(on->stream));
        OK(DRIVER(int, cuMemFree_v2, void *)(memory));
        return copy;
    }
    OK(DRIVER(int, clEnqueueReadBuffer, void *, void *, unsigned, size_t, size_t, void *, unsigned, void *,
              void *)(on->stream, memory, true, 0, 4 * count, copy, 0, NULL, NULL));
    OK(DRIVER(int, clReleaseMemObject, void *)(memory));
    return copy;
}
