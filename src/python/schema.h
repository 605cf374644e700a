/* Top-k's options in the language of PyTorch's operator schemas. */
#ifndef TKG_PYTHON_SCHEMA_H
#define TKG_PYTHON_SCHEMA_H

#include "ops/topk/fields.h"

enum { TKG_SCHEMA_SIZE = TKG_FIELD_COUNT * 128 };

/* Writes a line for each option of these groups, such as "int next_n=1". */
void tkg_declare_options(int groups, char text[TKG_SCHEMA_SIZE]);

#endif
