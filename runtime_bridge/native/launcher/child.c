/* Runs a command in our place: it keeps our terminal and files, and gets each signal once. */
#include "launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static void become(char **command, char **settings, const sigset_t *mask, int launcher)
{
    prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL); /* the one signal that cannot be passed on */
    if (recv(launcher, &(char){0}, 1, 0) != 1) _exit(STATUS_FAILED);
    for (; settings && *settings; settings++) putenv(*settings);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    int code = errno;
    _exit(write(launcher, &code, sizeof code) > 0 ? STATUS_NOT_RUNNABLE : STATUS_FAILED);
}

/* Returns 0 or an errno. The command waits for the witness, or an early signal comes twice. */
static int start(const options *given, char **settings, const sigset_t *mask, pid_t *child,
                 witness *bystander)
{
    int ends[2], code = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return errno;
    if ((*child = fork()) == 0) {
        close(ends[0]);
        become(given->command, settings, mask, ends[1]);
    }
    if (*child < 0) code = errno;
    close(ends[1]);
    witness_start(bystander, given);
    send(ends[0], "", 1, MSG_NOSIGNAL);
    if (read(ends[0], &code, sizeof code) > 0) waitpid(*child, NULL, 0);
    close(ends[0]);
    if (code) witness_stop(bystander);
    return code;
}

static ending refuse(const char *program, int code)
{
    if (code != ENOENT) {
        complain(formatted("%s: cannot be run: %s", program, strerror(code)));
        return (ending){.status = STATUS_NOT_RUNNABLE};
    }
    bool is_here = !strchr(program, '/') && access(program, F_OK) == 0;
    const char *hint = is_here ? formatted("; did you mean ./%s?", program) : "";
    complain(formatted("%s: command not found%s", program, hint));
    return (ending){.status = STATUS_NOT_FOUND};
}

/* What is ignored, as under nohup, stays ignored. */
static void choose_signals(sigset_t *watched)
{
    static const int passed_on[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                    SIGUSR2, SIGALRM, SIGTSTP, SIGCONT};
    struct sigaction action;
    sigemptyset(watched);
    for (size_t i = 0; i < sizeof passed_on / sizeof *passed_on; i++)
        if (!sigaction(passed_on[i], NULL, &action) && action.sa_handler != SIG_IGN)
            sigaddset(watched, passed_on[i]);
    signal(SIGCHLD, SIG_DFL);
    sigaddset(watched, SIGCHLD);
}

/* Stops as Ctrl-Z would stop us, unless we have been told to go on already. */
static void suspend(void)
{
    sigset_t signals;
    if (sigpending(&signals) || sigismember(&signals, SIGCONT)) return;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTSTP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &signals, NULL);
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

/* Many programs take a second signal to mean "abort". */
static void pass_signal_on(pid_t child, witness *bystander, const sigset_t *watched, double wait_s)
{
    struct timespec wait = {(time_t)wait_s, (long)(1e9 * (wait_s - floor(wait_s)))};
    int number = sigtimedwait(watched, NULL, &wait);
    if (number <= 0 || number == SIGCHLD) return;
    signal_route route = number == SIGCONT ? SENT_TO_US : witness_route(bystander, number);
    if (route == SENT_TO_US || (route == SENT_TO_ALL && getpgid(child) != getpgrp()))
        kill(child, number);
    if (number == SIGTSTP) suspend();
}

/* The signals stay blocked afterwards, so that a late one cannot cut the restoring short. */
ending run_child(const options *given, char **settings, double period_s,
                 void (*on_period)(void *context), void *context)
{
    sigset_t watched, before;
    witness bystander;
    pid_t child = 0;
    choose_signals(&watched);
    sigprocmask(SIG_BLOCK, &watched, &before);
    int code = start(given, settings, &before, &child, &bystander), status = 0;
    if (code) return refuse(given->command[0], code);
    for (double due_s = tmpc_now_s() + period_s; waitpid(child, &status, WNOHANG) == 0;) {
        if (tmpc_now_s() >= due_s) {
            on_period(context);
            due_s = fmax(due_s + period_s, tmpc_now_s());
        }
        pass_signal_on(child, &bystander, &watched, fmax(due_s - tmpc_now_s(), 0));
    }
    double end_s = tmpc_now_s();
    witness_stop(&bystander);
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return (ending){true, number ? 128 + number : WEXITSTATUS(status), number, end_s};
}
