/* What the host's audio thread runs. It allocates nothing and takes no lock. */
#include <sched.h>

#include "plugin.h"

/* A stream cannot be made exact by waiting, so it waits only for a long block to be decoded. */
static const double PATIENCE_S = 30, NETWORK_PATIENCE_S = 0.1;
static const double TROUBLE_SHOWN_S = 0.5;

static float read_control(const float *port) { return port ? *port : 0; }

static void write_control(float *port, float value) {
    if (port) *port = value;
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
    if (patience_s <= 0) return;
    double began_s = now_s();
    while (!self->gave_up) {
        uint32_t seen = self->link->host_bell;
        if (output_ready(self) || self->worker_state == WORKER_DOWN) break;
        self->gave_up = !await_bell(&self->link->host_bell, seen, began_s + patience_s);
    }
    pace_note_wait(now_s() - began_s);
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
    if (!missed || link->status != STATUS_RUNNING) return; /* with no stream, nothing is lost */
    self->missed_frames += missed;
    note_trouble(self, STATUS_LATE);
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

static void exchange(Instance *self, unsigned long frames) {
    double most_s = self->plugin->role == ROLE_CODEC ? PATIENCE_S : NETWORK_PATIENCE_S;
    for (unsigned long offset = 0; offset < frames; offset += PIECE_FRAMES) {
        uint32_t piece = frames - offset < PIECE_FRAMES ? frames - offset : PIECE_FRAMES;
        hand_over(self, offset, piece);
        if (self->plugin->role == ROLE_SEND) continue;
        if (output_ready(self))
            self->gave_up = false;
        else
            await_output(self, pace_patience_s(&self->pace, self->link->realtime, most_s));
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
    bool freewheeling = read_control(self->ports[USE_FREEWHEEL][0]) > 0;
    pace_enter(&self->pace, now_s(), frames / self->sample_rate, freewheeling);

    Role role = self->plugin->role;
    bool unhooked = role != ROLE_CODEC && pace_is_racing(&self->pace);
    if (unhooked)
        self->offline_frames += frames;
    else
        exchange(self, frames);
    if (unhooked || role == ROLE_SEND) pass(self, frames);

    write_control(self->ports[USE_LATENCY][0], (float)self->latency);
    write_control(self->ports[USE_STATUS][0], (float)(unhooked ? STATUS_OFFLINE : status(self)));
    pace_leave(&self->pace, now_s());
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
    self->pace = (Pace){.slack_s = self->slack / self->sample_rate};
    self->trouble_until = 0;
    self->gave_up = false;
    if (self->plugin->role != ROLE_CODEC) return; /* a stream has no timeline to jump in */
    self->link->origin = self->origin = self->position;
    ring(&self->link->worker_bell);
}
