/* What the CPU back end offers beyond a back end's interface. */
#ifndef TKG_CPU_H
#define TKG_CPU_H

#include "core/backend.h"

/* Ends the threads of a CPU device that cannot be closed, since calls may still be using it. */
void tkg_cpu_retire(const tkg_device *device);

#endif
