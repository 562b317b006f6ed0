/* Choosing each device's cores, and pinning a thread to them.
 *
 * A device gets the cores that the options name, or else those that it was profiled on. Failing both, it gets the cores
 * of the devices that it occupies, or else the core that the fewest devices have.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include "cores.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

/* Linux's highest SCHED_FIFO priority is 99, and lp_raised_priority adds 1. */
#define HIGHEST_PRIORITY 98

static bool has_rows(uint32_t device) {
    return lp_schedule.devices[device].rows.count > 0;
}

/* Read a list such as "0,2-3". Return false if it is no such list, or names a core that is not allowed. */
static bool parse_cores(const char *text, const cpu_set_t *allowed, cpu_set_t *cores) {
    cpu_set_t parsed;
    CPU_ZERO(&parsed);
    while (isdigit((unsigned char)*text)) {
        char *rest;
        unsigned long first = strtoul(text, &rest, 10);
        unsigned long last = first;
        if (rest[0] == '-' && isdigit((unsigned char)rest[1])) {
            last = strtoul(rest + 1, &rest, 10);
        }
        if (last < first || last >= CPU_SETSIZE) {
            return false;
        }
        for (unsigned long core = first; core <= last; core++) {
            if (!CPU_ISSET(core, allowed)) {
                return false;
            }
            CPU_SET(core, &parsed);
        }
        if (*rest == '\0') {
            *cores = parsed;
            return true;
        }
        if (*rest != ',') {
            return false;
        }
        text = rest + 1;
    }
    return false;
}

/* Apply one "NAME=CORES" of the options. A name may hold '=' too. */
static int apply_pin(const char *pin, const cpu_set_t *allowed, lp_placement *placements) {
    const char *equals = strrchr(pin, '=');
    for (uint32_t device = 0; equals && device < lp_schedule.device_count; device++) {
        const char *name = lp_schedule.devices[device].name;
        if (strlen(name) != (size_t)(equals - pin) || strncmp(name, pin, strlen(name)) != 0) {
            continue;
        }
        if (parse_cores(equals + 1, allowed, &placements[device].cores)) {
            return 0;
        }
        fprintf(stderr, "error: %s: give cores that this process may use, as in 0, 0-3 or 0,2\n", pin);
        return -1;
    }
    fprintf(stderr, "error: %s: write NAME=CORES, where NAME is one of these devices:", pin);
    for (uint32_t device = 0; device < lp_schedule.device_count; device++) {
        fprintf(stderr, " '%s'", lp_schedule.devices[device].name);
    }
    fprintf(stderr, "\n");
    return -1;
}

static void take_profiled_cores(uint32_t index, const cpu_set_t *allowed, cpu_set_t *cores) {
    const lp_device *device = &lp_schedule.devices[index];
    if (device->cores && !parse_cores(device->cores, allowed, cores) && has_rows(index)) {
        fprintf(stderr, "note: device '%s' was profiled on cores %s, which are not available here\n", device->name,
                device->cores);
    }
}

/* The allowed core that the fewest devices have. A tie goes to the highest, since core 0 often takes the interrupts. */
static size_t least_used_core(const cpu_set_t *allowed, const lp_placement *placements) {
    size_t best = 0;
    uint32_t fewest = UINT32_MAX;
    for (size_t core = 0; core < CPU_SETSIZE; core++) {
        if (!CPU_ISSET(core, allowed)) {
            continue;
        }
        uint32_t users = 0;
        for (uint32_t device = 0; device < lp_schedule.device_count; device++) {
            if (CPU_ISSET(core, &placements[device].cores)) {
                users += has_rows(device) ? 2 : 1; /* a device without rows may still lend its core to another */
            }
        }
        if (users <= fewest) {
            best = core;
            fewest = users;
        }
    }
    return best;
}

