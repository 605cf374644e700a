#include "tools/check/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "tools/common/cpu_handle.h"

enum { CPU_THREADS = 3 };

static topkgen_status solve(const tkg_checker *checker, tkg_problem *problem,
                            topkgen_handle *handle) {
    tkg_trial trial = {.problem = problem, .memory = &problem->actual, .handle = handle};
    if (checker->workspace_bytes)
        TKG_TRY(checker->workspace_bytes(handle, problem, &trial.workspace_bytes));
    if (trial.workspace_bytes > 0) {
        trial.workspace = malloc(trial.workspace_bytes);
        if (!trial.workspace) return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "not enough host memory");
        memset(trial.workspace, TKG_POISON, trial.workspace_bytes);
    }
    tkg_problem_poison_actual(problem);
    const topkgen_status status = checker->call(&trial);
    free(trial.workspace);
    return status;
}

topkgen_status tkg_check_on_cpu(tkg_session *session, tkg_problem *problem) {
    const tkg_arch *isas = tkg_built_isas();
    for (int isa = 0; isas[isa].name; isa++) {
        if (!isas[isa].runs_here()) continue;
        const int threads = (problem->of->number + isa) % 2 ? 1 : CPU_THREADS;
        topkgen_handle *handle = NULL;
        TKG_TRY(tkg_create_for_cpu(isas[isa].name, threads, &handle));
        const topkgen_status status = solve(session->checker, problem, handle);
        topkgen_destroy(handle);
        TKG_TRY(status);
        char difference[TKG_DIFFERENCE_SIZE];
        if (!session->checker->is_solved(problem, difference)) {
            char how[64];
            (void)snprintf(how, sizeof how, "the CPU, %s, threads=%d", isas[isa].name, threads);
            tkg_session_failed(session, problem->of, how, NULL, difference);
        }
        pthread_mutex_lock(&session->lock);
        session->report->cpu_runs[isa]++;
        pthread_mutex_unlock(&session->lock);
    }
    return TOPKGEN_OK;
}
