/* The text behind topkgen_last_error(). */
#ifndef TKG_ERROR_H
#define TKG_ERROR_H

#include "topkgen.h"

enum { TKG_MESSAGE_SIZE = 768 };

/* Records this thread's last error and returns `status`. The last error may be an argument. */
topkgen_status tkg_fail(topkgen_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

/* Returns from the calling function unless `call` gives TOPKGEN_OK. */
#define TKG_TRY(call)                                                                              \
    do {                                                                                           \
        const topkgen_status tried_ = (call);                                                      \
        if (tried_ != TOPKGEN_OK) {                                                                \
            return tried_;                                                                         \
        }                                                                                          \
    } while (0)

#endif
