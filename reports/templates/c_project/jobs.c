/* The life cycle of jobs. dispatcher.h states the overrun policy that this file carries out. */
#include "jobs.h"

#include <stdlib.h>

static const lp_group *group_of(uint32_t task) {
    return &lp_schedule.groups[lp_schedule.tasks[task].group];
}

static bool is_sporadic(const lp_group *group) {
    return group->min_gap_ns > 0;
}

/* The length of so many periods. It is worked out from the exact fraction, so that releases do not drift. */
static int64_t length_of(const lp_group *group, int64_t periods) {
    return periods * group->period_ns + periods * group->period_numerator / group->period_denominator;
}

bool lp_jobs_allocate(lp_jobs *jobs) {
    jobs->groups = (lp_group_state *)calloc(lp_schedule.group_count, sizeof *jobs->groups);
    jobs->tasks = (lp_task_state *)calloc(lp_schedule.task_count, sizeof *jobs->tasks);
    if (!jobs->groups || !jobs->tasks) {
        return false;
    }
    for (uint32_t group = 0; group < lp_schedule.group_count; group++) {
        uint32_t count = lp_schedule.groups[group].buffers;
        lp_buffer *buffers = (lp_buffer *)calloc(count, sizeof *buffers);
        if (!buffers) {
            return false;
        }
        for (uint32_t i = 0; i < count; i++) {
            buffers[i].period = (int64_t)i - count;
            buffers[i].last_asked = buffers[i].period;
        }
        jobs->groups[group].buffers = buffers;
    }
    for (uint32_t task = 0; task < lp_schedule.task_count; task++) {
        uint32_t count = group_of(task)->buffers;
        lp_job *own = (lp_job *)calloc(count, sizeof *own);
        if (!own) {
            return false;
        }
        for (uint32_t i = 0; i < count; i++) {
            own[i].state = LP_FINISHED;
            own[i].buffer = i;
        }
        jobs->tasks[task].jobs = own;
        jobs->tasks[task].last_served_ns = lp_schedule.tasks[task].release_ns;
    }
    return true;
}

void lp_jobs_free(lp_jobs *jobs) {
    for (uint32_t group = 0; jobs->groups && group < lp_schedule.group_count; group++) {
        free(jobs->groups[group].buffers);
    }
    for (uint32_t task = 0; jobs->tasks && task < lp_schedule.task_count; task++) {
        free(jobs->tasks[task].jobs);
    }
    free(jobs->groups);
    free(jobs->tasks);
}

int64_t lp_period_of(const lp_row *row, int64_t hyperperiod) {
    return (hyperperiod - row->lap) * group_of(row->task)->jobs + row->job;
}

int64_t lp_earliest_start(uint32_t task, int64_t period) {
    return lp_schedule.tasks[task].earliest_ns + length_of(group_of(task), period);
}

static bool is_before_end(const lp_jobs *jobs, uint32_t task, int64_t period) {
    return lp_earliest_start(task, period) < jobs->end_ns;
}

bool lp_jobs_includes(const lp_jobs *jobs, uint32_t task, int64_t period, int64_t now_ns) {
    const lp_group *group = group_of(task);
    if (period < 0) {
        return false;
    }
    if (is_before_end(jobs, task, period)) {
        return true;
    }
    /* The first slot after the end still serves an arrival from before it. */
    const lp_group_state *state = &jobs->groups[lp_schedule.tasks[task].group];
    bool is_next_slot = is_sporadic(group) && (period == 0 || is_before_end(jobs, task, period - 1));
    bool has_job = state->served < state->arrived || state->buffers[period % group->buffers].period == period;
    return is_next_slot && (has_job || now_ns < jobs->end_ns);
}

static void count_dropped(lp_jobs *jobs, uint32_t task) {
    lp_counters *counters = &jobs->tasks[task].counters;
    counters->jobs++;
    counters->misses++;
    counters->dropped++;
}

static void drop(lp_jobs *jobs, uint32_t task, lp_job *job) {
    job->state = LP_DROPPED;
    count_dropped(jobs, task);
}

