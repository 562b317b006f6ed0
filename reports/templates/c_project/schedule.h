/* The types of the dispatch table, whose contents are in schedule.c. All times are in nanoseconds. */
#ifndef LP_SCHEDULE_H
#define LP_SCHEDULE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A list of indices into one of the table's arrays. */
typedef struct {
    const uint32_t *items;
    uint32_t count;
} lp_indices;

/* A device of the workload, and the hardware that it was profiled on. */
typedef struct {
    const char *name;
    const char *provider;     /* ONNX Runtime's execution provider, such as "cpu" or "cuda"; NULL if not known */
    const char *cores;        /* a CPU device's cores, such as "0-3"; NULL if not known */
    const char *const *option_keys; /* the provider's options */
    const char *const *option_values;
    uint32_t option_count;
    lp_indices hardware;      /* the devices that it keeps busy: those that it occupies, or else itself */
    lp_indices rows;          /* its rows, in the order in which they run */
} lp_device;

/* Tasks that `after` ties together. They share a period and their job numbers. Most groups have one task. */
typedef struct {
    int64_t period_ns;        /* the period is exactly period_ns + period_numerator / period_denominator */
    int64_t period_numerator;
    int64_t period_denominator;
    int64_t min_gap_ns;       /* the least time between two arrivals if the tasks are sporadic, and otherwise 0 */
    uint32_t jobs;            /* how many jobs each task has in a hyperperiod */
    uint32_t buffers;         /* how many jobs of each task can be unfinished at once */
    lp_indices tasks;
} lp_group;

typedef struct {
    const char *name;
    const char *const *layer_names;
    uint32_t layer_count;
    uint32_t group;
    int64_t release_ns;       /* the release of job 0, from the start of the run */
    int64_t earliest_ns;      /* when job 0 may start: the latest of its own release and its leaders' */
    int64_t deadline_ns;
    lp_indices leaders;       /* the tasks that it is after, directly or through others */
    lp_indices instant_rows;  /* its rows that take no time. They belong to no device, and run no callback. */
} lp_task;

/* A tensor that enters or leaves a segment. */
typedef struct {
    const char *name;
    int element_type;         /* ONNX's number for the type, such as 1 for float; 0 if the value is no tensor */
    const int64_t *shape;     /* -1 stands for a size that depends on the data */
    uint32_t rank;
    size_t bytes;             /* 0 if the size is not fixed */
} lp_tensor;

/* An ONNX model that some or all of a task's layers compute. */
typedef struct {
    uint32_t task;
    uint32_t first_layer;
    uint32_t last_layer;
    const lp_tensor *tensors; /* its inputs, its outputs, and all that passes between its segments */
    uint32_t tensor_count;
    lp_indices inputs;        /* indices into `tensors` */
    lp_indices outputs;
} lp_model;

/* An ONNX file with consecutive layers of one model, as `layerplan split` writes it. */
typedef struct {
    const char *file;
    uint32_t model;
    uint32_t device;
    uint32_t first_layer;
    uint32_t last_layer;
    lp_indices inputs;        /* indices into the model's `tensors` */
    lp_indices outputs;
} lp_segment;

/* A wait until `row` has had its turn, `back` hyperperiods before the one in which the waiting row runs. */
typedef struct {
    uint32_t row;
    uint32_t back;
} lp_wait;

typedef struct {
    const lp_wait *items;
    uint32_t count;
} lp_waits;

/* Consecutive layers of one job that run back to back on one device. Rows are numbered as in the CSV table. */
typedef struct {
    uint32_t device;
    uint32_t task;
    uint32_t job;             /* the job's number within the hyperperiod */
    uint32_t lap;             /* the row serves the job of this many hyperperiods earlier */
    uint32_t first_layer;
    uint32_t last_layer;      /* included */
    int64_t start_ns;         /* the planned start within the hyperperiod. A row starts earlier if it can. */
    int64_t stated_ns;        /* the time that the workload states for these layers, without any reserved margin */
    uint32_t rows_of_job;     /* how many rows its job has */
    uint32_t rows_of_group;   /* how many rows the jobs with this number have, over all tasks of its group */
    lp_waits waits_for;       /* the rows of its job, or of its leaders' jobs, whose outputs it needs */
    lp_waits reads_from;      /* the last rows of the jobs whose outputs it reads */
    lp_waits freed_by;        /* the rows of other devices that hold its hardware just before it */
    lp_indices segments;      /* its ONNX files, in order. Layers that are no part of a model have none. */
} lp_row;

typedef struct {
    int64_t hyperperiod_ns;   /* rounded down */
    int64_t longest_span_ns;  /* the longest planned time from a job's release to its end */
    uint32_t largest_lap;
    const lp_device *devices;
    uint32_t device_count;
    const lp_group *groups;
    uint32_t group_count;
    const lp_task *tasks;
    uint32_t task_count;
    const lp_row *rows;
    uint32_t row_count;
    const lp_model *models;
    uint32_t model_count;
    const lp_segment *segments; /* sorted by model, and then by first layer */
    uint32_t segment_count;
} lp_table;

extern const lp_table lp_schedule;

#ifdef __cplusplus
}
#endif

#endif
