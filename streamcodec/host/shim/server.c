/* The one Python process that forks this library's workers: see host/server.py. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "plugin.h"

enum { REQUESTS_FD = 3, LIFELINE_FD = 4, REQUEST_BYTES = 4096 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t server;
static int requests, lifeline;
static char own_path[PATH_MAX];

/* At once, because the path may be relative and the host may move. */
__attribute__((constructor)) static void find_own_path(void) {
    Dl_info library;
    if (!dladdr(&server, &library) || !realpath(library.dli_fname, own_path)) own_path[0] = 0;
}

__attribute__((destructor)) static void stop_server(void) {
    if (!server) return;
    if (waitpid(server, NULL, WNOHANG) == 0) { /* still this process's child, so still its id */
        kill(-server, SIGKILL);
        waitpid(server, NULL, 0);
    }
    close(requests);
    close(lifeline);
    server = 0;
}

/* In a session of its own, so that Ctrl-C reaches only the host, which may have audio to finish. */
static int spawn(int requests_end, int lifeline_end) {
    char *words[SERVER_WORDS + 2];
    memcpy(words, SERVER_COMMAND, SERVER_WORDS * sizeof *words);
    words[SERVER_WORDS] = own_path;
    words[SERVER_WORDS + 1] = NULL;

    int spare = 1 + (requests_end > lifeline_end ? requests_end : lifeline_end) + LIFELINE_FD;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, lifeline_end, spare); /* it may be REQUESTS_FD now */
    posix_spawn_file_actions_adddup2(&files, requests_end, REQUESTS_FD);
    posix_spawn_file_actions_adddup2(&files, spare, LIFELINE_FD);
    /* The host's own input and output may be its audio. */
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t how;
    posix_spawnattr_init(&how);
    posix_spawnattr_setsigmask(&how, &none);
    posix_spawnattr_setsigdefault(&how, &all);
    posix_spawnattr_setflags(&how,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int error = posix_spawn(&server, words[0], &files, &how, words, environ);
    posix_spawnattr_destroy(&how);
    posix_spawn_file_actions_destroy(&files);
    if (error) server = 0;
    return error;
}

/* Nothing is ever written to the lifeline. When the host's end closes, however the host ended, the
 * kernel itself kills the server and its workers, even if they are busy or stopped. */
static int arm(int lifeline_end) {
    bool failed = fcntl(lifeline_end, F_SETOWN, -server) ||
                  fcntl(lifeline_end, F_SETSIG, SIGKILL) || fcntl(lifeline_end, F_SETFL, O_ASYNC);
    return failed ? errno : 0;
}

static int start_server(void) {
    int sockets[2], pipe_ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets)) return errno;
    int error = pipe2(pipe_ends, O_CLOEXEC) ? errno : spawn(sockets[1], pipe_ends[0]);
    requests = sockets[0];
    lifeline = pipe_ends[1];
    if (error) {
        close(requests);
        close(lifeline);
    } else if ((error = arm(pipe_ends[0]))) {
        stop_server();
    }
    close(sockets[1]);
    close(pipe_ends[0]);
    return error;
}

static int send_request(const Instance *self, int worker_end) {
    char text[REQUEST_BYTES];
    snprintf(text, sizeof text, "[%.0f, %s]", self->sample_rate, self->plugin->job);
    int fds[] = {self->memory_fd, worker_end};
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fds)];
    } rights = {.bytes = {0}};
    rights.header.cmsg_len = CMSG_LEN(sizeof fds);
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&rights.header), fds, sizeof fds);
    struct msghdr message = {.msg_iov = &(struct iovec){text, strlen(text)},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    return sendmsg(requests, &message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? errno : 0;
}

int request_worker(const Instance *self, int worker_end) {
    int error = 0;
    pthread_mutex_lock(&lock);
    if (!server || send_request(self, worker_end)) {
        stop_server();
        if (!(error = start_server())) error = send_request(self, worker_end);
    }
    pthread_mutex_unlock(&lock);
    return error;
}