static void skip(lp_jobs *jobs, uint32_t task, lp_job *job) {
    job->state = LP_SKIPPED;
    jobs->tasks[task].counters.jobs++;
    jobs->tasks[task].counters.skipped++;
}

/* Drop a periodic group's jobs of a period that gets no buffer. */
static void drop_period(lp_jobs *jobs, const lp_group *group, int64_t period) {
    for (uint32_t i = 0; !is_sporadic(group) && i < group->tasks.count; i++) {
        if (is_before_end(jobs, group->tasks.items[i], period)) {
            count_dropped(jobs, group->tasks.items[i]);
        }
    }
}

/* Drop a sporadic group's jobs of an arrival that gets no slot. */
static void drop_arrival(lp_jobs *jobs, const lp_group *group) {
    for (uint32_t i = 0; i < group->tasks.count; i++) {
        count_dropped(jobs, group->tasks.items[i]);
    }
}

/* Create the jobs of this period for all tasks in the row's group. Their buffer is free. */
static void release(lp_jobs *jobs, const lp_row *row, int64_t period) {
    const lp_group *group = group_of(row->task);
    lp_group_state *state = &jobs->groups[lp_schedule.tasks[row->task].group];
    int64_t buffer = period % group->buffers;
    state->buffers[buffer].period = period;
    state->buffers[buffer].rows_left = row->rows_of_group;
    for (uint32_t i = 0; i < group->tasks.count; i++) {
        uint32_t task = group->tasks.items[i];
        lp_job *job = &jobs->tasks[task].jobs[buffer];
        job->state = LP_NOT_STARTED;
        job->rows_passed = 0;
        if (is_sporadic(group)) {
            job->number = state->served;
            job->release_ns = state->arrival_ns[state->served % LP_MOST_WAITING];
        } else {
            job->number = period;
            job->release_ns = lp_schedule.tasks[task].release_ns + length_of(group, period);
        }
    }
    if (is_sporadic(group)) {
        state->served++;
    }
}

lp_job *lp_jobs_find(lp_jobs *jobs, const lp_row *row, int64_t period) {
    const lp_group *group = group_of(row->task);
    lp_group_state *state = &jobs->groups[lp_schedule.tasks[row->task].group];
    lp_buffer *buffer = &state->buffers[period % group->buffers];
    /* The first row to ask decides for all rows of the period. */
    if (buffer->last_asked < period) {
        /* In a per-job table, all rows of an earlier period may be on devices that have fallen behind. */
        for (int64_t missed = buffer->last_asked + group->buffers; missed < period; missed += group->buffers) {
            drop_period(jobs, group, missed);
        }
        buffer->last_asked = period;
        if (buffer->rows_left > 0) {
            drop_period(jobs, group, period);
        } else if (!is_sporadic(group) || state->served < state->arrived) {
            release(jobs, row, period);
        }
    }
    return buffer->period == period ? &jobs->tasks[row->task].jobs[period % group->buffers] : NULL;
}

bool lp_job_is_open(const lp_job *job) {
    return job->state == LP_NOT_STARTED || job->state == LP_STARTED;
}

/* Drop an open job if one of the jobs that it follows was dropped or has failed, or else skip it if one was skipped. */
static void follow_leaders(lp_jobs *jobs, uint32_t task, lp_job *job) {
    const lp_indices *leaders = &lp_schedule.tasks[task].leaders;
    bool is_any_skipped = false;
    for (uint32_t i = 0; lp_job_is_open(job) && i < leaders->count; i++) {
        lp_job_state state = jobs->tasks[leaders->items[i]].jobs[job->buffer].state;
        if (state == LP_DROPPED || state == LP_FAILED) {
            drop(jobs, task, job);
        }
        is_any_skipped |= state == LP_SKIPPED;
    }
    if (is_any_skipped && lp_job_is_open(job)) {
        skip(jobs, task, job);
    }
}

/* Whether to drop a job that has not started, so that the table catches up. */
static bool is_stale(const lp_jobs *jobs, uint32_t task, const lp_job *job, int64_t now_ns) {
    const lp_group *group = group_of(task);
    int64_t lag_ns = now_ns - job->release_ns;
    bool is_overdue = lag_ns > lp_schedule.tasks[task].deadline_ns && lag_ns > group->period_ns;
    bool is_starved = job->release_ns - jobs->tasks[task].last_served_ns >= lag_ns;
    return !is_sporadic(group) && is_overdue && !is_starved;
}

