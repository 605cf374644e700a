/* Runs code that may end its process. */
#ifndef TKG_TEST_CHILD_H
#define TKG_TEST_CHILD_H

typedef struct child_result {
    int status;       /* the exit status, or 128 + a signal */
    char text[16384]; /* the start of its standard output and error */
} child_result;

/* The child exits with what `body` returns. */
child_result run_in_child(int (*body)(const void *), const void *argument);

#endif
