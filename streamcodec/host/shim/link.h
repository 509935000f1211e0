/* The memory that one plugin instance shares with its worker.
 *
 * Frames are numbered from the instance's birth, and frame n lies at n % RING_FRAMES in both rings.
 * The output under a number belongs to the input under the same one, and the host plays it a fixed
 * latency later. So no lateness or restart can shift the audio: a frame is there in time or not.
 */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "constants.h"

#define EXPORT __attribute__((visibility("default")))

enum { RING_FRAMES = 1 << 16, PIECE_FRAMES = 1 << 13 };

typedef _Atomic uint64_t Position;
typedef _Atomic uint32_t Bell;
_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "the audio callback may not lock");

typedef struct {
    float audio[MAX_CHANNELS];
    float controls[CONTROLS];
} InputFrame;

typedef struct {
    /* From the host. It writes at most PIECE_FRAMES beyond `written` before it moves that on. */
    Position written;
    Position origin; /* where the latest reset was */
    atomic_bool realtime, closing;
    Bell worker_bell;

    /* From the worker. */
    Position wanted; /* the bell is rung once, when `written` gets here */
    Position ready_from, ready_to;
    atomic_uint heartbeat;
    atomic_int status;
    Bell host_bell;

    InputFrame input[RING_FRAMES];
    float output[RING_FRAMES][MAX_CHANNELS];
} Link;

static inline double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Never blocks. */
static inline void ring(Bell *bell) {
    ++*bell;
    syscall(SYS_futex, bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* Sleeps unless `bell` has rung since it read `seen`. False once the deadline is past. */
static inline bool await_bell(Bell *bell, uint32_t seen, double deadline_s) {
    double left_s = deadline_s - now_s();
    if (left_s <= 0) return false;
    struct timespec left = {(time_t)left_s, (long)(1e9 * (left_s - (double)(time_t)left_s))};
    syscall(SYS_futex, bell, FUTEX_WAIT, seen, &left, NULL, 0);
    return true;
}
