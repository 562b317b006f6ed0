/* The life cycle of jobs: their releases, the overrun policy, and the counters. Only dispatcher.c uses this.
 *
 * Times here count from the start of the run. The caller holds the dispatcher's lock.
 */
#ifndef LP_JOBS_H
#define LP_JOBS_H

#include "dispatcher.h"

typedef enum { LP_NOT_STARTED, LP_STARTED, LP_FINISHED, LP_SKIPPED, LP_DROPPED, LP_FAILED } lp_job_state;

/* A job that holds a buffer. */
typedef struct {
    lp_job_state state;
    int64_t number;     /* as in lp_call */
    int64_t release_ns;
    uint32_t buffer;
    uint32_t rows_passed;
} lp_job;

/* One of a group's buffers. Period n of the group uses buffer n % buffers. */
typedef struct {
    int64_t period;      /* the period whose jobs it holds, or held last */
    int64_t last_asked;  /* the latest period that has asked for it, whether or not that one got it */
    uint32_t rows_left;  /* the buffer is free once all rows of its jobs have had their turn */
} lp_buffer;

typedef struct {
    lp_buffer *buffers;
    int64_t arrival_ns[LP_MOST_WAITING]; /* for a sporadic group, a ring of the arrivals that wait */
    int64_t arrived;
    int64_t served;
} lp_group_state;

typedef struct {
    lp_job *jobs;           /* by buffer */
    int64_t last_served_ns; /* the release of the last job that was started */
    lp_counters counters;
} lp_task_state;

typedef struct {
    lp_group_state *groups;
    lp_task_state *tasks;
    int64_t end_ns; /* no job is released or submitted from this time on */
} lp_jobs;

/* Allocate all that a run needs. Return false if memory runs out; lp_jobs_free is due either way. */
bool lp_jobs_allocate(lp_jobs *jobs);
void lp_jobs_free(lp_jobs *jobs);

/* The number of the period whose job a row serves in this hyperperiod. It is negative before the task's first job. */
int64_t lp_period_of(const lp_row *row, int64_t hyperperiod);

/* When a task's job of this period may start. */
int64_t lp_earliest_start(uint32_t task, int64_t period);

/* Whether a task's job of this period belongs to the run, or still may. Once false, it stays so. */
bool lp_jobs_includes(const lp_jobs *jobs, uint32_t task, int64_t period, int64_t now_ns);

/* The job that a row serves in this period, or NULL if it got no buffer or no sporadic job has arrived. */
lp_job *lp_jobs_find(lp_jobs *jobs, const lp_row *row, int64_t period);

/* Whether a job has not ended yet. */
bool lp_job_is_open(const lp_job *job);

/* Apply the overrun policy to a row that is ready, and return whether it is to run. */
bool lp_jobs_start_row(lp_jobs *jobs, const lp_row *row, lp_job *job, int64_t now_ns);

/* Record how long the callback took, and what it returned. */
void lp_jobs_record_run(lp_jobs *jobs, const lp_row *row, lp_job *job, int64_t took_ns, int status);

/* Record that a row has had its turn, whether or not it ran. */
void lp_jobs_pass_row(lp_jobs *jobs, const lp_row *row, lp_job *job, int64_t now_ns);

/* Queue an arrival, as lp_submit describes. */
int64_t lp_jobs_submit(lp_jobs *jobs, uint32_t task, int64_t now_ns);

/* Count as dropped every job of the run that has not ended. */
void lp_jobs_drop_rest(lp_jobs *jobs);

#endif
