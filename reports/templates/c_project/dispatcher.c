/* The dispatcher's threads, their waits, and starting and stopping them.
 *
 * One lock guards all shared state. A thread holds it except while it waits or runs the callback. Every wait is for a
 * row that is planned earlier, so threads cannot wait for each other in a cycle.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "dispatcher.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cores.h"
#include "jobs.h"

/* Below the kernel's interrupt threads, which have 50, so that a busy device cannot hold up its own driver. */
#define DEFAULT_PRIORITY 40
/* Waking an idle core takes tens of microseconds. A larger value hides slower wake-ups, and costs more power. */
#define DEFAULT_SPIN_NS INT64_C(100000)
/* The time from starting the threads to the start of the run, in which the threads reach their first rows. */
#define LEAD_NS INT64_C(2000000)
/* How much longer than planned lp_stop waits for the last jobs. A smaller value gives up on a slow callback sooner. */
#define GRACE_NS (3 * LP_NS_PER_SECOND)

/* A thread that goes through a list of rows: those of a device, or a task's rows that take no time. */
typedef struct {
    lp_dispatcher *dispatcher;
    lp_indices rows;
    bool runs_callback;
    lp_placement placement;
    pthread_t thread;
    pthread_cond_t wake;
    const lp_row *awaited; /* the row whose turn it waits for, or NULL */
    const lp_row *running; /* the row that it has given to the callback, or NULL */
} lp_worker;

typedef enum { CREATED, STARTING, RUNNING, STOPPED } lp_phase;

struct lp_dispatcher {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* signalled when a worker begins or ends */
    lp_phase phase;
    lp_callback callback;
    void *context;
    int64_t spin_ns;
    int64_t origin_ns;      /* the start of the run, by lp_now_ns */
    lp_jobs jobs;
    int64_t *turns_ended;   /* by row, in how many hyperperiods it has had its turn */
    lp_placement *placements;
    lp_worker *workers;
    uint32_t worker_count;
    uint32_t threads_created;
    uint32_t threads_begun;
    uint32_t threads_ended;
    bool lacks_priority;
};

/* The time since the start of the run. */
static int64_t elapsed_ns(const lp_dispatcher *dispatcher) {
    return lp_now_ns() - dispatcher->origin_ns;
}

/* Wait for a signal, but no longer than until this absolute time of the run. */
static void wait_until(lp_dispatcher *dispatcher, pthread_cond_t *condition, int64_t time_ns) {
    struct timespec until;
    lp_to_timespec(dispatcher->origin_ns + time_ns, &until);
    pthread_cond_timedwait(condition, &dispatcher->lock, &until);
}

static void wake_all(lp_dispatcher *dispatcher) {
    for (uint32_t i = 0; i < dispatcher->worker_count; i++) {
        pthread_cond_signal(&dispatcher->workers[i].wake);
    }
}

/* Sleep until a row's job may start. Return false, at once, if the job is no part of the run. */
static bool await_release(lp_worker *worker, const lp_row *row, int64_t period) {
    lp_dispatcher *dispatcher = worker->dispatcher;
    int64_t earliest_ns = lp_earliest_start(row->task, period);
    int64_t wake_ns = earliest_ns - (worker->placement.shares_core ? 0 : dispatcher->spin_ns);
    while (dispatcher->phase == RUNNING) {
        int64_t now_ns = elapsed_ns(dispatcher);
        if (!lp_jobs_includes(&dispatcher->jobs, row->task, period, now_ns)) {
            return false;
        }
        if (now_ns >= earliest_ns) {
            return true;
        }
        if (now_ns < wake_ns) {
            wait_until(dispatcher, &worker->wake, wake_ns);
        } else {
            pthread_mutex_unlock(&dispatcher->lock);
            lp_spin_until(dispatcher->origin_ns + earliest_ns);
            pthread_mutex_lock(&dispatcher->lock);
        }
    }
    return false;
}

