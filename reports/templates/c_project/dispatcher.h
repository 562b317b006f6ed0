/* A dispatcher that runs the table in schedule.c on POSIX threads, under Linux.
 *
 * Each device has one pinned thread, which goes through the device's rows in order, once per hyperperiod. A row starts
 * as soon as its job is released and its waits are over, which may be before its planned start.
 *
 * The overrun policy:
 *  - A row is never interrupted, and the order never changes. An overrun delays the rows that wait for it.
 *  - A periodic job is dropped if it has started neither by its deadline nor by its task's next release. But no task
 *    is starved: if the table is 50 ms behind, each task still runs a job about every 50 ms.
 *  - A periodic job is also dropped if an earlier job still holds its buffer.
 *  - A job that has started runs to its end, unless the callback fails or returns LP_SKIP.
 *  - When a job is dropped or fails, the jobs that follow it through `after` are dropped.
 *
 * Nothing is allocated or printed between lp_start and lp_stop. Problems before and after that go to stderr.
 */
#ifndef LP_DISPATCHER_H
#define LP_DISPATCHER_H

#include <limits.h>

#include "clock.h"
#include "schedule.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The duration of a run that goes on until lp_stop. It is 73 years, so that adding it to the clock cannot overflow. */
#define LP_FOREVER (INT64_MAX / 4)

/* The most arrivals of a sporadic task that can wait for a slot. A higher limit absorbs longer bursts. */
#define LP_MOST_WAITING 16

/* What the callback is asked to run. */
typedef struct {
    const lp_row *row;
    const lp_task *task;
    const lp_device *device;
    int64_t job;        /* the job's number, from 0. For a sporadic task, it is what lp_submit returned. */
    uint32_t buffer;    /* an index below the group's `buffers`, which no other unfinished job of the task has.
                         * A job's leaders and followers have the same one. Keep the job's data under it. */
    int64_t release_ns; /* when the job was released or submitted, by lp_now_ns */
    bool shares_core;   /* whether another device that may run at the same time is pinned to one of its cores */
} lp_call;

/* What the callback returns to end its job early, and the jobs that follow it, without a miss. */
#define LP_SKIP INT_MAX

/* Run one row to its end, on its device's thread. Return 0, LP_SKIP, or anything else to fail the job. */
typedef int (*lp_callback)(void *context, const lp_call *call);

/* How the dispatcher's threads run. */
typedef struct {
    int priority;            /* the threads' SCHED_FIFO priority, from 1 to 98, or 0 for the normal scheduler */
    int64_t spin_ns;         /* how long before a release a thread wakes, to busy-wait for the exact time */
    const char *const *pins; /* cores for some devices, each as "NAME=CORES", such as "gpu=3" or "big=4-7" */
    size_t pin_count;
} lp_options;

/* What has become of one task's jobs. */
typedef struct {
    int64_t jobs;     /* the jobs that have ended in any way */
    int64_t misses;   /* late + dropped + failed */
    int64_t late;     /* the jobs that finished after their deadline */
    int64_t dropped;
    int64_t failed;
    int64_t skipped;  /* the jobs that LP_SKIP has ended early */
    int64_t overruns; /* the rows that took longer than the workload states */
    int64_t worst_ns; /* the longest response of a job that finished */
} lp_counters;

typedef struct lp_dispatcher lp_dispatcher;

/* The options to start from, which pin no device. */
lp_options lp_default_options(void);

/* Allocate a dispatcher and choose each device's cores. Return NULL on failure. */
lp_dispatcher *lp_create(const lp_options *options);

/* Call `function` on a thread with a device's cores and priority, and return its result, or -1 if no thread starts.
 * Load the device's engines this way, since the threads that a library starts inherit both. */
int lp_call_on_device(const lp_dispatcher *dispatcher, uint32_t device, int (*function)(void *), void *argument);

/* How many cores a device's thread is pinned to. */
int lp_core_count(const lp_dispatcher *dispatcher, uint32_t device);

/* Start the threads, which release jobs for `duration_ns`, or LP_FOREVER. Return 0 once the run has begun, or -1 on
 * failure. A dispatcher can be started once. */
int lp_start(lp_dispatcher *dispatcher, lp_callback callback, void *context, int64_t duration_ns);

/* When releases end, by lp_now_ns. */
int64_t lp_end_ns(lp_dispatcher *dispatcher);

/* The index of the task with this name, or -1. */
int lp_find_task(const char *name);

/* Ask for a job of a sporadic task, and of the tasks that `after` ties to it. It runs in their next slot.
 * Return the job's number, which counts from 0, or -1 if the task is not sporadic, the dispatcher is not running or
 * LP_MOST_WAITING jobs wait already. The last case counts as a dropped job. Any thread may call this. */
int64_t lp_submit(lp_dispatcher *dispatcher, int task);

/* A task's counters so far, or zeros if there is no such task. Any thread may call this. */
lp_counters lp_read_counters(lp_dispatcher *dispatcher, int task);

/* Release no more jobs, let the released ones finish, and return 0 once all threads are done.
 * If that takes 3 s longer than the table says, count the unfinished jobs as dropped, name the rows that are still
 * running, and return -1. Do not call this from the callback. */
int lp_stop(lp_dispatcher *dispatcher);

/* Stop the dispatcher and free it. This waits for any callback that is still running. */
void lp_destroy(lp_dispatcher *dispatcher);

#ifdef __cplusplus
}
#endif

#endif
