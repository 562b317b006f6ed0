/* A callback that records each call, and prints the records when it is closed.
 *
 * A row takes from none to three times its stated time. A first layer's name can ask for more:
 *   fail     the row fails in odd jobs
 *   skip     the row returns LP_SKIP in odd jobs
 *   blocked  the row waits until a row named `unblock` has run
 */
#define _GNU_SOURCE

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "callback.h"

#define MOST_RECORDS 10000

int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t), void (*)(const volatile void *));

typedef struct {
    lp_call call;
    int64_t start_ns, end_ns;
    int core, core_count, policy, allocations;
} record;

static record records[MOST_RECORDS];
static int record_count;
static int allocations;
static bool is_unblocked;

static void on_allocation(const volatile void *memory, size_t size) {
    (void)memory;
    (void)size;
    __atomic_fetch_add(&allocations, 1, __ATOMIC_RELAXED);
}

static void on_free(const volatile void *memory) {
    (void)memory;
}

int callback_open(const lp_dispatcher *dispatcher, void **context) {
    (void)dispatcher;
    *context = NULL;
    return !__sanitizer_install_malloc_and_free_hooks(on_allocation, on_free);
}

/* Relaxed atomics order nothing, so they hide no race in the dispatcher from the thread sanitizer. */
int callback_run_row(void *context, const lp_call *call) {
    (void)context;
    int number = __atomic_fetch_add(&record_count, 1, __ATOMIC_RELAXED);
    record *own = &records[number];
    own->start_ns = lp_now_ns();
    own->call = *call;
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    own->core = sched_getcpu();
    own->core_count = CPU_COUNT(&cores);
    own->policy = sched_getscheduler(0);

    const char *layer = call->task->layer_names[call->row->first_layer];
    if (strcmp(layer, "unblock") == 0) {
        __atomic_store_n(&is_unblocked, true, __ATOMIC_RELAXED);
    }
    while (strcmp(layer, "blocked") == 0 && !__atomic_load_n(&is_unblocked, __ATOMIC_RELAXED)) {
        lp_sleep_until(lp_now_ns() + 1000000);
    }
    lp_sleep_until(own->start_ns + call->row->stated_ns * (number % 4));
    own->allocations = __atomic_load_n(&allocations, __ATOMIC_RELAXED);
    own->end_ns = lp_now_ns();
    if (call->job % 2 == 0) {
        return 0;
    }
    return strcmp(layer, "skip") == 0 ? LP_SKIP : strcmp(layer, "fail") == 0;
}

void callback_close(void *context) {
    (void)context;
    for (const record *own = records; own < records + record_count; own++) {
        const lp_call *call = &own->call;
        printf("call %d %" PRId64 " %d %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %d %d %d %d %d\n",
               (int)(call->row - lp_schedule.rows), call->job, (int)call->buffer, call->row->stated_ns, call->release_ns,
               own->start_ns, own->end_ns, own->core, own->core_count, call->shares_core, own->policy, own->allocations);
    }
}
