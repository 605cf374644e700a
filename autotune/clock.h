#ifndef TKG_CLOCK_H
#define TKG_CLOCK_H

/* Monotonic. It has a file of its own so that a test can link another. */
double tkg_seconds_now(void);

#endif
