/* All that runs in the host's audio thread. It allocates nothing and takes no lock.
 *
 * The worker has `slack` frames of time. A host that keeps to the clock leaves it that time, and
 * is never made to wait. One that hands over more than the slack at once, in one block or in many,
 * leaves it none, and so has to wait. Time spent waiting does not count as the host's.
 */
#include <sched.h>

#include "plugin.h"

/* The clock is taken to run this much faster than it does, so that drift and jitter fade away. */
static const double FORGETTING = 1.25;
static const double MAX_LEAD_S = 0.5, OFFLINE_LEAD_S = 0.25;
static const double PATIENCE_S = 30, NETWORK_PATIENCE_S = 0.1;
static const double TROUBLE_SHOWN_S = 0.5;

static double least(double a, double b) { return a < b ? a : b; }

static float read_control(const float *port) { return port ? *port : 0; }

static void write_control(float *port, float value) {
    if (port) *port = value;
}

static double faded(const Instance *self, double lead, double passed) {
    lead = least(lead, MAX_LEAD_S * self->sample_rate) - FORGETTING * passed;
    return lead > 0 ? lead : 0;
}

static void note_trouble(Instance *self, Status trouble) {
    if (self->position >= self->trouble_until || trouble > self->trouble) self->trouble = trouble;
    if (trouble == self->trouble)
        self->trouble_until = self->position + (uint64_t)(TROUBLE_SHOWN_S * self->sample_rate);
}

static void hand_over(Instance *self, unsigned long offset, uint32_t frames) {
    Link *link = self->link;
    InputFrame frame = {0};
    for (unsigned c = 0; c < CONTROLS; c++)
        frame.controls[c] = read_control(self->ports[USE_CONTROL][c]);
    for (uint32_t i = 0; i < frames; i++) {
        for (unsigned c = 0; c < MAX_CHANNELS; c++) {
            const float *in = self->ports[USE_AUDIO_IN][c];
            if (in) frame.audio[c] = in[offset + i];
        }
        link->input[self->position++ % RING_FRAMES] = frame;
    }
    link->written = self->position;
    uint64_t wanted = link->wanted;
    if (self->position >= wanted &&
        atomic_compare_exchange_strong(&link->wanted, &wanted, UINT64_MAX)) {
        int policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
        link->realtime = policy == SCHED_FIFO || policy == SCHED_RR;
        ring(&link->worker_bell);
    }
}

static bool output_ready(const Instance *self) {
    return self->position <= self->origin + self->latency ||
           self->position <= self->link->ready_to + self->latency;
}

static void await_output(Instance *self, double patience_s) {
    double deadline_s = now_s() + patience_s;
    while (!self->gave_up) {
        uint32_t seen = self->link->host_bell;
        if (output_ready(self) || self->worker_state == WORKER_DOWN) return;
        self->gave_up = !await_bell(&self->link->host_bell, seen, deadline_s);
    }
}

/* Where the worker's frame is missing, the input stands in. For Receive that is silence. */
static void play(Instance *self, unsigned long offset, uint32_t frames) {
    const Link *link = self->link;
    uint64_t to = link->ready_to, from = link->ready_from, missed = 0;
    for (uint32_t i = 0; i < frames; i++) {
        static const float silence[MAX_CHANNELS];
        const float *frame = silence;
        uint64_t due = self->position - frames + i;
        if (due >= self->origin + self->latency) {
            uint64_t n = due - self->latency;
            bool ready = from <= n && n < to;
            frame = ready ? link->output[n % RING_FRAMES] : link->input[n % RING_FRAMES].audio;
            missed += !ready;
        }
        for (unsigned c = 0; c < self->plugin->channels; c++)
            self->ports[USE_AUDIO_OUT][c][offset + i] = frame[c];
    }
    self->missed_frames += missed;
    if (missed) note_trouble(self, STATUS_LATE);
}

