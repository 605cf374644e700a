/* The fake GPU's properties and errors. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum { KB = 1024 };

static const size_t memory_bytes = (size_t)80 << 30;

/* The H100's GPCs give the cluster counts that a real one reports: some of its SMs run clusters of
 * two at most. The others are only plausible. */
static const fake_gpu gpus[] = {
    {"h100",
     "Emulated H100",
     9,
     0,
     132,
     227 * KB,
     2048,
     16,
     {18, 18, 16, 16, 16, 16, 16, 8, 2, 2, 2, 2}},
    {"a100", "Emulated A100", 8, 0, 108, 163 * KB, 2048, 0, {16, 16, 16, 16, 16, 14, 14}},
    {"l40", "Emulated L40", 8, 9, 142, 99 * KB, 1536, 0, {12}},
    {"b200", "Emulated B200", 10, 0, 148, 227 * KB, 2048, 16, {20, 20, 20, 18, 18, 18, 18, 16}},
    {"rtx5090", "Emulated RTX 5090", 12, 0, 170, 99 * KB, 1536, 8, {16, 16, 16, 14}},
    {"future", "Emulated future GPU", 15, 0, 200, 227 * KB, 2048, 16, {22, 20, 18}},
};

fake_gpu fake_device;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

int fake_lock(void) {
    return pthread_mutex_lock(&lock);
}

void fake_unlock(const int *held) {
    (void)held;
    pthread_mutex_unlock(&lock);
}

int fake_setting(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text && *text ? (int)strtol(text, NULL, 10) : otherwise;
}

CUresult fake_refuse(CUresult result, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("fake driver: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    return result;
}

CUresult cuInit(unsigned flags) {
    FAKE_LOCKED;
    if (flags) return CUDA_ERROR_INVALID_VALUE;
    if (fake_device.name) return CUDA_SUCCESS;
    const char *key = getenv("TKG_FAKE_GPU");
    if (!key || !*key) key = gpus[0].key;
    for (size_t i = 0; i < sizeof gpus / sizeof *gpus; i++) {
        if (strcmp(gpus[i].key, key) != 0) continue;
        fake_device = gpus[i];
        fake_device.sm_count = fake_setting("TKG_FAKE_SMS", gpus[i].sm_count);
        if (fake_device.sm_count <= FAKE_MOST_SMS) return CUDA_SUCCESS;
        fake_device = (fake_gpu){0};
        return fake_refuse(CUDA_ERROR_NO_DEVICE, "TKG_FAKE_SMS is over %d", FAKE_MOST_SMS);
    }
    if (strcmp(key, "none") == 0) return CUDA_ERROR_NO_DEVICE;
    if (strcmp(key, "unusable") == 0) return CUDA_ERROR_OUT_OF_MEMORY; /* as under ulimit -v */
    return fake_refuse(CUDA_ERROR_NO_DEVICE, "TKG_FAKE_GPU=%s is not a known GPU", key);
}

int fake_driver_version(void) {
    return fake_setting("TKG_FAKE_DRIVER", 13000);
}

CUresult cuDriverGetVersion(int *version) {
    *version = fake_driver_version();
    return CUDA_SUCCESS;
}

static CUresult describe_error(CUresult result, bool as_name, const char **text) {
    static const struct {
        CUresult result;
        const char *name, *text;
    } errors[] = {
        {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
        {CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
        {CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
        {FAKE_NOT_INITIALIZED, "CUDA_ERROR_NOT_INITIALIZED", "not initialised"},
        {CUDA_ERROR_NO_DEVICE, "CUDA_ERROR_NO_DEVICE", "no device"},
        {CUDA_ERROR_INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
        {CUDA_ERROR_INVALID_CONTEXT, "CUDA_ERROR_INVALID_CONTEXT", "invalid context"},
        {CUDA_ERROR_NO_BINARY_FOR_GPU, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no image for the device"},
        {CUDA_ERROR_INVALID_HANDLE, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
        {FAKE_ILLEGAL_STATE, "CUDA_ERROR_ILLEGAL_STATE", "illegal state"},
        {CUDA_ERROR_NOT_FOUND, "CUDA_ERROR_NOT_FOUND", "symbol not found"},
        {FAKE_NOT_READY, "CUDA_ERROR_NOT_READY", "not ready"},
        {CUDA_ERROR_NOT_SUPPORTED, "CUDA_ERROR_NOT_SUPPORTED", "not supported"},
        {FAKE_CAPTURE_UNSUPPORTED, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED", "not while capturing"},
        {FAKE_CAPTURE_INVALIDATED, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", "capture failed"},
        {FAKE_INVALID_CLUSTER_SIZE, "CUDA_ERROR_INVALID_CLUSTER_SIZE", "invalid cluster size"},
        {FAKE_INVALID_RESOURCE_CONFIGURATION, "CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION",
         "invalid resources"},
    };
    *text = NULL;
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
        if (errors[i].result == result) *text = as_name ? errors[i].name : errors[i].text;
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult result, const char **name) {
    return describe_error(result, true, name);
}

CUresult cuGetErrorString(CUresult result, const char **text) {
    return describe_error(result, false, text);
}

CUresult fake_check_device(CUdevice device) {
    if (!fake_device.name) return FAKE_NOT_INITIALIZED;
    return device == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count) {
    *count = 1;
    return fake_check_device(0);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return fake_check_device(ordinal);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    const CUresult result = fake_check_device(device);
    if (result == CUDA_SUCCESS) (void)snprintf(name, (size_t)size, "%s", fake_device.name);
    return result;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    const int values[][2] = {
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 2000000},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, fake_device.sm_count},
        {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2600000},
        {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, KB * KB}, /* small, so that flushing it is quick */
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, fake_device.major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, fake_device.minor},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
         fake_device.shared_per_block + FAKE_RESERVED_SHARED},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, fake_device.shared_per_block},
        {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, FAKE_RESERVED_SHARED},
        {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, fake_device.largest_cluster > 0},
    };
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        if (values[i][0] != (int)attribute) continue;
        *value = values[i][1];
        return fake_check_device(device);
    }
    return fake_refuse(CUDA_ERROR_INVALID_VALUE, "device attribute %u is not modelled", attribute);
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    *bytes = memory_bytes;
    return fake_check_device(device);
}

size_t fake_free_bytes(void) {
    return memory_bytes - emu_allocated_bytes();
}
