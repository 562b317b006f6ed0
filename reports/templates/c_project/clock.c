/* Reading the clock, and waiting for it. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "clock.h"

#include <errno.h>
#include <time.h>

int64_t lp_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * LP_NS_PER_SECOND + now.tv_nsec;
}

void lp_to_timespec(int64_t time_ns, struct timespec *out) {
    out->tv_sec = (time_t)(time_ns / LP_NS_PER_SECOND);
    out->tv_nsec = (long)(time_ns % LP_NS_PER_SECOND);
}

void lp_sleep_until(int64_t time_ns) {
    struct timespec until;
    lp_to_timespec(time_ns, &until);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) {
    }
}

void lp_spin_until(int64_t time_ns) {
    while (lp_now_ns() < time_ns) {
    }
}
