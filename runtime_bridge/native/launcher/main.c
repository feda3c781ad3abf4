#include "launcher.h"

#include <stdlib.h>
#include <string.h>

#define MAX_REPEATS 100000

static const char usage[] =
    "usage: tmpc-launch run [--plan P] [--preload LIBRARY]... [--proxy] [--status F]\n"
    "                       [--report F] [--messages F] [--no-check] -- COMMAND\n"
    "           govern a command\n"
    "       tmpc-launch hold [--plan P] [--hz HZ,...] [--proxy] [--status F] [--report F]\n"
    "                        -- COMMAND\n"
    "           run a command with each clock at one level, or with 0 under its stock governor\n"
    "       tmpc-launch serve [--plan P] [--socket S] [--state-dir D] [--group G] [--settings F]\n"
    "                         [--no-compare]\n"
    "           govern the programs that connect, until a signal ends it\n"
    "       tmpc-launch status [--socket S]\n"
    "           print the service's status as JSON\n"
    "       tmpc-launch check [--plan P]\n"
    "           open the hardware, and read it once\n"
    "       tmpc-launch time-switch [--plan P] [--repeats N]\n"
    "           time the switches of the first clock\n"
    "       tmpc-launch time-counter [--plan P] [--repeats N]\n"
    "           time counter reads\n"
    "       tmpc-launch restore [--json]\n"
    "           free the clocks that a killed run left pinned\n"
    "The defaults are device.plan and libtmpc_hooks.so, beside this program.\n";

static const struct {
    const char *name;
    int (*run)(const options *given);
    const char *flags; /* "--" means that it takes a command */
} commands[] = {
    {"run", command_run, " --plan --preload --proxy --status --report --messages --no-check -- "},
    {"hold", command_hold, " --plan --hz --proxy --status --report -- "},
    {"serve", command_serve, " --plan --socket --state-dir --group --settings --no-compare "},
    {"status", command_status, " --socket "},
    {"check", command_check, " --plan "},
    {"time-switch", command_time_switch, " --plan --repeats "},
    {"time-counter", command_time_counter, " --plan --repeats "},
    {"restore", command_restore, " --json "},
};

static bool takes(const char *flags, const char *flag)
{
    size_t size = strlen(flag);
    for (const char *at = flags; size && (at = strstr(at + 1, flag));)
        if (at[-1] == ' ' && at[size] == ' ') return true;
    return false;
}

static double number(const char *flag, const char *text, double least, double most)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= most))
        quit("%s: must be a number from %g to %g, not '%s'", flag, least, most, text);
    return value;
}

static void set_frequencies(options *given, const char *flag, char *list)
{
    for (int clock = 0; list; clock++) {
        if (clock == TMPC_MAX_CLOCKS) quit("%s: takes at most %d clocks", flag, TMPC_MAX_CLOCKS);
        given->hz[clock] = number(flag, strsep(&list, ","), 0, 1e12);
    }
}

static void set_option(options *given, const char *flag, const char *value)
{
    if (!value) quit("%s: needs a value", flag);
    if (!strcmp(flag, "--plan")) given->plan = value;
    else if (!strcmp(flag, "--status")) given->status = value;
    else if (!strcmp(flag, "--report")) given->report = value;
    else if (!strcmp(flag, "--socket")) given->socket = value;
    else if (!strcmp(flag, "--state-dir")) given->state_dir = value;
    else if (!strcmp(flag, "--group")) given->group = value;
    else if (!strcmp(flag, "--settings")) given->settings = value;
    else if (!strcmp(flag, "--messages")) divert_messages(value);
    else if (!strcmp(flag, "--hz")) set_frequencies(given, flag, formatted("%s", value));
    else if (!strcmp(flag, "--repeats")) given->repeats = (int)number(flag, value, 1, MAX_REPEATS);
    else if (given->preload_count == MAX_PRELOADS) quit("%s: is given too often", flag);
    else given->preloads[given->preload_count++] = value;
}

static options parse(const char *name, const char *flags, char **words)
{
    options given = {.repeats = 20};
    for (; *words && !given.command; words++) {
        const char *flag = *words;
        if (!takes(flags, flag)) quit("%s does not take '%s'; see --help", name, flag);
        if (!strcmp(flag, "--")) given.command = words + 1;
        else if (!strcmp(flag, "--json")) given.is_json = true;
        else if (!strcmp(flag, "--proxy")) given.uses_proxy = true;
        else if (!strcmp(flag, "--no-check")) given.skips_check = true;
        else if (!strcmp(flag, "--no-compare")) given.skips_comparison = true;
        else set_option(&given, flag, *++words);
    }
    if (takes(flags, "--") && !(given.command && *given.command))
        quit("%s needs a command, after --", name);
    if (!given.plan) given.plan = formatted("%s/device.plan", tmpc_own_folder());
    return given;
}

int main(int count, char **words)
{
    if (count == 3 && !strcmp(words[1], "watch")) return command_watch(words[2]);
    if (count < 2 || !strcmp(words[count > 2 && !strcmp(words[2], "--help") ? 2 : 1], "--help")) {
        fputs(usage, stdout);
        return 0;
    }
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(words[1], commands[i].name)) continue;
        options given = parse(words[1], commands[i].flags, words + 2);
        given.own_name = words[0];
        finish(commands[i].run(&given));
    }
    quit("there is no command '%s'; see --help", words[1]);
}