/* Sleep until each of these rows has had the turn that a row in this hyperperiod waits for. */
static void await_turns(lp_worker *worker, const lp_waits *waits, int64_t hyperperiod) {
    lp_dispatcher *dispatcher = worker->dispatcher;
    for (uint32_t i = 0; i < waits->count; i++) {
        const lp_wait *wait = &waits->items[i];
        worker->awaited = &lp_schedule.rows[wait->row];
        while (dispatcher->phase == RUNNING && dispatcher->turns_ended[wait->row] <= hyperperiod - wait->back) {
            pthread_cond_wait(&worker->wake, &dispatcher->lock);
        }
    }
    worker->awaited = NULL;
}

/* Record how many turns a row has had, and wake the workers that wait for it. */
static void end_turn(lp_dispatcher *dispatcher, uint32_t row, int64_t turns) {
    dispatcher->turns_ended[row] = turns;
    for (uint32_t i = 0; i < dispatcher->worker_count; i++) {
        if (dispatcher->workers[i].awaited == &lp_schedule.rows[row]) {
            pthread_cond_signal(&dispatcher->workers[i].wake);
        }
    }
}

static void run_callback(lp_worker *worker, const lp_row *row, lp_job *job) {
    lp_dispatcher *dispatcher = worker->dispatcher;
    lp_call call;
    call.row = row;
    call.task = &lp_schedule.tasks[row->task];
    call.device = &lp_schedule.devices[row->device];
    call.job = job->number;
    call.buffer = job->buffer;
    call.release_ns = dispatcher->origin_ns + job->release_ns;
    call.shares_core = worker->placement.shares_core;

    worker->running = row;
    pthread_mutex_unlock(&dispatcher->lock);
    int64_t start_ns = lp_now_ns();
    int status = dispatcher->callback(dispatcher->context, &call);
    int64_t took_ns = lp_now_ns() - start_ns;
    pthread_mutex_lock(&dispatcher->lock);
    worker->running = NULL;
    lp_jobs_record_run(&dispatcher->jobs, row, job, took_ns, status);
}

/* Wait for a row's job, hardware and inputs, and run the row unless it has no job to serve. */
static void take_turn(lp_worker *worker, const lp_row *row, int64_t hyperperiod) {
    lp_dispatcher *dispatcher = worker->dispatcher;
    int64_t period = lp_period_of(row, hyperperiod);
    bool is_released = await_release(worker, row, period);
    /* Even a row with nothing to run waits for its hardware, since the next row there waits only for this one. */
    await_turns(worker, &row->freed_by, hyperperiod);
    if (!is_released || dispatcher->phase != RUNNING) {
        return;
    }
    lp_job *job = lp_jobs_find(&dispatcher->jobs, row, period);
    if (!job) {
        return;
    }
    if (lp_job_is_open(job)) {
        await_turns(worker, &row->waits_for, hyperperiod);
        await_turns(worker, &row->reads_from, hyperperiod);
    }
    if (worker->runs_callback && lp_jobs_start_row(&dispatcher->jobs, row, job, elapsed_ns(dispatcher))) {
        run_callback(worker, row, job);
    }
    lp_jobs_pass_row(&dispatcher->jobs, row, job, elapsed_ns(dispatcher));
}

/* Whether no row of any device has a job in this hyperperiod or later. A sporadic job may run one period after the end. */
static bool is_past_the_end(const lp_dispatcher *dispatcher, int64_t hyperperiod) {
    int64_t oldest = hyperperiod - lp_schedule.largest_lap - 1;
    return dispatcher->phase != RUNNING || oldest * lp_schedule.hyperperiod_ns >= dispatcher->jobs.end_ns;
}

