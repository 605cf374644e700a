/* The ways in which a GPU is made to solve one problem. */
#ifndef TKG_CHECK_ATTEMPTS_H
#define TKG_CHECK_ATTEMPTS_H

#include "tools/check/session.h"

typedef struct tkg_attempt {
    int32_t view;
    bool forced;     /* if not, the table's route through the public calls */
    tkg_route route; /* the one that will run; an empty batch has no level */
    int32_t kernel;
    tkg_plan_kind plan;
    size_t workspace_bytes;
    bool in_graph, release_late;
} tkg_attempt;

enum { TKG_MOST_ATTEMPTS = 256, TKG_ATTEMPT_TEXT_SIZE = 480 };

/* For a problem with rows. The first is the case's own route, or the table's. None if this build
 * lacks the case's k. */
int32_t tkg_list_attempts(const tkg_session *session, const tkg_problem *problem,
                          tkg_random *random, tkg_attempt attempts[TKG_MOST_ATTEMPTS]);

/* Those of them whose route has PDL. */
int32_t tkg_list_pdl_attempts(const tkg_session *session, const tkg_problem *problem,
                              tkg_random *random, tkg_attempt attempts[TKG_MOST_ATTEMPTS]);
/* The public calls on one view: with and without a plan and a workspace, eager and in a graph. */
int32_t tkg_list_public_attempts(const tkg_session *session, const tkg_problem *problem,
                                 int32_t view, tkg_attempt attempts[TKG_MOST_ATTEMPTS]);

/* Moves to the front one of those whose kernel has run least. */
void tkg_prefer_least_run(const tkg_session *session, tkg_random *random, tkg_attempt *attempts,
                          int32_t count);

/* Returns `text`. */
const char *tkg_attempt_text(const tkg_session *session, const tkg_attempt *attempt,
                             char text[TKG_ATTEMPT_TEXT_SIZE]);

#endif
