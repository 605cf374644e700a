/* The process's handles, one a device. None is ever destroyed: a captured graph may need it. */
#ifndef TKG_PYTHON_HANDLES_H
#define TKG_PYTHON_HANDLES_H

#include "topkgen.h"

/* NULL until the device has been opened. */
topkgen_handle *tkg_find_handle(int32_t device);

/* Makes the device's handle, even while a graph is being captured. Not for two threads at once. */
topkgen_status tkg_open_handle(int32_t device, topkgen_options options);

/* Makes every device need opening again. */
void tkg_forget_handles(void);

#endif
