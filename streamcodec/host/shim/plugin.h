/* A plugin instance, whichever standard its host speaks. */
#pragma once

#include <pthread.h>

#include "link.h"
#include "pace.h"

enum { MAX_PORTS = 2 * MAX_CHANNELS + CONTROLS + 3 };

typedef struct {
    Use use;
    const char *name;
    float maximum;
    bool is_switch;
} Port;

typedef struct {
    const char *uri, *label, *name;
    const char *job; /* JSON, for the worker */
    Role role;
    unsigned channels, ladspa_id, port_count;
    Port ports[MAX_PORTS];
} Plugin;

/* Made by host/tables.py. */
extern const Plugin PLUGINS[];
extern char *const SERVER_COMMAND[];
extern const unsigned PLUGIN_COUNT, SERVER_WORDS;

typedef enum { WORKER_STARTING, WORKER_UP, WORKER_DOWN } WorkerState;

typedef struct {
    const Plugin *plugin;
    double sample_rate;
    uint32_t latency, slack; /* frames, as the first worker gave them */
    Link *link;
    int memory_fd;

    /* The audio callback's. */
    float *ports[USE_STATUS + 1][MAX_CHANNELS + CONTROLS]; /* by use, then in order */
    uint64_t position, origin;
    Pace pace;
    bool gave_up; /* a wait timed out, and nothing has come since */
    Status trouble;
    uint64_t trouble_until;
    unsigned deaths_shown;
    uint64_t missed_frames, offline_frames;

    /* The supervisor's. */
    pthread_t supervisor;
    int worker_socket;
    pid_t worker_pid;
    _Atomic WorkerState worker_state;
    atomic_uint deaths;
} Instance;

/* instance.c */
Instance *instance_open(const Plugin *plugin, double sample_rate);
void instance_close(void *instance);

/* audio.c */
void instance_connect(Instance *self, unsigned long port, float *data);
void instance_reset(void *instance);
void instance_run(Instance *self, unsigned long frames);

/* server.c. Returns 0 or an errno. */
int request_worker(const Instance *self, int worker_end);
