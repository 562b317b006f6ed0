/* For dispatcher.py: records when an exported callback is entered and left. The linker puts it between main.c and that. */
#include <inttypes.h>
#include <stdio.h>

#include "callback.h"

#define MOST_RECORDS 1000000

int __real_callback_run_row(void *context, const lp_call *call);
void __real_callback_close(void *context);

static struct {
    int64_t row, job, release_ns, start_ns, end_ns;
} records[MOST_RECORDS];
static int record_count;

int __wrap_callback_run_row(void *context, const lp_call *call) {
    int64_t start_ns = lp_now_ns();
    int status = __real_callback_run_row(context, call);
    int64_t end_ns = lp_now_ns();
    int number = __atomic_fetch_add(&record_count, 1, __ATOMIC_RELAXED);
    if (number < MOST_RECORDS) {
        records[number].row = call->row - lp_schedule.rows;
        records[number].job = call->job;
        records[number].release_ns = call->release_ns;
        records[number].start_ns = start_ns;
        records[number].end_ns = end_ns;
    }
    return status;
}

void __wrap_callback_close(void *context) {
    for (int i = 0; i < record_count && i < MOST_RECORDS; i++) {
        printf("run %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", records[i].row, records[i].job,
               records[i].release_ns, records[i].start_ns, records[i].end_ns);
    }
    __real_callback_close(context);
}
