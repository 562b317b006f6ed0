/* The engines of the table's segments, and each job's tensors. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "segments.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first run plans a session's memory, and the second allocates it. */
#define WARM_UP_RUNS 2

/* A segment's session, with the arguments of its runs: first the inputs, then the outputs. Only its device uses it. */
typedef struct {
    OrtSession *session;
    const char **names;
    OrtValue **values;
    bool has_failed;
} lp_engine;

/* What one job holds of one model. */
typedef struct {
    OrtValue **tensors;     /* by the model's `tensors` */
    lp_onnx_value *views;   /* what the hooks get */
    pthread_mutex_t lock;   /* guards the fields below, since a job's branches run on several devices at once */
    int64_t number;         /* the job whose inputs were written last, or -1 */
    int input_status;       /* what write_inputs returned for that job */
    uint32_t layers_left;   /* how many of the model's layers that job has yet to run */
} lp_job_tensors;

struct lp_onnx {
    const lp_dispatcher *dispatcher;
    lp_onnx_hooks hooks;
    OrtEnv *environment;
    lp_engine *engines;     /* by segment */
    lp_job_tensors **jobs;  /* by model, then by buffer */
};

static uint32_t buffer_count(const lp_model *model) {
    return lp_schedule.groups[lp_schedule.tasks[model->task].group].buffers;
}

/* Allocate zeroed memory, or say that there is none. */
static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count > 0 ? count : 1, size);
    if (!memory) {
        fprintf(stderr, "error: there is not enough memory for the segments\n");
    }
    return memory;
}

/* Create a tensor of zeros. Writing them also makes the system map its pages before the run. */
static bool create_tensor(const lp_tensor *tensor, OrtValue **value) {
    OrtAllocator *allocator = NULL;
    void *data = NULL;
    ONNXTensorElementDataType type = (ONNXTensorElementDataType)tensor->element_type;
    if (lp_ort_failed(lp_ort->GetAllocatorWithDefaultOptions(&allocator), tensor->name) ||
        lp_ort_failed(lp_ort->CreateTensorAsOrtValue(allocator, tensor->shape, tensor->rank, type, value), tensor->name) ||
        lp_ort_failed(lp_ort->GetTensorMutableData(*value, &data), tensor->name)) {
        return false;
    }
    if (tensor->bytes > 0) {
        memset(data, 0, tensor->bytes);
    }
    return true;
}

static bool is_listed(const lp_indices *list, uint32_t index) {
    for (uint32_t i = 0; i < list->count; i++) {
        if (list->items[i] == index) {
            return true;
        }
    }
    return false;
}

/* Create one buffer's inputs, and its other tensors of a fixed size. ONNX Runtime creates the rest as it runs. */
static bool create_tensors(const lp_model *model, lp_job_tensors *job) {
    job->number = -1;
    job->tensors = (OrtValue **)allocate(model->tensor_count, sizeof(OrtValue *));
    job->views = (lp_onnx_value *)allocate(model->tensor_count, sizeof(lp_onnx_value));
    if (!job->tensors || !job->views) {
        return false;
    }
    for (uint32_t i = 0; i < model->tensor_count; i++) {
        bool is_fixed = model->tensors[i].bytes > 0 || is_listed(&model->inputs, i);
        if (is_fixed && !create_tensor(&model->tensors[i], &job->tensors[i])) {
            return false;
        }
    }
    return true;
}

/* Create a model's tensors for each buffer. Every lock is made even after a failure, since free_jobs destroys all. */
static bool create_jobs(const lp_model *model, lp_job_tensors **jobs) {
    *jobs = (lp_job_tensors *)allocate(buffer_count(model), sizeof **jobs);
    bool has_succeeded = *jobs != NULL;
    for (uint32_t buffer = 0; *jobs && buffer < buffer_count(model); buffer++) {
        pthread_mutex_init(&(*jobs)[buffer].lock, NULL);
        has_succeeded = has_succeeded && create_tensors(model, &(*jobs)[buffer]);
    }
    return has_succeeded;
}

static void free_jobs(const lp_model *model, lp_job_tensors *jobs) {
    for (uint32_t buffer = 0; jobs && buffer < buffer_count(model); buffer++) {
        for (uint32_t i = 0; jobs[buffer].tensors && i < model->tensor_count; i++) {
            lp_ort->ReleaseValue(jobs[buffer].tensors[i]);
        }
        pthread_mutex_destroy(&jobs[buffer].lock);
        free(jobs[buffer].tensors);
        free(jobs[buffer].views);
    }
    free(jobs);
}

