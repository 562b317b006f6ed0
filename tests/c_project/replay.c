/* Runs a table of one device through jobs.c on a simulated clock: replay MILLISECONDS FACTOR [ARRIVAL_MS ...]
 *
 * Each row takes FACTOR times its stated time. The arrivals are the last task's.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "jobs.h"

static int64_t nanoseconds(const char *milliseconds) {
    return (int64_t)(atof(milliseconds) * 1e6);
}

int main(int count, char **arguments) {
    lp_jobs jobs = {NULL, NULL, nanoseconds(arguments[1])};
    int64_t now_ns = 0;
    int next_arrival = 3;
    lp_jobs_allocate(&jobs);
    for (int64_t hyperperiod = 0; hyperperiod < jobs.end_ns / lp_schedule.hyperperiod_ns + 3; hyperperiod++) {
        for (const lp_row *row = lp_schedule.rows; row < lp_schedule.rows + lp_schedule.row_count; row++) {
            int64_t period = lp_period_of(row, hyperperiod);
            int64_t earliest_ns = lp_earliest_start(row->task, period);
            if (!lp_jobs_includes(&jobs, row->task, period, now_ns)) {
                continue;
            }
            now_ns = now_ns > earliest_ns ? now_ns : earliest_ns;
            while (next_arrival < count && nanoseconds(arguments[next_arrival]) <= now_ns) {
                lp_jobs_submit(&jobs, lp_schedule.task_count - 1, nanoseconds(arguments[next_arrival++]));
            }
            lp_job *job = lp_jobs_find(&jobs, row, period);
            if (job && lp_jobs_start_row(&jobs, row, job, now_ns)) {
                int64_t took_ns = row->stated_ns * atoi(arguments[2]);
                printf("start %d %" PRId64 " %" PRId64 "\n", (int)row->task, job->number, now_ns);
                now_ns += took_ns;
                lp_jobs_record_run(&jobs, row, job, took_ns, 0);
            }
            if (job) {
                lp_jobs_pass_row(&jobs, row, job, now_ns);
            }
        }
    }
    lp_jobs_drop_rest(&jobs);
    for (uint32_t task = 0; task < lp_schedule.task_count; task++) {
        const lp_counters *own = &jobs.tasks[task].counters;
        printf("counters %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", own->jobs,
               own->misses, own->late, own->dropped, own->overruns, own->worst_ns);
    }
    lp_jobs_free(&jobs);
    return 0;
}
