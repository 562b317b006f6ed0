/* A program that runs the table for some seconds, and prints NAME JOBS MISSES WORST_MS for each task.
 *
 * The exit status is 0 even if deadlines were missed. It is 1 if the callback failed or hung, and 2 for bad arguments.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "callback.h"

#define NS_PER_MS 1e6

enum { RUN_FAILED = 1, BAD_USAGE = 2 };

static bool parse_seconds(const char *text, int64_t *duration_ns) {
    char *rest;
    double nanoseconds = strtod(text, &rest) * (double)LP_NS_PER_SECOND;
    if (*rest != '\0' || !(nanoseconds >= 1)) {
        return false;
    }
    *duration_ns = nanoseconds < (double)LP_FOREVER ? (int64_t)(nanoseconds + 0.5) : LP_FOREVER;
    return true;
}

/* Read `SECONDS [--priority N] [DEVICE=CORES ...]`. */
static bool parse_arguments(int count, char **arguments, int64_t *duration_ns, lp_options *options) {
    int next = 2;
    if (count < next || !parse_seconds(arguments[1], duration_ns)) {
        return false;
    }
    if (count > next + 1 && strcmp(arguments[next], "--priority") == 0) {
        char *rest;
        long priority = strtol(arguments[next + 1], &rest, 10);
        if (*rest != '\0' || rest == arguments[next + 1] || priority < INT_MIN || priority > INT_MAX) {
            return false;
        }
        options->priority = (int)priority;
        next += 2;
    }
    options->pins = (const char *const *)&arguments[next];
    options->pin_count = (size_t)(count - next);
    return true;
}

/* Submit a job of each sporadic group whose `min_gap` has passed. Return the time of the next arrival, or `end_ns`. */
static int64_t submit_arrivals(lp_dispatcher *dispatcher, int64_t *due_ns, int64_t end_ns) {
    int64_t next_ns = end_ns;
    for (uint32_t index = 0; index < lp_schedule.group_count; index++) {
        const lp_group *group = &lp_schedule.groups[index];
        if (group->min_gap_ns == 0) {
            continue;
        }
        if (lp_now_ns() >= due_ns[index]) {
            lp_submit(dispatcher, (int)group->tasks.items[0]);
            due_ns[index] = lp_now_ns() + group->min_gap_ns;
        }
        if (due_ns[index] < next_ns) {
            next_ns = due_ns[index];
        }
    }
    return next_ns;
}

/* Run until the time is up, or until Ctrl-C or SIGTERM. Return false if the dispatcher cannot start. */
static bool run(lp_dispatcher *dispatcher, void *context, int64_t duration_ns) {
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    int64_t *due_ns = (int64_t *)calloc(lp_schedule.group_count, sizeof *due_ns);
    if (!due_ns) {
        fprintf(stderr, "error: there is not enough memory for the arrivals\n");
        return false;
    }
    bool has_started = lp_start(dispatcher, callback_run_row, context, duration_ns) == 0;
    int64_t end_ns = lp_end_ns(dispatcher);
    while (has_started && lp_now_ns() < end_ns) {
        int64_t pause_ns = submit_arrivals(dispatcher, due_ns, end_ns) - lp_now_ns();
        struct timespec pause;
        lp_to_timespec(pause_ns > 0 ? pause_ns : 0, &pause);
        if (sigtimedwait(&stop_signals, NULL, &pause) > 0) {
            break;
        }
    }
    free(due_ns);
    return has_started;
}

/* Print a line for each task, and return whether any job has failed. */
static bool print_counters(lp_dispatcher *dispatcher) {
    bool has_failed = false;
    for (uint32_t task = 0; task < lp_schedule.task_count; task++) {
        const char *name = lp_schedule.tasks[task].name;
        lp_counters counters = lp_read_counters(dispatcher, (int)task);
        double worst_ms = (double)counters.worst_ns / NS_PER_MS;
        printf("%s %" PRId64 " %" PRId64 " %.3f\n", name, counters.jobs, counters.misses, worst_ms);
        if (counters.failed > 0) {
            fprintf(stderr, "error: the callback failed in %" PRId64 " jobs of task '%s'\n", counters.failed, name);
            has_failed = true;
        }
    }
    fflush(stdout);
    return has_failed;
}

int main(int count, char **arguments) {
    int64_t duration_ns = 0;
    lp_options options = lp_default_options();
    if (!parse_arguments(count, arguments, &duration_ns, &options)) {
        fprintf(stderr, "usage: %s SECONDS [--priority N] [DEVICE=CORES ...]\n", arguments[0]);
        return BAD_USAGE;
    }
    lp_dispatcher *dispatcher = lp_create(&options);
    if (!dispatcher) {
        return BAD_USAGE;
    }
    void *context = NULL;
    if (callback_open(dispatcher, &context) != 0) {
        lp_destroy(dispatcher);
        return RUN_FAILED;
    }
    bool has_started = run(dispatcher, context, duration_ns);
    bool is_stuck = lp_stop(dispatcher) != 0;
    bool has_failed = !has_started || print_counters(dispatcher);
    if (is_stuck) {
        _Exit(RUN_FAILED); /* nothing that the callback still uses may be freed */
    }
    lp_destroy(dispatcher);
    callback_close(context);
    return has_failed ? RUN_FAILED : 0;
}
