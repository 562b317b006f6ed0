/* The dispatch table. schedule.h describes each field. To change it, change the workload and export again. */
#include "schedule.h"

/* The lists that the entries below point into. */
{% for array in shared_arrays %}{{ array.definition() }}{% endfor %}
{% macro entries(type, name, fields, lines) %}
{% if lines %}
/* {{ fields }} */
static const {{ type }} {{ name }}[] = {
{% for line in lines %}
    /* {{ loop.index0 }} */ {{ line }},
{% endfor %}
};

{% endif %}
{% endmacro %}
{{ entries("lp_device", "devices", "name, provider, cores, option_keys, option_values, option_count, hardware, rows", devices) -}}
{{ entries("lp_group", "groups", "period_ns, period_numerator, period_denominator, min_gap_ns, jobs, buffers, tasks", groups) -}}
{{ entries("lp_task", "tasks", "name, layer_names, layer_count, group, release_ns, earliest_ns, deadline_ns, leaders, instant_rows", tasks) -}}
{{ entries("lp_row", "rows", "device, task, job, lap, first_layer, last_layer, start_ns, stated_ns, rows_of_job, rows_of_group,\n * waits_for, reads_from, freed_by, segments", rows) -}}
{{ entries("lp_tensor", "tensors", "name, element_type, shape, rank, bytes", tensors) -}}
{{ entries("lp_model", "models", "task, first_layer, last_layer, tensors, tensor_count, inputs, outputs", models) -}}
{{ entries("lp_segment", "segments", "file, model, device, first_layer, last_layer, inputs, outputs", segments) -}}
const lp_table lp_schedule = {
    {{ hyperperiod_ns }}, /* hyperperiod_ns */
    {{ longest_span_ns }}, /* longest_span_ns */
    {{ largest_lap }}, /* largest_lap */
    devices, {{ devices | length }},
    groups, {{ groups | length }},
    tasks, {{ tasks | length }},
    rows, {{ rows | length }},
    {{ "models" if models else "NULL" }}, {{ models | length }},
    {{ "segments" if segments else "NULL" }}, {{ segments | length }},
};
