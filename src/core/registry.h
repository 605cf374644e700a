/* What this build holds. The generator defines it, from gen/ops/ and gen/targets/. */
#ifndef TKG_REGISTRY_H
#define TKG_REGISTRY_H

#include <stdbool.h>
#include <stdint.h>

typedef struct tkg_backend tkg_backend;
typedef struct tkg_operator tkg_operator;
typedef struct tkg_level tkg_level;

enum { TKG_ANY_K = 0 };

/* An operator may keep its dearer options out of the kernels that most calls take. */
typedef enum tkg_served { TKG_ALL_CALLS, TKG_PLAIN_CALLS, TKG_FULL_CALLS } tkg_served;

/* Does a launch's blocks from `first` to before `end`, on the calling thread. `memory` is that
 * thread's own: the launch's shared_bytes, starting on a cache line, or NULL for none. */
typedef void tkg_host_kernel(const void *params, uint32_t first, uint32_t end, void *memory);

typedef struct tkg_kernel {
    const char *name; /* its symbol */
    const tkg_level *level;
    int32_t k; /* that it is specialised for, or TKG_ANY_K */
    tkg_served serves;
    bool pdl;
    int32_t threads, vectors;
    int32_t occupancy; /* the launch bound, in blocks an SM */
    /* Its code is in one of its architecture's images, or else in the program. */
    int32_t image;
    tkg_host_kernel *run;
} tkg_kernel;

/* Device code, as a driver loads it. */
typedef struct tkg_image {
    const char *name;
    const unsigned char *data, *end;
} tkg_image;

/* An architecture or an instruction set. */
typedef struct tkg_arch {
    const char *name;
    const tkg_kernel *kernels;
    int32_t kernel_count;
    const tkg_image *images;
    int32_t image_count;

    bool (*runs_here)(void); /* for the host's own code; the rest describes a GPU's */
    int32_t major, minor;
    uint32_t minors; /* a bit for each minor version on which its machine code runs */
    bool is_ptx;     /* the driver compiles it, for this compute capability or any later one */
    int32_t oldest_driver;        /* that loads it: 12040 for CUDA 12.4 */
    const char *const *old_names; /* that stored tables may give it; NULL, or ends with NULL */
    bool clusters, pdl;
    int32_t shared_per_block;
} tkg_arch;

/* A back end and its code. The lists ascend, and end with a NULL name. */
typedef struct tkg_target {
    const tkg_backend *backend;
    const char *compiler; /* the device compiler's version, or "" */
    const tkg_arch *built;
    const tkg_arch *portable; /* for each built one, those of its images that hold PTX too */
    const tkg_arch *known;    /* all that could be configured; they have no kernels */
} tkg_target;

extern const tkg_target tkg_targets[]; /* by TOPKGEN_BACKEND_* */
extern const int32_t tkg_target_count;

extern const tkg_operator *const tkg_operators[]; /* ends with NULL */

#endif
