/* The primary context, green contexts, and each thread's stack of them. */
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum { CONTEXT_DEPTH = 16, MOST_GREEN_CONTEXTS = 64 };

struct CUctx_st {
    unsigned long long id; /* 0 while it does not exist */
    fake_sms sms;
    CUgreenCtx green; /* NULL for the primary context */
};

struct CUgreenCtx_st {
    int streams;
    struct CUctx_st context;
};

struct CUdevResourceDesc_st {
    fake_sms sms;
    struct CUdevResourceDesc_st *next;
};

static struct CUctx_st primary;
static int primary_users;
/* A new one takes the first free place, and so the address of one that was destroyed. */
static struct CUgreenCtx_st greens[MOST_GREEN_CONTEXTS];
static unsigned long long last_id;
static CUdevResourceDesc descriptors; /* no call frees one */

static _Thread_local CUcontext context_stack[CONTEXT_DEPTH];
static _Thread_local int context_depth;

static bool exists(CUcontext context) {
    bool known = context == &primary;
    for (int i = 0; i < MOST_GREEN_CONTEXTS; i++)
        known |= context == &greens[i].context;
    return known && context->id != 0;
}

CUcontext fake_current_context(void) {
    FAKE_LOCKED;
    CUcontext context = context_depth > 0 ? context_stack[context_depth - 1] : NULL;
    return exists(context) ? context : NULL;
}

const fake_sms *fake_context_sms(CUcontext context) {
    return &context->sms;
}

void fake_count_stream(CUcontext context, int change) {
    if (context->green) context->green->streams += change;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    FAKE_LOCKED;
    const CUresult result = fake_check_device(device);
    if (result == CUDA_SUCCESS && primary_users++ == 0)
        primary = (struct CUctx_st){.id = ++last_id, .sms = fake_all_sms()};
    *context = &primary;
    return result;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    FAKE_LOCKED;
    if (primary_users == 0) return fake_refuse(CUDA_ERROR_INVALID_CONTEXT, "released twice");
    if (--primary_users == 0) primary.id = 0;
    return fake_check_device(device);
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    *context = context_depth > 0 ? context_stack[context_depth - 1] : NULL;
    return fake_check_device(0);
}

