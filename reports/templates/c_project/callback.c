/* The callback that runs a row. Put your own code in place of the busy-wait. */
#include "callback.h"

int callback_open(const lp_dispatcher *dispatcher, void **context) {
    (void)dispatcher;
    *context = NULL;
    return 0;
}

/* Run the layers call->row->first_layer to call->row->last_layer of call->task on call->device, and return once their
 * outputs are ready. Rows of different devices run at the same time, on different threads. Keep what a job passes from
 * one row to the next under the index call->buffer. */
int callback_run_row(void *context, const lp_call *call) {
    (void)context;
    int64_t end_ns = lp_now_ns() + call->row->stated_ns;
    if (call->shares_core) {
        lp_sleep_until(end_ns); /* as for an accelerator, so that the other device can have the core */
    } else {
        lp_spin_until(end_ns);
    }
    return 0;
}

void callback_close(void *context) {
    (void)context;
}