/* Give cores to a device that has rows and no cores yet. */
static void take_free_cores(uint32_t device, const cpu_set_t *allowed, lp_placement *placements) {
    cpu_set_t *cores = &placements[device].cores;
    const lp_indices *hardware = &lp_schedule.devices[device].hardware;
    if (!has_rows(device) || CPU_COUNT(cores) > 0) {
        return;
    }
    for (uint32_t i = 0; i < hardware->count; i++) {
        CPU_OR(cores, cores, &placements[hardware->items[i]].cores);
    }
    if (CPU_COUNT(cores) == 0) {
        size_t core = least_used_core(allowed, placements);
        CPU_SET(core, cores);
    }
}

/* Whether the table keeps two devices from running at the same time. That holds for a device and itself. */
static bool take_turns(uint32_t first, uint32_t second) {
    const lp_indices *own = &lp_schedule.devices[first].hardware;
    const lp_indices *others = &lp_schedule.devices[second].hardware;
    for (uint32_t i = 0; i < own->count; i++) {
        for (uint32_t j = 0; j < others->count; j++) {
            if (own->items[i] == others->items[j]) {
                return true;
            }
        }
    }
    return false;
}

static bool shares_core(uint32_t device, const lp_placement *placements) {
    for (uint32_t other = 0; other < lp_schedule.device_count; other++) {
        cpu_set_t common;
        CPU_AND(&common, &placements[device].cores, &placements[other].cores);
        if (has_rows(other) && CPU_COUNT(&common) > 0 && !take_turns(device, other)) {
            return true;
        }
    }
    return false;
}

static int choose_cores(const lp_options *options, lp_placement *placements) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
        perror("error: cannot list this process's cores");
        return -1;
    }
    for (size_t i = 0; i < options->pin_count; i++) {
        if (apply_pin(options->pins[i], &allowed, placements) != 0) {
            return -1;
        }
    }
    for (uint32_t device = 0; device < lp_schedule.device_count; device++) {
        if (CPU_COUNT(&placements[device].cores) == 0) {
            take_profiled_cores(device, &allowed, &placements[device].cores);
        }
    }
    /* Devices that occupy no other come first, so that the rest can take their cores. */
    for (uint32_t device = 0; device < lp_schedule.device_count; device++) {
        if (lp_schedule.devices[device].hardware.items[0] == device) {
            take_free_cores(device, &allowed, placements);
        }
    }
    for (uint32_t device = 0; device < lp_schedule.device_count; device++) {
        take_free_cores(device, &allowed, placements);
    }
    return 0;
}

int lp_place_devices(const lp_options *options, lp_placement *placements) {
    if (options->priority < 0 || options->priority > HIGHEST_PRIORITY) {
        fprintf(stderr, "error: the priority is %d; give one from 0 to %d\n", options->priority, HIGHEST_PRIORITY);
        return -1;
    }
    if (choose_cores(options, placements) != 0) {
        return -1;
    }
    bool any_shares = false;
    for (uint32_t index = 0; index < lp_schedule.device_count; index++) {
        const lp_device *device = &lp_schedule.devices[index];
        bool is_accelerator = device->provider && strcmp(device->provider, "cpu") != 0;
        placements[index].priority = is_accelerator ? lp_raised_priority(options->priority) : options->priority;
        placements[index].shares_core = has_rows(index) && shares_core(index, placements);
        if (placements[index].shares_core) {
            fprintf(stderr, any_shares ? ", '%s'" : "note: these devices share cores: '%s'", device->name);
            any_shares = true;
        }
    }
    if (any_shares) {
        fprintf(stderr, "\n");
    }
    return 0;
}

int lp_raised_priority(int priority) {
    return priority > 0 ? priority + 1 : 0;
}

bool lp_enter_placement(const lp_placement *placement) {
    /* The normal scheduler would otherwise end each sleep up to 50 us late. */
    prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
    if (CPU_COUNT(&placement->cores) > 0) {
        pthread_setaffinity_np(pthread_self(), sizeof placement->cores, &placement->cores);
    }
    struct sched_param parameters;
    memset(&parameters, 0, sizeof parameters);
    parameters.sched_priority = placement->priority;
    return placement->priority == 0 || pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameters) == 0;
}
