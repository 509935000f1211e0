#include "pace.h"

#include <stdatomic.h>

/* A host counts as keeping to the clock within this factor, so that drift and jitter fade away. */
static const double TOLERANCE = 1.25;
static const double OFF_CLOCK_S = 0.25, MEMORY_S = 0.5, LONGEST_STALL_S = 0.1, PROVED_LIVE_S = 1;

/* Instances that hold a render back must not make it look live to each other. */
static atomic_ullong waited_us;

static double least(double a, double b) { return a < b ? a : b; }

static double moved(double value_s, double change_s) {
    value_s = least(value_s, MEMORY_S) + change_s;
    return value_s > 0 ? value_s : 0;
}

static bool is_crawling(const Pace *pace) { return pace->lag_s > OFF_CLOCK_S; }

bool pace_is_racing(const Pace *pace) { return pace->freewheeling || pace->lead_s > OFF_CLOCK_S; }

void pace_enter(Pace *pace, double now_s, double block_s, bool freewheeling) {
    /* A host that says when it is offline is believed when it stops saying so. */
    if (pace->freewheeling) *pace = (Pace){.slack_s = pace->slack_s};
    double passed_s = pace->left_at_s ? now_s - pace->left_at_s : 0, last_s = pace->block_s;
    pace->lead_s = moved(pace->lead_s, last_s - TOLERANCE * passed_s);
    double own_s = passed_s - least(1e-6 * (double)waited_us - pace->waited_s, passed_s);
    /* One pause, however long, makes neither a render live nor a live host a slow render. */
    pace->burst_s = moved(pace->burst_s, -TOLERANCE * least(own_s, pace->slack_s)) + block_s;
    pace->lag_s = moved(pace->lag_s, least(passed_s - TOLERANCE * last_s, LONGEST_STALL_S));
    pace->block_s = block_s;
    pace->freewheeling = freewheeling;
    bool off_clock = pace->burst_s > OFF_CLOCK_S || is_crawling(pace);
    pace->steady_s = off_clock ? 0 : pace->steady_s + last_s;
}

void pace_note_wait(double seconds) { waited_us += (unsigned long long)(1e6 * seconds); }

void pace_leave(Pace *pace, double now_s) {
    pace->left_at_s = now_s;
    pace->waited_s = 1e-6 * (double)waited_us;
}

double pace_patience_s(const Pace *pace, bool realtime_thread, double most_s) {
    if (pace->freewheeling) return most_s;
    /* Within the slack the worker has had its time. The margin is for rounding. */
    bool hurried = pace->burst_s > pace->slack_s + 1e-9;
    bool steady = pace->steady_s > PROVED_LIVE_S && pace->block_s <= pace->slack_s;
    /* A live host that hands over more at once can spare what it is ahead by, and no more. */
    if (realtime_thread || steady) return hurried ? least(pace->burst_s, most_s) : 0;
    return hurried || is_crawling(pace) ? most_s : 0;
}