static void *work(void *argument) {
    lp_worker *worker = (lp_worker *)argument;
    lp_dispatcher *dispatcher = worker->dispatcher;
    bool has_priority = lp_enter_placement(&worker->placement);
    pthread_mutex_lock(&dispatcher->lock);
    dispatcher->lacks_priority |= !has_priority;
    dispatcher->threads_begun++;
    pthread_cond_broadcast(&dispatcher->changed);
    while (dispatcher->phase == STARTING) {
        pthread_cond_wait(&worker->wake, &dispatcher->lock);
    }
    for (int64_t hyperperiod = 0; !is_past_the_end(dispatcher, hyperperiod); hyperperiod++) {
        for (uint32_t i = 0; i < worker->rows.count; i++) {
            take_turn(worker, &lp_schedule.rows[worker->rows.items[i]], hyperperiod);
            end_turn(dispatcher, worker->rows.items[i], hyperperiod + 1);
        }
    }
    for (uint32_t i = 0; i < worker->rows.count; i++) {
        end_turn(dispatcher, worker->rows.items[i], INT64_MAX);
    }
    dispatcher->threads_ended++;
    pthread_cond_broadcast(&dispatcher->changed);
    pthread_mutex_unlock(&dispatcher->lock);
    return NULL;
}

/* Start a thread with all signals blocked, so that the program's handlers never run on it. Return whether it started. */
static bool start_thread(pthread_t *thread, void *(*function)(void *), void *argument) {
    sigset_t all;
    sigset_t former;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV); /* faults must still reach a crash handler */
    sigdelset(&all, SIGBUS);
    sigdelset(&all, SIGFPE);
    sigdelset(&all, SIGILL);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    int error = pthread_create(thread, NULL, function, argument);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    if (error != 0) {
        fprintf(stderr, "error: cannot start a thread: %s\n", strerror(error));
    }
    return error == 0;
}

static void init_condition(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

/* The lock has priority inheritance, because threads of the normal scheduler take it too, as in lp_submit. */
static void init_lock(pthread_mutex_t *lock) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    if (pthread_mutex_init(lock, &attributes) != 0) {
        pthread_mutex_init(lock, NULL);
    }
    pthread_mutexattr_destroy(&attributes);
}

static void add_worker(lp_dispatcher *dispatcher, lp_indices rows, const lp_placement *placement, bool runs_callback) {
    if (rows.count == 0) {
        return;
    }
    lp_worker *worker = &dispatcher->workers[dispatcher->worker_count++];
    worker->dispatcher = dispatcher;
    worker->rows = rows;
    worker->placement = *placement;
    worker->runs_callback = runs_callback;
    init_condition(&worker->wake);
}

static void add_workers(lp_dispatcher *dispatcher, int priority) {
    for (uint32_t device = 0; device < lp_schedule.device_count; device++) {
        add_worker(dispatcher, lp_schedule.devices[device].rows, &dispatcher->placements[device], true);
    }
    lp_placement anywhere;
    CPU_ZERO(&anywhere.cores);
    anywhere.priority = lp_raised_priority(priority);
    anywhere.shares_core = true;
    for (uint32_t task = 0; task < lp_schedule.task_count; task++) {
        add_worker(dispatcher, lp_schedule.tasks[task].instant_rows, &anywhere, false);
    }
}

lp_options lp_default_options(void) {
    lp_options options = {DEFAULT_PRIORITY, DEFAULT_SPIN_NS, NULL, 0};
    return options;
}

static lp_dispatcher *allocate(void) {
    lp_dispatcher *dispatcher = (lp_dispatcher *)calloc(1, sizeof *dispatcher);
    if (!dispatcher) {
        return NULL;
    }
    dispatcher->phase = CREATED;
    init_lock(&dispatcher->lock);
    init_condition(&dispatcher->changed);
    dispatcher->turns_ended = (int64_t *)calloc(lp_schedule.row_count, sizeof(int64_t));
    dispatcher->placements = (lp_placement *)calloc(lp_schedule.device_count, sizeof(lp_placement));
    dispatcher->workers = (lp_worker *)calloc(lp_schedule.device_count + lp_schedule.task_count, sizeof(lp_worker));
    if (dispatcher->turns_ended && dispatcher->placements && dispatcher->workers && lp_jobs_allocate(&dispatcher->jobs)) {
        return dispatcher;
    }
    lp_destroy(dispatcher);
    return NULL;
}

