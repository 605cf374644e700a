#include "backends/cpu/crew.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <time.h>

/* How long a caller watches for its helpers to finish before it sleeps: about what waking takes. */
enum { SPIN_NS = 20000 };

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

static void *serve(void *shared) {
    tkg_crew *crew = shared;
    pthread_setname_np(pthread_self(), "topkgen");
    pthread_mutex_lock(&crew->lock);
    while (!crew->dismissed) {
        tkg_offer *offer = first_with_vacancy(crew);
        if (offer)
            help(crew, offer);
        else
            pthread_cond_wait(&crew->work_offered, &crew->lock);
    }
    pthread_mutex_unlock(&crew->lock);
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
    pthread_sigmask(SIG_BLOCK, &blocked, &callers);
    tkg_threads_grow(&crew->workers, count, serve, crew);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

static void post(tkg_crew *crew, tkg_offer *offer, int helpers) {
    pthread_mutex_lock(&crew->lock);
    *link_to(crew, NULL) = offer;
    crew->wanted += helpers;
    if (crew->workers.count < crew->wanted && !crew->dismissed) start_workers(crew, crew->wanted);
    const bool wants_all = helpers >= crew->workers.count;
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
static void withdraw(tkg_crew *crew, tkg_offer *offer, int helpers) {
    watch_briefly(offer);
    pthread_mutex_lock(&crew->lock);
    *link_to(crew, offer) = offer->next;
    while (offer->helping > 0)
        pthread_cond_wait(&offer->helpers_left, &crew->lock);
    crew->wanted -= helpers;
    pthread_mutex_unlock(&crew->lock);
}

void tkg_crew_run(tkg_crew *crew, int helpers, tkg_work *work, void *shared) {
    tkg_offer offer = {.work = work,
                       .shared = shared,
                       .vacancies = helpers,
                       .helpers_left = PTHREAD_COND_INITIALIZER};
    int cancel_state = 0; /* a cancelled caller would take the lock and the offer with it */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    post(crew, &offer, helpers);
    work(shared);
    withdraw(crew, &offer, helpers);
    pthread_cond_destroy(&offer.helpers_left);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

void tkg_crew_dismiss(tkg_crew *crew) {
    pthread_mutex_lock(&crew->lock);
    crew->dismissed = true;
    tkg_threads leaving = crew->workers;
    crew->workers.count = 0;
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_broadcast(&crew->work_offered);
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    tkg_threads_join(&leaving);
    pthread_setcancelstate(cancel_state, &cancel_state);
}
