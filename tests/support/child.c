#include "support/child.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

child_result run_in_child(int (*body)(const void *), const void *argument) {
    FILE *output = tmpfile();
    cr_assert_not_null(output);
    (void)fflush(NULL);
    const pid_t child = fork();
    cr_assert_geq(child, 0);
    if (child == 0) {
        dup2(fileno(output), STDOUT_FILENO);
        dup2(fileno(output), STDERR_FILENO);
        const int status = body(argument);
        (void)fflush(NULL);
        _exit(status);
    }
    int status = 0;
    cr_assert_eq(waitpid(child, &status, 0), child);
    child_result result = {.status =
                               WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)};
    cr_assert_geq(pread(fileno(output), result.text, sizeof result.text - 1, 0), 0);
    (void)fclose(output);
    return result;
}
