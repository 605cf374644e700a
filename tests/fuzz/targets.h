/* Each feeds bytes to a reader, aborts if the reader breaks a promise, and says whether they
 * were accepted. libFuzzer and the tests share them. */
#ifndef TKG_FUZZ_TARGETS_H
#define TKG_FUZZ_TARGETS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool fuzz_npy(const uint8_t *data, size_t size);
bool fuzz_table(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