CUresult cuCtxPushCurrent(CUcontext context) {
    FAKE_LOCKED;
    if (!exists(context) || context_depth == CONTEXT_DEPTH) return CUDA_ERROR_INVALID_VALUE;
    context_stack[context_depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    if (context_depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
    context_depth--;
    if (context) *context = context_stack[context_depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    if (context_depth > 0) context_depth--;
    return context ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    *device = 0;
    return fake_current_context() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    FAKE_LOCKED;
    if (!context) context = fake_current_context();
    if (!exists(context)) return CUDA_ERROR_INVALID_CONTEXT;
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    FAKE_LOCKED;
    CUcontext own = fake_stream_context(stream);
    if (!own) return CUDA_ERROR_INVALID_CONTEXT;
    if (own->green && fake_driver_version() < 13000) return CUDA_ERROR_NOT_SUPPORTED;
    *context = own;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetGreenCtx(CUstream stream, CUgreenCtx *green) {
    FAKE_LOCKED;
    CUcontext own = fake_stream_context(stream);
    if (!own) return CUDA_ERROR_INVALID_CONTEXT;
    *green = own->green;
    return CUDA_SUCCESS;
}

/* ---- Resources, whose hidden part names their SMs. */

static CUdevResource resource_of(const fake_sms *sms) {
    CUdevResource resource = {.type = CU_DEV_RESOURCE_TYPE_SM,
                              .sm.smCount = (unsigned)fake_count_sms(sms)};
    _Static_assert(sizeof *sms <= sizeof resource.internal, "a resource holds its SMs");
    memcpy(resource.internal, sms, sizeof *sms);
    return resource;
}

static fake_sms sms_of(const CUdevResource *resource) {
    fake_sms sms;
    memcpy(&sms, resource->internal, sizeof sms);
    return sms;
}

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type) {
    if (type != CU_DEV_RESOURCE_TYPE_SM) return CUDA_ERROR_INVALID_VALUE;
    const fake_sms all = fake_all_sms();
    *resource = resource_of(&all);
    return fake_check_device(device);
}

CUresult cuCtxGetDevResource(CUcontext context, CUdevResource *resource, CUdevResourceType type) {
    FAKE_LOCKED;
    if (type != CU_DEV_RESOURCE_TYPE_SM) return CUDA_ERROR_INVALID_VALUE;
    if (!exists(context)) return CUDA_ERROR_INVALID_CONTEXT;
    *resource = resource_of(&context->sms);
    return CUDA_SUCCESS;
}

/* Where there are clusters, a group is made of 8 SMs of one GPC at a time, and runs no larger
 * cluster however many it has. */
CUresult cuDevSmResourceSplitByCount(CUdevResource *groups, unsigned *count,
                                     const CUdevResource *input, CUdevResource *remainder,
                                     unsigned flags, unsigned least) {
    if (flags || !groups) return fake_refuse(CUDA_ERROR_NOT_SUPPORTED, "a split is not modelled");
    if (input->type != CU_DEV_RESOURCE_TYPE_SM || least > input->sm.smCount)
        return CUDA_ERROR_INVALID_VALUE;
    const int together = fake_device.largest_cluster > 0 ? FAKE_PORTABLE_CLUSTER : 2;
    fake_sms left = sms_of(input);
    if (left.largest_cluster > together) left.largest_cluster = together;
    unsigned made = 0;
    for (; made < *count; made++) {
        const fake_sms group = fake_spread_over(left, least ? (int)least : 1, together);
        if (fake_count_sms(&group) < (least ? (int)least : 1)) break;
        groups[made] = resource_of(&group);
        left = fake_sms_without(left, &group);
    }
    *count = made;
    if (remainder) *remainder = fake_count_sms(&left) ? resource_of(&left) : (CUdevResource){0};
    return made ? CUDA_SUCCESS : FAKE_INVALID_RESOURCE_CONFIGURATION;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *descriptor, CUdevResource *resources,
                                   unsigned count) {
    FAKE_LOCKED;
    if (count != 1) return fake_refuse(CUDA_ERROR_NOT_SUPPORTED, "only one resource is modelled");
    if (resources->type != CU_DEV_RESOURCE_TYPE_SM) return CUDA_ERROR_INVALID_VALUE;
    *descriptor = malloc(sizeof **descriptor);
    if (!*descriptor) return CUDA_ERROR_OUT_OF_MEMORY;
    **descriptor = (struct CUdevResourceDesc_st){sms_of(resources), descriptors};
    descriptors = *descriptor;
    return CUDA_SUCCESS;
}

/* ---- Green contexts. */

CUresult cuGreenCtxCreate(CUgreenCtx *green, CUdevResourceDesc descriptor, CUdevice device,
                          unsigned flags) {
    FAKE_LOCKED;
    if (!descriptor || flags != CU_GREEN_CTX_DEFAULT_STREAM) return CUDA_ERROR_INVALID_VALUE;
    if (!fake_setting("TKG_FAKE_GREEN", 1)) return CUDA_ERROR_NOT_SUPPORTED;
    CUgreenCtx place = greens;
    while (place->context.id != 0)
        if (++place == greens + MOST_GREEN_CONTEXTS) return CUDA_ERROR_OUT_OF_MEMORY;
    CUcontext retained = NULL;
    const CUresult result = cuDevicePrimaryCtxRetain(&retained, device);
    if (result != CUDA_SUCCESS) return result;
    place->context = (struct CUctx_st){.id = ++last_id, .sms = descriptor->sms, .green = place};
    *green = place;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxDestroy(CUgreenCtx green) {
    FAKE_LOCKED;
    if (!green || !exists(&green->context)) return CUDA_ERROR_INVALID_CONTEXT;
    if (green->streams > 0)
        return fake_refuse(CUDA_ERROR_INVALID_VALUE, "a green context's streams would leak");
    green->context.id = 0;
    return cuDevicePrimaryCtxRelease(0);
}

CUresult cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green) {
    FAKE_LOCKED;
    if (!green || !exists(&green->context)) return CUDA_ERROR_INVALID_CONTEXT;
    *context = &green->context;
    return CUDA_SUCCESS;
}