/* The input as it is, or silence if there is none. Any output may share any input's buffer. */
static void pass(Instance *self, unsigned long frames) {
    for (unsigned long i = 0; i < frames; i++) {
        float frame[MAX_CHANNELS] = {0};
        for (unsigned c = 0; c < MAX_CHANNELS; c++)
            if (self->ports[USE_AUDIO_IN][c]) frame[c] = self->ports[USE_AUDIO_IN][c][i];
        for (unsigned c = 0; c < self->plugin->channels; c++)
            self->ports[USE_AUDIO_OUT][c][i] = frame[c];
    }
}

/* How long this block may wait for the worker. */
static double patience_s(const Instance *self, bool freewheeling) {
    if (freewheeling) return PATIENCE_S;
    if (self->burst_lead <= self->slack) return 0;
    /* A real-time thread is live, however long its blocks: it can spare only its lead. */
    if (self->link->realtime) return self->burst_lead / self->sample_rate;
    return self->plugin->role == ROLE_CODEC ? PATIENCE_S : NETWORK_PATIENCE_S;
}

static void exchange(Instance *self, unsigned long frames, bool freewheeling) {
    for (unsigned long offset = 0; offset < frames; offset += PIECE_FRAMES) {
        uint32_t piece = frames - offset < PIECE_FRAMES ? frames - offset : PIECE_FRAMES;
        hand_over(self, offset, piece);
        if (self->plugin->role == ROLE_SEND) continue;
        double patience = patience_s(self, freewheeling);
        if (output_ready(self))
            self->gave_up = false;
        else if (patience > 0)
            await_output(self, patience);
        play(self, offset, piece);
    }
}

static Status status(Instance *self) {
    unsigned deaths = self->deaths;
    if (deaths != self->deaths_shown || self->worker_state != WORKER_UP)
        note_trouble(self, STATUS_RESTARTING);
    self->deaths_shown = deaths;
    Status workers = (Status)self->link->status;
    bool troubled = self->position < self->trouble_until;
    return troubled && self->trouble > workers ? self->trouble : workers;
}

void instance_run(Instance *self, unsigned long frames) {
    double passed = (now_s() - self->left_at_s) * self->sample_rate;
    /* However long a pause in a render is, it does not make the host a live one. */
    self->burst_lead = faded(self, self->burst_lead, least(passed, self->slack)) + frames;
    self->clock_lead = faded(self, self->clock_lead, passed);
    bool freewheeling = read_control(self->ports[USE_FREEWHEEL][0]) > 0;
    bool offline = freewheeling || self->clock_lead > OFFLINE_LEAD_S * self->sample_rate;
    self->clock_lead += frames;

    Role role = self->plugin->role;
    bool unhooked = offline && role != ROLE_CODEC;
    if (unhooked)
        self->offline_frames += frames;
    else
        exchange(self, frames, freewheeling);
    if (unhooked || role == ROLE_SEND) pass(self, frames);

    write_control(self->ports[USE_LATENCY][0], (float)self->latency);
    write_control(self->ports[USE_STATUS][0], (float)(unhooked ? STATUS_OFFLINE : status(self)));
    self->left_at_s = now_s();
}

void instance_connect(Instance *self, unsigned long port, float *data) {
    if (port >= self->plugin->port_count) return;
    const Port *ports = self->plugin->ports;
    unsigned rank = 0;
    for (unsigned earlier = 0; earlier < port; earlier++)
        rank += ports[earlier].use == ports[port].use;
    self->ports[ports[port].use][rank] = data;
}

void instance_reset(void *instance) {
    Instance *self = instance;
    self->burst_lead = self->clock_lead = 0;
    self->trouble_until = 0;
    self->gave_up = false;
    if (self->plugin->role != ROLE_CODEC) return; /* a stream has no timeline to jump in */
    self->link->origin = self->origin = self->position;
    ring(&self->link->worker_bell);
}
