/* Linked into a test build of the shim with --wrap, so that a test owns the plugin's clock. */
#include <poll.h>
#include <sched.h>

#include "link.h"

EXPORT double probe_now_s;      /* 0, as in a worker, is the real clock */
EXPORT double probe_waited_s;   /* the time-outs that were run out */
EXPORT bool probe_runs_out;     /* a wait ends at once, with the clock at its time-out */
EXPORT bool probe_quick_ticks;  /* the supervisor's time runs a hundred times as fast */
EXPORT bool probe_realtime;     /* the audio thread seems to have real-time priority */

int __real_clock_gettime(clockid_t clock, struct timespec *now);
long __real_syscall(long number, void *bell, int op, int value, void *timeout, void *a, int b);
int __real_poll(struct pollfd *fds, nfds_t count, int timeout_ms);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now) {
    if (!probe_now_s) return __real_clock_gettime(clock, now);
    now->tv_sec = (time_t)probe_now_s;
    now->tv_nsec = (long)(1e9 * (probe_now_s - (double)now->tv_sec));
    return 0;
}

long __wrap_syscall(long number, void *bell, int op, int value, struct timespec *timeout, void *a,
                    int b) {
    if (op != FUTEX_WAIT || !probe_runs_out)
        return __real_syscall(number, bell, op, value, timeout, a, b);
    double seconds = (double)timeout->tv_sec + 1e-9 * (double)timeout->tv_nsec + 1e-6;
    probe_now_s += seconds;
    probe_waited_s += seconds;
    return -1;
}

int __wrap_sched_getscheduler(pid_t pid) {
    (void)pid;
    return probe_realtime ? SCHED_FIFO | SCHED_RESET_ON_FORK : SCHED_OTHER;
}

int __wrap_poll(struct pollfd *fds, nfds_t count, int timeout_ms) {
    return __real_poll(fds, count, probe_quick_ticks ? timeout_ms / 100 : timeout_ms);
}
