/* A stand-in for the CUDA driver on host memory, so that real pycuda can run without a GPU.
   It is strict where the real one is: contexts are per thread, and results arrive only once a stream is synchronised. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_CONTEXT = 201 };
static __thread void *stack[16];
static __thread int depth;
static int primary, retained, live_buffers, allocations;
static struct { void *to; const void *from; size_t bytes; } pending[8];
static int pending_count;

static int fails(const char *step) { const char *chosen = getenv("STAND_IN_FAILS"); return chosen && !strcmp(chosen, step); }
#define NEEDS_CONTEXT if (!depth) return INVALID_CONTEXT

static int allocate(void **address, size_t bytes) {
    NEEDS_CONTEXT;
    if (fails("cuda_memory") || posix_memalign(address, 256, bytes)) return OUT_OF_MEMORY;
    memset(*address, 0xEE, bytes);
    live_buffers++, allocations++;
    return OK;
}
static int release(void *address) { NEEDS_CONTEXT; free(address); live_buffers--; return OK; }

int cuInit(unsigned flags) { return fails("cuda_init") ? NO_DEVICE : OK; }
int cuDriverGetVersion(int *version) { *version = 13000; return OK; }
int cuGetErrorString(int error, const char **text) { *text = "stand-in error"; return OK; }
int cuDeviceGetCount(int *count) { *count = 1; return OK; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return OK; }
int cuDeviceGetName(char *name, int length, int device) { snprintf(name, length, "stand-in GPU"); return OK; }
int cuDeviceComputeCapability(int *major, int *minor, int device) { *major = 8, *minor = 7; return OK; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &primary; retained++; return OK; }
int cuDevicePrimaryCtxRelease_v2(int device) { return retained-- > 0 ? OK : INVALID_CONTEXT; }
int cuCtxPushCurrent_v2(void *context) { if (!retained) return INVALID_CONTEXT; stack[depth++] = context; return OK; }
int cuCtxPopCurrent_v2(void **context) { NEEDS_CONTEXT; *context = stack[--depth]; return OK; }
int cuCtxGetCurrent(void **context) { *context = depth ? stack[depth - 1] : NULL; return OK; }
int cuStreamCreate(void **stream, unsigned flags) { return allocate(stream, 8); }
int cuStreamDestroy_v2(void *stream) { return release(stream); }
int cuMemAlloc_v2(void **address, size_t bytes) { return allocate(address, bytes); }
int cuMemFree_v2(void *address) { return release(address); }
int cuMemHostAlloc(void **address, size_t bytes, unsigned flags) { return allocate(address, bytes); }
int cuMemFreeHost(void *address) { return release(address); }
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) { NEEDS_CONTEXT; memcpy(to, from, bytes); return OK; }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) { NEEDS_CONTEXT; memcpy(to, from, bytes); return OK; }
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream) { NEEDS_CONTEXT; memcpy(to, from, bytes); return OK; }
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
    NEEDS_CONTEXT;
    pending[pending_count].to = to, pending[pending_count].from = from, pending[pending_count++].bytes = bytes;
    return OK;
}
int cuStreamSynchronize(void *stream) {
    NEEDS_CONTEXT;
    for (int i = 0; i < pending_count; i++) memcpy(pending[i].to, pending[i].from, pending[i].bytes);
    pending_count = 0;
    return OK;
}

__attribute__((destructor)) static void report(void) {
    const char *path = getenv("STAND_IN_REPORT");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (!file) return;
    fprintf(file, "{\"retained\": %d, \"live_buffers\": %d, \"allocations\": %d}", retained, live_buffers, allocations);
    fclose(file);
}
