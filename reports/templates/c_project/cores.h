/* The cores and the priority of each device's thread. Only dispatcher.c uses this. */
#ifndef LP_CORES_H
#define LP_CORES_H

#include <sched.h>

#include "dispatcher.h"

/* Where and how urgently a thread runs. */
typedef struct {
    cpu_set_t cores; /* if it is empty, the thread is not pinned */
    int priority;    /* as in lp_options */
    bool shares_core;
} lp_placement;

/* Fill in a placement for each device. Return 0, or -1 if the options are wrong. */
int lp_place_devices(const lp_options *options, lp_placement *placements);

/* The priority for a thread that does little work itself, so that it need not wait for a core that it shares. */
int lp_raised_priority(int priority);

/* Apply a placement to the calling thread. Return false if the system refuses its priority. */
bool lp_enter_placement(const lp_placement *placement);

#endif