/* Run a segment on a job's tensors, and store its outputs among them. */
static OrtStatus *run_engine(const lp_engine *engine, const lp_segment *segment, OrtValue **tensors) {
    const lp_model *model = &lp_schedule.models[segment->model];
    uint32_t inputs = segment->inputs.count;
    OrtValue **outputs = engine->values + inputs;
    for (uint32_t i = 0; i < inputs; i++) {
        engine->values[i] = tensors[segment->inputs.items[i]];
        if (!engine->values[i]) {
            return lp_ort->CreateStatus(ORT_FAIL, "an earlier segment has not computed this one's input");
        }
    }
    for (uint32_t i = 0; i < segment->outputs.count; i++) {
        uint32_t index = segment->outputs.items[i];
        if (model->tensors[index].bytes == 0) { /* an earlier job's, whose size may differ */
            lp_ort->ReleaseValue(tensors[index]);
            tensors[index] = NULL;
        }
        outputs[i] = tensors[index];
    }
    OrtStatus *status = lp_ort->Run(engine->session, NULL, engine->names, (const OrtValue *const *)engine->values, inputs,
                                    engine->names + inputs, segment->outputs.count, outputs);
    for (uint32_t i = 0; i < segment->outputs.count; i++) {
        tensors[segment->outputs.items[i]] = outputs[i];
    }
    return status;
}

/* The arguments of load_engine. */
typedef struct {
    lp_onnx *onnx;
    const char *folder;
    uint32_t segment;
} lp_loading;

/* Load a segment and warm it up, on its device's cores. The segments before it have left it their outputs. */
static int load_engine(void *argument) {
    const lp_loading *loading = (const lp_loading *)argument;
    lp_onnx *onnx = loading->onnx;
    const lp_segment *segment = &lp_schedule.segments[loading->segment];
    const lp_device *device = &lp_schedule.devices[segment->device];
    lp_engine *engine = &onnx->engines[loading->segment];

    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", loading->folder, segment->file) >= (int)sizeof path) {
        fprintf(stderr, "error: %s: the path is too long\n", loading->folder);
        return -1;
    }
    bool is_cpu = device->provider && strcmp(device->provider, "cpu") == 0;
    int threads = is_cpu ? lp_core_count(onnx->dispatcher, segment->device) : 1;
    uint32_t inputs = segment->inputs.count;
    uint32_t count = inputs + segment->outputs.count;
    engine->session = lp_open_session(onnx->environment, path, device, threads);
    engine->names = (const char **)allocate(count, sizeof(const char *));
    engine->values = (OrtValue **)allocate(count, sizeof(OrtValue *));
    if (!engine->session || !engine->names || !engine->values) {
        return -1;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t index = i < inputs ? segment->inputs.items[i] : segment->outputs.items[i - inputs];
        engine->names[i] = lp_schedule.models[segment->model].tensors[index].name;
    }
    for (int run = 0; run < WARM_UP_RUNS; run++) {
        /* A model may fail on zeros and still work on real inputs, so errors are ignored here. */
        lp_ort->ReleaseStatus(run_engine(engine, segment, onnx->jobs[segment->model][0].tensors));
    }
    return 0;
}

static bool load(lp_onnx *onnx, const char *folder) {
    onnx->environment = lp_open_environment();
    onnx->engines = (lp_engine *)allocate(lp_schedule.segment_count, sizeof(lp_engine));
    onnx->jobs = (lp_job_tensors **)allocate(lp_schedule.model_count, sizeof(lp_job_tensors *));
    if (!onnx->environment || !onnx->engines || !onnx->jobs) {
        return false;
    }
    for (uint32_t model = 0; model < lp_schedule.model_count; model++) {
        if (!create_jobs(&lp_schedule.models[model], &onnx->jobs[model])) {
            return false;
        }
    }
    for (uint32_t segment = 0; segment < lp_schedule.segment_count; segment++) {
        lp_loading loading = {onnx, folder, segment};
        if (lp_call_on_device(onnx->dispatcher, lp_schedule.segments[segment].device, load_engine, &loading) != 0) {
            return false;
        }
    }
    return true;
}

lp_onnx *lp_onnx_open(const lp_dispatcher *dispatcher, const char *folder, const lp_onnx_hooks *hooks) {
    if (lp_schedule.segment_count == 0) {
        fprintf(stderr, "error: the table has no segments; export a workload that `layerplan profile` has made\n");
        return NULL;
    }
    lp_onnx *onnx = (lp_onnx *)allocate(1, sizeof *onnx);
    if (!onnx) {
        return NULL;
    }
    onnx->dispatcher = dispatcher;
    onnx->hooks = *hooks;
    if (!load(onnx, folder)) {
        lp_onnx_close(onnx);
        return NULL;
    }
    return onnx;
}

void lp_onnx_close(lp_onnx *onnx) {
    if (!onnx) {
        return;
    }
    for (uint32_t model = 0; onnx->jobs && model < lp_schedule.model_count; model++) {
        free_jobs(&lp_schedule.models[model], onnx->jobs[model]);
    }
    for (uint32_t segment = 0; onnx->engines && segment < lp_schedule.segment_count; segment++) {
        if (onnx->engines[segment].session) {
            lp_ort->ReleaseSession(onnx->engines[segment].session);
        }
        free(onnx->engines[segment].names);
        free(onnx->engines[segment].values);
    }
    if (onnx->environment) {
        lp_ort->ReleaseEnv(onnx->environment);
    }
    free(onnx->jobs);
    free(onnx->engines);
    free(onnx);
}

