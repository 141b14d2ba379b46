/* A stand-in for libcuda.so.1 and libnvidia-ml.so.1, under NVIDIA's real cuda-python. It computes nothing.
 *
 * The file that STAND_IN_HOST names describes the host: the driver's CUDA version, and then a line for each device,
 *     UUID  PARENT'S UUID  MAJOR  MINOR  STATUS  NAME
 * A whole GPU is its own parent. STATUS is what opening a context on it gives. Device memory is the host's.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, INVALID_VALUE = 1, NO_DEVICE = 100, INVALID_DEVICE = 101, NVML_NOT_SUPPORTED = 3, NVML_NOT_FOUND = 6 };
enum { MOST = 16, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, UUID_V2_SINCE = 11040 };

typedef struct { char uuid[48], parent[48], name[96]; int major, minor, status; } Device;

static Device host[MOST], *shown[MOST];
static int version, on_host, count;

static void read_host(void) {
    FILE *file = fopen(getenv("STAND_IN_HOST"), "r");
    if (!file || fscanf(file, "%d", &version) != 1) abort();
    Device *d = host;
    while (d < host + MOST &&
           fscanf(file, "%47s %47s %d %d %d %95[^\n]", d->uuid, d->parent, &d->major, &d->minor, &d->status, d->name) == 6)
        d++;
    on_host = d - host;
    fclose(file);
}

static int is_instance(const Device *d) { return strcmp(d->uuid, d->parent) != 0; }

static Device *find(const char *entry) {
    if (*entry >= '0' && *entry <= '9') return atoi(entry) < on_host ? &host[atoi(entry)] : NULL;
    for (int i = 0; i < on_host; i++)
        if (!strncmp(host[i].uuid, entry, strlen(entry))) return &host[i];
    return NULL;
}

int cuInit(unsigned flags) {
    read_host();
    count = 0;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible) {
        char *entries = strdup(visible);
        for (char *entry = strtok(entries, ","); entry && count < MOST && find(entry); entry = strtok(NULL, ","))
            shown[count++] = find(entry);
        free(entries);
    } else
        for (; count < on_host; count++) shown[count] = &host[count];
    for (int i = 0; i < count; i++)
        if (is_instance(shown[i])) { /* A process that can see a MIG instance sees that one and nothing else. */
            shown[0] = shown[i];
            count = 1;
        }
    return count ? OK : NO_DEVICE;
}

static int parse_uuid(unsigned char *bytes, const char *text) {
    text += strlen("GPU-");
    for (int i = 0; i < 16; i++, text += 2) sscanf(text += *text == '-', "%2hhx", &bytes[i]);
    return OK;
}

int cuDriverGetVersion(int *out) { read_host(); *out = version; return OK; }
int cuDeviceGetCount(int *out) { *out = count; return OK; }
int cuDeviceGet(int *out, int index) { *out = index; return index < count ? OK : INVALID_DEVICE; }
int cuDeviceGetName(char *out, int size, int d) { snprintf(out, size, "%s", shown[d]->name); return OK; }
int cuDeviceTotalMem(size_t *out, int d) { *out = (size_t)24 << 30; return OK; }
int cuDeviceGetUuid(unsigned char *out, int d) { return parse_uuid(out, shown[d]->parent); }
int cuDeviceGetUuid_v2(unsigned char *out, int d) { return parse_uuid(out, shown[d]->uuid); }

int cuDeviceGetAttribute(int *out, int attribute, int d) {
    if (attribute != CAPABILITY_MAJOR && attribute != CAPABILITY_MINOR) return INVALID_VALUE;
    *out = attribute == CAPABILITY_MAJOR ? shown[d]->major : shown[d]->minor;
    return OK;
}

int cuDevicePrimaryCtxRetain(void **out, int d) { *out = shown[d]; return shown[d]->status; }
int cuCtxPushCurrent(void *context) { return context ? OK : INVALID_VALUE; }
int cuCtxPopCurrent(void **out) { return OK; }
int cuStreamCreate(void **out, unsigned flags) { *out = malloc(1); return OK; }
int cuStreamDestroy(void *stream) { free(stream); return OK; }
int cuStreamSynchronize(void *stream) { return stream ? OK : INVALID_VALUE; }
int cuMemAlloc(void **out, size_t size) { *out = malloc(size); return size ? OK : INVALID_VALUE; }
int cuMemFree(void *memory) { free(memory); return OK; }
int cuMemsetD8(void *memory, unsigned char value, size_t size) { memset(memory, value, size); return OK; }
int cuMemcpyDtoH(void *to, const void *from, size_t size) { memcpy(to, from, size); return OK; }
int cuMemcpyHtoDAsync(void *to, const void *from, size_t size, void *stream) { memcpy(to, from, size); return OK; }

/* As in the real driver, the version that the caller asks for decides which form of a function it gets. */
int cuGetProcAddress_v2(const char *name, void **out, int wanted, unsigned long long flags, int *status) {
#define OFFER(function) if (!strcmp(name, #function)) *out = (void *)function;
    *out = NULL;
    OFFER(cuInit) OFFER(cuDriverGetVersion) OFFER(cuDeviceGetCount) OFFER(cuDeviceGet) OFFER(cuDeviceGetName)
    OFFER(cuDeviceTotalMem) OFFER(cuDeviceGetUuid) OFFER(cuDeviceGetAttribute) OFFER(cuDevicePrimaryCtxRetain)
    OFFER(cuCtxPushCurrent) OFFER(cuCtxPopCurrent) OFFER(cuStreamCreate) OFFER(cuStreamDestroy)
    OFFER(cuStreamSynchronize) OFFER(cuMemAlloc) OFFER(cuMemFree) OFFER(cuMemsetD8) OFFER(cuMemcpyDtoH)
    OFFER(cuMemcpyHtoDAsync)
    if (*out == (void *)cuDeviceGetUuid && wanted >= UUID_V2_SINCE) *out = (void *)cuDeviceGetUuid_v2;
    if (status) *status = !*out;
    return OK;
}

/* NVML. The handle of a GPU or of an instance is the text of its UUID. */

static char *parent(unsigned index) {
    for (int i = 0; i < on_host; i++)
        if ((i == 0 || strcmp(host[i].parent, host[i - 1].parent)) && index-- == 0) return host[i].parent;
    return NULL;
}

int nvmlInit_v2(void) { read_host(); return OK; }
int nvmlDeviceGetCount_v2(unsigned *out) { for (*out = 0; parent(*out); ++*out) {} return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, char **out) { *out = parent(index); return OK; }
int nvmlDeviceGetUUID(const char *device, char *out, unsigned size) { snprintf(out, size, "%s", device); return OK; }
const char *nvmlErrorString(int status) { return "refused by the stand-in"; }

int nvmlDeviceGetMaxMigDeviceCount(const char *gpu, unsigned *out) {
    *out = MOST;
    return find(gpu) ? NVML_NOT_SUPPORTED : OK;
}

int nvmlDeviceGetMigDeviceHandleByIndex(const char *gpu, unsigned index, char **out) {
    if (index >= (unsigned)on_host || strcmp(host[index].parent, gpu)) return NVML_NOT_FOUND;
    *out = host[index].uuid;
    return OK;
}
