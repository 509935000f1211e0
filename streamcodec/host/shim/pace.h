/* Telling a live host from an offline one by when it calls, since not every host says. */
#pragma once

#include <stdbool.h>

/* All in seconds. Time spent inside the plugin does not count as the host's. */
typedef struct {
    double slack_s;   /* the time that the plugin's latency leaves the worker */
    double block_s;   /* the audio in this call */
    double left_at_s; /* when the last call returned; 0 before the first */
    double lead_s;    /* how far the host's audio has run ahead of the clock */
    double burst_s;   /* the same with this block, and with long pauses left out */
    double lag_s;     /* how far it has fallen behind the clock */
    double steady_s;  /* for how long it has done neither */
    double waited_s;  /* by all instances together, when the last call returned */
    bool freewheeling;
} Pace;

void pace_enter(Pace *pace, double now_s, double block_s, bool freewheeling);
void pace_note_wait(double seconds);
void pace_leave(Pace *pace, double now_s);

/* Whether audio is going by faster than a stream could carry it. */
bool pace_is_racing(const Pace *pace);

/* How long this call may wait for the worker, up to `most_s`. */
double pace_patience_s(const Pace *pace, bool realtime_thread, double most_s);
