/* The callback that runs a row with ONNX Runtime. Fill in the first three functions.
 *
 * They run on the devices' threads, several at a time, and their time counts as their row's.
 */
#include "../callback.h"

#include <stdlib.h>

#include "segments.h"

/* Write a job's inputs into inputs[i].data. Until you do, they are zeros. */
static int write_inputs(void *context, const lp_call *call, const lp_model *model, const lp_onnx_value *inputs,
                        size_t count) {
    (void)context;
    (void)call;
    (void)model;
    (void)inputs;
    (void)count;
    return 0;
}

/* Use a job's outputs, or copy them. A later job overwrites them. */
static int read_outputs(void *context, const lp_call *call, const lp_model *model, const lp_onnx_value *outputs,
                        size_t count) {
    (void)context;
    (void)call;
    (void)model;
    (void)outputs;
    (void)count;
    return 0;
}

/* Run the layer call->task->layer_names[layer], which is no part of a model, such as resizing or tracking. */
static int run_other_layer(const lp_call *call, uint32_t layer) {
    (void)call;
    (void)layer;
    return 0;
}

/* The segments are in the folder that the variable LP_SEGMENTS names, or else in ./segments. */
int callback_open(const lp_dispatcher *dispatcher, void **context) {
    const char *folder = getenv("LP_SEGMENTS");
    lp_onnx_hooks hooks = {write_inputs, read_outputs, NULL};
    *context = lp_onnx_open(dispatcher, folder ? folder : "segments", &hooks);
    return *context ? 0 : -1;
}

int callback_run_row(void *context, const lp_call *call) {
    uint32_t layer = call->row->first_layer;
    while (layer <= call->row->last_layer) {
        const lp_segment *segment = lp_segment_at(call->row, layer);
        int status = segment ? lp_onnx_run((lp_onnx *)context, call, segment) : run_other_layer(call, layer);
        if (status != 0) {
            return status;
        }
        layer = (segment ? segment->last_layer : layer) + 1;
    }
    return 0;
}

void callback_close(void *context) {
    lp_onnx_close((lp_onnx *)context);
}
