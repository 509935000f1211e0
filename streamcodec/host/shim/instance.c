/* An instance's life: its shared memory, and a thread that keeps a worker behind it. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "plugin.h"

/* Time is counted in ticks, so that a machine's sleep or a stopped host is not held against a
 * worker. A start may have to compile kernels, and a network job to look up a name. */
enum { TICK_MS = 100, TICKS_A_SECOND = 1000 / TICK_MS };
enum { START_S = 300, HUNG_S = 5, NETWORK_HUNG_S = 60, FAREWELL_S = 3, BACK_OFF_S = 1 };

#define SAY(self, format, ...) \
    fprintf(stderr, "%s: " format "\n", (self)->plugin->name, ##__VA_ARGS__)

static bool readable_within_a_tick(int fd) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, TICK_MS) > 0;
}

static void set_state(Instance *self, WorkerState state) {
    self->worker_state = state;
    ring(&self->link->host_bell);
}

static bool greeted(Instance *self) {
    struct {
        int32_t pid, latency, slack;
    } hello;
    for (int tick = 0; !readable_within_a_tick(self->worker_socket); tick++)
        if (self->link->closing || tick > START_S * TICKS_A_SECOND) return false;
    if (recv(self->worker_socket, &hello, sizeof hello, 0) != sizeof hello) return false;
    self->worker_pid = hello.pid;
    if (!self->slack) {
        self->latency = (uint32_t)hello.latency;
        self->slack = (uint32_t)hello.slack;
    }
    return true;
}

static bool start_worker(Instance *self) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) return false;
    int error = request_worker(self, ends[1]);
    close(ends[1]);
    self->worker_socket = ends[0];
    if (error)
        SAY(self, "cannot run %s (%s): run streamcodec plugin install again", SERVER_COMMAND[0],
            strerror(error));
    if (error || !greeted(self)) {
        close(ends[0]);
        return false;
    }
    set_state(self, WORKER_UP);
    return true;
}

/* Returns once the worker is gone, which closes its socket. One that hangs is killed. */
static void watch_worker(Instance *self) {
    int hung_s = self->plugin->role == ROLE_CODEC ? HUNG_S : NETWORK_HUNG_S, still = 0;
    unsigned heartbeat = self->link->heartbeat;
    while (!readable_within_a_tick(self->worker_socket)) {
        unsigned latest = self->link->heartbeat;
        still = latest == heartbeat ? still + 1 : 0;
        heartbeat = latest;
        if (still > (self->link->closing ? FAREWELL_S : hung_s) * TICKS_A_SECOND)
            kill(self->worker_pid, SIGKILL);
    }
    close(self->worker_socket);
}

static void back_off(Instance *self) {
    set_state(self, WORKER_DOWN);
    for (int tick = 0; tick < BACK_OFF_S * TICKS_A_SECOND && !self->link->closing; tick++)
        poll(NULL, 0, TICK_MS);
}

static void *supervise(void *instance) {
    Instance *self = instance;
    double died_at_s = -BACK_OFF_S;
    for (;;) {
        watch_worker(self);
        if (self->link->closing) return NULL;
        self->deaths++;
        SAY(self, "the worker died or hung; starting another");
        if (now_s() < died_at_s + BACK_OFF_S) back_off(self);
        died_at_s = now_s();
        /* The first try may have gone to a server that was dying too. */
        for (int tries = 1;; tries++) {
            if (self->link->closing) return NULL;
            set_state(self, WORKER_STARTING);
            if (start_worker(self)) break;
            if (tries > 1) back_off(self);
        }
    }
}

/* The memory has no name in any folder, and goes with the last process that holds it. */
static bool share_memory(Instance *self) {
    int fd = self->memory_fd = memfd_create("streamcodec", MFD_CLOEXEC);
    if (fd < 0 || fchmod(fd, 0600) || ftruncate(fd, sizeof(Link))) return false;
    Link *link = mmap(NULL, sizeof(Link), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (link == MAP_FAILED) return false;
    self->link = memset(link, 0, sizeof(Link)); /* no page fault is left for the audio thread */
    mlock(link, sizeof(Link));                  /* and none comes back, where limits allow */
    return true;
}

/* The host's signals are for the host's threads. */
static int start_supervisor(Instance *self) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&self->supervisor, NULL, supervise, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

static void dismiss_worker(Instance *self) {
    self->link->closing = true;
    ring(&self->link->worker_bell);
}

static Instance *release(Instance *self) {
    if (self->link) munmap(self->link, sizeof(Link));
    if (self->memory_fd >= 0) close(self->memory_fd);
    free(self);
    return NULL;
}

/* Waits for the worker: with none, a host must refuse the plugin rather than render without it. */
Instance *instance_open(const Plugin *plugin, double sample_rate) {
    Instance *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->plugin = plugin;
    self->sample_rate = sample_rate;
    if (!share_memory(self)) {
        SAY(self, "cannot share memory: %s", strerror(errno));
        return release(self);
    }
    if (!start_worker(self)) {
        SAY(self, "the worker did not start");
        return release(self);
    }
    instance_reset(self);
    int error = start_supervisor(self);
    if (error) {
        SAY(self, "cannot start a thread: %s", strerror(error));
        dismiss_worker(self);
        watch_worker(self);
        return release(self);
    }
    return self;
}

void instance_close(void *instance) {
    Instance *self = instance;
    if (!self) return; /* ffmpeg cleans up after an instance that was refused, too */
    dismiss_worker(self);
    pthread_join(self->supervisor, NULL);
    /* A command-line host shows no status port. */
    if (self->missed_frames)
        SAY(self, "the worker missed %llu frames, which were %s",
            (unsigned long long)self->missed_frames,
            self->plugin->role == ROLE_CODEC ? "passed on uncoded" : "silent");
    if (self->offline_frames)
        SAY(self, "the host ran ahead of the clock, so %llu frames were not streamed",
            (unsigned long long)self->offline_frames);
    release(self);
}
