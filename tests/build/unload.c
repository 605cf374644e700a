/* With -DMODULE, a module that leaves handles open. Without, a program that unloads it. */
#include <stdlib.h>

#ifdef MODULE
#include <topkgen.h>

enum { ROWS = 24, WIDTH = 32768 };

__attribute__((constructor)) static void select_with_new_handle(void) {
    static float scores[ROWS * WIDTH];
    static int32_t out[ROWS];
    const topkgen_options options = {sizeof options, .backend = TOPKGEN_BACKEND_CPU,
                                     .cpu_threads = 3};
    topkgen_args args = {sizeof args, scores, .rows = ROWS, .width = WIDTH, .k = 1};
    args.out = out;
    topkgen_handle *handle = NULL;
    if (topkgen_create(&options, &handle) || topkgen_select(handle, &args, NULL)) abort();
}

/* With a priority, so that it runs after the destructor of a library that is linked in. */
__attribute__((destructor(101))) static void select_again(void) {
    select_with_new_handle();
}

#else
#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

static int count_threads(void) {
    struct stat tasks;
    if (stat("/proc/self/task", &tasks)) abort();
    return (int)tasks.st_nlink - 2;
}

int main(int count, char **arguments) {
    void *module = count == 2 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    if (!module || count_threads() != 3) return 1;
    if (dlclose(module) || dlopen(arguments[1], RTLD_NOW | RTLD_NOLOAD)) return 2;
    /* A joined thread is listed a moment longer, and an idle one for a second. */
    for (int naps = 0; naps < 500 && count_threads() > 1; naps++)
        usleep(1000);
    return count_threads() == 1 ? 0 : 3;
}
#endif