const lp_segment *lp_segment_at(const lp_row *row, uint32_t layer) {
    for (uint32_t i = 0; i < row->segments.count; i++) {
        const lp_segment *segment = &lp_schedule.segments[row->segments.items[i]];
        if (segment->first_layer == layer) {
            return segment;
        }
    }
    return NULL;
}

const lp_onnx_value *lp_onnx_find(const lp_onnx_value *values, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(values[i].name, name) == 0) {
            return &values[i];
        }
    }
    return NULL;
}

/* Fill in the shape that ONNX Runtime has given a value whose size is not fixed. */
static OrtStatus *read_shape(lp_onnx_value *view) {
    OrtTensorTypeAndShapeInfo *info = NULL;
    OrtStatus *status = lp_ort->GetTensorTypeAndShape(view->value, &info);
    if (status) {
        return status;
    }
    status = lp_ort->GetDimensionsCount(info, &view->rank);
    if (!status && view->rank <= LP_MOST_AXES) {
        status = lp_ort->GetDimensions(info, view->shape, view->rank);
    }
    lp_ort->ReleaseTensorTypeAndShapeInfo(info);
    return status;
}

/* Fill in what a hook sees of a value. */
static OrtStatus *describe(const lp_tensor *tensor, OrtValue *value, lp_onnx_value *view) {
    memset(view, 0, sizeof *view);
    view->name = tensor->name;
    view->value = value;
    view->element_type = tensor->element_type;
    if (tensor->element_type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED) {
        return NULL;
    }
    view->rank = tensor->rank;
    OrtStatus *status = tensor->bytes == 0 ? read_shape(view) : NULL;
    if (status) {
        return status;
    }
    if (view->rank > LP_MOST_AXES) {
        return lp_ort->CreateStatus(ORT_FAIL, "a tensor has too many axes; raise LP_MOST_AXES");
    }
    view->elements = 1;
    for (size_t axis = 0; axis < view->rank; axis++) {
        if (tensor->bytes > 0) {
            view->shape[axis] = tensor->shape[axis];
        }
        view->elements *= (size_t)view->shape[axis];
    }
    bool is_text = tensor->element_type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING;
    return is_text ? NULL : lp_ort->GetTensorMutableData(value, &view->data);
}

/* Return 0 for success and -1 for an error. Only a segment's first error is printed, since every job may repeat it. */
static int outcome(lp_onnx *onnx, const lp_segment *segment, OrtStatus *status) {
    lp_engine *engine = &onnx->engines[segment - lp_schedule.segments];
    if (!status) {
        return 0;
    }
    if (engine->has_failed) {
        lp_ort->ReleaseStatus(status);
    } else {
        engine->has_failed = lp_ort_failed(status, segment->file);
    }
    return -1;
}

/* Give a hook the job's values of these tensors. */
static int call_hook(lp_onnx *onnx, lp_onnx_hook hook, const lp_call *call, const lp_segment *segment,
                     const lp_indices *tensors) {
    const lp_model *model = &lp_schedule.models[segment->model];
    lp_job_tensors *job = &onnx->jobs[segment->model][call->buffer];
    for (uint32_t i = 0; i < tensors->count; i++) {
        uint32_t index = tensors->items[i];
        if (outcome(onnx, segment, describe(&model->tensors[index], job->tensors[index], &job->views[i])) != 0) {
            return -1;
        }
    }
    return hook(onnx->hooks.context, call, model, job->views, tensors->count);
}

int lp_onnx_run(lp_onnx *onnx, const lp_call *call, const lp_segment *segment) {
    const lp_model *model = &lp_schedule.models[segment->model];
    lp_job_tensors *job = &onnx->jobs[segment->model][call->buffer];

    pthread_mutex_lock(&job->lock);
    if (job->number != call->job) { /* this is the job's first segment */
        job->number = call->job;
        job->layers_left = model->last_layer - model->first_layer + 1;
        job->input_status = call_hook(onnx, onnx->hooks.write_inputs, call, segment, &model->inputs);
    }
    int input_status = job->input_status;
    pthread_mutex_unlock(&job->lock);
    if (input_status != 0) {
        return input_status;
    }

    const lp_engine *engine = &onnx->engines[segment - lp_schedule.segments];
    if (outcome(onnx, segment, run_engine(engine, segment, job->tensors)) != 0) {
        return -1;
    }

    pthread_mutex_lock(&job->lock);
    job->layers_left -= segment->last_layer - segment->first_layer + 1;
    bool is_complete = job->layers_left == 0;
    pthread_mutex_unlock(&job->lock);
    return is_complete ? call_hook(onnx, onnx->hooks.read_outputs, call, segment, &model->outputs) : 0;
}
