/* The worker's end of the link. It runs only in a worker, which calls it through host/link.py. */
#include "link.h"

#include <sched.h>
#include <sys/mman.h>

enum { CLOSED = -1, JUMPED = -2 };

static Link *shared;
static uint64_t taken, origin;
static int policy = SCHED_OTHER;

static int jump_to(uint64_t position) {
    taken = position;
    shared->ready_from = position;
    shared->ready_to = position;
    ring(&shared->host_bell);
    return JUMPED;
}

static bool overwritten(void) { return shared->written - taken > RING_FRAMES - PIECE_FRAMES; }

/* Under a real-time host, run below all its threads but above everything else, if allowed to.
 * Under any other, a batch process is the kind whose waking does not take the host's core. */
static void follow_priority(void) {
    int wanted = shared->realtime ? SCHED_RR : SCHED_BATCH;
    if (policy == wanted) return;
    policy = wanted;
    if (sched_setscheduler(0, policy, &(struct sched_param){.sched_priority = policy == SCHED_RR}))
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){.sched_priority = 0});
}

EXPORT void streamcodec_skip(void) { jump_to(shared->written); }

EXPORT int streamcodec_attach(int memory_fd) {
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                  memory_fd, 0);
    if (shared == MAP_FAILED) return -1;
    origin = shared->origin;
    streamcodec_skip();
    return 0;
}

/* Copies out between `least` and `most` frames and returns their count: 0 after the time-out,
 * and what is left when the plugin is closing. */
EXPORT int streamcodec_take(InputFrame *frames, uint32_t least, uint32_t most, double timeout_s) {
    double deadline_s = now_s() + timeout_s;
    uint64_t held;
    shared->heartbeat++;
    follow_priority();
    for (;;) {
        uint32_t seen = shared->worker_bell;
        bool closing = shared->closing;
        shared->wanted = taken + least;
        held = shared->written - taken;
        if (origin != shared->origin) return jump_to(origin = shared->origin);
        if (held >= least || (closing && held)) break;
        if (closing) return CLOSED;
        if (!await_bell(&shared->worker_bell, seen, deadline_s)) return 0;
    }
    uint32_t count = held < most ? (uint32_t)held : most;
    for (uint32_t i = 0; i < count; i++) frames[i] = shared->input[(taken + i) % RING_FRAMES];
    atomic_thread_fence(memory_order_acquire);
    if (overwritten()) return jump_to(shared->written);
    taken += count;
    return (int)count;
}

EXPORT void streamcodec_give(const float *audio, uint32_t frames, uint32_t channels) {
    uint64_t start = shared->ready_to;
    for (uint32_t i = 0; i < frames; i++)
        for (uint32_t c = 0; c < channels; c++)
            shared->output[(start + i) % RING_FRAMES][c] = *audio++;
    shared->ready_to = start + frames;
    ring(&shared->host_bell);
}

EXPORT void streamcodec_show(int status) { shared->status = status; }
