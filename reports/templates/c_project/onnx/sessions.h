/* ONNX Runtime's environment, and sessions with the settings that `layerplan profile` timed. */
#ifndef LP_SESSIONS_H
#define LP_SESSIONS_H

#include <onnxruntime_c_api.h>

#include "../schedule.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ONNX Runtime's functions. They can be called once lp_open_environment has succeeded. */
extern const OrtApi *lp_ort;

/* Return whether a call has failed. If so, print its message after `subject`, and release the status. */
bool lp_ort_failed(OrtStatus *status, const char *subject);

/* Create the environment, or return NULL. */
OrtEnv *lp_open_environment(void);

/* Load a file on a device, or return NULL. A CPU session computes with `threads` threads, on the caller's cores. */
OrtSession *lp_open_session(const OrtEnv *environment, const char *path, const lp_device *device, int threads);

#ifdef __cplusplus
}
#endif

#endif
