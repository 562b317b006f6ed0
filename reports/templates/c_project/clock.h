/* The dispatcher's clock, which is CLOCK_MONOTONIC in nanoseconds. */
#ifndef LP_CLOCK_H
#define LP_CLOCK_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LP_NS_PER_SECOND INT64_C(1000000000)

struct timespec;

/* What the clock shows now. */
int64_t lp_now_ns(void);

/* Convert a time that is not negative to the form that POSIX takes. */
void lp_to_timespec(int64_t time_ns, struct timespec *out);

/* Sleep until the clock shows this time. */
void lp_sleep_until(int64_t time_ns);

/* Keep the core busy until the clock shows this time. */
void lp_spin_until(int64_t time_ns);

#ifdef __cplusplus
}
#endif

#endif
