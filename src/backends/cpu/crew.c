#include "backends/cpu/crew.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <time.h>

/* How long a caller watches for its helpers to finish before it sleeps: about what waking takes. */
enum { SPIN_NS = 20000 };
/* How long a worker waits for work. It must end, or it would keep the process alive once the
 * program's own threads have ended. */
enum { IDLE_S = 1 };

/* The worker of any crew that ended last, or 0. Each joins the one before it, so this is the only
 * one left to join, however many crews are never used again. */
static _Atomic pthread_t last_ended;

/* A call's work. It lies on the caller's stack, so the caller stays until no worker holds it. */
typedef struct tkg_offer {
    tkg_work *work;
    void *shared;
    int vacancies;
    _Atomic int helping;
    pthread_cond_t helpers_left;
    struct tkg_offer *next;
} tkg_offer;

/* The link to `offer`, or for NULL the end of the list. */
static tkg_offer **link_to(tkg_crew *crew, const tkg_offer *offer) {
    tkg_offer **link = &crew->offers;
    while (*link != offer)
        link = &(*link)->next;
    return link;
}

static tkg_offer *first_with_vacancy(const tkg_crew *crew) {
    tkg_offer *offer = crew->offers;
    while (offer && offer->vacancies == 0)
        offer = offer->next;
    return offer;
}

static void help(tkg_crew *crew, tkg_offer *offer) {
    offer->vacancies--;
    offer->helping++;
    pthread_mutex_unlock(&crew->lock);
    offer->work(offer->shared);
    pthread_mutex_lock(&crew->lock);
    offer->vacancies = 0; /* nothing is left to take */
    if (--offer->helping == 0) pthread_cond_signal(&offer->helpers_left);
}

/* The last thread to end runs the exit handlers, so `ended` may be the caller. */
static void join(pthread_t ended) {
    if (ended && !pthread_equal(ended, pthread_self())) pthread_join(ended, NULL);
}

static void join_ended(void) {
    join(atomic_exchange(&last_ended, 0));
}

void tkg_crew_forget_ended(void) {
    last_ended = 0;
}

/* False if there was no call for IDLE_S. */
static bool await_offer(tkg_crew *crew) {
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += IDLE_S;
    return pthread_cond_timedwait(&crew->work_offered, &crew->lock, &deadline) == 0 ||
           first_with_vacancy(crew);
}

static void *serve(void *shared) {
    tkg_crew *crew = shared;
    pthread_setname_np(pthread_self(), "topkgen");
    pthread_mutex_lock(&crew->lock);
    while (!crew->dismissed) {
        tkg_offer *offer = first_with_vacancy(crew);
        if (offer)
            help(crew, offer);
        else if (!await_offer(crew))
            break;
    }
    const pthread_t previous = atomic_exchange(&last_ended, pthread_self());
    if (--crew->workers == 0) pthread_cond_signal(&crew->workers_left);
    pthread_mutex_unlock(&crew->lock);
    join(previous);
    return NULL;
}

/* Workers inherit a mask that keeps the program's signals from them. Faults are left out: one that
 * is blocked kills the process, past the handler that the program has for it. */
static void start_workers(tkg_crew *crew, int count) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigset_t blocked, callers;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    join_ended(); /* if that is the caller, in an exit handler, a new worker must not wait for it */
    pthread_sigmask(SIG_BLOCK, &blocked, &callers);
    pthread_t worker;
    while (crew->workers < count && pthread_create(&worker, NULL, serve, crew) == 0)
        crew->workers++;
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

static void post(tkg_crew *crew, tkg_offer *offer, int helpers) {
    pthread_mutex_lock(&crew->lock);
    *link_to(crew, NULL) = offer;
    const int wanted = crew->wanted, count = wanted < TKG_MAX_THREADS ? wanted : TKG_MAX_THREADS;
    if (crew->workers < count && !crew->dismissed) start_workers(crew, count);
    const bool wants_all = helpers >= crew->workers;
    pthread_mutex_unlock(&crew->lock);
    if (wants_all)
        pthread_cond_broadcast(&crew->work_offered);
    else
        for (int woken = 0; woken < helpers; woken++)
            pthread_cond_signal(&crew->work_offered);
}

static long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void watch_briefly(const tkg_offer *offer) {
    const long long deadline = now_ns() + SPIN_NS;
    while (offer->helping > 0 && now_ns() < deadline) {
    }
}

/* Waits only for workers that have begun, never for one to wake. */
static void withdraw(tkg_crew *crew, tkg_offer *offer) {
    watch_briefly(offer);
    pthread_mutex_lock(&crew->lock);
    *link_to(crew, offer) = offer->next;
    while (offer->helping > 0)
        pthread_cond_wait(&offer->helpers_left, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}

void tkg_crew_init(tkg_crew *crew) {
    *crew = (tkg_crew){.lock = PTHREAD_MUTEX_INITIALIZER, .workers_left = PTHREAD_COND_INITIALIZER};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&crew->work_offered, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

void tkg_crew_run(tkg_crew *crew, int helpers, tkg_work *work, void *shared) {
    tkg_offer offer = {.work = work,
                       .shared = shared,
                       .vacancies = helpers,
                       .helpers_left = PTHREAD_COND_INITIALIZER};
    crew->wanted += helpers;
    post(crew, &offer, helpers);
    work(shared);
    withdraw(crew, &offer);
    crew->wanted -= helpers;
    pthread_cond_destroy(&offer.helpers_left);
}

void tkg_crew_dismiss(tkg_crew *crew) {
    crew->dismissed = true; /* first, so that a call not seen below gets no helper to wait for */
    if (crew->wanted > 0) return;
    pthread_mutex_lock(&crew->lock);
    pthread_cond_broadcast(&crew->work_offered);
    while (crew->workers > 0)
        pthread_cond_wait(&crew->workers_left, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
    join_ended();
}

void tkg_crew_free(tkg_crew *crew) {
    tkg_crew_dismiss(crew);
    pthread_cond_destroy(&crew->work_offered);
    pthread_cond_destroy(&crew->workers_left);
    pthread_mutex_destroy(&crew->lock);
}
