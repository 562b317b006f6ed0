/* Running the table's ONNX files with ONNX Runtime's C API, and passing their tensors from one row to the next.
 *
 * Every tensor of a fixed size is allocated by lp_onnx_open, in the host's memory, once for each of its task's buffers.
 * ONNX Runtime allocates the others, and some memory of its own, during a run.
 */
#ifndef LP_SEGMENTS_H
#define LP_SEGMENTS_H

#include "../dispatcher.h"
#include "sessions.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The most axes that a model's input or output may have. */
#define LP_MOST_AXES 16

/* One job's value of a model's input or output. It is valid until the hook that gets it returns. */
typedef struct {
    const char *name;
    OrtValue *value;
    int element_type; /* an ONNXTensorElementDataType */
    void *data;       /* the elements in row-major order; NULL for strings, sequences and maps, which need `value` */
    size_t elements;
    int64_t shape[LP_MOST_AXES];
    size_t rank;
} lp_onnx_value;

/* A function that gets a model's inputs or outputs, on a device's thread. It returns what an lp_callback does. */
typedef int (*lp_onnx_hook)(void *context, const lp_call *call, const lp_model *model, const lp_onnx_value *values,
                            size_t count);

typedef struct {
    lp_onnx_hook write_inputs; /* called once for each job, before the model's first segment */
    lp_onnx_hook read_outputs; /* called once for each job, after the model's last segment */
    void *context;
} lp_onnx_hooks;

typedef struct lp_onnx lp_onnx;

/* Load every segment from `folder` on its device, and warm it up. Return NULL on failure. */
lp_onnx *lp_onnx_open(const lp_dispatcher *dispatcher, const char *folder, const lp_onnx_hooks *hooks);

/* The row's segment that starts at this layer, or NULL if the layer is no part of a model. */
const lp_segment *lp_segment_at(const lp_row *row, uint32_t layer);

/* Run one of the row's segments for the call's job. Return what an lp_callback does. A segment's first error is printed. */
int lp_onnx_run(lp_onnx *onnx, const lp_call *call, const lp_segment *segment);

/* The value with this name among those that a hook has got, or NULL. */
const lp_onnx_value *lp_onnx_find(const lp_onnx_value *values, size_t count, const char *name);

/* Free all sessions and tensors. No row may be running. */
void lp_onnx_close(lp_onnx *onnx);

#ifdef __cplusplus
}
#endif

#endif
