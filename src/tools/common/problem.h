/* A case made real in host memory: poisoned arrays, and the reference's answer. */
#ifndef TKG_PROBLEM_H
#define TKG_PROBLEM_H

#include "tools/common/case_list.h"

enum { TKG_MOST_ARRAYS = 48, TKG_POISON = 0xA5, TKG_DIFFERENCE_SIZE = 256 };

/* An input ends where its allocation does; an output has poison on both sides. */
typedef struct tkg_array {
    const char *name;
    size_t member; /* the offset of its pointer in the operator's arguments */
    bool is_output;
    bool as_bits; /* messages give its elements in hexadecimal */
    int64_t rows, columns, pitch;
    size_t element_bytes; /* an output's are at most 8 */
    int32_t shift;        /* elements past an aligned address */

    /* The rest follows from those. */
    size_t bytes; /* of the allocation; 0 if the call has no such array */
    size_t lead;  /* bytes before the first element */
    size_t pitch_bytes;
    /* The parts that hold data: all of it, or each row where the pitch is huge. */
    size_t spans, span_bytes;
} tkg_array;

/* One allocation for each array, on the host or on a device. */
typedef struct tkg_memory {
    uint8_t *at[TKG_MOST_ARRAYS];
} tkg_memory;

/* An operator's own problem starts with this. */
typedef struct tkg_problem {
    const tkg_case *of;
    uint64_t seed;
    tkg_shape shape;
    tkg_array arrays[TKG_MOST_ARRAYS]; /* the operator numbers them */
    tkg_memory host;                   /* the inputs, and the right outputs */
    tkg_memory actual;          /* room for a back end's outputs; its inputs are those of `host` */
    int32_t *live_lengths;      /* of each row, in scores */
    const tkg_level *gpu_level; /* that wrote `actual`; NULL for the CPU and for an empty batch */
} tkg_problem;

/* Gives the problem an array, and fills in what follows from its description. */
void tkg_problem_declare(tkg_problem *problem, int id, tkg_array array);
/* Allocates the declared arrays, poisoned, and `rows` live lengths. False if memory ran out. */
bool tkg_problem_allocate(tkg_problem *problem, int64_t rows);
/* Frees what that allocated, even if it failed. */
void tkg_problem_release(tkg_problem *problem);

/* Points the operator's arguments at the arrays in `memory`. */
void tkg_problem_point_at(const tkg_problem *problem, const tkg_memory *memory, void *args);

/* Whether an array spans far more memory than its rows hold. */
bool tkg_problem_is_sparse(const tkg_problem *problem);

void tkg_problem_poison_actual(tkg_problem *problem);

/* Whether `actual` has the right bytes, padding included. If not, says where it first differs. */
bool tkg_problem_is_solved(const tkg_problem *problem, char difference[TKG_DIFFERENCE_SIZE]);
/* The same for one array. */
bool tkg_problem_array_is_right(const tkg_problem *problem, int id,
                                char difference[TKG_DIFFERENCE_SIZE]);

#endif