lp_dispatcher *lp_create(const lp_options *options) {
    lp_dispatcher *dispatcher = allocate();
    if (!dispatcher) {
        fprintf(stderr, "error: there is not enough memory for the dispatcher\n");
        return NULL;
    }
    if (lp_place_devices(options, dispatcher->placements) != 0) {
        lp_destroy(dispatcher);
        return NULL;
    }
    dispatcher->spin_ns = options->spin_ns > 0 ? options->spin_ns : 0;
    add_workers(dispatcher, options->priority);
    return dispatcher;
}

/* The arguments and the result of lp_call_on_device. */
typedef struct {
    const lp_placement *placement;
    int (*function)(void *);
    void *argument;
    int result;
} lp_placed_call;

static void *make_placed_call(void *argument) {
    lp_placed_call *call = (lp_placed_call *)argument;
    lp_enter_placement(call->placement);
    call->result = call->function(call->argument);
    return NULL;
}

int lp_call_on_device(const lp_dispatcher *dispatcher, uint32_t device, int (*function)(void *), void *argument) {
    lp_placed_call call = {&dispatcher->placements[device], function, argument, -1};
    pthread_t thread;
    if (start_thread(&thread, make_placed_call, &call)) {
        pthread_join(thread, NULL);
    }
    return call.result;
}

int lp_core_count(const lp_dispatcher *dispatcher, uint32_t device) {
    return CPU_COUNT(&dispatcher->placements[device].cores);
}

/* Start all workers, and wait until they are on their cores. Return false if one cannot start. */
static bool start_workers(lp_dispatcher *dispatcher) {
    for (; dispatcher->threads_created < dispatcher->worker_count; dispatcher->threads_created++) {
        lp_worker *worker = &dispatcher->workers[dispatcher->threads_created];
        if (!start_thread(&worker->thread, work, worker)) {
            return false;
        }
    }
    while (dispatcher->threads_begun < dispatcher->worker_count) {
        pthread_cond_wait(&dispatcher->changed, &dispatcher->lock);
    }
    if (dispatcher->lacks_priority) {
        fprintf(stderr, "note: SCHED_FIFO is not allowed, so other programs can delay rows; "
                        "run as root, or raise `ulimit -r`\n");
    }
    return true;
}

int lp_start(lp_dispatcher *dispatcher, lp_callback callback, void *context, int64_t duration_ns) {
    bool has_started = false;
    pthread_mutex_lock(&dispatcher->lock);
    if (dispatcher->phase == CREATED) {
        dispatcher->phase = STARTING;
        dispatcher->callback = callback;
        dispatcher->context = context;
        has_started = start_workers(dispatcher);
        dispatcher->phase = has_started ? RUNNING : STOPPED;
        dispatcher->origin_ns = lp_now_ns() + LEAD_NS;
        dispatcher->jobs.end_ns = duration_ns < LP_FOREVER ? duration_ns : LP_FOREVER;
        wake_all(dispatcher);
    } else {
        fprintf(stderr, "error: a dispatcher can be started only once; create another\n");
    }
    pthread_mutex_unlock(&dispatcher->lock);
    if (!has_started) {
        return -1;
    }
    lp_sleep_until(dispatcher->origin_ns);
    return 0;
}

int64_t lp_end_ns(lp_dispatcher *dispatcher) {
    pthread_mutex_lock(&dispatcher->lock);
    int64_t end_ns = dispatcher->origin_ns + dispatcher->jobs.end_ns;
    pthread_mutex_unlock(&dispatcher->lock);
    return end_ns;
}