bool lp_jobs_start_row(lp_jobs *jobs, const lp_row *row, lp_job *job, int64_t now_ns) {
    follow_leaders(jobs, row->task, job);
    if (job->state == LP_NOT_STARTED && is_stale(jobs, row->task, job, now_ns)) {
        drop(jobs, row->task, job);
    }
    if (job->state == LP_NOT_STARTED) {
        job->state = LP_STARTED;
        jobs->tasks[row->task].last_served_ns = job->release_ns;
    }
    return job->state == LP_STARTED;
}

void lp_jobs_record_run(lp_jobs *jobs, const lp_row *row, lp_job *job, int64_t took_ns, int status) {
    lp_counters *counters = &jobs->tasks[row->task].counters;
    if (took_ns > row->stated_ns) {
        counters->overruns++;
    }
    if (status == LP_SKIP && lp_job_is_open(job)) {
        skip(jobs, row->task, job);
    } else if (status != 0 && lp_job_is_open(job)) {
        job->state = LP_FAILED;
        counters->jobs++;
        counters->misses++;
        counters->failed++;
    }
}

static void finish(lp_jobs *jobs, uint32_t task, lp_job *job, int64_t now_ns) {
    lp_counters *counters = &jobs->tasks[task].counters;
    int64_t response_ns = now_ns - job->release_ns;
    job->state = LP_FINISHED;
    counters->jobs++;
    if (response_ns > lp_schedule.tasks[task].deadline_ns) {
        counters->misses++;
        counters->late++;
    }
    if (response_ns > counters->worst_ns) {
        counters->worst_ns = response_ns;
    }
}

void lp_jobs_pass_row(lp_jobs *jobs, const lp_row *row, lp_job *job, int64_t now_ns) {
    jobs->groups[lp_schedule.tasks[row->task].group].buffers[job->buffer].rows_left--;
    job->rows_passed++;
    if (job->rows_passed == row->rows_of_job) {
        follow_leaders(jobs, row->task, job); /* a job that takes no time has not asked yet */
        if (lp_job_is_open(job)) {
            finish(jobs, row->task, job, now_ns);
        }
    }
}

int64_t lp_jobs_submit(lp_jobs *jobs, uint32_t task, int64_t now_ns) {
    lp_group_state *state = &jobs->groups[lp_schedule.tasks[task].group];
    if (!is_sporadic(group_of(task)) || now_ns >= jobs->end_ns) {
        return -1;
    }
    if (state->arrived - state->served == LP_MOST_WAITING) {
        drop_arrival(jobs, group_of(task));
        return -1;
    }
    state->arrival_ns[state->arrived % LP_MOST_WAITING] = now_ns;
    return state->arrived++;
}

/* Drop a task's open jobs. A periodic task's jobs that no row has reached are counted too. */
static void drop_rest_of_task(lp_jobs *jobs, uint32_t task) {
    const lp_group *group = group_of(task);
    lp_task_state *state = &jobs->tasks[task];
    for (uint32_t buffer = 0; buffer < group->buffers; buffer++) {
        lp_job *job = &state->jobs[buffer];
        if (lp_job_is_open(job) && (is_sporadic(group) || is_before_end(jobs, task, job->number))) {
            drop(jobs, task, job);
        }
    }
    while (!is_sporadic(group) && is_before_end(jobs, task, state->counters.jobs)) {
        count_dropped(jobs, task);
    }
}

void lp_jobs_drop_rest(lp_jobs *jobs) {
    for (uint32_t task = 0; task < lp_schedule.task_count; task++) {
        drop_rest_of_task(jobs, task);
    }
    for (uint32_t group = 0; group < lp_schedule.group_count; group++) {
        lp_group_state *state = &jobs->groups[group];
        for (; state->served < state->arrived; state->served++) {
            drop_arrival(jobs, &lp_schedule.groups[group]);
        }
    }
}
