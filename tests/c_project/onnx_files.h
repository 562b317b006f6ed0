/* Hooks that read each job's inputs from TASK-JOB-NAME.in, and write its outputs, under their shapes, to TASK-JOB-NAME.out. */
#include <stdio.h>

static FILE *open_tensor(const lp_call *call, const lp_onnx_value *value, const char *extension, const char *mode) {
    char name[200];
    snprintf(name, sizeof name, "%s-%d-%s.%s", call->task->name, (int)call->job, value->name, extension);
    return fopen(name, mode);
}

static size_t element_bytes(const lp_onnx_value *value) {
    return value->element_type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 ? sizeof(int64_t) : sizeof(float);
}

static int read_files(const lp_call *call, const lp_onnx_value *values, size_t count) {
    int status = 0;
    for (const lp_onnx_value *value = values; value < values + count; value++) {
        FILE *file = open_tensor(call, value, "in", "rb");
        if (!file) {
            return -1;
        }
        status |= fread(value->data, element_bytes(value), value->elements, file) != value->elements;
        fclose(file);
    }
    return status;
}

static int write_files(const lp_call *call, const lp_onnx_value *values, size_t count) {
    for (const lp_onnx_value *value = values; value < values + count; value++) {
        FILE *file = open_tensor(call, value, "out", "wbx"); /* fails if a job's outputs come twice */
        if (!file || lp_onnx_find(values, count, value->name) != value) {
            return -1;
        }
        for (size_t axis = 0; axis < value->rank; axis++) {
            fprintf(file, "%d ", (int)value->shape[axis]);
        }
        fprintf(file, "\n");
        fwrite(value->data, element_bytes(value), value->elements, file);
        fclose(file);
    }
    return 0;
}
