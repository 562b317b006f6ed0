/* A dispatch table written by layerplan, format version 1. Times are nanoseconds from the hyperperiod's start. */
#ifndef LAYERPLAN_DISPATCH_H
#define LAYERPLAN_DISPATCH_H

#include <stdint.h>

#if defined(__GNUC__)
#define LAYERPLAN_TABLE static const __attribute__((unused))
#else
#define LAYERPLAN_TABLE static const
#endif

#define LAYERPLAN_HYPERPERIOD_NS INT64_C({{ hyperperiod }})
/* That is rounded. Cycle n starts at exactly n * NUMERATOR / DENOMINATOR nanoseconds. */
#define LAYERPLAN_HYPERPERIOD_NUMERATOR INT64_C({{ exactly.numerator }})
#define LAYERPLAN_HYPERPERIOD_DENOMINATOR INT64_C({{ exactly.denominator }})
#define LAYERPLAN_DEVICES {{ devices | length }}
#define LAYERPLAN_TASKS {{ tasks | length }}
#define LAYERPLAN_ROWS {{ timed_rows }}
{% if has_turns %}
/* Rows that take no time stand behind those. They are in no device's order, but a reader may wait for one. */
#define LAYERPLAN_INSTANT_ROWS {{ (rows | length) - timed_rows }}
/* The workload has `reads` or `occupies`, so a row that starts early or late must also wait for its turns. */
#define LAYERPLAN_HAS_TURNS 1

/* The turn of a row, `back` hyperperiods before the one in which the waiting row runs. */
typedef struct {
    uint32_t row, back;
} layerplan_turn;
{% endif %}

typedef struct {
    int64_t start_ns, end_ns, release_ns;
    uint32_t device, task, job;
    uint32_t lap; /* the row serves the job that was released this many hyperperiods ago */
    uint32_t first_layer, last_layer;
    uint32_t first_wait, wait_count; /* the rows that must have ended, in layerplan_waits */
{% if has_turns %}
    uint32_t first_read, read_count; /* reads_from: the last rows of the jobs that it reads, in layerplan_turns */
    uint32_t first_freed_by, freed_by_count; /* the rows that hold its hardware before it, in layerplan_turns */
{% endif %}
} layerplan_row;

LAYERPLAN_TABLE char *const layerplan_device_names[] = { {{- devices | join(", ") -}} };
LAYERPLAN_TABLE char *const layerplan_task_names[] = { {{- tasks | join(", ") -}} };
{% for names in layers %}
LAYERPLAN_TABLE char *const layerplan_layers_{{ loop.index0 }}[] = {
{% for name in names %}
    {{ name }},
{% endfor %}
};
{% endfor %}
/* By task, then by layer. */
LAYERPLAN_TABLE char *const *const layerplan_layer_names[] = {
{% for _ in layers %}
    layerplan_layers_{{ loop.index0 }},
{% endfor %}
};

/* The last entry belongs to no row: C has no empty arrays. */
LAYERPLAN_TABLE uint32_t layerplan_waits[] = {
{% for line in (waits + [0]) | batch(16) %}
    {{ line | join(", ") }},
{% endfor %}
};

{% if has_turns %}
/* The last entry belongs to no row. */
LAYERPLAN_TABLE layerplan_turn layerplan_turns[] = {
{% for line in (turns + ["{0, 0}"]) | batch(8) %}
    {{ line | join(", ") }},
{% endfor %}
};

{% endif %}
/* By device, then by start. Layers that take no time have nothing to launch, and may have no row. */
LAYERPLAN_TABLE layerplan_row layerplan_rows[] = {
{% for row in rows %}
    { {{- row | join(", ") -}} },
{% else %}
    {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0{{ ", 0, 0, 0, 0" if has_turns else "" }}} /* not a row: C has no empty arrays */
{% endfor %}
};

#endif

