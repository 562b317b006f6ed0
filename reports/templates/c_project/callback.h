/* What main.c needs from callback.c, or from onnx/callback.c. */
#ifndef CALLBACK_H
#define CALLBACK_H

#include "dispatcher.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Load engines and allocate buffers, before the run. What is stored in `context` goes to the two functions below.
 * Return 0, or anything else to end the program. */
int callback_open(const lp_dispatcher *dispatcher, void **context);

/* Run one row, as lp_callback describes. */
int callback_run_row(void *context, const lp_call *call);

/* Free what callback_open has made, after the run. */
void callback_close(void *context);

#ifdef __cplusplus
}
#endif

#endif