int lp_find_task(const char *name) {
    for (uint32_t task = 0; task < lp_schedule.task_count; task++) {
        if (strcmp(lp_schedule.tasks[task].name, name) == 0) {
            return (int)task;
        }
    }
    return -1;
}

static bool is_task(int task) {
    return task >= 0 && (uint32_t)task < lp_schedule.task_count;
}

int64_t lp_submit(lp_dispatcher *dispatcher, int task) {
    int64_t job = -1;
    pthread_mutex_lock(&dispatcher->lock);
    if (dispatcher->phase == RUNNING && is_task(task)) {
        job = lp_jobs_submit(&dispatcher->jobs, (uint32_t)task, elapsed_ns(dispatcher));
    }
    pthread_mutex_unlock(&dispatcher->lock);
    return job;
}

lp_counters lp_read_counters(lp_dispatcher *dispatcher, int task) {
    lp_counters counters = {0, 0, 0, 0, 0, 0, 0, 0};
    pthread_mutex_lock(&dispatcher->lock);
    if (is_task(task)) {
        counters = dispatcher->jobs.tasks[task].counters;
    }
    pthread_mutex_unlock(&dispatcher->lock);
    return counters;
}

/* End the releases now, and wait until the workers are done or their time is up. */
static void await_last_jobs(lp_dispatcher *dispatcher) {
    int64_t now_ns = elapsed_ns(dispatcher);
    if (now_ns < dispatcher->jobs.end_ns) {
        dispatcher->jobs.end_ns = now_ns + 1; /* a job that has started stays in the run */
    }
    wake_all(dispatcher);
    int64_t limit_ns = now_ns + lp_schedule.longest_span_ns + GRACE_NS;
    while (dispatcher->threads_ended < dispatcher->worker_count && elapsed_ns(dispatcher) < limit_ns) {
        wait_until(dispatcher, &dispatcher->changed, limit_ns);
    }
}

/* Print each row that the callback is still running, and return whether there is one. */
static bool name_running_rows(const lp_dispatcher *dispatcher) {
    bool is_any_running = false;
    for (uint32_t i = 0; i < dispatcher->worker_count; i++) {
        const lp_row *row = dispatcher->workers[i].running;
        if (row) {
            const lp_task *task = &lp_schedule.tasks[row->task];
            fprintf(stderr, "error: the callback has not returned from task '%s', layer '%s', on device '%s'\n",
                    task->name, task->layer_names[row->first_layer], lp_schedule.devices[row->device].name);
            is_any_running = true;
        }
    }
    return is_any_running;
}

int lp_stop(lp_dispatcher *dispatcher) {
    bool is_stuck = false;
    pthread_mutex_lock(&dispatcher->lock);
    if (dispatcher->phase == RUNNING) {
        await_last_jobs(dispatcher);
        dispatcher->phase = STOPPED;
        lp_jobs_drop_rest(&dispatcher->jobs);
        wake_all(dispatcher);
        is_stuck = name_running_rows(dispatcher);
    }
    pthread_mutex_unlock(&dispatcher->lock);
    return is_stuck ? -1 : 0;
}

void lp_destroy(lp_dispatcher *dispatcher) {
    if (!dispatcher) {
        return;
    }
    lp_stop(dispatcher);
    for (uint32_t i = 0; i < dispatcher->threads_created; i++) {
        pthread_join(dispatcher->workers[i].thread, NULL);
    }
    for (uint32_t i = 0; i < dispatcher->worker_count; i++) {
        pthread_cond_destroy(&dispatcher->workers[i].wake);
    }
    pthread_cond_destroy(&dispatcher->changed);
    pthread_mutex_destroy(&dispatcher->lock);
    lp_jobs_free(&dispatcher->jobs);
    free(dispatcher->workers);
    free(dispatcher->placements);
    free(dispatcher->turns_ended);
    free(dispatcher);
}
